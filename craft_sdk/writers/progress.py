"""The rows of a run, appended one whole line at a time, so that a killed run can resume."""

import json
from collections.abc import Iterator
from pathlib import Path

from craft_sdk.errors import UsageError
from craft_sdk.writers.rows import Row

_ROW_START = b'{"source": '


class RowLog:
    def __init__(self, path: Path, resume: bool) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        self._size = sum(map(len, self._whole_lines())) if resume and path.exists() else 0
        self._file = path.open("ab", buffering=0)
        self._file.truncate(self._size)

    def rows(self) -> Iterator[Row]:
        return map(json.loads, self._whole_lines())

    def _whole_lines(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                is_whole = line.endswith(b"\n")
                if not _ROW_START.startswith(line[: len(_ROW_START)]) or (
                    is_whole and not line.rstrip().endswith(b"}")
                ):
                    raise UsageError(f"{self.path}, line {number}: not a row of craft-detect, so it cannot resume")
                if is_whole:
                    yield line

    def append(self, row: Row) -> None:
        line = rest = (json.dumps(row) + "\n").encode()
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            self._file.truncate(self._size)
            raise OSError(error.errno, error.strerror, str(self.path)) from error
        self._size += len(line)

    def close(self) -> None:
        self._file.close()
