"""Teaching a network to find words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from craft_export.networks.architectures import architecture_named
from craft_export.training import pseudo
from craft_export.training.corrections import labels_in_view, wrong_places
from craft_export.training.guesses import Guess
from craft_export.training.losses import craft_loss
from craft_export.training.mistakes import find_mistakes
from craft_export.training.recipe import Stage
from craft_export.training.targets import Blobs, draw_targets
from craft_sdk.evaluation.datasets import Label, Sample
from craft_sdk.model_info import MAP_STRIDE, ModelInfo
from craft_sdk.passes.canvas import Network
from craft_sdk.passes.search import first_scale
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array
from craft_sdk.writers.drawing import heat_map

_SPARSE = 0.04  # the share of a street scene's crop that is text
_LARGEST_SIDE = 1600  # larger images are shrunk to this first, as the detector would


@dataclass(frozen=True)
class PreparedWords:
    """One image's labels, ready to be drawn on any crop. `anchors` are the x, y and height of words and mistakes."""

    anchors: Array
    blobs: Blobs
    unsure_areas: list[tuple[Array, float]]
    balance: float

    def targets(self, view: Array, size: int) -> Array:
        maps = self.maps(view, size)
        maps[..., 2] *= self.share(maps[..., 0])
        return maps

    def maps(self, view: Array, size: int) -> Array:
        return draw_targets(self.blobs, self.unsure_areas, view, size, size)

    def share(self, region: Array) -> float:
        """Scores count words and the loss counts pixels, so a crop full of ink would drown one with a few words."""
        return float((1 + (region > 0.1).mean() / _SPARSE) ** -self.balance)


class TextTask:
    """Labels without character boxes are weak. The model guesses where their characters are."""

    def __init__(self, info: ModelInfo, stage: Stage) -> None:
        self._info, self._stage = info, stage
        architecture = architecture_named(info.architecture)
        self._affinity = architecture.affinity if stage.affinity == "auto" else stage.affinity
        self._link_size = architecture.link_size
        self.guesses = stage.pseudo_labels != "even"
        self.synthetic = stage.synthetic

    def fitted(self, samples: Sequence[Sample]) -> ModelInfo:
        return self._info

    def base_scale(self, width: int, height: int) -> float:
        if self._stage.scale_from == "detector":
            return first_scale(width, height, self._info.settings)
        return min(1, _LARGEST_SIDE / max(width, height))

    def loss(self) -> Callable[[Any, Any], Any]:
        return craft_loss(self._stage.loss)

    def is_weak(self, labels: Sequence[Label]) -> bool:
        taught = [label for label in labels if not label.ignore]
        return not taught or any(label.characters is None for label in taught)

    def guess(self, network: Network, image: Array, labels: Sequence[Label]) -> Guess:
        words = _words_to_split(labels)
        splits = pseudo.split_words(network, image, words, self._stage.pseudo_labels) if words else []
        mines = self._stage.mine_mistakes
        return Guess(splits, find_mistakes(network, image, labels, self._info) if mines else np.zeros((0, 3)))

    def prepare(self, labels: Sequence[Label], guess: Guess | None = None) -> PreparedWords:
        splits = iter(guess.splits if guess else ())
        words, unsure_areas = [], []
        for label in labels:
            if not label.ignore and label.characters is not None:
                words.append(label.characters)
            elif label.ignore or (band := pseudo.word_band(label)) is None:
                unsure_areas.append((label.polygon, 0.0))
            else:
                split = next(splits, None) or pseudo.judge(np.zeros(0), label.text, band)
                words.append(geometry.cut_band(band, split.cuts))
                unsure_areas.append((label.polygon, float(split.confidence)))
        middles = np.array([word[len(word) // 2] for word in words]).reshape(-1, 4, 2)
        anchors = np.column_stack([middles.mean(1), geometry.length(middles[:, 3] - middles[:, 0])])
        mistakes = guess.mistakes if guess else np.zeros((0, 3))
        blobs = Blobs.of_words(words, self._affinity, self._link_size)
        return PreparedWords(np.vstack([anchors, mistakes, mistakes]), blobs, unsure_areas, self._stage.balance)

    def corrected(self, maps: Array, labels: Sequence[Label], view: Array) -> Array:
        """Targets that are a model's own maps of a crop, except where those disagree with the image's labels."""
        size, targets = len(maps) * MAP_STRIDE, self.as_targets(maps)
        labels = labels_in_view(labels, view, size)
        is_wrong = wrong_places(maps, [label.moved(view) for label in labels], self._info.settings)
        if is_wrong.any():
            words = [(text, geometry.transform(band, view)) for text, band in _words_to_split(labels) if self.guesses]
            drawn = self.prepare(labels, Guess(pseudo.split_words_by(maps, words), np.zeros((0, 3)))).targets(
                view, size
            )
            targets[..., is_wrong, :] = drawn[..., is_wrong, :]
        return targets

    def as_targets(self, maps: Array) -> Array:
        return np.dstack([maps, np.ones_like(maps[..., 0])])

    def picture(self, crop: Array, targets: Array, output: Array) -> Array:
        """The crop (dimmed where the confidence is low), its targets, and the prediction."""
        confidence = targets[..., 2:].repeat(2, 0).repeat(2, 1)
        shown = (crop * (0.3 + 0.7 * confidence)).astype(np.uint8)
        return np.hstack([shown, heat_map(crop, targets[..., :2]), heat_map(crop, output)])


def _words_to_split(labels: Sequence[Label]) -> list[tuple[str, Array]]:
    """The text and band of each word that is taught, but has no character boxes."""
    bands = ((label.text, pseudo.word_band(label)) for label in labels if label.characters is None and not label.ignore)
    return [(text, band) for text, band in bands if band is not None]
