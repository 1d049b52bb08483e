"""Score detections against labels: the ICDAR 2015 IoU protocol, DetEval, and average precision."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple, Self

import numpy as np
import shapely

from craft_sdk.detections import Detections
from craft_sdk.evaluation.datasets.labels import Label
from craft_sdk.support.arrays import Array


@dataclass(frozen=True)
class Tally:
    """Counts that add up over images. The rates are in percent."""

    labelled: int = 0
    detected: int = 0
    recalled: float = 0
    correct: float = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def precision(self) -> float:
        return 100 * self.correct / self.detected if self.detected else 0.0

    @property
    def recall(self) -> float:
        return 100 * self.recalled / self.labelled if self.labelled else 0.0

    @property
    def hmean(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall) if self.correct else 0.0

    @property
    def mistakes(self) -> float:
        return self.labelled - self.recalled + self.detected - self.correct


class Predicted(NamedTuple):
    """What scoring needs of one image's detections."""

    outlines: Sequence[Array]
    scores: Array
    labels: Array | None

    @classmethod
    def of(cls, found: Detections, quads: bool = False) -> "Predicted":
        return cls(list(found.quads) if quads else found.polygons, found.scores, found.labels)


Protocol = Callable[[Sequence[Array], Sequence[Label]], Tally]


def to_shapes(outlines: Sequence[Array] | Array) -> Array:
    """Shapely polygons. Self-crossing outlines are mended, and those under three points are empty."""
    shapes = np.array([shapely.Polygon(outline if len(outline) > 2 else None) for outline in outlines], object)
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken])
    return shapes


def overlaps(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """The pairs of shapes that overlap, sorted: indices in `first`, indices in `second`, and the shared areas."""
    rows, columns = shapely.STRtree(second).query(first)
    shared = shapely.area(shapely.intersection(first[rows], second[columns]))
    order = np.lexsort((columns, rows))
    order = order[shared[order] > 0]
    return rows[order], columns[order], shared[order]


def match(first: Array, second: Array, threshold: float = 0.5) -> dict[int, int]:
    """Pair shapes one to one, in order, where their IoU is above the threshold."""
    rows, columns, shared = overlaps(first, second)
    good = shared > threshold * (shapely.area(first[rows]) + shapely.area(second[columns]) - shared)
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for row, column in zip(rows[good].tolist(), columns[good].tolist(), strict=True):
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return pairs


def _counted(outlines: Sequence[Array], labels: Sequence[Label], share: float) -> tuple[Array, Array, Array]:
    """The labels that count, every detection, and which of those lie outside the "do not care" regions."""
    found = to_shapes(outlines)
    rows, _, shared = overlaps(found, to_shapes([label.polygon for label in labels if label.ignore]))
    counts = np.ones(len(found), bool)
    counts[rows[shared > share * shapely.area(found[rows])]] = False
    return to_shapes([label.polygon for label in labels if not label.ignore]), found, counts


def score_iou(outlines: Sequence[Array], labels: Sequence[Label]) -> Tally:
    """One image by the ICDAR 2015 protocol."""
    truth, found, counts = _counted(outlines, labels, 0.5)
    matched = len(match(truth, found[counts]))
    return Tally(len(truth), int(counts.sum()), matched, matched)


def wrong_detections(outlines: Sequence[Array], labels: Sequence[Label]) -> Array:
    """The indices of the outlines that `score_iou` counts as wrong."""
    truth, found, counts = _counted(outlines, labels, 0.5)
    return np.delete(np.flatnonzero(counts), list(match(truth, found[counts]).values()))


def score_deteval(outlines: Sequence[Array], labels: Sequence[Label]) -> Tally:
    """One image by DetEval as ICDAR 2013 sets it: area recall 0.8, area precision 0.4, and 0.8 for a split word."""
    truth, found, counts = _counted(outlines, labels, 0.4)
    found = found[counts]
    rows, columns, shared = overlaps(truth, found)
    recall, precision = shared / shapely.area(truth[rows]), shared / shapely.area(found[columns])
    covers, fits = recall >= 0.8, precision >= 0.4
    truth_credit, found_credit = np.zeros(len(truth)), np.zeros(len(found))

    def award(group: Array, credit: float) -> None:
        truth_credit[rows[group]] = found_credit[columns[group]] = credit

    def unclaimed() -> Array:
        return (truth_credit[rows] == 0) & (found_credit[columns] == 0)  # type: ignore[no-any-return]

    both = covers & fits
    award(both & (np.bincount(rows, both)[rows] == 1) & (np.bincount(columns, both)[columns] == 1), 1)
    for owners, usable, parts, needed, credit in (
        (rows, fits, recall, 0.8, 0.8),  # one word, found in pieces
        (columns, covers, precision, 0.4, 1.0),  # several words, found as one
    ):
        for owner in np.unique(owners[usable]):
            group = usable & (owners == owner) & unclaimed()
            if group.sum() > 1 and parts[group].sum() >= needed:
                award(group, credit)
    return Tally(len(truth), len(found), float(truth_credit.sum()), float(found_credit.sum()))


PROTOCOLS: dict[str, Protocol] = {"iou": score_iou, "deteval": score_deteval}


def agreement(first: Sequence[Detections], second: Sequence[Detections]) -> float:
    """The H-mean of one model's quads against another's, or 100 if neither finds anything."""
    pairs = zip(first, second, strict=True)
    tally = sum((score_iou(list(b.quads), [Label(quad) for quad in a.quads]) for a, b in pairs), Tally())
    return tally.hmean if tally.mistakes else 100.0


def average_precisions(results: Sequence[tuple[Predicted, Sequence[Label]]]) -> dict[str, float]:
    """For each labelled class, the area under its precision-recall envelope at IoU 0.5, in percent."""
    precisions = {}
    for name in sorted({label.category or "" for _, labels in results for label in labels if not label.ignore}):
        ranked, total = [], 0
        for boxes, labels in results:
            rows = np.flatnonzero(False if boxes.labels is None else boxes.labels == name)
            rows = rows[np.argsort(-boxes.scores[rows], kind="stable")]
            own = [label for label in labels if (label.category or "") == name]
            truth, found, counts = _counted([boxes.outlines[row] for row in rows.tolist()], own, 0.5)
            hits = match(found, shapely.envelope(truth))
            ranked += [(boxes.scores[row], i in hits) for i, row in enumerate(rows) if counts[i] or i in hits]
            total += len(truth)
        is_hit = np.array([hit for _, hit in sorted(ranked, key=lambda pair: -pair[0])], bool)
        precision = np.cumsum(is_hit) / np.arange(1, len(is_hit) + 1)
        precisions[name] = float(100 * np.maximum.accumulate(precision[::-1])[::-1][is_hit].sum() / total)
    return precisions
