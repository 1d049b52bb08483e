"""From a model file to the bytes that a session is made from."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import onnxruntime as ort

from craft_sdk.engine.providers import RUNTIME_NAMES
from craft_sdk.model_info import METADATA_KEY, ModelInfo
from craft_sdk.support.arrays import Array

BUILT_IN_MODEL = Path(__file__).parents[1] / "models" / "lite.onnx"
BUILT_IN_INT8 = BUILT_IN_MODEL.with_name("lite-int8.onnx")
_AVX512_VNNI = 23  # OpenCV's number for it, which has no name in Python


@dataclass(frozen=True)
class Prepared:
    """`kernels` are further inputs of every run. `fixed_size` is the canvas's (H, W), if it takes no other."""

    content: bytes
    info: ModelInfo
    takes_batches: bool = True
    fixed_size: tuple[int, int] | None = None
    kernels: dict[str, Array] = field(default_factory=dict)


def default_model(on_cpu: bool) -> Path:
    """The built-in model, in int8 where that is known to be faster: without VNNI it is not."""
    return BUILT_IN_INT8 if on_cpu and cv2.checkHardwareSupport(_AVX512_VNNI) else BUILT_IN_MODEL


def prepare(path: Path, on_cpu: bool) -> Prepared:
    # No rewrite suits the built-in model, and importing `onnx` for them can take as long as all the rest of a start.
    if path in (BUILT_IN_MODEL, BUILT_IN_INT8):
        content = path.read_bytes()
        return Prepared(content, ModelInfo.from_json(_metadata(content)[METADATA_KEY], str(path)))

    from craft_sdk.engine.model_file import read_model
    from craft_sdk.engine.rewrites.strips import run_stem_in_strips
    from craft_sdk.engine.rewrites.winograd import apply_winograd

    model, kernels = read_model(path), {}
    if on_cpu:
        run_stem_in_strips(model.graph)
        kernels = apply_winograd(model.graph)
    content = model.graph.to_model().SerializeToString()
    return Prepared(content, model.info, model.takes_batches, model.fixed_size, kernels)


def _metadata(content: bytes) -> dict[str, str]:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return dict(ort.InferenceSession(content, options, [RUNTIME_NAMES["cpu"]]).get_modelmeta().custom_metadata_map)
