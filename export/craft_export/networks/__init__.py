"""The Keras networks. Each takes RGB in 0..255, with sides that are multiples of 32."""

from collections.abc import Callable

import keras

from craft_export.networks import lite, vgg, yolo
from craft_export.networks.description import Description
from craft_sdk.errors import UsageError
from craft_sdk.model_info import ModelInfo

ARCHITECTURES: dict[str, Callable[[keras.KerasTensor, ModelInfo], keras.KerasTensor]] = {
    "vgg16-bn": vgg.vgg16_bn,
    "vgg16": vgg.vgg16,
    "lite": lite.lite,
    "lite-yolo": yolo.lite_yolo,
}


def task_of(architecture: str) -> str:
    return "boxes" if architecture.endswith("-yolo") else "text"


def build_network(info: ModelInfo) -> keras.Model:
    """A network with random weights."""
    if info.architecture not in ARCHITECTURES:
        raise UsageError(f"unknown architecture {info.architecture!r}; choose from {', '.join(ARCHITECTURES)}")
    image = keras.Input((None, None, 3), name="image")
    output = ARCHITECTURES[info.architecture](image, info)
    return keras.Model(image, Description(info.to_json())(output), name=info.architecture)


def describe(model: keras.Model) -> ModelInfo:
    return ModelInfo.from_json(model.get_layer(Description.NAME).text, model.name)
