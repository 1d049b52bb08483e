"""Batches for a GPU, which takes crops faster than one Python process can make them."""

import gc
import math
import mmap
import multiprocessing
import os
import signal
import threading
import warnings
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import wait

import cv2
import numpy as np

from craft_export.training.loader import Loader
from craft_export.training.recipe import Stage
from craft_sdk.errors import UsageError
from craft_sdk.support.arrays import Array

_CHUNK_BATCHES = 8  # a process makes this many batches' worth of crops at a time
_MIXED_CHUNKS = 24  # a batch is drawn from this many of the latest chunks
_SPARE_CHUNKS = 4  # kept after their last use, since Keras' threads ask for batches slightly out of order


class CropPool:
    """Forked processes fill shared memory with chunks of crops, and each batch is drawn at random from the latest.

    A crop is drawn `stage.crop_reuse` times on average. The batches do not depend on the number of processes.
    """

    def __init__(self, loader: Loader, stage: Stage, steps: range, seed: int, processes: int) -> None:
        if "fork" not in multiprocessing.get_all_start_methods():
            raise UsageError("processes needs a system that can fork, such as Linux")
        self._loader, self._stage, self._steps, self._seed = loader, stage, steps, seed
        self._ahead = processes + 2
        self._slots = _SPARE_CHUNKS + _MIXED_CHUNKS + self._ahead
        wide = math.ceil(_CHUNK_BATCHES * stage.batch / stage.wide_every / 4) if stage.wide_every else 0
        self._counts = _CHUNK_BATCHES * stage.batch - 4 * wide, wide
        self._shelves = [self._shelf(is_wide) for is_wide in (False, True) if self._counts[is_wide]]
        self._chunks: list[Future[None]] = []
        self._ordering = threading.Lock()
        loader.fill_caches()
        self._executor = _forked(self, processes)

    def batch(self, step: int, is_wide: bool) -> tuple[Array, Array]:
        """As `Loader.batch`."""
        newest = self._chunk_of(step)
        mixed = range(max(newest + 1 - _MIXED_CHUNKS, 0), newest + 1)
        try:
            with self._ordering:
                for chunk in range(len(self._chunks), min(newest + self._ahead, self._chunk_of(self._steps[-1])) + 1):
                    self._chunks.append(self._executor.submit(_fill_in_child, chunk))
            for chunk in mixed:
                self._chunks[chunk].result()
        except BrokenProcessPool as error:
            raise UsageError("a process that makes crops was killed; if memory ran out, set fewer processes") from error
        count, size = self._counts[is_wide], self._stage.batch // (4 if is_wide else 1)
        rows = np.random.default_rng([self._seed, step]).integers(len(mixed) * count, size=size)
        places = (mixed.start + rows // count) % self._slots, rows % count
        crops, targets = self._shelves[is_wide]
        return crops[places], targets[places]

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)
        self._shelves = []  # gigabytes; Keras and the executor both hold on to the pool itself

    def fill(self, chunk: int) -> None:
        """Neighbouring crops come from the same few images, so that no other process has to make those."""
        first = (self._steps.start + chunk * _CHUNK_BATCHES) * self._stage.batch
        spread = sorted((row / count, kind, row) for kind, count in enumerate(self._counts) for row in range(count))
        for number, (_, is_wide, row) in enumerate(spread, first):
            example = self._loader.example(number, (1 + is_wide) * self._stage.crop, window=1)
            for shelf, values in zip(self._shelves[is_wide], example, strict=True):
                shelf[chunk % self._slots, row] = values

    def _chunk_of(self, step: int) -> int:
        """The newest chunk that a step draws from. The first steps already have a few to mix."""
        return _MIXED_CHUNKS // 3 + (step - self._steps.start) // (_CHUNK_BATCHES * self._stage.crop_reuse)

    def _shelf(self, is_wide: bool) -> list[Array]:
        """Shared arrays for crops and for targets, each indexed by slot and row."""
        shelves = []
        for values in self._loader.example(0, (1 + is_wide) * self._stage.crop):
            shape = self._slots, self._counts[is_wide], *values.shape
            shelves.append(np.ndarray(shape, values.dtype, mmap.mmap(-1, math.prod(shape) * values.itemsize)))
        return shelves


_pool_in_child: CropPool


def _forked(pool: CropPool, processes: int) -> ProcessPoolExecutor:
    """A fork shares the decoded images and the latest pseudo-labels at no cost."""
    executor = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _start_child, (pool,))
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # its threads would not exist in the children, which would wait for them
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*fork")  # the children use neither JAX nor TensorFlow
        executor.submit(int).result()  # the first job starts them all
    cv2.setNumThreads(threads)
    return executor


def _start_child(pool: CropPool) -> None:
    global _pool_in_child
    _pool_in_child = pool
    gc.freeze()  # or every collection would visit the parent's labels, and so copy their memory
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl+C
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    wait([parent.sentinel])
    os._exit(1)


def _fill_in_child(chunk: int) -> None:
    _pool_in_child.fill(chunk)
