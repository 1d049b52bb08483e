"""Label files in JSON: FUNSD, COCO, LabelMe, PaddleOCR's Label.txt and our own JSON Lines."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from craft_sdk.evaluation.datasets.labels import Entry, Label, located, to_points, word
from craft_sdk.support.geometry import box_to_quad

TEXT_CATEGORY = "text"


def read_json(file: Path, content: str) -> list[Entry]:
    """The entries of a JSON file, or none if it holds something other than labels."""
    with located(file):
        document = json.loads(content)
        keys = set(document) if isinstance(document, dict) else set()
        if "form" in keys:
            words = (item for field in document["form"] for item in field["words"])
            return [Entry(file, "FUNSD", file.stem, _each(file, "word", words, _funsd_word))]
        if "shapes" in keys:
            labels = _each(file, "shape", document["shapes"], _labelme_shape)
            size = _size(document.get("imageWidth"), document.get("imageHeight"))
            return [Entry(file, "LabelMe", document.get("imagePath") or file.stem, labels, size)]
        return _coco(file, document) if {"images", "annotations"} <= keys else []


def read_paddle(file: Path, content: str) -> list[Entry]:
    entries = []
    for place, line in numbered_lines(content):
        with located(file, place):
            name, tab, items = line.partition("\t")
            if not tab:
                raise ValueError("expected an image path, a tab and a JSON list")
            entries.append(Entry(file, "PaddleOCR", name, [_paddle_word(item) for item in json.loads(items)]))
    return entries


def read_rows(file: Path, content: str) -> list[Entry]:
    """The rows that craft-detect and craft-synth write."""
    entries = []
    for place, line in numbered_lines(content):
        with located(file, place):
            row = json.loads(line)
            if "error" not in row:
                labels = [_row_word(item) for item in row["detections"]]
                size = _size(row.get("width"), row.get("height"))
                entries.append(Entry(file, "JSON Lines", row["source"], labels, size, row.get("page", 1)))
    return entries


def numbered_lines(content: str) -> Iterator[tuple[str, str]]:
    lines = content.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return ((f"line {number}", line.strip()) for number, line in enumerate(lines, 1) if line.strip())


def _each(file: Path, noun: str, items: Iterable[Any], read: Callable[[Any], Label]) -> list[Label]:
    labels = []
    for number, item in enumerate(items, 1):
        with located(file, f"{noun} {number}"):
            labels.append(read(item))
    return labels


def _size(width: float | None, height: float | None) -> tuple[int, int] | None:
    return (int(width), int(height)) if width and height else None


def _funsd_word(item: Any) -> Label:
    return word(box_to_quad(to_points(item["box"]).reshape(4)), item["text"], not str(item["text"]).strip())


def _labelme_shape(item: Any) -> Label:
    points, kind, name = to_points(item["points"]), item.get("shape_type") or "polygon", str(item["label"] or "")
    if kind == "circle":
        radius = np.linalg.norm(points[1] - points[0])
        points = np.array([points[0] - radius, points[0] + radius])
    if kind in ("rectangle", "circle", "mask") and len(points) == 2:
        points = box_to_quad(np.sort(points, axis=0).reshape(4))
    if len(points) < 3:
        raise ValueError(f"a {kind} of {len(points)} points outlines nothing; draw a polygon or a rectangle")
    # People type the transcription as the label, or label every shape "text" and put it in the description.
    text = item.get("description") or ("" if name.casefold() == TEXT_CATEGORY else name)
    return word(points, text, bool(item.get("difficult")), name)


def _paddle_word(item: Any) -> Label:
    text = item.get("transcription")
    ignore = bool(item.get("difficult")) or text == "*"
    is_placeholder = text in ("TEMPORARY", "待识别")  # PPOCRLabel's marks for a box not yet transcribed
    return word(to_points(item["points"]), "" if is_placeholder else text, ignore, item.get("key_cls"))


def _row_word(item: Any) -> Label:
    label = word(to_points(item.get("polygon") or item["quad"]), item.get("text"), category=item.get("label"))
    has_characters = item.get("characters") and label.text  # without text they are a model's guess
    return replace(label, characters=to_points(item["characters"]).reshape(-1, 4, 2)) if has_characters else label


def _coco(file: Path, document: Any) -> list[Entry]:
    names = {category["id"]: str(category["name"]) for category in document.get("categories", [])}
    entries = {
        image["id"]: Entry(file, "COCO", image["file_name"], [], _size(image.get("width"), image.get("height")))
        for image in document["images"]
    }
    for number, item in enumerate(document["annotations"], 1):
        with located(file, f"annotation {number}"):
            if item["image_id"] not in entries:
                raise ValueError(f"no image has the id {item['image_id']!r}")
            if names and item.get("category_id", next(iter(names))) not in names:
                raise ValueError(f"no category has the id {item['category_id']!r}")
            parts = item.get("segmentation")
            if parts and isinstance(parts, list):
                points = np.concatenate(
                    [to_points(part) for part in parts] if np.ndim(parts[0]) else [to_points(parts)]
                )
                points = cv2.convexHull(points)[:, 0] if np.ndim(parts[0]) and len(parts) > 1 else points
            else:
                points = box_to_quad(to_points(item["bbox"]).cumsum(0).reshape(4))
            text = next((item[key] for key in ("text", "transcription", "utf8_string") if key in item), "")
            ignore = bool(item.get("iscrowd") or item.get("ignore")) or item.get("legibility") == "illegible"
            entries[item["image_id"]].labels.append(word(points, text, ignore, names.get(item.get("category_id"))))
    return list(entries.values())
