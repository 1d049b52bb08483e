"""Draw on many quads at once: list the pixels round each, with their places in the quad's own frame."""

from typing import NamedTuple

import numpy as np

from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array, ragged_range


class Pixels(NamedTuple):
    """For each pixel: its index in the flattened map, its quad, and where it lies along (u) and across (v) that."""

    places: Array
    quads: Array
    u: Array
    v: Array


def sides(quads: Array) -> tuple[Array, Array]:
    """The mean vector along each quad's first edge, and the one across it."""
    along = (quads[:, 1] + quads[:, 2] - quads[:, 0] - quads[:, 3]) / 2
    across = (quads[:, 2] + quads[:, 3] - quads[:, 0] - quads[:, 1]) / 2
    return along, across


def pixels_near(quads: Array, middles: Array, reach: Array, width: int, height: int) -> Pixels:
    """The pixels within (x, y) `reach` of each middle. Inside a quad, u and v run from 0 to 1."""
    low = np.clip(np.ceil(middles - reach), 0, (width, height)).astype(int)
    size = np.clip(np.floor(middles + reach) + 1, 0, (width, height)).astype(int) - low
    warp = _to_unit_square(quads - low[:, None])
    row_quad, y = np.repeat(np.arange(len(quads)), size[:, 1]), ragged_range(size[:, 1])
    lengths = size[row_quad, 0]
    steps = ragged_range(lengths)
    slopes = warp[row_quad, :, 0].T.astype(np.float32)
    starts = (warp[row_quad, :, 1] * y[:, None] + warp[row_quad, :, 2]).T.astype(np.float32)
    u, v, w = np.repeat(slopes, lengths, axis=1) * steps.astype(np.float32) + np.repeat(starts, lengths, axis=1)
    w[w == 0] = 1e-6
    row_starts = (low[row_quad, 1] + y) * width + low[row_quad, 0]
    return Pixels(np.repeat(row_starts, lengths) + steps, np.repeat(row_quad, lengths), u / w, v / w)


def _to_unit_square(quads: Array) -> Array:
    """The (N, 3, 3) perspective transforms from quads to the unit square."""
    p0, p1, p2, p3 = quads.astype(np.float64).transpose(1, 0, 2)
    bend, right, bottom = p0 - p1 + p2 - p3, p1 - p2, p3 - p2
    skew = geometry.cross(right, bottom)
    skew[skew == 0] = np.inf
    # A nearly triangular box would put the horizon inside what is drawn on it.
    g, h = (np.clip(value / skew, -0.4, 0.7) for value in (geometry.cross(bend, bottom), geometry.cross(right, bend)))
    columns = [(p1 - p0 + g[:, None] * p1, g), (p3 - p0 + h[:, None] * p3, h), (p0, np.ones(len(g)))]
    a, b, c = (np.column_stack(column) for column in columns)
    return np.stack([np.cross(b, c), np.cross(c, a), np.cross(a, b)], axis=1)  # the inverse, up to scale
