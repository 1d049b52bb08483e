"""Progress and messages, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress_bar(
    title: str, total: int | None, *, in_bytes: bool = False, show: bool = True
) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar. Nothing is drawn unless standard error is a terminal."""
    if not (show and sys.stderr.isatty()):
        yield lambda _: None
        return
    from rich import progress
    from rich.console import Console

    count = progress.DownloadColumn() if in_bytes else progress.MofNCompleteColumn()
    columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn(), count
    with progress.Progress(
        *columns, progress.TimeRemainingColumn(), console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(title, total=total)
        yield lambda amount: bar.advance(task, amount)
