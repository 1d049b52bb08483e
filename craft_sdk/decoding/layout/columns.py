"""Cut level text into columns and rows. Columns of prose are read one after the other, and tables across."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from craft_sdk.decoding.layout.margins import split_at_notes
from craft_sdk.decoding.layout.sides import PROSE_WIDTH, are_indented_apart, are_out_of_step, is_running_text
from craft_sdk.support.arrays import Array

# In word heights:
_MARGIN = 0.15  # round a word's ink
_GUTTER = 1.2
_NARROW_GUTTER = 0.65  # is enough where it runs through many rows
_HEADER_GAP = 1.0

_LIKE_WIDTH = 2.5  # the widest column of prose over the narrowest, at the most
_MANY_ROWS = 7
_CELLS = 8  # to a word height, in a row's mask
_MOST_TRIES = 12  # a table has many gutters, and none of them parts it


class _Gutter(NamedTuple):
    """A blank channel, as a mask of cells, through rows `start` to `stop`."""

    start: int
    stop: int
    cells: int


def split_columns(boxes: Array) -> list[list[Array]]:
    """The columns of (N, 4) xyxy boxes, in reading order. Each is a list of rows, and each row its words' indices."""
    columns, waiting = [], [np.arange(len(boxes))]
    while waiting:
        rows = _rows(boxes, waiting.pop())
        if parts := split_at_notes(boxes, rows) or _split(boxes, rows):
            waiting += parts[::-1]
        else:
            columns.append(rows)
    return columns


def _rows(boxes: Array, words: Array) -> list[Array]:
    """Words whose middles are level with each other, top to bottom, each row from left to right."""
    middles, heights = (boxes[words, 1] + boxes[words, 3]) / 2, boxes[words, 3] - boxes[words, 1]
    order = middles.argsort(kind="stable")
    numbers, level, size, count, number = [], 0.0, 0.0, 0, -1
    for middle, height in zip(middles[order].tolist(), heights[order].tolist(), strict=True):
        if not count or middle - level > 0.5 * min(max(size, height), 1.3 * min(size, height)):
            count, number = 0, number + 1
        count += 1
        level += (middle - level) / count
        size += (height - size) / count
        numbers.append(number)
    ordered = words[order][np.lexsort((boxes[words[order], 0], numbers))]
    return np.split(ordered, np.flatnonzero(np.diff(numbers)) + 1)


def _split(boxes: Array, rows: list[Array]) -> list[Array]:
    """The words above, in and below each set of side-by-side columns; or nothing, if there are no columns."""
    if len(rows) < 3:
        return []
    words = np.concatenate(rows)
    unit = float(np.median(boxes[words, 3] - boxes[words, 1]))
    edges = (boxes[words][:, ::2] - boxes[words, 0].min()) * _CELLS / unit
    edges += np.array([1, -1]) * np.minimum(_MARGIN * _CELLS, np.diff(edges) / 4)
    firsts, pasts = edges[:, 0].astype(int), edges[:, 1].astype(int) + 1
    # Python's integers make quick masks of any width.
    own_masks = iter([(1 << past) - (1 << first) for first, past in zip(firsts.tolist(), pasts.tolist(), strict=True)])
    masks = [_union([next(own_masks) for _ in range(len(row))]) for row in rows]
    starts = np.cumsum([0, *map(len, rows)])
    gaps = (
        np.minimum.reduceat(boxes[words, 1], starts[:-1])[1:] - np.maximum.reduceat(boxes[words, 3], starts[:-1])[:-1]
    )

    found, is_free, misses = {}, np.ones(len(rows), bool), 0
    for gutter in sorted(_gutters(masks), key=lambda gutter: gutter.start - gutter.stop):
        start, stop = _without_headers(gutter, gaps > _HEADER_GAP * unit)
        if not is_free[start:stop].all():
            continue
        inside = slice(starts[start], starts[stop])
        spans = _spans(_union(masks[start:stop]), _NARROW_GUTTER if stop - start >= _MANY_ROWS else _GUTTER)
        if columns := _side_by_side(boxes, words[inside], firsts[inside], spans, gutter.cells.bit_length()):
            found[start], is_free[start:stop] = (stop, columns), False
        elif (misses := misses + 1) >= _MOST_TRIES + len(rows) // 4:
            break
    parts, done = [], 0
    for start, (stop, columns) in sorted(found.items()):
        parts += [words[starts[done] : starts[start]], *columns]
        done = stop
    return [part for part in (*parts, words[starts[done] :]) if len(part)] if found else []


def _union(masks: list[int]) -> int:
    union = 0
    for mask in masks:
        union |= mask
    return union


def _spans(mask: int, least_gap: float) -> list[tuple[int, int]]:
    """The first cell, and the one past the last, of each stretch of a mask that has no gap of so many heights."""
    stretches = re.finditer(f"1(?:0{{0,{round(least_gap * _CELLS) - 1}}}1)*", f"{mask:b}"[::-1])
    return [stretch.span() for stretch in stretches]


def _is_wide(cells: int) -> bool:
    for _ in range(round(_NARROW_GUTTER * _CELLS) - 1):
        cells &= cells >> 1
    return bool(cells)


def _gutters(masks: list[int]) -> list[_Gutter]:
    """Each blank channel with text on both sides that runs through three rows or more, as far as it goes."""
    gutters: list[_Gutter] = []
    for row, mask in enumerate(masks[:-1]):
        # Two rows at once, since the lines of two columns need not be level with each other.
        spans = _spans(mask | masks[row + 1], _NARROW_GUTTER)
        open_cells = _union([gutter.cells for gutter in gutters[-200:] if gutter.stop > row + 1]) if spans[1:] else 0
        for (_, first), (past, _) in pairwise(spans):
            if (cells := (1 << past) - (1 << first)) & open_cells:
                continue
            start, stop = row, row + 2
            while stop < len(masks) and _is_wide(cells & ~masks[stop]):
                cells, stop = cells & ~masks[stop], stop + 1
            while start and _is_wide(cells & ~masks[start - 1]):
                cells, start = cells & ~masks[start - 1], start - 1
            if stop - start >= 3:
                gutters.append(_Gutter(start, stop, cells))
    return gutters


def _without_headers(gutter: _Gutter, is_gap_below: Array) -> tuple[int, int]:
    """A row or two that stand apart, above or below the columns, belong to neither."""
    start, stop = gutter.start, gutter.stop
    start = max((row + 1 for row in (start, start + 1) if row + 3 < stop and is_gap_below[row]), default=start)
    return start, min((row for row in (stop - 2, stop - 1) if row - 3 >= start and is_gap_below[row - 1]), default=stop)


def _side_by_side(boxes: Array, words: Array, firsts: Array, spans: list[tuple[int, int]], cut: int) -> list[Array]:
    """The words on each side of the cell `cut`, if they are texts of their own and not the cells of a table."""
    left, right = words[firsts < cut], words[firsts >= cut]
    if not (len(left) > 1 and len(right) > 1):
        return []
    sides = _rows(boxes, left), _rows(boxes, right)
    if min(map(len, sides)) < 2:
        return []
    wide = [(first, past) for first, past in spans if past - first > PROSE_WIDTH * _CELLS]
    is_prose = 2 * len(wide) >= len(spans) and len(wide) > 1 and wide[0][0] < cut <= wide[-1][0] + 1
    if is_prose:
        widths = [past - first for first, past in wide]
        is_prose = max(widths) < _LIKE_WIDTH * min(widths) and all(is_running_text(boxes, rows) for rows in sides)
    return [left, right] if is_prose or are_out_of_step(boxes, *sides) or are_indented_apart(boxes, *sides) else []
