"""The model that ships in the package, and the precision that suits each provider."""

import platform
from pathlib import Path

from craft_sdk.engine.model_file import ModelFile

BUILT_IN_MODEL = Path(__file__).parents[1] / "models" / "lite.onnx"
BUILT_IN_INT8 = BUILT_IN_MODEL.with_name("lite-int8.onnx")


def default_model(provider: str) -> ModelFile:
    """int8 on an x86 CPU, float16 for NVIDIA's tensor cores, and float32 elsewhere."""
    if provider == "cpu":
        is_x86 = platform.machine().lower() in ("x86_64", "amd64")
        return ModelFile.read(BUILT_IN_INT8 if is_x86 else BUILT_IN_MODEL, for_cpu=True)
    model = ModelFile.read(BUILT_IN_MODEL)
    return model.in_float16() if provider in ("cuda", "tensorrt") else model
