"""From a YOLO model's rows to labelled boxes."""

from typing import NamedTuple

import cv2
import numpy as np

from craft_sdk.model_info import ModelInfo
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array

_MAX_CANDIDATES = 30_000  # suppression takes time in the square of this


class Boxes(NamedTuple):
    """(N, 4, 2) corners, (N,) scores and (N,) class names."""

    quads: Array
    scores: Array
    labels: Array


def decode_boxes(rows: Array, info: ModelInfo, scale: float, width: int, height: int) -> Boxes:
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
    return Boxes(geometry.box_to_quad(boxes[kept]), scores[kept], np.array(info.classes)[classes[kept]])
