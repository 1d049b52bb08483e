"""A run over many files: what craft-detect does."""

import json
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path

from craft_sdk.detector import Detector
from craft_sdk.errors import ImageError
from craft_sdk.support.concurrency import ordered_map
from craft_sdk.support.terminal import progress_bar, say
from craft_sdk.writers import labels
from craft_sdk.writers.guard import Guard
from craft_sdk.writers.ledger import Ledger
from craft_sdk.writers.outputs import Outputs
from craft_sdk.writers.pages import PageWriter
from craft_sdk.writers.progress import Progress, locked
from craft_sdk.writers.resuming import Earlier, find_earlier
from craft_sdk.writers.rows import Row, Totals, error_row
from craft_sdk.writers.settings import RunSettings
from craft_sdk.writers.tasks import Task, list_tasks


def run(
    detector: Detector, paths: Sequence[str], outputs: Outputs, settings: RunSettings, show_progress: bool = True
) -> Totals:
    """Detect in files and folders, and write the results. A bad file becomes an error row."""
    tasks = list_tasks(paths, outputs)
    sources = [task.source for task in tasks]
    if outputs.path is None:
        totals, writer = Totals(), PageWriter(outputs, Guard(outputs, sources, None), None)
        writer.check(tasks)
        with closing(_detect(detector, tasks, writer, totals, show_progress)) as rows:
            for row in rows:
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
        left = {place: task for place, task in enumerate(tasks) if place not in earlier.done}
        writer.check(list(left.values()))

        progress.start(earlier.rows, earlier.row_bytes)
        with closing(_detect(detector, list(left.values()), writer, earlier.totals, show_progress)) as rows:
            for place, row in zip(left, rows, strict=True):
                if place not in earlier.with_row:
                    progress.append(place, row)
        progress.finish(may_retry=earlier.totals.may_pass > 0)
    return earlier.totals


def _detect(
    detector: Detector, tasks: Sequence[Task], writer: PageWriter, totals: Totals, show_progress: bool
) -> Generator[Row, None, None]:
    """Each task's row, once its own files are written. It is counted in `totals`."""

    def attempt(task: Task) -> Row | ImageError:
        try:
            with detector.detecting(*task.job) as (found, pixels):
                return writer.write(task, found, pixels, lambda: detector.maps_of(pixels)[0])
        except ImageError as error:
            return error

    with (
        progress_bar("detecting", len(tasks), show=show_progress) as advance,
        closing(ordered_map(attempt, tasks, detector.engine.workers)) as results,
    ):
        for result in results:
            if isinstance(result, ImageError):
                say(str(result))
                totals.may_pass += result.may_pass
            row = error_row(result) if isinstance(result, ImageError) else result
            totals.count(row)
            yield row
            advance(1)
