"""The training loop: rounds of steps, each followed by validation and a checkpoint."""

import math
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import numpy as np

from craft_export.networks import describe, set_description
from craft_export.networks.architectures import architecture_named
from craft_export.training.checkpoint import BEST, CHECKPOINT, LAST, START, Checkpoint, Progress
from craft_export.training.corpus import Corpus
from craft_export.training.crop_pool import CropPool
from craft_export.training.devices import all_devices, single_image_network
from craft_export.training.journal import Journal
from craft_export.training.loader import Loader
from craft_export.training.optimisers import build_optimiser
from craft_export.training.recipe import Recipe, Stage
from craft_export.training.resuming import open_run
from craft_export.training.tasks import Task, task_for
from craft_export.training.validation import validate
from craft_export.weights.store import describe_weights, load_network, save_network
from craft_sdk.errors import ModelError, UsageError
from craft_sdk.evaluation.thresholds import NAMES
from craft_sdk.passes.canvas import Network
from craft_sdk.support.arrays import Array
from craft_sdk.support.concurrency import usable_cores
from craft_sdk.support.terminal import progress_bar, say

_OWN_OUTPUT = 99.5  # no model agrees this well with labels that a person has checked
_REPORT_EVERY = 60  # seconds
_PICTURES = 4
_AVERAGE_EVERY = 20


def train(recipe: Recipe, folder: Path) -> None:
    """Run a recipe to its end, resuming from the folder's checkpoint if there is one."""
    keras.utils.set_random_seed(recipe.seed)
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy(recipe.precision)
    try:
        with all_devices(recipe):
            corpus, model, state = open_run(recipe, folder)
            progress = state.progress
            corpus.kinds = recipe.kinds or architecture_named(model.name).kinds or corpus.kinds
            done = sum(stage.steps for stage in recipe.stages[: progress.stage]) + progress.step
            with closing(Journal(folder, done if progress.best >= 0 else done - 1)) as journal:
                _Run(recipe, corpus, folder, model, state, journal).finish()
    finally:
        keras.config.set_dtype_policy(policy)
    say(_outcome(progress, folder, sum(len(held.samples) for held in corpus.validation)))


def _outcome(progress: Progress, folder: Path, images: int) -> str:
    if progress.first is None or progress.last is None:  # a checkpoint of format 1
        return f"done: the best score is {progress.best:.1f}, with the weights in {folder / BEST}"
    scores = (
        f"the score on {images or 'synthetic'} held-out images went from {progress.first:.1f} to {progress.last:.1f}"
    )
    if progress.best > progress.first:
        return f"done: {scores}; the best was {progress.best:.1f}, with the weights in {folder / BEST}"
    return f"done, but nothing was gained: {scores}. {folder / BEST} holds the starting weights"


class _Batches(keras.utils.PyDataset):
    def __init__(self, loader: Loader | CropPool, steps: range, stage: Stage, workers: int) -> None:
        super().__init__(workers=workers, max_queue_size=2 * workers + 2)
        self._loader, self._steps, self._wide_every = loader, steps, stage.wide_every

    def __len__(self) -> int:
        return len(self._steps)

    def __getitem__(self, index: int) -> tuple[Array, Array]:
        # The first is wide, because Keras learns from the first two batches which sides vary.
        return self._loader.batch(self._steps[index], bool(self._wide_every) and index % self._wide_every == 0)


class _Watch(keras.callbacks.Callback):
    async_safe = True  # or a GPU would wait, after every step, for its loss to be read

    def __init__(self, advance: Callable[[int], None], steps: range) -> None:
        super().__init__()
        self._advance, self._steps, self._reported = advance, steps, time.monotonic()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._advance(1)
        if not sys.stderr.isatty() and time.monotonic() - self._reported > _REPORT_EVERY:  # there is no bar
            self._reported = time.monotonic()
            say(f"at step {self._steps[batch] + 1}, of {self._steps.stop} to the next score: loss {logs['loss']:.4g}")
        if not math.isfinite(logs["loss"]):
            self.model.stop_training = True


class _Average(keras.callbacks.Callback):
    """The mean of the weights over the last of a round's steps. It scores nearly as if the rate had been let fall."""

    def __init__(self, steps: int, last: int) -> None:
        super().__init__()
        self._steps = range(steps)[::-1][:last:_AVERAGE_EVERY]
        self.weights: list[Array] = []

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if batch in self._steps:
            shares = [weight / len(self._steps) for weight in self.model.get_weights()]
            self.weights = [a + b for a, b in zip(self.weights, shares, strict=True)] if self.weights else shares


