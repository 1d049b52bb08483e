"""The network that a run starts from."""

from dataclasses import replace

import keras

from craft_export.networks import build_network, describe
from craft_export.networks.architectures import architecture_named
from craft_export.training.corpus import Corpus
from craft_export.training.recipe import Recipe
from craft_export.training.tasks import task_for
from craft_export.weights.porting import start_from_imagenet
from craft_export.weights.store import load_network
from craft_sdk.errors import UsageError
from craft_sdk.model_info import ModelInfo


def starting_network(recipe: Recipe, corpus: Corpus) -> keras.Model:
    """A new network, with every layer that it shares with the recipe's `weights` filled from them."""
    donor = load_network(recipe.weights) if recipe.weights else None
    info = describe(donor) if donor else ModelInfo(recipe.architecture or "lite", width=recipe.width)
    name = recipe.architecture or info.architecture
    architecture = architecture_named(name)
    if architecture.family != architecture_named(info.architecture).family:
        raise UsageError(f"{recipe.weights} holds {info.architecture} weights, which do not fit {name}")
    if (name, architecture.task) != (info.architecture, info.task):
        info = ModelInfo(name, architecture.task, info.width)
    info = replace(info, settings=info.settings.overridden(**recipe.settings))
    model = build_network(task_for(info, recipe.stages[0]).fitted(corpus.samples))
    if donor:
        given = {layer.name: layer.get_weights() for layer in donor.layers}
        for layer in model.layers:
            if [tuple(weight.shape) for weight in layer.weights] == [
                value.shape for value in given.get(layer.name, [])
            ]:
                layer.set_weights(given.get(layer.name, []))
    elif recipe.imagenet:
        start_from_imagenet(model, recipe.imagenet)
    return model
