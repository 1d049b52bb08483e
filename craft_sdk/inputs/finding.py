"""Find the image and video files under the paths that a user names."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from craft_sdk.inputs.formats import (
    HEAD_BYTES,
    IMAGE_SUFFIXES,
    LOOKALIKE_SUFFIXES,
    VIDEO_SUFFIXES,
    container_of,
    has_image_signature,
)


def natural_key(name: str) -> tuple[list[int | str], str]:
    """Sorts page2 before page10, whatever the letter case."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def walk(folder: str, _ancestors: frozenset[str] = frozenset()) -> Iterator[str]:
    """Every visible file below a folder, in natural order. A folder that cannot be listed is yielded as it is."""
    real = os.path.realpath(folder)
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
        try:
            mode = entry.stat().st_mode
        except OSError:  # a broken or looping link, which whoever reads it will report
            yield entry.path
            continue
        if stat.S_ISDIR(mode):
            yield from walk(entry.path, _ancestors | {real})
        elif stat.S_ISREG(mode):  # not pipes or devices
            yield entry.path


def find_images(paths: Iterable[str | os.PathLike[str]], videos: bool = False) -> Iterator[str]:
    """Named files as they are, and the images and PDFs below named folders. With `videos`, their videos too."""
    for path in (os.fspath(path) for path in paths):
        if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where it may not look
            yield from (file for file in walk(path) if is_image(file) or (videos and is_video(file)))
        else:
            yield path


def is_image(path: str) -> bool:
    if Path(path).suffix.lower() in IMAGE_SUFFIXES:
        return True
    try:
        with Path(path).open("rb") as file:
            return has_image_signature(file.read(32))
    except OSError:
        return os.path.isdir(path)  # noqa: PTH112 - it may hold images, so it earns an error


def is_video(path: str) -> bool:
    """By its name or its content, so that a damaged one earns an error."""
    suffix = Path(path).suffix.lower()
    return suffix in VIDEO_SUFFIXES or (suffix not in LOOKALIKE_SUFFIXES and holds_video(path))


def holds_video(path: str) -> bool:
    """By its content alone. A pipe is not opened, since it can be read only once."""
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises where it may not look
        return False
    try:
        with Path(path).open("rb") as file:
            return container_of(file.read(HEAD_BYTES)) is not None
    except OSError:
        return False
