"""Where a run's results go."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from craft_sdk.detections import Level, check_extras
from craft_sdk.errors import UsageError
from craft_sdk.writers import gallery, labels
from craft_sdk.writers.pictures import is_marked
from craft_sdk.writers.rows import Row

Format = Literal["jsonl", "icdar", "coco", "labelme", "paddle", "html"]

FILE_FOR_EACH: dict[str, tuple[str, Callable[[Row, Path], str]]] = {
    "icdar": ("res_{}.txt", labels.icdar),
    "labelme": ("{}.json", labels.labelme),
}
ONE_FILE: dict[str, Callable[[labels.Rows, Path], Iterator[str]]] = {
    "coco": labels.coco,
    "paddle": labels.paddle,
    "html": gallery.gallery,
}
_PICTURE_NAME = re.compile(r"\.(overlay|heat|mask|redacted|page|crop[0-9]+)\.png$")


@dataclass(frozen=True)
class Outputs:
    """`path` is a file, or a folder for the formats that have a file for each image. None is standard output.

    A method that takes a page's `name`, from `output_names`, gives None or nothing where no such file is asked for.
    """

    format: Format = "jsonl"
    path: Path | None = None
    include: Collection[str] = ()
    overlays: Path | None = None
    heat_maps: Path | None = None
    crops: Path | None = None
    resume: bool = False
    overwrite: bool = False
    any_settings: bool = False
    level: Level = "word"
    masks: Path | None = None
    redactions: Path | None = None

    def __post_init__(self) -> None:
        check_extras(self.include)
        if self.path is None and (self.resume or self.format != "jsonl"):
            raise UsageError(f"{'--resume' if self.resume else f'--format {self.format}'} needs --output")
        if self.path and self.path.exists() and self.path.is_dir() != self.has_file_for_each:
            wanted = "a folder" if self.has_file_for_each else "a file"
            raise UsageError(f"{self.path}: the output of --format {self.format} must be {wanted}")
        if self.path and self.path.exists() and not (self.path.is_dir() or self.path.is_file()):
            raise UsageError(f"{self.path}: not a regular file; leave --output out, and redirect standard output")
        for path in filter(None, (self.path, *self._picture_folders)):
            with suppress(FileNotFoundError):
                path.stat()  # a looping link raises here, by name

    @property
    def has_file_for_each(self) -> bool:
        return self.format in FILE_FOR_EACH

    @property
    def is_for_labelling(self) -> bool:
        """Whether the format is one that people open in a labelling tool and correct."""
        return self.format in ("coco", "labelme", "paddle")

    @property
    def whole_files(self) -> list[Path]:
        """The files that hold the results of all pages."""
        if self.path is None or self.has_file_for_each:
            return []
        copy = labels.paddle_cache(self.path) if self.format == "paddle" else None
        return [self.path, copy] if copy else [self.path]

    def label_file(self, name: Path) -> Path | None:
        if self.path is None or not self.has_file_for_each:
            return None
        return self.path / name.parent / FILE_FOR_EACH[self.format][0].format(name.name)

    def overlay(self, name: Path) -> Path | None:
        return self.overlays and self.overlays / f"{name}.overlay.png"

    def heat_map(self, name: Path) -> Path | None:
        return self.heat_maps and self.heat_maps / f"{name}.heat.png"

    def mask(self, name: Path) -> Path | None:
        return self.masks and self.masks / f"{name}.mask.png"

    def redaction(self, name: Path) -> Path | None:
        return self.redactions and self.redactions / f"{name}.redacted.png"

    def pictures(self, name: Path) -> list[Path]:
        """Those of which a page has one each."""
        return list(filter(None, (self.overlay(name), self.heat_map(name), self.mask(name), self.redaction(name))))

    def page_image(self, name: Path) -> Path | None:
        """For a page that is no image file of its own, since labelling tools open only those."""
        return self._page_folder and self._page_folder / f"{name}.page.png"

    def crop_files(self, name: Path, row: Row) -> Iterator[Path]:
        if self.crops:
            for index, item in enumerate(row["detections"]):
                label = "." + re.sub(r"\W", "_", item["label"])[:12] if "label" in item else ""
                yield self.crops / f"{name}{label}.crop{index:04}.png"

    def is_own_picture(self, path: str) -> bool:
        """Whether a file is one that an earlier run wrote to these folders."""
        if not _PICTURE_NAME.search(path):
            return False
        folders = filter(None, (*self._picture_folders, self._page_folder))
        return is_marked(Path(path)) and any(Path(path).resolve().is_relative_to(own.resolve()) for own in folders)

    @property
    def _picture_folders(self) -> tuple[Path | None, ...]:
        return self.overlays, self.heat_maps, self.masks, self.redactions, self.crops

    @property
    def _page_folder(self) -> Path | None:
        if self.path is None or not self.is_for_labelling:
            return None
        return self.path if self.has_file_for_each else self.path.parent
