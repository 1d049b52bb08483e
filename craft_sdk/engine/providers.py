"""Make a session on one provider, or say why that cannot be done."""

import contextlib
import ctypes
import hashlib
import importlib.metadata
import importlib.util
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

import onnxruntime as ort

from craft_sdk.errors import ProviderError, install_hint
from craft_sdk.model_info import INPUT
from craft_sdk.passes.canvas import TILE
from craft_sdk.support.files import cache_folder

Provider = Literal["auto", "cpu", "cuda", "tensorrt", "webgpu"]
PROVIDERS: tuple[Provider, ...] = get_args(Provider)
RUNTIME_NAMES = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
    "webgpu": "WebGpuExecutionProvider",
}
GPU_BATCH = 4
SHAPE_STEP = 128  # cuDNN plans anew for each shape, so CUDA canvases are padded to multiples of this


@dataclass(frozen=True)
class SessionPlan:
    """Everything that a session is made from."""

    model: bytes
    provider: str
    device: int
    threads: int
    options: Mapping[str, Any]
    batch: int = 1
    fixed_size: tuple[int, int] | None = None
    precision: str = "fp32"


def cuda_options(device: int) -> dict[str, Any]:
    return {
        "device_id": device,
        "cudnn_conv_algo_search": "HEURISTIC",  # quick to plan, and shapes change often
        "cudnn_conv_use_max_workspace": 1,
        "arena_extend_strategy": "kSameAsRequested",
        "prefer_nhwc": 1,  # the layout that tensor cores work in
    }


def tensorrt_options(plan: SessionPlan) -> dict[str, Any]:
    # TensorRT's own cache key leaves out the weights, so two fine-tunings would share one engine.
    key = hashlib.sha256(plan.model + repr((ort.__version__, _version("tensorrt-cu13-libs"), plan.options)).encode())
    folder = str(cache_folder() / "tensorrt" / f"{key.hexdigest()[:32]}-{plan.device}")
    sizes = [plan.fixed_size] * 3 if plan.fixed_size else [(SHAPE_STEP,) * 2, (768, TILE), (TILE, TILE)]
    profiles = {
        f"trt_profile_{name}_shapes": f"{INPUT}:{batch}x{height}x{width}x3"
        for name, batch, (height, width) in zip(("min", "opt", "max"), (1, 1, plan.batch), sizes, strict=True)
    }
    return {
        "device_id": plan.device,
        "trt_fp16_enable": plan.precision == "fp16",
        "trt_int8_enable": plan.precision == "int8",
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": folder,
        "trt_timing_cache_enable": True,
        "trt_timing_cache_path": folder,
        **profiles,
    }


def has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def has_webgpu_plugin() -> bool:
    return importlib.util.find_spec("onnxruntime_ep_webgpu") is not None


def open_session(plan: SessionPlan) -> ort.InferenceSession:
    """A session whose convolutions run on the plan's provider, and that never moves them elsewhere."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = plan.threads
    options.enable_mem_pattern = False  # it keeps a plan, and a block of memory, for every shape that it meets
    options.add_session_config_entry("session.force_spinning_stop", "1")  # leave the cores to decoding between runs
    if plan.provider == "cpu":
        return ort.InferenceSession(
            plan.model, options, [(RUNTIME_NAMES["cpu"], dict(plan.options))], enable_fallback=False
        )

    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    if plan.provider == "webgpu":
        _add_webgpu(options, plan)
    providers = None if plan.provider == "webgpu" else _nvidia_providers(plan)
    session = ort.InferenceSession(plan.model, options, providers, enable_fallback=False)
    if RUNTIME_NAMES[plan.provider] not in session.get_providers():
        raise ProviderError("its libraries did not load")
    for part in session.get_provider_graph_assignment_info():
        if part.ep_name == RUNTIME_NAMES["cpu"] and any("Conv" in node.op_type for node in part.get_nodes()):
            raise ProviderError("it would leave this model's convolutions to the CPU")
    return session


def remedy(provider: str) -> str:
    """What to install for a provider that failed."""
    if provider == "webgpu":
        return f"It needs a Vulkan, Metal or DirectX 12 GPU with its driver; also {install_hint('webgpu')}"
    if _version("onnxruntime") and _version("onnxruntime-gpu"):
        return (
            "Both onnxruntime and onnxruntime-gpu are installed, and they overwrite each other: "
            "run `pip uninstall onnxruntime onnxruntime-gpu`, then `pip install onnxruntime-gpu`"
        )
    return f"It needs an NVIDIA GPU with a driver for CUDA 13, and onnxruntime-gpu; also {install_hint(provider)}"


def _version(distribution: str) -> str | None:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None


def _nvidia_providers(plan: SessionPlan) -> list[tuple[str, dict[str, Any]]]:
    if RUNTIME_NAMES[plan.provider] not in ort.get_available_providers():
        raise ProviderError("this build of ONNX Runtime does not have it")
    if not has_nvidia_driver():
        raise ProviderError("no NVIDIA driver was found")
    with contextlib.redirect_stdout(sys.stderr):  # it prints its failures, and standard output carries results
        ort.preload_dlls()
    if plan.provider == "cuda":
        return [(RUNTIME_NAMES["cuda"], cuda_options(plan.device) | dict(plan.options))]
    _preload_tensorrt()
    options = tensorrt_options(plan) | dict(plan.options)
    Path(options["trt_engine_cache_path"]).mkdir(parents=True, exist_ok=True)
    return [(RUNTIME_NAMES["tensorrt"], options), (RUNTIME_NAMES["cuda"], cuda_options(plan.device))]


def _preload_tensorrt() -> None:
    """`preload_dlls` leaves TensorRT out. Its pip package loads the libraries on import."""
    if importlib.util.find_spec("tensorrt_libs"):
        importlib.import_module("tensorrt_libs")


@cache
def _register_webgpu() -> None:
    plugin = importlib.import_module("onnxruntime_ep_webgpu")
    if not any(device.ep_name == plugin.get_ep_name() for device in ort.get_ep_devices()):
        ort.register_execution_provider_library("craft-webgpu", plugin.get_library_path())


def _add_webgpu(options: ort.SessionOptions, plan: SessionPlan) -> None:
    if not has_webgpu_plugin():
        raise ProviderError("its plugin is not installed")
    _register_webgpu()
    devices = [device for device in ort.get_ep_devices() if device.ep_name == RUNTIME_NAMES["webgpu"]]
    if plan.device >= len(devices):
        raise ProviderError(f"there is no GPU number {plan.device}: it sees {len(devices)}")
    options.add_provider_for_devices([devices[plan.device]], {name: str(value) for name, value in plan.options.items()})
