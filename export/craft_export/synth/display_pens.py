"""Letters made of dots or of seven bars, as ink-jet coders, tills, signs and meters show them."""

from dataclasses import dataclass

import cv2
import numpy as np

from craft_export.synth.lettering import Ink, Pen
from craft_export.synth.materials import Materials
from craft_sdk.support.arrays import Array

_FINE = 4  # shapes are drawn this many times too large, then shrunk
_BARS = dict(
    zip(
        "0123456789-AbCdEFHLP",
        "abcdef bc abdeg abcdg bcfg acdfg acdefg abc abcdefg abcdfg g "  # noqa: SIM905
        "abcefg cdefg adef bcdeg adefg aefg bcefg def abefg".split(),
        strict=True,
    )
)
# Each bar's two ends, in shares of the digit's width and height.
_BAR_ENDS = {
    "a": ((0, 0), (1, 0)),
    "b": ((1, 0), (1, 0.5)),
    "c": ((1, 0.5), (1, 1)),
    "d": ((0, 1), (1, 1)),
    "e": ((0, 0.5), (0, 1)),
    "f": ((0, 0), (0, 0.5)),
    "g": ((0, 0.5), (1, 0.5)),
}


def _to_ink(fine: Array, baseline: int) -> Ink:
    mask = cv2.resize(fine, None, fx=1 / _FINE, fy=1 / _FINE, interpolation=cv2.INTER_AREA)
    x, y, width, height = cv2.boundingRect(mask)
    return Ink(mask[y : y + max(height, 1), x : x + max(width, 1)], x, y - baseline // _FINE)


@dataclass
class DotMatrixPen(Pen):
    """Sets the font on a grid of `rows` dots to the size. `fill` is a dot's share of the pitch."""

    rows: int = 10
    fill: float = 0.8
    square: bool = False

    def glyph(self, letter: str) -> tuple[Ink, float]:
        font = self.font.at(self.rows, shaped=False)
        bitmap, (left, top) = font.getmask2(letter, "1", anchor="ls")
        pitch = _FINE * self.size / self.rows
        fine = np.zeros([round((side + 1) * pitch) + _FINE for side in bitmap.size[::-1]], np.uint8)
        reach = max(1, round(self.fill * pitch / 2))
        for row, column in np.argwhere(np.array(bitmap).reshape(bitmap.size[::-1])).tolist():
            x, y = round((column + 0.5) * pitch), round((row + 0.5) * pitch)
            if self.square:
                cv2.rectangle(fine, (x - reach, y - reach), (x + reach - 1, y + reach - 1), 255, -1)
            else:
                cv2.circle(fine, (x, y), reach, 255, -1)
        ink = _to_ink(fine, round(-top * pitch))
        advance = max(round(font.getlength(letter)), bitmap.size[0] + left) * pitch / _FINE
        return Ink(ink.mask, ink.left + round(left * pitch / _FINE), ink.top), advance


@dataclass
class SegmentPen(Pen):
    """Seven-segment digits. `width`, `weight` and `slant` are shares of their height."""

    width: float = 0.5
    weight: float = 0.12
    slant: float = 0.0
    pointed: bool = True

    def glyph(self, letter: str) -> tuple[Ink, float]:
        height = 0.75 * _FINE * self.size
        half = self.weight * height / 2
        fine = np.zeros((round(height + 4 * half) + _FINE, round(1.5 * height) + _FINE), np.uint8)
        for shape in self._shapes(letter, height, half):
            leaning = shape + np.outer(height - shape[:, 1], [self.slant, 0]) + half
            cv2.fillPoly(fine, [leaning.round().astype(np.int32)], 255)
        advance = 4 * half if letter in ".:" else self.width * height + 4 * half
        return _to_ink(fine, round(height + half)), advance / _FINE

    def _shapes(self, letter: str, height: float, half: float) -> list[Array]:
        if letter in ".:":
            square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * half
            return [square + np.array([0, y * height]) for y in ([1] if letter == "." else [0.3, 0.7])]
        shapes = []
        for bar in _BARS.get(letter, ""):
            start, end = np.array(_BAR_ENDS[bar]) * [self.width * height, height]
            along = (end - start) / np.linalg.norm(end - start) * half
            tip = 0.3 * along if self.pointed else 1.1 * along
            side, body = along[::-1], tip + along * self.pointed
            shapes.append(
                np.array(
                    [
                        start + tip,
                        start + body + side,
                        end - body + side,
                        end - tip,
                        end - body - side,
                        start + body - side,
                    ]
                )
            )
        return shapes


def dot_matrix_pen(materials: Materials, size: float) -> Pen:
    chance = materials.chance
    return DotMatrixPen(
        materials.fonts.pick_monospaced(chance),
        round(size),
        chance.choice([0, 0.1, chance.uniform(0, 0.3)]),
        rows=chance.choice([9, 10, 10, 11, 12, 14]),
        fill=chance.uniform(0.5, 1.1),
        square=chance.happens(0.25),
    )


def segment_pen(materials: Materials, size: float) -> Pen:
    chance = materials.chance
    return SegmentPen(
        materials.fonts.pick_monospaced(chance),
        round(size),
        chance.uniform(0, 0.15),
        width=chance.uniform(0.4, 0.6),
        weight=chance.uniform(0.07, 0.17),
        slant=chance.choice([0, chance.uniform(0.03, 0.18)]),
        pointed=chance.happens(0.7),
    )
