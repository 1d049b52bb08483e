"""Decode image files with Pillow."""

import io
import re
import struct
import sys
from functools import partial
from typing import BinaryIO, cast

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin

from craft_sdk.errors import import_extra
from craft_sdk.inputs import jpeg, tiff
from craft_sdk.inputs.pillow_limit import open_any_size
from craft_sdk.inputs.pixels import to_rgb
from craft_sdk.support.arrays import Array

_BLOCK_BYTES = 1 << 20  # the decoder takes the GIL back after each block
# For each EXIF orientation: whether to transpose, and then OpenCV's code for the flip.
_UPRIGHTING = {2: (False, 1), 3: (False, -1), 4: (False, 0), 5: (True, None), 6: (True, 1), 7: (True, -1), 8: (True, 0)}
# For the modes that can be decoded straight into an array: how Pillow lays them out, and in how many bytes.
_LAYOUTS = {"RGB": ("RGBX", 4), "RGBA": ("RGBA", 4), "L": ("L", 1)}


def open_image(file: BinaryIO, name: str, page: int = 1) -> ImageFile.ImageFile:
    """Read the header of a file in the format `name`. The caller must check the size before it decodes.

    This passes `Image.open` by. Its limit is below an A0 scan, and can only be raised for the whole process.
    """
    file.seek(0)
    try:
        if name == "HEIF":
            return cast(ImageFile.ImageFile, import_extra("pillow_heif", "heic").HeifImageFile(file))
        Image.preinit()
        if name not in Image.OPEN:
            Image.init()
        read = partial(Image.OPEN[name][0], tiff.starting_at(file, page) if name == "TIFF" else file, "")
        return open_any_size(read) if name in ("JPEG", "TIFF") else read()
    except (SyntaxError, IndexError, TypeError, struct.error) as error:
        raise ValueError(f"the {name} header is damaged or of an unsupported kind") from error


def stored_shape(image: Image.Image) -> tuple[int, int, int]:
    """The stored width and height, and the EXIF orientation, of an image that is not yet decoded."""
    # The PNG reader's own getexif decodes the whole picture.
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    width, height = image.size
    if image.format == "TIFF" and orientation in range(5, 9):  # its reader reports the upright size
        width, height = height, width
    return width, height, orientation if orientation in _UPRIGHTING else 1


def decode(image: ImageFile.ImageFile, file: BinaryIO, name: str, page: int) -> Array:
    """The upright RGB pixels of what `open_image` gave for the same arguments."""
    if any(re.fullmatch(r"RGB[AX]?;16[BLN]", _raw_mode(tile.args)) for tile in image.tile):
        return _decode_deep_colour(image, open_image(file, name, page))
    try:
        return _decode(image)
    except OSError as error:
        if name != "JPEG" or "truncated" not in str(error):
            raise
        file.seek(0)
        pixels = jpeg.decode_unended(file.read(), lambda content: _decode(open_image(io.BytesIO(content), name)))
        if pixels is None:
            raise
        return pixels


def _decode(image: ImageFile.ImageFile) -> Array:
    if image.format in ("JPEG", "MPO", "PNG", "TIFF") and not image.tile:  # or the memory given below passes for it
        raise ValueError("image file is truncated")
    image.decodermaxblock = _BLOCK_BYTES
    is_plain = image.mode in _LAYOUTS and "transparency" not in image.info and not image.info.get("bbox")
    if image.format not in ("JPEG", "MPO", "PNG") or not is_plain:
        return upright_rgb(_loaded(image))
    # Pillow decodes into our array, since its own export makes two more copies and holds the GIL for both.
    layout, depth = _LAYOUTS[image.mode]
    stored = np.zeros((image.height, image.width, depth), np.uint8)
    image.im = Image.frombuffer(layout, image.size, stored.data, "raw", layout, 0, 1).im  # type: ignore[arg-type]
    image.load()
    return _upright(cv2.cvtColor(stored, cv2.COLOR_RGBA2RGB) if layout == "RGBX" else to_rgb(stored), image)


def _loaded(image: ImageFile.ImageFile) -> Image.Image:
    if isinstance(image, TiffImagePlugin.TiffImageFile):  # it applies Pillow's limit again, unless it is given memory
        image.im = Image.new(image.mode, stored_shape(image)[:2]).im
    image.load()
    return image


def _decode_deep_colour(image: ImageFile.ImageFile, again: ImageFile.ImageFile) -> Array:
    """Pillow keeps only the high byte of 16-bit colour; the other byte order yields the low one."""
    again.tile = [tile._replace(args=_other_byte_order(tile.args)) for tile in again.tile]
    return _upright(to_rgb(np.asarray(_loaded(image)).astype(np.uint16) << 8 | np.asarray(_loaded(again))), image)


def _raw_mode(arguments: object) -> str:
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _other_byte_order(arguments: str | tuple[object, ...] | None) -> str | tuple[object, ...]:
    mode = _raw_mode(arguments)
    is_big = mode.endswith("B") or (mode.endswith("N") and sys.byteorder == "big")
    swapped = mode[:-1] + ("L" if is_big else "B")
    return (swapped, *arguments[1:]) if isinstance(arguments, tuple) else swapped


def _upright(pixels: Array, loaded: Image.Image) -> Array:
    """The tag is read after loading, because the TIFF reader turns the picture itself and drops the tag."""
    transposed, flip = _UPRIGHTING.get(loaded.getexif().get(ExifTags.Base.Orientation, 1), (False, None))
    pixels = cv2.transpose(pixels) if transposed else pixels
    return pixels if flip is None else cv2.flip(pixels, flip)


def upright_rgb(image: Image.Image) -> Array:
    """A PIL image of any mode as upright RGB. The image is loaded, but not changed."""
    image.load()
    if image.mode.startswith(("I", "F")):
        return _upright(to_rgb(np.asarray(image)), image)
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return _upright(to_rgb(np.asarray(image if image.mode == mode else image.convert(mode))), image)
