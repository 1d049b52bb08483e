"""Every frame of a video file, with its time, from one pass of OpenCV's reader."""

import atexit
import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import cv2

from craft_sdk.inputs.formats import HEAD_BYTES, container_of
from craft_sdk.inputs.pixels import check_size
from craft_sdk.inputs.video_damage import find_fault, mp4_seconds
from craft_sdk.support.arrays import Array

_READ_TRIES = 1000  # a bad frame fails just as the end does, so only a long run of failures is the end
_MOST_SOUND_PACKETS = 200_000  # between two frames. OpenCV's own limit is passed by a slide shown for two minutes
_USUAL_FPS = 25  # FFmpeg's own guess
_RESTART_SECONDS = 0.5  # time stamps that go back further than this are those of another recording, joined on
_EXIT_WAIT_SECONDS = 5


class Decoded(NamedTuple):
    """`number` counts from 1. `step` is the latest time between two frames, and the best guess of the next."""

    number: int
    time: float
    step: float
    pixels: Array


def decode_video(file: BinaryIO, max_pixels: int) -> Iterator[Decoded]:
    """Upright RGB frames. If the file is damaged, a ValueError follows all those that can be read."""
    head = file.read(HEAD_BYTES)
    if not (container := container_of(head)):
        raise ValueError("not a video in a supported format" if head else "the file is empty")
    frame: Decoded | None = None
    first_gap: float | None = None
    with _Reader(file) as reader:
        if reader.is_open:
            check_size(*reader.size, max_pixels)
        stated_frames, clock = reader.stated_frames, _Clock(1 / reader.fps, is_delayed=container == "AVI")
        for number, (stamp, pixels, follows_failure) in enumerate(iter(reader.read, None), 1):
            # A broadcast may be recorded from any point, so it begins with frames that cannot be decoded.
            if follows_failure and first_gap is None and (frame or container not in ("TS", "M2TS", "MPEG")):
                first_gap = frame.time if frame else 0
            yield (frame := Decoded(number, clock.time_of(stamp), clock.step, pixels))

    fault = find_fault(file, container)
    if frame is None:
        cause = f"the video is {fault}" if fault else "the file is damaged, has no picture, or OpenCV lacks its codec"
        raise ValueError(f"no frame can be read: {cause}")
    # Trimming also leaves fewer frames than an MP4 states, but then they fill its time.
    if container == "MP4" and frame.number < stated_frames and frame.time + 3 * frame.step < mp4_seconds(file):
        fault = fault or "damaged"
    if fault:
        raise ValueError(f"the video is {fault}; the last frame that can be read is at {frame.time:.2f} s")
    if first_gap is not None:
        raise ValueError(f"the video is damaged; frames are missing after {first_gap:.2f} s")


class _Reader:
    """OpenCV's reader, on a file that is known to be a video."""

    def __init__(self, file: BinaryIO) -> None:
        os.environ.setdefault("OPENCV_FFMPEG_READ_ATTEMPTS", str(_MOST_SOUND_PACKETS))  # it has no other switch
        self._capture = capture = cv2.VideoCapture(_plain_name(file), cv2.CAP_FFMPEG)
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # not the default in every release
        self.is_open = capture.isOpened()
        self.size = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        self.stated_frames = capture.get(cv2.CAP_PROP_FRAME_COUNT)
        self.fps = fps if (fps := capture.get(cv2.CAP_PROP_FPS)) > 0 else _USUAL_FPS
        self._busy = threading.Lock()

    def __enter__(self) -> Self:
        # Python aborts if it exits while a thread that reads ahead is inside OpenCV, so the exit takes this lock.
        atexit.register(self._busy.acquire, timeout=_EXIT_WAIT_SECONDS)
        return self

    def __exit__(self, *_: object) -> None:
        self._capture.release()
        atexit.unregister(self._busy.acquire)

    def read(self) -> tuple[float, Array, bool] | None:
        """The next frame's time stamp and pixels, and whether reads failed before it. None at the end."""
        for failures in range(_READ_TRIES):
            with self._busy:
                is_read, bgr = self._capture.read()
                if is_read:
                    stamp = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                    return stamp, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB, bgr), failures > 0
        return None


def _plain_name(file: BinaryIO) -> str:
    """A name that FFmpeg cannot take for a URL, or for a pattern of other files such as a%d.png."""
    own = Path(f"/dev/fd/{file.fileno()}")
    if own.exists():
        os.lseek(file.fileno(), 0, os.SEEK_SET)  # on macOS the reader shares this position
        return str(own)
    path = str(Path(file.name).absolute())
    if re.search(r"%[0-9]*d|[*?{\ud800-\udfff]", path):
        raise ValueError("OpenCV would misread this video's path; rename it")
    return path


class _Clock:
    """Turns time stamps into seconds from the start of the video, which never go back.

    `is_delayed` is for AVI, which has no stamps: those that FFmpeg makes up are late by the decoder's delay.
    """

    def __init__(self, step: float, is_delayed: bool) -> None:
        self.step, self._is_delayed = step, is_delayed
        self._offset = 0.0
        self._latest: float | None = None

    def time_of(self, stamp: float) -> float:
        if self._latest is None:
            self._offset = -stamp if self._is_delayed else 0
            self._latest = max(0.0, stamp + self._offset)
        elif stamp == 0:  # OpenCV's answer for a frame that has none, as the last ones may not
            self._latest += self.step
        elif stamp + self._offset < self._latest - _RESTART_SECONDS:
            self._latest += self.step
            self._offset = self._latest - stamp
        elif stamp + self._offset > self._latest:
            self.step, self._latest = stamp + self._offset - self._latest, stamp + self._offset
        return self._latest
