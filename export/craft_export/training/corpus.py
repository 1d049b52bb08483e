"""A run's images: read, split, and kept in memory as far as a budget allows."""

import zlib
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from craft_export.synth import Synthesiser
from craft_export.synth.synthesiser import DEFAULT_KINDS
from craft_export.training.recipe import Recipe
from craft_sdk.evaluation.datasets import Dataset, Sample, read_dataset
from craft_sdk.inputs import load_page
from craft_sdk.support.arrays import Array

_MAX_HELD_OUT = 200  # images from each data set; more would only slow validation
_SYNTHETIC_VALIDATION = 20


def hold_out(dataset: Dataset, share: float) -> tuple[list[Sample], list[Sample]]:
    """Training and validation samples. File names decide, so the split survives a move or another seed."""
    ranked = sorted(dataset.samples, key=lambda sample: zlib.crc32(sample.image.stem.encode(errors="replace")))
    count = min(max(round(share * len(ranked)), share > 0), _MAX_HELD_OUT, len(ranked) - 1)
    return ranked[count:], ranked[:count]


class Corpus:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self.kinds = recipe.kinds or DEFAULT_KINDS
        self._cache: dict[tuple[Path, int], Array] = {}
        self._room = recipe.cache_gb * 2**30
        self.datasets = [read_dataset(path, frame=recipe.label_frame) for path in recipe.data]
        self.validation = [read_dataset(path, frame=recipe.label_frame) for path in recipe.validation]
        self.samples: list[Sample] = []
        for dataset in self.datasets:
            kept, held = hold_out(dataset, 0 if recipe.validation else recipe.holdout)
            self.samples += kept
            if held:
                self.validation.append(replace(dataset, samples=held, notes=[]))

    def pixels(self, sample: Sample) -> Array:
        key = sample.image, sample.page
        if (image := self._cache.get(key)) is None:
            image = load_page(*key).pixels
            if image.nbytes <= self._room:
                self._room -= image.nbytes
                self._cache[key] = image
        return image

    @cached_property
    def synthesiser(self) -> Synthesiser:
        recipe = self._recipe
        return Synthesiser(
            self.kinds,
            max(640, *(stage.crop for stage in recipe.stages)),
            recipe.seed,
            [Path(path) for path in recipe.fonts],
            Path(recipe.words) if recipe.words else None,
            [*map(Path, recipe.backgrounds), *(self.samples if recipe.data_as_backgrounds else [])],
        )

    @cached_property
    def synthetic_validation(self) -> Dataset:
        """For a run with no other: images from before the start of the training stream."""
        samples = []
        for index in range(1, _SYNTHETIC_VALIDATION + 1):
            image, labels = self.synthesiser[-index]
            samples.append(Sample(Path(f"<synthetic {index}>"), labels))
            self._cache[samples[-1].image, 1] = image
        return Dataset(Path("synthetic"), samples, ["synthetic"])
