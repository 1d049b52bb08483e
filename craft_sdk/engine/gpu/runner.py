"""Run on one GPU or several."""

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from craft_sdk.engine.gpu.batching import Batcher, Device
from craft_sdk.engine.gpu.cuda import CudaGpu
from craft_sdk.engine.gpu.session import GpuSession
from craft_sdk.engine.gpu.shapes import MAX_BATCH, choose_shapes
from craft_sdk.engine.model_file import ModelFile

_RUNS_IN_FLIGHT = 2  # each has its own CUDA stream, so one's copies overlap the other's compute


class GpuRunner:
    """`run` takes one canvas, `shapes` says of which sizes, and `workers` callers at once keep every GPU busy."""

    def __init__(
        self,
        model: ModelFile,
        provider: str,
        devices: Sequence[int],
        options: Mapping[str, Any],
        canvas_size: int | None,
    ) -> None:
        self._model, self._provider, self._options = model, provider, options
        self.shapes = choose_shapes(model, provider, canvas_size)
        self.run = Batcher([self._open(number) for number in devices], self.shapes.batch).run
        self.workers = _RUNS_IN_FLIGHT * MAX_BATCH * len(devices)

    def _open(self, number: int) -> Device:
        open_session = partial(GpuSession, self._model, self._provider, number, self._options, self.shapes)
        if self._provider == "cuda":
            gpu = CudaGpu(open_session, number, self.shapes.sizes)
            return Device(gpu.run, _RUNS_IN_FLIGHT, gpu.budget)
        # TensorRT has set its memory aside by now. WebGPU has one queue, and does not tell what memory is free.
        return Device(open_session().run, _RUNS_IN_FLIGHT if self._provider == "tensorrt" else 1, sys.maxsize)
