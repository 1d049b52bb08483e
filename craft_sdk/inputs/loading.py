"""One entry point for every kind of input."""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from craft_sdk.errors import ImageError, UsageError
from craft_sdk.inputs import decoding, pdf, tiff
from craft_sdk.inputs.formats import format_of
from craft_sdk.inputs.pixels import MAX_PIXELS, PIXELS_IN_FLIGHT, array_to_rgb, check_array, check_size
from craft_sdk.inputs.sources import Frame, ImageLike, Snapshot, is_stream, open_source, read_stream, source_name
from craft_sdk.support.arrays import Array
from craft_sdk.support.concurrency import Budget, fork_safe_lock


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
_pixel_budget = Budget(PIXELS_IN_FLIGHT)
_image_locks = weakref.WeakValueDictionary[int, threading.Lock]()
_image_locks_guard = fork_safe_lock()


@dataclass(frozen=True)
class Page:
    """Upright (H, W, 3) uint8 RGB pixels. For a PDF, `to_pdf` is the 2x3 matrix from pixels to page coordinates."""

    pixels: Array
    to_pdf: Array | None = None


def load_page(image: ImageLike, page: int = 1, options: ReadOptions = DEFAULT_READING) -> Page:
    """Read one page, counted from 1."""
    return _load(image, page, options, lambda _: None)


@contextmanager
def held_page(image: ImageLike, page: int, options: ReadOptions) -> Iterator[Page]:
    """As `load_page`, but it waits until the pages that this process holds leave room for it. Do not nest these."""
    with _pixel_budget.share() as take:
        yield _load(image, page, options, take)


def _load(image: ImageLike, page: int, options: ReadOptions, take: Callable[[int], None]) -> Page:
    def admit(width: int, height: int) -> None:
        check_size(width, height, options.max_pixels)
        take(width * height)

    with _explained(image, page):
        content = _content(image)
        if isinstance(content, Frame):
            admit(content.pixels.shape[1], content.pixels.shape[0])
            return Page(content.pixels)
        if isinstance(content, np.ndarray):
            _check_page(page, 1)
            check_array(content)
            admit(content.shape[1], content.shape[0])
            return Page(array_to_rgb(content, options.bgr))
        if isinstance(content, Image.Image):
            _check_page(page, 1)
            admit(*content.size)
            with _lock_of(content):
                return Page(decoding.upright_rgb(content))
        with open_source(content) as file:
            name = format_of(file)
            _check_page(page, _count(file, name))
            if name == "PDF":
                admit(*pdf.page_size(file, page, options.dpi))
                return Page(*pdf.render_page(file, page, options.dpi))
            opened = decoding.open_image(file, name, page)
            admit(*opened.size)
            return Page(decoding.decode(opened, file, name, page))


def load_image(image: ImageLike) -> Array:
    """The first page, as upright (H, W, 3) uint8 RGB."""
    return load_page(image).pixels


def count_pages(image: ImageLike) -> int:
    """The pages of a PDF or TIFF. Anything else, animations included, has one."""
    with _explained(image):
        content = _content(image)
        if isinstance(content, np.ndarray | Image.Image | Frame):
            return 1
        with open_source(content) as file:
            return _count(file, format_of(file))


def read_header(path: Path) -> tuple[int, int, int]:
    """An image file's stored width, height and EXIF orientation."""
    with _explained(path), open_source(path) as file:
        if (name := format_of(file)) == "PDF":
            raise ValueError("a PDF has no size in pixels")
        return decoding.stored_shape(decoding.open_image(file, name))


def settled(image: ImageLike, options: ReadOptions = DEFAULT_READING, *, copy: bool = False) -> ImageLike:
    """The input in a form that can be read later, and again. `copy` is for a buffer that its owner may refill."""
    with _explained(image):
        if is_stream(image):
            return Snapshot(source_name(image), read_stream(image))
        if isinstance(image, bytearray | memoryview):
            return Snapshot(source_name(image), bytes(image))
        if copy and isinstance(image, np.ndarray):
            return image.copy()
        if copy and isinstance(image, Image.Image):
            check_size(*image.size, options.max_pixels)
            with _lock_of(image):
                return Snapshot(source_name(image), image.copy())
        return image


def _count(file: BinaryIO, name: str) -> int:
    return pdf.count_pages(file) if name == "PDF" else tiff.count_pages(file) if name == "TIFF" else 1


def _check_page(page: int, count: int) -> None:
    if not 1 <= page <= count:
        raise ValueError(f"there is no page {page}: it has {count}")


def _content(image: ImageLike) -> object:
    content = image.content if isinstance(image, Snapshot) else image
    if isinstance(content, ImageError):
        raise content
    return content


def _lock_of(image: Image.Image) -> threading.Lock:
    """Pillow reads an image's file on first use, and two threads doing that at once break it."""
    with _image_locks_guard:
        return _image_locks.setdefault(id(image), threading.Lock())


@contextmanager
def _explained(image: ImageLike, page: int | None = None) -> Iterator[None]:
    try:
        yield
    except ImageError:
        raise
    except Exception as error:  # decoders raise a dozen types on damaged data
        raise ImageError.from_cause(source_name(image), error, page) from error
