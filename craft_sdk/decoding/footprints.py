"""What is kept of the maps: enough to draw outlines and split characters later, in a few bytes a text pixel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from craft_sdk.decoding.characters import DEEP_VALLEY, split_characters
from craft_sdk.decoding.outlines import curved_band, may_be_curved
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array, ragged_range

_SHALLOW_VALLEY = 0.04  # a model that finds words by their cores parts their characters less sharply


@dataclass(frozen=True, eq=False)
class Footprints:
    """The words of one pair of maps, in map pixels.

    Word i owns `runs[offsets[i]:offsets[i + 1]]`. A run is (row, first column, column past the end, start in `heat`).
    `directions` are the ways that the words read, in radians, from a model that predicts them.
    """

    map_quads: Array
    scores: Array
    growth: Array
    runs: Array
    offsets: Array
    heat: Array
    to_image: float
    directions: Array | None = None

    @property
    def quads(self) -> Array:
        return self.map_quads * np.float32(self.to_image)

    def curve(self, word: int) -> Array | None:
        """A curved word's band, in image pixels. None for a straight word."""
        if word in self._unfitted:
            band = curved_band(*self._pixels(word), self.map_quads[word], int(self.growth[word]))
            if band is not None:
                self._curves[word] = self._in_reading_order(word, band) * np.float32(self.to_image)
            self._unfitted.discard(word)
        return self._curves.get(word)

    @cached_property
    def _curves(self) -> dict[int, Array]:
        return {}

    @cached_property
    def _unfitted(self) -> set[int]:
        """The words that may be curved, and have not been asked for yet."""
        areas = np.add.reduceat(self.runs[:, 2] - self.runs[:, 1], self.offsets[:-1])
        return set(np.flatnonzero(may_be_curved(self.map_quads, areas, self.growth)).tolist())

    def _in_reading_order(self, word: int, band: Array) -> Array:
        if self.directions is None:
            return band
        heading = np.array([np.cos(self.directions[word]), np.sin(self.directions[word])])
        return band if (band[-1] - band[0]).sum(0) @ heading >= 0 else band[::-1, ::-1]

    @cached_property
    def axes(self) -> Array:
        """Each word's long axis in radians, from its pixels' moments; NaN where it is too round to have one.

        A small word's rectangle snaps to the pixel grid, so its sides say less about a slight tilt.
        """
        y, starts, stops = self.runs[:, :3].T.astype(np.float64)
        count, x = stops - starts, (starts + stops) / 2
        terms = np.array([np.ones_like(x), x, y, x * x + count**2 / 12, y * y + 1 / 12, x * y]) * count
        sums = np.add.reduceat(terms, self.offsets[:-1], axis=1)
        x, y, xx, yy, xy = sums[1:] / sums[0]
        xx, yy, xy = xx - x * x, yy - y * y, xy - x * y
        is_long = np.hypot(xx - yy, 2 * xy) > 0.6 * (xx + yy)
        axes: Array = np.where(is_long, np.arctan2(2 * xy, xx - yy) / 2, np.nan)
        return axes

    def characters(self, word: int, band: Array) -> Array:
        """The (K, 4, 2) character boxes of a word that fills `band`, in image pixels."""
        points, heat = self._pixels(word)
        low = points.min(0) - 1
        patch = np.zeros(tuple((points.max(0) - low + 2)[::-1]), np.float32)
        patch[points[:, 1] - low[1], points[:, 0] - low[0]] = heat
        strip = geometry.rectify(patch, band / self.to_image - low + 0.25, height=24)
        cuts = split_characters(strip, DEEP_VALLEY if self.directions is None else _SHALLOW_VALLEY)
        return geometry.cut_band(band, cuts if len(cuts) else np.array([0.0, 1.0]))

    def _pixels(self, word: int) -> tuple[Array, Array]:
        rows, starts, stops, heat_starts = self.runs[self.offsets[word] : self.offsets[word + 1]].T
        lengths = stops - starts
        steps = ragged_range(lengths)
        points = np.column_stack([np.repeat(starts, lengths) + steps, np.repeat(rows, lengths)])
        return points, self.heat[np.repeat(heat_starts, lengths) + steps]
