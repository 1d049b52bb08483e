"""Group words into lines, and put the lines in reading order."""

import numpy as np

from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array

# In word heights:
_GUTTER = 0.9  # the narrowest gap between columns
_PARAGRAPH_GAP = 1.5  # a blank this tall ends a run of columns
_PROSE_WIDTH = 7  # columns of prose are wider than this; a table's cells are read across
_MIN_COLUMN_LINES = 3


def group_lines(quads: Array) -> list[Array]:
    """The indices of each line's words, for (N, 4, 2) quads whose first edge runs along the text.

    The page is turned level, then cut recursively: into rows, and into columns wherever a gutter runs through
    several rows of prose.
    """
    if not len(quads):
        return []
    boxes = geometry.bounds(quads @ _levelling(quads).T)
    unit = float(np.median(boxes[:, 3] - boxes[:, 1])) + 1e-6
    lines: list[Array] = []
    blocks = [np.arange(len(quads))]
    while blocks:
        rows = _rows(boxes, blocks.pop())
        parts = _sections(boxes, rows, unit)
        if len(parts) == 1:
            lines += rows
        else:
            blocks += parts[::-1]
    return lines


def _levelling(quads: Array) -> Array:
    """The rotation that undoes the page's skew."""
    along = quads[:, 1] - quads[:, 0]
    angles = np.arctan2(along[:, 1], along[:, 0])
    order = angles.argsort()
    weights = np.cumsum(geometry.length(along)[order] ** 2)
    rough = angles[order[np.searchsorted(weights, weights[-1] / 2)]]
    # Small words' rectangles snap to the pixel grid, so take the nearby angle that best lines their centres up.
    centres = quads.mean(1)
    cell = max(float(np.median(geometry.thickness(quads))), 1) / 4
    candidates = rough + np.radians(sorted(np.arange(-5, 5.01, 0.1), key=abs) if len(quads) >= 8 else [0])

    def alignment(angle: float) -> float:
        depth = centres @ [-np.sin(angle), np.cos(angle)]
        counts = np.convolve(np.bincount(((depth - depth.min()) / cell).astype(int)), [1, 2, 1])
        return float(counts @ counts)

    best = max(candidates, key=alignment)
    return np.array([[np.cos(best), np.sin(best)], [-np.sin(best), np.cos(best)]])


def _rows(boxes: Array, words: Array) -> list[Array]:
    """Words whose middles are level with each other, top to bottom, each row from left to right."""
    middles, heights = boxes[words][:, 1::2].mean(1), boxes[words, 3] - boxes[words, 1]
    rows: list[list[int]] = []
    level = size = 0.0
    order = middles.argsort(kind="stable")
    for word, middle, height in zip(*(values[order].tolist() for values in (words, middles, heights)), strict=True):
        if not rows or middle - level > 0.5 * min(max(size, height), 1.3 * min(size, height)):
            rows.append([])
        rows[-1].append(word)
        level += (middle - level) / len(rows[-1])
        size += (height - size) / len(rows[-1])
    return [np.array(row)[boxes[row, 0].argsort(kind="stable")] for row in rows]


def _sections(boxes: Array, rows: list[Array], unit: float) -> list[Array]:
    """The block's words in parts to read one after the other: columns, and the plain rows round them."""
    parts: list[Array] = []
    plain = start = 0
    while start < len(rows):
        spans, stop = _covered(boxes[rows[start]][:, ::2], unit), start + 1
        while stop < len(rows):
            wider = _covered(np.concatenate([spans, boxes[rows[stop]][:, ::2]]), unit)
            gap = boxes[rows[stop], 1].min() - boxes[rows[stop - 1], 3].max()
            is_heading = len(spans) == 1 and gap > 0
            if len(wider) < 2 or is_heading or (gap > _PARAGRAPH_GAP * unit and len(_wide(wider, unit)) < 2):
                break
            spans, stop = wider, stop + 1
        words = np.concatenate(rows[start:stop])
        if columns := _prose_columns(boxes, words, spans, unit):
            parts += [np.concatenate(rows[plain:start])] if plain < start else []
            parts += columns
            plain = stop
        start = stop
    return parts + ([np.concatenate(rows[plain:])] if plain < len(rows) else [])


def _covered(spans: Array, unit: float) -> Array:
    """Merge (left, right) spans that no gutter separates."""
    spans = spans[spans[:, 0].argsort()]
    reach = np.maximum.accumulate(spans[:, 1])
    gutters = spans[1:, 0] - reach[:-1] > _GUTTER * unit
    return np.column_stack([spans[np.append(True, gutters), 0], reach[np.append(gutters, True)]])


def _wide(spans: Array, unit: float) -> Array:
    result: Array = spans[spans[:, 1] - spans[:, 0] > _PROSE_WIDTH * unit]
    return result


def _prose_columns(boxes: Array, words: Array, spans: Array, unit: float) -> list[Array]:
    wide = _wide(spans, unit)
    if len(wide) < 2 or 2 * len(wide) < len(spans):
        return []
    side = np.searchsorted(wide[1:, 0], boxes[words, 0], side="right")
    columns = [words[side == index] for index in range(len(wide))]
    line_counts = [len(_rows(boxes, column)) for column in columns]
    is_prose = all(len(column) >= 2.5 * count for column, count in zip(columns, line_counts, strict=True))
    return columns if is_prose and max(line_counts) >= _MIN_COLUMN_LINES and min(line_counts) > 1 else []
