"""Give room to a word that fills its picture, as on a sign that is cropped close.

A network learns from crops that cut through words. So it takes a word near the canvas's edge to run on past it, and
draws that word too large or not at all.
"""

import cv2
import numpy as np

from craft_sdk.decoding.shapes import USUAL_HEIGHT, Cells, has_shapes
from craft_sdk.model_info import MAP_STRIDE
from craft_sdk.passes import canvas
from craft_sdk.support.arrays import Array

# In canvas pixels:
_SMALL_VIEW = 160  # its shorter side; in a larger one, a frame changes little
_FRAME = 32
_LEGIBLE = 14
_CELL = 2 * MAP_STRIDE

_NEAR = 0.5  # of a word's height
_TEXT = 0.5


def with_room(network: canvas.Network, image: Array, scale: float, maps: Array) -> Array:
    """`maps`, the image's own at `scale`; or, if they show a word that needs room, those of the image in a frame."""
    height, width = (round(side * scale) for side in image.shape[:2])
    if min(height, width) > _SMALL_VIEW or not has_shapes(maps) or not _is_crowded(maps, height, width):
        return maps
    framed = canvas.run_scaled(network, _in_frame(canvas.rescale(image, scale)), 1)
    start = _FRAME // MAP_STRIDE
    return framed[start : start + maps.shape[0], start : start + maps.shape[1]]


def _is_crowded(maps: Array, height: int, width: int) -> bool:
    """Whether a legible word comes near the edge of an image of this size."""
    cells = Cells.of(maps[..., 2])
    rows, columns = np.nonzero(cells.text[: height // _CELL, : width // _CELL] > _TEXT)
    heights = MAP_STRIDE * USUAL_HEIGHT * 2 ** cells.octaves[rows, columns].clip(max=8)
    y, x = _CELL * rows, _CELL * columns
    room = np.minimum.reduce([y, x, height - _CELL - y, width - _CELL - x])
    return bool(((heights > _LEGIBLE) & (room < _NEAR * heights)).any())


def _in_frame(view: Array) -> Array:
    """The frame has the usual colour of the view's rim, and takes the place of the black padding too."""
    colour = np.median(np.concatenate([view[0], view[-1], view[:, 0], view[:, -1]]), axis=0).tolist()
    below, beside = (canvas.round_up(side) - side + _FRAME for side in view.shape[:2])
    return cv2.copyMakeBorder(view, _FRAME, below, _FRAME, beside, cv2.BORDER_CONSTANT, value=colour)
