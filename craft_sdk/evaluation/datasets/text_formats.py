"""Label files with one word a line: ICDAR 2013, ICDAR 2015, MLT, RCTW, Total-Text, CTW1500 and YOLO."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from craft_sdk.errors import LabelError
from craft_sdk.evaluation.datasets import yolo
from craft_sdk.evaluation.datasets.checks import outline_fault
from craft_sdk.evaluation.datasets.labels import DO_NOT_CARE, Entry, Label, located, to_points, word
from craft_sdk.evaluation.datasets.text_lines import Line, split_lines
from craft_sdk.support.geometry import box_to_quad

_GROUPED_DIGITS = re.compile(r"[0-9]{1,3}(,[0-9]{2,3})*,[0-9]{3}(\.[0-9]+)?")
_THOUSANDS = re.compile(r"-?[1-9][0-9]?[,.][0-9]{3}")  # no image is 100,000 pixels across
_SCRIPT = re.compile(r"(Arabic|Latin|Chinese|Japanese|Korean|Bangla|Hindi|Symbols|Mixed|None)\s*[,;\t]")
_DIFFICULTY = re.compile(r'[01],".*"')
_MORE_COLUMNS = re.compile(r"([-0-9][0-9.,\s]*?[;\t]){3}")  # such as "1.050,25;", which is no number to us
_CTW_TEXT_MARK = "####"


def read_text_labels(files: list[tuple[Path, str, str]]) -> list[Entry]:
    """Read one folder's (file, image name, content) triples. One line cannot always tell its digits from points."""
    split = [split_lines(content) for _, _, content in files]
    are_yolo = [_most(lines, yolo.is_yolo) for lines in split]
    names = yolo.class_names(files[0][0].parent) if any(are_yolo) else {}
    in_pixels = [line for lines, is_yolo in zip(split, are_yolo, strict=True) if not is_yolo for line in lines]
    name = "YOLO" if any(are_yolo) and not in_pixels else _format_of(in_pixels)
    has_text = any(line.rest() or len(line.values) % 2 for line in in_pixels)

    entries = []
    for (file, image_name, _), lines, is_yolo in zip(files, split, are_yolo, strict=True):
        if is_yolo:
            entries.append(yolo.read_yolo(file, image_name, lines, names))
        else:
            entries.append(Entry(file, name, image_name, _read_lines(file, lines, name, has_text)))
    return entries


def _read_lines(file: Path, lines: list[Line], name: str, has_text: bool) -> list[Label]:
    counts, labels = [], []
    for line in lines:
        with located(file, f"line {line.number}"):
            counts.append(_count_coordinates(line, name, has_text))
    _refuse_ambiguous_marks(file, lines, counts)
    for line, count in zip(lines, counts, strict=True):
        with located(file, f"line {line.number}"):
            labels.append(_to_label(line, name, count))
    return labels


def _most(lines: list[Line], test: Callable[[Line], object], share: float = 0.5) -> bool:
    return sum(bool(test(line)) for line in lines) > share * len(lines)


def _format_of(lines: list[Line]) -> str:
    if _most(lines, lambda line: _has_offsets(line) or _has_marked_text(line)):
        return "CTW1500"
    if _most(lines, lambda line: _has_many_points(line, 10 if line.rest() else 12), share=0.1):
        return "Total-Text"
    if _most(lines, lambda line: len(line.values) == 8 and _SCRIPT.match(line.rest())):
        return "MLT"
    if _most(lines, lambda line: len(line.values) > 8 and _DIFFICULTY.fullmatch(line.rest(8))):
        return "RCTW"
    return "ICDAR 2013" if _most(lines, lambda line: 4 <= len(line.values) <= 5) else "ICDAR 2015"


def _has_many_points(line: Line, least_numbers: int) -> bool:
    return len(line.values) >= least_numbers and not _GROUPED_DIGITS.fullmatch(line.rest(8))


