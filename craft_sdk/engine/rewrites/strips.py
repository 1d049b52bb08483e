"""Run a VGG's full-resolution layers in strips on a CPU. Whole, their outputs are most of the peak memory."""

from typing import TYPE_CHECKING

from craft_sdk.model_info import SIDE_MULTIPLE

if TYPE_CHECKING:
    from craft_sdk.engine.outline import Outline
    from craft_sdk.engine.rewrites.graph import Graph, Node

_STRIPS = 8
_WIDE = 32  # channels; narrower layers need little memory


def may_suit(outline: Outline) -> bool:
    """False where the graph need not be built to know that there is no stem to cut up."""
    return "MaxPool" in outline.operators and "QuantizeLinear" not in outline.operators


def run_stem_in_strips(graph: Graph) -> None:
    """Rewrite the layers up to the first 2x2 pool. The strips overlap by their reach, so the result is exact."""
    stem = _stem(graph)
    if not stem or graph.opsets[""] < 11:
        return
    add, source = graph.add, stem[0].inputs[0]
    reach = sum(graph.weights(node)[0].shape[2] // 2 for node in stem if node.op == "Conv")
    if reach > SIDE_MULTIPLE // _STRIPS:
        return
    halo = reach + reach % 2
    rows = add("Div", add("Slice", add("Shape", source), [2], [3]), [_STRIPS])
    parts = []
    for index in range(_STRIPS):
        above = halo if index else 0
        start, stop = add("Sub", add("Mul", rows, [index]), [above]), add("Add", add("Mul", rows, [index + 1]), [halo])
        strip = add("Slice", source, start, stop, [2])
        for node in stem:
            strip = add(node.op, strip, *node.inputs[1:], **node.attributes)
        parts.append(add("Slice", strip, [above // 2], add("Add", add("Div", rows, [2]), [above // 2]), [2]))
    add("Concat", *parts, axis=2, replaces=stem[-1].output)


def _stem(graph: Graph) -> list[Node]:
    """The plain convs and ReLUs from the first conv to the first pool, if they form a chain worth cutting up."""
    chain = graph.nodes("Conv")[:1]
    while chain and chain[-1].op != "MaxPool":
        node, readers = chain[-1], graph.consumers(chain[-1].output)
        is_plain = node.op == "Relu" or (node.op == "Conv" and graph.keeps_size(node))
        if len(readers) != 1 or not is_plain or len(chain) > 8:
            return []
        chain += readers
    convs = [node for node in chain if node.op == "Conv"]
    halves = bool(chain) and chain[-1].attributes.get("kernel_shape") == chain[-1].attributes.get("strides") == [2, 2]
    return chain if halves and max(len(graph.weights(conv)[0]) for conv in convs) >= _WIDE else []
