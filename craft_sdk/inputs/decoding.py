"""Decode image files with Pillow."""

import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from craft_sdk.errors import import_extra
from craft_sdk.inputs.pixels import check_size, to_rgb
from craft_sdk.support.arrays import Array

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".gif", ".bmp", ".tif", ".tiff"}
    | {".jp2", ".pbm", ".pgm", ".ppm", ".pnm", ".pdf"}
)
# Only these decoders see a file: Pillow's others include one that starts Ghostscript.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(avi[fs]|m[is]f1.{4,16}avi[fs])",
    "HEIF": rb"....ftyp(he[iv][cxms]|m[is]f1)",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "JPEG2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "PPM": rb"P[1-6]\s+[#0-9]",
}
_UPRIGHTING = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class _LiftedPixelLimit:
    """Pillow's global limit is below an A0 scan. Lift it only while we decode, since we check our own."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._saved = Image.MAX_IMAGE_PIXELS

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._saved, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                Image.MAX_IMAGE_PIXELS = self._saved


_lifted_pixel_limit = _LiftedPixelLimit()


def has_image_signature(head: bytes) -> bool:
    """Whether a file's first bytes are those of an image or a PDF."""
    return head.startswith(b"%PDF-") or _format_of(head) is not None


def _format_of(head: bytes) -> str | None:
    return next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, head, re.DOTALL)), None)


def _head(file: BinaryIO) -> bytes:
    file.seek(0)
    head = file.read(32)
    file.seek(0)
    return head


@contextmanager
def _opened(file: BinaryIO, page: int = 1) -> Iterator[ImageFile.ImageFile]:
    head = _head(file)
    name = _format_of(head)
    if name is None:
        raise ValueError("not an image in a supported format" if head else "the file is empty")
    if name == "HEIF":
        import_extra("pillow_heif", "heic").register_heif_opener()
    with _lifted_pixel_limit:
        try:
            image = Image.open(file, formats=[name])
        except UnidentifiedImageError:
            raise ValueError(f"the {name} header is damaged or of an unsupported kind") from None
        if page != 1 and name != "TIFF":
            raise EOFError
        if page != 1:
            image.seek(page - 1)
        yield image


def count_pages(file: BinaryIO) -> int:
    if _format_of(_head(file)) != "TIFF":
        return 1
    with _opened(file) as image:
        return int(getattr(image, "n_frames", 1))


def read_header(file: BinaryIO) -> tuple[int, int, int]:
    with _opened(file) as image:
        # The PNG reader's own getexif decodes the whole picture.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        width, height = image.size
        if image.format == "TIFF" and orientation in range(5, 9):  # its reader reports the upright size
            width, height = height, width
        return width, height, orientation if orientation in _UPRIGHTING else 1


def decode(file: BinaryIO, page: int, max_pixels: int) -> Array:
    with _opened(file, page) as image:
        check_size(*image.size, max_pixels)
        if not any(re.fullmatch(r"RGB[AX]?;16[BLN]", _raw_mode(tile.args)) for tile in image.tile):
            return upright_rgb(image)
        # Pillow keeps only the high byte of 16-bit colour; the other byte order yields the low one.
        high = np.asarray(_upright(image))
    with _opened(file, page) as image:
        image.tile = [tile._replace(args=_other_byte_order(tile.args)) for tile in image.tile]
        return to_rgb(high.astype(np.uint16) << 8 | np.asarray(_upright(image)))


def _raw_mode(arguments: object) -> str:
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _other_byte_order(arguments: str | tuple[object, ...] | None) -> str | tuple[object, ...]:
    mode = _raw_mode(arguments)
    is_big = mode.endswith("B") or (mode.endswith("N") and sys.byteorder == "big")
    swapped = mode[:-1] + ("L" if is_big else "B")
    return (swapped, *arguments[1:]) if isinstance(arguments, tuple) else swapped


def _upright(image: Image.Image) -> Image.Image:
    image.load()  # first, because the TIFF reader turns the picture itself and drops the tag
    turn = _UPRIGHTING.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def upright_rgb(image: Image.Image) -> Array:
    """A PIL image of any mode as upright RGB. The image is not changed."""
    image = _upright(image)
    if image.mode.startswith(("I", "F")):
        return to_rgb(np.asarray(image))
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return to_rgb(np.asarray(image if image.mode == mode else image.convert(mode)))
