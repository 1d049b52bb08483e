"""Quantise a model to int8."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import onnx
from onnxruntime import quantization

from craft_export.convert.lean_int8 import make_lean
from craft_sdk.engine.rewrites.graph import Graph
from craft_sdk.model_info import INPUT
from craft_sdk.support.arrays import Array

Precision = Literal["fp32", "fp16", "int8"]
Int8Target = Literal["cpu", "tensorrt"]


class _Feed(quantization.CalibrationDataReader):
    def __init__(self, crops: Sequence[Array]) -> None:
        self._crops = iter(crops)

    def get_next(self) -> dict[str, Array] | None:
        crop = next(self._crops, None)
        return None if crop is None else {INPUT: crop[None]}


def to_int8(model: onnx.ModelProto, crops: Sequence[Array], target: Int8Target) -> onnx.ModelProto:
    """Calibrated QDQ. The last conv, which makes the output, stays float, and so does a VGG's first."""
    nodes = Graph(model).nodes()
    convs = [index for index, node in enumerate(nodes) if node.op == "Conv"]
    inner = nodes[convs[0] + 2 : convs[-1]]
    symmetric = target == "tensorrt"
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder) / "float.onnx", Path(folder) / "int8.onnx"
        onnx.save(onnx.shape_inference.infer_shapes(model), source)
        quantization.quantize_static(
            source,
            result,
            _Feed(crops),
            nodes_to_quantize=[
                node.output for node in inner if node.op in ("Conv", "Relu", "Add", "MaxPool", "Resize")
            ],
            per_channel=True,
            reduce_range=not symmetric,  # AVX2 without VNNI saturates on full 8-bit weights
            activation_type=quantization.QuantType.QInt8 if symmetric else quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            extra_options={"ActivationSymmetric": symmetric, "QuantizeBias": not symmetric},
        )
        return onnx.load(result) if symmetric else make_lean(onnx.load(result))
