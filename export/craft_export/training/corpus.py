"""A run's images: read, split, and kept in memory as far as a budget allows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path

from craft_export.synth import Synthesiser
from craft_export.synth.synthesiser import DEFAULT_KINDS, check_kinds
from craft_export.training.holdout import hold_out
from craft_export.training.recipe import Recipe
from craft_sdk.evaluation.datasets import Dataset, Sample, read_dataset
from craft_sdk.inputs import load_page
from craft_sdk.support.arrays import Array
from craft_sdk.support.concurrency import ordered_map, usable_cores

_SYNTHETIC_VALIDATION = 20


def _is_photo(sample: Sample) -> bool:
    """Pages make poor backgrounds: they are mostly text."""
    return sample.image.suffix.lower() != ".pdf"


class Corpus:
    def __init__(self, recipe: Recipe, least_holdout: int = 1) -> None:
        self._recipe = recipe
        self.kinds = recipe.kinds or DEFAULT_KINDS
        for stage in recipe.stages:
            if stage.more_kinds:
                check_kinds(stage.more_kinds)
        self._cache: dict[tuple[Path, int], Array] = {}
        self._room, self._is_full = recipe.cache_gb * 2**30, False
        self.datasets = [read_dataset(path, frame=recipe.label_frame) for path in recipe.data]
        self.validation = [read_dataset(path, frame=recipe.label_frame) for path in recipe.validation]
        self.samples: list[Sample] = []
        for dataset in self.datasets:
            share, size = 0 if recipe.validation else recipe.holdout, len(dataset.samples)
            least = max(1, min(least_holdout, size // 4)) if share else 0
            count = min(max(round(share * size), least), recipe.holdout_limit, size - 1)
            kept, held = hold_out(dataset.samples, count, recipe.holdout_by)
            self.samples += kept
            if held:
                self.validation.append(replace(dataset, samples=held, notes=[]))

    def pixels(self, sample: Sample) -> Array:
        key = sample.image, sample.page
        if (image := self._cache.get(key)) is None:
            image = load_page(*key).pixels
            if self._takes_room(image):
                self._cache[key] = image
        return image

    def fill_cache(self, samples: Sequence[Sample], with_backgrounds: bool) -> None:
        """Decode samples, and then the synthesiser's backgrounds, until the budget is spent."""
        loads: list[Callable[[], Array]] = [partial(self.pixels, sample) for sample in samples]
        if with_backgrounds:
            photos = self.synthesiser.backgrounds
            loads += [partial(photos.photo, index) for index in range(photos.count)]
        for _ in ordered_map(lambda load: load(), takewhile(lambda _: not self._is_full, loads), usable_cores()):
            pass

    def _takes_room(self, image: Array) -> bool:
        if fits := image.nbytes <= self._room:
            self._room -= image.nbytes
        self._is_full |= not fits
        return fits

    @cached_property
    def synthesiser(self) -> Synthesiser:
        recipe = self._recipe
        return Synthesiser(
            self.kinds,
            max(640, *(stage.crop for stage in recipe.stages)),
            recipe.seed,
            [Path(path) for path in recipe.fonts],
            Path(recipe.words) if recipe.words else None,
            [*map(Path, recipe.backgrounds), *(filter(_is_photo, self.samples) if recipe.data_as_backgrounds else [])],
            self._takes_room,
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
