"""The file formats that are read, known by their first bytes."""

import re
from typing import BinaryIO

HEAD_BYTES = 1024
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
    "PDF": rb"%PDF-",
}


def _signed_as(head: bytes) -> str | None:
    return next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, head, re.DOTALL)), None)


def has_image_signature(head: bytes) -> bool:
    """Whether a file's first bytes are those of an image or a PDF."""
    return _signed_as(head) is not None


def format_of_head(head: bytes) -> str | None:
    """Pillow's name for the format, or PDF."""
    return _signed_as(head) or ("PDF" if b"%PDF-" in head else None)  # readers accept that marker after other bytes


def format_of(file: BinaryIO) -> str:
    """As `format_of_head`, for a file that must have one."""
    file.seek(0)
    head = file.read(HEAD_BYTES)
    file.seek(0)
    if name := format_of_head(head):
        return name
    raise ValueError("not an image in a supported format" if head else "the file is empty")
