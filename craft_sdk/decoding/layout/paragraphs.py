"""Cut a column's lines into paragraphs."""

import numpy as np

from craft_sdk.support.arrays import Array

# In line heights:
_BLANK = 1.3  # between the lines of any paragraph, at the most
_INDENT = 0.7
_SHORT_BY = 1.5

_WIDER_PITCH = 1.3  # than the column's usual one
_SIZE_RATIO = 1.5


def paragraph_starts(boxes: Array, rows: list[Array]) -> list[int]:
    """The rows that begin a paragraph: after a gap, at a change of size, or with an indent after a short line."""
    if len(rows) < 2:
        return [0]
    counts = np.array([len(row) for row in rows])
    own, firsts = boxes[np.concatenate(rows)], np.cumsum(counts) - counts
    lefts, rights = np.minimum.reduceat(own[:, 0], firsts), np.maximum.reduceat(own[:, 2], firsts)
    middles = np.add.reduceat(own[:, 1] + own[:, 3], firsts) / counts / 2
    heights = np.maximum.reduceat(own[:, 3] - own[:, 1], firsts)
    lower, taller = np.minimum(heights[1:], heights[:-1]), np.maximum(heights[1:], heights[:-1])
    pitches = np.diff(middles)
    is_apart = (pitches - taller > _BLANK * lower) | (pitches > np.maximum(_WIDER_PITCH * np.median(pitches), taller))
    is_apart |= (taller > _SIZE_RATIO * lower) | (lefts[1:] > rights[:-1]) | (rights[1:] < lefts[:-1])
    is_indented = (np.diff(lefts) > _INDENT * lower) & (np.diff(rights) > _SHORT_BY * lower)
    return [0, *(np.flatnonzero(is_apart | is_indented) + 1).tolist()]
