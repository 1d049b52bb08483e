"""What every label reader returns."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from craft_sdk.errors import CraftError, LabelError
from craft_sdk.support.arrays import Array
from craft_sdk.support.geometry import transform

DO_NOT_CARE = "###"
_YES, _NO = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no", "none", "")


@dataclass(frozen=True, eq=False, slots=True)
class Label:
    """A word or an object.

    Attributes:
        polygon: (K, 2) float32 outline.
        text: The transcription, or "" where there is none.
        ignore: A "do not care" region: neither taught nor scored.
        characters: (C, 4, 2) boxes in reading order, where the data has them.
        category: The class name, where the format has one.
    """

    polygon: Array
    text: str = ""
    ignore: bool = False
    characters: Array | None = None
    category: str | None = None

    def moved(self, matrix: Array) -> Self:
        """The label under a 2x3 affine or 3x3 perspective matrix."""
        matrix = matrix.astype(np.float32)
        characters = None if self.characters is None else transform(self.characters, matrix)
        return replace(self, polygon=transform(self.polygon, matrix), characters=characters)


@dataclass(frozen=True)
class Sample:
    """An image and its labels, in pixels of the upright image."""

    image: Path
    labels: list[Label]
    page: int = 1


@dataclass(frozen=True)
class Dataset:
    """`notes` say what was mended or left out while reading."""

    path: Path
    samples: list[Sample]
    formats: list[str]
    notes: list[str] = field(default_factory=list)

    def summary(self) -> str:
        labels = [label for sample in self.samples for label in sample.labels]
        counted = [label for label in labels if not label.ignore]
        return "\n  ".join([
            f"{self.path}: {', '.join(self.formats)}; {len(self.samples)} images, {len(counted)} labels "
            f"({sum(label.characters is not None for label in counted)} with character boxes, "
            f"{sum(not label.text for label in counted)} without text), {len(labels) - len(counted)} do-not-care",
            *self.notes,
        ])  # fmt: skip


@dataclass(frozen=True)
class Entry:
    """One image's labels as a file states them, before the image is looked at.

    Attributes:
        in_fractions: The coordinates are shares of the image's width and height.
        twin_boxes: How many boxes were left out because they only repeat or frame another label.
    """

    file: Path
    format: str
    image_name: str
    labels: list[Label]
    size: tuple[int, int] | None = None
    page: int = 1
    in_fractions: bool = False
    twin_boxes: int = 0


def to_points(values: object) -> Array:
    """(K, 2) float32 points from nested or flat numbers."""
    points = np.array(values, np.float32)
    if not points.size or points.size % 2 or not np.isfinite(points).all():
        raise ValueError(f"expected pairs of finite coordinates, got {values}")
    return points.reshape(-1, 2)


def to_size(width: float | str | None, height: float | str | None) -> tuple[int, int] | None:
    """A stated image size. Tools that do not know it write nothing, 0 or -1."""
    size = round(float(width or 0)), round(float(height or 0))
    return size if min(size) > 0 else None


def is_set(flag: object) -> bool:
    """A yes-or-no field, which converters also write as text."""
    spelling = str(flag).strip().casefold()
    if spelling not in _YES + _NO:
        raise ValueError(f"expected true or false, got {flag!r}")
    return spelling in _YES


def word(polygon: Array, text: object, ignore: bool = False, category: str | None = None) -> Label:
    """A label, with the "do not care" mark understood."""
    text = "" if text is None else str(text).strip()
    return Label(polygon, text, ignore or text == DO_NOT_CARE, category=category)


@contextmanager
def located(file: Path, place: str = "") -> Iterator[None]:
    """Name the file, and the place in it, when a label turns out to be malformed."""
    try:
        yield
    except CraftError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, OSError, NotImplementedError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise LabelError(f"{file}{', ' if place else ''}{place}: {reason}") from error
