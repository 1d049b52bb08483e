"""The pages of a run."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from craft_sdk.errors import ImageError, UsageError
from craft_sdk.inputs import Frame, ReadOptions, source_name
from craft_sdk.inputs.finding import find_images, is_video
from craft_sdk.inputs.jobs import Job, Video, find_inputs, frame_jobs, page_jobs
from craft_sdk.inputs.loading import settled
from craft_sdk.inputs.sources import Snapshot
from craft_sdk.support.terminal import say
from craft_sdk.writers.names import frame_name, output_names
from craft_sdk.writers.outputs import Outputs

STANDARD_INPUT = "-"


class Place(NamedTuple):
    """Where a row belongs in a run: by its task's position, and then by its frame's number."""

    task: int
    frame: int = 0


class Task(NamedTuple):
    """One page, and the name of its files. `is_paged` is whether its source has other pages.

    One that `is_video` stands for all the frames of a file, and `frame_task` makes a task for each.
    """

    job: Job
    name: Path
    is_paged: bool
    place: Place
    is_video: bool = False

    def frame_task(self, number: int) -> Task:
        """With a job that only names the frame, since its pixels come later."""
        return Task(Job(self.source, number), frame_name(self.name, number), True, Place(self.place.task, number))

    @property
    def source(self) -> str:
        return source_name(self.job.image)

    @property
    def is_streamed(self) -> bool:
        """Whether it came through a pipe, whose name says nothing of what it held another time."""
        return isinstance(self.job.image, Snapshot) and isinstance(self.job.image.content, bytes)


def list_tasks(paths: Sequence[str], outputs: Outputs, videos: bool = False) -> list[Task]:
    """Every page of the files and folders named, but for the pictures that an earlier run drew among them."""
    if paths.count(STANDARD_INPUT) > 1:
        raise UsageError("standard input can be read only once")
    jobs: list[Job] = []
    video_paths = set[str]()
    passed_over = 0
    for path in paths:
        for source in [path] if path == STANDARD_INPUT else find_inputs(path, videos):
            if isinstance(source, Video):
                jobs.append(Job(source.path, 1))
                video_paths.add(source.path)
            elif source != path and outputs.is_own_picture(source):
                passed_over += 1
            else:
                jobs += page_jobs(_standard_input() if source == STANDARD_INPUT else source)
    if passed_over:
        say(f"passing over {passed_over} pictures that an earlier run wrote")
    if not jobs:
        has_videos = not videos and any(map(is_video, find_images(paths, videos=True)))
        raise UsageError(f"found no images in {', '.join(paths)}" + "; give --videos to read the videos" * has_videos)
    pages = [(_nameable(source_name(job.image)), job.page) for job in jobs]
    names = output_names(list(map(_nameable, paths)), pages, video_paths)
    paged = {source for source, page in pages if page > 1}
    return [
        Task(job, name, source in paged, Place(position), source in video_paths)
        for position, (job, name, (source, _)) in enumerate(zip(jobs, names, pages, strict=True))
    ]


def frame_tasks(video: Task, options: ReadOptions, fps: float | None) -> Iterator[Task]:
    """A task for each sampled frame, as it is read. If the video is damaged, the last will fail with the cause."""
    for job in frame_jobs(Video(video.source), options, fps):
        task = video.frame_task(job.page)._replace(job=job)
        # The error comes after every row, even those that an earlier run made when the file was whole.
        yield task if isinstance(job.image, Frame) else task._replace(place=Place(video.place.task, sys.maxsize))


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
