"""Tell a JPEG that lacks only its end marker from one that is cut short."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from craft_sdk.support.arrays import Array

_END = b"\xff\xd9"
_START_OF_SCAN, _START_OF_FRAME = 0xDA, (0xC0, 0xC1, 0xC2, 0xC9, 0xCA)
_SEGMENT = re.compile(rb"\xff([^\x00\xff\xd0-\xd8])")  # any marker but a restart or the start
_COEFFICIENTS = 64
# Arbitrary picture data, before and after each of the eight restart markers, for a decoder that still wants some.
# It starts with ones, because the decoder makes up zeros.
_NOISE = b"".join(bytes(range(234, 20, -3)) + bytes([0xFF, 0xD0 + number % 8]) for number in range(9))


def lacks_end(content: bytes) -> bool:
    return all(marker != _END[1] for marker, _ in _segments(content))


def decode_unended(content: bytes, decode: Callable[[bytes], Array]) -> Array | None:
    """The picture, or None if some of it is missing.

    Given an end marker, the decoder makes up what is missing and says nothing. So the picture is whole only if every
    scan has begun, and noise added before the marker changes no pixel.
    """
    if not _has_every_scan(content):
        return None
    content = content.removesuffix(b"\xff")  # half of the marker
    pixels = decode(content + _END)
    return pixels if np.array_equal(pixels, decode(content + _NOISE + _END)) else None


def _has_every_scan(content: bytes) -> bool:
    """Whether the scans bring each coefficient of each component to its last bit. A progressive file has several."""
    missing = {(0, 0)}
    for marker, body in _segments(content):
        if marker in _START_OF_FRAME:
            missing = {(component, index) for component in body[6::3] for index in range(_COEFFICIENTS)}
        elif marker == _START_OF_SCAN and body and len(body) == 2 * body[0] + 4:
            first, last, bits = body[-3:]
            if bits & 0x0F == 0:
                missing -= {(component, index) for component in body[1:-3:2] for index in range(first, last + 1)}
    return not missing


def _segments(content: bytes) -> Iterator[tuple[int, bytes]]:
    """Each marker and its body. A thumbnail lies inside a body, so its markers are passed over."""
    position = 0
    while found := _SEGMENT.search(content, position):
        start = found.end()
        position = start + int.from_bytes(content[start : start + 2])
        yield found[1][0], content[start + 2 : position]
