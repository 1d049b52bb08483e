"""Label files with one word a line: ICDAR 2013, ICDAR 2015, MLT and Total-Text."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from craft_sdk.evaluation.datasets.labels import Entry, Label, located, to_points, word
from craft_sdk.support.geometry import box_to_quad

_NUMBER = r"[-+]?[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]{1,2})?"
_FIELD = re.compile(rf'\s*("?)({_NUMBER})\1 *(?:[,;\t]|$)')
_SPACED_FIELD = re.compile(rf"\s*()({_NUMBER})(?:\s+|$)")
_GROUPED_DIGITS = re.compile(r"[0-9]{1,3}(,[0-9]{2,3})*,[0-9]{3}(\.[0-9]+)?")
_SCRIPT = re.compile(r"(Arabic|Latin|Chinese|Japanese|Korean|Bangla|Hindi|Symbols|Mixed|None)\s*[,;\t]")
_MAKERS_TOTAL_TEXT = re.compile(
    r"x: \[\[([^]]*)\]\], y: \[\[([^]]*)\]\], ornt: \[[^]]*\], transcriptions: \[(?:u?['\"](.*)['\"])?\]"
)


@dataclass(frozen=True)
class _Line:
    """A line's leading numbers. `rests[k]` is what follows the first k of them."""

    number: int
    values: list[float]
    rests: list[str]


def read_text_labels(files: list[tuple[Path, str, str]]) -> list[Entry]:
    """Read (file, image name, content) triples together, since one line cannot always tell its digits from points."""
    split = [_split_lines(content) for _, _, content in files]
    lines = [line for file_lines in split for line in file_lines]
    many_points = sum(
        len(line.values) >= (10 if line.rests[-1] else 12) and not _GROUPED_DIGITS.fullmatch(line.rests[8])
        for line in lines
    )
    has_polygons = many_points > 0.1 * len(lines)
    has_text = any(line.rests[-1] or len(line.values) % 2 for line in lines)
    has_scripts = sum(len(line.values) == 8 and bool(_SCRIPT.match(line.rests[8])) for line in lines) > len(lines) / 2
    has_boxes = sum(4 <= len(line.values) <= 5 for line in lines) > len(lines) / 2
    name = "Total-Text" if has_polygons else "MLT" if has_scripts else "ICDAR 2013" if has_boxes else "ICDAR 2015"

    entries = []
    for (file, image_name, _), file_lines in zip(files, split, strict=True):
        labels = []
        for line in file_lines:
            with located(file, f"line {line.number}"):
                labels.append(_to_label(line, name, has_text))
        entries.append(Entry(file, name, image_name, labels))
    return entries


def _split_lines(content: str) -> list[_Line]:
    lines = []
    # Total-Text's makers wrap long arrays over several lines.
    wrapped = content.lstrip().startswith("x: [[")
    number = 1
    raws = re.split(r"\n(?=x: )" if wrapped else r"\r\n?|\n", content)
    # A comma that ends every line is a spreadsheet's empty column; one that ends some is part of the text.
    endings = [raw.strip()[-1] for raw in raws if raw.strip()]
    is_padded = len(endings) > 1 and set(endings) <= {",", ";"}
    for raw in raws:
        text = re.sub(r"^sep=.$", "", raw.strip())
        text = text.rstrip(",;") if is_padded else text
        if found := _MAKERS_TOTAL_TEXT.fullmatch(" ".join(text.split())):
            points = [value for pair in zip(found[1].split(), found[2].split(), strict=False) for value in pair]
            text = ",".join([*points, "###" if found[3] in (None, "#") else f'"{found[3]}"'])
        if text.strip(",;\t\x1a"):
            pattern = _FIELD if _FIELD.match(text) else _SPACED_FIELD
            values, rests = [], [text]
            while field := pattern.match(rests[-1]):
                values.append(float(field[2]))
                rests.append(rests[-1][field.end() :].strip())
            lines.append(_Line(number, values, rests))
        number += raw.count("\n") + 1
    return lines


def _to_label(line: _Line, name: str, has_text: bool) -> Label:
    count = len(line.values)
    if name == "Total-Text":
        used = (count - (has_text and not line.rests[-1])) // 2 * 2
        if used >= 10 and any(re.match(r"0[0-9]{2}\b", rest) for rest in line.rests[used - 1 : used + 1]):
            used -= 2  # no coordinate starts with a zero: this is "1,000,000"
        # The published set has a few "do not care" marks of one to three points, and words of three.
        needed = 2 if line.rests[used] == "###" else 6
    elif name == "ICDAR 2013":
        used = needed = 4
    else:
        is_polygon = count >= 12 and not _GROUPED_DIGITS.fullmatch(line.rests[8])
        used, needed = count // 2 * 2 if is_polygon else 8, 8
    if min(count, used) < needed:
        raise ValueError(f"expected {needed} coordinates and then the text, got {line.rests[0][:80]!r}")
    points, text = to_points(line.values[:used]), line.rests[used]
    if name == "ICDAR 2013":
        points = box_to_quad(np.sort(points, axis=0).reshape(4))
    if name == "MLT":
        text = re.split(r"[,;\t]", text, maxsplit=1)[-1].strip()
    text = re.sub(r'^(###|".*")[,;\t]+$', r"\1", text)  # a spreadsheet pads short rows
    if len(text) > 1 and text[0] == text[-1] == '"':
        text = text[1:-1].replace('\\"', '"').replace('""', '"')
    return word(points, text)
