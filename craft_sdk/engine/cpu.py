"""Run on the CPU: a lone caller on every core, and a crowd of callers side by side, which gets through more."""

import math
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

import numpy as np
import onnxruntime as ort

from craft_sdk.engine.model_file import ModelFile
from craft_sdk.engine.sessions import RUNTIME_NAMES, open_session, session_options
from craft_sdk.errors import ModelError
from craft_sdk.model_info import INPUT
from craft_sdk.support.arrays import Array

_MAX_LANES = 8  # each holds an image in memory, and needs its turn at the GIL
_LULL = 0.05  # seconds for which a crowd still counts, while its callers decode between their runs


class CpuRunner:
    """The cores are split into lanes, each of which takes one run of a crowd.

    A heavy model has one lane: its layers are wide enough to keep every core busy, and each run needs much memory.
    """

    def __init__(self, model: ModelFile, threads: int, options: Mapping[str, Any]) -> None:
        self._model, self._options = model, options
        self._lane_threads = math.ceil(threads / _MAX_LANES) if model.is_light else threads
        self._lane_count = threads // self._lane_threads
        self.workers = self._lane_count + 1 if model.is_light else min(threads + 1, 4)
        self._whole: SimpleQueue[ort.InferenceSession] = SimpleQueue()
        self._whole.put(self._open(threads))
        self._lanes: SimpleQueue[ort.InferenceSession] | None = None  # opened for the first crowd
        self._counting = threading.Lock()
        self._callers, self._crowded_until = 0, 0.0

    def run(self, canvas: Array) -> Array:
        with self._session() as session, self._naming_the_file("run"):
            return np.asarray(session.run(None, {INPUT: canvas[None], **self._model.kernels})[0][0])

    @contextmanager
    def _session(self) -> Iterator[ort.InferenceSession]:
        """Wait for a lane in a crowd, and for the whole processor otherwise."""
        try:
            sessions = self._arrive()
            session = sessions.get()
            try:
                yield session
            finally:
                sessions.put(session)
        finally:
            self._leave()

    def _arrive(self) -> SimpleQueue[ort.InferenceSession]:
        with self._counting:
            self._callers += 1
            if not self._is_crowded() and time.monotonic() >= self._crowded_until:
                return self._whole
            self._lanes = self._lanes or self._open_lanes()
            return self._lanes

    def _leave(self) -> None:
        with self._counting:
            if self._is_crowded():
                self._crowded_until = time.monotonic() + _LULL
            self._callers -= 1

    def _is_crowded(self) -> bool:
        """Callers who would leave most lanes empty are served sooner by taking turns on all the cores."""
        return self._lane_count > 1 and self._callers > self._lane_count / 2

    def _open_lanes(self) -> SimpleQueue[ort.InferenceSession]:
        lanes: SimpleQueue[ort.InferenceSession] = SimpleQueue()
        # A one-thread session works on its caller's thread, so one serves every lane.
        shared = self._open(1) if self._lane_threads == 1 else None
        for _ in range(self._lane_count):
            lanes.put(shared or self._open(self._lane_threads))
        return lanes

    def _open(self, threads: int) -> ort.InferenceSession:
        with self._naming_the_file("load"):
            return open_session(self._model, session_options(threads), [(RUNTIME_NAMES["cpu"], dict(self._options))])

    @contextmanager
    def _naming_the_file(self, verb: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # ONNX Runtime's errors have no common base
            raise ModelError(f"{self._model.path}: ONNX Runtime cannot {verb} it: {error}") from error
