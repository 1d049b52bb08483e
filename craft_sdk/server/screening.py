"""Judge a file by its headers, so that a refusal waits for no detection and costs no decoding."""

import io
from typing import BinaryIO

from fastapi import HTTPException

from craft_sdk.errors import ImageError
from craft_sdk.inputs import ReadOptions, count_pages, decoding, pdf
from craft_sdk.inputs.formats import format_of
from craft_sdk.inputs.pixels import check_size
from craft_sdk.server.limits import MAX_SIDE


def screen(content: bytes, reading: ReadOptions, max_pages: int) -> int:
    """The number of pages of an image or PDF that is within the limits."""
    try:
        kind = format_of(io.BytesIO(content))
    except ValueError as error:
        raise HTTPException(415, str(error)) from None
    try:
        pages = count_pages(content)
    except ImageError as error:
        raise HTTPException(422, error.reason) from None
    if pages > max_pages:
        raise HTTPException(413, f"{pages:,} pages are over the limit of {max_pages:,}")
    with io.BytesIO(content) as file:  # the readers' caches keep the file object, which once closed holds no bytes
        for page in range(1, pages + 1):
            _check_page(file, kind, page, reading)
    return pages


def _check_page(file: BinaryIO, kind: str, page: int, reading: ReadOptions) -> None:
    try:
        size = pdf.page_size(file, page, reading.dpi) if kind == "PDF" else decoding.open_image(file, kind, page).size
    except Exception:  # detection will fail on this page too, and names the cause
        return
    if max(size) > MAX_SIDE:
        raise HTTPException(413, f"page {page}: a side of {max(size):,} pixels is over the limit of {MAX_SIDE:,}")
    try:
        check_size(*size, reading.max_pixels)
    except ValueError as error:
        raise HTTPException(413 if min(size) > 0 else 422, f"page {page}: {error}") from None
