"""From inputs to their pages."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from craft_sdk.errors import ImageError
from craft_sdk.inputs.finding import find_images, holds_video
from craft_sdk.inputs.loading import DEFAULT_READING, ReadOptions, count_pages, settled
from craft_sdk.inputs.pixels import PIXELS_IN_FLIGHT
from craft_sdk.inputs.sources import Frame, ImageLike, Snapshot
from craft_sdk.inputs.video import check_fps, read_frames


class Job(NamedTuple):
    """One page or frame of one input."""

    image: ImageLike
    page: int


class Video(NamedTuple):
    """A video file, whose frames are known only as it is read."""

    path: str


def list_jobs(
    images: Iterable[ImageLike], options: ReadOptions = DEFAULT_READING, fps: float | None = None, videos: bool = False
) -> Iterator[Job]:
    """Every page or sampled frame of every input, lazily. Folders are searched; with `videos`, for those too.

    An input that cannot be opened is one job, which will fail with the cause.
    """
    check_fps(fps)
    copy = not isinstance(images, Sequence | np.ndarray)  # we read ahead, and a video reader may refill its buffer
    for given in images:
        found: Iterable[ImageLike | Video] = (
            find_inputs(os.fspath(given), videos) if isinstance(given, str | os.PathLike) else [given]
        )
        for image in found:
            yield from frame_jobs(image, options, fps) if isinstance(image, Video) else page_jobs(image, options, copy)


def find_inputs(path: str, videos: bool) -> Iterator[str | Video]:
    """A file, or the inputs in a folder. Only a path can be a `Video`: bytes and streams never reach its reader."""
    for file in find_images([path], videos):
        yield Video(file) if (videos or file == path) and holds_video(file) else file


def page_jobs(image: ImageLike, options: ReadOptions = DEFAULT_READING, copy: bool = False) -> Iterator[Job]:
    try:
        image = settled(image, options, copy=copy)
        pages = count_pages(image)
    except ImageError as error:
        error.page = 1
        image, pages = Snapshot(error.source, error), 1
    return (Job(image, page) for page in range(1, pages + 1))


def frame_jobs(video: Video, options: ReadOptions, fps: float | None) -> Iterator[Job]:
    """If the video is damaged, the last job will fail with the cause."""
    try:
        for frame in read_frames(video.path, fps, options.max_pixels):
            yield Job(frame, frame.number)
    except ImageError as error:
        yield Job(Snapshot(error.source, error), 1)


def memory_share(job: Job) -> float:
    """The share of the pixels allowed in flight that a job holds while it waits. A file holds none."""
    image = job.image.content if isinstance(job.image, Snapshot) else job.image
    image = image.pixels if isinstance(image, Frame) else image
    if isinstance(image, Image.Image):
        return image.width * image.height / PIXELS_IN_FLIGHT
    return image.size / 3 / PIXELS_IN_FLIGHT if isinstance(image, np.ndarray) else 0
