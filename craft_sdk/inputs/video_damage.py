"""Tell a damaged video from a whole one, by the sizes that its container gives its parts.

OpenCV ends both in the same way, and its frame count is no guide: that is often guessed from the length of the sound.
"""

import io
import re
import struct
from collections.abc import Callable, Iterator
from typing import BinaryIO, Literal, NamedTuple

Fault = Literal["cut short", "damaged"]
_HEADER_BYTES = 24  # the longest of any part's
_PACKET_BYTES = {"TS": 188, "M2TS": 192}
_SEGMENT, _CLUSTER = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
_ASF_DATA = b"\x36\x26\xb2\x75"


class _Part(NamedTuple):
    """`size` includes the header. It is None where the writer could not go back to fill it in, as in a live stream."""

    name: bytes
    header: int
    size: int | None


def _avi_chunk(head: bytes) -> _Part | None:
    name, size = struct.unpack_from("<4sI", head)
    if name in (b"RIFF", b"LIST"):
        return _Part(name, 12, None if size in (0, 0xFFFFFFFF) else 8 + size)
    return _Part(name, 8, 8 + size + size % 2) if re.fullmatch(rb"[ -~]{4}", name) else None


def _matroska_element(head: bytes) -> _Part | None:
    name_bytes = 9 - head[0].bit_length()  # a number's leading zero bits give its length
    size_bytes = 9 - head[name_bytes].bit_length()
    if name_bytes > 4 or size_bytes > 8:
        return None
    header, unknown = name_bytes + size_bytes, (1 << 7 * size_bytes) - 1
    size = int.from_bytes(head[name_bytes:header]) & unknown
    return _Part(head[:name_bytes], header, None if size == unknown else header + size)


def _flv_tag(head: bytes) -> _Part | None:
    if head.startswith(b"FLV"):
        return _Part(b"FLV", 13, 13)
    is_known = head[0] & 0x1F in (8, 9, 18)  # sound, picture or script
    return _Part(b"tag", 11, 15 + int.from_bytes(head[1:4])) if is_known else None


def _asf_object(head: bytes) -> _Part | None:
    return _Part(head[:4], 24, int.from_bytes(head[16:24], "little") or None)


class _Layout(NamedTuple):
    """The parts named in `lists` hold further parts. What follows a `last` part is not judged: devices add notes."""

    read: Callable[[bytes], _Part | None]
    lists: tuple[bytes, ...] = ()
    last: tuple[bytes, ...] = ()


_LAYOUTS = {
    "AVI": _Layout(_avi_chunk, lists=(b"RIFF", b"LIST"), last=(b"RIFF",)),
    "Matroska": _Layout(_matroska_element, lists=(_SEGMENT, _CLUSTER), last=(_SEGMENT,)),
    "FLV": _Layout(_flv_tag),
    "ASF": _Layout(_asf_object, last=(_ASF_DATA,)),
}


def find_fault(file: BinaryIO, container: str) -> Fault | None:
    """It reads only the headers of the parts, so harm inside a picture is left for the decoder to find."""
    size = file.seek(0, io.SEEK_END)
    if container in _PACKET_BYTES:
        return "cut short" if size % _PACKET_BYTES[container] else None
    if container == "MP4":
        is_cut = any(end > size and name in (b"moov", b"moof", b"mdat") for name, _, end in _boxes(file, 0, size))
        return "cut short" if is_cut else None
    return _walk(file, size, _LAYOUTS[container]) if container in _LAYOUTS else None


def _walk(file: BinaryIO, size: int, layout: _Layout) -> Fault | None:
    start, last_end = 0, None
    while start < size:
        part = layout.read(_read(file, start))
        if last_end is not None and start >= last_end and not (part and part.name in layout.last):
            return None
        if part is None or (part.size or part.header) < part.header:
            return "damaged"
        if part.size is None and part.name not in layout.lists:
            return None
        if (end := start + (part.size or part.header)) > size:
            return "cut short"
        if part.size and part.name in layout.last:
            last_end = end
        start = start + part.header if part.name in layout.lists else end
    return None


def mp4_seconds(file: BinaryIO) -> float:
    """How long an MP4's first picture track plays, once trimmed as the file asks. 0 if it does not say."""
    ticks_a_second = 0
    for start, end in _bodies(file, b"moov", 0, file.seek(0, io.SEEK_END)):
        for body, _ in _bodies(file, b"mvhd", start, end):
            head = _read(file, body)
            (ticks_a_second,) = struct.unpack_from(">20xI" if head[0] else ">12xI", head)  # by its version
        for track in _bodies(file, b"trak", start, end):
            for body, _ in _bodies(file, b"tkhd", *track):
                head = _read(file, body, 96)
                ticks, width = struct.unpack_from(">28xQ52xI" if head[0] else ">20xI52xI", head)
                if width and ticks_a_second:
                    return 0 if ticks in (2**32 - 1, 2**64 - 1) else float(ticks / ticks_a_second)
    return 0


def _boxes(file: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """The name of each MP4 box in a range, and where its body starts and ends."""
    while start < end:
        size, name, long_size = struct.unpack_from(">I4sQ", _read(file, start))
        header, size = (16, long_size) if size == 1 else (8, size)
        if size < header:  # 0 means that it runs to the end of the file
            return
        yield name, start + header, start + size
        start += size


def _bodies(file: BinaryIO, name: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
    return ((body, min(body_end, end)) for found, body, body_end in _boxes(file, start, end) if found == name)


def _read(file: BinaryIO, start: int, count: int = _HEADER_BYTES) -> bytes:
    file.seek(start)
    return file.read(count).ljust(count, b"\0")
