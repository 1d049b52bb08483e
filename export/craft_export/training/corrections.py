"""Where a crop's labels disagree with the words in a model's maps."""

from collections.abc import Sequence

import numpy as np
import shapely

from craft_sdk.decoding.masks import fill_outlines
from craft_sdk.decoding.words import decode_words
from craft_sdk.detections import Detections
from craft_sdk.evaluation.datasets import Label
from craft_sdk.evaluation.matching import match, overlaps, to_shapes
from craft_sdk.model_info import MAP_STRIDE, Settings
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array

_RIGHT = 0.65  # IoU. Scores ask for 0.5, but a word that only just passes here would fail on another image
_MARGIN = 0.3  # of a wrong word's height
_CUT_OFF = 0.25  # a word with less than this share in the crop is not judged


def labels_in_view(labels: Sequence[Label], view: Array, size: int) -> list[Label]:
    """The labels that reach into a crop."""
    bounds = np.reshape([geometry.bounds(geometry.transform(label.polygon, view)) for label in labels], (-1, 4))
    is_shown = (bounds[:, :2] < size).all(1) & (bounds[:, 2:] > 0).all(1)
    return [labels[index] for index in np.flatnonzero(is_shown).tolist()]


def wrong_places(maps: Array, labels: Sequence[Label], settings: Settings) -> Array:
    """A mask, as large as the maps, of the words that they miss, split, merge or invent."""
    side = len(maps)
    frame = shapely.box(0, 0, side * MAP_STRIDE, side * MAP_STRIDE)
    found = Detections.from_footprints(decode_words(maps, settings), side * MAP_STRIDE, side * MAP_STRIDE).polygons
    taught = [label.polygon for label in labels if not label.ignore]
    whole, ignored = to_shapes(taught), to_shapes([label.polygon for label in labels if label.ignore])
    truth, shapes = shapely.intersection(whole, frame), shapely.intersection(to_shapes(found), frame)
    pairs = match(truth, shapes, _RIGHT)

    slivers = np.flatnonzero(shapely.area(truth) <= _CUT_OFF * shapely.area(whole)).tolist()
    rows, _, shared = overlaps(shapes, np.concatenate([ignored, truth[slivers]]))
    excused = rows[shared > 0.5 * shapely.area(shapes[rows])].tolist()
    wrong = [taught[row] for row in set(range(len(taught))) - {*pairs, *slivers}]
    wrong += [found[row] for row in set(range(len(found))) - {*pairs.values(), *excused}]
    return _filled(wrong, _MARGIN, side) & ~_filled([taught[row] for row in pairs], 0, side)


def _filled(outlines: list[Array], margin: float, side: int) -> Array:
    outlines = [outline / MAP_STRIDE for outline in outlines if len(outline) > 2]
    heights = np.array([np.ptp(outline, axis=0).min() for outline in outlines])
    return fill_outlines(outlines, margin * heights, side, side).view(bool)
