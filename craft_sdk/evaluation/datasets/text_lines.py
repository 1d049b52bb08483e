"""Split the lines of a text label file into their leading numbers and the rest."""

import re
from dataclasses import dataclass

_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?"
_ANY_DECIMAL = rf"(?:[-+]?[0-9]+,[0-9]+(?:[eE][-+]?[0-9]{{1,2}})?|{_NUMBER})"
# A comma can be a decimal mark only between other separators, or in quotes.
_FIELD_PATTERNS = (
    re.compile(rf'\s*({_ANY_DECIMAL}|"{_ANY_DECIMAL}") *(?:[;\t]|$)'),
    re.compile(rf"\s*({_ANY_DECIMAL})(?:\s+|$)"),
    re.compile(rf'\s*({_NUMBER}|"{_ANY_DECIMAL}") *(?:[,;\t]|$)'),
)
_LEAST_NUMBERS = 4  # of any format
_MAKERS_TOTAL_TEXT = re.compile(
    r"x: \[\[([^]]*)\]\], y: \[\[([^]]*)\]\], ornt: \[[^]]*\], transcriptions: \[(?:u?['\"](.*)['\"])?\]"
)


@dataclass(frozen=True, slots=True)
class Line:
    """A line that starts with `values`. `ends[k]` is where the first k of them end in `text`."""

    number: int
    text: str
    values: list[float]
    ends: list[int]

    def rest(self, count: int | None = None) -> str:
        """What follows the first `count` numbers, or all of them."""
        return self.text[self.ends[-1 if count is None else count] :].strip()

    def spelling(self, index: int) -> str:
        """One of the numbers, as it is written."""
        return self.text[self.ends[index] : self.ends[index + 1]].strip(' \t,;"')


def split_lines(content: str) -> list[Line]:
    """The lines that hold anything."""
    # Total-Text's makers wrap long arrays over several lines.
    wrapped = content.lstrip().startswith("x: [[")
    raws = re.split(r"\n(?=x: )" if wrapped else r"\r\n?|\n", content)
    # A comma that ends every line is a spreadsheet's empty column; one that ends some is part of the text.
    endings = [raw.strip()[-1] for raw in raws if raw.strip()]
    is_padded = len(endings) > 1 and set(endings) <= {",", ";"}
    lines, number = [], 1
    for raw in raws:
        text = re.sub(r"^sep=.$", "", raw.strip())
        text = _from_makers_total_text(text.rstrip(",;") if is_padded else text)
        if text.strip(",;\t\x1a"):
            lines.append(_split(number, text))
        number += raw.count("\n") + 1
    return lines


def _from_makers_total_text(text: str) -> str:
    if not (found := _MAKERS_TOTAL_TEXT.fullmatch(" ".join(text.split()))):
        return text
    points = [value for pair in zip(found[1].split(), found[2].split(), strict=False) for value in pair]
    return ",".join([*points, "###" if found[3] in (None, "#") else f'"{found[3]}"'])


def _split(number: int, text: str) -> Line:
    attempts = []
    for pattern in _FIELD_PATTERNS:
        values, ends = [], [0]
        while field := pattern.match(text, ends[-1]):
            values.append(float(field[1].strip('"').replace(",", ".")))
            ends.append(field.end())
        attempts.append(Line(number, text, values, ends))
        if len(values) >= _LEAST_NUMBERS:
            break
    return max(attempts, key=lambda line: len(line.values))
