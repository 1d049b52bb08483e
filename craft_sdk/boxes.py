"""From a YOLO model's rows to labelled boxes."""

import cv2
import numpy as np

from craft_sdk import canvas, geometry
from craft_sdk.arrays import Array
from craft_sdk.detections import Detections
from craft_sdk.model_info import ModelInfo

_MAX_CANDIDATES = 30_000  # suppression takes time in the square of this


def find_boxes(network: canvas.Network, image: Array, info: ModelInfo, single_pass: bool = True) -> Detections:
    """One pass, always: an object may be as large as its page."""
    height, width = image.shape[:2]
    scale = canvas.fitting_scale(width, height, info.settings)
    return decode_boxes(network(canvas.pad(canvas.rescale(image, scale))), info, scale, width, height)


def decode_boxes(rows: Array, info: ModelInfo, scale: float, width: int, height: int) -> Detections:
    """Threshold (N, 6) rows of class, score and corners, and suppress overlaps within each class. Best first."""
    settings = info.settings
    rows = rows[np.flatnonzero(rows[:, 1] > settings.score_threshold)]
    rows = rows[np.argsort(-rows[:, 1], kind="stable")[:_MAX_CANDIDATES]]
    boxes = (rows[:, 2:] / np.float32(scale)).clip(0, np.array([width, height] * 2, np.float32))
    sizes, classes = boxes[:, 2:] - boxes[:, :2], rows[:, 0].astype(np.int32)
    usable = np.flatnonzero((sizes > 0).all(1))
    corner_and_size = np.column_stack([boxes[usable, :2], sizes[usable]]).astype(np.float64)
    picks = cv2.dnn.NMSBoxesBatched(corner_and_size, rows[usable, 1], classes[usable], 0, settings.nms_threshold)  # type: ignore[arg-type]
    kept = usable[np.asarray(picks, int)]
    return Detections(
        geometry.box_to_quad(boxes[kept]), rows[kept, 1], width, height, np.array(info.classes)[classes[kept]]
    )
