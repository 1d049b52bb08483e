"""Open PDFs with PDFium, and render their pages."""

import functools
import io
import logging
import math
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, BinaryIO

import numpy as np

from craft_sdk.inputs.pdf_damage import check_pictures
from craft_sdk.inputs.sources import FileKey
from craft_sdk.support.arrays import Array
from craft_sdk.support.concurrency import fork_safe_lock

_POINTS_PER_INCH = 72
_pdfium_lock = fork_safe_lock()  # PDFium is not thread-safe, even across documents


@contextmanager
def opened(file: BinaryIO) -> Iterator[Any]:
    """The pypdfium2 document, with PDFium held for this thread alone. Keep none of its objects past the block."""
    with _pdfium_lock:
        from craft_sdk.inputs.pdf_documents import borrowed  # which loads PDFium

        with borrowed(file) as document:
            yield document


def count_pages(file: BinaryIO) -> int:
    with opened(file) as document:
        return len(document)


def page_size(file: BinaryIO, number: int, dpi: float) -> tuple[int, int]:
    """The width and height that `render_page` will give."""
    scale = _scale(file, number, dpi)
    with opened(file) as document:
        width, height = document.get_page_size(number - 1)
    return math.ceil(width * scale), math.ceil(height * scale)


def render_page(file: BinaryIO, number: int, dpi: float) -> tuple[Array, Array]:
    """A page's RGB pixels, and the 2x3 matrix from them to the PDF's own coordinates."""
    scale = _scale(file, number, dpi)
    with opened(file) as document:
        page = document[number - 1]
        with closing(page.render(scale=scale, rev_byteorder=True)) as bitmap:
            pixels = bitmap.to_numpy()[..., :3].copy()
            height, width = pixels.shape[:2]
            to_page = bitmap.get_posconv(page).to_page
            origin, right, below = np.array([to_page(0, 0), to_page(width, 0), to_page(0, height)])
        check_pictures(page, pixels)
    return pixels, np.column_stack([(right - origin) / width, (below - origin) / height, origin])


def _scale(file: BinaryIO, number: int, dpi: float) -> float:
    return dpi / _POINTS_PER_INCH * _user_units(FileKey.of(file))[number - 1]


@functools.lru_cache(maxsize=16)
def _user_units(key: FileKey) -> list[float]:
    """The points in one unit of each page's coordinates. PDFium ignores this entry, and has no call to read it."""
    pages = count_pages(key.file)
    if not _may_hold_units(key.file):
        return [1.0] * pages
    if len(units := _read_units(key.file)) == pages:
        return units
    from pypdfium2.raw import FPDF_REMOVE_SECURITY

    copy = io.BytesIO()  # the file is encrypted or damaged, and PDFium can mend both
    with opened(key.file) as document:
        document.save(copy, flags=FPDF_REMOVE_SECURITY)
    return units if len(units := _read_units(copy)) == pages else [1.0] * pages


def _may_hold_units(file: BinaryIO) -> bool:
    """Whether the file has the entry, or compressed objects that could hide it. If not, pypdf is never loaded."""
    file.seek(0)
    window = b""
    while chunk := file.read(1 << 20):
        window = window[-16:] + chunk
        if b"/UserUnit" in window or b"/ObjStm" in window:
            return True
    return False


def _read_units(file: BinaryIO) -> list[float]:
    """Empty if pypdf cannot read the file."""
    import pypdf

    log, quiet = logging.getLogger("pypdf"), logging.NullHandler()
    log.addHandler(quiet)  # or its remarks on a file's flaws go to standard error
    try:
        with suppress(Exception):  # it raises a dozen types on damaged data
            units = [page.get("/UserUnit") and page["/UserUnit"] for page in pypdf.PdfReader(file).pages]
            return [float(unit) if isinstance(unit, int | float) and unit > 0 else 1.0 for unit in units]
        return []
    finally:
        log.removeHandler(quiet)
