"""Exact rewrites: the same maps from less arithmetic."""

import numpy as np

from craft_sdk.engine.rewrites.graph import Graph, Node
from craft_sdk.support.arrays import Array

CHANNEL_BLOCK = 16  # ONNX Runtime's CPU kernels work on this many channels at once
_DEAD = 1e-7  # of a layer's largest channel, by the sum of its weights
_DENORMAL = 1e-20  # even a product of such a weight is slow on a CPU, and none affects a float32 sum


def rewrite(graph: Graph) -> None:
    for resize in graph.nodes("Resize"):  # each doubles its input, so it needs no shape arithmetic
        resize.inputs = [resize.inputs[0], "", graph.constant(np.array([1, 1, 2, 2], np.float32))]
    _simplify_input(graph)
    while any(
        step(graph, conv) for conv in graph.nodes("Conv") for step in (_split_over_concat, _move_before_resize, _merge)
    ):
        pass
    for conv in graph.nodes("Conv"):
        _drop_dead_channels(graph, conv)
    flush_denormals(graph)


def flush_denormals(graph: Graph) -> None:
    for name, value in graph.constants.items():
        if value.dtype == np.float32:
            graph.constants[name] = np.where(abs(value) < _DENORMAL, np.float32(0), value)


def add_conv(
    graph: Graph, source: str, kernel: Array, bias: Array, like: Node | None = None, replaces: str = ""
) -> str:
    """A Conv with the padding, stride and dilation of `like`, or a plain one."""
    attributes = {**(like.attributes if like else {}), "kernel_shape": list(kernel.shape[2:])}
    return graph.add(
        "Conv", source, kernel.astype(np.float32), bias.astype(np.float32), replaces=replaces, **attributes
    )


def is_pointwise(graph: Graph, conv: Node) -> bool:
    return graph.weights(conv)[0].shape[2:] == (1, 1)


def _simplify_input(graph: Graph) -> None:
    """Move the normalisation behind the transpose, where it runs along whole planes, and its scale into the conv."""
    first = graph.nodes("Conv")[0]
    transpose = graph.producer(first.inputs[0], "Transpose")
    shift = transpose and graph.producer(transpose.inputs[0], "Add")
    if shift is None:
        return
    scaling = graph.producer(shift.inputs[0], "Mul")
    scale, offset = (
        np.broadcast_to(graph.constants[node.inputs[1]].ravel() if node else 1, 3).astype(np.float32).reshape(3, 1, 1)
        for node in (scaling, shift)
    )
    planes = graph.add("Transpose", (scaling or shift).inputs[0], perm=[0, 3, 1, 2])
    kernel, bias = graph.weights(first)
    add_conv(graph, graph.add("Add", planes, offset / scale), kernel * scale, bias, first, first.output)


def channel_count(graph: Graph, tensor: str) -> int:
    node = next(node for node in graph.nodes() if tensor in node.outputs)
    return len(graph.weights(node)[0]) if node.op == "Conv" else channel_count(graph, node.inputs[0])


def _split_over_concat(graph: Graph, conv: Node) -> bool:
    """A 1x1 of a concatenation is a sum of 1x1s, each of which can then move or merge."""
    concat = graph.producer(conv.inputs[0], "Concat")
    if not (concat and len(concat.inputs) == 2 and is_pointwise(graph, conv)):
        return False
    kernel, bias = graph.weights(conv)
    cut = channel_count(graph, concat.inputs[0])
    deeper = add_conv(graph, concat.inputs[0], kernel[:, :cut], np.zeros_like(bias))
    graph.add("Add", add_conv(graph, concat.inputs[1], kernel[:, cut:], bias), deeper, replaces=conv.output)
    return True


def _move_before_resize(graph: Graph, conv: Node) -> bool:
    resize = graph.producer(conv.inputs[0], "Resize")
    if not (resize and is_pointwise(graph, conv)):
        return False
    small = add_conv(graph, resize.inputs[0], *graph.weights(conv))
    graph.add("Resize", small, *resize.inputs[1:], replaces=conv.output, **resize.attributes)
    return True


def _merge(graph: Graph, conv: Node) -> bool:
    """A 1x1 straight after a conv folds into it."""
    before = graph.producer(conv.inputs[0], "Conv")
    if not (before and is_pointwise(graph, conv) and graph.consumers(before.output) == [conv]):
        return False
    (kernel, bias), (mixing, last_bias) = graph.weights(before), graph.weights(conv)
    mixing = mixing[:, :, 0, 0].astype(np.float64)
    add_conv(graph, before.inputs[0], np.tensordot(mixing, kernel, 1), mixing @ bias + last_bias, before, conv.output)
    return True


def conv_readers(graph: Graph, tensor: str) -> list[Node] | None:
    """The convs that read a tensor through ReLUs and pools alone, or None if anything else reads it."""
    readers = []
    for node in graph.consumers(tensor):
        further = [node] if node.op == "Conv" else node.op in ("Relu", "MaxPool") and conv_readers(graph, node.output)
        if not further:
            return None
        readers += further
    return readers or None


def keep_channels(graph: Graph, conv: Node, kept: Array) -> None:
    """Narrow a conv, and the convs that read it."""
    for reader in conv_readers(graph, conv.output) or []:
        reader.inputs[1] = graph.constant(graph.weights(reader)[0][:, kept])
    conv.inputs[1:] = [graph.constant(values[kept]) for values in graph.weights(conv)]


def _drop_dead_channels(graph: Graph, conv: Node) -> None:
    """Drop channels that are always zero, or that no later layer reads."""
    readers = conv_readers(graph, conv.output)
    if not readers or [node.op for node in graph.consumers(conv.output)] != ["Relu"]:
        return
    kernel, bias = graph.weights(conv)
    reach = abs(kernel).sum((1, 2, 3)) + np.maximum(bias, 0) / 255
    influence = reach * sum(abs(graph.weights(reader)[0]).sum((0, 2, 3)) for reader in readers)
    alive = int((influence > _DEAD * influence.max()).sum())
    count = -(-max(alive, 1) // CHANNEL_BLOCK) * CHANNEL_BLOCK
    if count < len(kernel):
        keep_channels(graph, conv, np.sort(np.argsort(-influence)[:count]))
