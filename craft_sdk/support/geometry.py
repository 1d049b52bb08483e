"""Quads, outlines and the strips between them.

A *band* is a word's shape as (K, 2, 2): K cross-sections in reading order, each a top and a bottom point.
"""

import cv2
import numpy as np

from craft_sdk.support.arrays import Array

_TALL = 1.6  # a quad this much taller than wide reads downwards


def length(vectors: Array) -> Array:
    """Euclidean length along the last axis, of size 2."""
    result: Array = np.hypot(vectors[..., 0], vectors[..., 1])
    return result


def cross(first: Array, second: Array) -> Array:
    result: Array = first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]
    return result


def signed_area(polygons: Array) -> Array:
    """The area of (..., K, 2) polygons; positive where they run clockwise on screen."""
    result: Array = cross(polygons, np.roll(polygons, -1, axis=-2)).sum(-1) / 2
    return result


def box_to_quad(boxes: Array) -> Array:
    """(..., 4) xyxy boxes to (..., 4, 2) corners, clockwise from the top left."""
    return boxes[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]


def bounds(polygons: Array) -> Array:
    """(..., K, 2) polygons to (..., 4) xyxy boxes."""
    return np.concatenate([polygons.min(-2), polygons.max(-2)], axis=-1)


def transform(points: Array, matrix: Array) -> Array:
    """Apply a 2x3 affine or 3x3 perspective matrix to (..., 2) points."""
    moved: Array = points @ matrix[:, :2].T + matrix[:, 2]
    return moved if len(matrix) == 2 else moved[..., :2] / moved[..., 2:]


def contains(polygon: Array, points: Array) -> Array:
    """Which of the (N, 2) points lie inside a polygon."""
    inside: Array = ((points >= polygon.min(0)) & (points <= polygon.max(0))).all(1)
    inside[inside] = [cv2.pointPolygonTest(polygon, point, False) >= 0 for point in points[inside].tolist()]
    return inside


def start_at(quads: Array, corners: Array) -> Array:
    """Rotate the corner order of (N, 4, 2) quads so that each begins at the given corner."""
    return quads[np.arange(len(quads))[:, None], (corners[:, None] + np.arange(4)) % 4]


def heading_along(quads: Array, headings: Array) -> Array:
    """Reorder (N, 4, 2) quads so that each begins with the edge that points most nearly along its (N, 2) heading."""
    edges = np.roll(quads, -1, axis=1) - quads
    return start_at(quads, ((edges * headings[:, None]).sum(2) / (length(edges) + 1e-6)).argmax(1))


def along_text(quads: Array, allow_vertical: bool = True) -> Array:
    """Reorder clockwise (N, 4, 2) quads so that the first edge runs along the text: rightwards, or down if tall."""
    edges = np.roll(quads, -1, axis=1) - quads
    sides = length(edges) + 1e-6
    rows = np.arange(len(quads))
    first = (edges[..., 0] / sides).argmax(1)
    following = (first + 1) % 4
    tall = (sides[rows, following] > _TALL * sides[rows, first]) & allow_vertical
    climbs = edges[rows, following, 0] < -0.26 * sides[rows, following]  # over 15 degrees from upright
    return start_at(quads, np.where(tall, np.where(climbs, first + 3, following), first))


def thickness(quads: Array) -> Array:
    """The shorter side of (N, 4, 2) rectangles."""
    result: Array = np.minimum(length(quads[:, 1] - quads[:, 0]), length(quads[:, 2] - quads[:, 1]))
    return result


def outline_to_band(outline: Array) -> Array:
    """An outline whose first half is the top edge, and whose second half returns along the bottom."""
    half = len(outline) // 2
    return np.stack([outline[:half], outline[: half - 1 : -1]], axis=1)


def band_to_outline(band: Array) -> Array:
    return np.concatenate([band[:, 0], band[::-1, 1]])


def polygon_to_band(polygon: Array, allow_vertical: bool = True) -> Array:
    """The band of a word's polygon, wherever its points start and whichever way they run."""
    polygon = polygon[length(polygon - np.roll(polygon, 1, axis=0)) > 0].astype(np.float32)
    if signed_area(polygon) < 0:
        polygon = polygon[::-1]
    if len(polygon) != 4 or not cv2.isContourConvex(polygon):
        rectangle = cv2.boxPoints(cv2.minAreaRect(polygon))
        if len(polygon) > 4 and signed_area(polygon) < 0.85 * abs(signed_area(rectangle)):
            return _curved_band(polygon)
        polygon = rectangle if signed_area(rectangle) > 0 else rectangle[::-1]
    return outline_to_band(along_text(polygon[None], allow_vertical)[0])


