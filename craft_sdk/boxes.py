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
    rows = rows.take(np.flatnonzero(rows[:, 1] > settings.score_threshold), axis=0)
    if len(rows) > _MAX_CANDIDATES:
        rows = rows[np.argsort(-rows[:, 1], kind="stable")[:_MAX_CANDIDATES]]
    boxes = np.minimum(np.maximum(rows[:, 2:] / np.float32(scale), 0), np.array([width, height] * 2, np.float32))
    corner_and_size, classes = boxes.astype(np.float64), rows[:, 0].astype(np.int32)
    corner_and_size[:, 2:] -= corner_and_size[:, :2]
    scores = rows[:, 1] * (corner_and_size[:, 2:].min(1) > 0)  # a box outside the image has no area left
    picks = cv2.dnn.NMSBoxesBatched(corner_and_size, scores, classes, 0, settings.nms_threshold)  # type: ignore[arg-type]
    kept = np.asarray(picks, np.intp)
    return Detections(
        geometry.box_to_quad(boxes[kept]), scores[kept], width, height, np.array(info.classes)[classes[kept]]
    )
