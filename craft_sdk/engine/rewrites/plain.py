"""Give a plain CRAFT export, as PyTorch writes it, the interface of our own files."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

from craft_sdk.engine.rewrites.graph import Graph
from craft_sdk.errors import ModelError
from craft_sdk.model_info import IMAGENET_MEAN, IMAGENET_STD, INPUT, SIDE_MULTIPLE, ModelInfo


class Interface(NamedTuple):
    info: ModelInfo
    takes_batches: bool
    fixed_size: tuple[int, int] | None


def _sides(value: onnx.ValueInfoProto) -> list[int]:
    """0 stands for a dynamic side."""
    return [max(side.dim_value, 0) for side in value.type.tensor_type.shape.dim]


def adapt_plain(graph: Graph, path: Path) -> Interface:
    """Put the normalisation inside the graph, and return what the file would have said about itself."""
    inputs, maps = [_sides(item) for item in graph.inputs], _sides(graph.outputs[0]) if graph.outputs else [-1]
    takes_image = len(inputs) == 1 and len(inputs[0]) == 4 and inputs[0][1] in (0, 3) and inputs[0][0] <= 1
    kind = graph.inputs[0].type.tensor_type.elem_type if takes_image else None
    is_maps = not maps or (len(maps) == 4 and maps[3] in (0, 2))
    if kind not in (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16) or not is_maps:
        raise ModelError(f"{path}: not a CRAFT model: expected float (N, 3, H, W) in and (N, H/2, W/2, 2) out")
    batch, _, height, width = inputs[0]
    if (height or width) and (min(height, width) < 4 * SIDE_MULTIPLE or (height | width) % SIDE_MULTIPLE):
        raise ModelError(f"{path}: it only takes {width}x{height}; export it again with dynamic height and width")

    for node in graph.nodes():  # the file may use our input's name for its own
        node.inputs = ["normalised" if name == graph.inputs[0].name else name for name in node.inputs]
    mean, std = (255 * np.array(values, np.float32).reshape(3, 1, 1) for values in (IMAGENET_MEAN, IMAGENET_STD))
    planes = graph.add("Transpose", graph.add("Cast", INPUT, to=onnx.TensorProto.FLOAT), perm=[0, 3, 1, 2])
    graph.add("Cast", graph.add("Div", graph.add("Sub", planes, mean), std), to=kind, replaces="normalised")
    shape: list[int | str] = [batch or "batch", height or "height", width or "width", 3]
    graph.inputs = [onnx.helper.make_tensor_value_info(INPUT, onnx.TensorProto.UINT8, shape)]
    output = graph.add("Cast", graph.outputs[0].name, to=onnx.TensorProto.FLOAT)
    graph.outputs = [onnx.helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)]
    info = ModelInfo("plain", precision="fp32" if kind == onnx.TensorProto.FLOAT else "fp16")
    return Interface(info, not batch, (height, width) if height else None)
