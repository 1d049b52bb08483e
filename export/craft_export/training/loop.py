"""The training loop: rounds of steps, each followed by validation and a checkpoint."""

import math
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import numpy as np

from craft_export.networks import build_network, describe
from craft_export.networks.architectures import architecture_named
from craft_export.training.checkpoint import Checkpoint, Progress
from craft_export.training.corpus import Corpus
from craft_export.training.devices import all_devices, single_image_network
from craft_export.training.journal import Journal
from craft_export.training.loader import Loader
from craft_export.training.optimisers import build_optimiser
from craft_export.training.recipe import Recipe, Stage
from craft_export.training.start import starting_network
from craft_export.training.tasks import Task, task_for
from craft_export.weights.store import save_network
from craft_sdk.errors import ModelError, UsageError
from craft_sdk.evaluation.measuring import evaluate, for_scoring
from craft_sdk.evaluation.scoring import Predicted
from craft_sdk.model_info import ModelInfo
from craft_sdk.passes.canvas import Network
from craft_sdk.passes.finders import find
from craft_sdk.support.arrays import Array
from craft_sdk.support.concurrency import usable_cores
from craft_sdk.support.terminal import progress_bar, say

CHECKPOINT, BEST, LAST = "checkpoint.npz", "best.keras", "last.keras"
_PICTURES = 4
_AVERAGE_EVERY = 20


def train(recipe: Recipe, folder: Path) -> None:
    """Run a recipe to its end, resuming from the folder's checkpoint if there is one."""
    corpus = Corpus(recipe)
    for dataset in corpus.datasets:
        say(f"training on {dataset.summary()}")
    for dataset in corpus.validation:
        say(f"validating on {dataset.summary()}")
    keras.utils.set_random_seed(recipe.seed)
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy(recipe.precision)
    try:
        with all_devices(recipe):
            model, state = _open(recipe, corpus, folder)
            corpus.kinds = recipe.kinds or architecture_named(model.name).kinds or corpus.kinds
            with closing(Journal(folder)) as journal:
                _Run(recipe, corpus, folder, model, state, journal).finish()
    finally:
        keras.config.set_dtype_policy(policy)
    say(f"done: the best score is {state.progress.best:.1f}, with the weights in {folder / BEST}")


def _open(recipe: Recipe, corpus: Corpus, folder: Path) -> tuple[keras.Model, Checkpoint]:
    names = "".join(f"{sample.image.name}{len(sample.labels)}" for sample in corpus.samples)
    identity: dict[str, object] = {name: getattr(recipe, name) for name in ("architecture", "width", "weights", "seed")}
    identity["data"] = zlib.crc32(names.encode(errors="replace"))
    if (folder / CHECKPOINT).exists():
        state = Checkpoint.load(folder / CHECKPOINT)
        if changed := [name for name, value in identity.items() if state.progress.identity.get(name) != value]:
            raise UsageError(f"{folder} holds a run with other {' and '.join(changed)}; choose another --output")
        info = ModelInfo.from_json(state.progress.description, str(folder / CHECKPOINT))
        model = build_network(replace(info, settings=info.settings.overridden(**recipe.settings)))
        model.set_weights(state.weights)
        say(f"resuming at step {state.progress.step} of stage {state.progress.stage + 1}")
    elif (folder / BEST).exists() or (folder / LAST).exists():
        raise UsageError(f"{folder} holds weights but no checkpoint; choose another --output, to keep them")
    else:
        model = starting_network(recipe, corpus)
        state = Checkpoint(Progress(identity, describe(model).to_json()), model.get_weights(), [], {})
        state.save(folder / CHECKPOINT)
    for layer in model.layers:
        # Small batches of a narrow data set would drag trained statistics away, and the maps with them.
        if recipe.weights and isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = False
    return model, state


class _Batches(keras.utils.PyDataset):
    def __init__(self, loader: Loader, steps: range, stage: Stage, workers: int) -> None:
        super().__init__(workers=workers, max_queue_size=2 * workers + 2)
        self._loader, self._steps, self._wide_every = loader, steps, stage.wide_every

    def __len__(self) -> int:
        return len(self._steps)

    def __getitem__(self, index: int) -> tuple[Array, Array]:
        # The first is wide, because Keras learns from the first two batches which sides vary.
        return self._loader.batch(self._steps[index], bool(self._wide_every) and index % self._wide_every == 0)


