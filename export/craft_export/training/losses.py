"""The losses of text models, in Keras ops."""

from collections.abc import Callable
from typing import Any

from keras import ops

_POSITIVE = 0.1
_NEGATIVES_PER_POSITIVE = 3
_NEGATIVE_FLOOR = 0.02  # share of the pixels, so that a batch without text still teaches
_HUBER_DELTA = 0.25  # the maps span 0..1, where the usual delta of 1 would be the squared error again
_RANKED = 8192

_ERRORS: dict[str, Callable[[Any], Any]] = {
    "squared": ops.square,
    "absolute": ops.abs,
    "huber": lambda gap: ops.where(
        ops.abs(gap) <= _HUBER_DELTA, ops.square(gap) / 2, _HUBER_DELTA * (ops.abs(gap) - _HUBER_DELTA / 2)
    ),
}


def craft_loss(kind: str = "squared") -> Callable[[Any, Any], Any]:
    """The loss of (B, H, W, 2) maps against (B, H, W, 3) region, affinity and confidence, with 1:3 hard negatives."""

    def loss(targets: Any, maps: Any) -> Any:
        # One row a map: element-wise ops on a last axis of two are slow on a CPU.
        wanted = ops.transpose(ops.reshape(targets, (-1, 3)))
        truth, confidence = wanted[:2], wanted[2:]
        errors = confidence * _ERRORS[kind](ops.transpose(ops.reshape(maps, (-1, 2))) - truth)
        is_positive = ops.cast(truth > _POSITIVE, errors.dtype)
        positives = is_positive * ops.cast(confidence > 0, errors.dtype)
        negative_errors = ops.stop_gradient(errors) * (1 - is_positive)
        share = ops.clip(_NEGATIVES_PER_POSITIVE * ops.mean(positives, 1, keepdims=True), _NEGATIVE_FLOOR, 1)
        cut_off = ops.maximum(_quantile_from_top(negative_errors, share), 1e-12)
        mined = positives + ops.cast(negative_errors >= cut_off, errors.dtype)
        return ops.sum(ops.sum(errors * mined, 1) / ops.maximum(ops.sum(mined, 1), 1))

    return loss


def bounded_loss(targets: Any, maps: Any) -> Any:
    """The weighted squared error of (B, H, W, C) maps against (B, 2, H, W, C) targets and weights.

    A target of exactly 0 or 1 is a bound: going past it costs nothing. Plain background then adds no error, so the
    hard negatives need no mining.
    """
    truth, weights = targets[:, 0], targets[:, 1]
    gaps = maps - truth
    is_past = ops.logical_or(
        ops.logical_and(ops.equal(truth, 0), gaps < 0), ops.logical_and(ops.equal(truth, 1), gaps > 0)
    )
    return ops.mean(ops.square(gaps) * ops.where(is_past, 0.0, weights))


def _quantile_from_top(rows: Any, share: Any) -> Any:
    """Sorting every pixel would cost more than a small network's whole step, so large maps rank an even sample."""
    count = ops.shape(rows)[1]
    stride = 2 * (count // (2 * _RANKED)) + 1  # odd, so that it does not follow the maps' columns
    ranked = ops.sort(rows[:, ::stride], axis=1)
    length = ops.cast(ops.shape(ranked)[1], share.dtype)
    place = ops.clip(length - ops.round(share * length), 0, length - 1)
    return ops.take_along_axis(ranked, ops.cast(place, "int32"), axis=1)
