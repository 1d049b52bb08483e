"""Open whatever `--weights` names, and save our own files."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras

from craft_export.networks import build_network, describe
from craft_export.networks.architectures import architecture_named
from craft_export.networks.description import Description
from craft_export.networks.vgg import with_refiner
from craft_export.weights.download import PUBLISHED, fetch
from craft_export.weights.porting import CRAFT_MODULES, REFINER_MODULES, port_torch
from craft_sdk.errors import ModelError
from craft_sdk.model_info import ModelInfo
from craft_sdk.support.files import atomic_path

BUILT_IN = Path(__file__).with_name("lite.keras")


def locate(weights: str | Path) -> Path:
    """The file for a path or a name."""
    if Path(weights).is_file():
        return Path(weights)
    if weights == "lite":
        return BUILT_IN
    if weights in PUBLISHED:
        return fetch(str(weights))
    raise ModelError(f"{weights}: no such file, and not one of the names {', '.join(['lite', *PUBLISHED])}")


def describe_weights(weights: str | Path) -> ModelInfo:
    """The description of a `.keras` file, a PyTorch checkpoint or a name."""
    path = locate(weights)
    if path.suffix != ".keras":
        return ModelInfo("vgg16-bn")
    with _naming_the_file(path), zipfile.ZipFile(path) as archive:
        layers = json.loads(archive.read("config.json"))["config"]["layers"]
        text = {layer["name"]: layer["config"] for layer in layers}[Description.NAME]["text"]
    return ModelInfo.from_json(text, str(path))


def load_network(weights: str | Path) -> keras.Model:
    """The network, in the current dtype policy. It is built from its description, so nothing is deserialised."""
    path = locate(weights)
    model = build_network(describe_weights(path))
    if path.suffix == ".keras":
        with _naming_the_file(path):
            model.load_weights(path)
    else:
        port_torch(model, path, CRAFT_MODULES)
    return model


@contextmanager
def _naming_the_file(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise ModelError(f"{path}: not a Keras file of a craft-sdk network ({error!r})") from error


def add_refiner(model: keras.Model, weights: str | Path) -> keras.Model:
    if not architecture_named(model.name).takes_refiner:
        raise ModelError(f"the link refiner fits vgg16-bn only, not {model.name}")
    refined = with_refiner(model)
    port_torch(refined, locate(weights), REFINER_MODULES)
    return refined


def save_network(model: keras.Model, path: Path) -> None:
    """Save the weights and the description, without the optimiser."""
    with atomic_path(path) as draft:
        keras.Model(model.input, model.output, name=describe(model).architecture).save(draft)
