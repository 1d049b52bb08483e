"""Ask NVIDIA's driver what it has, so that each failure can name its own cause and remedy."""

import contextlib
import ctypes
import importlib.metadata
import sys

import onnxruntime as ort

from craft_sdk.engine.sessions import RUNTIME_NAMES
from craft_sdk.errors import ProviderError, install_hint

_NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE
_CAPABILITY = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR
_FIRST_DRIVERS = {12: 525, 13: 580}
_OLDEST_FOR_CUDA_13 = 7, 5


def has_driver() -> bool:
    return _load("nvcuda.dll", "libcuda.so.1") is not None


def cuda_version() -> int:
    """The major version of CUDA that ONNX Runtime was built for, or 0."""
    return int((ort.cuda_version or "0").partition(".")[0])


def check_device(provider: str, device: int) -> None:
    """Raise if the provider has no chance on this GPU. ONNX Runtime would only log why, and use the CPU."""
    driver = _load("nvcuda.dll", "libcuda.so.1")
    if driver is None:
        raise ProviderError("no NVIDIA driver was found; in a container, pass the GPU in (docker run --gpus all)")
    if RUNTIME_NAMES[provider] not in ort.get_available_providers():
        raise ProviderError(f"this build of ONNX Runtime does not have it; {installation_remedy(provider)}")
    supported, needed = _ask(driver, "cuDriverGetVersion") // 1000, cuda_version()
    if supported < needed:
        remedy = f"update it to {_FIRST_DRIVERS.get(needed, 'the latest')} or later"
        raise ProviderError(
            f"the NVIDIA driver is too old: it runs CUDA {supported}, and this ONNX Runtime needs {needed}; {remedy}"
            + (f", or {install_hint('cuda12')}" if supported == 12 else "")
        )
    status = driver.cuInit(0)
    if status not in (0, _NO_DEVICE):
        raise ProviderError(f"the NVIDIA driver cannot start (CUDA error {status}); see whether nvidia-smi runs")
    count = 0 if status else _ask(driver, "cuDeviceGetCount")
    if device >= count:
        raise ProviderError(
            f"there is no GPU number {device}: the driver sees {count} (CUDA_VISIBLE_DEVICES hides GPUs)"
        )
    handle = _ask(driver, "cuDeviceGet", device)
    major, minor = (_ask(driver, "cuDeviceGetAttribute", attribute, handle) for attribute in _CAPABILITY)
    if needed >= 13 and (major, minor) < _OLDEST_FOR_CUDA_13:
        raise ProviderError(
            f"GPU {device} is too old for CUDA {needed} (compute capability {major}.{minor}); {install_hint('cuda12')}"
        )


def installation_remedy(provider: str) -> str:
    """What to install when the provider, or a library of NVIDIA's, is missing."""
    if installed_version("onnxruntime") and installed_version("onnxruntime-gpu"):
        return (
            "both onnxruntime and onnxruntime-gpu are installed, and they overwrite each other: "
            "run `pip uninstall onnxruntime onnxruntime-gpu`, then `pip install onnxruntime-gpu`"
        )
    if cuda_version() != 12:
        return install_hint(provider)
    return install_hint("cuda12") + (', and `pip install "tensorrt-cu12-libs<11"`' if provider == "tensorrt" else "")


def preload_libraries() -> None:
    """Load CUDA and cuDNN from their pip packages, which are on no search path."""
    with contextlib.redirect_stdout(sys.stderr):  # it prints its failures, and standard output carries results
        ort.preload_dlls()


def free_memory(device: int) -> int:
    """The bytes that are free on a GPU that has a session, or 0 if CUDA will not say."""
    runtime = _load(f"cudart64_{cuda_version()}.dll", f"libcudart.so.{cuda_version()}")
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    if runtime and not runtime.cudaSetDevice(device):
        runtime.cudaMemGetInfo(ctypes.byref(free), ctypes.byref(total))
    return free.value


def installed_version(distribution: str) -> str | None:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None


def _load(on_windows: str, on_linux: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(on_windows if sys.platform == "win32" else on_linux)
    except OSError:
        return None


def _ask(driver: ctypes.CDLL, function: str, *arguments: int) -> int:
    """Call one of the driver's functions that answer through their first argument."""
    answer = ctypes.c_int()
    if status := driver[function](ctypes.byref(answer), *arguments):
        raise ProviderError(f"the NVIDIA driver's {function} failed (CUDA error {status})")
    return answer.value
