"""Masks as runs of pixels along their rows, which are far fewer than the pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from craft_sdk.support.arrays import Array


class Runs(NamedTuple):
    """For each run: the connected component that it is in, its row, its first column, and the column past its end."""

    owners: Array
    rows: Array
    starts: Array
    stops: Array


def above(plane: Array, threshold: float) -> Array:
    """A mask with one more column, which is blank, so that no run wraps round to the next row."""
    height, width = plane.shape
    mask = np.zeros((height, width + 1), bool)
    np.greater(plane, np.float32(threshold), out=mask[:, :width])
    return mask


class Components:
    """The 4-connected parts of a mask from `above`. They are numbered from 1 to `count` - 1."""

    def __init__(self, mask: Array) -> None:
        # Blank rows cost time to label, and one is enough to keep components apart.
        filled = np.asarray(mask.any(axis=1))
        filled[1:] |= filled[:-1].copy()
        filled[0] = True
        self._rows = np.flatnonzero(filled)
        self.count, self._labels = cv2.connectedComponents(mask[self._rows].view(np.uint8), connectivity=4)

    def runs(self, mask: Array) -> Runs:
        """The runs of that mask, or of a part of it, from the top down."""
        flat = mask[self._rows].reshape(-1)
        changes = np.flatnonzero(flat[1:] != flat[:-1]) + 1
        if flat[0]:
            changes = np.concatenate([[0], changes])
        rows, starts = np.divmod(changes[::2], mask.shape[1])
        return Runs(self._labels[rows, starts], self._rows[rows], starts, starts + changes[1::2] - changes[::2])
