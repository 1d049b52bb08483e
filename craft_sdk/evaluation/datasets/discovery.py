"""Recognise label files by their content, and pair them with their images."""

import os
import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from craft_sdk.errors import LabelError
from craft_sdk.evaluation.datasets.frames import LabelFrame, align
from craft_sdk.evaluation.datasets.json_formats import read_json, read_paddle, read_rows
from craft_sdk.evaluation.datasets.labels import Dataset, Entry, Sample, located
from craft_sdk.evaluation.datasets.synthtext import read_synthtext
from craft_sdk.evaluation.datasets.text_formats import read_text_labels
from craft_sdk.inputs.decoding import IMAGE_SUFFIXES
from craft_sdk.inputs.finding import walk
from craft_sdk.support.files import read_text

_LABEL_PREFIX = re.compile(r"^(poly_gt_|gt_|res_)", re.IGNORECASE)
_LABEL_SUFFIXES = (".txt", ".json", ".jsonl", ".mat")


def read_dataset(
    path: str | os.PathLike[str], images: str | os.PathLike[str] | None = None, frame: LabelFrame = "auto"
) -> Dataset:
    """Read a folder of labels and images, or one label file. `images` is the images' folder, if it is elsewhere."""
    path = Path(path)
    for named in (path, Path(images or path)):
        if not named.exists():
            raise LabelError(f"{named}: no such file or folder")
    index = _ImageIndex(Path(images) if images else path if path.is_dir() else path.parent)
    entries = _read_entries([Path(file) for file in walk(str(path))] if path.is_dir() else [path], index)
    if not entries:
        raise LabelError(f"{path}: found no labels in a known format (see docs/data.md)")
    pairs: dict[tuple[Path, int], tuple[Entry, Sample]] = {}
    for entry in entries:
        image = index.find(entry)
        first, _ = pairs.setdefault((image, entry.page), (entry, Sample(image, entry.labels, entry.page)))
        if first is not entry:
            raise LabelError(f"{image} is labelled in both {first.file} and {entry.file}; name the one to use")
    notes = []
    if path.is_dir() and (unlabelled := sorted(set(index.paths) - {image for image, _ in pairs})):
        notes.append(f"left out {len(unlabelled)} images that have no labels, the first {unlabelled[0]}")
    return Dataset(path, align(list(pairs.values()), frame, notes), sorted({entry.format for entry in entries}), notes)


def _read_entries(files: list[Path], index: "_ImageIndex") -> list[Entry]:
    entries: list[Entry] = []
    text_files = defaultdict(list)
    for file in files:
        suffix = file.suffix.lower()
        # PPOCRLabel keeps its progress and its crops' text beside the labels.
        if (len(files) > 1 and suffix not in _LABEL_SUFFIXES) or file.name in ("fileState.txt", "rec_gt.txt"):
            continue
        if suffix == ".mat":
            entries += read_synthtext(file)
            continue
        with located(file):
            content = read_text(file)
        if re.match(r'\s*\{.*"source".*"(detections|error)"', content):
            entries += read_rows(file, content)
        elif suffix == ".json" or re.match(r'\s*\{\s*"', content):
            entries += read_json(file, content)
        elif re.match(r"\s*[^\t\n]+\t\s*\[\s*[{\]]", content):
            entries += read_paddle(file, content)
        else:
            name = file.stem if index.named(file.stem) else _LABEL_PREFIX.sub("", file.stem)
            if name != file.stem or index.named(name):
                text_files[file.parent].append((file, name, content))
    return entries + [entry for group in text_files.values() for entry in read_text_labels(group)]


def _key(name: str) -> str:
    name = unicodedata.normalize("NFC", name).casefold()
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix in IMAGE_SUFFIXES else name


class _ImageIndex:
    """The images below a folder, by name, whatever their extension or letter case."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.paths = [path for path in map(Path, walk(str(root))) if path.suffix.lower() in IMAGE_SUFFIXES]
        self._by_name = defaultdict(list)
        for path in self.paths:
            self._by_name[_key(path.name)].append(path)

    def named(self, name: str) -> list[Path]:
        return self._by_name.get(_key(name), [])

    def find(self, entry: Entry) -> Path:
        stated = Path(entry.image_name.replace("\\", "/"))
        # PPOCRLabel's paths start with the name of the label file's own folder.
        folders = [self._root, entry.file.parent, entry.file.parent / ".."]
        for folder in folders if len(stated.parts) > 1 else folders[1:2]:
            if (exact := Path(os.path.normpath(folder / stated))).is_file() and exact != entry.file:
                return exact
        candidates = self.named(stated.name)
        if not candidates:
            if stated.is_file():
                return stated
            raise LabelError(f"{entry.file}: its image {entry.image_name!r} is not in {self._root}")

        def closeness(path: Path) -> tuple[int, ...]:
            shared_end = len(os.path.commonprefix([path.parts[-2::-1], stated.parts[-2::-1]]))
            shared_start = len(os.path.commonprefix([path.parts, entry.file.parts]))
            return shared_end, shared_start, len(set(path.parts) & set(entry.file.parts)), path.name == stated.name

        best, *others = sorted(candidates, key=closeness, reverse=True)
        if others and closeness(others[0]) == closeness(best):
            raise LabelError(f"{entry.file}: both {best} and {others[0]} could be its image")
        return best
