"""YOLO's label files: boxes, oriented boxes and polygons, in fractions of the image's size."""

from pathlib import Path

import numpy as np

from craft_sdk.errors import LabelError
from craft_sdk.evaluation.datasets.checks import without_twin_boxes
from craft_sdk.evaluation.datasets.labels import Entry, Label, located, to_points
from craft_sdk.evaluation.datasets.text_lines import Line
from craft_sdk.evaluation.matching import is_upright_rectangle
from craft_sdk.support.files import read_text
from craft_sdk.support.geometry import box_to_quad

_NAME_FILES = ("*.yaml", "*.yml", "classes.txt", "*.names")
_LEVELS = 3  # the names lie beside the labels, or above labels/train or train/labels


def is_yolo(line: Line) -> bool:
    """Whether a line is a class number and then fractions. An oriented box's corners may overhang the image."""
    fractions = line.values[1:]
    return len(fractions) >= 4 and line.values[0].is_integer() and all(-0.5 <= value <= 1.5 for value in fractions)


def read_yolo(file: Path, image_name: str, lines: list[Line], names: dict[int, str]) -> Entry:
    """With no `names`, a class is named by its number."""
    labels = []
    for line in lines:
        with located(file, f"line {line.number}"):
            labels.append(_to_label(line, names))
    # YOLO's own trainer drops repeats too. In an oriented export, a box is written as four points.
    by_points = {(label.category, np.unique(label.polygon.round(4), axis=0).tobytes()): label for label in labels}
    unique = list(by_points.values())
    kept = without_twin_boxes(unique, [is_upright_rectangle(label.polygon) for label in unique])
    return Entry(file, "YOLO", image_name, kept, in_fractions=True, twin_boxes=len(labels) - len(kept))


def _to_label(line: Line, names: dict[int, str]) -> Label:
    if not is_yolo(line) or line.rest().strip(",;") or len(line.values) % 2 == 0 or line.values[0] < 0:
        raise ValueError(
            f"expected a YOLO class number, then a box or pairs of coordinates from 0 to 1, got {line.text[:80]!r}"
        )
    number, points = int(line.values[0]), to_points(line.values[1:])
    if names and number not in names:
        raise ValueError(f"class {number} has no name; the names are {names}")
    if len(points) == 2:
        centre, size = points
        points = box_to_quad(np.concatenate([centre - size / 2, centre + size / 2]))
    return Label(points, category=names.get(number, str(number)))


def class_names(labels_folder: Path) -> dict[int, str]:
    """The names in the nearest data.yaml, classes.txt or obj.names, if there is one."""
    labels_folder = labels_folder.absolute()
    for folder in (labels_folder, *labels_folder.parents)[:_LEVELS]:
        files = [file for pattern in _NAME_FILES for file in sorted(folder.glob(pattern)) if file.name[0] != "."]
        if found := [(file, names) for file in files if (names := _names_in(file))]:
            first, names = found[0]
            if others := [file for file, other_names in found if other_names != names]:
                raise LabelError(f"{first} and {others[0]} name the classes differently; remove the wrong one")
            return names
    return {}


def _names_in(file: Path) -> dict[int, str]:
    import yaml

    with located(file):
        content = read_text(file)
        if file.suffix in (".txt", ".names"):
            return dict(enumerate(line.strip() for line in content.splitlines() if line.strip()))
        if "names" not in content:
            return {}
        try:
            # This loader keeps every value as text, so classes called "no" or "007" keep their names.
            document = yaml.load(content, yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise ValueError(error) from error
        names = document.get("names") if isinstance(document, dict) else None
        if isinstance(names, dict):
            return {int(number): name for number, name in names.items()}
        return dict(enumerate(names)) if isinstance(names, list) else {}
