"""`lite`: a small residual U-net of plain convolutions.

It has no batch norm, which would halve its training speed on a CPU, and no depthwise convolutions, which run far
below a processor's peak. Its widths are multiples of 16, the block that ONNX Runtime's CPU kernels work in.
"""

import keras
from keras import layers

from craft_export.networks.blocks import Tensor, conv, scaled, upsample
from craft_sdk.model_info import ModelInfo


def encoder(image: Tensor, width: float, blocks_at_16: int = 1) -> dict[int, Tensor]:
    """Features by stride: 4, 8, 16 and 32."""
    x = layers.Rescaling(1 / 64, -2.0, name="normalise")(image)
    x = conv(x, "stem", scaled(32, width), 6, stride=4)
    features = {4: conv(x, "stride4", scaled(32, width))}
    for stride, channels, blocks in ((8, 64, 1), (16, 96, blocks_at_16), (32, 128, 3)):
        x = conv(features[stride // 2], f"stride{stride}", scaled(channels, width), stride=2)
        for block in range(1, blocks + 1):
            name = f"stride{stride}_block{block}"
            branch = conv(conv(x, f"{name}_1", x.shape[-1]), f"{name}_2", x.shape[-1], relu=False, gain=0.1)
            # No ReLU after the sum: with no norm to hold it, one can die whole and cut off all that is deeper.
            x = layers.Add(name=f"{name}_sum")([branch, x])
        features[stride] = x
    return features


def merge(deeper: Tensor, skip: Tensor, name: str) -> Tensor:
    """One step up the decoder."""
    channels = skip.shape[-1]
    x = upsample(conv(deeper, f"{name}_1", channels, 1, relu=False, gain=1), f"{name}_resize", "nearest")
    return conv(layers.Add(name=f"{name}_sum")([skip, x]), f"{name}_2", channels, gain=1)


def lite(image: Tensor, info: ModelInfo) -> Tensor:
    return _decoder(encoder(image, info.width), info.width, maps=2)


def lite2(image: Tensor, info: ModelInfo) -> Tensor:
    """Deeper where that is cheap, with a third map for each word's height and direction."""
    return _decoder(encoder(image, info.width, blocks_at_16=3), info.width, maps=3)


def _decoder(features: dict[int, Tensor], width: float, maps: int) -> Tensor:
    x = features[32]
    for stride in (16, 8, 4):
        x = merge(x, features[stride], f"up{stride}")
    # A stride equal to the kernel makes this a 1x1 conv with depth-to-space.
    x = conv(x, "head1", scaled(32, width))
    start = keras.initializers.VarianceScaling(0.01)
    return layers.Conv2DTranspose(maps, 2, 2, kernel_initializer=start, name="head2")(x)
