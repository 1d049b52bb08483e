"""Start a run, or take up the one in a folder if it is the same run."""

import zlib
from dataclasses import asdict, replace
from pathlib import Path

import keras

from craft_export.networks import build_network, describe
from craft_export.networks.architectures import architecture_named
from craft_export.training.checkpoint import BEST, CHECKPOINT, LAST, START, Checkpoint, Progress
from craft_export.training.corpus import Corpus
from craft_export.training.recipe import Recipe
from craft_export.training.start import starting_network
from craft_export.weights.store import describe_weights, save_network
from craft_sdk.errors import UsageError
from craft_sdk.model_info import ModelInfo
from craft_sdk.support.terminal import say

_FIXED = "architecture", "width", "weights", "seed", "corrections_only"
_LEAST_HOLDOUT = 5  # images; one word can decide between two scores on fewer


def default_recipe(flags: Recipe, folder: Path) -> str | None:
    """The name of the recipe for a run that was given none: one for fine-tuning, if that is what the flags ask for."""
    if not (flags.weights and flags.data):
        return None
    path = folder / CHECKPOINT
    if path.exists() and "corrections_only" not in Checkpoint.load(path).progress.identity:
        return None  # a run of format 1 finishes as it began
    own = describe_weights(flags.weights).architecture
    return architecture_named(own).fine_tuning if flags.architecture in ("", own) else None


def open_run(recipe: Recipe, folder: Path) -> tuple[Corpus, keras.Model, Checkpoint]:
    state = Checkpoint.load(folder / CHECKPOINT) if (folder / CHECKPOINT).exists() else None
    if state is None and ((folder / BEST).exists() or (folder / LAST).exists()):
        raise UsageError(f"{folder} holds weights but no checkpoint; choose another --output, to keep them")
    corpus = Corpus(recipe, state.progress.least_holdout if state else _LEAST_HOLDOUT)
    for dataset in corpus.datasets:
        say(f"training on {dataset.summary()}")
    for dataset in corpus.validation:
        say(f"validating on {dataset.summary()}")
    identity = _identity(recipe, corpus)
    if state:
        _check_same_run(recipe, state, identity, folder)
        info = ModelInfo.from_json(state.progress.description, str(folder / CHECKPOINT))
        model = build_network(replace(info, settings=info.settings.overridden(**recipe.settings)))
        model.set_weights(state.weights)
        say(f"resuming at step {state.progress.step} of stage {state.progress.stage + 1}")
    else:
        model = starting_network(recipe, corpus)
        progress = Progress(identity, describe(model).to_json(), least_holdout=_LEAST_HOLDOUT)
        state = Checkpoint(progress, model.get_weights(), [], {})
        if recipe.corrections_only:  # the file that it came from may be gone by the time that the run resumes
            save_network(model, folder / START)
        state.save(folder / CHECKPOINT)
    state.progress.stages = [_in_words(asdict(stage)) for stage in recipe.stages]
    for layer in model.layers:
        # Small batches of a narrow data set would drag trained statistics away, and the maps with them.
        if recipe.weights and isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = False
    return corpus, model, state


def _in_words(settings: dict[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in settings.items()}


def _identity(recipe: Recipe, corpus: Corpus) -> dict[str, object]:
    identity: dict[str, object] = {name: getattr(recipe, name) for name in _FIXED}
    names = "".join(f"{sample.image.name}{len(sample.labels)}" for sample in corpus.samples)
    checksum = 0
    for sample in (*corpus.samples, *(sample for held in corpus.validation for sample in held.samples)):
        for label in sample.labels:
            words = f"{label.text}{label.ignore}{label.category}".encode(errors="replace")
            checksum = zlib.crc32(label.polygon.round(1).tobytes() + words, checksum)
    return identity | {"data": zlib.crc32(names.encode(errors="replace")), "labels": checksum}


def _check_same_run(recipe: Recipe, state: Checkpoint, identity: dict[str, object], folder: Path) -> None:
    progress = state.progress
    if recipe.corrections_only and not (folder / START).exists():
        raise UsageError(f"{folder} holds a run with no {START}, which corrections_only needs; choose another --output")
    changed = [name for name, value in identity.items() if progress.identity.get(name, value) != value]
    if changed and recipe.data_may_change and set(changed) <= {"data", "labels"}:
        say("the data has changed, so the pseudo-labels and the best score start afresh")
        state.guesses, progress.best = {}, -1
    elif changed:
        raise UsageError(f"{folder} holds a run with other {' and '.join(changed)}; choose another --output")
    progress.identity |= {name: identity[name] for name in ("data", "labels")}
    if progress.stage + 1 >= len(recipe.stages) and progress.step >= recipe.stages[-1].steps:
        pairs = zip(progress.stages, (_in_words(asdict(stage)) for stage in recipe.stages), strict=False)
        if other := sorted({name for then, now in pairs for name in then.keys() & now if then[name] != now[name]}):
            raise UsageError(
                f"{folder} holds a finished run with other {', '.join(other)}, so no step would be trained; "
                "choose another --output, or give more --steps"
            )
        say("the run had already finished; give more --steps to go on")
