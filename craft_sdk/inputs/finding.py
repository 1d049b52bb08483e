"""Find the image files under the paths that a user names."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from craft_sdk.inputs.decoding import IMAGE_SUFFIXES, has_image_signature


def natural_key(name: str) -> tuple[list[int | str], str]:
    """Sorts page2 before page10, whatever the letter case."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def walk(folder: str, _ancestors: frozenset[Path] = frozenset()) -> Iterator[str]:
    """Every visible file below a folder, in natural order. A folder that cannot be listed is yielded as it is."""
    real = Path(folder).resolve()
    if real in _ancestors:
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: natural_key(entry.name))
    except OSError:
        yield folder
        return
    for entry in entries:
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from walk(entry.path, _ancestors | {real})
        elif entry.is_file() or not Path(entry.path).exists():  # a broken link is reported; a pipe would hang
            yield entry.path


def find_images(paths: Iterable[str | os.PathLike[str]]) -> Iterator[str]:
    """Named files as they are, and the images and PDFs below named folders."""
    for path in (os.fspath(path) for path in paths):
        if Path(path).is_dir():
            yield from filter(is_image, walk(path))
        else:
            yield path


def is_image(path: str) -> bool:
    if Path(path).suffix.lower() in IMAGE_SUFFIXES:
        return True
    try:
        with Path(path).open("rb") as file:
            return has_image_signature(file.read(32))
    except OSError:
        return Path(path).is_dir()  # it may hold images, so it earns an error
