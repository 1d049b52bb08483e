"""Maps to word quads, by the CRAFT authors' rule, computed on runs of pixels instead of whole maps."""

from itertools import pairwise

import cv2
import numpy as np

from craft_sdk.decoding.footprints import Footprints
from craft_sdk.model_info import MAP_STRIDE, Settings
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array


def decode_words(maps: Array, settings: Settings, scale: float = 1.0) -> Footprints:
    """Find the words in (H, W, 2) region and affinity maps of an image that was enlarged by `scale`."""
    height, width = maps.shape[:2]
    # A blank column ends each row, so that no run wraps round to the next.
    text = np.zeros((height, width + 1), bool)
    linked = np.zeros_like(text)
    np.greater(maps[..., 0], np.float32(settings.low_text), out=text[:, :width])
    np.greater(maps[..., 1], np.float32(settings.link_threshold), out=linked[:, :width])
    linked |= text
    # Blank rows cost time to label, and one is enough to keep components apart.
    filled = np.asarray(linked.any(axis=1))
    filled[1:] |= filled[:-1].copy()
    filled[0] = True
    kept_rows = np.flatnonzero(filled)
    text, linked = text[kept_rows], linked[kept_rows]
    count, labelled = cv2.connectedComponents(linked.view(np.uint8), connectivity=4)
    components = np.asarray(labelled, np.int32)

    rows, starts, stops = _runs(linked)
    area, growth = _area_and_growth(components[rows, starts], kept_rows[rows], starts, stops, count)

    rows, starts, stops = _runs(text)
    owners, rows, lengths = components[rows, starts], kept_rows[rows], stops - starts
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


def _runs(mask: Array) -> tuple[Array, Array, Array]:
    """The row, first column and column past the end of each run, in a mask whose last column is blank."""
    flat = mask.reshape(-1)
    changes = np.flatnonzero(flat[1:] != flat[:-1]) + 1
    if flat[0]:
        changes = np.concatenate([[0], changes])
    rows, starts = np.divmod(changes[::2], mask.shape[1])
    return rows, starts, starts + changes[1::2] - changes[::2]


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
