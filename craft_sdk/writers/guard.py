"""Which existing files a run may replace. Each is judged by what it holds, not by its name or the format asked for."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from craft_sdk.errors import ImageError, UsageError
from craft_sdk.inputs import load_image
from craft_sdk.inputs.finding import holds_video, is_image
from craft_sdk.support.arrays import Array
from craft_sdk.writers import gallery, row_files
from craft_sdk.writers.ledger import Ledger, checksum, file_checksum
from craft_sdk.writers.outputs import Outputs
from craft_sdk.writers.pictures import is_marked
from craft_sdk.writers.rows import is_as_written


class Guard:
    """Each check raises UsageError if the file must stay. An input always must; the rest yield to `--overwrite`."""

    def __init__(self, outputs: Outputs, sources: Sequence[str], ledger: Ledger | None) -> None:
        self._outputs, self._sources, self._ledger = outputs, sources, ledger

    def check_picture(self, path: Path) -> None:
        if self._is_at_stake(path) and not is_marked(path):
            raise _refusal(path, "is not marked as a picture of craft-detect's")

    def check_page_image(self, path: Path, pixels: Array) -> None:
        """Even our own must stay as it is, since corrected labels may refer to its pixels."""
        if self._is_at_stake(path) and not _shows(path, pixels):
            raise _refusal(path, "shows something else, which labels may refer to")

    def check_result(self, path: Path) -> None:
        """For a file of results."""
        if not self._is_at_stake(path, is_result=True):
            return
        assert self._ledger is not None
        kind = self._outputs.format
        if kind == "jsonl":
            is_ours = self._holds_our_rows(path)
        elif kind == "html":
            is_ours = gallery.is_gallery(path)
        else:
            is_ours = self.is_untouched(path) and (self._outputs.resume or not self._outputs.is_for_labelling)
        if not is_ours and (self._outputs.has_file_for_each or path.stat().st_size):  # as mktemp leaves it
            raise _refusal(path, "may hold corrected labels or other work")

    def is_untouched(self, path: Path) -> bool:
        """Whether it is just as an earlier run wrote it."""
        return self._ledger is not None and self._ledger.made_with(file_checksum(path)) is not None

    def check_not_input(self, path: Path, is_result: bool = False) -> None:
        if not path.is_file():
            return
        if os.path.realpath(path) in self._inputs or (is_result and _could_be_input(path)):
            raise UsageError(f"{path}: the output would overwrite an input; choose another place for it")

    def _is_at_stake(self, path: Path, is_result: bool = False) -> bool:
        self.check_not_input(path, is_result)
        return path.is_file() and not self._outputs.overwrite

    def _holds_our_rows(self, path: Path) -> bool:
        """Without a ledger, only their form can tell: transcriptions, say, are someone's work."""
        assert self._ledger is not None
        count, by_ledger = 0, self._ledger.knows_earlier_runs
        try:
            for line in row_files.read_lines(path):
                count += 1
                if not (self._ledger.made_with(checksum(line.content)) if by_ledger else is_as_written(line.row)):
                    return False
        except UsageError:
            return False
        return count > 0

    @cached_property
    def _inputs(self) -> set[str]:
        return set(map(os.path.realpath, self._sources))


def _could_be_input(path: Path) -> bool:
    return is_image(str(path)) or holds_video(str(path)) or path.suffix == ".onnx"


def _shows(path: Path, pixels: Array) -> bool:
    try:
        return np.array_equal(load_image(path), pixels)
    except ImageError:
        return False


def _refusal(path: Path, reason: str) -> UsageError:
    return UsageError(f"{path} exists, and {reason}; give --overwrite to replace it")
