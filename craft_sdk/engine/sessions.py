"""What the sessions of every provider have in common."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import onnxruntime as ort

from craft_sdk.engine.model_file import ModelFile

Provider = Literal["auto", "cpu", "cuda", "tensorrt", "webgpu"]
PROVIDERS: tuple[Provider, ...] = get_args(Provider)
RUNTIME_NAMES = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
    "webgpu": "WebGpuExecutionProvider",
}

ProviderList = Sequence[tuple[str, dict[str, Any]]]
"""ONNX Runtime's names of providers, each with its options."""


def session_options(threads: int) -> ort.SessionOptions:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # it keeps a plan, and a block of memory, for every shape that it meets
    options.add_session_config_entry("session.force_spinning_stop", "1")  # leave the cores to decoding between runs
    return options


def open_session(model: ModelFile, options: ort.SessionOptions, providers: ProviderList | None) -> ort.InferenceSession:
    """A session that raises when a run fails, where ONNX Runtime's default is to move to another provider."""
    return ort.InferenceSession(model.content, options, providers, enable_fallback=False)
