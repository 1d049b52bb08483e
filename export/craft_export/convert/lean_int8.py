"""Keep a small int8 network in bytes, with its channels last, from the image to the maps.

That is how ONNX Runtime's CPU kernels want them. Beside so few convolutions, a float first layer, `Resize` and
`DepthToSpace` would take a quarter of the time.
"""

import numpy as np
import onnx

from craft_sdk.engine.rewrites.graph import Graph, Node
from craft_sdk.model_info import INPUT
from craft_sdk.support.arrays import Array

_CHANNELS_LAST, _CHANNELS_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]
_LITE_STEM = [[6, 6], [4, 4], [1, 1, 1, 1]]
_LARGEST_WEIGHT = 63  # AVX2 without VNNI saturates on more


def make_lean(model: onnx.ModelProto) -> onnx.ModelProto:
    """Rewrite whichever of those three a QDQ model has."""
    graph = Graph(model)
    _read_pixels_as_they_are(graph)
    for resize in graph.nodes("Resize"):
        _double_by_copying(graph, resize)
    _write_maps_by_rows(graph)
    return graph.to_model()


def _read_pixels_as_they_are(graph: Graph) -> None:
    """Pixels less a whole number are quantised values already."""
    first = graph.nodes("Conv")[0]
    shift, (relu, *others) = graph.producer(first.inputs[0], "Add"), graph.consumers(first.output)
    offsets = np.unique(graph.constants[shift.inputs[1]]).tolist() if shift else []
    is_lite_stem = [first.attributes.get(name) for name in ("kernel_shape", "strides", "pads")] == _LITE_STEM
    if not is_lite_stem or len(offsets) != 1 or -offsets[0] not in range(256) or relu.op != "Relu" or others:
        return
    kernel, bias = graph.weights(first)
    steps = (abs(kernel).max((1, 2, 3)) / _LARGEST_WEIGHT + 1e-8).astype(np.float32)
    # The quick kernels need more than three channels, so the four pixels of one stride are read as one of twelve.
    widened = np.pad(_rounded(kernel / steps[:, None, None, None]), [(0, 0), (0, 0), (0, 0), (3, 3)])
    grouped = widened.reshape(-1, 3, 6, 3, 4).transpose(0, 4, 1, 2, 3).reshape(-1, 12, 6, 3)

    def dequantised(whole: Array) -> str:
        return graph.add("DequantizeLinear", whole, steps, np.zeros(len(steps), whole.dtype), axis=0)

    planes = graph.add("Transpose", graph.add("Reshape", INPUT, [0, 0, -1, 12]), perm=_CHANNELS_FIRST)
    pixels = graph.add("DequantizeLinear", planes, np.array(1, np.float32), np.array(-offsets[0], np.uint8))
    weights = dequantised(grouped), dequantised(np.rint(bias / steps).astype(np.int32))
    # The QuantizeLinear that follows starts at 0, so it does the ReLU's work.
    graph.add("Conv", pixels, *weights, replaces=relu.output, kernel_shape=[6, 3], strides=[4, 1], pads=[1] * 4)


def _rounded(kernel: Array) -> Array:
    """The nearest whole numbers that keep each filter's total in each colour, so that a plain ground adds no error."""
    exact = kernel.reshape(*kernel.shape[:2], -1)
    low = np.floor(exact)
    ranks = np.argsort(np.argsort(low - exact, axis=2), axis=2)
    whole: Array = low + (ranks < np.rint((exact - low).sum(2, keepdims=True)))
    return whole.reshape(kernel.shape).astype(np.int8)


def _double_by_copying(graph: Graph, resize: Node) -> None:
    before, (after, *others) = graph.producer(resize.inputs[0], "DequantizeLinear"), graph.consumers(resize.output)
    if resize.attributes["mode"] != b"nearest" or not before or after.op != "QuantizeLinear" or others:
        return
    pixels = graph.add("Transpose", before.inputs[0], perm=_CHANNELS_LAST)
    rows = graph.add("Concat", pixels, pixels, axis=3)
    shape = graph.add("Mul", graph.add("Shape", pixels), [1, 2, 2, 1])
    doubled = graph.add("Reshape", graph.add("Concat", rows, rows, axis=2), shape)
    graph.add("Transpose", doubled, perm=_CHANNELS_FIRST, replaces=after.output)


def _write_maps_by_rows(graph: Graph) -> None:
    """A 1x1 conv and DepthToSpace are two matrix products: one for the even rows, and one for the odd."""
    output = graph.outputs[0].name
    transpose = graph.producer(output, "Transpose")
    spread = transpose and graph.producer(transpose.inputs[0], "DepthToSpace")
    last = spread and graph.producer(spread.inputs[0], "Conv")
    source = last and graph.producer(last.inputs[0], "DequantizeLinear")
    if not (last and source):
        return
    kernel, bias = graph.weights(last)
    whole = graph.add("Transpose", source.inputs[0], perm=_CHANNELS_LAST)
    features = graph.add("DequantizeLinear", whole, *source.inputs[1:])
    flat = graph.add("Reshape", features, [-1, kernel.shape[1]])
    halves = zip(np.split(kernel[:, :, 0, 0], 2), np.split(bias, 2), strict=True)
    row_shape = graph.add("Concat", [-1], graph.add("Shape", whole, start=2, end=3), [len(bias) // 2], axis=0)
    rows = [graph.add("Reshape", graph.add("Gemm", flat, *half, transB=1), row_shape) for half in halves]
    shape = graph.add("Concat", _doubled_sides(graph, whole), [len(bias) // 4], axis=0)
    graph.add("Reshape", graph.add("Concat", *rows, axis=1), shape, replaces=output)


def _doubled_sides(graph: Graph, pixels: str) -> str:
    """A channels-last tensor's batch size, and twice its height and width."""
    return graph.add("Mul", graph.add("Shape", pixels, end=3), [1, 2, 2])
