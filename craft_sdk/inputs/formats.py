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

# Not ".ts", which is also TypeScript's: those videos are known by their content.
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".m2ts", ".mpg", ".mpeg", ".flv", ".wmv", ".ogv"}
)
# Sound and raw photos, in the same containers.
LOOKALIKE_SUFFIXES = frozenset({".m4a", ".m4b", ".mka", ".wma", ".cr3"})
# Only these reach FFmpeg: its other formats include playlists, which make it open further files and URLs.
_VIDEO_SIGNATURES = {
    "MP4": rb"\0...(ftyp|moov|mdat|wide|free|skip)",
    "Matroska": rb"\x1a\x45\xdf\xa3",
    "AVI": rb"RIFF....AVI ",
    "TS": rb"(G.{187}){3}",
    "M2TS": rb"(?!ID3)(....G.{187}){3}",  # FFmpeg would skip an ID3 tag, and judge what follows it
    "MPEG": rb"\0\0\x01\xba",
    "FLV": rb"FLV\x01",
    "ASF": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    "Ogg": rb"OggS\0.*\x80theora",
}
# FFmpeg looks for these marks of a playlist anywhere before the first zero byte, which text never has.
_MAY_BE_PLAYLIST = re.compile(rb"[^\0]*(<MPD|<CompositionPlaylist|c=IN IP|\Z)", re.IGNORECASE)


def _signed_as(head: bytes, signatures: dict[str, bytes] = _SIGNATURES) -> str | None:
    return next((name for name, pattern in signatures.items() if re.match(pattern, head, re.DOTALL)), None)


def has_image_signature(head: bytes) -> bool:
    """Whether a file's first bytes are those of an image or a PDF."""
    return _signed_as(head) is not None


def container_of(head: bytes) -> str | None:
    """The kind of video that a file's first `HEAD_BYTES` begin, if any."""
    if has_image_signature(head) or _MAY_BE_PLAYLIST.match(head):  # AVIF and HEIC begin as MP4 does
        return None
    return _signed_as(head, _VIDEO_SIGNATURES)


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
    if container_of(head):
        raise ValueError("a video, not an image; give its path to craft-detect, detect_many or read_frames")
    raise ValueError("not an image in a supported format" if head else "the file is empty")