def _curved_band(polygon: Array) -> Array:
    """Cut a clockwise polygon at the two edges where it turns back on itself."""
    if len(polygon) > 24:  # a traced mask
        simpler = cv2.approxPolyDP(polygon, 0.004 * cv2.arcLength(polygon, True), True)[:, 0]
        polygon = simpler if len(simpler) >= 4 else polygon
    count = len(polygon)
    edges = np.roll(polygon, -1, axis=0) - polygon
    sides = length(edges)
    before = np.roll(edges, 1, axis=0)
    turns = np.arctan2(cross(before, edges), (before * edges).sum(1))
    u_turn = turns + np.roll(turns, -1) - 2 * np.pi * sides / sides.sum()
    middles = (np.cumsum(sides) - sides / 2) / sides.sum()
    head, tail = np.triu_indices(count, 2)
    fitness = u_turn[head] + u_turn[tail] - 6 * abs(middles[tail] - middles[head] - 0.5)
    best = np.where(tail - head < count - 1, fitness, -np.inf).argmax()
    rolled = np.roll(polygon, -head[best] - 1, axis=0)
    split = tail[best] - head[best]
    fractions = np.linspace(0, 1, 9)
    rails = [_resample(rail, rail, fractions) for rail in (rolled[:split], rolled[split:][::-1])]
    band = np.stack(rails, axis=1)
    return band if band[-1, :, 0].sum() >= band[0, :, 0].sum() else band[::-1, ::-1]


def _resample(values: Array, path: Array, fractions: Array) -> Array:
    travelled = np.concatenate([[0], np.cumsum(length(np.diff(path, axis=0)))])
    columns = [np.interp(fractions * travelled[-1], travelled, column) for column in values.reshape(len(path), -1).T]
    return np.stack(columns, axis=1).reshape(-1, *values.shape[1:]).astype(np.float32)


def sections(band: Array, fractions: Array) -> Array:
    """The band's cross-sections at fractions of its length."""
    if len(band) == 2:  # nearly every word, and several times quicker
        return np.asarray(band[0] + fractions[:, None, None] * (band[1] - band[0]), np.float32)
    return _resample(band, band.mean(1), fractions)


def band_size(band: Array) -> tuple[float, float]:
    """Length along the middle, and mean height."""
    doubled = band[:, 0] + band[:, 1]
    return float(length(doubled[1:] - doubled[:-1]).sum()) / 2, float(length(band[:, 1] - band[:, 0]).sum()) / len(band)


def cut_band(band: Array, fractions: Array) -> Array:
    """The (len(fractions) - 1, 4, 2) quads between cuts."""
    cuts = sections(band, fractions)
    return np.stack([cuts[:-1, 0], cuts[1:, 0], cuts[1:, 1], cuts[:-1, 1]], axis=1)


def rectify(image: Array, band: Array, height: int | None = None) -> Array:
    """The part of an image under a band, straightened. Its height defaults to the band's own."""
    band_length, band_height = band_size(band)
    height = height or max(1, round(band_height))
    width = int(np.clip(round(band_length * height / max(band_height, 1)), 1, 32_000))
    # Work on a window: remap takes no side over 32,767, and shrinking first avoids aliasing.
    low = np.clip(np.floor(band.min((0, 1))).astype(int) - 1, 0, np.array(image.shape[1::-1]) - 1)
    high = np.maximum(np.ceil(band.max((0, 1))).astype(int) + 2, low + 1)
    window, band = image[low[1] : high[1], low[0] : high[0]], band - low
    if (shrink := max(int(band_height / height), max(window.shape) // 32_000 + 1)) > 1:
        size = np.maximum(np.array(window.shape[1::-1]) // shrink, 1)
        band = band * size / window.shape[1::-1]
        window = cv2.resize(window, size.tolist(), interpolation=cv2.INTER_AREA)
    cuts = sections(band, (np.arange(width) + 0.5) / width) - np.float32(0.5)
    down = (np.arange(height, dtype=np.float32)[:, None, None] + 0.5) / height
    grid = cuts[:, 0] + down * (cuts[:, 1] - cuts[:, 0])
    return cv2.remap(window, grid[..., 0], grid[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
