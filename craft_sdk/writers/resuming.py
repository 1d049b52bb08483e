"""What an earlier run has done, and what is left."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from craft_sdk.errors import UsageError
from craft_sdk.inputs import Frame
from craft_sdk.writers.ledger import Ledger, checksum, file_checksum
from craft_sdk.writers.outputs import Outputs
from craft_sdk.writers.progress import Progress
from craft_sdk.writers.rows import Row, Totals
from craft_sdk.writers.settings import RunSettings, differences
from craft_sdk.writers.tasks import Place, Task


@dataclass
class Earlier:
    """What a run need not do again.

    Attributes:
        rows: The offset and place of each row to keep. They fill `row_bytes` of their file.
        with_row: The places that have such a row. One that is not `done` has lost some of its files.
        totals: Of the pages that are done.
    """

    rows: list[tuple[int, Place]] = field(default_factory=list)
    row_bytes: int = 0
    with_row: set[Place] = field(default_factory=set)
    done: set[Place] = field(default_factory=set)
    totals: Totals = field(default_factory=Totals)


def find_earlier(tasks: Sequence[Task], outputs: Outputs, progress: Progress, ledger: Ledger) -> Earlier:
    """Raise UsageError if it cannot be joined to this run. Pages that failed are left to be tried again."""
    earlier, made_with = _read_rows(tasks, outputs, progress, ledger)
    if outputs.has_file_for_each and not earlier.done:  # its files are gone, so there is nothing to mix with
        earlier = Earlier()
    _note_whole_videos(tasks, earlier, ledger)
    if earlier.rows:
        made_with += filter(None, [progress.interrupted_settings()])
        is_same_format = all(settings["format"] == outputs.format for settings in made_with)
        if not (outputs.any_settings and is_same_format):
            is_complete = all(task.place in earlier.done for task in tasks)
            _check_settings(made_with, ledger.settings, progress, is_complete)
    for task in tasks:
        if not task.is_video:
            _note_labels(task, earlier, outputs, ledger)
    return earlier


def frames_left(
    video: Task, frames: Iterator[Task], earlier: Earlier, outputs: Outputs, ledger: Ledger
) -> Iterator[Task]:
    """Those of a video's `frames` that are not done. If it has no fault, the ledger notes which frames it gave."""
    numbers = []
    for task in frames:
        if not isinstance(task.job.image, Frame):  # its error
            yield task
            return
        numbers.append(task.place.frame)
        if outputs.resume:
            _note_labels(task, earlier, outputs, ledger)
        if task.place not in earlier.done:
            yield task
    ledger.add(_video_checksum(video, numbers))


def _note_whole_videos(tasks: Sequence[Task], earlier: Earlier, ledger: Ledger) -> None:
    """A video is done if all the frames that the ledger has for it are. Any other must be decoded to find out."""
    numbers = defaultdict[int, list[int]](list)
    for place in sorted(earlier.done):
        numbers[place.task].append(place.frame)
    for task in tasks:
        if task.is_video and ledger.made_with(_video_checksum(task, numbers[task.place.task])) == ledger.settings:
            earlier.done.add(task.place)


def _video_checksum(video: Task, numbers: list[int]) -> str:
    """Of a file as it is now, and the numbers of its sampled frames."""
    try:
        status = Path(video.source).stat()
    except OSError:  # it was moved during the run
        return ""
    return checksum(repr((video.source, status.st_size, status.st_mtime_ns, numbers)).encode())


def _note_labels(task: Task, earlier: Earlier, outputs: Outputs, ledger: Ledger) -> None:
    if task.place not in earlier.done and _has_labels(task, outputs, ledger):
        earlier.done.add(task.place)
        earlier.totals.kept += 1


def _read_rows(
    tasks: Sequence[Task], outputs: Outputs, progress: Progress, ledger: Ledger
) -> tuple[Earlier, list[RunSettings]]:
    """The rows to keep, and the settings that the ledger has for them."""
    pages: dict[tuple[str, int], deque[Task]] = {}  # a file may be named twice
    videos = defaultdict[str, list[Task]](list)
    for task in tasks:
        if task.is_video:
            videos[task.source].append(task)
        else:
            pages.setdefault((task.source, task.job.page), deque()).append(task)
    earlier, made_with, place, stranger = Earlier(), list[RunSettings](), Place(-1), None
    is_related = False
    for line in progress.lines():
        source, page = key = line.row["source"], line.row.get("page", 1)
        if source in videos and key not in pages:
            pages[key] = deque(video.frame_task(page) for video in videos[source])
        free = pages.get(key)
        is_related |= free is not None
        if "error" in line.row or (free and free[0].is_streamed):
            continue
        if not free:  # its file has gone, but its row stays, after the one that it followed
            stranger = source
            earlier.totals.count(line.row)
        else:
            task = free.popleft()
            earlier.with_row.add(place := task.place)
            if _has_files(task, line.row, outputs):
                earlier.done.add(place)
                earlier.totals.count(line.row)
        earlier.rows.append((line.offset, place))
        earlier.row_bytes += len(line.content) + 1
        settings = ledger.made_with(checksum(line.content)) if outputs.format == "jsonl" else None
        if settings and settings not in made_with:
            made_with.append(settings)
    if stranger and not is_related:
        raise UsageError(f"cannot resume: the earlier rows are for other paths, such as {stranger}")
    return earlier, made_with


def _check_settings(made_with: list[RunSettings], now: RunSettings, progress: Progress, is_complete: bool) -> None:
    if other := next((settings for settings in made_with if settings != now), None):
        reason = f"other settings ({differences(other, now)})"
    elif not made_with and not is_complete:
        reason = "unknown settings, by an earlier version or somewhere else"
    else:
        return
    raise UsageError(
        f"cannot resume: the rows in {progress.path} were made with {reason}; "
        "leave out --resume to start again, or give --force-resume to keep them as they are and go on"
    )


def _has_files(task: Task, row: Row, outputs: Outputs) -> bool:
    files = [outputs.label_file(task.name), *outputs.pictures(task.name)]
    files += [outputs.page_image(task.name) if "image" in row else None, *outputs.crop_files(task.name, row)]
    return all(file.exists() for file in files if file)


def _has_labels(task: Task, outputs: Outputs, ledger: Ledger) -> bool:
    """Whether a page with no row has a label file to keep: one made with these settings, or someone's own."""
    file = outputs.label_file(task.name)
    if not file or task.is_streamed or outputs.crops or not _has_files(task, {}, outputs):
        return False
    made_with = ledger.made_with(file_checksum(file))
    return made_with == ledger.settings if made_with else not outputs.overwrite
