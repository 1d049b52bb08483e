"""Fit a band that follows a curved word."""

from collections.abc import Callable

import numpy as np

from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array

_SECTIONS = 7
_MAX_POINTS = 600
_FULL = 0.58  # a straight word's text pixels cover more of its rectangle than this
_LONG = 1.6
_TIGHTER = 0.85  # a band replaces the quad only where its area is below this share


def may_be_curved(quads: Array, areas: Array, growth: Array) -> Array:
    """A quick test that clears most straight words."""
    sides = geometry.length(quads[:, 1:3] - quads[:, :2]) - growth[:, None] + 1
    result: Array = (areas < _FULL * sides.prod(1)) & (sides.min(1) >= 9) & (sides.max(1) >= 16)
    return result


def curved_band(points: Array, heat: Array, quad: Array, growth: int) -> Array | None:
    """The band round a word's (N, 2) text pixels, or None where its quad fits about as well."""
    step = len(points) // _MAX_POINTS + 1
    points, weights = points[::step].astype(np.float64), heat[::step].astype(np.float64) ** 2
    edges = quad[1:3] - quad[:2]
    along = edges[geometry.length(edges).argmax()].astype(np.float64)
    along *= (1 if along[0] >= 0 else -1) / geometry.length(along)
    axes = np.array([along, [-along[1], along[0]]])
    origin = points.mean(0)
    u, v = axes @ (points - origin).T

    bands = [_fit_band(u, v, weights, growth, lambda a, b: np.stack([a, b], axis=-1))]
    if (arc := _arc_band(u, v, weights, growth, bands[0].mean(1))) is not None:
        bands.append(arc)
    areas = [np.prod(geometry.band_size(band)) for band in bands]
    if min(areas) > _TIGHTER * geometry.signed_area(quad):
        return None
    band: Array = (bands[int(np.argmin(areas))] @ axes + origin + 0.5).astype(np.float32)
    return band


def _arc_band(u: Array, v: Array, weights: Array, growth: int, middle: Array) -> Array | None:
    """Fit in polar coordinates, which follow a half circle where a polynomial cannot."""
    centre = middle.mean(0)
    for x, y in (middle.T, (u, v)):  # the middle line shows if there is an arc; the pixels then place it
        fitted = np.linalg.lstsq(np.column_stack([2 * x, 2 * y, np.ones_like(x)]), x * x + y * y)[0][:2]
        if geometry.length(fitted) > np.ptp(u):
            return None
        if x is not u or geometry.length(fitted - centre) < 0.5 * geometry.length(centre):
            centre = fitted
    side = 1.0 if centre[1] > 0 else -1.0
    across, up = u - centre[0], side * (centre[1] - v)
    distance = np.hypot(across, up)
    radius = distance.mean()
    angles = np.arctan2(across, up)
    if distance.min() < 0.2 * radius:
        return None

    def unroll(arc: Array, depth: Array) -> Array:
        reach = radius - side * depth
        return np.stack([reach * np.sin(arc / radius), -side * reach * np.cos(arc / radius)], axis=-1) + centre  # type: ignore[no-any-return]

    return _fit_band(angles * radius, side * (radius - distance), weights, growth, unroll)


def _fit_band(u: Array, v: Array, weights: Array, growth: int, to_plane: Callable[[Array, Array], Array]) -> Array:
    """A polynomial middle line through (u, v), with a height that may taper."""
    half_length = max(np.ptp(u) / 2, 1)
    t = (u - u.min()) / half_length - 1
    terms = 4 if half_length > _LONG * len(u) ** 0.5 else 3  # only a long word may bend twice
    powers = np.vander(t, terms, increasing=True)
    weighted = powers.T * weights
    curve = np.linalg.solve(weighted @ powers + 1e-6 * np.eye(terms), weighted @ v)
    slope_of = curve[1:] * np.arange(1, terms) / half_length
    offsets = abs(v - powers @ curve) / np.hypot(1, powers[:, :-1] @ slope_of)
    taper = np.clip((offsets - offsets.mean()) @ t / (t @ t + 1e-6) / (offsets.mean() + 1e-6), -0.4, 0.4)
    half_height = np.sort(offsets / (1 + taper * t))[int(0.98 * len(t))] + growth / 2

    stations = np.linspace(-1, 1, _SECTIONS) * (1 + growth / 2 / half_length)
    powers = np.vander(stations, terms, increasing=True)
    slopes = powers[:, :-1] @ slope_of
    reach = (half_height * (1 + taper * stations) / np.hypot(1, slopes))[:, None] * [-1, 1]
    middle_u, middle_v = (stations + 1) * half_length + u.min(), powers @ curve
    return to_plane(middle_u[:, None] - reach * slopes[:, None], middle_v[:, None] + reach)
