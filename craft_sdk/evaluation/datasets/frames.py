"""Bring labels into pixels of the upright image."""

from dataclasses import replace
from typing import Literal

import cv2
import numpy as np

from craft_sdk.errors import LabelError
from craft_sdk.evaluation.datasets.checks import refuse_impossible
from craft_sdk.evaluation.datasets.labels import Entry, Label, Sample
from craft_sdk.inputs.loading import load_image, load_page, read_header
from craft_sdk.support.arrays import Array
from craft_sdk.support.concurrency import ordered_map, usable_cores

LabelFrame = Literal["auto", "upright", "stored"]
"""Whether labels were drawn on the image as viewers show it, or as its pixels are stored."""

_ALWAYS_UPRIGHT = {"LabelMe", "PaddleOCR", "JSON Lines", "YOLO"}
Header = tuple[int, int, int]


def align(pairs: list[tuple[Entry, Sample]], frame: LabelFrame, notes: list[str]) -> list[Sample]:
    """Turn labels that ignore their image's EXIF rotation, and drop those that lie wholly outside it."""
    headers = list(ordered_map(lambda pair: _header(pair[1]), pairs, usable_cores()))
    pairs = [_in_pixels(*pair, header, frame) for pair, header in zip(pairs, headers, strict=True)]
    refuse_impossible([(entry, sample.labels) for entry, sample in pairs])
    stored = {
        index: _is_stored(entry, sample, header) if frame == "auto" else frame == "stored"
        for index, ((entry, sample), header) in enumerate(zip(pairs, headers, strict=True))
        if header[2] != 1 and sample.labels
    }
    verdicts = [verdict for verdict in stored.values() if verdict is not None]
    samples, turned, dropped = [], 0, []
    for index, ((entry, sample), header) in enumerate(zip(pairs, headers, strict=True)):
        if index in stored and not verdicts:
            raise LabelError(
                f"{entry.file}: {sample.image} has an EXIF rotation, and its labels may or may not follow it; "
                "set --label-frame to upright or stored"
            )
        size, labels = _upright_size(header), sample.labels
        if entry.size and entry.size not in (size, header[:2]):
            raise LabelError(f"{entry.file}: labels are for an image of {entry.size}, but {sample.image} is {size}")
        if index in stored and (np.mean(verdicts) > 0.5 if stored[index] is None else stored[index]):
            labels, turned = _turned(labels, header), turned + 1
        inside = [
            label for label in labels if (label.polygon.max(0) >= 0).all() and (label.polygon.min(0) <= size).all()
        ]
        if labels and not inside:
            raise LabelError(f"{entry.file}: every label lies outside {sample.image}, which is {size[0]}x{size[1]}")
        dropped += [entry.file] * (len(labels) - len(inside))
        samples.append(replace(sample, labels=inside))
    if turned:
        notes.append(f"turned the labels of {turned} images to follow their EXIF rotation")
    if dropped:
        notes.append(f"left out {len(dropped)} labels that lie outside their image, the first in {dropped[0]}")
    return samples


def upright_size(sample: Sample) -> tuple[int, int]:
    """The width and height that a sample's labels refer to."""
    return _upright_size(_header(sample))


def scale_between(size: tuple[int, int], target: tuple[int, int]) -> Array | None:
    """The x and y factors from one size of a picture to another. None if their shapes differ by more than rounding."""
    if abs(size[0] * target[1] - size[1] * target[0]) > sum(size) + sum(target):
        return None
    return np.divide(target, size, dtype=np.float32)


def _in_pixels(entry: Entry, sample: Sample, header: Header, frame: LabelFrame) -> tuple[Entry, Sample]:
    """Scale labels that are in fractions of the image, or that were made on a PDF page at another resolution."""
    size, scale = header[:2] if frame == "stored" else _upright_size(header), None
    if entry.in_fractions:
        scale = np.array(size)
    elif entry.size and entry.size != size and sample.image.suffix.lower() == ".pdf":
        scale = scale_between(entry.size, size)
    if scale is None:
        return entry, sample
    labels = [label.moved(np.eye(2, 3) * scale[:, None]) for label in sample.labels]
    return replace(entry, size=size), replace(sample, labels=labels)


def _header(sample: Sample) -> Header:
    if sample.page > 1 or sample.image.suffix.lower() == ".pdf":
        height, width = load_page(sample.image, sample.page).pixels.shape[:2]
        return width, height, 1
    return read_header(sample.image)


def _upright_size(header: Header) -> tuple[int, int]:
    return (header[1], header[0]) if header[2] > 4 else header[:2]


def _turned(labels: list[Label], header: Header) -> list[Label]:
    width, height, orientation = header
    x = [-1, 0, width] if orientation in (2, 3, 7, 8) else [1, 0, 0]
    y = [0, -1, height] if orientation in (3, 4, 6, 7) else [0, 1, 0]
    matrix = np.array([y, x] if orientation > 4 else [x, y], np.float32)
    return [label.moved(matrix) for label in labels]


def _is_stored(entry: Entry, sample: Sample, header: Header) -> bool | None:
    """Judge by the stated size, then by which frame the labels fit, then by where the ink is. None is a tie."""
    size = _upright_size(header)
    if size != header[:2]:
        if entry.size:
            return entry.size != size
        reach = np.concatenate([label.polygon for label in sample.labels]).max(0) * 0.98
        if (fits_stored := bool((reach <= header[:2]).all())) != (reach <= size).all():
            return fits_stored
    if entry.format in _ALWAYS_UPRIGHT:
        return False
    grey = cv2.cvtColor(load_image(sample.image), cv2.COLOR_RGB2GRAY)
    edges = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    upright, stored = (_mean_under(edges, labels) for labels in (sample.labels, _turned(sample.labels, header)))
    return stored > upright if max(upright, stored) > 1.3 * min(upright, stored) else None


def _mean_under(image: Array, labels: list[Label]) -> float:
    mask = np.zeros_like(image)
    for label in labels:
        cv2.fillPoly(mask, [label.polygon.astype(np.int32)], 1)
    return float(cv2.mean(image, mask)[0])
