"""Where a run's results go."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from craft_sdk.detections import Detections
from craft_sdk.errors import UsageError
from craft_sdk.inputs.finding import is_image
from craft_sdk.support.arrays import Array
from craft_sdk.support.files import atomic_path, write_atomically
from craft_sdk.writers import gallery, labels
from craft_sdk.writers.drawing import heat_map, overlay
from craft_sdk.writers.pictures import save_image
from craft_sdk.writers.rows import EXTRAS, Row, to_row

Format = Literal["jsonl", "icdar", "coco", "labelme", "paddle", "html"]

_FILE_FOR_EACH: dict[str, tuple[str, Callable[[Row, Path], str]]] = {
    "icdar": ("res_{}.txt", labels.icdar),
    "labelme": ("{}.json", labels.labelme),
}
_ONE_FILE: dict[str, Callable[[labels.Rows, Path], Iterator[str]]] = {
    "coco": labels.coco,
    "paddle": labels.paddle,
    "html": gallery.gallery,
}
_CORRECTED_BY_HAND = ("coco", "labelme", "paddle")
_OWN_PICTURE = re.compile(r"\.(overlay|heat|page|crop[0-9]+)\.png$")


@dataclass(frozen=True)
class Outputs:
    """`path` is a file, or a folder for the formats that have a file for each image. None is standard output."""

    format: Format = "jsonl"
    path: Path | None = None
    include: Collection[str] = ()
    overlays: Path | None = None
    heat_maps: Path | None = None
    crops: Path | None = None
    resume: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        if unknown := set(self.include) - set(EXTRAS):
            raise UsageError(f"cannot include {', '.join(sorted(unknown))}; choose from {', '.join(EXTRAS)}")
        if self.path is None and (self.resume or self.format != "jsonl"):
            raise UsageError(f"{'--resume' if self.resume else f'--format {self.format}'} needs --output")
        if self.path and self.path.exists() and self.path.is_dir() != (self.format in _FILE_FOR_EACH):
            wanted = "a folder" if self.format in _FILE_FOR_EACH else "a file"
            raise UsageError(f"{self.path}: the output of --format {self.format} must be {wanted}")
        if self.path and self.path.exists() and not (self.path.is_dir() or self.path.is_file()):
            raise UsageError(f"{self.path}: not a regular file; leave --output out, and redirect standard output")

    @property
    def _folder(self) -> Path | None:
        return self.path and (self.path if self.format in _FILE_FOR_EACH else self.path.parent)

    def log_path(self) -> Path | None:
        """New JSON Lines grow in place. Anything else is gathered in a hidden file until it is complete."""
        if self.path is None or self._folder is None:
            return None
        hidden = self._folder / f".{self.format if self.format in _FILE_FOR_EACH else self.path.name}.progress"
        in_place = self.format == "jsonl" and (not hidden.exists() if self.resume else not self.path.exists())
        if in_place:
            hidden.unlink(missing_ok=True)  # an older run's rows must not be resumed later
        return self.path if in_place else hidden

    def is_own_picture(self, path: str) -> bool:
        """Whether a file is one that an earlier run wrote to these folders."""
        folders = (self.overlays, self.heat_maps, self.crops, self.format in _CORRECTED_BY_HAND and self._folder)
        return bool(_OWN_PICTURE.search(path)) and any(
            Path(path).resolve().is_relative_to(folder.resolve()) for folder in folders if folder
        )

    def check(self, arguments: Sequence[str], names: Sequence[Path]) -> None:
        """Refuse, before any work, to overwrite an input or labels that someone may have corrected."""
        for path in filter(self.is_own_picture, arguments):
            raise UsageError(f"{path}: this input could be overwritten; choose another folder for the pictures")
        if self.path is None:
            return
        is_named = self.path.is_file() and self.path.resolve() in (Path(path).resolve() for path in arguments)
        if is_named or (self.path.is_file() and (is_image(str(self.path)) or self.path.suffix == ".onnx")):
            raise UsageError(f"{self.path}: the output would overwrite an input")
        if self.format in _CORRECTED_BY_HAND and not self.overwrite:
            is_each = self.format in _FILE_FOR_EACH
            for file in ([] if self.resume else map(self._label_file, names)) if is_each else [self.path]:
                if file.exists():
                    raise UsageError(f"{file} exists, and may hold corrected labels; give --overwrite to replace it")

    def _label_file(self, name: Path) -> Path:
        assert self.path is not None
        return self.path / name.parent / _FILE_FOR_EACH[self.format][0].format(name.name)

    def write_page(self, found: Detections, pixels: Array, maps: Callable[[], Array], name: Path, paged: bool) -> Row:
        """Write one page's own files, and return its row. Safe on several threads."""
        row = to_row(found, self.include)
        if self.overlays:
            save_image(self.overlays / f"{name}.overlay.png", overlay(pixels, found))
        if self.heat_maps:
            save_image(self.heat_maps / f"{name}.heat.png", heat_map(pixels, maps()))
        if self.crops:
            ordered = found.in_reading_order() if "lines" in self.include else found
            for index, (crop, item) in enumerate(zip(ordered.crops_of(pixels), row["detections"], strict=True)):
                label = "." + re.sub(r"\W", "_", item["label"])[:12] if "label" in item else ""
                save_image(self.crops / f"{name}{label}.crop{index:04}.png", crop)
        if self.format == "html":
            row["preview"] = gallery.preview(pixels)
        if self.format in _CORRECTED_BY_HAND and self._folder and (paged or found.to_pdf is not None):
            row["image"] = str((self._folder / f"{name}.page.png").resolve())  # labelling tools open single images only
            save_image(Path(row["image"]), pixels)
        if self.format in _FILE_FOR_EACH:
            file = self._label_file(name)
            if self.overwrite or not (self.format in _CORRECTED_BY_HAND and file.exists()):
                write_atomically(file, _FILE_FOR_EACH[self.format][1](row, file))
        return row

    def finish(self, log_path: Path, rows: labels.Rows) -> None:
        assert self.path is not None
        if self.format == "jsonl":
            log_path.replace(self.path)
        elif self.format in _ONE_FILE:
            with atomic_path(self.path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
                file.writelines(_ONE_FILE[self.format](rows, self.path))
