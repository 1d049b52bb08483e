"""Region, affinity and confidence maps from character boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from craft_export.networks.architectures import AffinityRule
from craft_export.training import raster
from craft_sdk.model_info import MAP_STRIDE
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array, ragged_range

_CORE = 2.707  # a Gaussian is above the decoder's 0.4 for this many sigmas
_REACH = 2.6  # sigmas drawn each way
_CORE_ALONG = 0.85  # the share of a box's length above 0.4: peaks stay apart, so that a watershed can count them
_MIN_CORE = 2.4  # map pixels; narrower Gaussians can fall between pixels and miss the decoder's 0.7
_RIBBON_FADE = 0.12  # the sigma of a ribbon's ends, as a share of the distance between two characters
_MIN_HEIGHT = 3.0  # map pixels; smaller text is not taught


def affinity_boxes(first: Array, second: Array, rule: AffinityRule = "any-direction") -> Array:
    """The box between each pair of neighbouring (N, 4, 2) characters. Its first edge runs from one to the other."""
    a, b = _triangle_centres(first), _triangle_centres(second)
    if rule == "paper":
        return np.stack([a[:, 0], b[:, 0], b[:, 2], a[:, 2]], axis=1)
    options = np.stack(
        [np.stack([a[:, i], b[:, j], b[:, j - 2], a[:, i - 2]], axis=1) for i in (0, 1) for j in range(4)], axis=1
    )
    edges = np.roll(options, -1, axis=2) - options
    turns = geometry.cross(edges, np.roll(edges, -1, axis=2))
    is_convex = (turns > 0).all(2) | (turns < 0).all(2)
    best: Array = options[np.arange(len(a)), (abs(geometry.signed_area(options)) * is_convex).argmax(1)]
    return best


def _triangle_centres(quads: Array) -> Array:
    """The centres of the top, right, bottom and left triangles between each quad's diagonals."""
    down, up = quads[:, 2] - quads[:, 0], quads[:, 3] - quads[:, 1]
    skew = geometry.cross(down, up)
    share = geometry.cross(quads[:, 1] - quads[:, 0], up) / np.where(skew == 0, np.inf, skew)
    crossing = quads[:, 0] + share.clip(0, 1)[:, None] * down
    centres: Array = (quads + np.roll(quads, -1, axis=1) + crossing[:, None]) / 3
    return centres


@dataclass(frozen=True)
class Blobs:
    """Every box that gets a Gaussian, each with its first edge along the text.

    `channels` is 0 for a character and 1 for a link. `ends` says if a box starts its word, and if it ends it.
    A `ribbon` link stays at its peak from one character's middle to the next, so a word's links form one ridge.
    """

    boxes: Array
    channels: Array
    ends: Array
    ribbon: bool

    @classmethod
    def of_words(cls, words: Sequence[Array], rule: AffinityRule = "any-direction", link_size: float = 1) -> Self:
        """From each word's (K, 4, 2) character boxes. `link_size` scales the links about their middles."""
        boxes = np.concatenate([np.zeros((0, 4, 2), np.float32), *words])
        counts = np.array([len(word) for word in words], int)
        place = ragged_range(counts)
        ends = np.column_stack([place == 0, place == np.repeat(counts, counts) - 1])
        linked = np.flatnonzero(~ends[:, 1])
        links = affinity_boxes(boxes[linked], boxes[linked + 1], rule)
        # The triangles' centres span two thirds of a character's height. Give links the whole of it.
        links += (links - links[:, ::-1]) / 4
        links += (link_size - 1) * (links - links.mean(1, keepdims=True))

        centres = boxes.mean(1)
        heading = np.zeros_like(centres)
        heading[linked + 1] = heading[linked] = centres[linked + 1] - centres[linked]
        boxes = geometry.heading_along(boxes, heading)
        channels = np.repeat([0, 1], [len(boxes), len(links)])
        ends = np.concatenate([ends, np.zeros((len(links), 2), bool)])
        return cls(np.concatenate([boxes, links]), channels, ends, rule == "ribbon")


