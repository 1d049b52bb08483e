"""Catch labels that were read without an error, but cannot be right."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import cv2
import shapely

from craft_sdk.errors import LabelError
from craft_sdk.evaluation.datasets.labels import Entry, Label
from craft_sdk.evaluation.matching import match, to_shapes
from craft_sdk.support.arrays import Array

_ENOUGH_TO_TELL = 3  # fewer bad labels on one image may be slips of the hand, which published sets have too
_TWIN_IOU = 0.8  # below 1, since people correct only one of the two


def outline_fault(polygon: Array) -> str | None:
    """Why an outline in pixels cannot be that of a word or an object, if it cannot."""
    hull_area = cv2.contourArea(cv2.convexHull(polygon))
    if hull_area <= 1:
        return "cover a pixel or less: coordinates must be in pixels, not in fractions of the image"
    # A loop in a traced outline costs little of its area; points in the wrong order cancel most of it.
    if cv2.contourArea(polygon) < 0.6 * hull_area and not shapely.LinearRing(polygon).is_simple:
        return "cross themselves: the points must go round the outline, and decimals need a point, not a comma"
    return None


def refuse_impossible(images: Sequence[tuple[Entry, list[Label]]]) -> None:
    """Raise if most outlines are faulty, on one image or in one folder: its files are not what they seem."""
    by_folder = defaultdict[Path, list[tuple[Entry, str | None]]](list)
    for entry, labels in images:
        faults = [(entry, outline_fault(label.polygon)) for label in labels if not label.ignore]
        _refuse_if_most(faults, _ENOUGH_TO_TELL)
        by_folder[entry.file.parent] += faults
    for faults in by_folder.values():
        _refuse_if_most(faults, 1)


def _refuse_if_most(faults: list[tuple[Entry, str | None]], at_least: int) -> None:
    found = [(entry, fault) for entry, fault in faults if fault]
    if len(found) >= at_least and len(found) > len(faults) / 2:
        entry, fault = found[0]
        raise LabelError(f"{entry.file}: read as {entry.format}, the outlines for {entry.image_name!r} {fault}")


def without_twin_boxes(labels: list[Label], is_box: list[bool]) -> list[Label]:
    """Drop each box that only frames a polygon of its class. Label Studio makes both from one COCO annotation."""
    if all(is_box) or not any(is_box):
        return labels
    groups = defaultdict[str | None, tuple[list[Label], list[Label]]](lambda: ([], []))
    for label, box in zip(labels, is_box, strict=True):
        groups[label.category][0 if box else 1].append(label)
    twins = set()
    for boxes, polygons in groups.values():
        frames = shapely.envelope(to_shapes([label.polygon for label in polygons]))
        twins |= {boxes[row] for row in match(to_shapes([label.polygon for label in boxes]), frames, _TWIN_IOU)}
    return [label for label in labels if label not in twins]
