"""Maps to word quads, by the CRAFT authors' rule, computed on runs of pixels instead of whole maps."""

from itertools import pairwise

import cv2
import numpy as np

from craft_sdk.decoding.footprints import Footprints
from craft_sdk.decoding.runs import Components, above
from craft_sdk.decoding.shapes import decode_shapes, has_shapes
from craft_sdk.model_info import MAP_STRIDE, Settings
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array


def decode_words(maps: Array, settings: Settings, scale: float = 1.0) -> Footprints:
    """Find the words in the (H, W, C) maps of an image that was enlarged by `scale`."""
    if has_shapes(maps):
        return decode_shapes(maps, settings, scale)
    height, width = maps.shape[:2]
    text = above(maps[..., 0], settings.low_text)
    linked = above(maps[..., 1], settings.link_threshold)
    linked |= text
    components = Components(linked)
    count = components.count
    area, growth = _area_and_growth(*components.runs(linked), count)

    owners, rows, starts, stops = components.runs(text)
    lengths = stops - starts
    heat_starts = np.cumsum(lengths) - lengths
    pixels = np.repeat(rows * width + starts - heat_starts, lengths) + np.arange(lengths.sum())
    heat = maps.reshape(-1)[2 * pixels]
    peaks = np.full(count, -np.inf, np.float32)
    np.maximum.at(peaks, owners, np.maximum.reduceat(heat, heat_starts))

    is_word = (area >= settings.min_area) & (peaks >= np.float32(settings.text_threshold))
    order = np.flatnonzero(is_word[owners])
    order = order[np.argsort(owners[order], kind="stable")]
    runs = np.column_stack([rows, starts, stops, heat_starts])[order].astype(np.int32)
    offsets = np.concatenate([[0], np.cumsum(np.bincount(owners, minlength=count)[is_word])])
    quads = _grown_rectangles(runs, offsets, growth[is_word], width, height)
    return Footprints(quads, peaks[is_word].clip(0, 1), growth[is_word], runs, offsets, heat, MAP_STRIDE / scale)


def _area_and_growth(owners: Array, rows: Array, starts: Array, stops: Array, count: int) -> tuple[Array, Array]:
    area = np.bincount(owners, stops - starts, count)
    sides = []
    for first, past in ((starts, stops), (rows, rows + 1)):
        low, high = np.full(count, 2**30), np.zeros(count, np.int64)
        np.minimum.at(low, owners, first)
        np.maximum.at(high, owners, past)
        sides.append(np.maximum(high - low, 1))
    return area, (np.sqrt(area * np.minimum(*sides) / (sides[0] * sides[1])) * 2).astype(np.int32)


def _grown_rectangles(runs: Array, offsets: Array, growth: Array, width: int, height: int) -> Array:
    """A square dilation turns each run into a box, and only those boxes' corners can touch the rectangle."""
    if not len(growth):
        return np.zeros((0, 4, 2), np.float32)
    grown = np.repeat(growth, np.diff(offsets))
    before, after = grown // 2, (grown + 1) // 2
    left, top = np.maximum(runs[:, 1] - before, 0), np.maximum(runs[:, 0] - before, 0)
    right, bottom = np.minimum(runs[:, 2] - 1 + after, width - 1), np.minimum(runs[:, 0] + after, height - 1)
    corners = np.column_stack([left, top, right, top, right, bottom, left, bottom]).reshape(-1, 2)
    spans = pairwise((4 * offsets).tolist())
    quads = np.array([cv2.boxPoints(cv2.minAreaRect(corners[start:stop])) for start, stop in spans])

    sides = geometry.length(quads[:, 1:3] - quads[:, :2])
    is_square = abs(1 - sides.max(1) / (sides.min(1) + 1e-5)) <= 0.1
    low = [np.minimum.reduceat(edge, offsets[:-1]) for edge in (left, top)]
    high = [np.maximum.reduceat(edge, offsets[:-1]) for edge in (right, bottom)]
    quads[is_square] = geometry.box_to_quad(np.column_stack(low + high)[is_square])
    return geometry.start_at(quads, quads.sum(2).argmin(1))
