"""COCO's JSON, as CVAT, Label Studio and others write it, and its relatives COCO-Text and TextOCR."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from craft_sdk.evaluation.datasets.checks import without_twin_boxes
from craft_sdk.evaluation.datasets.labels import Entry, Label, is_set, located, to_points, to_size, word
from craft_sdk.support.arrays import Array
from craft_sdk.support.geometry import box_to_quad, transform

IMAGE_FOLDER = "image_folder"
"""A key of our own in `info`: the folder that the file names start from, as seen from the label file."""

_OUTLINE_KEYS = ("segmentation", "mask", "polygon", "points")
_TEXT_KEYS = ("text", "transcription", "utf8_string")
_IGNORE_KEYS = ("iscrowd", "ignore", "difficult", "illegible")


def read_coco(file: Path, document: Any) -> list[Entry]:
    if "imgs" in document:
        name, images, annotations = "COCO-Text", document["imgs"].values(), document["anns"].values()
    else:
        name, images, annotations = "COCO", document["images"], document["annotations"]
    # Ids are compared as text, since converters quote some and not others.
    categories = {str(category["id"]): str(category["name"]).strip() for category in document.get("categories") or []}
    found: dict[str, list[tuple[Label, bool]]] = {}
    for image in images:
        if str(image["id"]) in found:
            raise ValueError(f"two images have the id {image['id']!r}")
        found[str(image["id"])] = []
    for number, item in enumerate(annotations, 1):
        with located(file, f"annotation {number}"):
            if str(item["image_id"]) not in found:
                raise ValueError(f"no image has the id {item['image_id']!r}")
            found[str(item["image_id"])].append(_annotation(item, categories, name))

    info, entries = document.get("info"), []
    folder = info.get(IMAGE_FOLDER, "") if isinstance(info, dict) else ""
    for image in images:
        pairs = found[str(image["id"])]
        labels = without_twin_boxes([label for label, _ in pairs], [is_box for _, is_box in pairs])
        path, size = str(Path(folder, image["file_name"])), to_size(image.get("width"), image.get("height"))
        entries.append(Entry(file, name, path, labels, size, twin_boxes=len(pairs) - len(labels)))
    return entries


def _annotation(item: Any, categories: dict[str, str], format_name: str) -> tuple[Label, bool]:
    """The label, and whether it is only an upright box."""
    if categories and "category_id" in item and str(item["category_id"]) not in categories:
        raise ValueError(f"no category has the id {item['category_id']!r}")
    # CVAT keeps whatever COCO has no place for under "attributes", by names that the user types.
    attributes = item["attributes"] if isinstance(item.get("attributes"), dict) else {}
    fields = [*item.items(), *((key.casefold(), value) for key, value in attributes.items())]
    text = next((value for key, value in fields if key in _TEXT_KEYS and value not in (None, "")), "")
    ignore = any(is_set(value) for key, value in fields if key in _IGNORE_KEYS)
    ignore |= item.get("legibility") == "illegible" or (format_name == "COCO-Text" and "points" in item and text == ".")
    polygon, degrees = _polygon(item), float(attributes.get("rotation") or 0)
    outline = _box(item["bbox"], degrees) if polygon is None else polygon
    return word(outline, text, ignore, categories.get(str(item.get("category_id")))), polygon is None and not degrees


def _polygon(item: Any) -> Array | None:
    """None if there is only a box, or a run-length mask. Several parts give their hull."""
    for key in _OUTLINE_KEYS:
        parts = item.get(key)
        if isinstance(parts, list) and any(part != [] for part in parts):
            if not isinstance(parts[0], list) or np.shape(parts[0]) == (2,):  # one part, flat or in pairs
                return to_points(parts)
            outlines = [to_points(part) for part in parts if part]
            return outlines[0] if len(outlines) == 1 else cv2.convexHull(np.concatenate(outlines))[:, 0]
    return None


def _box(values: list[float], degrees: float) -> Array:
    """CVAT states a box before its turn, which is clockwise about its centre."""
    if len(values) != 4:
        raise ValueError(f"expected a bbox of left, top, width and height, got {values}")
    quad = box_to_quad(to_points(values).cumsum(0).reshape(4))
    return to_points(transform(quad, cv2.getRotationMatrix2D(quad.mean(0).tolist(), -degrees, 1))) if degrees else quad
