"""Maps to words, for a model that also predicts each word's height and direction.

Its affinity map is each word's *core*: the word's box, less `CORE_INSET` of its height on every side. Its third map
holds four values in each block of 2x2 pixels, which `Cells` names.
"""

from typing import NamedTuple, Self

import numpy as np

from craft_sdk.decoding.footprints import Footprints
from craft_sdk.decoding.runs import Components, above
from craft_sdk.decoding.scores import word_scores
from craft_sdk.model_info import MAP_STRIDE, Settings
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array, ragged_range

CORE_INSET = 0.25
LEAST_CORE = 0.5  # the share of its length that a short word's core keeps
USUAL_HEIGHT = 12  # map pixels; heights are in octaves from this

_LEAST_AREA = 0.05  # squared heights: half of the narrowest letter's core
_CURVE_SLACK = 0.04  # heights: without this, a curved outline can shave the letters on its outer side
_LONG = 0.8  # a core this many heights long shows its own axis
_PAGE_VOTE = 0.8  # at the most, so that a word which is plainly upside down stays so
_CLEAR_PAGE = 0.12  # a page votes in full if the mean of its words' directions is this long
_FEW_WORDS = 5  # so many words have half a page's vote
_VAGUE = 0.7  # a short word whose direction is shorter than this takes the page's
_SNAP = 0.08  # heights: a word takes the page's direction if that moves its ends by less


class Cells(NamedTuple):
    """Views of the third map, each at a quarter of the canvas's size.

    Attributes:
        text: Near 1 inside a word, even one that is too small to make out.
        octaves: The word's height, as log2(height / `USUAL_HEIGHT`).
        cos, sin: Its reading direction. They are near 0 where the model cannot tell.
    """

    text: Array
    octaves: Array
    cos: Array
    sin: Array

    @classmethod
    def of(cls, plane: Array) -> Self:
        return cls(plane[::2, ::2], plane[::2, 1::2], plane[1::2, ::2], plane[1::2, 1::2])


def has_shapes(maps: Array) -> bool:
    return bool(maps.shape[2] > 2)


def decode_shapes(maps: Array, settings: Settings, scale: float = 1.0) -> Footprints:
    """Find the words in the (H, W, 3) maps of an image that was enlarged by `scale`."""
    cores = above(maps[..., 1], settings.link_threshold)
    owners, *columns = Components(cores).runs(cores)
    order = np.argsort(owners, kind="stable")
    owners, runs = owners[order], np.column_stack(columns)[order]
    lengths = runs[:, 2] - runs[:, 1]
    x, y = np.repeat(runs[:, 1], lengths) + ragged_range(lengths), np.repeat(runs[:, 0], lengths)
    heat_starts = np.cumsum(lengths) - lengths
    first_runs = np.flatnonzero(np.diff(owners, prepend=0))
    firsts = heat_starts[first_runs]
    areas = np.diff(firsts, append=len(x))

    def mean(values: Array) -> Array:
        result: Array = np.add.reduceat(values, firsts) / areas
        return result

    heat, core = maps[y, x, 0], maps[y, x, 1].clip(0, 1)
    text, octaves, cos, sin = (mean(plane[y // 2, x // 2].clip(-8, 8)) for plane in Cells.of(maps[..., 2]))
    heights = USUAL_HEIGHT * 2**octaves
    scores = word_scores(core, firsts, text, np.hypot(cos, sin), areas / heights**2, heights / min(maps.shape[:2]))
    is_word = (areas >= np.maximum(settings.min_area, _LEAST_AREA * heights**2)) & (scores >= settings.text_threshold)
    is_word &= np.maximum.reduceat(heat, firsts) > settings.low_text

    # Points and directions are complex numbers here, so that a product turns them.
    points, weights = x + 0.5 + 1j * (y + 0.5), core - 0.8 * settings.link_threshold
    middles = mean(points * weights) / mean(weights)
    points -= np.repeat(middles, areas)
    spreads = mean(points * points * weights) / mean(weights)
    directions = _directions(cos + 1j * sin, spreads, heights, areas * is_word)
    points *= np.repeat(directions.conj(), areas)
    back, front, top, bottom = (
        pick.reduceat(part, firsts) for part in (points.real, points.imag) for pick in (np.minimum, np.maximum)
    )
    quads = _word_quads(back, front, top, bottom, heights) * directions[:, None] + middles[:, None]
    quads = np.stack([quads.real, quads.imag], axis=-1)[is_word].astype(np.float32)

    run_counts = np.diff(first_runs, append=len(runs))
    return Footprints(
        geometry.start_at(quads, quads.sum(2).argmin(1)),
        scores[is_word].astype(np.float32),
        np.rint(2 * (CORE_INSET + _CURVE_SLACK) * heights[is_word] + 1).astype(np.int32),
        np.column_stack([runs, heat_starts])[np.repeat(is_word, run_counts)].astype(np.int32),
        np.concatenate([[0], np.cumsum(run_counts[is_word])]),
        heat,
        MAP_STRIDE / scale,
        np.angle(directions[is_word]),
    )


def _unit(vectors: Array) -> Array:
    result: Array = np.exp(1j * np.angle(vectors))
    return result


def _directions(predicted: Array, spreads: Array, heights: Array, votes: Array) -> Array:
    """Unit vectors. A long core's axis is more exact than the prediction, which then only says which way it runs."""
    if not votes.any():
        return _unit(predicted)
    # Many words, such as "NO", look much the same upside down, so the others on the page have a say.
    mean, count = (predicted * votes).sum() / votes.sum(), np.count_nonzero(votes)
    page = _unit(mean)
    vote = _PAGE_VOTE * min(abs(mean) / _CLEAR_PAGE, 1) * count / (count + _FEW_WORDS) * page
    # An L by T rectangle's spread is (L^2 - T^2) / 12.
    lengths = np.sqrt(12 * abs(spreads) + ((1 - 2 * CORE_INSET) * heights) ** 2)
    is_long = lengths > _LONG * heights
    axes = np.where(is_long, np.exp(0.5j * np.angle(spreads)), _unit(predicted))
    directions = np.where((axes * (predicted + vote).conj()).real < 0, -axes, axes)

    turns = np.angle(directions * page.conj())
    order = turns.argsort()
    weights = np.cumsum((votes * lengths)[order])
    usual = turns[order[np.searchsorted(weights, weights[-1] / 2)]]
    # A lone digit in a table could as well be part of a line that runs down.
    is_vague = ~is_long & (abs(predicted) < _VAGUE)
    is_near = abs(turns - usual) * lengths / 2 < _SNAP * heights
    return np.where(is_vague | is_near, page * np.exp(1j * usual), directions)


def _word_quads(back: Array, front: Array, top: Array, bottom: Array, heights: Array) -> Array:
    """(N, 4) complex corners in each word's own frame, from how far its core's pixels reach there."""
    inset = CORE_INSET * heights
    ends = 0.5 + np.minimum(inset, (front - back + 1) * (1 / LEAST_CORE - 1) / 2)
    back, front = back - ends, front + ends
    # The predicted height is the more exact, unless the core bends out of it.
    bends = bottom - top + 2 * inset > 1.15 * heights
    top, bottom = np.where(bends, top - inset - 0.5, -heights / 2), np.where(bends, bottom + inset + 0.5, heights / 2)
    return np.column_stack([back + 1j * top, front + 1j * top, front + 1j * bottom, back + 1j * bottom])
