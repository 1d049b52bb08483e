"""Share GPUs between threads: several runs at once on each, in batches, as far as its memory allows."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np

from craft_sdk.engine.model_file import Size
from craft_sdk.errors import ProviderError
from craft_sdk.support.arrays import Array

_log = logging.getLogger("craft_sdk")
Batch = dict[Future[Array], Array]


class OutOfMemoryError(ProviderError):
    """A GPU could not allocate what a run needs."""


@dataclass
class Device:
    """One GPU, as the batcher sees it.

    Attributes:
        run: Runs a (B, H, W, 3) batch.
        slots: How many runs it takes at once.
        budget: How many pixels those may have in all. A lone canvas is always tried.
        running: The pixels of each run in flight.
    """

    run: Callable[[Array], Array]
    slots: int
    budget: int
    running: list[int] = field(default_factory=list)

    def has_room(self, pixels: int) -> bool:
        return len(self.running) < self.slots and sum(self.running) + pixels <= self.budget


class Batcher:
    """The first caller in the queue runs its own canvas, and takes others' along. Nobody waits to fill a batch."""

    def __init__(self, devices: Sequence[Device], batch_size: Callable[[Size], int]) -> None:
        self._devices, self._batch_size = devices, batch_size
        self._waiting: Batch = {}
        self._changed = threading.Condition()

    def run(self, canvas: Array) -> Array:
        for _ in self._devices:  # each failure leaves one more device running singly
            try:
                return self._attempt(canvas)
            except OutOfMemoryError:
                continue
        return self._attempt(canvas)

    def _attempt(self, canvas: Array) -> Array:
        own: Future[Array] = Future()
        with self._changed:
            self._waiting[own] = canvas
            try:
                self._changed.wait_for(lambda: own not in self._waiting or self._device_for(own))
                device = self._device_for(own) if own in self._waiting else None
                batch = self._take_batch(device, canvas) if device else {}
            finally:
                self._waiting.pop(own, None)
                self._changed.notify_all()
        if device:
            self._run_batch(device, batch)
        return own.result()

    def _device_for(self, job: Future[Array]) -> Device | None:
        """The least busy device with room. First come, first served, or small canvases would starve a large one."""
        if job is not next(iter(self._waiting)):
            return None
        pixels = _pixels(self._waiting[job])
        ready = [device for device in self._devices if not device.running or device.has_room(pixels)]
        return min(ready, key=lambda device: len(device.running), default=None)

    def _take_batch(self, device: Device, canvas: Array) -> Batch:
        alike = [job for job, other in self._waiting.items() if other.shape == canvas.shape]
        count = self._batch_size(canvas.shape[:2])
        if len(alike) < count or not device.has_room(count * _pixels(canvas)):
            count = 1
        device.running.append(count * _pixels(canvas))
        return {job: self._waiting.pop(job) for job in alike[:count]}

    def _run_batch(self, device: Device, batch: Batch) -> None:
        canvases = list(batch.values())
        try:
            outputs = device.run(np.stack(canvases) if len(batch) > 1 else canvases[0][None])
        except BaseException as error:  # every caller must hear of it, or it waits for ever
            if isinstance(error, OutOfMemoryError) and device.budget:
                device.budget = 0
                _log.warning("a GPU ran out of memory; going on with one canvas at a time")
            for job in batch:
                job.set_exception(error)
        else:
            for job, output in zip(batch, outputs, strict=True):
                job.set_result(output)
        finally:
            with self._changed:
                device.running.remove(sum(map(_pixels, canvases)))
                self._changed.notify_all()


def _pixels(canvas: Array) -> int:
    return int(canvas.shape[0] * canvas.shape[1])
