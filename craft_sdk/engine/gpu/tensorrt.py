"""The TensorRT provider's options, and its cache of built engines."""

import hashlib
import importlib
import importlib.util
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnxruntime as ort

from craft_sdk.engine.gpu import nvidia
from craft_sdk.engine.model_file import ModelFile, Size
from craft_sdk.model_info import INPUT, SIDE_MULTIPLE
from craft_sdk.support.files import cache_folder

_USUAL_SIZE = 768, 1280


def provider_options(model: ModelFile, device: int, limit: Size, given: Mapping[str, Any]) -> dict[str, Any]:
    """One profile reaches from the smallest canvas to the `limit`, so that no shape causes another build."""
    usual = min(_USUAL_SIZE[0], limit[0]), min(_USUAL_SIZE[1], limit[1])
    sizes = [limit] * 3 if model.fixed_size else [(SIDE_MULTIPLE, SIDE_MULTIPLE), usual, limit]
    profile = {
        f"trt_profile_{name}_shapes": f"{INPUT}:1x{height}x{width}x3"
        for name, (height, width) in zip(("min", "opt", "max"), sizes, strict=True)
    }
    # TensorRT's own cache key leaves out the weights, so two fine-tunings would share one engine.
    versions = ort.__version__, nvidia.installed_version(f"tensorrt-cu{nvidia.cuda_version()}-libs")
    key = hashlib.sha256(model.content + repr((versions, profile, sorted(given.items()))).encode())
    folder = str(cache_folder() / "tensorrt" / f"{key.hexdigest()[:32]}-{device}")
    return {
        "device_id": device,
        "trt_fp16_enable": model.info.precision == "fp16",
        "trt_int8_enable": model.info.precision == "int8",
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": folder,
        "trt_timing_cache_enable": True,
        "trt_timing_cache_path": folder,
        **profile,
        **given,
    }


@contextmanager
def holding_cache(options: Mapping[str, Any]) -> Iterator[None]:
    """One process builds the engine while the others wait, and then they read it whole."""
    from filelock import FileLock

    folder = Path(options["trt_engine_cache_path"])
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "building.lock"):
        yield


def preload_libraries() -> None:
    """ONNX Runtime's own preloading leaves TensorRT out. Its pip package loads the libraries on import."""
    if importlib.util.find_spec("tensorrt_libs"):
        importlib.import_module("tensorrt_libs")
