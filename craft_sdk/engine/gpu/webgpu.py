"""The WebGPU provider, which comes as a plugin."""

import importlib
import importlib.util
from collections.abc import Mapping
from functools import cache
from typing import Any

import onnxruntime as ort

from craft_sdk.engine.sessions import RUNTIME_NAMES
from craft_sdk.errors import ProviderError, install_hint

_PLUGIN = "onnxruntime_ep_webgpu"
NEEDS = "it needs a Vulkan, Metal or DirectX 12 GPU with its driver"


def has_plugin() -> bool:
    return importlib.util.find_spec(_PLUGIN) is not None


def add_provider(session_options: ort.SessionOptions, device: int, options: Mapping[str, Any]) -> None:
    if not has_plugin():
        raise ProviderError(f"its plugin is missing; {install_hint('webgpu')}")
    _register()
    devices = [found for found in ort.get_ep_devices() if found.ep_name == RUNTIME_NAMES["webgpu"]]
    if device >= len(devices):
        raise ProviderError(f"there is no GPU number {device}: it sees {len(devices)}" if devices else NEEDS)
    session_options.add_provider_for_devices([devices[device]], {name: str(value) for name, value in options.items()})


@cache
def _register() -> None:
    plugin = importlib.import_module(_PLUGIN)
    if not any(device.ep_name == plugin.get_ep_name() for device in ort.get_ep_devices()):
        ort.register_execution_provider_library("craft-webgpu", plugin.get_library_path())