def draw_targets(
    blobs: Blobs, unsure_areas: Sequence[tuple[Array, float]], matrix: Array, width: int, height: int
) -> Array:
    """The (H/2, W/2, 3) region, affinity and confidence maps of a canvas that `matrix` (2x3) maps the image onto.

    `unsure_areas` are polygons in which the confidence is below 1, with its value.
    """
    maps = np.zeros((3, height // MAP_STRIDE, width // MAP_STRIDE), np.float32)
    maps[2] = 1
    # The decoder reports map pixel i at 2i, and its dilation leans half a pixel right and down half the time.
    to_map = ((matrix - [[0, 0, 0.5], [0, 0, 0.5]]) / MAP_STRIDE).astype(np.float32)
    boxes = geometry.transform(blobs.boxes, to_map)
    centres = boxes.sum(1) / 4
    along, across = raster.sides(boxes)
    reach = abs(along) + abs(across)
    visible = ((centres + reach > 0) & (centres - reach < maps.shape[:0:-1])).all(1)
    visible &= abs(geometry.cross(along, across)) > 0.05
    tiny = visible & (blobs.channels == 0) & (np.maximum(geometry.length(along), geometry.length(across)) < _MIN_HEIGHT)

    outlines = [(geometry.transform(polygon, to_map), value) for polygon, value in unsure_areas]
    for polygon, value in [*sorted(outlines, key=lambda area: -area[1]), *((box, 0.0) for box in boxes[tiny])]:
        cv2.fillPoly(maps[2], [np.rint(polygon).astype(np.int32)], value)
    if visible.any():
        rows = np.flatnonzero(visible)
        shown = Blobs(boxes[rows], blobs.channels[rows], blobs.ends[rows], blobs.ribbon)
        _draw_gaussians(maps, shown, along[rows], across[rows])
    return maps.transpose(1, 2, 0)


def _cores(along: Array, across: Array, ends: Array) -> tuple[Array, Array]:
    """Each Gaussian's centre and sigmas, in shares of its box, such that the decoder's dilation restores the word.

    That dilation grows with the root of the text's height, so one fixed sigma cannot suit both small and large text.
    """
    length, height = geometry.length(along), geometry.length(across)
    direction = abs(along) / length[:, None]
    slant = direction.sum(1)
    gain = slant * np.sqrt(0.85 / direction.max(1))
    shorter = np.where(ends.all(1), np.minimum(length, height), height)  # a lone character is often taller than long
    growth = shorter - np.maximum((np.sqrt(gain**2 + shorter + 1 + slant / 2) - gain) ** 2, _MIN_CORE)
    core = height - growth
    trim = np.clip(growth / 2 / length - (1 - _CORE_ALONG) / 2, 0, 0.3)[:, None] * ends
    core_along = np.maximum(_CORE_ALONG * (1 - trim.sum(1)), _MIN_CORE / length)
    centre = np.column_stack([(1 + trim[:, 0] - trim[:, 1]) / 2, np.full(len(trim), 0.5)])
    return centre, np.column_stack([core_along, core / height]) / _CORE


def _draw_gaussians(maps: Array, blobs: Blobs, along: Array, across: Array) -> None:
    """Warp the isotropic template onto every box at once, each within its own rectangle, keeping the maximum."""
    _, height, width = maps.shape
    boxes, channels = blobs.boxes, blobs.channels
    centre, sigma = _cores(along, across, blobs.ends)
    is_ribbon = (channels == 1) & blobs.ribbon
    sigma[is_ribbon, 0] = _RIBBON_FADE
    plateau = (is_ribbon * 0.5 / _RIBBON_FADE).astype(np.float32)  # in sigmas, each way
    middle = boxes.sum(1) / 4 + (centre[:, :1] - 0.5) * along
    reach = _REACH * np.hypot(sigma[:, :1] * along, sigma[:, 1:] * across) + is_ribbon[:, None] * abs(along) / 2
    pixels = raster.pixels_near(boxes, middle, reach, width, height)
    own = pixels.quads
    centre_u, sigma_u, sigma_v = (values.astype(np.float32)[own] for values in (centre[:, 0], *sigma.T))
    u, v = np.maximum(abs(pixels.u - centre_u) / sigma_u - plateau[own], 0), (pixels.v - 0.5) / sigma_v
    values = np.exp(-0.5 * np.minimum(u * u + v * v, 60))
    np.maximum.at(maps.reshape(-1), pixels.places + (channels * height * width)[own], values)
