"""Batches of crops and targets. Batch n depends only on the seed, n and the current pseudo-labels."""

from functools import lru_cache
from typing import Literal

import numpy as np

from craft_export.synth.ageing import aged
from craft_export.synth.chance import Chance
from craft_export.training import augment
from craft_export.training.corpus import Corpus
from craft_export.training.guesses import Guess
from craft_export.training.recipe import Recipe, Stage
from craft_export.training.tasks import PreparedLabels, Task
from craft_export.training.text_task import TextTask
from craft_sdk.errors import UsageError
from craft_sdk.evaluation.datasets import Label
from craft_sdk.inputs import load_page
from craft_sdk.passes.canvas import Network
from craft_sdk.support.arrays import Array

_WINDOW = 128  # synthetic or fully labelled images in use at a time


class Loader:
    """`guesses` holds the pseudo-labels by sample index, and is updated in place.

    With `start`, the network that the run began from, the targets are its own maps wherever those are right.
    """

    def __init__(
        self,
        corpus: Corpus,
        task: Task,
        recipe: Recipe,
        stage: Stage,
        guesses: dict[int, Guess],
        start: Network | None = None,
    ) -> None:
        if start and not isinstance(task, TextTask):
            raise UsageError("corrections_only is for text models")
        self._start = start
        self._corpus, self._task, self._recipe, self._stage, self._guesses = corpus, task, recipe, stage, guesses
        weakness = [task.is_weak(sample.labels) for sample in corpus.samples]
        self.weak = [index for index, is_weak in enumerate(weakness) if is_weak and stage.weak_share]
        self.strong = [index for index, is_weak in enumerate(weakness) if not is_weak]
        if not (self.weak or self.strong or task.synthetic):
            raise UsageError("there is nothing to train on: give --data")
        Chance(recipe.seed).shuffle(self.strong)
        self._prepared_weak = lru_cache(maxsize=20_000)(self._prepare)
        self._strong = lru_cache(maxsize=2 * _WINDOW)(self._read)
        self._synthetic = lru_cache(maxsize=2 * _WINDOW)(self._synthesise)

    def batch(self, step: int, is_wide: bool = False) -> tuple[Array, Array]:
        """(B, S, S, 3) uint8 crops, and their targets. A wide batch has a quarter as many, with twice the side."""
        stage, first, zoom = self._stage, step * self._stage.batch, 1 + is_wide
        examples = (self.example(first + place, zoom * stage.crop) for place in range(stage.batch // zoom**2))
        crops, targets = zip(*examples, strict=True)
        return np.stack(crops), np.stack(targets)

    def example(self, number: int, size: int = 0, window: int = _WINDOW) -> tuple[Array, Array]:
        stage, chance = self._stage, Chance(f"{self._recipe.seed}/crop/{number}")
        size = size or stage.crop
        kind, image, labels, prepared = self._choose(chance, number, window)
        base_scale = self._task.base_scale(*image.shape[1::-1])
        view = augment.choose_view(chance, image.shape, base_scale, prepared.anchors, stage, size, kind == "weak")
        is_page = kind == "strong" and stage.ageing > 0
        if kind != "synthetic" and not is_page and stage.mirror and chance.happens(stage.mirror):
            view[0] = [0, 0, size] - view[0]
        smallest = augment.smallest_text(prepared.anchors, view, size)
        crop = augment.cut(image, view, size)
        if is_page and chance.happens(stage.ageing):
            crop = aged(chance, crop, smallest)
        crop = augment.degrade(chance, crop, smallest, stage.degrade)
        if self._start and isinstance(task := self._task, TextTask):
            maps = self._start(crop)  # synthetic crops only remind the model of what it knew
            return crop, task.as_targets(maps) if kind == "synthetic" else task.corrected(maps, labels, view)
        return crop, prepared.targets(view, size)

    def _choose(
        self, chance: Chance, number: int, window: int
    ) -> tuple[Literal["weak", "strong", "synthetic"], Array, list[Label], PreparedLabels]:
        weak_share = (self._stage.weak_share if self.strong or self._task.synthetic else 1) if self.weak else 0
        if int((number + 1) * weak_share + 1e-9) > int(number * weak_share + 1e-9):
            index = chance.choice(self.weak)
            sample = self._corpus.samples[index]
            return "weak", self._corpus.pixels(sample), sample.labels, self._prepared_weak(index)
        # The others are costly to make or too large to keep, so crops come from a window that slides along them.
        strong_share = (self._stage.strong_share if self._task.synthetic else 1) if self.strong else 0
        turns = number * (1 - weak_share) / self._recipe.synthetic_reuse
        if chance.happens(strong_share):
            place = int(turns * strong_share) + chance.randrange(min(window, len(self.strong)))
            return "strong", *self._strong(self.strong[place % len(self.strong)])
        return "synthetic", *self._synthetic(int(turns * (1 - strong_share)) + chance.randrange(window))

    def fill_caches(self) -> None:
        """Decode now what would be decoded on first use, so that forked processes share one copy."""
        self._corpus.fill_cache([self._corpus.samples[index] for index in self.weak], self._task.synthetic)

    def refresh(self, network: Network, turn: int) -> None:
        """Label the next `refresh_images` weak images again, with the current model."""
        if self._start or not self._task.guesses:
            return
        count = min(self._stage.refresh_images, len(self.weak))
        for place in range(turn * count, (turn + 1) * count):
            index = self.weak[place % len(self.weak)]
            sample = self._corpus.samples[index]
            self._guesses[index] = self._task.guess(network, self._corpus.pixels(sample), sample.labels)
        self._prepared_weak.cache_clear()

    def _prepare(self, index: int) -> PreparedLabels:
        return self._task.prepare(self._corpus.samples[index].labels, self._guesses.get(index))

    def _read(self, index: int) -> tuple[Array, list[Label], PreparedLabels]:
        sample = self._corpus.samples[index]
        return load_page(sample.image, sample.page).pixels, sample.labels, self._prepare(index)

    def _synthesise(self, index: int) -> tuple[Array, list[Label], PreparedLabels]:
        image, labels = self._corpus.synthesiser.draw(index, self._stage.more_kinds)
        return image, labels, self._task.prepare(labels)
