"""The box of a printed word, from its ink. PDFs and synthetic images are labelled by this one rule."""

from collections.abc import Sequence

import numpy as np

from craft_sdk.evaluation.datasets.labels import Label
from craft_sdk.support.arrays import Array
from craft_sdk.support.geometry import box_to_quad

# Shares of the type size. People box a narrow "1" or a low "on" more loosely than its ink.
_MARGIN = 0.1
_LEAST_WIDTH = 0.55
_LEAST_HEIGHT = 0.75


def label_ink(
    text: str, ink: Sequence[float], cuts: Sequence[float] | Array, size: float, column: bool = False
) -> Label:
    """A level word's label. `ink` is its xyxy bounds; `cuts` are the x between its characters, or the y in a column."""
    left, top, right, bottom = ink
    margin = _MARGIN * size + 0.5
    side = max(0.8 * margin, (_LEAST_WIDTH * size - (right - left)) / 2)
    above = margin + max(0, (_LEAST_HEIGHT * size - (bottom - top)) / 2)
    box = np.array([left - side, top - above, right + side, bottom + above], np.float32)
    axis = int(column)
    characters = np.tile(box, (len(cuts) + 1, 1))
    characters[1:, axis] = characters[:-1, axis + 2] = np.clip(cuts, box[axis] + 1, box[axis + 2] - 1)
    return Label(box_to_quad(box), text, characters=box_to_quad(characters))