class _Watch(keras.callbacks.Callback):
    def __init__(self, advance: Callable[[int], None]) -> None:
        super().__init__()
        self._advance = advance

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._advance(1)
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
        loader = Loader(self.corpus, task, self.recipe, stage, self.state.guesses)
        say(
            f"stage {progress.stage + 1}: {stage.steps} steps on {len(loader.weak)} weakly and {len(loader.strong)} "
            f"fully labelled images{', and a synthetic stream' * task.synthetic}"
        )
        self._compile(stage, task)
        if progress.best < 0:
            self._close_round(task, loader, 0, {})
        workers = self.recipe.workers or min(4, max(1, usable_cores() // 2))
        while progress.step < stage.steps:
            if self.recipe.weights or steps_before + progress.step:  # random weights have nothing to say
                loader.refresh(self._network, (steps_before + progress.step) // stage.validate_every)
            steps = range(
                steps_before + progress.step, steps_before + min(progress.step + stage.validate_every, stage.steps)
            )
            started = time.perf_counter()
            with progress_bar(f"steps {steps.start} to {steps.stop}", len(steps)) as advance:
                batches, average = _Batches(loader, steps, stage, workers), _Average(len(steps), stage.averaged_steps)
                history = model.fit(batches, shuffle=False, verbose=0, callbacks=[_Watch(advance), average])
            loss = float(history.history["loss"][-1])
            if not (math.isfinite(loss) and all(np.isfinite(weight).all() for weight in model.get_weights())):
                raise ModelError(
                    f"the loss became NaN after step {steps.start}; {self.folder} keeps the state from before it. "
                    "Lower the learning rate, and run again"
                )
            progress.step += len(steps)
            speed = len(steps) * stage.batch / (time.perf_counter() - started)
            self._close_round(task, loader, steps.stop, {"loss": loss, "crops_per_second": speed}, average.weights)

    def _compile(self, stage: Stage, task: Task) -> None:
        self.model.compile(build_optimiser(stage, not all(layer.trainable for layer in self.model.layers)), task.loss())
        optimiser = self.model.optimizer
        optimiser.build(self.model.trainable_variables)
        if saved := self.state.optimiser:
            if [value.shape for value in saved] != [tuple(variable.shape) for variable in optimiser.variables]:
                raise UsageError(f"{self.folder} holds a run with another optimiser; choose another --output")
            optimiser.set_weights(saved)

    @cached_property
    def _network(self) -> Network:
        return single_image_network(self.model)

    def _close_round(
        self, task: Task, loader: Loader, step: int, values: dict[str, float], averaged: Sequence[Array] = ()
    ) -> None:
        """Score and save the averaged weights, if there are any. Training goes on from the latest."""
        self.state.weights = self.model.get_weights()
        self.model.set_weights(averaged or self.state.weights)
        scores = self._validate()
        examples = (loader.example(step + number) for number in range(_PICTURES))
        picture = np.vstack([task.picture(crop, targets, self._network(crop)) for crop, targets in examples])
        self.journal.record(step, values | scores, picture)
        if (score := next(iter(scores.values()))) >= self.state.progress.best:
            self.state.progress.best = score
            save_network(self.model, self.folder / BEST)
        save_network(self.model, self.folder / LAST)
        self.model.set_weights(self.state.weights)
        self.state.optimiser = [variable.numpy() for variable in self.model.optimizer.variables]
        self.state.save(self.folder / CHECKPOINT)

    def _validate(self) -> dict[str, float]:
        """The mean of each score over the validation sets, then each set's headline score."""
        info, sets = for_scoring(describe(self.model)), self.corpus.validation or [self.corpus.synthetic_validation]
        scores = [
            evaluate(
                [Predicted.of(find(self._network, self.corpus.pixels(sample), info)) for sample in each.samples],
                each.samples,
            )
            for each in sets
        ]
        means = {name: float(np.mean([own[name] for own in scores if name in own])) for name in scores[0]}
        headline = next(iter(means))
        by_set = {f"{headline}/{each.path.name}": own[headline] for each, own in zip(sets, scores, strict=True)}
        return means | (by_set if len(sets) > 1 else {})
