"""Copy other frameworks' weights into our layers, by name."""

from collections.abc import Mapping
from pathlib import Path

import keras

from craft_export.networks.architectures import architecture_named
from craft_export.networks.vgg import ENCODER, REFINER_DILATIONS
from craft_export.weights.torch_file import read_torch_file
from craft_sdk.errors import ModelError
from craft_sdk.support.arrays import Array

_KERAS_VGG16 = (
    "https://storage.googleapis.com/tensorflow/keras-applications/vgg16/"
    "vgg16_weights_tf_dim_ordering_tf_kernels_notop.h5"
)
_KERAS_VGG16_MD5 = "6d6bbae143d832006294945121d1f1fc"
# Each conv's place in torchvision's vgg16_bn.features. A batch norm is always the module after its conv.
_FEATURES = dict(zip(ENCODER, (0, 3, 7, 10, 14, 17, 20, 24, 27, 30, 34, 37), strict=False))

CRAFT_MODULES = {
    **{name: f"basenet.slice{1 + sum(at >= cut for cut in (12, 19, 29))}.{at}" for name, at in _FEATURES.items()},
    **{f"context{index}": f"basenet.slice5.{index}" for index in (1, 2)},
    **{f"up{block}_{index + 1}": f"upconv{block}.conv.{3 * index}" for block in (1, 2, 3, 4) for index in (0, 1)},
    **{f"head{index + 1}": f"conv_cls.{2 * index}" for index in range(5)},
}
REFINER_MODULES = {
    **{f"refiner{index + 1}": f"last_conv.{3 * index}" for index in range(3)},
    **{
        f"branch{branch + 1}_{index + 1}": f"aspp{branch + 1}.{3 * index}"
        for branch in range(len(REFINER_DILATIONS))
        for index in range(3)
    },
}


def port_torch(model: keras.Model, path: Path, modules: Mapping[str, str]) -> None:
    """Fill each named conv, and its batch norm if it has one, from a PyTorch or safetensors file."""
    tensors = _read_safetensors(path) if path.suffix == ".safetensors" else read_torch_file(path)
    layers = {layer.name: layer for layer in model.layers}
    try:
        for name, module in modules.items():
            _assign(layers[name], [tensors[f"{module}.weight"].transpose(2, 3, 1, 0), tensors[f"{module}.bias"]], path)
            if f"{name}_bn" in layers:
                parent, _, index = module.rpartition(".")
                parts = ("weight", "bias", "running_mean", "running_var")
                _assign(layers[f"{name}_bn"], [tensors[f"{parent}.{int(index) + 1}.{part}"] for part in parts], path)
    except KeyError as error:
        raise ModelError(f"{path}: not the weights expected here: it has no tensor {error}") from error


def _read_safetensors(path: Path) -> dict[str, Array]:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    try:
        return dict(load_file(path))
    except SafetensorError as error:
        raise ModelError(f"{path}: not a readable safetensors file ({error})") from error


def _assign(layer: keras.Layer, values: list[Array], path: Path) -> None:
    expected, found = [tuple(weight.shape) for weight in layer.weights], [value.shape for value in values]
    if expected != found:
        raise ModelError(f"{path}: layer {layer.name} needs shapes {expected}, got {found}")
    layer.set_weights(values)


def start_from_imagenet(model: keras.Model, source: str) -> None:
    """Fill a VGG encoder: `vgg16` from Keras' file or "download", `vgg16-bn` from timm's or torchvision's file."""
    kind = architecture_named(model.name).imagenet
    if kind is None:
        raise ModelError(f"{model.name} has no ImageNet start")
    if source == "download" and kind == "keras":
        try:
            source = keras.utils.get_file(origin=_KERAS_VGG16, cache_subdir="models", file_hash=_KERAS_VGG16_MD5)
        except Exception as error:  # Keras raises a bare Exception
            raise ModelError(f"cannot download the ImageNet weights ({error}); give a file's path") from error
    path = Path(source)
    if not path.is_file():
        raise ModelError(f"{path}: no such file (docs/training.md says where to get ImageNet weights)")
    if kind == "torch":
        port_torch(model, path, {name: f"features.{at}" for name, at in _FEATURES.items()})
        return
    donor = keras.applications.VGG16(include_top=False, weights=None)
    try:
        donor.load_weights(path)
    except (OSError, ValueError) as error:
        raise ModelError(f"{path}: not Keras' VGG16 weights without the top ({error})") from error
    for name in ENCODER:
        kernel, bias = donor.get_layer(f"block{name[4]}_conv{name[6]}").get_weights()
        _assign(model.get_layer(name), [kernel[:, :, ::-1] if name == "conv1_1" else kernel, bias], path)
