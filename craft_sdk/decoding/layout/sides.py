"""Whether the rows on the two sides of a gutter are texts of their own, or the cells of one table."""

import numpy as np

from craft_sdk.support.arrays import Array

# In word heights:
PROSE_WIDTH = 7
_CLOSE_LINES = 1.7
_OUT_OF_STEP = 0.25
_FLUSH = 0.4  # edges that are nearer than this are lined up
_CELL_GAP = 0.4

_FULL, _FULL_SHARE = 0.75, 0.4  # a line this long, against the longest, is full; and so many lines of prose are
_STEP_SHARE = 0.35  # of the lines, out of step
_LONG_LIST = 15  # rows
_INDENTED_SHARE = 0.2
_LIKE_WIDTH = 1.5


def is_running_text(boxes: Array, rows: list[Array]) -> bool:
    """Many of its lines are about as long as the longest, and hold several words or a long one, as Chinese does."""
    starts, stops, heights = _extents(boxes, rows)
    lengths = stops - starts
    has_words = sum(map(len, rows)) >= 2.5 * len(rows) or np.median(lengths / heights) > 12
    return bool(has_words and np.mean(lengths > _FULL * lengths.max()) >= _FULL_SHARE and not _has_cells(boxes, rows))


def are_out_of_step(boxes: Array, left: list[Array], right: list[Array]) -> bool:
    """Whether few lines on one side are level with one on the other, as in two speech bubbles."""
    (own, heights), (other, _) = (_levels(boxes, rows) for rows in sorted((left, right), key=len))
    if max(np.quantile(np.diff(levels), 0.3) for levels in (own, other)) > _CLOSE_LINES * np.median(heights):
        return False  # a form's answers are seldom level with its questions
    offsets = abs(own - other[_nearest(own, other)]) / heights
    is_beside = offsets < 1
    return bool(is_beside.sum() >= 2 and np.mean(offsets[is_beside] > _OUT_OF_STEP) > _STEP_SHARE)


def are_indented_apart(boxes: Array, left: list[Array], right: list[Array]) -> bool:
    """Whether both are long lists of like width that indent different rows, as the columns of an index do."""
    if min(len(left), len(right)) < _LONG_LIST:
        return False
    widths, indents = [], []
    for rows in (left, right):
        starts, stops, heights = _extents(boxes, rows)
        edge, unit = np.quantile(starts, 0.1), np.median(heights)
        is_indented = starts > edge + _FLUSH * unit
        # A table's centred or right-aligned cells share no left edge.
        if not _INDENTED_SHARE < is_indented.mean() < 1 - 2 * _INDENTED_SHARE:
            return False
        widths.append((stops.max() - edge) / unit)
        indents.append(is_indented)
    beside = _nearest(_levels(boxes, left)[0], _levels(boxes, right)[0])
    differ = np.mean(indents[0] != indents[1][beside]) > _INDENTED_SHARE
    return bool(differ and min(widths) > PROSE_WIDTH and max(widths) < _LIKE_WIDTH * min(widths))


def _has_cells(boxes: Array, rows: list[Array]) -> bool:
    """Whether blank channels through every row cut them into mostly narrow strips."""
    own = boxes[np.concatenate(rows)]
    own = own[own[:, 0].argsort()]
    unit, reached = np.median(own[:, 3] - own[:, 1]), np.maximum.accumulate(own[:, 2])
    firsts = np.flatnonzero(np.append(np.inf, own[1:, 0] - reached[:-1]) > _CELL_GAP * unit)
    widths = np.maximum.reduceat(own[:, 2], firsts) - own[firsts, 0]
    return len(widths) > 1 and bool(np.mean(widths < PROSE_WIDTH * unit) > 0.5)


def _extents(boxes: Array, rows: list[Array]) -> tuple[Array, Array, Array]:
    """Where each row starts and stops, and its first word's height."""
    firsts, lasts = (boxes[[row[end] for row in rows]] for end in (0, -1))
    return firsts[:, 0], lasts[:, 2], firsts[:, 3] - firsts[:, 1]


def _levels(boxes: Array, rows: list[Array]) -> tuple[Array, Array]:
    """Each row's middle and its height."""
    counts = np.array([len(row) for row in rows])
    tops, bottoms = np.add.reduceat(boxes[np.concatenate(rows)][:, 1::2], np.cumsum(counts) - counts).T / counts
    return (tops + bottoms) / 2, bottoms - tops


def _nearest(own: Array, other: Array) -> Array:
    """For each of some levels, the index of the nearest of two or more others, which are in order."""
    after = np.searchsorted(other, own).clip(1, len(other) - 1)
    nearest: Array = after - (abs(own - other[after - 1]) < abs(own - other[after]))
    return nearest
