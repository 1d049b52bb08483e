"""A quick look inside an ONNX file, without `onnx`, whose import takes as long as all the rest of a start."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from craft_sdk.support.arrays import Array

# Numbers from onnx.proto, which never change.
_MODEL_GRAPH, _MODEL_METADATA = 7, 14
_ENTRY_KEY, _ENTRY_VALUE = 1, 2
_GRAPH_NODE, _GRAPH_INITIALIZER = 1, 5
_NODE_OPERATOR = 4
_TENSOR_SIDES, _TENSOR_TYPE, _TENSOR_FLOATS, _TENSOR_NAME, _TENSOR_BYTES, _TENSOR_ELSEWHERE = 1, 2, 4, 8, 9, 13
_FLOAT_TYPES = {1: "<f4", 10: "<f2"}


@dataclass(frozen=True)
class Outline:
    """`weights` are the floating-point ones, by name. The outline `is_whole` unless it could not read some of them."""

    metadata: dict[str, str]
    operators: set[str]
    weights: dict[str, Array]
    is_whole: bool


def read_outline(content: bytes) -> Outline:
    """Raises protobuf's `DecodeError`, or a `ValueError` or `TypeError`, if the bytes are something else."""
    model = _fields(content)
    graph = _fields(*model[_MODEL_GRAPH])
    entries = map(_fields, model[_MODEL_METADATA])
    metadata = {_text(entry[_ENTRY_KEY]): _text(entry[_ENTRY_VALUE]) for entry in entries}
    operators = {_text(_fields(node)[_NODE_OPERATOR]) for node in graph[_GRAPH_NODE]}
    weights, is_whole = {}, True
    for tensor in map(_fields, graph[_GRAPH_INITIALIZER]):
        (kind,), sides = tensor[_TENSOR_TYPE], tensor[_TENSOR_SIDES]
        values = b"".join(tensor[_TENSOR_BYTES] or tensor[_TENSOR_FLOATS])
        if tensor[_TENSOR_ELSEWHERE] or not all(isinstance(side, int) for side in sides):
            is_whole = False
        elif kind in _FLOAT_TYPES and values:
            weights[_text(tensor[_TENSOR_NAME])] = np.frombuffer(values, _FLOAT_TYPES[kind]).reshape(sides)
    return Outline(metadata, operators, weights, is_whole)


def _fields(*parts: bytes) -> defaultdict[int, list[Any]]:
    """A message's values by field number. To protobuf, every field of an `Empty` is unknown, and is kept as it is."""
    fields = defaultdict(list)
    for field in UnknownFieldSet(Empty.FromString(b"".join(parts))):
        fields[field.field_number].append(field.data)
    return fields


def _text(parts: list[bytes]) -> str:
    return b"".join(parts).decode(errors="replace")
