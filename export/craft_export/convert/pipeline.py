"""The whole export."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import keras
import onnx

from craft_export.convert.compress import compress
from craft_export.convert.precision import Int8Target, Precision, to_int8
from craft_export.convert.rewrites import rewrite
from craft_export.convert.samples import Samples
from craft_export.convert.trace import trace
from craft_export.convert.verify import Comparison, check_against_keras, compare
from craft_export.networks import describe
from craft_export.networks.architectures import architecture_named
from craft_sdk.engine import BUILT_IN_MODEL, Engine
from craft_sdk.engine.rewrites.float16 import to_float16
from craft_sdk.errors import ModelError, UsageError
from craft_sdk.model_info import METADATA_KEY, ModelInfo
from craft_sdk.support.files import write_atomically

MIN_AGREEMENT = 90.0
_ENOUGH_DETECTIONS = 10


@dataclass(frozen=True)
class Report:
    """`error` is the exact graph's largest difference from Keras. Only a lossy export has a `comparison`."""

    error: float
    size: int
    exact_size: int
    comparison: Comparison | None = None

    def __str__(self) -> str:
        lines = [f"{self.size / 1e6:.1f} MB; the exact graph matches Keras to {self.error:.1e}"]
        if found := self.comparison:
            lines.append(
                f"against the exact model ({self.exact_size / 1e6:.1f} MB): {found.agreement:.1f}% agreement on "
                f"{found.detections} detections in held-out images, and {found.speed_up:.2f}x its speed on this CPU"
            )
        return "\n".join(lines)


def export(
    model: keras.Model,
    output: Path,
    precision: Precision = "fp32",
    *,
    keep: float | None = None,
    calibration: Sequence[Path] = (),
    int8_target: Int8Target = "cpu",
    min_agreement: float = MIN_AGREEMENT,
) -> Report:
    """Write a network as one ONNX file, or raise and write nothing. `keep` compresses it to that share of its cost."""
    info = describe(model)
    is_calibrated = keep is not None or precision == "int8"
    if keep is not None and not (architecture_named(info.architecture).is_compressible and 0 < keep <= 1):
        raise UsageError("compression needs a VGG network, and a share to keep above 0 and at most 1")
    if calibration and not is_calibrated:
        raise UsageError("calibration images are used only by --compress and --precision int8")
    if precision == "int8" and info.task != "text":
        raise UsageError("int8 is for text models")
    samples = Samples(calibration, info.settings)
    graph = trace(model, "maps" if info.task == "text" else "boxes")
    rewrite(graph)

    with tempfile.TemporaryDirectory() as folder:
        exact_path, path = Path(folder) / "exact.onnx", Path(folder) / "lossy.onnx"
        exact = _open(graph.to_model(), info, exact_path)
        error, comparison = check_against_keras(exact, model), None
        if keep is None and precision == "fp32":
            path = exact_path
        else:
            scout = Engine(BUILT_IN_MODEL, "cpu").run
            crops = samples.calibration(scout) if is_calibrated else []
            if keep is not None:
                compress(graph, crops, keep)
            if precision == "fp16":
                to_float16(graph)
            lowered = to_int8(graph.to_model(), crops[::3], int8_target) if precision == "int8" else graph.to_model()
            lossy = _open(lowered, replace(info, precision=precision), path)
            if not is_calibrated:
                check_against_keras(lossy, model)
            comparison = compare(exact, lossy, samples.checks(scout))
            _judge(comparison, min_agreement, is_calibrated)
        write_atomically(output, path.read_bytes())
        return Report(error, path.stat().st_size, exact_path.stat().st_size, comparison)


def _open(model: onnx.ModelProto, info: ModelInfo, path: Path) -> Engine:
    model.producer_name = "craft-export"
    onnx.helper.set_model_props(model, {METADATA_KEY: info.to_json()})
    onnx.checker.check_model(model)
    onnx.save(model, path)
    return Engine(path, "cpu")


def _judge(comparison: Comparison, min_agreement: float, is_calibrated: bool) -> None:
    if comparison.detections < _ENOUGH_DETECTIONS:
        if is_calibrated and min_agreement:
            raise ModelError(
                f"the exact model finds only {comparison.detections} words in the held-out images, too few to check "
                "a lossy export by; give --calibration images with text. Nothing was written"
            )
    elif comparison.agreement < min_agreement:
        raise ModelError(
            f"only {comparison.agreement:.1f}% of the detections agree with the exact model's, under the "
            f"{min_agreement:g}% needed; nothing was written. Try --calibration with your images, or a larger --keep"
        )
