"""Encode and save RGB arrays."""

import io
from pathlib import Path

from PIL import Image

from craft_sdk.support.arrays import Array
from craft_sdk.support.files import write_atomically


def encode(image: Array, suffix: str, quality: int = 92) -> bytes:
    """As ".png" or ".jpg"."""
    content = io.BytesIO()
    Image.fromarray(image).save(content, "PNG" if suffix == ".png" else "JPEG", quality=quality, compress_level=1)
    return content.getvalue()


def save_image(path: Path, image: Array) -> None:
    write_atomically(path, encode(image, path.suffix))
