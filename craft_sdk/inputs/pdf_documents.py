"""Keep long PDFs parsed from one page to the next, since opening one takes time for every page that it has.

Everything here needs PDFium's lock: use `pdf.opened`.
"""

import atexit
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import pypdfium2

from craft_sdk.inputs.sources import FileKey

_LONG_PAGES = 10
_MOST_KEPT = 2  # threads are in two files at once where one ends and the next begins
_MOST_BYTES = 64_000_000  # PDFium holds on to all that it has read


class _Reader(io.RawIOBase):
    """Reads from the file of whoever has borrowed the document, so that no file stays open between pages."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.bytes_read = 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self.file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        content = self.file.read(len(buffer))
        memoryview(buffer).cast("B")[: len(content)] = content
        self.bytes_read += len(content)
        return len(content)


class _Document(pypdfium2.PdfDocument):  # type: ignore[misc]
    """Remembers the pages that it hands out. Left to the garbage collector, they would close outside the lock."""

    def __init__(self, file: BinaryIO) -> None:
        self.reader = _Reader(file)
        self.open_pages: list[Any] = []
        try:
            super().__init__(self.reader)
        except pypdfium2.PdfiumError as error:
            locked = error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD
            raise ValueError("the PDF is locked with a password" if locked else f"damaged PDF: {error}") from error
        self.init_forms()  # or filled-in fields stay blank
        self.reader.bytes_read = 0

    def get_page(self, index: int) -> Any:
        self.open_pages.append(super().get_page(index))
        return self.open_pages[-1]


_kept: dict[FileKey, _Document] = {}  # the least recently used comes first


@atexit.register
def _close_kept() -> None:
    """Or pypdfium2 would log a warning for each, as it unloads."""
    while _kept:
        _kept.popitem()[1].close()


@contextmanager
def borrowed(file: BinaryIO) -> Iterator[_Document]:
    key = FileKey.of(file)
    document = _kept.pop(key) if key in _kept else _Document(file)
    document.reader.file, keep = file, False
    try:
        yield document
        keep = len(document) >= _LONG_PAGES and document.reader.bytes_read < _MOST_BYTES
    finally:
        while document.open_pages:
            document.open_pages.pop().close()
        if keep:
            _kept[key] = document
        else:
            document.close()
        if len(_kept) > _MOST_KEPT:
            _kept.pop(next(iter(_kept))).close()
