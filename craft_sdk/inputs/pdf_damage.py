"""Notice a PDF page's damaged picture, which PDFium leaves out or fills in without a word."""

import io
import zlib
from typing import Any

from craft_sdk.inputs import decoding, jpeg
from craft_sdk.support.arrays import Array

_LARGE_PIXELS = 100_000  # a broken icon should not cost a page that has other things to show
_STEP_BYTES = 1 << 14


def check_pictures(page: Any, rendered: Array) -> None:
    """Raise ValueError if a large picture is damaged, or any picture on a page that came out blank."""
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

    pictures = list(page.get_objects(filter=[FPDF_PAGEOBJ_IMAGE]))
    is_blank = bool(pictures) and rendered.min() == rendered.max()
    for picture in pictures:
        width, height = picture.get_px_size()
        if (is_blank or width * height >= _LARGE_PIXELS) and _is_damaged(picture, width * height):
            raise ValueError(f"a {width}x{height} picture on the page is damaged")


def _is_damaged(picture: Any, pixels: int) -> bool:
    bits = picture.get_metadata().bits_per_pixel
    if not bits:  # PDFium's decoder would not start
        return True
    filters = picture.get_filters()
    if filters[-1:] == ["DCTDecode"]:
        return _jpeg_is_cut(bytes(picture.get_data(decode_simple=True)))
    return filters == ["FlateDecode"] and _deflate_is_cut(bytes(picture.get_data()), pixels * bits // 8)


def _jpeg_is_cut(content: bytes) -> bool:
    def decode(ended: bytes) -> Array:
        file = io.BytesIO(ended)
        image = decoding.open_image(file, "JPEG")
        image.draft(None, (1, 1))  # an eighth of the size will tell, and no limit has been checked
        return decoding.decode(image, file, "JPEG", 1)

    return b"\xff\xd9" not in content[-16:] and jpeg.lacks_end(content) and jpeg.decode_unended(content, decode) is None


def _deflate_is_cut(content: bytes, wanted_bytes: int) -> bool:
    """Whether it stops before both its own end and the picture's. Some writers get the checksum wrong; that passes."""
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    try:
        for start in range(2, len(content), _STEP_BYTES):  # after zlib's header
            wanted_bytes -= len(inflater.decompress(content[start : start + _STEP_BYTES]))
            if inflater.eof or wanted_bytes <= 0:
                return False
    except zlib.error:
        pass
    return True
