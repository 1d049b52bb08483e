"""Open JPEG and TIFF files that are over Pillow's size limit, without lifting it for anyone else.

That limit is below an A0 scan, and can only be raised for the whole process. Since Pillow 13.1, those two readers apply
it as they read a header.
"""

from collections.abc import Callable
from contextvars import ContextVar

from PIL import Image, ImageFile

_noted: ContextVar[list[tuple[int, int]] | None] = ContextVar("noted", default=None)
_pillows_check = Image._decompression_bomb_check


def open_any_size(open_file: Callable[[], ImageFile.ImageFile]) -> ImageFile.ImageFile:
    """The caller must check the picture's size. Pillow still checks any other, such as a TIFF tile's."""
    sizes: list[tuple[int, int]] = []
    with _noted.set(sizes):
        image = open_file()
    for size in sizes:
        if sorted(size) != sorted(image.size):
            _pillows_check(size)
    return image


def _check_or_note(size: tuple[int, int], **options: bool) -> None:
    if (sizes := _noted.get()) is None:
        _pillows_check(size, **options)
    else:
        sizes.append(size)


Image._decompression_bomb_check = _check_or_note
