"""The Keras networks. Each takes RGB in 0..255, with sides that are multiples of 32."""

import keras

from craft_export.networks.architectures import architecture_named
from craft_export.networks.description import Description
from craft_sdk.model_info import ModelInfo


def build_network(info: ModelInfo) -> keras.Model:
    """A network with random weights."""
    image = keras.Input((None, None, 3), name="image")
    output = architecture_named(info.architecture).build(image, info)
    return keras.Model(image, Description(info.to_json())(output), name=info.architecture)


def describe(model: keras.Model) -> ModelInfo:
    return ModelInfo.from_json(model.get_layer(Description.NAME).text, model.name)


def set_description(model: keras.Model, info: ModelInfo) -> None:
    model.get_layer(Description.NAME).text = info.to_json()
