"""Measure which directions of each conv's input and output the final maps depend on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf

from craft_sdk.engine.rewrites.graph import Graph, Node
from craft_sdk.errors import ModelError
from craft_sdk.support.arrays import Array
from craft_sdk.support.terminal import progress_bar

_SAMPLES = 450  # positions kept from each crop, at each conv
_QUIET = 0.03  # the weight of map pixels far from any threshold


@dataclass
class Side:
    """Second moments of a tensor's channels, and of the maps' gradients with respect to them."""

    values: Any = 0.0
    gradients: Any = 0.0

    def metric(self) -> Array:
        """An error e in the channels does the harm e @ metric @ e. No direction is quite free."""
        gradients: Array = np.asarray(self.gradients, np.float64)
        floor = 1e-3 * float(np.diag(gradients).mean()) + 1e-30
        return gradients + floor * np.eye(len(gradients))

    def spectrum(self) -> tuple[Array, Array, Array]:
        """The harm of losing each direction, largest first, with the matrices into those directions and back."""
        strengths, axes = np.linalg.eigh(self.metric())
        root = np.sqrt(strengths)
        weighing = axes * root
        harm, directions = np.linalg.eigh(weighing.T @ self.values @ weighing)
        into, back = (weighing @ directions)[:, ::-1], (directions.T @ (axes / root).T)[::-1]
        harm = np.maximum(harm[::-1], 0)
        # Halfway between equal weights and equal values, since int8 has one scale for all the channels of each.
        norms = np.sqrt(np.linalg.norm(into, axis=0) * np.sqrt(harm + 1e-6 * harm[0] + 1e-30))
        return harm, into / norms, back * norms[:, None]


@dataclass
class Observed:
    """One conv. `positions` has a row of flat pixel indices for each crop, and `outputs` a row for each of those."""

    positions: Array
    outputs: Array
    input: Side = field(default_factory=Side)
    output: Side = field(default_factory=Side)
    pixels: int = 0


def observe(graph: Graph, convs: Sequence[Node], crops: Sequence[Array]) -> dict[str, Observed]:
    """By conv output name. Gradients are of the maps times random signs, whose squares average to the error's."""
    random, channels = np.random.default_rng(0), graph.outputs[0].type.tensor_type.shape.dim[-1].dim_value

    @tf.function
    def trace(crop: Any, signs: Any) -> Any:
        with tf.GradientTape() as tape:
            maps, taps = _run(graph, crop, tape)
            near_text = tf.nn.max_pool2d(tf.cast(maps > 0.2, tf.float32), 5, 1, "SAME")
            noise = tf.image.resize(signs, tf.shape(maps)[1:3])
            probe = tf.reduce_sum(maps * noise * (near_text + _QUIET))
        watched = [taps[conv.output] for conv in convs]
        gradients = tape.gradient(probe, watched)
        flat = tf.nest.map_structure(lambda x: tf.reshape(x, (-1, x.shape[-1])), (watched, gradients))
        return flat, [tf.norm(pair[1], axis=1) for pair in flat[1]]

    seen = {
        conv.output: Observed(
            np.empty((len(crops), _SAMPLES), int),
            np.empty((len(crops) * _SAMPLES, len(graph.weights(conv)[0])), np.float32),
        )
        for conv in convs
    }
    with progress_bar("measuring", len(crops)) as advance:
        for index, crop in enumerate(crops):
            signs = random.choice(np.array([-1, 1], np.float32), (1, len(crop) // 8, len(crop) // 8, channels))
            (values, gradients), strengths = trace(crop[None].astype(np.float32), signs)
            for record, own_values, own_gradients, strength in zip(
                seen.values(), values, gradients, strengths, strict=True
            ):
                # Positions are drawn by how much they matter, so that the fit spends itself on text.
                odds = strength.numpy().astype(np.float64) + 1e-30
                odds = 0.75 * odds / odds.sum() + 0.25 / len(odds)
                positions = random.choice(len(odds), _SAMPLES, p=odds)
                for side, value, gradient in zip((record.input, record.output), own_values, own_gradients, strict=True):
                    rows, slopes = tf.gather(value, positions).numpy(), tf.gather(gradient, positions).numpy()
                    side.values += rows.T @ rows / (_SAMPLES * len(crops))
                    side.gradients += slopes.T @ (slopes / (_SAMPLES * odds[positions, None]).astype(np.float32))
                record.positions[index] = positions
                record.outputs[index * _SAMPLES : (index + 1) * _SAMPLES] = rows
                record.pixels = len(odds)
            advance(1)
    return seen


def _run(graph: Graph, image: Any, tape: Any) -> tuple[Any, dict[str, tuple[Any, Any]]]:
    """The graph in TensorFlow, channels last. Also returns each conv's input and output."""
    tape.watch(image)
    tensors, taps = {graph.inputs[0].name: image}, {}
    for node in graph.nodes():
        x = tensors[node.inputs[0]]
        if node.op == "Conv":
            x = tf.identity(x)  # so that its gradient is the one through this conv alone
            taps[node.output] = x, _conv(graph, node, x)
            x = taps[node.output][1]
        elif node.op == "Add":
            other = node.inputs[1]
            x = x + (tensors[other] if other in tensors else graph.constants[other].ravel())
        elif node.op == "MaxPool":
            x = tf.nn.max_pool2d(x, node.attributes["kernel_shape"], node.attributes["strides"], "SAME")
        elif node.op == "Resize":
            x = tf.image.resize(x, [2 * side for side in x.shape[1:3]])
        elif node.op in ("Relu", "Sigmoid"):
            x = tf.nn.relu(x) if node.op == "Relu" else tf.sigmoid(x)
        elif node.op not in ("Cast", "Transpose"):
            raise ModelError(f"cannot compress a network with a {node.op} node")
        tensors[node.output] = x
    return tensors[graph.outputs[0].name], taps


def _conv(graph: Graph, conv: Node, x: Any) -> Any:
    kernel, bias = graph.weights(conv)
    # Unlike `conv2d`, this turns a dilated conv into a plain one: without oneDNN, the dilated one has no gradient.
    dilations = conv.attributes.get("dilations")
    return tf.nn.convolution(x, kernel.transpose(2, 3, 1, 0), padding="SAME", dilations=dilations) + bias
