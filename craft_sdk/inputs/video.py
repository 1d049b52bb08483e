"""Sample a video's frames."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import cv2

from craft_sdk.errors import ImageError, UsageError
from craft_sdk.inputs.pixels import MAX_PIXELS
from craft_sdk.inputs.sources import Frame, is_stream, open_source
from craft_sdk.inputs.video_reader import Decoded, decode_video

_ROUNDING_SECONDS = 0.001  # some containers keep times in whole milliseconds


def check_fps(fps: float | None) -> None:
    if fps is not None and not 0 < fps <= 10_000:
        raise UsageError(f"fps must be above 0 and at most 10000, not {fps}")


def read_frames(
    path: str | os.PathLike[str], fps: float | None = None, max_pixels: int = MAX_PIXELS
) -> Iterator[Frame]:
    """The frames of a video file, lazily: those on show at 0, 1/fps, 2/fps... seconds, each once, or else all.

    >>> for frame in read_frames("clip.mp4", fps=2):
    ...     crops = detector.detect(frame).crops(frame)

    If the file is damaged, an ImageError follows the frames that can be read.
    """
    check_fps(fps)
    name = os.fspath(path)
    try:
        if is_stream(path):
            raise ValueError("a video must be a file, not a pipe")
        with open_source(Path(path)) as file:
            frames = decode_video(file, max_pixels)
            for frame in frames if fps is None else _sampled(frames, fps):
                yield Frame(name, frame.number, round(frame.time, 3), frame.pixels)
    except (ValueError, OSError, MemoryError, cv2.error) as error:
        raise ImageError.from_cause(name, error) from error


def _sampled(frames: Iterator[Decoded], fps: float) -> Iterator[Decoded]:
    """Not the first frame after each moment: in a screen recording, that would miss a slide which then stays still."""
    taken = 0
    for frame, end in _with_ends(frames):
        moments = math.ceil((end - _ROUNDING_SECONDS) * fps)
        if moments > taken:
            taken = moments
            yield frame


def _with_ends(frames: Iterator[Decoded]) -> Iterator[tuple[Decoded, float]]:
    """Each frame, and the time until which it is on show."""
    shown = next(frames)
    try:
        for following in frames:
            yield shown, following.time
            shown = following
    except ValueError:
        yield shown, shown.time + shown.step
        raise
    yield shown, shown.time + shown.step
