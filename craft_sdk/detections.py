"""The result of detecting in one image."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self, get_args, overload

import numpy as np
from PIL import Image

from craft_sdk.decoding.footprints import Footprints
from craft_sdk.decoding.layout import Layout, Orientation, Words, arrange
from craft_sdk.decoding.layout.outlines import Groups
from craft_sdk.decoding.masks import fill_outlines
from craft_sdk.errors import UsageError
from craft_sdk.inputs import ImageLike, ReadOptions, load_page
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array, frozen, rounded

Level = Literal["word", "line", "block"]
EXTRAS = ("angles", "characters", "lines")
REDACTION_GROWTH = 0.2
_MOST_GROWTH = 10


def check_extras(include: Collection[str]) -> None:
    if unknown := set(include) - set(EXTRAS):
        raise UsageError(f"cannot include {', '.join(sorted(unknown))}; choose from {', '.join(EXTRAS)}")


class Detection(NamedTuple):
    """One row of `Detections`."""

    quad: Array
    polygon: Array
    score: float
    label: str | None


@dataclass(frozen=True, eq=False, repr=False)
class Detections:
    """Words, or labelled boxes, in pixels of the upright original image.

    >>> sure = words[words.scores > 0.9]
    >>> for quad, polygon, score, label in sure: ...

    Attributes:
        quads: (N, 4, 2) float32 corners, clockwise from the top left.
        scores: (N,) float32 in 0..1.
        labels: (N,) class names from a labelled-box model, or None from a text model.
        to_pdf: For a PDF page, the 2x3 matrix from (x, y, 1) in pixels to page coordinates.
        right_to_left: Lines, and columns, are read from the right.
        time: For a video's frame, its seconds from the start. `page` is then the frame's number.
    """

    quads: Array
    scores: Array
    width: int
    height: int
    labels: Array | None = None
    source: str = ""
    page: int = 1
    to_pdf: Array | None = None
    _origins: Sequence[tuple[Footprints | Groups, int]] = ()
    _reading: ReadOptions = field(default_factory=ReadOptions)
    right_to_left: bool = False
    time: float | None = None

    def __post_init__(self) -> None:
        if self.quads.shape != (len(self.scores), 4, 2):
            raise UsageError(f"expected quads of shape ({len(self.scores)}, 4, 2), got {self.quads.shape}")
        for name in ("quads", "scores", "labels"):
            if (array := getattr(self, name)) is not None:
                object.__setattr__(self, name, frozen(array))

    @classmethod
    def from_footprints(cls, found: Footprints, width: int, height: int) -> Self:
        return cls(found.quads, found.scores, width, height, _origins=[(found, i) for i in range(len(found.scores))])

    def joined(self, other: Self) -> Self:
        """These words followed by other words of the same image."""
        quads, scores = np.concatenate([self.quads, other.quads]), np.concatenate([self.scores, other.scores])
        return replace(self, quads=quads, scores=scores, _origins=[*self._origins, *other._origins])

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detection]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        return f"<Detections: {len(self)} in {self.source} page {self.page}, {self.width}x{self.height}>"

    @overload
    def __getitem__(self, index: int) -> Detection: ...
    @overload
    def __getitem__(self, index: slice | Sequence[int] | Array) -> Self: ...
    def __getitem__(self, index: int | slice | Sequence[int] | Array) -> Detection | Self:
        if isinstance(index, int | np.integer):
            label = None if self.labels is None else str(self.labels[index])
            return Detection(self.quads[index], self.polygons[index], float(self.scores[index]), label)
        rows = np.arange(len(self))[index]
        return replace(
            self,
            quads=self.quads[rows],
            scores=self.scores[rows],
            labels=None if self.labels is None else self.labels[rows],
            _origins=[self._origins[row] for row in rows.tolist()] if self._origins else (),
        )

    @cached_property
    def xyxy(self) -> Array:
        """(N, 4) upright bounds of the quads: left, top, right, bottom."""
        return frozen(geometry.bounds(self.quads))

    @cached_property
    def polygons(self) -> tuple[Array, ...]:
        """One clockwise (K, 2) outline a word: 14 points where it is curved, otherwise its quad."""
        outlines = list(self.quads)
        for row, (found, word) in enumerate(self._origins):
            if (band := found.curve(word)) is not None:
                outlines[row] = frozen(geometry.band_to_outline(band))
        return tuple(outlines)

    @cached_property
    def angles(self) -> Array:
        """(N,) degrees clockwise from the x axis to the direction of the text: 0 is level, 90 runs down.

        They span (-180, 180] where the model predicts the reading direction. Others cannot tell upside-down text.
        """
        if self._directions is not None:
            return frozen(180 - (180 - np.degrees(self._directions).round(3)) % 360)
        direction = self._oriented[:, 1] - self._oriented[:, 0]
        angles = np.arctan2(direction[:, 1], direction[:, 0])
        if self._origins:
            axes = np.array([found.axes[word] for found, word in self._origins if isinstance(found, Footprints)])
            correction = (axes - angles + np.pi / 2) % np.pi - np.pi / 2
            angles += np.where(abs(correction) < np.pi / 4, correction, 0)
        return frozen(np.degrees(angles))

    @cached_property
    def characters(self) -> tuple[Array, ...]:
        """The (K, 4, 2) character boxes of each word, along the text. A labelled box has none."""
        if not self._origins:
            return (frozen(np.zeros((0, 4, 2), np.float32)),) * len(self)
        pairs = zip(self._origins, self._bands, strict=True)
        return tuple(frozen(found.characters(word, band)) for (found, word), band in pairs)

    @cached_property
    def lines(self) -> tuple[Array, ...]:
        """The rows that make up each line of text. Lines, and the words in them, are in reading order."""
        return tuple(frozen(line.words) for block in self._layout.blocks for line in block)

    @cached_property
    def blocks(self) -> tuple[Array, ...]:
        """The rows that make up each paragraph, speech bubble or sign, all in reading order."""
        return tuple(frozen(np.concatenate([line.words for line in block])) for block in self._layout.blocks)

    @property
    def orientation(self) -> Orientation:
        """The page's `turn` of 0, 90, 180 or 270 degrees clockwise, and its `skew` beyond that."""
        return self._layout.orientation

    def grouped(self, level: Level) -> Self:
        """A row for each "line" or "block", in reading order, with its own outline, angle and crop.

        A line breaks at a wide gap, as between a table's cells. `members` holds each row's words.
        """
        if level == "word":
            return self
        if level not in get_args(Level) or self.labels is not None:
            raise UsageError(f"level must be word, or for a text model line or block, not {level!r}")
        groups = (Groups.of_lines if level == "line" else Groups.of_blocks)(self._words, self._layout)
        scores = np.array([self.scores[members].mean() for members in groups.members], np.float32)
        return replace(self, quads=groups.quads, scores=scores, _origins=[(groups, i) for i in range(len(scores))])

    @cached_property
    def members(self) -> tuple[Array, ...]:
        """For a result of `grouped`, the rows of the words that each line or block was made from."""
        return tuple(frozen(found.members[row]) for found, row in self._origins if isinstance(found, Groups))

    def in_reading_order(self) -> Self:
        """The same words, line after line and column after column."""
        return self[np.concatenate([np.zeros(0, int), *self.lines])]

    def to_dict(self, include: Collection[str] = ()) -> dict[str, Any]:
        """The JSON row that craft-detect prints. `include` names the `EXTRAS` to add; "lines" sorts the words too."""
        include = [include] if isinstance(include, str) else include
        check_extras(include)
        columns = {"quad": rounded(self.quads)}
        pairs = zip(columns["quad"], self.polygons, strict=True)
        columns["polygon"] = [quad if len(polygon) == 4 else rounded(polygon) for quad, polygon in pairs]
        columns["score"] = rounded(self.scores, 4)
        if self.labels is not None:
            columns["label"] = self.labels.tolist()
        if "angles" in include:
            columns["angle"] = rounded(self.angles)
        if "characters" in include:
            columns["characters"] = [rounded(boxes) for boxes in self.characters]
        items = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
        if "lines" in include:
            items = [items[word] | {"line": number} for number, line in enumerate(self.lines) for word in line]
        row: dict[str, Any] = {"source": self.source, "page": self.page, "width": self.width, "height": self.height}
        if self.time is not None:
            row["time"] = self.time
        if self.to_pdf is not None:
            row["to_pdf"] = rounded(self.to_pdf, 6)
        return row | {"detections": items}

    def mask(self, grow: float = 0) -> Array:
        """(H, W) booleans that are true on every word. `grow` adds that share of each word's height all round it."""
        if not 0 <= grow <= _MOST_GROWTH:
            raise UsageError(f"grow must be between 0 and {_MOST_GROWTH}, not {grow}")
        return fill_outlines(self.polygons, grow * self._words.heights, self.width, self.height).view(bool)

    def redacted(self, image: ImageLike, grow: float = REDACTION_GROWTH) -> Array:
        """`image`, the input that gave this result, as RGB with every word black. Detect with `favour_recall`."""
        return self.redacted_of(self._pixels_of(image), grow)

    def redacted_of(self, pixels: Array, grow: float = REDACTION_GROWTH) -> Array:
        """As `redacted`, from any array of the image's size, taken as it is."""
        self._check_size(pixels)
        copy = pixels.copy()
        copy[self.mask(grow)] = 0
        return copy

    def crops(self, image: ImageLike, height: int | None = None) -> list[Array]:
        """Each word cut from `image`, the input that gave this result, and straightened, as RGB."""
        return self.crops_of(self._pixels_of(image), height)

    def crops_of(self, pixels: Array, height: int | None = None) -> list[Array]:
        """As `crops`, from any array of the image's size, taken as it is."""
        if height is not None and height < 1:
            raise UsageError(f"height must be at least 1, not {height}")
        self._check_size(pixels)
        return [geometry.rectify(pixels, band, height) for band in self._bands]

    def _pixels_of(self, image: ImageLike) -> Array:
        page = 1 if isinstance(image, np.ndarray | Image.Image) else self.page
        return load_page(image, page, self._reading).pixels

    def _check_size(self, pixels: Array) -> None:
        if pixels.shape[:2] != (self.height, self.width):
            got = f"{pixels.shape[1]}x{pixels.shape[0]}"
            raise UsageError(f"expected the {self.width}x{self.height} image that gave this result, got {got}")

    @cached_property
    def _words(self) -> Words:
        curves = {row: geometry.outline_to_band(own) for row, own in enumerate(self.polygons) if len(own) > 4}
        return Words.of(self._oriented, self.angles, curves, directed=self._directions is not None)

    @cached_property
    def _layout(self) -> Layout:
        return arrange(self._words, self.right_to_left)

    @cached_property
    def _directions(self) -> Array | None:
        """The reading directions in radians, if the model predicts them."""
        known = [found.directions[word] for found, word in self._origins if found.directions is not None]
        return np.array(known) if known else None

    @cached_property
    def _oriented(self) -> Array:
        """The quads, each starting with the edge that runs along its text."""
        if self._directions is not None:
            return geometry.heading_along(
                self.quads, np.column_stack([np.cos(self._directions), np.sin(self._directions)])
            )
        level = geometry.along_text(self.quads, allow_vertical=False)
        if not self._origins:
            return level
        oriented = geometry.along_text(self.quads)
        for row in np.flatnonzero((oriented != level).any(axis=(1, 2))).tolist():
            found, word = self._origins[row]
            if len(found.characters(word, geometry.outline_to_band(oriented[row]))) < 2:
                oriented[row] = level[row]  # a lone "1" is tall, but does not run down
        return oriented

    @cached_property
    def _bands(self) -> list[Array]:
        pairs = zip(self.polygons, self._oriented, strict=True)
        return [geometry.outline_to_band(quad if len(outline) == 4 else outline) for outline, quad in pairs]