@dataclass
class _Run:
    recipe: Recipe
    corpus: Corpus
    folder: Path
    model: keras.Model
    state: Checkpoint
    journal: Journal

    def finish(self) -> None:
        progress = self.state.progress
        for index, stage in list(enumerate(self.recipe.stages))[progress.stage :]:
            if index > progress.stage:
                progress.stage, progress.step, self.state.optimiser = index, 0, []
            self._run_stage(stage, sum(earlier.steps for earlier in self.recipe.stages[:index]))

    def _run_stage(self, stage: Stage, steps_before: int) -> None:
        progress, model = self.state.progress, self.model
        task = task_for(describe(model), stage)
        loader = Loader(self.corpus, task, self.recipe, stage, self.state.guesses, self._start)
        say(
            f"stage {progress.stage + 1}: {stage.steps} steps on {len(loader.weak)} weakly and {len(loader.strong)} "
            f"fully labelled images{', and a synthetic stream' * task.synthetic}"
        )
        self._compile(stage, task)
        self._note_start(stage)
        if progress.best < 0:
            self._close_round(task, loader, steps_before + progress.step, {})
            if progress.best >= _OWN_OUTPUT:
                say("the held-out labels seem to be this model's own output: correct them, or no gain can show")
        workers = self.recipe.workers or min(4, max(1, usable_cores() // 2))
        while progress.step < stage.steps:
            steps = range(
                steps_before + progress.step, steps_before + min(progress.step + stage.validate_every, stage.steps)
            )
            if steps.start:
                loader.refresh(self._network, steps.start // stage.validate_every)
            elif self.recipe.weights:  # random weights have nothing to say
                loader.refresh(self._first_labeller(), 0)
            started = time.perf_counter()
            title, average = f"steps {steps.start} to {steps.stop}", _Average(len(steps), stage.averaged_steps)
            with self._source(loader, stage, steps) as source, progress_bar(title, len(steps)) as advance:
                callbacks = [_Watch(advance, steps), *([average] if stage.averaged_steps else [])]
                history = model.fit(
                    _Batches(source, steps, stage, workers), shuffle=False, verbose=0, callbacks=callbacks
                )
            loss = float(history.history["loss"][-1])
            if not (math.isfinite(loss) and all(np.isfinite(weight).all() for weight in model.get_weights())):
                raise ModelError(
                    f"the loss became NaN after step {steps.start}; {self.folder} keeps the state from before it. "
                    "Lower the learning rate, and run again"
                )
            progress.step += len(steps)
            speed = len(steps) * stage.batch / (time.perf_counter() - started)
            values, search = {"loss": loss, "crops_per_second": speed}, stage.search_thresholds
            averaged = average.weights
            if stage.keep_start and progress.step == stage.steps:
                averaged = self._blended_with_start(averaged or model.get_weights(), stage.keep_start)
                model.set_weights(averaged)  # the next stage goes on from the blend
            self._close_round(task, loader, steps.stop, values, averaged, search)

    def _note_start(self, stage: Stage) -> None:
        progress = self.state.progress
        if not progress.step and not stage.shares_start:
            is_needed = stage.keep_start or any(later.shares_start for later in self.recipe.stages[progress.stage :])
            self.state.stage_start = self.model.get_weights() if is_needed else []
        elif stage.keep_start and not self.state.stage_start:
            raise UsageError(f"{self.folder} holds a stage that began without keep_start; choose another --output")

    def _blended_with_start(self, trained: Sequence[Array], share: float) -> list[Array]:
        """A stage forgets some of what the model knew. Weights part of the way back often score above both ends."""
        pairs = zip(self.state.stage_start, trained, strict=True)
        return [share * before + (1 - share) * after for before, after in pairs]

    def _source(self, loader: Loader, stage: Stage, steps: range) -> AbstractContextManager[Loader | CropPool]:
        if not self.recipe.processes:
            return nullcontext(loader)
        return closing(CropPool(loader, stage, steps, self.recipe.seed, self.recipe.processes))

    def _compile(self, stage: Stage, task: Task) -> None:
        self.model.compile(build_optimiser(stage, not all(layer.trainable for layer in self.model.layers)), task.loss())
        optimiser = self.model.optimizer
        optimiser.build(self.model.trainable_variables)
        if saved := self.state.optimiser:
            if [value.shape for value in saved] != [tuple(variable.shape) for variable in optimiser.variables]:
                raise UsageError(f"{self.folder} holds a run with another optimiser; choose another --output")
            optimiser.set_weights(saved)

    def _first_labeller(self) -> Network:
        """A network that began from the weights of another architecture has new layers, and draws nothing yet."""
        if describe_weights(self.recipe.weights).architecture == self.model.name:
            return self._network
        return single_image_network(load_network(self.recipe.weights))

    @cached_property
    def _start(self) -> Network | None:
        return single_image_network(load_network(self.folder / START)) if self.recipe.corrections_only else None

    @cached_property
    def _network(self) -> Network:
        return single_image_network(self.model)

    def _close_round(
        self,
        task: Task,
        loader: Loader,
        step: int,
        values: dict[str, float],
        averaged: Sequence[Array] = (),
        search: bool = False,
    ) -> None:
        """Score and save the averaged weights, if there are any. Training goes on from the latest."""
        self.state.weights = self.model.get_weights()
        self.model.set_weights(averaged or self.state.weights)
        own = describe(self.model)
        say("scoring the held-out images")  # a large network can take minutes
        scores, scored = validate(self._network, own, self.corpus, search)
        if scored != own:
            say("better thresholds: " + ", ".join(f"{name} {getattr(scored.settings, name)}" for name in NAMES))
        set_description(self.model, scored)
        examples = (loader.example(step + number) for number in range(_PICTURES))
        picture = np.vstack([task.picture(crop, targets, self._network(crop)) for crop, targets in examples])
        self.journal.record(step, values | scores, picture)
        progress = self.state.progress
        progress.last = next(iter(scores.values()))
        if progress.best < 0:
            progress.first = progress.last
        if progress.last > progress.best:
            progress.best = progress.last
            save_network(self.model, self.folder / BEST)
        save_network(self.model, self.folder / LAST)
        self.model.set_weights(self.state.weights)
        set_description(self.model, own)
        self.state.optimiser = [variable.numpy() for variable in self.model.optimizer.variables]
        self.state.save(self.folder / CHECKPOINT)
