"""What layout needs to know of each word."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array


def to_complex(points: Array) -> Array:
    result: Array = points[..., 0] + 1j * points[..., 1].astype(np.float64)
    return result


def to_points(values: Array) -> Array:
    return np.stack([values.real, values.imag], axis=-1).astype(np.float32)


@dataclass(frozen=True)
class Words:
    """Each word as a rectangle that is turned along its text.

    Attributes:
        directions: Unit vectors.
        curves: The band of each curved word.
        is_directed: The model saw which way each word reads. Otherwise a direction is only a word's long axis, and
            that of a short word says nothing.
    """

    middles: Array
    directions: Array
    lengths: Array
    heights: Array
    curves: Mapping[int, Array]
    is_directed: bool

    @classmethod
    def of(
        cls,
        quads: Array,
        degrees: Array | None = None,
        curves: Mapping[int, Array] | None = None,
        directed: bool = False,
    ) -> Self:
        """From (N, 4, 2) quads whose first edge runs along the text, and more exact angles if there are any."""
        along = to_complex(quads[:, 1] - quads[:, 0])
        heights = geometry.length(quads[:, 3] - quads[:, 0]).astype(np.float64)
        for word, band in (curves or {}).items():
            heights[word] = geometry.band_size(band)[1]
        directions = np.exp(1j * (np.angle(along) if degrees is None else np.radians(degrees)))
        return cls(to_complex(quads.mean(1)), directions, abs(along) + 1e-3, heights + 1e-3, curves or {}, directed)

    @cached_property
    def spines(self) -> Array:
        """(N, 3) points along each word: its start, its middle and its finish."""
        spines: Array = self.middles[:, None] + np.outer(self.directions * self.lengths, [-0.5, 0, 0.5])
        for word, band in self.curves.items():
            spines[word] = to_complex(band[[0, len(band) // 2, -1]].mean(1))
        return spines

    def band(self, word: int) -> Array:
        """A word's (K, 2) complex cross-sections."""
        if word in self.curves:
            return to_complex(self.curves[word])
        corners = np.array([[-0.5], [0.5]]) * self.lengths[word] + np.array([-0.5j, 0.5j]) * self.heights[word]
        result: Array = self.middles[word] + corners * self.directions[word]
        return result

    def boxes(self, members: Array, direction: complex) -> Array:
        """Some words' (N, 4) xyxy boxes, once the page is turned so that `direction` runs to the right."""
        middles = self.middles[members] / direction
        turns = self.directions[members] / direction
        is_along = abs(turns.real) > abs(turns.imag)
        lengths, heights = self.lengths[members], self.heights[members]
        halves = np.where(is_along, lengths + 1j * heights, heights + 1j * lengths) / 2
        low, high = middles - halves, middles + halves
        return np.column_stack([low.real, low.imag, high.real, high.imag])
