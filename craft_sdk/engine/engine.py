"""A loaded model: canvases in, maps out."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from craft_sdk.engine import providers
from craft_sdk.engine.batching import Batcher
from craft_sdk.engine.preparation import default_model, prepare
from craft_sdk.errors import CraftError, ModelError, ProviderError, UsageError
from craft_sdk.model_info import INPUT, MAP_STRIDE
from craft_sdk.passes import canvas
from craft_sdk.support.arrays import Array
from craft_sdk.support.concurrency import usable_cores

_log = logging.getLogger("craft_sdk")


class Engine:
    """Runs (H, W, 3) uint8 canvases, from any number of threads. With no path, it runs the built-in model.

    Attributes:
        info: What the model says about itself.
        provider: The provider that runs it; never "auto".
        workers: How many callers at once keep it busy.
    """

    def __init__(
        self,
        path: Path | None,
        provider: str = "auto",
        devices: Sequence[int] = (0,),
        threads: int | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        if provider not in providers.PROVIDERS:
            raise UsageError(f"unknown provider {provider!r}; choose from {', '.join(providers.PROVIDERS)}")
        if not devices or min(devices) < 0 or (threads is not None and threads < 1):
            raise UsageError("device ids start at 0, and threads at 1")
        if options and provider == "auto":
            raise UsageError("provider options need a named provider")
        load = partial(self._load, path, devices=devices, threads=threads or usable_cores(), options=options or {})
        if provider != "auto":
            load(provider)
            return
        for name, present in (("cuda", providers.has_nvidia_driver), ("webgpu", providers.has_webgpu_plugin)):
            try:
                if present():
                    load(name)
                    return
            except ProviderError as error:
                _log.log(logging.WARNING if name == "cuda" else logging.INFO, "passing over %s: %s", name, error)
        load("cpu")

    def _load(
        self, path: Path | None, provider: str, devices: Sequence[int], threads: int, options: Mapping[str, Any]
    ) -> None:
        self.provider, on_cpu = provider, provider == "cpu"
        self._path = path or default_model(on_cpu)
        try:
            model = prepare(self._path, on_cpu)
            self.info, self._fixed_size, self._kernels = model.info, model.fixed_size, model.kernels
            batch = providers.GPU_BATCH if model.takes_batches and not on_cpu else 1
            plans = [
                providers.SessionPlan(
                    model.content, provider, device, threads, options, batch, self._fixed_size, self.info.precision
                )
                for device in (devices[:1] if on_cpu else devices)
            ]
            runners = [partial(self._run_batch, providers.open_session(plan)) for plan in plans]
        except ModelError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no common base
            raise self._failure("load", error) from error
        self._batcher = Batcher(runners, batch)
        self.workers = min(threads + 1, 4) if on_cpu else 2 * batch * len(runners)
        for runner in [] if on_cpu else runners:  # cuDNN and shaders load late
            runner(np.zeros((1, *(self._fixed_size or (providers.SHAPE_STEP,) * 2), 3), np.uint8))

    def _failure(self, verb: str, error: Exception) -> CraftError:
        if self.provider == "cpu":
            return ModelError(f"{self._path}: ONNX Runtime cannot {verb} it: {error}")
        reason = str(error).strip().rstrip(".")
        return ProviderError(f"the {self.provider} provider cannot {verb}: {reason}. {providers.remedy(self.provider)}")

    def _run_batch(self, session: Any, batch: Array) -> Array:
        try:
            if self.provider == "cpu":
                return np.asarray(session.run(None, {INPUT: batch, **self._kernels})[0])
            # Unlike `run`, a bound run never retries on another provider.
            binding = session.io_binding()
            binding.bind_cpu_input(INPUT, batch)
            binding.bind_output(session.get_outputs()[0].name, "cpu")
            session.run_with_iobinding(binding)
            return np.asarray(binding.copy_outputs_to_cpu()[0])
        except Exception as error:
            raise self._failure("run", error) from error

    def run(self, image: Array) -> Array:
        """The model's output for one canvas, whose sides are multiples of 32."""
        height, width = image.shape[:2]
        limit = self._fixed_size or ((canvas.TILE,) * 2 if self.provider == "tensorrt" else None)
        if limit and (height > limit[0] or width > limit[1]):
            if self.info.task != "text":
                raise UsageError(f"this model and provider take a canvas of at most {limit[1]}x{limit[0]}")
            return canvas.run_tiles(self.run, image, 1, limit)
        size = self._fixed_size or (height, width)
        if self.provider in ("cuda", "tensorrt") and not self._fixed_size:
            size = canvas.round_up(height, providers.SHAPE_STEP), canvas.round_up(width, providers.SHAPE_STEP)
        output = self._batcher.run(canvas.pad(image, size))
        if output.ndim == 3 and size != (height, width):
            return np.ascontiguousarray(output[: height // MAP_STRIDE, : width // MAP_STRIDE])
        return output
