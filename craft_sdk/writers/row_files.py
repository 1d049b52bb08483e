"""Files of rows, appended one whole line at a time, so that a killed run can resume."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from craft_sdk.errors import UsageError
from craft_sdk.support.files import atomic_path
from craft_sdk.writers.rows import Row

_ROW_START = b'{"source": '


class Line(NamedTuple):
    offset: int
    content: bytes
    row: Row


def read_lines(path: Path) -> Iterator[Line]:
    """Every row, but for a last one that a kill cut short. Anything else in the file is a UsageError."""
    with path.open("rb") as file:
        offset, number = 0, 0
        # A short read comes first, since someone else's file may be one line of any length.
        while start := file.readline(len(_ROW_START)):
            number += 1
            could_be_row = _ROW_START.startswith(start)
            content = start + file.readline() if could_be_row else start
            if row := _parse(content):
                yield Line(offset, content.removesuffix(b"\n"), row)
            elif content.endswith(b"\n") or not could_be_row:
                raise UsageError(f"{path}, line {number}: not a row of craft-detect, so it cannot resume")
            offset += len(content)


def _parse(content: bytes) -> Row | None:
    try:
        row = json.loads(content)
    except ValueError:
        return None
    return row if isinstance(row, dict) and isinstance(row.get("source"), str) else None


def rewrite(path: Path, offsets: Iterable[int]) -> None:
    """Keep the rows that start at these offsets, in this order."""
    with atomic_path(path) as draft, path.open("rb") as old, draft.open("wb") as new:
        for offset in offsets:
            old.seek(offset)
            new.write(old.readline().removesuffix(b"\n") + b"\n")


def append(path: Path, content: bytes) -> None:
    """Add a whole line, or nothing."""
    with path.open("ab", buffering=0) as file:
        size, rest = file.tell(), content + b"\n"
        try:
            while rest:
                rest = rest[file.write(rest) :]
        except OSError as error:
            file.truncate(size)
            raise OSError(error.errno, error.strerror, str(path)) from error
