"""The network that a run starts from, and the devices that it runs on."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import keras

from craft_export.networks import build_network, describe
from craft_export.training.corpus import Corpus
from craft_export.training.recipe import Recipe
from craft_export.weights.porting import start_from_imagenet
from craft_export.weights.store import load_network
from craft_sdk.errors import UsageError
from craft_sdk.model_info import ModelInfo


def all_devices() -> AbstractContextManager[object]:
    """Split each batch over every GPU, by the back end's own means."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        if len(devices := tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")) > 1:
            return tf.distribute.MirroredStrategy(devices).scope()  # type: ignore[no-any-return]
    elif keras.backend.backend() == "jax" and len(keras.distribution.list_devices()) > 1:
        return keras.distribution.DataParallel(auto_shard_dataset=False).scope()  # type: ignore[no-any-return]
    return nullcontext()


def starting_network(recipe: Recipe, corpus: Corpus) -> keras.Model:
    donor = load_network(recipe.weights) if recipe.weights else None
    info = describe(donor) if donor else ModelInfo(recipe.architecture or "lite", width=recipe.width)
    if recipe.architecture not in ("", info.architecture):
        raise UsageError(f"{recipe.weights} holds {info.architecture} weights, not {recipe.architecture}")
    model = build_network(replace(info, settings=info.settings.overridden(**recipe.settings)))
    if donor:
        model.set_weights(donor.get_weights())
    elif recipe.imagenet:
        start_from_imagenet(model, recipe.imagenet)
    return model
