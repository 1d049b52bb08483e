"""Join the words that were found at different scales."""

import numpy as np

from craft_sdk.detections import Detections
from craft_sdk.passes.canvas import Window
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array

# What shows that the words inside a coarse one are lines of print, and not its pieces:
_SURE = 0.75
_WORD_SHAPED = 1.8  # length over height
_SMALLER = 0.65  # of its height
_LEGIBLE = 1.6  # or of the least height: up to this, the fine pass is the better at parting words
_COVER = 0.2  # of its area

# What shows that a word inside a coarse one is a caption, which stays beside it:
_VERY_SURE = 0.85
_CAPTION = 0.25  # of its height

_SURER = 0.08  # fine words that all score this much more than a coarse one are kept

# What shows that a fine word is the whole of a coarse one:
_WHOLE = 0.65  # of its length
_NOT_HUGE = 2.0  # of the least height: a larger fine word may be only a strip of it

_RIM = 32  # canvas pixels along a window's edge, where the network lacks context


def add_large_words(fine: Detections, coarse: Detections, least_height: float, keep_whole: bool = False) -> Detections:
    """`fine`, with each coarse word over `least_height` in place of its pieces.

    With `keep_whole`, a fine word that is nearly as long stays. That suits a model which predicts each word's height,
    and does so better from near by.
    """
    coarse = coarse[geometry.thickness(coarse.quads) > least_height]
    if not len(coarse):
        return fine
    middles, coarse_middles = _middles(fine), _middles(coarse)
    areas, fine_heights = geometry.signed_area(fine.quads), geometry.thickness(fine.quads)
    coarse_areas, heights = geometry.signed_area(coarse.quads), geometry.thickness(coarse.quads)
    is_print = (fine.scores >= _SURE) & (areas > _WORD_SHAPED * fine_heights**2)
    kept, replaced = [], np.zeros(len(fine), bool)
    for row in range(len(coarse)):
        inside = geometry.contains(coarse.polygons[row], middles)
        bigger = np.flatnonzero(~inside & (areas > coarse_areas[row])).tolist()
        if any(geometry.contains(fine.polygons[other], coarse_middles[row : row + 1])[0] for other in bigger):
            continue  # only a piece of a word that a finer pass has whole
        is_whole = areas * heights[row] > _WHOLE * coarse_areas[row] * fine_heights
        if keep_whole and (inside & is_whole & (fine_heights < _NOT_HUGE * least_height)).any():
            continue
        lines = inside & is_print & (fine_heights < max(_SMALLER * heights[row], _LEGIBLE * least_height))
        if lines.sum() >= 2 and areas[lines].sum() > _COVER * coarse_areas[row]:
            continue  # from afar, a paragraph looks like a letter, and a line like a word
        if inside.any() and fine.scores[inside].min() > coarse.scores[row] + _SURER:
            continue
        kept.append(row)
        replaced |= inside & ~(is_print & (fine.scores >= _VERY_SURE) & (fine_heights < _CAPTION * heights[row]))
    return coarse[np.array(kept, int)].joined(fine[~replaced])


def words_beyond(words: Detections, windows: list[Window], scale: float) -> Array:
    """Which words are not well inside any window of the canvas at `scale`."""
    size = np.array([words.width, words.height]) * scale - 1
    low, high = (words.xyxy[:, :2] * scale - _RIM).clip(0), np.minimum(words.xyxy[:, 2:] * scale + _RIM, size)
    is_beyond = np.ones(len(words), bool)
    for rows, columns in windows:
        is_beyond &= (low < [columns.start, rows.start]).any(1) | (high > [columns.stop, rows.stop]).any(1)
    return is_beyond


def patch_in(fine: Detections, kept: Detections) -> Detections:
    """`kept`, and the words of `fine` that are not copies or pieces of those."""
    import shapely

    pieces, _ = shapely.STRtree(shapely.polygons(kept.quads)).query(shapely.points(_middles(fine)), "within")
    return kept.joined(fine[np.delete(np.arange(len(fine)), pieces)])


def _middles(words: Detections) -> Array:
    """A point on each word: the centre of a curved word's quad may be beside it."""
    middles: Array = words.quads.mean(1)
    for row, outline in enumerate(words.polygons):
        if len(outline) > 4:
            middles[row] = geometry.outline_to_band(outline)[len(outline) // 4].mean(0)
    return middles
