"""Batches of crops and targets. Batch n depends only on the seed, n and the current pseudo-labels."""

from functools import lru_cache

import numpy as np

from craft_export.synth.chance import Chance
from craft_export.training import augment
from craft_export.training.corpus import Corpus
from craft_export.training.recipe import Recipe, Stage
from craft_export.training.tasks import Lesson, Task
from craft_sdk.errors import UsageError
from craft_sdk.passes.canvas import Network
from craft_sdk.support.arrays import Array

_WINDOW = 128  # synthetic images in use at a time


class Loader:
    """`guesses` holds the pseudo-labels by sample index, and is updated in place."""

    def __init__(self, corpus: Corpus, task: Task, recipe: Recipe, stage: Stage, guesses: dict[int, Array]) -> None:
        self._corpus, self._task, self._recipe, self._stage, self._guesses = corpus, task, recipe, stage, guesses
        weakness = [task.is_weak(sample.labels) for sample in corpus.samples]
        self.weak = [index for index, is_weak in enumerate(weakness) if is_weak and stage.weak_share]
        self.strong = [index for index, is_weak in enumerate(weakness) if not is_weak]
        if not (self.weak or self.strong or task.synthetic):
            raise UsageError("there is nothing to train on: give --data")
        self._lesson = lru_cache(maxsize=20_000)(self._prepare)
        self._synthetic = lru_cache(maxsize=2 * _WINDOW)(self._synthesise)

    def batch(self, step: int) -> tuple[Array, Array]:
        """(B, S, S, 3) uint8 crops, and their targets."""
        first = step * self._stage.batch
        crops, targets = zip(*map(self.example, range(first, first + self._stage.batch)), strict=True)
        return np.stack(crops), np.stack(targets)

    def example(self, number: int) -> tuple[Array, Array]:
        stage, chance = self._stage, Chance(f"{self._recipe.seed}/crop/{number}")
        share = stage.weak_share if self.strong or self._task.synthetic else 1
        is_weak = bool(self.weak) and int((number + 1) * share + 1e-9) > int(number * share + 1e-9)
        is_given = is_weak or (bool(self.strong) and not (self._task.synthetic and chance.happens(0.5)))
        if is_given:
            index = chance.choice(self.weak if is_weak else self.strong)
            image, lesson = self._corpus.pixels(self._corpus.samples[index]), self._lesson(index)
        else:
            drawn = number * (1 - share if self.weak else 1)
            image, lesson = self._synthetic(int(drawn / self._recipe.synthetic_reuse) + chance.randrange(_WINDOW))
        view = augment.choose_view(
            chance, image.shape, self._task.base_scale(*image.shape[1::-1]), lesson.anchors, stage
        )
        if is_given and stage.mirror and chance.happens(stage.mirror):
            view[0] = [0, 0, stage.crop] - view[0]
        smallest = lesson.anchors[:, 2].min(initial=99) * abs(np.linalg.det(view[:, :2])) ** 0.5
        crop = augment.degrade(chance, augment.cut(image, view, stage.crop), smallest, stage.degrade)
        return crop, lesson.targets(view, stage.crop)

    def refresh(self, network: Network, turn: int) -> None:
        """Label the next `refresh_images` weak images again, with the current model."""
        if not self._task.guesses:
            return
        count = min(self._stage.refresh_images, len(self.weak))
        for place in range(turn * count, (turn + 1) * count):
            index = self.weak[place % len(self.weak)]
            sample = self._corpus.samples[index]
            self._guesses[index] = self._task.guess(network, self._corpus.pixels(sample), sample.labels)
        self._lesson.cache_clear()

    def _prepare(self, index: int) -> Lesson:
        return self._task.lesson(self._corpus.samples[index].labels, self._guesses.get(index))

    def _synthesise(self, index: int) -> tuple[Array, Lesson]:
        image, labels = self._corpus.synthesiser[index]
        return image, self._task.lesson(labels)
