"""A loaded model: canvases in, maps out."""

import ctypes
import logging
import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from craft_sdk.engine.built_in import default_model
from craft_sdk.engine.cpu import CpuRunner
from craft_sdk.engine.gpu import GpuRunner, nvidia, webgpu
from craft_sdk.engine.model_file import ModelFile, Size
from craft_sdk.engine.sessions import PROVIDERS
from craft_sdk.errors import ModelError, ProviderError, UsageError
from craft_sdk.support.arrays import Array
from craft_sdk.support.concurrency import usable_cores

_log = logging.getLogger("craft_sdk")


class Engine:
    """Runs (H, W, 3) uint8 canvases, from any number of threads. With no path, it runs the built-in model.

    It runs each canvas as it is given: `passes.fitting` fits one to `sizes` and `limit`. A pickled engine holds its
    arguments, and loads the file again. `canvas_size` is the longest side to come, if not the model's own.

    Attributes:
        info: What the model says about itself.
        provider: The provider that runs it; never "auto".
        workers: How many callers at once keep it busy.
        sizes: The sizes to pad a canvas to; none if any size will do.
        limit: The largest height and width that it takes, if it has such.
    """

    def __init__(
        self,
        path: Path | None,
        provider: str = "auto",
        devices: Sequence[int] = (0,),
        threads: int | None = None,
        options: Mapping[str, Any] | None = None,
        canvas_size: int | None = None,
    ) -> None:
        if provider not in PROVIDERS:
            raise UsageError(f"unknown provider {provider!r}; choose from {', '.join(PROVIDERS)}")
        if not devices or min(devices) < 0 or (threads is not None and threads < 1):
            raise UsageError("device ids start at 0, and threads at 1")
        if options and provider == "auto":
            raise UsageError("provider options need a named provider")
        self._arguments = path and path.absolute(), provider, tuple(devices), threads, dict(options or {}), canvas_size
        self._threads, self._options, self._opening = threads, options or {}, threading.Lock()
        load = partial(self._load, path, devices, canvas_size)
        if provider != "auto":
            load(provider)
            return
        for name, present in (("cuda", nvidia.has_driver), ("webgpu", webgpu.has_plugin)):
            try:
                if present():
                    load(name)
                    return
            except ProviderError as error:
                _log.log(logging.WARNING if name == "cuda" else logging.INFO, "passing over %s: %s", name, error)
        load("cpu")

    def _load(self, path: Path | None, devices: Sequence[int], canvas_size: int | None, provider: str) -> None:
        model = ModelFile.read(path, for_cpu=provider == "cpu") if path else default_model(provider)
        self._model, self.info, self.provider = model, model.info, provider
        self.limit: Size | None = model.fixed_size
        self.sizes: Sequence[Size] = [model.fixed_size] if model.fixed_size else []
        self._runner: CpuRunner | GpuRunner | None
        if provider == "cpu":
            self._runner = self._open_cpu()
        else:
            self._runner = GpuRunner(model, provider, devices, self._options, canvas_size)
            self.limit, self.sizes = self._runner.shapes.limit, self._runner.shapes.sizes
        self.workers = self._runner.workers
        _ENGINES.add(self)

    def _open_cpu(self) -> CpuRunner:
        return CpuRunner(self._model, self._threads or usable_cores(), self._options)

    def run(self, canvas: Array) -> Array:
        """The model's output for one canvas, whose sides are multiples of 32."""
        output = (self._runner or self._reopen()).run(canvas)
        if self.info.task == "text" and not np.isfinite(output).all():  # a box's size may overflow, and is clipped
            raise ModelError(f"{self._model.path}: its maps hold NaN or infinity, in {self.info.precision}")
        return output

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, self._arguments

    def _abandon_sessions(self) -> None:
        """In a forked child. The sessions' threads stayed in the parent, and freeing one would wait for them."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._runner))  # so that not even the exit frees them
        self._runner, self._opening = None, threading.Lock()

    def _reopen(self) -> CpuRunner | GpuRunner:
        if self.provider != "cpu":
            raise ProviderError(
                f"the {self.provider} provider cannot run in a process that was forked after it loaded: "
                'make the Detector after the fork, or start processes with "spawn"'
            )
        with self._opening:
            self._runner = self._runner or self._open_cpu()
            return self._runner


_ENGINES: weakref.WeakSet[Engine] = weakref.WeakSet()


def _after_fork() -> None:
    for engine in _ENGINES:
        engine._abandon_sessions()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
