"""Layers that the networks share."""

import keras
from keras import layers

type Tensor = keras.KerasTensor


def scaled(channels: int, width: float) -> int:
    return max(8, round(channels * width / 8) * 8)


def conv(
    x: Tensor,
    name: str,
    channels: int,
    size: int = 3,
    *,
    stride: int = 1,
    dilation: int = 1,
    norm: bool = False,
    relu: bool = True,
    gain: float = 2.0,
    bias: float = 0.0,
) -> Tensor:
    """A convolution, then optionally batch norm and ReLU. `gain` and `bias` set its initial weights."""
    # Keras' "same" padding exports as dozens of nodes once it is strided or dilated and sizes are dynamic.
    explicit = stride > 1 or dilation > 1
    if explicit:
        x = layers.ZeroPadding2D((dilation * (size - 1) + 2 - stride) // 2, name=f"{name}_pad")(x)
    x = layers.Conv2D(
        channels,
        size,
        stride,
        "valid" if explicit else "same",
        dilation_rate=dilation,
        kernel_initializer=keras.initializers.VarianceScaling(gain),
        bias_initializer=keras.initializers.Constant(bias),
        name=name,
    )(x)
    if norm:
        x = layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=f"{name}_bn")(x)
    return layers.ReLU(name=f"{name}_relu")(x) if relu else x


def upsample(x: Tensor, name: str, interpolation: str = "bilinear") -> Tensor:
    return layers.UpSampling2D(interpolation=interpolation, name=name)(x)
