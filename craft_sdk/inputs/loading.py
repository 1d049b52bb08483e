"""One entry point for every kind of input."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from craft_sdk.errors import ImageError, UsageError
from craft_sdk.inputs import decoding, pdf
from craft_sdk.inputs.pixels import MAX_PIXELS, array_to_rgb, check_size
from craft_sdk.support.arrays import Array

ImageLike = str | os.PathLike[str] | bytes | bytearray | memoryview | Image.Image | Array


@dataclass(frozen=True)
class ReadOptions:
    """`dpi` applies to PDF pages and `bgr` to arrays."""

    dpi: float = 150
    bgr: bool = False
    max_pixels: int = MAX_PIXELS

    def __post_init__(self) -> None:
        if not 1 <= self.dpi <= 10_000:
            raise UsageError(f"dpi must be between 1 and 10000, not {self.dpi}")


DEFAULT_READING = ReadOptions()


@dataclass(frozen=True)
class Page:
    """Upright (H, W, 3) uint8 RGB pixels. For a PDF, `to_pdf` is the 2x3 matrix from pixels to page coordinates."""

    pixels: Array
    to_pdf: Array | None = None


def source_name(image: ImageLike) -> str:
    """The path as given, or the kind of object."""
    return os.fspath(image) if isinstance(image, str | os.PathLike) else f"<{type(image).__name__}>"


def load_page(image: ImageLike, page: int = 1, options: ReadOptions = DEFAULT_READING) -> Page:
    """Read one page, counted from 1."""
    with _explained(image, page):
        if isinstance(image, np.ndarray):
            _check_page(page, 1)
            return Page(array_to_rgb(image, options.bgr, options.max_pixels))
        if isinstance(image, Image.Image):
            _check_page(page, 1)
            check_size(*image.size, options.max_pixels)
            return Page(decoding.upright_rgb(image))
        with _opened(image) as file:
            if pdf.is_pdf(file):
                _check_page(page, pdf.count_pages(file))
                return Page(*pdf.render_page(file, page, options.dpi, options.max_pixels))
            try:
                return Page(decoding.decode(file, page, options.max_pixels))
            except EOFError:
                _check_page(page, decoding.count_pages(file))
                raise


def load_image(image: ImageLike) -> Array:
    """The first page, as upright (H, W, 3) uint8 RGB."""
    return load_page(image).pixels


def count_pages(image: ImageLike) -> int:
    """The pages of a PDF or TIFF. Anything else, animations included, has one."""
    if isinstance(image, np.ndarray | Image.Image):
        return 1
    with _explained(image), _opened(image) as file:
        return pdf.count_pages(file) if pdf.is_pdf(file) else decoding.count_pages(file)


def read_header(path: Path) -> tuple[int, int, int]:
    """A file's stored width, height and EXIF orientation."""
    with _explained(path), _opened(path) as file:
        return decoding.read_header(file)


def _check_page(page: int, count: int) -> None:
    if not 1 <= page <= count:
        raise ValueError(f"there is no page {page}: it has {count}")


def _opened(image: object) -> BinaryIO:
    if isinstance(image, bytes | bytearray | memoryview):
        return io.BytesIO(image)
    if isinstance(image, str | os.PathLike):
        return Path(image).open("rb")
    raise ValueError("expected a path, bytes, a PIL image or a NumPy array")


@contextmanager
def _explained(image: ImageLike, page: int | None = None) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # decoders raise a dozen types on damaged data
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise ImageError(source_name(image), reason, page) from error
