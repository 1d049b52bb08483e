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
class Writer:
    """A pen, and the words that it writes."""

    pen: Pen
    words: Vocabulary

    def write_line(
        self, sheet: Sheet, x: float, baseline: float, limit: float, count: int = 99, gap: float = 1, **mix: float
    ) -> float:
        """Write up to `count` words that end before `limit`. Returns where the last one ends."""
        if self.pen.tracking > 0.35:  # digits that far apart are a table's cells, not one number
            mix |= {"numbers": 0, "punctuation": 0}
        end, misses = x, 0
        while count and misses < 3 and x + self.pen.size < limit:
            if width := sheet.write(self.pen, self.words.word(**mix), x, baseline, limit):
                end, count = x + width, count - 1
                x = end + self.pen.space * gap
            else:
                misses += 1
        return end


@dataclass(frozen=True)
class Materials:
    """One image's randomness, script, fonts and words."""

    chance: Chance
    size: int
    script: str
    fonts: FontLibrary
    own_words: Sequence[str]

    def writer(self, size: float, *, everyday: float, capitals: float, tracking: float = 0) -> Writer:
        """`everyday` and `capitals` are the chances of an office typeface and of all capitals."""
        chance = self.chance
        case = "upper" if chance.happens(capitals) else chance.choice(["lower", "lower", "title"])
        pen = Pen(self.fonts.pick(chance, self.script, everyday), max(7, round(size)), tracking)
        return Writer(pen, Vocabulary(chance, self.script, case, self.own_words))

    def wording(self, text: str) -> str:
        """A made-up token, unless the user's own words are to be drawn."""
        return self.chance.choice(self.own_words) if self.own_words else text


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
