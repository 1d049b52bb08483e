"""Label formats: ICDAR, LabelMe, COCO and PaddleOCR."""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from craft_sdk.evaluation.datasets.json_formats import TEXT_CATEGORY
from craft_sdk.support import geometry
from craft_sdk.support.arrays import rounded
from craft_sdk.writers.rows import Row

Rows = Callable[[], Iterator[Row]]
"""Reads a run's rows afresh, so that no format needs them all in memory."""


def _image_path(row: Row, folder: Path) -> str:
    image = Path(row.get("image") or row["source"])
    try:
        return Path(os.path.relpath(image.parent.resolve() / image.name, folder.resolve())).as_posix()
    except ValueError:  # on another Windows drive
        return image.resolve().as_posix()


def _found(rows: Rows) -> Iterator[Row]:
    return (row for row in rows() if "error" not in row)


def icdar(row: Row, _: Path) -> str:
    lines = [[str(round(value)) for point in item["quad"] for value in point] for item in row["detections"]]
    for line, item in zip(lines, row["detections"], strict=True):
        line += [" ".join(item["label"].split())] if "label" in item else []
    return "".join(",".join(line) + "\n" for line in lines)


def labelme(row: Row, file: Path) -> str:
    shapes: list[Row] = [
        {"label": item.get("label", TEXT_CATEGORY), "points": item["polygon"], "shape_type": "polygon"}
        | {"group_id": None, "description": "", "flags": {}}
        for item in row["detections"]
    ]
    image = {"imagePath": _image_path(row, file.parent), "imageData": None}
    size = {"imageHeight": row["height"], "imageWidth": row["width"]}
    return json.dumps({"version": "5.0.0", "flags": {}, "shapes": shapes} | image | size, indent=1)


def paddle(rows: Rows, file: Path) -> Iterator[str]:
    for row in _found(rows):
        items = [
            {"transcription": "TEMPORARY", "points": np.rint(item["polygon"]).astype(int).tolist(), "difficult": False}
            | ({"key_cls": item["label"]} if "label" in item else {})
            for item in row["detections"]
        ]
        path = _image_path(row, file.parent)
        # PPOCRLabel keeps this file among the images, and names each by its folder.
        yield f"{path if '/' in path else f'{file.parent.resolve().name}/{path}'}\t{json.dumps(items)}\n"


def coco(rows: Rows, file: Path) -> Iterator[str]:
    yield '{"images": ['
    for number, row in enumerate(_found(rows), 1):
        image = {
            "id": number,
            "file_name": _image_path(row, file.parent),
            "width": row["width"],
            "height": row["height"],
        }
        yield "," * (number > 1) + "\n" + json.dumps(image)
    yield '\n], "annotations": ['
    categories: dict[str, int] = {}
    items = ((image, item) for image, row in enumerate(_found(rows), 1) for item in row["detections"])
    for number, (image_id, item) in enumerate(items, 1):
        polygon = np.array(item["polygon"])
        annotation = {
            "id": number,
            "image_id": image_id,
            "category_id": categories.setdefault(item.get("label", TEXT_CATEGORY), len(categories) + 1),
            "segmentation": [polygon.ravel().tolist()],
            "bbox": rounded(np.concatenate([polygon.min(0), np.ptp(polygon, axis=0)])),
            "area": rounded(abs(geometry.signed_area(polygon))),
            "iscrowd": 0,
            "score": item["score"],
        }
        yield "," * (number > 1) + "\n" + json.dumps(annotation)
    yield f'\n], "categories": {json.dumps([{"id": key, "name": name} for name, key in categories.items()])}}}\n'
