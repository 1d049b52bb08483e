"""A run over many files: what craft-detect does."""

import json
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from craft_sdk.detector import Detector
from craft_sdk.errors import ImageError
from craft_sdk.inputs.jobs import memory_share
from craft_sdk.support.concurrency import ordered_map
from craft_sdk.support.terminal import progress_bar, say
from craft_sdk.writers import labels
from craft_sdk.writers.guard import Guard
from craft_sdk.writers.ledger import Ledger
from craft_sdk.writers.outputs import Outputs
from craft_sdk.writers.pages import PageWriter
from craft_sdk.writers.progress import Progress, locked
from craft_sdk.writers.resuming import Earlier, find_earlier, frames_left
from craft_sdk.writers.rows import Row, Totals, error_row
from craft_sdk.writers.settings import RunSettings
from craft_sdk.writers.tasks import Place, Task, frame_tasks, list_tasks


def run(
    detector: Detector,
    paths: Sequence[str],
    outputs: Outputs,
    settings: RunSettings,
    show_progress: bool = True,
    fps: float | None = None,
    videos: bool = False,
) -> Totals:
    """Detect in files and folders, and write the results. A bad file becomes an error row."""

    def frames(video: Task) -> Iterator[Task]:
        return frame_tasks(video, detector.reading, fps)

    tasks = list_tasks(paths, outputs, videos)
    sources = [task.source for task in tasks]
    if outputs.path is None:
        totals, writer = Totals(), PageWriter(outputs, Guard(outputs, sources, None), None)
        writer.check(tasks)
        with closing(_detect(detector, tasks, frames, writer, totals, show_progress)) as rows:
            for _, row in rows:
                print(json.dumps(row), flush=True)
        return totals

    if outputs.format == "paddle":
        labels.check_paddle_names(map(Path, sources), outputs.path)
    with locked(outputs):
        ledger = Ledger(outputs.path, settings)
        guard = Guard(outputs, sources, ledger)
        writer, progress = PageWriter(outputs, guard, ledger), Progress(outputs, guard, ledger)
        progress.check()
        earlier = find_earlier(tasks, outputs, progress, ledger) if outputs.resume else Earlier()
        left = [task for task in tasks if task.place not in earlier.done]
        writer.check(left)

        def new_frames(video: Task) -> Iterator[Task]:
            return frames_left(video, frames(video), earlier, outputs, ledger)

        progress.start(earlier.rows, earlier.row_bytes)
        with closing(_detect(detector, left, new_frames, writer, earlier.totals, show_progress)) as rows:
            for place, row in rows:
                if place not in earlier.with_row:
                    progress.append(place, row)
        progress.finish(may_retry=earlier.totals.may_pass > 0)
    return earlier.totals


def _detect(
    detector: Detector,
    tasks: Sequence[Task],
    frames: Callable[[Task], Iterator[Task]],
    writer: PageWriter,
    totals: Totals,
    show_progress: bool,
) -> Generator[tuple[Place, Row]]:
    """The row of each page, and of each video's `frames`, once its own files are written. It is counted in `totals`."""

    def attempt(task: Task) -> tuple[Place, Row | ImageError]:
        try:
            with detector.detecting(*task.job) as (found, pixels):
                return task.place, writer.write(task, found, pixels, lambda: detector.maps_of(pixels)[0])
        except ImageError as error:
            return task.place, error

    pages = (page for task in tasks for page in (frames(task) if task.is_video else [task]))
    count = None if any(task.is_video for task in tasks) else len(tasks)
    with (
        progress_bar("detecting", count, show=show_progress) as advance,
        closing(ordered_map(attempt, pages, detector.engine.workers, lambda task: memory_share(task.job))) as results,
    ):
        for place, result in results:
            if isinstance(result, ImageError):
                say(str(result))
                totals.may_pass += result.may_pass
            row = error_row(result) if isinstance(result, ImageError) else result
            totals.count(row)
            yield place, row
            advance(1)
