"""A run over many files: what craft-detect does."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from craft_sdk.detector import Detector
from craft_sdk.errors import ImageError, UsageError
from craft_sdk.inputs import source_name
from craft_sdk.inputs.finding import find_images
from craft_sdk.inputs.jobs import list_jobs
from craft_sdk.support.concurrency import ordered_map
from craft_sdk.support.terminal import progress_bar, say
from craft_sdk.writers.names import output_names
from craft_sdk.writers.outputs import Outputs
from craft_sdk.writers.progress import RowLog
from craft_sdk.writers.rows import Row, error_row


@dataclass
class Totals:
    pages: int = 0
    detections: int = 0
    failures: int = 0

    def count(self, row: Row) -> None:
        self.pages += 1
        self.detections += len(row.get("detections", ()))
        self.failures += "error" in row


def run(detector: Detector, paths: Sequence[str], outputs: Outputs, show_progress: bool = True) -> Totals:
    """Detect in files and folders, and write the results. A bad file becomes an error row."""
    sources = (source for source in find_images(paths) if not outputs.is_own_picture(source) or source in paths)
    pages = [(source_name(job.image), job.page) for job in list_jobs(sources)]
    if not pages:
        raise UsageError(f"found no images in {', '.join(paths)}")
    names, paged = output_names(paths, pages), {source for source, page in pages if page > 1}
    outputs.check(paths, names)

    def process(job: tuple[tuple[str, int], Path]) -> Row:
        (source, page), name = job
        try:
            found, pixels = detector.detect_with_pixels(source, page)
        except ImageError as error:
            return error_row(error)
        return outputs.write_page(found, pixels, lambda: detector.maps_of(pixels)[0], name, source in paged)

    totals, done = Totals(), Counter[tuple[str, int]]()
    with ExitStack() as stack:
        log_path = outputs.log_path()
        log = stack.enter_context(closing(RowLog(log_path, outputs.resume))) if log_path else None
        for row in log.rows() if log else ():
            totals.count(row)
            done[row["source"], row.get("page", 1)] += 1
        if done and done.keys().isdisjoint(pages):
            raise UsageError(f"cannot resume: the earlier rows are for other paths, such as {next(iter(done))[0]}")
        jobs = []
        for job in zip(pages, names, strict=True):
            if done[job[0]]:
                done[job[0]] -= 1
            else:
                jobs.append(job)

        advance = stack.enter_context(progress_bar("detecting", len(jobs), show=show_progress))
        for row in stack.enter_context(closing(ordered_map(process, jobs, detector.engine.workers))):
            if log:
                log.append(row)
            else:
                print(json.dumps(row), flush=True)
            if "error" in row:
                say(f"{row['source']}: {row['error']}")
            totals.count(row)
            advance(1)
    if log:
        outputs.finish(log.path, log.rows)
    return totals
