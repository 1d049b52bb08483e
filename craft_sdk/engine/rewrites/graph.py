"""An ONNX model in a form that is easy to rewrite."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnx
from onnx import helper, numpy_helper

from craft_sdk.support.arrays import Array


@dataclass(eq=False)
class Node:
    op: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any] = field(default_factory=dict)
    domain: str = ""

    @property
    def output(self) -> str:
        return self.outputs[0]


class Graph:
    """Nodes in any order, and constants as arrays. `to_model` sorts them and drops what is unused."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.constants: dict[str, Array] = {item.name: numpy_helper.to_array(item) for item in model.graph.initializer}
        # Copies, since any reference into the model would keep all of its weights alive.
        self.inputs = [_copy(item) for item in model.graph.input if item.name not in self.constants]
        self.outputs = [_copy(item) for item in model.graph.output]
        self.opsets = {item.domain: item.version for item in model.opset_import}
        self._producers: dict[str, Node] = {}
        for item in map(_copy, model.graph.node):
            attributes = {entry.name: helper.get_attribute_value(entry) for entry in item.attribute}
            self._place(Node(item.op_type, list(item.input), list(item.output), attributes, item.domain))
        taken = {*self._producers, *self.constants}
        self._names = (name for index in itertools.count() if (name := f"t{index}") not in taken)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read an ONNX file, with any weights that it keeps in files beside it."""
        try:
            return cls(onnx.load(path, format="protobuf"))
        except onnx.checker.ValidationError as error:
            raise ValueError(error) from error

    def _place(self, node: Node) -> None:
        self._producers |= dict.fromkeys(filter(None, node.outputs), node)

    def add(self, op: str, *inputs: str | Array | list[int], replaces: str = "", **attributes: Any) -> str:
        """Add a node, and return its output: a new name, or the one that it `replaces`. Arrays become constants."""
        names = [item if isinstance(item, str) else self.constant(np.asarray(item)) for item in inputs]
        node = Node(op, names, [replaces or next(self._names)], attributes)
        self._place(node)
        return node.output

    def constant(self, value: Array) -> str:
        self.constants[name := next(self._names)] = value
        return name

    def add_input(self, name: str, shape: tuple[int, ...]) -> None:
        """A further float32 input."""
        self.inputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))

    def producer(self, tensor: str, op: str) -> Node | None:
        """The node that makes a tensor, if it is of this kind."""
        node = self._producers.get(tensor)
        return node if node and node.op == op else None

    def consumers(self, tensor: str) -> list[Node]:
        return [node for node in self.nodes() if tensor in node.inputs]

    def nodes(self, op: str = "") -> list[Node]:
        """The nodes that the outputs depend on, in running order."""
        ordered: dict[Node, None] = {}
        stack = [self._producers[item.name] for item in self.outputs]
        while stack:
            parents = (self._producers.get(name) for name in _reads(stack[-1]))
            if waiting := next((parent for parent in parents if parent and parent not in ordered), None):
                stack.append(waiting)
            else:
                ordered[stack.pop()] = None
        return [node for node in ordered if op in ("", node.op)]

    def weights(self, conv: Node) -> tuple[Array, Array]:
        """A Conv's (out, in, height, width) kernel, and its bias."""
        kernel = self.constants[conv.inputs[1]]
        return kernel, self.constants[conv.inputs[2]] if len(conv.inputs) > 2 else np.zeros(len(kernel), kernel.dtype)

    def keeps_size(self, conv: Node) -> bool:
        """Whether a Conv has constant weights, no stride, dilation or groups, and pads to its input's size."""
        if not all(name in self.constants for name in conv.inputs[1:]):
            return False
        plain = {"strides": [1, 1], "dilations": [1, 1], "group": 1}
        pads = [side // 2 for side in self.weights(conv)[0].shape[2:]] * 2
        is_padded = conv.attributes.get("pads", [0] * 4) == pads or conv.attributes.get("auto_pad") == b"SAME_UPPER"
        return is_padded and all(conv.attributes.get(name, value) == value for name, value in plain.items())

    def to_model(self) -> onnx.ModelProto:
        nodes = self.nodes()
        opsets = {domain: self.opsets[domain] for domain in {"", *(node.domain for node in nodes)}}
        graph = helper.make_graph([], "craft", self.inputs, self.outputs)
        model = helper.make_model_gen_version(
            graph, opset_imports=[helper.make_opsetid(*item) for item in opsets.items()]
        )
        model.ir_version = max(model.ir_version, 7)
        for node in nodes:
            made = helper.make_node(
                node.op, node.inputs, node.outputs, node.output, None, node.domain, **node.attributes
            )
            model.graph.node.append(made)
        for name in dict.fromkeys(name for node in nodes for name in _reads(node) if name in self.constants):
            model.graph.initializer.append(numpy_helper.from_array(self.constants[name], name))
        return model


def _copy(message: Any) -> Any:
    return type(message).FromString(message.SerializeToString())


def _reads(node: Node) -> Iterator[str]:
    """A node's inputs, with the outer tensors that its branches use."""
    yield from node.inputs
    branches = [value for value in node.attributes.values() if isinstance(value, onnx.GraphProto)]
    while branches:
        for inner in branches.pop().node:
            yield from inner.input
            branches += [entry.g for entry in inner.attribute if entry.HasField("g")]
