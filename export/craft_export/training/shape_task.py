"""Teaching a network each word's core, height and direction, beside its characters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from craft_export.training import pseudo
from craft_export.training.guesses import Guess
from craft_export.training.losses import bounded_loss
from craft_export.training.shape_targets import WordShapes, draw_shapes
from craft_export.training.text_task import PreparedWords, TextTask
from craft_sdk.decoding.shapes import Cells
from craft_sdk.evaluation.datasets import Label
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array

_REGION_WEIGHT = 0.4  # words are found by their cores, so characters come second
_KEPT_WEIGHT = 0.5  # of what the starting model had right, against 1 or more for a corrected word
_UPRIGHT = 0.7  # a word with no character boxes is taken to read rightwards if it is within 45 degrees of level


@dataclass(frozen=True)
class PreparedShapes(PreparedWords):
    shapes: WordShapes

    def targets(self, view: Array, size: int) -> Array:
        """(2, S/2, S/2, 3): the three maps, then their weights."""
        region, _, confidence = self.maps(view, size).transpose(2, 0, 1)
        maps, weights = draw_shapes(
            self.shapes, [polygon for polygon, value in self.unsure_areas if not value], view, size
        )
        share = self.share(region)
        return np.stack([cv2.merge([region, *maps]), share * cv2.merge([_REGION_WEIGHT * confidence, *weights])])


class ShapeTask(TextTask):
    def loss(self) -> Callable[[Any, Any], Any]:
        return bounded_loss

    def prepare(self, labels: Sequence[Label], guess: Guess | None = None) -> PreparedShapes:
        plain = super().prepare(labels, guess)
        words = [word for label in labels if not label.ignore and (word := _band_of(label))]
        shapes = WordShapes.of_bands([band for band, _ in words], [directed for _, directed in words])
        is_character = plain.blobs.channels == 0
        blobs = replace(
            plain.blobs, **{name: getattr(plain.blobs, name)[is_character] for name in ("boxes", "channels", "ends")}
        )
        return PreparedShapes(plain.anchors, blobs, plain.unsure_areas, plain.balance, shapes)

    def as_targets(self, maps: Array) -> Array:
        targets, weights = maps.copy(), np.full_like(maps, _KEPT_WEIGHT)
        text, *_ = Cells.of(targets[..., 2])
        for bounded in (targets[..., :2], text):
            bounded.clip(0, 1, out=bounded)
        for plane in Cells.of(weights[..., 2])[1:]:  # only a word has a height and a direction
            plane *= text
        return np.stack([targets, weights])

    def picture(self, crop: Array, targets: Array, output: Array) -> Array:
        return super().picture(crop, np.dstack([targets[0, ..., :2], targets[1, ..., 1] > 0]), output[..., :2])


def _band_of(label: Label) -> tuple[Array, bool] | None:
    """A word's band, and whether that is known to run the way that it reads."""
    boxes = label.characters
    if boxes is not None and len(label.polygon) == 4:
        heading = (boxes[-1] - boxes[0]).sum(0) if len(boxes) > 1 else boxes[0, 1] - boxes[0, 0]
        edges = label.polygon[[1, 2, 3, 0]] - label.polygon
        first = (edges @ heading / (geometry.length(edges) + 1e-6)).argmax()
        return label.polygon[(first + np.array([[0, 3], [1, 2]])) % 4], True
    if boxes is not None and len(label.polygon) == 2 * len(boxes) + 2:  # an outline along its characters' corners
        return geometry.outline_to_band(label.polygon), True
    if (band := pseudo.word_band(label)) is None:
        return None
    chord = (band[-1] - band[0]).sum(0)
    return band, bool(chord[0] > _UPRIGHT * geometry.length(chord))
