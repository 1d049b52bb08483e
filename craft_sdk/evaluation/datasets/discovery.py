"""Recognise label files by their content, and pair them with their images."""

import os
import re
from collections import defaultdict
from pathlib import Path

from craft_sdk.errors import LabelError
from craft_sdk.evaluation.datasets.frames import LabelFrame, align
from craft_sdk.evaluation.datasets.image_index import ImageIndex
from craft_sdk.evaluation.datasets.json_formats import read_json, read_paddle
from craft_sdk.evaluation.datasets.labels import Dataset, Entry, Sample, located
from craft_sdk.evaluation.datasets.pdf_pages import read_pdfs
from craft_sdk.evaluation.datasets.synthtext import read_synthtext
from craft_sdk.evaluation.datasets.text_formats import read_text_labels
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
    index = ImageIndex(Path(images) if images else path if path.is_dir() else path.parent)
    guessed: dict[Path, str] = {}
    files = [Path(file) for file in walk(str(path))] if path.is_dir() else [path]
    pdfs = [file for file in files if file.suffix.lower() == ".pdf"]
    entries = [] if files == pdfs else _read_entries(files, index, guessed)
    if not entries and pdfs:
        return read_pdfs(path, pdfs)
    if not entries:
        raise LabelError(f"{path}: found no labels in a known format (see docs/data.md)")
    pairs: dict[tuple[Path, int], tuple[Entry, Sample]] = {}
    for entry in entries:
        image = index.find(entry)
        first, _ = pairs.setdefault((image, entry.page), (entry, Sample(image, entry.labels, entry.page)))
        if first is not entry:
            raise LabelError(f"{image} is labelled in both {first.file} and {entry.file}; name the one to use")
    notes = _reading_notes(entries, guessed)
    if path.is_dir() and (unlabelled := sorted(set(index.paths) - {image for image, _ in pairs})):
        notes.append(f"left out {len(unlabelled)} images that have no labels, the first {unlabelled[0]}")
    return Dataset(path, align(list(pairs.values()), frame, notes), sorted({entry.format for entry in entries}), notes)


def _reading_notes(entries: list[Entry], guessed: dict[Path, str]) -> list[str]:
    notes = []
    if files := sorted({entry.file for entry in entries} & guessed.keys()):
        notes.append(
            f"guessed the encoding of {len(files)} files, the first {files[0]} as {guessed[files[0]]}; "
            "save them as UTF-8 to be sure of their text"
        )
    if twins := sum(entry.twin_boxes for entry in entries):
        notes.append(f"left out {twins} boxes that only repeat or frame another label of their class")
    return notes


def _read_entries(files: list[Path], index: ImageIndex, guessed: dict[Path, str]) -> list[Entry]:
    entries: list[Entry] = []
    text_files = defaultdict(list)
    for file in files:
        suffix = file.suffix.lower()
        # PPOCRLabel keeps its progress and its crops' text beside the labels.
        if (len(files) > 1 and suffix not in _LABEL_SUFFIXES) or file.name in ("fileState.txt", "rec_gt.txt"):
            continue
        name = file.stem if index.has(file.stem) else _LABEL_PREFIX.sub("", file.stem)
        if suffix == ".mat":
            # SynthText has one file for all. Total-Text's, one for each image, repeat its text files.
            entries += [] if index.has(name) else read_synthtext(file)
            continue
        with located(file):
            content = read_text(file, guessed)
        if suffix in (".json", ".jsonl") or re.match(r'\s*(\[\s*)?\{\s*"', content):
            entries += read_json(file, content)
        elif re.match(r"\s*[^\t\n]+\t\s*\[\s*[{\]]", content):
            entries += read_paddle(file, content)
        elif name != file.stem or index.has(name):
            text_files[file.parent].append((file, name, content))
    return entries + [entry for group in text_files.values() for entry in read_text_labels(group)]
