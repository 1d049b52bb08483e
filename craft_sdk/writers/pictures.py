"""Encode and save RGB arrays."""

import io
from pathlib import Path

from PIL import Image, PngImagePlugin

from craft_sdk.support.arrays import Array
from craft_sdk.support.files import write_atomically

# A private PNG chunk. Its last capital means "unsafe to copy", so an editor that changes the picture drops it.
_MARK_CHUNK, _MARK = b"crFT", b"craft-detect"


def encode(image: Array, suffix: str, quality: int = 92, marked: bool = False) -> bytes:
    """As ".png" or ".jpg". A `marked` PNG can be told from a user's own."""
    content, chunks = io.BytesIO(), PngImagePlugin.PngInfo()
    if marked:
        chunks.add(_MARK_CHUNK, _MARK)
    kind = "PNG" if suffix == ".png" else "JPEG"
    Image.fromarray(image).save(content, kind, quality=quality, compress_level=1, pnginfo=chunks)
    return content.getvalue()


def save_image(path: Path, image: Array, marked: bool = False) -> None:
    write_atomically(path, encode(image, path.suffix, marked=marked))


def is_marked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return _MARK_CHUNK + _MARK in file.read(128)
    except OSError:
        return False
