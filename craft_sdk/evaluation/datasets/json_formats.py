"""Label files in JSON: FUNSD, LabelMe, PaddleOCR's Label.txt and our own JSON Lines. COCO has its own module."""

import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from craft_sdk.errors import LabelError
from craft_sdk.evaluation.datasets.coco import read_coco
from craft_sdk.evaluation.datasets.labels import Entry, Label, is_set, located, to_points, to_size, word
from craft_sdk.support.geometry import box_to_quad

TEXT_CATEGORY = "text"
_CONTENT = re.compile(r"[^\s\x1a]")


def read_json(file: Path, content: str) -> list[Entry]:
    """The entries of a JSON or JSON Lines file, or none if it holds something other than labels."""
    values = json_rows(file, content)
    place, first = next(values, ("", None))
    keys = set(first) if isinstance(first, dict) else set()
    if "source" in keys and keys & {"detections", "error"}:
        return _rows(file, itertools.chain([(place, first)], values))
    with located(file):
        entries = _document(file, first, keys)
    if entries and (extra := next(values, None)):
        raise LabelError(f"{file}, {extra[0]}: a second JSON document starts here; give each a file of its own")
    return entries


def json_rows(file: Path, content: str) -> Iterator[tuple[str, Any]]:
    """Each JSON value of a file and its place, whether they are a line each, indented, or the items of a list."""
    decoder, end, line, counted = json.JSONDecoder(), 0, 1, 0
    while start := _CONTENT.search(content, end):
        line, counted = line + content.count("\n", counted, start.start()), start.start()
        with located(file):
            value, end = decoder.raw_decode(content, start.start())
        if isinstance(value, list):
            yield from ((f"item {number}", item) for number, item in enumerate(value, 1))
        else:
            yield f"line {line}", value


def _document(file: Path, document: Any, keys: set[str]) -> list[Entry]:
    if "form" in keys:
        words = (item for field in document["form"] for item in field["words"])
        return [Entry(file, "FUNSD", file.stem, _each(file, "word", words, _funsd_word))]
    if "shapes" in keys:
        labels = _each(file, "shape", document["shapes"], _labelme_shape)
        size = to_size(document.get("imageWidth"), document.get("imageHeight"))
        return [Entry(file, "LabelMe", document.get("imagePath") or file.stem, labels, size)]
    return read_coco(file, document) if {"images", "annotations"} <= keys or {"imgs", "anns"} <= keys else []


def read_paddle(file: Path, content: str) -> list[Entry]:
    entries = []
    for number, line in enumerate(re.split(r"\r\n?|\n", content), 1):
        if not _CONTENT.search(line):
            continue
        with located(file, f"line {number}"):
            name, tab, items = line.strip().partition("\t")
            if not tab:
                raise ValueError("expected an image path, a tab and a JSON list")
            entries.append(Entry(file, "PaddleOCR", name, [_paddle_word(item) for item in json.loads(items)]))
    return entries


def _rows(file: Path, rows: Iterable[tuple[str, Any]]) -> list[Entry]:
    """The rows that craft-detect and craft-synth write."""
    entries = []
    for place, row in rows:
        with located(file, place):
            if "error" not in row:
                labels = [_row_word(item) for item in row["detections"]]
                size = to_size(row.get("width"), row.get("height"))
                entries.append(Entry(file, "JSON Lines", row["source"], labels, size, int(row.get("page", 1))))
    return entries


def _each(file: Path, noun: str, items: Iterable[Any], read: Callable[[Any], Label]) -> list[Label]:
    labels = []
    for number, item in enumerate(items, 1):
        with located(file, f"{noun} {number}"):
            labels.append(read(item))
    return labels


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
    flags = item.get("flags") or {}
    ignore = any(map(is_set, (item.get("difficult"), flags.get("difficult"), flags.get("ignore"))))
    return word(points, text, ignore, name)


def _paddle_word(item: Any) -> Label:
    text = item.get("transcription")
    ignore = is_set(item.get("difficult")) or text == "*"
    is_placeholder = text in ("TEMPORARY", "待识别")  # PPOCRLabel's marks for a box not yet transcribed
    return word(to_points(item["points"]), "" if is_placeholder else text, ignore, item.get("key_cls"))


def _row_word(item: Any) -> Label:
    label = word(to_points(item.get("polygon") or item["quad"]), item.get("text"), category=item.get("label"))
    has_characters = item.get("characters") and label.text  # without text they are a model's guess
    return replace(label, characters=to_points(item["characters"]).reshape(-1, 4, 2)) if has_characters else label
