"""Winograd F(4x4, 3x3) for wide convolutions on a CPU, where ONNX Runtime only has the direct method.

It needs a quarter of the multiplications. It is applied at load, not at export: GPU libraries choose their own
algorithms, and need to see the plain Conv.
"""

from typing import TYPE_CHECKING

import numpy as np

from craft_sdk.support.arrays import Array

if TYPE_CHECKING:
    from craft_sdk.engine.outline import Outline
    from craft_sdk.engine.rewrites.graph import Graph, Node

_MIN_INPUTS, _MIN_OUTPUTS = 128, 192  # below these, moving the tiles about costs more than is saved
_CHUNKS_TIMES_INPUTS = 1024

# Lavin and Gray's transforms, for the points 0, 1, -1, 2, -2 and infinity.
_INPUT = np.array(
    [[4, 0, -5, 0, 1, 0], [0, -4, -4, 1, 1, 0], [0, 4, -4, -1, 1, 0], [0, -2, -1, 2, 1, 0], [0, 2, -1, -2, 1, 0],
     [0, 4, 0, -5, 0, 1]], np.float32,
)  # fmt: skip
_KERNEL = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_OUTPUT = np.array([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]], np.float32)


def may_suit(outline: Outline) -> bool:
    """False where the graph need not be built to know that no conv is wide enough."""
    return any(map(_is_wide_kernel, outline.weights.values()))


def apply_winograd(graph: Graph) -> dict[str, Array]:
    """Rewrite the graph. Returns the transformed kernels: it takes them as inputs, so that they are never copied."""
    kernels: dict[str, Array] = {}
    for conv in graph.nodes("Conv") if graph.opsets[""] >= 11 else []:
        if graph.keeps_size(conv) and _is_wide_kernel(graph.constants[conv.inputs[1]]):
            kernel = graph.constants[conv.inputs[1]]
            taps = np.ascontiguousarray(kernel.transpose(2, 3, 1, 0)).reshape(9, -1)
            name = f"winograd{len(kernels)}"
            kernels[name] = (np.kron(_KERNEL, _KERNEL).astype(np.float32) @ taps).reshape(36, *kernel.shape[1::-1])
            graph.add_input(name, kernels[name].shape)
            _rewrite(graph, conv, name)
    return kernels


def is_wide_enough(inputs: int, outputs: int) -> bool:
    return inputs >= _MIN_INPUTS and outputs >= _MIN_OUTPUTS


def _is_wide_kernel(kernel: Array) -> bool:
    return kernel.shape[2:] == (3, 3) and is_wide_enough(*kernel.shape[1::-1]) and kernel.dtype == np.float32


def _rewrite(graph: Graph, conv: Node, kernel_name: str) -> None:
    add = graph.add
    kernel, bias = graph.weights(conv)
    outputs, inputs = kernel.shape[:2]

    def numbered(shape: str) -> str:
        return add("Reshape", add("Range", np.array(0), add("ReduceProd", shape, keepdims=0), np.array(1)), shape)

    pixels = add("Transpose", conv.inputs[0], perm=[0, 2, 3, 1])
    size = add("Slice", add("Shape", pixels), [0], [3])  # batch, height, width
    tiles = add("Div", add("Add", size, [0, 3, 3]), [1, 4, 4])
    covered = add("Mul", tiles, [1, 4, 4])
    after = add("Sub", add("Add", covered, [0, 1, 1]), size)
    padded = add("Pad", pixels, add("Concat", [0, 1, 1, 0], after, [0], axis=0))

    # Gather the 6x6 pixels of every tile as (36, tiles, channels).
    padded_size = add("Add", covered, [0, 2, 2])
    corners = add("Reshape", add("Slice", numbered(padded_size), [0, 0], [-2, -2], [1, 2], [4, 4]), [1, -1])
    down, across = np.divmod(np.arange(36)[:, None], 6)
    offsets = add("Add", add("Mul", add("Slice", padded_size, [2], [3]), down), across)
    rows = add("Reshape", padded, [-1, inputs])

    # In chunks, since the transformed tiles are 2.25 times the size of the layer. The widest layers are small anyway.
    chunks = max(1, _CHUNKS_TIMES_INPUTS // inputs)
    count = add("Slice", add("Shape", corners), [1], [2])
    parts = []
    for chunk in range(chunks):
        start, stop = (add("Div", add("Mul", count, [edge]), [chunks]) for edge in (chunk, chunk + 1))
        patches = add("Gather", rows, add("Add", add("Slice", corners, start, stop, [1]), offsets))
        spread = add("MatMul", np.kron(_INPUT, _INPUT), add("Reshape", patches, [36, -1]))
        products = add("MatMul", add("Reshape", spread, [36, -1, inputs]), kernel_name)
        parts.append(add("MatMul", np.kron(_OUTPUT, _OUTPUT), add("Reshape", products, [36, -1])))
    result = add("Concat", *parts, axis=1) if chunks > 1 else parts[0]

    # One more gather puts each tile's 4x4 results in their places, and drops the padding.
    places = add("Transpose", numbered(add("Concat", [4, 4], tiles, axis=0)), perm=[2, 3, 0, 4, 1])
    places = add("Slice", add("Reshape", places, covered), [0, 0, 0], size)
    result = add("Gather", add("Reshape", result, [-1, outputs]), places)
    add("Transpose", add("Add", result, bias), perm=[0, 3, 1, 2], replaces=conv.output)
