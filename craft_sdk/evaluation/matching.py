"""Which outlines overlap, and the counts that every protocol ends in."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
import shapely

from craft_sdk.support.arrays import Array


@dataclass(frozen=True)
class Tally:
    """Counts that add up over images. The rates are in percent."""

    labelled: int = 0
    detected: int = 0
    recalled: float = 0
    correct: float = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def precision(self) -> float:
        return 100 * self.correct / self.detected if self.detected else 0.0

    @property
    def recall(self) -> float:
        return 100 * self.recalled / self.labelled if self.labelled else 0.0

    @property
    def hmean(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall) if self.correct else 0.0

    @property
    def mistakes(self) -> float:
        return self.labelled - self.recalled + self.detected - self.correct


def is_upright_rectangle(polygon: Array) -> bool:
    edges = polygon - np.roll(polygon, 1, axis=0)
    return len(polygon) == 4 and bool((edges == 0).any(1).all())


def to_shapes(outlines: Sequence[Array] | Array) -> Array:
    """Shapely polygons. Self-crossing outlines are mended, and those under three points are empty."""
    shapes = np.array([shapely.Polygon(outline if len(outline) > 2 else None) for outline in outlines], object)
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken])
    return shapes


def overlaps(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """The pairs of shapes that overlap, sorted: indices in `first`, indices in `second`, and the shared areas."""
    rows, columns = shapely.STRtree(second).query(first)
    shared = shapely.area(shapely.intersection(first[rows], second[columns]))
    order = np.lexsort((columns, rows))
    order = order[shared[order] > 0]
    return rows[order], columns[order], shared[order]


def match(first: Array, second: Array, threshold: float = 0.5) -> dict[int, int]:
    """Pair shapes one to one, in order, where their IoU is above the threshold."""
    rows, columns, shared = overlaps(first, second)
    good = shared > threshold * (shapely.area(first[rows]) + shapely.area(second[columns]) - shared)
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for row, column in zip(rows[good].tolist(), columns[good].tolist(), strict=True):
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return pairs
