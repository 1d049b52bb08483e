"""Render PDF pages with PDFium."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, BinaryIO

import numpy as np

from craft_sdk.inputs.decoding import has_image_signature
from craft_sdk.inputs.pixels import check_size
from craft_sdk.support.arrays import Array

_POINTS_PER_INCH = 72
_pdfium_lock = threading.Lock()  # PDFium is not thread-safe, even across documents


def is_pdf(file: BinaryIO) -> bool:
    file.seek(0)
    head = file.read(1024)  # readers accept the marker anywhere in the first kilobyte
    return head.startswith(b"%PDF-") or (b"%PDF-" in head and not has_image_signature(head))


@contextmanager
def opened(file: BinaryIO) -> Iterator[Any]:
    """The pypdfium2 document, with PDFium held for this thread alone. Keep none of its objects past the block."""
    import pypdfium2

    with _pdfium_lock:
        try:
            document = pypdfium2.PdfDocument(file)
        except pypdfium2.PdfiumError as error:
            locked = error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD
            raise ValueError("the PDF is locked with a password" if locked else f"damaged PDF: {error}") from error
        with closing(document):
            yield document


def count_pages(file: BinaryIO) -> int:
    with opened(file) as document:
        return len(document)


def render_page(file: BinaryIO, number: int, dpi: float, max_pixels: int) -> tuple[Array, Array]:
    """A page's RGB pixels, and the 2x3 matrix from them to the PDF's own coordinates."""
    with opened(file) as document:
        document.init_forms()  # or filled-in fields stay blank
        page = document[number - 1]
        scale = dpi / _POINTS_PER_INCH
        width, height = (math.ceil(side * scale) for side in page.get_size())
        check_size(width, height, max_pixels)
        with closing(page.render(scale=scale, rev_byteorder=True)) as bitmap:
            pixels = bitmap.to_numpy()[..., :3].copy()
            to_page = bitmap.get_posconv(page).to_page
            origin, right, below = np.array([to_page(0, 0), to_page(width, 0), to_page(0, height)])
        return pixels, np.column_stack([(right - origin) / width, (below - origin) / height, origin])
