"""The YOLOv3 output block, and a detector of labelled boxes made of three."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from craft_export.networks import lite
from craft_export.networks.blocks import Tensor, conv
from craft_sdk.model_info import ModelInfo

STRIDES = (8, 16, 32)
_OBJECT_PRIOR = -7.0  # the starting logit: nearly every anchor is empty


@keras.saving.register_keras_serializable("craft")
class YOLOOutputV3(layers.Layer):
    """GluonCV's YOLOv3 output block, over (B, H, W, channels) features of any size.

    With A anchors and C classes, inference returns (B, C*H*W*A, 6) rows of class id, score, xmin, ymin, xmax and
    ymax: by class, then by cell, then by anchor. With `training=True` it returns the boxes (B, H*W*A, 4); the raw
    centres, raw sizes, objectness and class logits, each (B, H*W, A, .); the anchors (1, 1, A, 2); and the cell
    offsets (1, H*W, 1, 2).

    Args:
        anchors: A flat list of width, height pairs, in input pixels.
    """

    def __init__(self, num_class: int, anchors: Sequence[float], stride: int, **options: Any) -> None:
        super().__init__(**options)
        self.anchors = tuple(np.ravel(anchors).astype(float).tolist())
        if num_class < 1 or stride < 1 or not self.anchors or len(self.anchors) % 2:
            raise ValueError(f"expected classes, a stride and pairs of anchor sides, got {num_class, stride, anchors}")
        self.num_class, self.stride = num_class, stride
        self._count = len(self.anchors) // 2
        self.prediction = layers.Conv2D(
            self._count * (5 + num_class),
            1,
            kernel_initializer=keras.initializers.VarianceScaling(0.01),
            dtype=self.dtype_policy,
            name="prediction",
        )

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        self.prediction.build(input_shape)
        self.prediction.bias.assign(np.tile([0, 0, 0, 0, _OBJECT_PRIOR, *[0] * self.num_class], self._count))

    def call(self, features: Any, training: bool = False) -> Any:
        grid = ops.cast(self.prediction(features), "float32")  # coordinates need more bits than half precision has
        batch, height, width, _ = ops.shape(grid)
        raw = ops.reshape(grid, (batch, -1, self._count, 5 + self.num_class))
        centres, sizes, objectness, classes = ops.split(raw, [2, 4, 5], axis=-1)
        cells = ops.arange(height * width, dtype="int32")
        offsets = ops.cast(ops.stack([cells - cells // width * width, cells // width], axis=-1), "float32")
        offsets = ops.reshape(offsets, (1, -1, 1, 2))
        anchors = ops.convert_to_tensor(np.reshape(self.anchors, (1, 1, -1, 2)), "float32")
        middles, halves = (ops.sigmoid(centres) + offsets) * self.stride, ops.exp(sizes) * anchors / 2
        boxes = ops.reshape(ops.concatenate([middles - halves, middles + halves], axis=-1), (batch, -1, 4))
        if training:
            return boxes, centres, sizes, objectness, classes, anchors, offsets
        scores = ops.reshape(ops.sigmoid(classes) * ops.sigmoid(objectness), (batch, -1, self.num_class))
        scores = ops.transpose(scores, (0, 2, 1))
        ids = ops.zeros_like(scores) + np.arange(self.num_class, dtype=np.float32)[:, None]
        columns = [ops.reshape(column, (batch, -1, 1)) for column in (ids, scores)]
        return ops.concatenate([*columns, ops.concatenate([boxes] * self.num_class, axis=1)], axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "num_class": self.num_class,
            "anchors": list(self.anchors),
            "stride": self.stride,
        }


@keras.saving.register_keras_serializable("craft")
class YOLOHeads(layers.Layer):
    """One output block for each stride, joined into one tensor, as Keras' training loop needs.

    In training, a row is one anchor of one cell: its box, then its raw centre, size, objectness and class logits.
    """

    def __init__(self, num_class: int, anchors: Sequence[float], **options: Any) -> None:
        super().__init__(**options)
        self.num_class, self.anchors = num_class, tuple(anchors)
        self.blocks = [
            YOLOOutputV3(num_class, own.tolist(), stride, dtype=self.dtype_policy, name=f"yolo{stride}")
            for own, stride in zip(np.reshape(anchors, (len(STRIDES), -1)), STRIDES, strict=True)
        ]

    def build(self, input_shape: Sequence[tuple[int | None, ...]]) -> None:
        for block, shape in zip(self.blocks, input_shape, strict=True):
            block.build(shape)

    def compute_output_spec(self, features: Any, training: bool = False) -> Tensor:
        return Tensor((None, None, 6))

    def call(self, features: Sequence[Any], training: bool = False) -> Any:
        outputs = [block(own, training=training) for block, own in zip(self.blocks, features, strict=True)]
        if training:
            shape = ops.shape(features[0])[0], -1, 5 + self.num_class
            outputs = [
                ops.concatenate([out[0], ops.reshape(ops.concatenate(out[1:5], -1), shape)], -1) for out in outputs
            ]
        return ops.concatenate(outputs, axis=1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num_class": self.num_class, "anchors": list(self.anchors)}


def lite_yolo(image: Tensor, info: ModelInfo) -> Tensor:
    features = lite.encoder(image, info.width)
    x = features[32]
    # Tables and other large objects need more of the page in view than words do.
    for dilation in (2, 4):
        wide = conv(x, f"neck_wide{dilation}", x.shape[-1], dilation=dilation, gain=0.5)
        x = layers.Add(name=f"neck_sum{dilation}")([wide, x])
    levels = [conv(x, "neck32", x.shape[-1])]
    for stride in (16, 8):
        levels.insert(0, lite.merge(levels[0], features[stride], f"neck{stride}"))
    return YOLOHeads(len(info.classes), info.anchors, name="heads")(levels)
