"""A run's hold on its output, and the hidden files that let it resume. A finished run leaves none of them."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from craft_sdk.errors import UsageError
from craft_sdk.support.files import atomic_path, write_atomically
from craft_sdk.writers import row_files
from craft_sdk.writers.guard import Guard
from craft_sdk.writers.ledger import Ledger, checksum, file_checksum
from craft_sdk.writers.outputs import ONE_FILE, Outputs
from craft_sdk.writers.rows import Row
from craft_sdk.writers.settings import RunSettings
from craft_sdk.writers.tasks import Place


def _hidden(outputs: Outputs, kind: str) -> Path:
    """Beside the real output, so that runs which reach it by different links meet."""
    assert outputs.path is not None
    real = outputs.path.resolve()
    return real / f".{outputs.format}.{kind}" if outputs.has_file_for_each else real.with_name(f".{real.name}.{kind}")


@contextmanager
def locked(outputs: Outputs) -> Iterator[None]:
    """Keep other runs from this output. The system frees the lock of a run that is killed."""
    from filelock import FileLock, Timeout

    path = _hidden(outputs, "lock")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(path).acquire(timeout=0)
    except Timeout:
        raise UsageError(f"{outputs.path}: another run is writing to it") from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # on Windows an open file stays, until filelock removes it
                path.unlink()


class Progress:
    """The rows so far. New JSON Lines grow in place; anything else is gathered in a hidden file until it is complete.

    Nothing is changed before `start`.
    """

    def __init__(self, outputs: Outputs, guard: Guard, ledger: Ledger) -> None:
        assert outputs.path is not None
        self._outputs, self._guard, self._ledger = outputs, guard, ledger
        self._output = outputs.path.resolve()
        self._gathered, self._settings_file = _hidden(outputs, "progress"), _hidden(outputs, "settings")
        self._in_place = outputs.format == "jsonl" and not (self._gathered if outputs.resume else self._output).exists()
        self.path = self._output if self._in_place else self._gathered
        self._places: list[Place] = []  # where each row of the file belongs in the run
        self._record: dict[str, Any] = {}
        with suppress(FileNotFoundError, ValueError):
            self._record = json.loads(self._settings_file.read_bytes())

    def check(self) -> None:
        for file in self._outputs.whole_files:
            if self._in_place or (self._record.get("replaces") and self._record["replaces"] == self._replaceable()):
                self._guard.check_not_input(file, is_result=True)
            else:
                self._guard.check_result(file)

    def _replaceable(self) -> str | None:
        """Rows that passed by their form alone are noted, as the ledger that this run starts will not know them."""
        is_judged = self._outputs.format == "jsonl" and not self._in_place and not self._outputs.overwrite
        return file_checksum(self._output) if is_judged and self._output.is_file() else None

    def lines(self) -> Iterator[row_files.Line]:
        return row_files.read_lines(self.path) if self.path.exists() else iter(())

    def interrupted_settings(self) -> RunSettings | None:
        return self._record.get("settings")

    def start(self, kept: Sequence[tuple[int, Place]], kept_bytes: int) -> None:
        """Go on from the earlier rows in `kept`, each an offset in the file and a place in the run."""
        if not kept:
            self._gathered.unlink(missing_ok=True)  # first, so that old rows never lie beside new settings
        if self.path.exists() and self.path.stat().st_size != kept_bytes:
            row_files.rewrite(self.path, (offset for offset, _ in kept))
        self._places = [place for _, place in kept]
        is_replacing = self._output.is_file() and not self._in_place
        self.path.touch(self._output.stat().st_mode & 0o777 | 0o600 if is_replacing else 0o666)  # as private as it is
        self._record = {"settings": self._ledger.settings, "replaces": self._replaceable()}
        write_atomically(self._settings_file, json.dumps(self._record))

    def append(self, place: Place, row: Row) -> None:
        content = json.dumps(row).encode()
        if self._outputs.format == "jsonl":
            self._ledger.add(checksum(content))
        row_files.append(self.path, content)
        self._places.append(place)

    def finish(self, may_retry: bool) -> None:
        """Write the output. If pages may be retried, keep the rows of a label file, which cannot be read back."""
        if self._places != sorted(self._places):
            pairs = zip(self._places, (line.offset for line in self.lines()), strict=True)
            row_files.rewrite(self.path, [offset for _, offset in sorted(pairs)])
        self.check()  # again, since someone may have saved their work there meanwhile
        if self._outputs.format == "jsonl":
            self.path.replace(self._output)
        else:
            for file in self._outputs.whole_files:
                self._write_whole(file)
        if not (may_retry and self._outputs.is_for_labelling and not self._outputs.has_file_for_each):
            self._gathered.unlink(missing_ok=True)
            self._settings_file.unlink(missing_ok=True)

    def _write_whole(self, path: Path) -> None:
        with atomic_path(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
            file.writelines(ONE_FILE[self._outputs.format](lambda: (line.row for line in self.lines()), path))
            file.flush()
            os.fsync(file.fileno())  # before the rows, its only other copy, are deleted
        self._ledger.add(file_checksum(path))