def _has_offsets(line: Line) -> bool:
    """Whether a line is a box, then 14 points that span it when counted from its corner."""
    if len(line.values) not in (32, 33):
        return False
    points = np.reshape(line.values[:32], (-1, 2))
    size, offsets = points[1] - points[0], points[2:]
    return bool((abs(offsets.min(0)) + abs(offsets.max(0) - size) <= 0.1 * size + 2).all())


def _has_marked_text(line: Line) -> bool:
    return len(line.values) == 28 and line.rest().startswith(_CTW_TEXT_MARK)


def _refuse_ambiguous_marks(file: Path, lines: list[Line], counts: list[int]) -> None:
    """A comma or point inside a number marks decimals, unless the whole file reads as well in another way."""
    rows = [[line.spelling(index) for index in range(count)] for line, count in zip(lines, counts, strict=True)]
    for mark in ",.":
        marked = [(line, number) for line, row in zip(lines, rows, strict=True) for number in row if mark in number]
        if not marked:
            continue
        (line, example), is_on_all = marked[0], len(marked) == sum(map(len, rows))
        # Points group thousands only where spreadsheets separate with semicolons or tabs.
        may_group = mark == "," or (line.text[line.ends[1] - 1] in ";\t" and not is_on_all)
        if may_group and all(_THOUSANDS.fullmatch(number) for _, number in marked):
            other = "group thousands"
        elif mark == "," and is_on_all and all(map(_outlines_as_pairs, rows)):
            other = "part x from y"
        else:
            continue
        raise LabelError(
            f"{file}, line {line.number}: the {mark!r} in {example!r} may mark decimals or {other}; "
            "write plain numbers such as 1234.5, with commas between them"
        )


def _outlines_as_pairs(numbers: list[str]) -> bool:
    return outline_fault(to_points([number.split(",") for number in numbers])) is None


def _count_coordinates(line: Line, name: str, has_text: bool) -> int:
    """How many of a line's numbers are coordinates. Any others belong to its text."""
    count = len(line.values)
    if name == "Total-Text":
        used = max(count - (has_text and not line.rest()), 0) // 2 * 2
        if used >= 10 and any(re.match(r"0[0-9]{2}\b", line.rest(start)) for start in (used - 1, used)):
            used -= 2  # no coordinate starts with a zero: this is "1,000,000"
        # The published set has a few "do not care" marks of one to three points, and words of three.
        needed = 2 if line.rest(used) == DO_NOT_CARE else 6
    elif name == "CTW1500":
        used = needed = 28 if _has_marked_text(line) else 32
    elif name == "ICDAR 2013" and not _MORE_COLUMNS.match(line.rest(4)):
        used = needed = 4
    else:
        used, needed = count // 2 * 2 if _has_many_points(line, 12) else 8, 8
    if min(count, used) < needed:
        raise ValueError(f"expected {needed} coordinates and then the text, got {line.text[:80]!r}")
    return used


def _to_label(line: Line, name: str, used: int) -> Label:
    points, text, difficult = to_points(line.values[:used]), line.rest(used), False
    if name == "ICDAR 2013" and used == 4:
        if (points[1] < points[0]).any():
            raise ValueError(f"expected left, top, right and bottom, not a width and height; got {line.text[:80]!r}")
        points = box_to_quad(points.reshape(4))
    elif name == "CTW1500":
        points, text = points[2:] + points[0] if used == 32 else points, text.removeprefix(_CTW_TEXT_MARK)
    elif name in ("MLT", "RCTW"):
        difficult = name == "RCTW" and text.startswith("1,")
        text = re.split(r"[,;\t]", text, maxsplit=1)[-1].strip()
    text = re.sub(r'^(###|".*")[,;\t]+$', r"\1", text)  # a spreadsheet pads short rows
    if len(text) > 1 and text[0] == text[-1] == '"':
        text = text[1:-1].replace('\\"', '"').replace('""', '"')
    return word(points, text, difficult)
