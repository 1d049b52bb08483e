"""Set words in type, and record where each character lands."""

import unicodedata
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from craft_export.synth.fonts import Font
from craft_sdk.evaluation.datasets import Label
from craft_sdk.evaluation.datasets.word_boxes import label_ink
from craft_sdk.support.arrays import Array

_SOLID = 100
_SHAPED_BLOCKS = range(0x590, 0x1100)  # Hebrew to Myanmar: letters join, stack or run leftwards


def count_characters(text: str) -> int:
    """How many places a transcription takes up: spaces and marks that sit on a letter take none."""
    return sum(unicodedata.category(letter) not in ("Mn", "Mc", "Me", "Cf", "Zs", "Cc") for letter in text)


@dataclass(frozen=True)
class Ink:
    """A mask whose top left corner is `left` and `top` from the pen. `cuts` are the x (or y) between characters."""

    mask: Array
    left: int
    top: int
    cuts: list[float] = field(default_factory=list)

    @property
    def width(self) -> int:
        return int(self.mask.shape[1])


def stamp(target: Array, mask: Array, x: int, y: int) -> None:
    """Add a mask that lies inside the target."""
    window = target[y : y + mask.shape[0], x : x + mask.shape[1]]
    np.maximum(window, mask, out=window)


@dataclass
class Pen:
    """A font at one size. `tracking`, the room added between letters, is a share of the size."""

    font: Font
    size: int
    tracking: float = 0.0
    _glyphs: dict[str, tuple[Ink, float]] = field(default_factory=dict)

    @cached_property
    def _plain(self) -> ImageFont.FreeTypeFont:
        return self.font.at(self.size, shaped=False)

    @cached_property
    def _shaping(self) -> ImageFont.FreeTypeFont:
        return self.font.at(self.size, shaped=True)

    @cached_property
    def space(self) -> float:
        return max(self.glyph(" ")[1], 0.25 * self.size) + (0.05 + 2.2 * max(self.tracking, 0)) * self.size

    def glyph(self, letter: str) -> tuple[Ink, float]:
        """One letter, and how far it moves the pen."""
        return _render(self._plain, letter), self._plain.getlength(letter)

    def ink(self, text: str, column: bool = False) -> Ink | None:
        """A word in a row, or in a column of upright letters. None if the font cannot write it."""
        if not text or not self.font.alphabet.issuperset(text):
            return None
        if count_characters(text) != len(text) or any(ord(letter) in _SHAPED_BLOCKS for letter in text):
            whole = _render(self._shaping, text)
            cuts = np.linspace(0, whole.width, count_characters(text) + 1)[1:-1].tolist()
            return Ink(whole.mask, 0, whole.top, cuts) if whole.mask.any() and not column else None
        placed, cuts, position = [], [], 0.0
        for letter in text:
            if letter not in self._glyphs:
                self._glyphs[letter] = self.glyph(letter)
            glyph, advance = self._glyphs[letter]
            x, y = (-glyph.width // 2, round(position)) if column else (round(position) + glyph.left, 0)
            placed.append((glyph.mask, x, y + glyph.top))
            position += (self.size if column else advance) + self.tracking * self.size
            cuts.append(position - (self.tracking / 2 + 0.87 * column) * self.size)
        left, top = min(x for _, x, _ in placed), min(y for _, _, y in placed)
        right, bottom = max(x + m.shape[1] for m, x, _ in placed), max(y + m.shape[0] for m, _, y in placed)
        mask = np.zeros((bottom - top, right - left), np.uint8)
        for glyph_mask, x, y in placed:
            stamp(mask, glyph_mask, x - left, y - top)
        return Ink(mask, 0, top, [cut - (top if column else left) for cut in cuts[:-1]]) if mask.any() else None


def _render(font: ImageFont.FreeTypeFont, text: str) -> Ink:
    left, top, right, bottom = map(int, font.getbbox(text, anchor="ls"))
    image = Image.new("L", (max(1, right - left), max(1, bottom - top)))
    ImageDraw.Draw(image).text((-left, -top), text, 255, font, anchor="ls")
    box = image.getbbox() or (0, 0, 1, 1)
    return Ink(np.asarray(image.crop(box)), left + box[0], top + box[1])


class Sheet:
    """A layer of ink, and the labels of what is written on it."""

    def __init__(self, width: int, height: int) -> None:
        self.ink: Array = np.zeros((height, width), np.uint8)
        self.labels: list[Label] = []

    def write(self, pen: Pen, text: str, x: float, baseline: float, limit: float = 1e9, column: bool = False) -> float:
        """Write a word if it ends before `limit` and fits a clear part of the sheet. Returns its width, or 0."""
        ink = pen.ink(text, column)
        if ink is None:
            return 0
        left, top = round(x), round(baseline) + ink.top
        right, bottom = left + ink.width, top + ink.mask.shape[0]
        if min(left, top) < 0 or right > min(limit, self.ink.shape[1]) or bottom > self.ink.shape[0]:
            return 0
        if np.minimum(self.ink[top:bottom, left:right], ink.mask).max() > _SOLID:
            return 0  # a font with tall flourishes has run into the line above
        stamp(self.ink, ink.mask, left, top)
        cuts = np.add(ink.cuts, top if column else left)
        self.labels.append(label_ink(text, (left, top, right, bottom), cuts, pen.size, column))
        return ink.width

    def lay(self, other: Sheet, x: int, y: int, turns: int = 0) -> None:
        """Add another sheet, turned anticlockwise by quarters, with its top left corner at (x, y), if it fits."""
        ink = np.rot90(other.ink, turns)
        height, width = ink.shape
        if min(x, y) < 0 or x + width > self.ink.shape[1] or y + height > self.ink.shape[0]:
            return
        stamp(self.ink, ink, x, y)
        matrix = [
            [[1, 0, x], [0, 1, y]],
            [[0, 1, x], [-1, 0, y + height]],
            [[-1, 0, x + width], [0, -1, y + height]],
            [[0, -1, x + width], [1, 0, y]],
        ][turns % 4]
        self.labels += [label.moved(np.array(matrix)) for label in other.labels]
