"""The YOLOv3 output block, and a detector of labelled boxes made of three."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from craft_export.networks import lite
from craft_export.networks.blocks import Tensor, conv
from craft_sdk.model_info import ModelInfo
from craft_sdk.support.arrays import Array

STRIDES = (8, 16, 32)
_OBJECT_PRIOR = -7.0  # the starting logit: nearly every anchor is empty


def _take_planes(planes: Any, indices: Array) -> Any:
    return ops.take(planes, indices.ravel().astype(np.int32), axis=1)


def _columns_and_rows(grid: Any) -> list[Any]:
    return [ops.cast(ops.arange(side, dtype="int32"), "float32") for side in ops.shape(grid)[2:0:-1]]


def _to_rows(planes: Any, classes: int, anchors: int) -> Any:
    """From `YOLOOutputV3.planes` to rows: by class, then by cell, then by anchor."""
    kinds = np.arange(classes)
    ids = ops.expand_dims(planes[:, -1:] * 0 + kinds.astype(np.float32)[:, None], -1)
    planes = ops.expand_dims(planes, -1)
    columns = []
    for anchor in range(anchors):
        fields = [4 + kinds, *(np.full(classes, corner) for corner in range(4))]
        columns += [ids, *(_take_planes(planes, field * anchors + anchor) for field in fields)]
    # Not a transpose, in which ONNX Runtime's threads would fight over every cache line.
    return ops.reshape(ops.concatenate(columns, axis=-1), (ops.shape(planes)[0], -1, 6))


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
        self.anchor_count = len(self.anchors) // 2
        self.prediction = layers.Conv2D(
            self.anchor_count * (5 + num_class),
            1,
            kernel_initializer=keras.initializers.VarianceScaling(0.01),
            dtype=self.dtype_policy,
            name="prediction",
        )

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        self.prediction.build(input_shape)
        self.prediction.bias.assign(np.tile([0, 0, 0, 0, _OBJECT_PRIOR, *[0] * self.num_class], self.anchor_count))

    def call(self, features: Any, training: bool = False) -> Any:
        grid = self._grid(features)
        if not training:
            return _to_rows(self._decode(grid), self.num_class, self.anchor_count)
        batch, count = ops.shape(grid)[0], self.anchor_count
        corners = ops.reshape(self._decode(grid)[:, : 4 * count], (batch, 4, count, -1))
        boxes = ops.reshape(ops.transpose(corners, (0, 3, 2, 1)), (batch, -1, 4))
        raw = ops.split(ops.reshape(grid, (batch, -1, count, 5 + self.num_class)), [2, 4, 5], axis=-1)
        anchors = ops.convert_to_tensor(np.reshape(self.anchors, (1, 1, -1, 2)), "float32")
        offsets = ops.reshape(ops.stack(ops.meshgrid(*_columns_and_rows(grid)), axis=-1), (1, -1, 1, 2))
        return boxes, *raw, anchors, offsets

    def planes(self, features: Any) -> Any:
        """(B, (4+C)*A, H*W): xmin, ymin, xmax, ymax and each class's score, each for every anchor."""
        return self._decode(self._grid(features))

    def _grid(self, features: Any) -> Any:
        return ops.cast(self.prediction(features), "float32")  # coordinates need more bits than half precision has

    def _decode(self, grid: Any) -> Any:
        # On whole planes: arithmetic along an axis of two or four values is several times slower.
        raw = ops.transpose(grid, (0, 3, 1, 2))
        squashed, classes = ops.sigmoid(raw), self.num_class

        def fields(planes: Any, *wanted: int) -> Any:
            return _take_planes(planes, np.add.outer(wanted, np.arange(self.anchor_count) * (5 + classes)))

        columns, rows = _columns_and_rows(grid)
        cells = [fields(squashed, 0) + columns, fields(squashed, 1) + ops.expand_dims(rows, 1)]
        middles = ops.concatenate(cells, axis=1) * self.stride
        half_anchors = np.array(self.anchors, np.float32).reshape(-1, 2).T.reshape(-1, 1, 1) / 2
        halves = ops.exp(fields(raw, 2, 3)) * half_anchors
        scores = fields(squashed, *range(5, 5 + classes)) * fields(squashed, *[4] * classes)
        planes = ops.concatenate([middles - halves, middles + halves, scores], axis=1)
        return ops.reshape(planes, (ops.shape(grid)[0], (4 + classes) * self.anchor_count, -1))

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

    Inference rows go by class, then by stride, cell and anchor. In training, a row is one anchor of one cell: its box,
    then its raw centre, size, objectness and class logits.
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
        return keras.KerasTensor((None, None, 6))

    def call(self, features: Sequence[Any], training: bool = False) -> Any:
        pairs = list(zip(self.blocks, features, strict=True))
        if not training:
            planes = ops.concatenate([block.planes(own) for block, own in pairs], axis=2)
            return _to_rows(planes, self.num_class, self.blocks[0].anchor_count)
        shape = ops.shape(features[0])[0], -1, 5 + self.num_class
        outputs = (block(own, training=True) for block, own in pairs)
        rows = [ops.concatenate([out[0], ops.reshape(ops.concatenate(out[1:5], -1), shape)], -1) for out in outputs]
        return ops.concatenate(rows, axis=1)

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
