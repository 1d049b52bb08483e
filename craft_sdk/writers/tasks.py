"""The pages of a run."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from craft_sdk.errors import ImageError, UsageError
from craft_sdk.inputs import ImageLike, source_name
from craft_sdk.inputs.finding import find_images
from craft_sdk.inputs.jobs import Job, list_jobs
from craft_sdk.inputs.loading import settled
from craft_sdk.inputs.sources import Snapshot
from craft_sdk.support.terminal import say
from craft_sdk.writers.names import output_names
from craft_sdk.writers.outputs import Outputs

STANDARD_INPUT = "-"


class Task(NamedTuple):
    """One page, and the name of its files. `is_paged` is whether its source has other pages."""

    job: Job
    name: Path
    is_paged: bool

    @property
    def source(self) -> str:
        return source_name(self.job.image)

    @property
    def is_streamed(self) -> bool:
        """Whether it came through a pipe, whose name says nothing of what it held another time."""
        return isinstance(self.job.image, Snapshot) and isinstance(self.job.image.content, bytes)


def list_tasks(paths: Sequence[str], outputs: Outputs) -> list[Task]:
    """Every page of the files and folders named, but for the pictures that an earlier run drew among them."""
    if paths.count(STANDARD_INPUT) > 1:
        raise UsageError("standard input can be read only once")
    images: list[ImageLike] = []
    passed_over = 0
    for path in paths:
        for source in [path] if path == STANDARD_INPUT else find_images([path]):
            if source != path and outputs.is_own_picture(source):
                passed_over += 1
            else:
                images.append(_standard_input() if source == STANDARD_INPUT else source)
    if passed_over:
        say(f"passing over {passed_over} pictures that an earlier run wrote")
    jobs = list(list_jobs(images))
    if not jobs:
        raise UsageError(f"found no images in {', '.join(paths)}")
    pages = [(_nameable(source_name(job.image)), job.page) for job in jobs]
    names, paged = output_names(list(map(_nameable, paths)), pages), {source for source, page in pages if page > 1}
    return [Task(job, name, source in paged) for job, name, (source, _) in zip(jobs, names, pages, strict=True)]


def _nameable(source: str) -> str:
    return "stdin" if source == STANDARD_INPUT else source


def _standard_input() -> Snapshot:
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError("- reads an image from standard input: pipe one in")
    try:
        read = settled(sys.stdin.buffer)
    except ImageError as error:
        return Snapshot(STANDARD_INPUT, ImageError(STANDARD_INPUT, error.reason))
    assert isinstance(read, Snapshot)
    return Snapshot(STANDARD_INPUT, read.content)
