"""Share devices between threads, and batch the canvases of equal shape that are waiting for one."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future

import numpy as np

from craft_sdk.support.arrays import Array

BatchRunner = Callable[[Array], Array]


class Batcher:
    """A caller that finds a free device runs its own canvas, and takes others' along. Nobody waits to fill a batch."""

    def __init__(self, runners: Sequence[BatchRunner], max_batch: int) -> None:
        self._free = list(runners)
        self._max_batch = max_batch
        self._waiting: dict[Future[Array], Array] = {}
        self._changed = threading.Condition()

    def run(self, canvas: Array) -> Array:
        own: Future[Array] = Future()
        with self._changed:
            self._waiting[own] = canvas
            try:
                self._changed.wait_for(lambda: own not in self._waiting or self._free)
            finally:
                is_leader = self._waiting.pop(own, None) is not None
            if is_leader:
                alike = [job for job, other in self._waiting.items() if other.shape == canvas.shape]
                size = 1 << min(1 + len(alike), self._max_batch).bit_length() - 1  # each batch size is one more shape
                batch = {own: canvas} | {job: self._waiting.pop(job) for job in alike[: size - 1]}
                runner = self._free.pop(0)
                self._changed.notify_all()
        if is_leader:
            self._run_batch(runner, batch)
        return own.result()

    def _run_batch(self, runner: BatchRunner, batch: dict[Future[Array], Array]) -> None:
        canvases = list(batch.values())
        try:
            outputs = runner(np.stack(canvases) if len(batch) > 1 else canvases[0][None])
        except BaseException as error:  # every caller must hear of it, or it waits for ever
            for job in batch:
                job.set_exception(error)
        else:
            for job, output in zip(batch, outputs, strict=True):
                job.set_result(output)
        finally:
            with self._changed:
                self._free.append(runner)
                self._changed.notify_all()
