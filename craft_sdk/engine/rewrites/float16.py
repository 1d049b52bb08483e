"""Half precision, for a graph from craft-export. Its input stays uint8, and its output float32."""

from functools import cache

import numpy as np
from onnx import TensorProto

from craft_sdk.engine.rewrites.graph import Graph


def to_float16(graph: Graph) -> None:
    """Convert all that leads up to a conv. What follows the last ones stays: box coordinates need over 11 bits."""
    nodes, body = graph.nodes(), {conv.output for conv in graph.nodes("Conv")}
    for node in reversed(nodes):
        if body.intersection(node.outputs):
            body.update(node.inputs)
    halved = {name for node in nodes for name in node.outputs if name in body}

    @cache
    def narrowed(name: str) -> str:
        is_weight = name in graph.constants and graph.constants[name].dtype == np.float32
        return graph.constant(graph.constants[name].astype(np.float16)) if is_weight else name

    @cache
    def widened(name: str) -> str:
        return graph.add("Cast", name, to=TensorProto.FLOAT) if name in halved else name

    for node in nodes:
        if halved.isdisjoint(node.outputs):
            node.inputs = list(map(widened, node.inputs))
        elif node.op == "Cast" and node.attributes["to"] == TensorProto.FLOAT:
            node.attributes["to"] = TensorProto.FLOAT16
        elif node.op != "Resize":  # whose scales are always float32
            node.inputs = list(map(narrowed, node.inputs))
