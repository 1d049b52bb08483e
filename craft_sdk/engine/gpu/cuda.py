"""One GPU under the CUDA provider: its plans and its memory."""

import contextlib
import math
import sys
import threading
from collections.abc import Callable, Sequence

import onnxruntime as ort

from craft_sdk.engine.gpu import nvidia
from craft_sdk.engine.gpu.batching import OutOfMemoryError
from craft_sdk.engine.gpu.session import GpuSession
from craft_sdk.engine.model_file import Size
from craft_sdk.support.arrays import Array

_USABLE_SHARE = 0.5  # of free memory: the arena also keeps the blocks of earlier shapes
_KEEPS_ONE_PLAN = tuple(map(int, ort.__version__.split(".")[:2])) < (1, 30)


class CudaGpu:
    """Runs batches whose canvases have one of the `sizes`, as a rule.

    An older ONNX Runtime plans again whenever a session's shape changes, which can take longer than the run. There,
    each shape gets a session of its own, if the memory holds them all.

    Attributes:
        budget: How many pixels may be in flight at once.
    """

    def __init__(self, open_session: Callable[[], GpuSession], number: int, sizes: Sequence[Size]) -> None:
        self._open_session, self._number, self._sizes = open_session, number, sizes
        self._main = open_session()
        self.budget = self._measure_budget()
        self._is_split = _KEEPS_ONE_PLAN and len(sizes) > 1 and sum(map(math.prod, sizes)) < self.budget
        self._by_shape: dict[tuple[int, ...], GpuSession] = {}
        self._opening = threading.Lock()

    def run(self, batch: Array) -> Array:
        try:
            return self._session_for(batch.shape).run(batch)
        except OutOfMemoryError:
            for session in (self._main, *self._by_shape.values()):
                with contextlib.suppress(OutOfMemoryError):  # one that holds nothing may find no room even for this
                    session.release_memory()
        return self._session_for(batch.shape).run(batch)

    def _measure_budget(self) -> int:
        """How many pixels fit in the free memory, going by what a second trial run, on the next size up, takes."""
        height, width = self._sizes[:2][-1]
        free = nvidia.free_memory(self._number)
        try:
            self._main.run_blank((height, width))
        except OutOfMemoryError:  # smaller canvases may still fit
            return 0
        taken = free - nvidia.free_memory(self._number)
        return int(_USABLE_SHARE * free / taken * height * width) if taken > 0 else sys.maxsize

    def _session_for(self, shape: tuple[int, ...]) -> GpuSession:
        if not self._is_split or shape[1:3] not in self._sizes:
            return self._main
        with self._opening:
            if shape not in self._by_shape:
                self._by_shape[shape] = self._open_session()
            return self._by_shape[shape]
