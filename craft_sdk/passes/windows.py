"""From a quick look at an image, the parts of it that deserve a closer one."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from craft_sdk.decoding.shapes import Cells, has_shapes
from craft_sdk.model_info import MAP_STRIDE, SIDE_MULTIPLE
from craft_sdk.passes.canvas import Window, canvas_size
from craft_sdk.support.arrays import Array

_FAINT = 0.12  # the least response that is taken as a sign of text
_FAINT_TEXT = 0.22  # and the same for a map that is taught even text too small to make out
_PLAIN = 0.5  # the share of a page, at the least, that is one shade
_INK = 12
_RUN_COST = 6  # cells that could be run in the time that starting a run takes


class Signs(NamedTuple):
    """A mask of the places that may hold text, and its scale relative to the image."""

    mask: Array
    scale: float

    def clear(self, boxes: Array) -> None:
        """Remove the signs that touch these xyxy boxes of the image."""
        for left, top, right, bottom in (boxes * self.scale).clip(0).astype(int).tolist():
            self.mask[top : bottom + 1, left : right + 1] = False


def signs_in_maps(maps: Array, scale: float) -> Signs:
    """Where a pass at `scale` responds, even faintly."""
    if has_shapes(maps):
        return Signs(Cells.of(maps[..., 2]).text > _FAINT_TEXT, scale / MAP_STRIDE / 2)
    return Signs((maps[..., 0] > _FAINT) | (maps[..., 1] > _FAINT), scale / MAP_STRIDE)


def is_page(image: Array) -> bool:
    """Whether it is mostly one shade, as a scan or a screen is."""
    step = max(image.shape) // 100 + 1
    sample: Array = cv2.cvtColor(np.ascontiguousarray(image[::step, ::step]), cv2.COLOR_RGB2GRAY)
    return bool(np.bincount(sample.ravel() // 4).max() >= _PLAIN * sample.size)


def marks(view: Array, scale: float) -> Signs:
    """Every mark on a page: a lone, pale digit may get no response from afar."""
    edges = cv2.morphologyEx(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY), cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    return Signs(edges > _INK, scale)


def windows_round(signs: Iterable[Signs], image: Array, scale: float, margin: int = 1) -> list[Window]:
    """Separate windows of the image's canvas at `scale`, which take in every sign with `margin` cells round it."""
    cells = np.zeros([side // SIDE_MULTIPLE for side in canvas_size(image, scale)], np.uint8)
    for mask, own_scale in signs:
        cells |= _cells_with_any(mask, SIDE_MULTIPLE * own_scale / scale, cells.shape)
    boxes = _separate_boxes(cv2.dilate(cells, np.ones((2 * margin + 1,) * 2, np.uint8)))
    if len(boxes):
        whole = np.concatenate([boxes[:, :2].min(0), boxes[:, 2:].max(0)])[None]
        boxes = min(whole, boxes, key=_cost)
    return [
        Window(range(top, bottom), range(left, right)) for left, top, right, bottom in (boxes * SIDE_MULTIPLE).tolist()
    ]


def _cells_with_any(mask: Array, side: float, shape: tuple[int, ...]) -> Array:
    """Which cells of a grid, each `side` of the mask's pixels wide, touch a pixel that is set."""
    sums = cv2.integral(mask.view(np.uint8))
    edges = [np.arange(count + 1) * side for count in shape]
    top, left = (np.floor(own[:-1]).astype(int).clip(max=size) for own, size in zip(edges, mask.shape, strict=True))
    bottom, right = (np.ceil(own[1:]).astype(int).clip(max=size) for own, size in zip(edges, mask.shape, strict=True))
    rows = sums[bottom] - sums[top]
    return np.asarray(rows[:, right] > rows[:, left])


def _separate_boxes(cells: Array) -> Array:
    """(N, 4) xyxy boxes that cover the cells and do not overlap."""
    while True:
        x, y, width, height, area = cv2.connectedComponentsWithStats(cells, connectivity=4)[2][1:].T
        boxes = np.column_stack([x, y, x + width, y + height])
        if (area == width * height).all():
            return boxes
        for left, top, right, bottom in boxes.tolist():
            cells[top:bottom, left:right] = 1


def _cost(boxes: Array) -> int:
    return int(((boxes[:, 2:] - boxes[:, :2]).prod(1) + _RUN_COST).sum())
