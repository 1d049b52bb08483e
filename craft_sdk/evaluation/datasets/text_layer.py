"""What a PDF page says is printed on it: its words, and where its pictures are."""

import ctypes
import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from craft_sdk.evaluation.datasets.labels import Label
from craft_sdk.evaluation.datasets.word_boxes import label_ink
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array

# Shares of the type size:
_NARROWEST_SPACE = 0.13  # PDFium also reports spaces where letters were only kerned
_WIDEST_LETTER_GAP = 0.62
_SAME_LINE = 0.6  # a superscript stays in its word
_DECORATION = set(".·…•◦▪■□●○_-–—=~*─│")  # noqa: RUF001
_NOT_A_WORD = re.compile(
    "[.]{4}|^[\\u239b-\\u23b3\\ue000-\\uf8ff]+$"
)  # a leader; an icon, or a piece of a tall bracket


class _Glyph(NamedTuple):
    """A character's ink, in pixels of a frame that is turned so that the character is upright."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    baseline: float
    size: float
    angle: float
    after_space: bool


def read_words(page: Any, to_pixels: Array) -> list[Label]:
    """A pypdfium2 page's words, with their character boxes. `to_pixels` is the 2x3 matrix from page coordinates."""
    words: list[list[_Glyph]] = []
    with closing(page.get_textpage()) as layer:
        for glyph in _glyphs(layer.raw, to_pixels):
            if words and _continues(words[-1], glyph):
                words[-1].append(glyph)
            else:
                words.append([glyph])
    return [_label(word) for word in words]


def has_hidden_text(page: Any) -> bool:
    """Whether it has invisible text, as OCR lays over a scan."""
    from pypdfium2 import raw

    modes = (raw.FPDFTextObj_GetTextRenderMode(item.raw) for item in page.get_objects([raw.FPDF_PAGEOBJ_TEXT]))
    return raw.FPDF_TEXTRENDERMODE_INVISIBLE in modes


def read_pictures(page: Any, to_pixels: Array) -> list[Array]:
    """The quad round each raster image."""
    from pypdfium2 import raw

    quads = []
    for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
        bounds, holder = picture.get_bounds(), picture.container
        while holder is not None:  # an object's bounds are in the frame of the form that holds it
            bounds, holder = holder.get_matrix().on_rect(*bounds), holder.container
        corners = geometry.transform(geometry.box_to_quad(np.array(bounds)), to_pixels)
        quads.append(geometry.box_to_quad(geometry.bounds(corners)).astype(np.float32))
    return quads


def _glyphs(layer: Any, to_pixels: Array) -> Iterator[_Glyph]:
    from pypdfium2 import raw

    left, right, bottom, top, x, y = (ctypes.c_double() for _ in range(6))
    matrix, after_space = raw.FS_MATRIX(), False
    texts, rows = [], []
    for index in range(raw.FPDFText_CountChars(layer)):
        code = raw.FPDFText_GetUnicode(layer, index)
        text = chr(code) if code < 0xD800 or 0xE000 <= code < 0xFFFE else "\ufffd"
        raw.FPDFText_GetCharBox(layer, index, left, right, bottom, top)
        if text in " \r\n\t\xa0\u3000" or right.value <= left.value or top.value <= bottom.value:
            after_space |= text.isspace()
            continue
        raw.FPDFText_GetMatrix(layer, index, matrix)
        raw.FPDFText_GetCharOrigin(layer, index, x, y)
        size = raw.FPDFText_GetFontSize(layer, index) * math.sqrt(abs(matrix.a * matrix.d - matrix.b * matrix.c))
        rows.append((left.value, bottom.value, right.value, top.value, x.value, y.value, matrix.a, matrix.b, size))
        # PDFium marks a hyphen that ends a line with code 2. Symbol fonts have other control codes.
        texts.append(("-" if code == 2 else "\ufffd" if text < " " else text, after_space))
        after_space = False
    if not rows:
        return
    table = np.array(rows)
    heading = table[:, 6:8] @ to_pixels[:, :2].T
    angles = np.arctan2(heading[:, 1], heading[:, 0]).round(3)
    turn_back = np.exp(-1j * angles)
    corners = geometry.transform(geometry.box_to_quad(table[:, :4]), to_pixels) @ [1, 1j] * turn_back[:, None]
    baselines = (geometry.transform(table[:, 4:6], to_pixels) @ [1, 1j] * turn_back).imag
    boxes = geometry.bounds(np.stack([corners.real, corners.imag], -1))
    # Bitmap fonts state a size that has nothing to do with their letters.
    sizes = abs(table[:, 8]) * math.sqrt(abs(np.linalg.det(to_pixels[:, :2])))
    reach = (boxes[:, 2:] - boxes[:, :2]).max(1)
    if (is_wrong := sizes < 0.25 * reach).any():
        sizes[is_wrong] = 1.6 * np.median(reach[is_wrong])
    for (text, spaced), values in zip(texts, np.column_stack([boxes, baselines, sizes, angles]).tolist(), strict=True):
        yield _Glyph._make([text, *values, spaced])


def _continues(word: list[_Glyph], glyph: _Glyph) -> bool:
    last = word[-1]
    size = max(last.size, glyph.size)
    if glyph.angle != last.angle or abs(glyph.baseline - last.baseline) > _SAME_LINE * size:
        return False
    # Either side, since Arabic and Hebrew come in reading order.
    gap = min(max(glyph.left - other.right, other.left - glyph.right) for other in word[-3:])
    return gap < (_NARROWEST_SPACE if glyph.after_space else _WIDEST_LETTER_GAP) * size


def _label(word: list[_Glyph]) -> Label:
    text, size = "".join(glyph.text for glyph in word), max(glyph.size for glyph in word)
    _, lefts, tops, rights, bottoms, *_ = zip(*word, strict=True)
    letters = sorted((g.left, g.right) for g in word if not unicodedata.category(g.text).startswith("M"))
    cuts, reach = [], -math.inf
    for left, right in letters:
        if (left + right) / 2 > reach > -math.inf:  # a ligature's letters, or a letter and its accent, share a place
            cuts.append((reach + left) / 2)
        reach = max(reach, right)
    label = label_ink(text, (min(lefts), min(tops), max(rights), max(bottoms)), cuts, size)
    if angle := word[0].angle:
        cos, sin = math.cos(angle), math.sin(angle)
        label = label.moved(np.array([[cos, -sin, 0], [sin, cos, 0]]))
    # A dash or an equals sign is a word; a bullet, a dot leader or a typed rule may be taken either way.
    is_decoration = _DECORATION.issuperset(text) and (len(text) > 3 or text[0] not in "-–—=_*~")  # noqa: RUF001
    return replace(label, ignore=True) if is_decoration or _NOT_A_WORD.search(text) else label
