"""Find the image that a label file means."""

import os
import unicodedata
from collections import defaultdict
from pathlib import Path

from craft_sdk.errors import LabelError
from craft_sdk.evaluation.datasets.labels import Entry
from craft_sdk.evaluation.namesakes import Namesakes
from craft_sdk.inputs.finding import walk
from craft_sdk.inputs.formats import IMAGE_SUFFIXES


def _key(name: str) -> str:
    name = unicodedata.normalize("NFC", name).casefold()
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix in IMAGE_SUFFIXES else name


class ImageIndex:
    """The images below a folder, by name, whatever their extension or letter case."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.paths = [path for path in map(Path, walk(str(root))) if path.suffix.lower() in IMAGE_SUFFIXES]
        by_name = defaultdict(list)
        for path in self.paths:
            by_name[_key(path.name)].append(path)
        self._by_name = {name: Namesakes(paths) for name, paths in by_name.items()}

    def has(self, name: str) -> bool:
        return _key(name) in self._by_name

    def find(self, entry: Entry) -> Path:
        stated = Path(entry.image_name.replace("\\", "/"))
        # PPOCRLabel's paths start with the name of the label file's own folder.
        folders = [self._root, entry.file.parent, entry.file.parent / ".."]
        for folder in folders if len(stated.parts) > 1 else folders[1:2]:
            if (exact := Path(os.path.normpath(folder / stated))).is_file() and exact != entry.file:
                return exact
        if not self.has(stated.name):
            if stated.is_file():
                return stated
            raise LabelError(f"{entry.file}: its image {entry.image_name!r} is not in {self._root}")
        candidates = self._by_name[_key(stated.name)].ending_like(stated)
        best, *others = candidates.beginning_like(entry.file).filed_like(entry.file).named(stated.name).paths
        if others:
            raise LabelError(f"{entry.file}: both {best} and {others[0]} could be its image")
        return best
