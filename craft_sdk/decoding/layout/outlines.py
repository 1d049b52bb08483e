"""The shapes of lines and blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from craft_sdk.decoding.layout.page import Layout, Line
from craft_sdk.decoding.layout.words import Words, to_points
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array

_WIDE_GAP = 1.3  # word heights; a line breaks here, as between a table's cells


@dataclass(frozen=True, eq=False)
class Groups:
    """Lines or blocks: the words of each, its rectangle, its direction in radians, and its band if it is curved."""

    members: Sequence[Array]
    quads: Array
    directions: Array
    curves: Sequence[Array | None]

    @classmethod
    def of_lines(cls, words: Words, layout: Layout) -> Self:
        return cls._of(words, [[piece] for block in layout.blocks for line in block for piece in _pieces(words, line)])

    @classmethod
    def of_blocks(cls, words: Words, layout: Layout) -> Self:
        return cls._of(words, layout.blocks)

    @classmethod
    def _of(cls, words: Words, groups: Sequence[list[Line]]) -> Self:
        directions, quads, curves = [], [], []
        everyone = [np.concatenate([line.words for line in lines]) for lines in groups]
        for members, lines in zip(everyone, groups, strict=True):
            frame = lines[0].frame
            bands = [words.band(word) for word in (frame.members if frame.is_arc else members).tolist()]
            direction = _own_direction(words, members, frame.direction) if len(lines) == 1 else frame.direction
            box = geometry.bounds(to_points(np.concatenate(bands).ravel() / direction))
            quads.append(to_points(geometry.box_to_quad(box) @ [1, 1j] * direction))
            directions.append(np.angle(direction))
            curves.append(_joined(bands) if frame.is_arc else None)
        corners = np.array(quads, np.float32).reshape(-1, 4, 2)
        corners = geometry.start_at(corners, corners.sum(2).argmin(1))
        return cls(everyone, corners, np.array(directions), curves)

    def curve(self, group: int) -> Array | None:
        return self.curves[group]

    def characters(self, group: int, band: Array) -> Array:
        return np.zeros((0, 4, 2), np.float32)


def _pieces(words: Words, line: Line) -> list[Line]:
    if line.frame.is_arc:
        return [line]
    left, top, right, bottom = words.boxes(line.words, line.frame.direction).T
    gaps = np.maximum(left[1:] - right[:-1], left[:-1] - right[1:])
    breaks = np.flatnonzero(gaps > _WIDE_GAP * np.median(bottom - top)) + 1
    return [Line(members, line.frame) for members in np.split(line.words, breaks)]


def _own_direction(words: Words, members: Array, direction: complex) -> complex:
    """In a photo, each line leans a little from its frame. A line in a scan keeps to it."""
    turns = np.angle((words.directions[members] / direction) ** 2) / 2
    length, height = words.lengths[members].sum(), words.heights[members].mean()
    weights = words.lengths[members] ** 3
    lean = float(turns @ weights / weights.sum())
    if len(members) > 2:
        middles = words.middles[members] / direction
        along = middles.real - middles.real.mean()
        lean = float(np.arctan2(along @ middles.imag, along @ along))
    return direction * np.exp(1j * lean) if abs(lean) * length > 0.4 * height and length > 2 * height else direction


def _joined(bands: list[Array]) -> Array:
    """One band through an arc's words. Neighbours share a cross-section, since they may overlap."""
    sections = [bands[0]]
    for band in bands[1:]:
        if abs(band[-1] - sections[-1][-1]).sum() < abs(band[0] - sections[-1][-1]).sum():
            band = band[::-1, ::-1]  # a word that was taken to run the other way
        sections[-1] = np.concatenate([sections[-1][:-1], (sections[-1][-1:] + band[:1]) / 2])
        sections.append(band[1:])
    return to_points(np.concatenate(sections))
