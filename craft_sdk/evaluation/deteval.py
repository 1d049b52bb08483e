"""DetEval, by the rules of ICDAR 2013's evaluation script."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from craft_sdk.evaluation.datasets.labels import Label
from craft_sdk.evaluation.matching import Tally, overlaps, to_shapes
from craft_sdk.support.arrays import Array
from craft_sdk.support.geometry import bounds, box_to_quad

_LEAST_RECALL, _LEAST_PRECISION = 0.8, 0.4  # shares of the label's area, and of the detection's
_SPLIT_CREDIT = 0.8


class _Pair(NamedTuple):
    """A label and a detection that overlap."""

    label: int
    found: int
    recall: float
    precision: float

    @property
    def covers(self) -> bool:
        return self.recall >= _LEAST_RECALL

    @property
    def fits(self) -> bool:
        return self.precision >= _LEAST_PRECISION


def score_deteval(outlines: Sequence[Array], labels: Sequence[Label]) -> Tally:
    """One image, on the areas of polygons."""
    return _score(to_shapes(outlines), to_shapes([label.polygon for label in labels]), labels)


def score_deteval_rectangles(outlines: Sequence[Array], labels: Sequence[Label]) -> Tally:
    """One image, as the organisers score it: on upright rectangles in whole pixels, both ends included."""
    return _score(_rectangles(outlines), _rectangles([label.polygon for label in labels]), labels)


def _rectangles(outlines: Sequence[Array]) -> Array:
    boxes = np.rint([bounds(outline) for outline in outlines]).reshape(-1, 4)
    return to_shapes(box_to_quad(boxes + np.array([0, 0, 1, 1])))


def _score(found: Array, truth: Array, labels: Sequence[Label]) -> Tally:
    rows, columns, shared = overlaps(truth, found)
    recalls, precisions = shared / shapely.area(truth[rows]), shared / shapely.area(found[columns])
    pairs = list(map(_Pair, rows.tolist(), columns.tolist(), recalls.tolist(), precisions.tolist(), strict=True))
    excused = {pair.found for pair in pairs if labels[pair.label].ignore and pair.precision > _LEAST_PRECISION}
    counted = [pair for pair in pairs if not labels[pair.label].ignore and pair.found not in excused]
    of_label, of_found = _grouped(counted)
    label_credit: dict[int, float] = {}
    found_credit: dict[int, float] = {}

    def award(group: list[_Pair], credit: float) -> None:
        for pair in group:
            label_credit[pair.label] = found_credit[pair.found] = credit

    def unclaimed(group: list[_Pair]) -> list[_Pair]:
        return [pair for pair in group if pair.label not in label_credit and pair.found not in found_credit]

    # One to one: neither touches another that counts, nor matches one that is "do not care".
    good_of_label, good_of_found = _grouped([pair for pair in pairs if pair.covers and pair.fits])
    for pair in counted:
        groups = of_label[pair.label], of_found[pair.found], good_of_label[pair.label], good_of_found[pair.found]
        if all(group == [pair] for group in groups):
            award([pair], 1)
    # One word that several detections touch. If one of them does it all, that is no split.
    for _, touching in sorted(of_label.items()):
        pieces = [pair for pair in unclaimed(touching) if pair.fits]
        if len(touching) > 1 and round(sum(pair.recall for pair in pieces), 4) >= _LEAST_RECALL:
            award(pieces, 1 if len(pieces) == 1 else _SPLIT_CREDIT)
    # One detection that touches several words.
    for _, touching in sorted(of_found.items()):
        words = [pair for pair in unclaimed(touching) if pair.covers]
        if len(touching) > 1 and round(sum(pair.precision for pair in words), 4) >= _LEAST_PRECISION:
            award(words, 1)
    labelled = sum(not label.ignore for label in labels)
    return Tally(labelled, len(found) - len(excused), sum(label_credit.values()), sum(found_credit.values()))


def _grouped(pairs: list[_Pair]) -> tuple[dict[int, list[_Pair]], dict[int, list[_Pair]]]:
    """The pairs of each label, and those of each detection."""
    of_label, of_found = defaultdict(list), defaultdict(list)
    for pair in pairs:
        of_label[pair.label].append(pair)
        of_found[pair.found].append(pair)
    return of_label, of_found
