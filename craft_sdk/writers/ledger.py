"""Checksums of what was written to one output, and with which settings.

They tell our own results from edited ones. They are kept in the cache folder, so that a finished run leaves only its
results. Nothing is lost without them: a later run only asks for more.
"""

import hashlib
import json
import os
import threading
from contextlib import suppress
from pathlib import Path

from craft_sdk.support.files import cache_folder
from craft_sdk.writers.settings import RunSettings


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def file_checksum(path: Path) -> str:
    """Of a file's place and content."""
    with path.open("rb") as file:
        return checksum(os.fsencode(path.resolve()) + hashlib.file_digest(file, "sha256").digest())


class Ledger:
    """Its file has a line of settings for each run, and then a line for each checksum. Safe on several threads."""

    def __init__(self, output: Path, settings: RunSettings) -> None:
        self.settings = settings
        self._path = cache_folder() / "outputs" / checksum(os.fsencode(output.resolve()))
        self._heading = f"\n{json.dumps(settings)}\n"
        self._lock = threading.Lock()
        self._earlier: dict[str, RunSettings] = {}
        made_with: RunSettings = {}
        with suppress(OSError), self._path.open(errors="replace") as file:
            for line in filter(None, map(str.strip, file)):
                if not line.startswith("{"):
                    self._earlier[line] = made_with
                    continue
                with suppress(ValueError):  # a run was killed as it wrote this line
                    made_with = json.loads(line)

    @property
    def knows_earlier_runs(self) -> bool:
        return bool(self._earlier)

    def made_with(self, checksum: str) -> RunSettings | None:
        """The settings of the earlier run that wrote this, if one did."""
        return self._earlier.get(checksum)

    def add(self, checksum: str) -> None:
        if self.made_with(checksum) == self.settings:
            return
        with self._lock, suppress(OSError):  # the cache may be read-only
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a") as file:
                file.write(f"{self._heading}{checksum}\n")
            self._heading = ""
