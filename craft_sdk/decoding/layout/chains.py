"""Join each word to its neighbours, whichever way they run."""

import numpy as np

from craft_sdk.decoding.layout.words import Words, to_complex
from craft_sdk.support.arrays import Array

# In word heights:
_WIDEST_GAP = 1.2
_DEEPEST_OVERLAP = 0.7
_SIDESTEP = 0.45

_SIZE_RATIO = 1.9
_BEND = np.cos(np.radians(45))


def chain_words(words: Words) -> list[list[int]]:
    """Every word in one chain. A chain runs from one end to the other, though perhaps against the reading."""
    count = len(words.middles)
    partners = _partners(words).tolist()  # end i is word i's start, and end count + i is its finish
    chains, is_taken = [], [False] * count
    loose_ends = [end for end, partner in enumerate(partners) if partner < 0]
    for end in (*loose_ends, *range(count)):  # what is left after the loose ends is rings
        chain = []
        while end >= 0 and not is_taken[word := end % count]:
            is_taken[word] = True
            chain.append(word)
            end = partners[(end + count) % (2 * count)]
        if chain:
            chains.append(chain)
    return chains


def _partners(words: Words) -> Array:
    """For each end, the end of another word that it meets, or -1. Each must be the other's best."""
    import shapely

    count = len(words.middles)
    outwards = np.concatenate([-words.directions, words.directions])
    ends = words.spines[:, ::2].T.ravel()
    for word, band in words.curves.items():
        spine = to_complex(band.mean(1))
        outwards[[word, count + word]] = np.exp(1j * np.angle(spine[[0, -1]] - spine[[1, -2]]))
    heights = np.tile(words.heights, 2)
    x, y, reach = ends.real, ends.imag, _WIDEST_GAP * heights
    first, second = shapely.STRtree(shapely.points(x, y)).query(shapely.box(x - reach, y - reach, x + reach, y + reach))

    heading = outwards[first] - outwards[second]
    taller = np.maximum(heights[first], heights[second])
    step = (ends[second] - ends[first]) * np.exp(-1j * np.angle(heading)) / taller
    facing = -(outwards[first] * outwards[second].conj()).real
    fits = (first % count != second % count) & (facing > _BEND) & (abs(step.imag) < _SIDESTEP)
    fits &= (step.real > -_DEEPEST_OVERLAP) & (taller < _SIZE_RATIO * np.minimum(heights[first], heights[second]))
    costs = abs(step.real) + 2 * abs(step.imag) + 10 * (1 - facing)
    order = np.flatnonzero(fits)[np.argsort(costs[fits], kind="stable")]
    owners, places = np.unique(first[order], return_index=True)
    best = np.full(2 * count, -1)
    best[owners] = second[order[places]]
    return np.where(best[best] == np.arange(2 * count), best, -1)
