"""Label formats: ICDAR, LabelMe, COCO and PaddleOCR."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from craft_sdk.errors import UsageError
from craft_sdk.evaluation.datasets.coco import IMAGE_FOLDER
from craft_sdk.evaluation.datasets.json_formats import TEXT_CATEGORY
from craft_sdk.support import geometry
from craft_sdk.support.arrays import rounded
from craft_sdk.writers.rows import Row

Rows = Callable[[], Iterator[Row]]
"""Reads a run's rows afresh, so that no format needs them all in memory."""


def _located(image: Path) -> Path:
    """The real folder, but the image's own name, since the image may be a link."""
    return image.parent.resolve() / image.name


def _image(row: Row) -> Path:
    return _located(Path(row.get("image") or row["source"]))


def _seen_from(folder: Path, path: Path) -> str:
    try:
        return Path(os.path.relpath(path, folder.resolve())).as_posix()
    except ValueError:  # on another Windows drive
        return path.as_posix()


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
    image = {"imagePath": _seen_from(file.parent, _image(row)), "imageData": None}
    size = {"imageHeight": row["height"], "imageWidth": row["width"]}
    return json.dumps({"version": "5.0.0", "flags": {}, "shapes": shapes} | image | size, indent=1)


def paddle_cache(file: Path) -> Path | None:
    """Where PPOCRLabel needs a copy of a label file: on closing, it drops unchecked images from Label.txt."""
    return file.with_name("Cache.cach") if file.name.casefold() == "label.txt" else None


def check_paddle_names(images: Iterable[Path], file: Path) -> None:
    """Refuse, before any work, the images that a PaddleOCR file has no way to name."""
    for image in images:
        _paddle_name(_located(image), file)


def _paddle_name(image: Path, file: Path) -> str:
    path = _seen_from(file.parent, image)
    # PPOCRLabel keeps this file among the images, and names each by its folder.
    name = path if "/" in path else f"{file.parent.resolve().name}/{path}"
    if re.search(r"[\t\n\r\ud800-\udfff]", name):
        raise UsageError(f"{name!r}: PaddleOCR's format holds only UTF-8 names with no tab or line break; rename it")
    return name


def paddle(rows: Rows, file: Path) -> Iterator[str]:
    for row in _found(rows):
        items = [
            {"transcription": "TEMPORARY", "points": np.rint(item["polygon"]).astype(int).tolist(), "difficult": False}
            | ({"key_cls": item["label"]} if "label" in item else {})
            for item in row["detections"]
        ]
        yield f"{_paddle_name(_image(row), file)}\t{json.dumps(items)}\n"


def _coco_image_folder(rows: Rows, file: Path) -> Path:
    """The folder that file names start from. It holds every image, since Datumaro and CVAT refuse ".."."""
    folders, own = {_image(row).parent for row in _found(rows)}, file.parent.resolve()
    # In COCO's layout, annotations/instances_SET.json names the files of images/SET, or else of images.
    images = own.parent / "images"
    customary = [images / file.stem.partition("_")[2], images] if own.name == "annotations" else []
    for start in (*customary, own):
        if all(folder.is_relative_to(start) for folder in folders):
            return start
    return Path(*os.path.commonprefix([folder.parts for folder in folders]))


def coco(rows: Rows, file: Path) -> Iterator[str]:
    folder = _coco_image_folder(rows, file)
    info = {"description": "Detections by craft-detect", IMAGE_FOLDER: _seen_from(file.parent, folder)}
    yield f'{{"info": {json.dumps(info)}, "licenses": [], "images": ['
    for number, row in enumerate(_found(rows), 1):
        image = {
            "id": number,
            "file_name": _seen_from(folder, _image(row)),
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
