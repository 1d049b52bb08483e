"""Teaching a network to find labelled boxes, with the YOLOv3 losses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from keras import ops

from craft_export.networks.yolo import STRIDES
from craft_export.training.guesses import Guess
from craft_export.training.recipe import Stage
from craft_sdk.decoding.boxes import decode_boxes
from craft_sdk.detections import Detections
from craft_sdk.errors import LabelError
from craft_sdk.evaluation.datasets import Label, Sample
from craft_sdk.inputs.loading import read_header
from craft_sdk.model_info import ModelInfo
from craft_sdk.passes.canvas import Network, fitting_scale
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array
from craft_sdk.writers.drawing import GREEN, draw_outlines, overlay

_ANCHORS_PER_STRIDE = 3
_IGNORE_IOU = 0.5  # an anchor that predicts an object this well is not told that it is empty
_VISIBLE = 0.6  # an object with less of itself in the crop is neither taught nor denied
_COMPARED = 64  # the most objects of a crop that every prediction is compared with
# A target row: the raw centre and size, their weight, objectness (-1 is "do not care"), the class, and one true box.
_CENTRE, _SIZE, _WEIGHT, _OBJECT, _CLASS, _TRUTH = slice(0, 2), slice(2, 4), 4, 5, 6, slice(7, 11)


def shape_iou(sizes: Array, anchors: Array) -> Array:
    """(N, A) overlaps of (N, 2) and (A, 2) widths and heights, set on one centre."""
    shared = np.minimum(sizes[:, None], anchors).prod(2)
    result: Array = shared / (sizes.prod(1)[:, None] + anchors.prod(1) - shared)
    return result


def fit_anchors(sizes: Array, count: int) -> Array:
    """k-means under the IoU distance, from sizes spread evenly by area. The result is sorted by area."""
    sizes = sizes[np.argsort(sizes.prod(1))]
    anchors: Array = sizes[((np.arange(count) + 0.5) * len(sizes) / count).astype(int)].astype(np.float64)
    for _ in range(50):
        nearest = shape_iou(sizes, anchors).argmax(1)
        for index in np.unique(nearest):
            anchors[index] = np.median(sizes[nearest == index], axis=0)
    return np.asarray(anchors[np.argsort(anchors.prod(1))])


@dataclass(frozen=True)
class PreparedBoxes:
    """`classes` is -1 for a "do not care" box. `priors` are the model's (9, 2) anchor sizes."""

    quads: Array
    classes: Array
    priors: Array

    @property
    def anchors(self) -> Array:
        return np.zeros((0, 3))  # a crop holds most of a page, so it needs no aiming

    def targets(self, view: Array, size: int) -> Array:
        """One row for each anchor of each cell, in the order of the network's. Each object goes to its best anchor."""
        whole = geometry.bounds(geometry.transform(self.quads, view))
        boxes = whole.clip(0, size)
        sizes = boxes[:, 2:] - boxes[:, :2]
        seen = (sizes >= 2).all(1)
        is_whole = sizes.prod(1) >= _VISIBLE * (whole[:, 2:] - whole[:, :2]).prod(1)
        taught = seen & (is_whole | (sizes > size / 2).all(1)) & (self.classes >= 0)

        cells = size // np.array(STRIDES)
        starts = np.concatenate([[0], np.cumsum(cells**2 * _ANCHORS_PER_STRIDE)])
        rows = np.zeros((starts[-1], _TRUTH.stop), np.float32)
        compared = np.flatnonzero(seen)[np.argsort(-sizes[seen].prod(1))][: min(_COMPARED, len(rows))]
        rows[: len(compared), _TRUTH] = boxes[compared]
        for box in boxes[seen & ~taught]:
            for start, stop, stride, side in zip(starts, starts[1:], STRIDES, cells, strict=False):
                left, top, right, bottom = (box // stride).astype(int)
                rows[start:stop].reshape(side, side, _ANCHORS_PER_STRIDE, -1)[
                    top : bottom + 1, left : right + 1, :, _OBJECT
                ] = -1

        boxes, sizes = boxes[taught], sizes[taught]
        best = shape_iou(sizes, self.priors).argmax(1)
        level, slot = np.divmod(best, _ANCHORS_PER_STRIDE)
        cell, within = np.divmod((boxes[:, :2] + boxes[:, 2:]) / 2 / np.array(STRIDES)[level, None], 1)
        chosen = (starts[level] + (cell[:, 1] * cells[level] + cell[:, 0]) * _ANCHORS_PER_STRIDE + slot).astype(int)
        weight = 2 - sizes.prod(1) / size**2  # small boxes must be placed more exactly
        values = [within, np.log(sizes / self.priors[best]), weight, np.ones(len(best)), self.classes[taught]]
        rows[chosen, : _TRUTH.start] = np.column_stack(values)
        return rows


def yolo_loss(targets: Any, output: Any) -> Any:
    """Cross entropy for centres, objectness and classes, and absolute error for sizes, summed over each image."""

    def entropy(wanted: Any, logits: Any) -> Any:
        return ops.binary_crossentropy(wanted, logits, from_logits=True)

    boxes, raw = ops.stop_gradient(output[..., None, :4]), output[..., 4:]
    truths = targets[:, None, :_COMPARED, _TRUTH]
    shared, own_area, true_area = 1.0, 1.0, 1.0
    for low, high in ((0, 2), (1, 3)):
        shared *= ops.relu(
            ops.minimum(boxes[..., high], truths[..., high]) - ops.maximum(boxes[..., low], truths[..., low])
        )
        own_area *= boxes[..., high] - boxes[..., low]
        true_area *= truths[..., high] - truths[..., low]
    is_near = ops.any(shared > _IGNORE_IOU * (own_area + true_area - shared), axis=-1)

    is_object = ops.cast(targets[..., _OBJECT] > 0, "float32")
    is_empty = ops.cast(ops.logical_and(ops.equal(targets[..., _OBJECT], 0), ops.logical_not(is_near)), "float32")
    placing = entropy(targets[..., _CENTRE], raw[..., :2]) + ops.abs(targets[..., _SIZE] - raw[..., 2:4])
    classes = ops.one_hot(ops.cast(targets[..., _CLASS], "int32"), raw.shape[-1] - 5, dtype="float32")
    total = (
        targets[..., _WEIGHT] * ops.sum(placing, -1)
        + (is_object + is_empty) * entropy(is_object, raw[..., 4])
        + is_object * ops.sum(entropy(classes, raw[..., 5:]), -1)
    )
    return ops.mean(ops.sum(total, axis=1))


class BoxTask:
    """Every label is complete, so nothing is guessed, and synthetic text has nothing to teach."""

    guesses = synthetic = False

    def __init__(self, info: ModelInfo, stage: Stage) -> None:
        self._info = info

    def base_scale(self, width: int, height: int) -> float:
        return fitting_scale(width, height, self._info.settings)

    def fitted(self, samples: Sequence[Sample]) -> ModelInfo:
        """The description with the data's class names, and anchors fitted to its boxes as the network sees them."""
        info = self._info
        labelled = [(sample, label) for sample in samples for label in sample.labels if not label.ignore]
        if not labelled:
            raise LabelError("there are no boxes to train on: give --data in the COCO or LabelMe format")
        for sample, label in labelled:
            if not label.category:
                raise LabelError(f"{sample.image}: a label has no class name; use the COCO or LabelMe format")
        classes = tuple(sorted({str(label.category) for _, label in labelled}))
        if info.anchors and set(classes) <= set(info.classes):
            return info
        some = labelled[:: len(labelled) // 1000 + 1]
        scales = [self.base_scale(*read_header(sample.image)[:2]) for sample, _ in some]
        sizes = (np.array([np.ptp(label.polygon, axis=0) for _, label in some]).T * scales).T.clip(2)
        anchors = fit_anchors(sizes, _ANCHORS_PER_STRIDE * len(STRIDES)).round(1)
        return replace(info, classes=classes, anchors=tuple(anchors.ravel().tolist()))

    def loss(self) -> Callable[[Any, Any], Any]:
        return yolo_loss

    def is_weak(self, labels: Sequence[Label]) -> bool:
        return False

    def guess(self, network: Network, image: Array, labels: Sequence[Label]) -> Guess:
        return Guess([], np.zeros((0, 3)))

    def prepare(self, labels: Sequence[Label], guess: Guess | None = None) -> PreparedBoxes:
        boxes = np.array([geometry.bounds(label.polygon) for label in labels]).reshape(-1, 4)
        classes = [-1 if label.ignore else self._info.classes.index(str(label.category)) for label in labels]
        return PreparedBoxes(
            geometry.box_to_quad(boxes), np.array(classes, int), np.reshape(self._info.anchors, (-1, 2))
        )

    def picture(self, crop: Array, targets: Array, output: Array) -> Array:
        wanted = crop.copy()
        draw_outlines(wanted, list(geometry.box_to_quad(targets[:_COMPARED, _TRUTH])), GREEN)
        size = crop.shape[1], crop.shape[0]
        found = decode_boxes(output, self._info, 1, *size)
        return np.hstack([wanted, overlay(crop, Detections(found.quads, found.scores, *size, found.labels))])
