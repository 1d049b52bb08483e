"""Write each page's own files: its pictures, and its labels in the formats that have a file for each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from craft_sdk.detections import Detections
from craft_sdk.support.arrays import Array
from craft_sdk.support.files import write_atomically
from craft_sdk.writers import gallery
from craft_sdk.writers.drawing import heat_map, overlay
from craft_sdk.writers.guard import Guard
from craft_sdk.writers.ledger import Ledger, file_checksum
from craft_sdk.writers.outputs import FILE_FOR_EACH, Outputs
from craft_sdk.writers.pictures import save_image
from craft_sdk.writers.rows import Row
from craft_sdk.writers.tasks import Task


@dataclass(frozen=True)
class PageWriter:
    """Safe on several threads."""

    outputs: Outputs
    guard: Guard
    ledger: Ledger | None

    def check(self, tasks: Sequence[Task]) -> None:
        """Refuse, before any work, the files that can already be judged. Each is judged again as it is written."""
        outputs = self.outputs
        # With no ledger, an ICDAR file is ours if it equals the new one, and that is known only later.
        knows_labels = outputs.is_for_labelling or (self.ledger is not None and self.ledger.knows_earlier_runs)
        for given in tasks:
            task = given.frame_task(1) if given.is_video else given  # the only frame that is sure to be sampled
            for picture in outputs.pictures(task.name):
                self.guard.check_picture(picture)
            if (file := outputs.label_file(task.name)) and knows_labels and not outputs.resume:
                self.guard.check_result(file)

    def write(self, task: Task, found: Detections, pixels: Array, maps: Callable[[], Array]) -> Row:
        """Return the page's row."""
        outputs = self.outputs
        words, found = found, found.grouped(outputs.level)
        row = found.to_dict(outputs.include)
        if path := outputs.mask(task.name):
            self._save(path, found.mask().view(np.uint8) * np.uint8(255))
        if path := outputs.redaction(task.name):
            self._save(path, words.redacted_of(pixels))
        if path := outputs.overlay(task.name):
            self._save(path, overlay(pixels, found))
        if path := outputs.heat_map(task.name):
            self._save(path, heat_map(pixels, maps()))
        if outputs.crops:
            ordered = found.in_reading_order() if "lines" in outputs.include else found
            for path, crop in zip(outputs.crop_files(task.name, row), ordered.crops_of(pixels), strict=True):
                self._save(path, crop)
        if outputs.format == "html":
            row["preview"] = gallery.preview(pixels)
            row["paths"] = gallery.reading_paths(words)
        if (path := outputs.page_image(task.name)) and (task.is_paged or task.is_streamed or found.to_pdf is not None):
            self.guard.check_page_image(path, pixels)
            save_image(path, pixels, marked=True)
            row["image"] = str(path.parent.resolve() / path.name)
        if path := outputs.label_file(task.name):
            self._write_labels(path, FILE_FOR_EACH[outputs.format][1](row, path).encode(errors="backslashreplace"))
        return row

    def _save(self, path: Path, picture: Array) -> None:
        self.guard.check_picture(path)
        save_image(path, picture, marked=True)

    def _write_labels(self, path: Path, content: bytes) -> None:
        assert self.ledger is not None
        if path.is_file() and path.read_bytes() != content:
            if self.outputs.resume and not self.outputs.overwrite and not self.guard.is_untouched(path):
                return  # someone has corrected it since
            self.guard.check_result(path)
        write_atomically(path, content)
        self.ledger.add(file_checksum(path))
