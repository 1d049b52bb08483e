"""The maps that `craft_sdk.decoding.shapes` reads: word cores, heights and directions, each with its loss weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from craft_export.training import raster
from craft_sdk.decoding.shapes import CORE_INSET, LEAST_CORE, USUAL_HEIGHT, Cells
from craft_sdk.model_info import MAP_STRIDE
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array

# In map pixels:
_LEAST_HEIGHT = 3.5  # smaller words are taught only as text, with their height
_UNREADABLE = 2.5  # and below this they have no core, or a pass from far away would take them for letters
_USUAL_AREA = 250  # a word of this area has weight 1

_RAMP = 0.16  # heights over which a core's edge fades
_MARGIN = 0.2  # heights round a word in which it sets the weights; this takes in the gaps between words
_END_WEIGHT = 1.4
_HEIGHT_WEIGHT = _DIRECTION_WEIGHT = 1.5
_OFF_BOUNDS = 1e-4  # the loss takes a target of exactly 0 or 1 as a bound, which heights and directions are not


@dataclass(frozen=True)
class WordShapes:
    """Words as quads whose first edge runs along the text: one for a straight word, and several for a curved one.

    Attributes:
        before, after: How much of the word lies before and after each quad, in lengths of that quad.
        directed: Whether the quad is known to run the way that the word reads.
    """

    quads: Array
    before: Array
    after: Array
    directed: Array

    @classmethod
    def of_bands(cls, bands: Sequence[Array], directed: Sequence[bool]) -> Self:
        counts = np.array([len(band) - 1 for band in bands], int)
        empty = np.zeros((0, 2, 2), np.float32)
        starts, stops = (np.concatenate([empty, *(band[part] for band in bands)]) for part in np.s_[:-1, 1:])
        quads = np.stack([starts[:, 0], stops[:, 0], stops[:, 1], starts[:, 1]], axis=1)
        lengths = geometry.length(raster.sides(quads)[0]).astype(np.float64) + 1e-3
        travelled = np.concatenate([[0], np.cumsum(lengths)])
        ends = np.cumsum(counts)
        before = travelled[:-1] - np.repeat(travelled[ends - counts], counts)
        after = np.repeat(travelled[ends], counts) - travelled[1:]
        return cls(quads, before / lengths, after / lengths, np.repeat(np.array(directed, bool), counts))


def draw_shapes(shapes: WordShapes, ignored: Sequence[Array], view: Array, size: int) -> tuple[Array, Array]:
    """The core map and the third map of a square crop, as (2, S/2, S/2), and their weights."""
    side = size // MAP_STRIDE
    to_map = (view / MAP_STRIDE - [[0, 0, 0.5], [0, 0, 0.5]]).astype(np.float32)  # from corners of pixels to centres
    weight = np.ones((side, side), np.float32)
    for polygon in ignored:
        outline = [np.rint(geometry.transform(polygon, to_map)).astype(np.int32)]
        cv2.polylines(cv2.fillPoly(weight, outline, 0), outline, True, 0, 2)
    core, text, octaves, cos, sin, sized, directed = np.zeros((7, side, side), np.float32)
    core_weight = weight.copy()

    quads = geometry.transform(shapes.quads, to_map)
    along, across = raster.sides(quads)
    lengths = geometry.length(along) + 1e-3
    heights = abs(geometry.cross(along, across)) / lengths
    middles, reach = quads.sum(1) / 4, abs(quads - quads.mean(1, keepdims=True)).max(1) + _MARGIN * heights[:, None] + 1
    shown = np.flatnonzero(((middles + reach > 0) & (middles - reach < side)).all(1) & (heights * lengths > 0.2))
    pixels = raster.pixels_near(quads[shown], middles[shown], reach[shown], side, side)
    owners = shown[pixels.quads]

    # How far each pixel lies inside its word's ends and sides, in heights.
    in_heights = lengths / (heights + 1e-3)
    whole = (shapes.before + 1 + shapes.after) * in_heights
    inside_ends = np.minimum(shapes.before[owners] + pixels.u, shapes.after[owners] + 1 - pixels.u) * in_heights[owners]
    inside_sides = 0.5 - abs(pixels.v - 0.5)
    is_near = np.minimum(inside_ends, inside_sides) > -_MARGIN - 0.5 / heights[owners]
    is_near &= ((pixels.u > -0.02) | (shapes.before[owners] == 0)) & ((pixels.u < 1.02) | (shapes.after[owners] == 0))
    places, owners, inside_ends, inside_sides = (a[is_near] for a in (pixels.places, owners, inside_ends, inside_sides))
    end_inset = np.minimum(CORE_INSET, whole * (1 - LEAST_CORE) / 2)
    depth = np.minimum(inside_ends - end_inset[owners], inside_sides - CORE_INSET).astype(np.float32)

    # Where words overlap, a pixel goes to the one whose core it is deepest in.
    deepest = np.full(side * side, -np.inf, np.float32)
    np.maximum.at(deepest, places, depth)
    wins = depth == deepest[places]
    places, owners, inside_ends, inside_sides, depth = (
        values[wins] for values in (places, owners, inside_ends, inside_sides, depth)
    )
    own_heights = heights[owners]
    inside = np.minimum(inside_ends, inside_sides) * own_heights
    # Scores count words, where a loss counts pixels.
    word_weights = np.sqrt(_USUAL_AREA / (whole * heights**2 + 1e-3)).clip(0.5, 2.5)[owners]
    is_legible = own_heights >= _LEAST_HEIGHT
    is_sure = is_legible | (own_heights < _UNREADABLE)
    core.flat[places] = (0.5 + depth / np.maximum(_RAMP, 1 / own_heights)).clip(0, 1) * is_legible
    core_weight.flat[places] = word_weights * np.where(inside_ends < 0.4, _END_WEIGHT, 1) * is_sure
    text.flat[places] = inside > -0.5
    weight.flat[places] = word_weights * ((inside_sides > 0.1) & (inside_ends > 0.1) | ~is_legible & (inside > -0.5))
    octaves.flat[places] = np.log2(own_heights / USUAL_HEIGHT)
    cos.flat[places], sin.flat[places] = (along / lengths[:, None])[owners].T
    sized.flat[places] = word_weights * ((depth > -0.1) | ~is_legible & (inside > -0.5))
    is_mirrored = np.linalg.det(view[:, :2]) < 0
    directed.flat[places] = (
        _DIRECTION_WEIGHT * word_weights * (depth > -0.1) * is_legible * shapes.directed[owners] * (not is_mirrored)
    )

    values = _packed(text, octaves + _OFF_BOUNDS, cos + _OFF_BOUNDS, sin + _OFF_BOUNDS)
    return np.stack([core, values]), np.stack(
        [core_weight, _packed(weight, _HEIGHT_WEIGHT * sized, directed, directed)]
    )


def _packed(*planes: Array) -> Array:
    packed = np.empty_like(planes[0])
    for cells, plane in zip(Cells.of(packed), planes, strict=True):
        cells[:] = plane[::2, ::2]
    return packed
