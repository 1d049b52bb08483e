"""Keras to a plain ONNX graph, through tf2onnx."""

import gc
import os
import tempfile
from pathlib import Path
from typing import Any

import keras
import onnx
import onnxruntime as ort
import tensorflow as tf
import tf2onnx

from craft_sdk.engine.rewrites.graph import Graph
from craft_sdk.model_info import INPUT

_OPSET = 17


def trace(model: keras.Model, output: str) -> Graph:
    """The network as a graph that takes uint8, with its batch norms folded."""
    twin = keras.models.clone_model(model, clone_function=lambda layer: layer, call_function=_call_plainly)
    signature = [tf.TensorSpec((None, None, None, 3), tf.uint8, name=INPUT)]
    function = tf.function(lambda image: {output: twin(tf.cast(image, tf.float32), training=False)}, signature)
    # Otherwise each of its optimisers keeps a copy of the weights to fall back on: 3 GB more for a VGG.
    os.environ.setdefault("TF2ONNX_CATCH_ERRORS", "FALSE")
    traced, _ = tf2onnx.convert.from_function(function, signature, opset=_OPSET)
    gc.collect()  # the converter leaves 3 GB of a VGG's graphs in reference cycles
    with tempfile.TemporaryDirectory() as folder:
        # The basic level folds constants and scales into convs, and writes standard operators only.
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(Path(folder) / "folded.onnx")
        ort.InferenceSession(traced.SerializeToString(), options, ["CPUExecutionProvider"])
        graph = Graph(onnx.load(options.optimized_model_filepath))
    graph.inputs = [onnx.helper.make_tensor_value_info(INPUT, onnx.TensorProto.UINT8, ["batch", "height", "width", 3])]
    sides = model.output.shape
    names = ["batch", "map_height", "map_width"] if len(sides) == 4 else ["batch", "rows"]
    graph.outputs = [onnx.helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, [*names, sides[-1]])]
    return graph


def _call_plainly(layer: keras.Layer, *arguments: Any, **options: Any) -> Any:
    """Swap two layers that export as dozens of nodes for equals that export as one or two."""
    if isinstance(layer, keras.layers.UpSampling2D):
        # Only the older nearest-neighbour op maps to a mode that ONNX still supports.
        resize = tf.raw_ops.ResizeNearestNeighbor if layer.interpolation == "nearest" else tf.image.resize
        shape = None, None, arguments[0].shape[-1]
        return keras.layers.Lambda(lambda x: resize(images=x, size=2 * tf.shape(x)[1:3]), shape)(*arguments)
    if isinstance(layer, keras.layers.Conv2DTranspose):
        kernel, bias = layer.get_weights()  # (side, side, out, in), and its stride equals its side
        side, _, channels, _ = kernel.shape
        flat, biases = kernel.reshape(-1, kernel.shape[-1]).T[None, None], bias.tolist() * side**2
        return keras.layers.Lambda(
            lambda x: tf.nn.depth_to_space(tf.nn.bias_add(tf.nn.conv2d(x, flat, 1, "VALID"), biases), side),
            (None, None, channels),
        )(*arguments)
    return layer(*arguments, **options)
