"""Split a word into characters by a marker-based watershed."""

from itertools import pairwise

import numpy as np

from craft_sdk.support.arrays import Array

FOREGROUND = 0.6
BACKGROUND = 0.2
DEEP_VALLEY = 0.1


def split_characters(strip: Array, least_valley: float = DEEP_VALLEY) -> Array:
    """Where to cut a word's rectified region map: K + 1 fractions from 0 to 1, or none if it shows no character.

    Characters stand in a row, so the flood runs over the strip's ridge line. Peaks in the sure foreground are the
    markers, and basins meet at the lowest point between two: the middle of the gap, where that is sure background.
    """
    ridge = np.maximum(strip.max(axis=0), BACKGROUND)
    padded = np.concatenate([[0], ridge, [0]])
    markers: list[int] = []
    for peak in np.flatnonzero((ridge > FOREGROUND) & (ridge >= padded[:-2]) & (ridge > padded[2:])).tolist():
        if not markers or min(ridge[markers[-1]], ridge[peak]) - ridge[markers[-1] : peak].min() > least_valley:
            markers.append(peak)
        elif ridge[peak] > ridge[markers[-1]]:
            markers[-1] = peak
    if not markers:
        return np.zeros(0)
    cuts = [a + np.flatnonzero(ridge[a:b] == ridge[a:b].min()).mean() + 0.5 for a, b in pairwise(markers)]
    return np.array([0, *(cut / len(ridge) for cut in cuts), 1.0])
