"""Score detections against labels: the ICDAR 2015 IoU protocol, and average precision."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import shapely

from craft_sdk.detections import Detections
from craft_sdk.errors import UsageError
from craft_sdk.evaluation.datasets.labels import Label, Sample
from craft_sdk.evaluation.deteval import score_deteval, score_deteval_rectangles
from craft_sdk.evaluation.matching import Tally, is_upright_rectangle, match, overlaps, to_shapes
from craft_sdk.support.arrays import Array


class Predicted(NamedTuple):
    """What scoring needs of one image's detections."""

    outlines: Sequence[Array]
    scores: Array
    labels: Array | None

    @classmethod
    def of(cls, found: Detections, quads: bool = False) -> Predicted:
        return cls(list(found.quads) if quads else found.polygons, found.scores, found.labels)


Protocol = Callable[[Sequence[Array], Sequence[Label]], Tally]


def _counted(outlines: Sequence[Array], labels: Sequence[Label]) -> tuple[Array, Array, Array]:
    """The labels that count, every detection, and which of those lie outside the "do not care" regions."""
    found = to_shapes(outlines)
    rows, _, shared = overlaps(found, to_shapes([label.polygon for label in labels if label.ignore]))
    counts = np.ones(len(found), bool)
    counts[rows[shared > 0.5 * shapely.area(found[rows])]] = False
    return to_shapes([label.polygon for label in labels if not label.ignore]), found, counts


def score_iou(outlines: Sequence[Array], labels: Sequence[Label]) -> Tally:
    """One image by the ICDAR 2015 protocol."""
    truth, found, counts = _counted(outlines, labels)
    matched = len(match(truth, found[counts]))
    return Tally(len(truth), int(counts.sum()), matched, matched)


def wrong_detections(outlines: Sequence[Array], labels: Sequence[Label]) -> Array:
    """The indices of the outlines that `score_iou` counts as wrong."""
    truth, found, counts = _counted(outlines, labels)
    return np.delete(np.flatnonzero(counts), list(match(truth, found[counts]).values()))


def choose_protocol(name: str, samples: Sequence[Sample]) -> Protocol:
    """The scorer for "iou" or "deteval". DetEval's organisers score rectangles, so we do where every label is one."""
    if name == "iou":
        return score_iou
    if name != "deteval":
        raise UsageError(f"unknown protocol {name!r}; choose from iou, deteval")
    are_rectangles = all(is_upright_rectangle(label.polygon) for sample in samples for label in sample.labels)
    return score_deteval_rectangles if are_rectangles else score_deteval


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
            truth, found, counts = _counted([boxes.outlines[row] for row in rows.tolist()], own)
            hits = match(found, shapely.envelope(truth))
            ranked += [(boxes.scores[row], i in hits) for i, row in enumerate(rows) if counts[i] or i in hits]
            total += len(truth)
        is_hit = np.array([hit for _, hit in sorted(ranked, key=lambda pair: -pair[0])], bool)
        precision = np.cumsum(is_hit) / np.arange(1, len(is_hit) + 1)
        precisions[name] = float(100 * np.maximum.accumulate(precision[::-1])[::-1][is_hit].sum() / total)
    return precisions
