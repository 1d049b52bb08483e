"""Scale and pad an image for the network, and run it whole or in tiles."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import cv2
import numpy as np

from craft_sdk.model_info import MAP_STRIDE, SIDE_MULTIPLE, Settings
from craft_sdk.support.arrays import Array

Network = Callable[[Array], Array]
"""Runs one (H, W, 3) uint8 canvas, and returns its output without the batch axis."""

TILE = 1280
_OVERLAP = 96  # context on each side of a seam; a multiple of the deepest stride, so tiles share one grid
_BLANK = 12  # a tile whose shades span less than this holds no text


class Window(NamedTuple):
    """A part of a canvas. Its edges are at multiples of 32."""

    rows: range
    columns: range


def round_up(side: float, multiple: int = SIDE_MULTIPLE) -> int:
    return max(1, math.ceil(side / multiple)) * multiple


def pad(image: Array, size: tuple[int, int] | None = None) -> Array:
    """Extend right and bottom with black, to a (height, width) or to multiples of 32."""
    height, width = size or (round_up(image.shape[0]), round_up(image.shape[1]))
    if image.shape[:2] == (height, width):
        return np.ascontiguousarray(image)
    return cv2.copyMakeBorder(image, 0, height - image.shape[0], 0, width - image.shape[1], cv2.BORDER_CONSTANT)


def fitting_scale(width: int, height: int, settings: Settings) -> float:
    """The CRAFT authors' scale: `mag_ratio`, or less if the long side would pass `canvas_size`."""
    return min(settings.mag_ratio * max(height, width), settings.canvas_size) / max(height, width)


def reference_canvas(image: Array, settings: Settings) -> tuple[Array, float]:
    """The CRAFT authors' canvas, and its scale."""
    height, width = image.shape[:2]
    scale = fitting_scale(width, height, settings)
    size = max(1, int(width * scale)), max(1, int(height * scale))
    return pad(image if size == (width, height) else cv2.resize(image, size)), scale


def rescale(image: Array, scale: float) -> Array:
    """Resize by exactly `scale`, without aliasing."""
    while scale <= 0.5 and min(image.shape[:2]) > 1:  # halving is OpenCV's fast case of area averaging
        even = image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2]
        image, scale = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), scale * 2
    if scale == 1:
        return image
    height, width = image.shape[:2]
    return cv2.resize(image, None, fx=max(scale, 1 / width), fy=max(scale, 1 / height))


def run_scaled(network: Network, image: Array, scale: float, windows: Sequence[Window] | None = None) -> Array:
    """The (H, W, C) maps of an image at a scale. With `windows`, only those are run, and the rest is 0."""
    if windows is None and _fits_one_run(*canvas_size(image, scale)):
        return network(pad(rescale(image, scale)))
    return run_tiles(network, rescale(image, min(scale, 1)), max(scale, 1), (TILE, TILE), windows)


def run_tiles(
    network: Network, image: Array, scale: float, tile_size: tuple[int, int], windows: Sequence[Window] | None = None
) -> Array:
    """Run an image enlarged by `scale` in overlapping tiles, and join their maps. A small window is one tile."""
    height, width = canvas_size(image, scale)
    maps = None
    for window in [Window(range(height), range(width))] if windows is None else windows:
        is_whole = windows is not None and _fits_one_run(*map(len, window))
        spans = (_tiles(span, len(span) if is_whole else side) for span, side in zip(window, tile_size, strict=True))
        for (rows, kept_rows), (columns, kept_columns) in product(*spans):
            tile = _cut(image, scale, rows, columns)
            if is_whole or max(np.ptp(channel) for channel in cv2.split(tile)) >= _BLANK:
                tile_maps = network(pad(tile, (len(rows), len(columns))))
                if maps is None:
                    maps = _blank_maps(height, width, tile_maps.shape[2])
                kept = tile_maps[_on_map(kept_rows, rows.start), _on_map(kept_columns, columns.start)]
                maps[_on_map(kept_rows), _on_map(kept_columns)] = kept
    return _blank_maps(height, width, 2) if maps is None else maps


def canvas_size(image: Array, scale: float) -> tuple[int, int]:
    """The padded height and width of an image at a scale."""
    return round_up(round(image.shape[0] * scale)), round_up(round(image.shape[1] * scale))


def _fits_one_run(height: int, width: int) -> bool:
    return height * width <= TILE * TILE and max(height, width) <= 2 * TILE


def _blank_maps(height: int, width: int, channels: int) -> Array:
    return np.zeros((height // MAP_STRIDE, width // MAP_STRIDE, channels), np.float32)


def _tiles(span: range, largest: int) -> list[tuple[range, range]]:
    """Equal tiles along one side, each with the part of it that is kept."""
    side = len(span)
    shared = 2 * min(_OVERLAP, largest // 4 // SIDE_MULTIPLE * SIDE_MULTIPLE)
    count = max(1, math.ceil((side - shared) / (largest - shared)))
    size = round_up((side + shared * (count - 1)) / count)
    starts = [min(index * (size - shared), side - size) for index in range(count)]
    seams = [0, *((first + size + second) // 2 for first, second in pairwise(starts)), side]
    return [
        (span[start : start + size], span[slice(*kept)]) for start, kept in zip(starts, pairwise(seams), strict=True)
    ]


def _on_map(span: range, origin: int = 0) -> slice:
    return slice((span.start - origin) // MAP_STRIDE, (span.stop - origin) // MAP_STRIDE)


def _cut(image: Array, scale: float, rows: range, columns: range) -> Array:
    """A window of the enlarged image, without enlarging the rest."""
    if scale == 1:
        return image[rows.start : rows.stop, columns.start : columns.stop]
    top, left = (max(0, int(span.start / scale) - 1) for span in (rows, columns))
    window = image[top : int(rows.stop / scale) + 2, left : int(columns.stop / scale) + 2]
    shift = np.array([left, top]) * scale - [columns.start, rows.start] + (scale - 1) / 2
    width = min(len(columns), round(image.shape[1] * scale) - columns.start)
    height = min(len(rows), round(image.shape[0] * scale) - rows.start)
    matrix = np.column_stack([np.eye(2) * scale, shift])
    return cv2.warpAffine(window, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
