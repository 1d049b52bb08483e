"""A model on one GPU. It runs there, or says why it cannot."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnxruntime as ort

from craft_sdk.engine.gpu import nvidia, tensorrt, webgpu
from craft_sdk.engine.gpu.batching import OutOfMemoryError
from craft_sdk.engine.gpu.shapes import Shapes
from craft_sdk.engine.model_file import ModelFile, Size
from craft_sdk.engine.sessions import RUNTIME_NAMES, ProviderList, open_session, session_options
from craft_sdk.errors import ProviderError
from craft_sdk.model_info import INPUT
from craft_sdk.support.arrays import Array

# How ONNX Runtime and NVIDIA's libraries word each cause, in lower case.
_NO_MEMORY = "out of memory", "failed to allocate", "alloc_failed", "allocation_failed", "smaller than requested bytes"
_NO_LIBRARY = (
    "did not load",
    "cannot open shared object",
    "loadlibrary failed",
    "cudnn is unavailable",
    "tensorrt libraries",
)
_NO_KERNELS = "no kernel image"

_TRIAL_SIZE = 128, 128


def cuda_options(device: int) -> dict[str, Any]:
    return {
        "device_id": device,
        "cudnn_conv_algo_search": "HEURISTIC",  # quick to plan
        "cudnn_conv_use_max_workspace": 1,
        "arena_extend_strategy": "kSameAsRequested",
        "prefer_nhwc": 1,  # the layout that tensor cores work in
    }


class GpuSession:
    """Loads the model, and proves with a trial run that it works: cuDNN and shaders load late."""

    def __init__(
        self, model: ModelFile, provider: str, device: int, options: Mapping[str, Any], shapes: Shapes
    ) -> None:
        self._model, self._provider, self._device = model, provider, device
        self._trial_size = shapes.sizes[0] if shapes.sizes else min(_TRIAL_SIZE, shapes.limit or _TRIAL_SIZE)
        with self._explaining("load"):
            self._session = self._open(options, shapes.limit)
        self.run_blank(self._trial_size)

    def run(self, batch: Array, options: ort.RunOptions | None = None) -> Array:
        with self._explaining(f"run a canvas of {batch.shape[2]}x{batch.shape[1]}"):
            return np.asarray(self._session.run(None, {INPUT: batch}, options)[0])

    def run_blank(self, size: Size, options: ort.RunOptions | None = None) -> None:
        self.run(np.zeros((1, *size, 3), np.uint8), options)

    def release_memory(self) -> None:
        """Give back the blocks that earlier shapes left in CUDA's arena. That can only be asked of a run."""
        options = ort.RunOptions()
        options.add_run_config_entry("memory.enable_memory_arena_shrinkage", f"gpu:{self._device}")
        self.run_blank(self._trial_size, options)

    def _open(self, given: Mapping[str, Any], limit: Size | None) -> ort.InferenceSession:
        options = session_options(threads=1)
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        if self._provider == "webgpu":
            webgpu.add_provider(options, self._device, given)
            return self._open_checked(options, None)
        nvidia.check_device(self._provider, self._device)
        nvidia.preload_libraries()
        cuda = cuda_options(self._device)
        if self._provider == "cuda":
            return self._open_checked(options, [(RUNTIME_NAMES["cuda"], cuda | dict(given))])
        assert limit
        tensorrt.preload_libraries()
        own = tensorrt.provider_options(self._model, self._device, limit, given)
        with tensorrt.holding_cache(own):  # with a profile given, the engine is built as the session opens
            return self._open_checked(options, [(RUNTIME_NAMES["tensorrt"], own), (RUNTIME_NAMES["cuda"], cuda)])

    def _open_checked(self, options: ort.SessionOptions, providers: ProviderList | None) -> ort.InferenceSession:
        """ONNX Runtime hands whatever a provider cannot do to the next one, without an error."""
        session, name = open_session(self._model, options, providers), RUNTIME_NAMES[self._provider]
        if name not in session.get_providers():
            raise RuntimeError("its libraries did not load")
        for part in session.get_provider_graph_assignment_info():
            if part.ep_name != name and any("Conv" in node.op_type for node in part.get_nodes()):
                raise ProviderError(f"it would leave the convolutions of {self._model.path} to {part.ep_name}")
        return session

    @contextmanager
    def _explaining(self, action: str) -> Iterator[None]:
        failed = f"the {self._provider} provider cannot {action}"
        try:
            yield
        except ProviderError as error:
            raise ProviderError(f"{failed}: {error}") from None
        except Exception as error:  # ONNX Runtime's errors have no common base
            reason = str(error).strip().rstrip(".")
            if any(words in reason.lower() for words in _NO_MEMORY):
                raise OutOfMemoryError(
                    f"{failed}: GPU {self._device} is out of memory; "
                    "free some, or use a smaller canvas_size, an fp16 model or another device_id"
                ) from error
            raise ProviderError(f"{failed}: {reason}{self._remedy(reason.lower())}") from error

    def _remedy(self, reason: str) -> str:
        if self._provider == "webgpu":
            return f"; {webgpu.NEEDS}" if "adapter" in reason else ""
        if _NO_KERNELS in reason:
            return f"; onnxruntime-gpu {ort.__version__} has no code for this kind of GPU"
        if any(words in reason for words in _NO_LIBRARY):
            return f"; {nvidia.installation_remedy(self._provider)}"
        return ""
