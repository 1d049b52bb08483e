"""Pictures of results."""

from collections.abc import Sequence

import cv2
import numpy as np

from craft_sdk.detections import Detections
from craft_sdk.support.arrays import Array

GREEN, RED, GREY = (0, 200, 60), (255, 60, 60), (150, 150, 150)
_OPACITY = 0.8


def draw_outlines(image: Array, outlines: Sequence[Array], colour: tuple[int, int, int]) -> None:
    """Each is as thin as its word is small, and lets the picture show through, so that no text is hidden."""
    drawn, heaviest = image.copy(), round(min(image.shape[:2]) / 350)
    for outline in outlines:
        points = np.rint(outline).astype(np.int32)
        weight = max(1, min(heaviest, int(min(cv2.minAreaRect(points)[1]) / 16)))
        cv2.polylines(drawn, [points], True, colour, weight)
    cv2.addWeighted(drawn, _OPACITY, image, 1 - _OPACITY, 0, dst=image)


def overlay(image: Array, found: Detections) -> Array:
    """A copy of an RGB image with the outlines, and any labels, drawn on it."""
    shown = image.copy()
    draw_outlines(shown, found.polygons, RED)
    for label, (x, y, _, _) in zip(() if found.labels is None else found.labels, found.xyxy, strict=False):
        size = max(0.45, min(image.shape[:2]) / 1400)
        cv2.putText(shown, str(label), (int(x), max(int(y) - 3, 12)), cv2.FONT_HERSHEY_SIMPLEX, size, RED)
    return shown


def heat_map(image: Array, maps: Array) -> Array:
    """A dimmed RGB image, with the region map over it in red and the affinity map in green."""
    heat = cv2.resize((maps.clip(0, 1) * 255).astype(np.uint8), image.shape[1::-1])
    return cv2.addWeighted(image, 0.3, np.dstack([heat, np.zeros_like(heat[..., 0])]), 0.9, 0)
