"""Find a TIFF's pages once, and let Pillow open any of them without reading those before it."""

import functools
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

from PIL import ExifTags
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from craft_sdk.inputs.sources import FileKey

_REDUCED_OR_MASK = 0b101  # bits of NewSubfileType
_REDUCED = 2  # a value of the older SubfileType


def count_pages(file: BinaryIO) -> int:
    return len(_page_offsets(FileKey.of(file)))


def starting_at(file: BinaryIO, page: int) -> BinaryIO:
    """The file, as if this page were its first."""
    offset, header = _page_offsets(FileKey.of(file))[page - 1], _header(file)
    half = len(header) // 2
    file.seek(0)
    pointer = offset.to_bytes(half, "big" if header.startswith(b"MM") else "little")
    return cast(BinaryIO, _Reheaded(file, header[:half] + pointer))


def _header(file: BinaryIO) -> bytes:
    """Its second half is the offset of the first directory."""
    file.seek(0)
    header = file.read(16)
    return header if header[2:3] == b"+" else header[:8]  # BigTIFF, or classic


@functools.lru_cache(maxsize=16)
def _page_offsets(key: FileKey) -> list[int]:
    """The directories of the full pictures. Thumbnails, a pyramid's levels and masks are not pages."""
    header = _header(key.file)
    if len(header) < 8:
        raise ValueError("the TIFF header is damaged")
    pages, others, seen = [], [], set[int]()
    for offset, tags in _directories(key.file, header, ImageFileDirectory_v2(header).next, seen):
        if _is_page(tags):
            pages.append(offset)
            continue
        others.append(offset)
        children = tags.get(ExifTags.Base.SubIFDs, ())  # TIFF/EP keeps the picture below its thumbnail
        for child in children if isinstance(children, tuple) else [children]:
            pages += [start for start, own in _directories(key.file, header, child, seen) if _is_page(own)]
    if not (pages or others):
        raise ValueError("the TIFF holds no picture")
    return pages or others


def _directories(
    file: BinaryIO, header: bytes, offset: int, seen: set[int]
) -> Iterator[tuple[int, ImageFileDirectory_v2]]:
    while offset and offset not in seen:
        seen.add(offset)
        tags = ImageFileDirectory_v2(header)
        tags.next = 0  # it stays so if the directory is cut short
        file.seek(offset)
        tags.load(file)
        yield offset, tags
        offset = tags.next


def _is_page(tags: ImageFileDirectory_v2) -> bool:
    kind = tags.get(ExifTags.Base.NewSubfileType)
    return not (isinstance(kind, int) and kind & _REDUCED_OR_MASK) and tags.get(ExifTags.Base.SubfileType) != _REDUCED


class _Reheaded:
    """A file with other first bytes. libtiff reads the real ones, but Pillow tells it which directory to use."""

    def __init__(self, file: BinaryIO, header: bytes) -> None:
        self._file, self._header = file, header

    def read(self, size: int = -1) -> bytes:
        header = self._header[self._file.tell() :]
        content = self._file.read(size)
        return header[: len(content)] + content[len(header) :] if header else content

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)
