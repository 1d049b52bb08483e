"""What every kind of image is drawn with."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from craft_export.synth.chance import Chance, Colour
from craft_export.synth.fonts import FontLibrary
from craft_export.synth.lettering import Pen, Sheet
from craft_export.synth.words import Vocabulary
from craft_sdk.support.arrays import Array


@dataclass(frozen=True)
class Hand:
    """A pen, and the words that it writes."""

    pen: Pen
    words: Vocabulary

    def write_line(
        self, sheet: Sheet, x: float, baseline: float, limit: float, count: int = 99, gap: float = 1, **mix: float
    ) -> float:
        """Write up to `count` words that end before `limit`. Returns where the last one ends."""
        end, misses = x, 0
        while count and misses < 3 and x + self.pen.size < limit:
            if width := sheet.write(self.pen, self.words.word(**mix), x, baseline, limit):
                end, count = x + width, count - 1
                x = end + self.pen.space * gap
            else:
                misses += 1
        return end


@dataclass(frozen=True)
class Studio:
    """One image's randomness, script and materials."""

    chance: Chance
    size: int
    script: str
    fonts: FontLibrary
    own_words: Sequence[str]

    def hand(self, size: float, *, everyday: float, capitals: float, tracking: float = 0, margin: float = 0.08) -> Hand:
        """`everyday` and `capitals` are the chances of an office typeface and of all capitals."""
        chance = self.chance
        case = "upper" if chance.happens(capitals) else chance.choice(["lower", "lower", "title"])
        pen = Pen(self.fonts.pick(chance, self.script, everyday), max(7, round(size)), tracking, margin)
        return Hand(pen, Vocabulary(chance, self.script, case, self.own_words))

    def clouds(self, width: int, height: int, cells: int) -> Array:
        """Smooth (H, W) float32 noise in about 0..1."""
        return cv2.resize(self.chance.arrays().random((cells, cells), np.float32), (width, height))


def paint(image: Array, mask: Array, colour: Colour | Array) -> None:
    """Lay a colour, or a picture, on an RGB image through a uint8 mask."""
    x, y, width, height = cv2.boundingRect(mask)
    if width:
        rows, columns = slice(y, y + height), slice(x, x + width)
        opacity = cv2.cvtColor(mask[rows, columns], cv2.COLOR_GRAY2RGB)
        layer = colour[rows, columns] if isinstance(colour, np.ndarray) else filled(width, height, colour)
        kept = cv2.multiply(image[rows, columns], cv2.bitwise_not(opacity), scale=1 / 255)
        image[rows, columns] = cv2.add(kept, cv2.multiply(layer, opacity, scale=1 / 255))


def filled(width: int, height: int, colour: Colour) -> Array:
    return np.tile(np.tile(np.array(colour, np.uint8), (1, width, 1)), (height, 1, 1))
