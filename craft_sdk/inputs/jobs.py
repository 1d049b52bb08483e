"""From inputs to their pages."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from craft_sdk.errors import ImageError
from craft_sdk.inputs.finding import find_images
from craft_sdk.inputs.loading import DEFAULT_READING, ReadOptions, count_pages, settled
from craft_sdk.inputs.pixels import PIXELS_IN_FLIGHT
from craft_sdk.inputs.sources import ImageLike, Snapshot


class Job(NamedTuple):
    """One page of one input."""

    image: ImageLike
    page: int


def list_jobs(images: Iterable[ImageLike], options: ReadOptions = DEFAULT_READING) -> Iterator[Job]:
    """Every page of every input, lazily. Folders are searched.

    An input that cannot be opened is one job, which will fail with the cause.
    """
    copy = not isinstance(images, Sequence | np.ndarray)  # we read ahead, and a video reader may refill its buffer
    for given in images:
        found: Iterable[ImageLike] = find_images([given]) if isinstance(given, str | os.PathLike) else [given]
        for image in found:
            try:
                image = settled(image, options, copy=copy)
                pages = count_pages(image)
            except ImageError as error:
                error.page = 1
                image, pages = Snapshot(error.source, error), 1
            yield from (Job(image, page) for page in range(1, pages + 1))


def memory_share(job: Job) -> float:
    """The share of the pixels allowed in flight that a job holds while it waits. A file holds none."""
    image = job.image.content if isinstance(job.image, Snapshot) else job.image
    if isinstance(image, Image.Image):
        return image.width * image.height / PIXELS_IN_FLIGHT
    return image.size / 3 / PIXELS_IN_FLIGHT if isinstance(image, np.ndarray) else 0
