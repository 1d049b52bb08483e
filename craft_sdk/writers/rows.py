"""The JSON row of one image or page. Every other format is made from it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from craft_sdk.detections import Detections
from craft_sdk.errors import ImageError
from craft_sdk.support.arrays import rounded

Row = dict[str, Any]
EXTRAS = ("angles", "characters", "lines")
_ITEM_KEYS = {"quad", "polygon", "score"}
_OPTIONAL_ITEM_KEYS = {"label", "angle", "characters", "line"}
_ROW_KEYS = {"source", "page", "width", "height", "to_pdf", "detections", "error"}


@dataclass
class Totals:
    """`may_pass` counts the failures that a retry may mend, and `kept` the pages whose label file was there already."""

    pages: int = 0
    detections: int = 0
    failures: int = 0
    may_pass: int = 0
    kept: int = 0

    def count(self, row: Row) -> None:
        self.pages += 1
        self.detections += len(row.get("detections", ()))
        self.failures += "error" in row


def to_row(found: Detections, include: Collection[str] = ()) -> Row:
    """`include` names the `EXTRAS` to add. With "lines", the words come in reading order."""
    columns = {"quad": rounded(found.quads)}
    pairs = zip(columns["quad"], found.polygons, strict=True)
    columns["polygon"] = [quad if len(polygon) == 4 else rounded(polygon) for quad, polygon in pairs]
    columns["score"] = rounded(found.scores, 4)
    if found.labels is not None:
        columns["label"] = found.labels.tolist()
    if "angles" in include:
        columns["angle"] = rounded(found.angles)
    if "characters" in include:
        columns["characters"] = [rounded(boxes) for boxes in found.characters]
    items = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    if "lines" in include:
        items = [items[word] | {"line": number} for number, line in enumerate(found.lines) for word in line]
    row: Row = {"source": found.source, "page": found.page, "width": found.width, "height": found.height}
    if found.to_pdf is not None:
        row["to_pdf"] = rounded(found.to_pdf, 6)
    return row | {"detections": items}


def is_as_written(row: Row) -> bool:
    """Whether a row has the keys that `to_row` or `error_row` gives it, and no others."""
    items = row.get("detections", [])
    return (
        row.keys() <= _ROW_KEYS
        and ("detections" in row or "error" in row)
        and isinstance(items, list)
        and all(isinstance(item, dict) and item.keys() - _OPTIONAL_ITEM_KEYS == _ITEM_KEYS for item in items)
    )


def error_row(error: ImageError) -> Row:
    return {"source": error.source, **({"page": error.page} if (error.page or 1) > 1 else {}), "error": error.reason}
