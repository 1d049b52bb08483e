"""The JSON row of one image or page, from `Detections.to_dict` or an error. Every other format is made from it."""

from dataclasses import dataclass
from typing import Any

from craft_sdk.errors import ImageError

Row = dict[str, Any]
_ITEM_KEYS = {"quad", "polygon", "score"}
_OPTIONAL_ITEM_KEYS = {"label", "angle", "characters", "line"}
_ROW_KEYS = {"source", "page", "width", "height", "time", "to_pdf", "detections", "error"}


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


def is_as_written(row: Row) -> bool:
    """Whether a row has the keys that `Detections.to_dict` or `error_row` gives it, and no others."""
    items = row.get("detections", [])
    return (
        row.keys() <= _ROW_KEYS
        and ("detections" in row or "error" in row)
        and isinstance(items, list)
        and all(isinstance(item, dict) and item.keys() - _OPTIONAL_ITEM_KEYS == _ITEM_KEYS for item in items)
    )


def error_row(error: ImageError) -> Row:
    return {"source": error.source, **({"page": error.page} if (error.page or 1) > 1 else {}), "error": error.reason}
