"""The VGG networks: the authors' `vgg16-bn`, the Keras variant `vgg16`, and the link refiner."""

from collections.abc import Collection

import keras
from keras import layers

from craft_export.networks.blocks import Tensor, conv, scaled, upsample
from craft_sdk.model_info import IMAGENET_MEAN, IMAGENET_STD, ModelInfo

ENCODER = {
    f"conv{block}_{index}": channels
    for block, (depth, channels) in enumerate([(2, 64), (2, 128), (3, 256), (3, 512), (3, 512)], 1)
    for index in range(1, depth + 1)
}
REFINER_DILATIONS = (6, 12, 18, 24)
_KERAS_MEAN_RGB = (123.68, 116.779, 103.939)


def vgg16_bn(image: Tensor, info: ModelInfo) -> Tensor:
    scale = [1 / (255 * std) for std in IMAGENET_STD]
    offset = [-mean / std for mean, std in zip(IMAGENET_MEAN, IMAGENET_STD, strict=True)]
    x = layers.Rescaling(scale, offset, name="normalise")(image)
    skips = _encoder(x, ("conv2_2", "conv3_2", "conv4_2", "conv5_2"), info.width, norm=True)
    return conv(_decoder(skips, info.width), "head5", 2, 1, relu=False, gain=0.01)


def vgg16(image: Tensor, info: ModelInfo) -> Tensor:
    """Keras' ImageNet weights expect BGR; their first kernel is reversed on loading, so the input stays RGB."""
    x = layers.Rescaling(1.0, [-mean for mean in _KERAS_MEAN_RGB], name="normalise")(image)
    skips = _encoder(x, ("conv2_2", "conv3_3", "conv4_3", "conv5_3"), info.width, norm=False)
    # Starting at 0.5 everywhere, it would learn "no text" first, and stay there behind a saturated sigmoid.
    logits = conv(_decoder(skips, info.width), "head5", 2, 1, relu=False, gain=1, bias=-2.0)
    return layers.Activation("sigmoid", name="sigmoid")(logits)


def _encoder(x: Tensor, taps: Collection[str], width: float, norm: bool) -> list[Tensor]:
    skips: list[Tensor] = []
    for name, channels in ENCODER.items():
        if name.endswith("_1") and name != "conv1_1":
            x = layers.MaxPooling2D(name=f"{name}_pool")(x)
        gain = 2 / 64**2 if name == "conv1_1" and not norm else 2  # vgg16's input spans 255, not about 4
        x = conv(x, name, scaled(channels, width), gain=gain, norm=norm, relu=not (norm and name == "conv5_2"))
        if name in taps:
            skips.append(x)
        if len(skips) == len(taps):
            break
    return skips


def _decoder(skips: list[Tensor], width: float) -> Tensor:
    x = layers.MaxPooling2D(3, 1, "same", name="context_pool")(skips[-1])
    x = conv(x, "context1", scaled(1024, width), dilation=6, relu=False, gain=1)
    x = conv(x, "context2", scaled(1024, width), 1, relu=False, gain=1)
    for block, (skip, channels) in enumerate(zip(skips[::-1], (512, 256, 128, 64), strict=True), 1):
        x = layers.Concatenate(name=f"up{block}_join")([x if block == 1 else upsample(x, f"up{block}_resize"), skip])
        x = conv(x, f"up{block}_1", scaled(channels, width), 1, norm=True)
        x = conv(x, f"up{block}_2", scaled(channels // 2, width), norm=True)
    for index, (channels, size) in enumerate([(32, 3), (32, 3), (16, 3), (16, 1)], 1):
        x = conv(x, f"head{index}", max(16, scaled(channels, width)), size)
    return x


def with_refiner(model: keras.Model) -> keras.Model:
    """The network, with its affinity map replaced by the link refiner's."""
    description, maps = model.layers[-1], model.layers[-1].input
    x = layers.Concatenate(name="refiner_join")([maps, model.get_layer("up4_2_relu").output])
    for index in (1, 2, 3):
        x = conv(x, f"refiner{index}", 64, norm=True)
    branches = []
    for index, dilation in enumerate(REFINER_DILATIONS, 1):
        branch = conv(x, f"branch{index}_1", 128, dilation=dilation, norm=True)
        branch = conv(branch, f"branch{index}_2", 128, 1, norm=True)
        branches.append(conv(branch, f"branch{index}_3", 1, 1, relu=False))
    refined = layers.Concatenate(name="refined")([maps[..., :1], layers.Add(name="refiner_sum")(branches)])
    return keras.Model(model.input, type(description)(description.text)(refined), name=model.name)
