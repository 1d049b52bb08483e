"""Optimisers and their schedules."""

from dataclasses import replace
from typing import Any

import keras
from keras import ops

from craft_export.training.recipe import Stage


class Schedule(keras.optimizers.schedules.LearningRateSchedule):
    """A linear warm-up; then times 0.8 at intervals ("step"), or flat with a straight fall to zero ("cooldown")."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage

    def __call__(self, step: Any) -> Any:
        stage, step = self._stage, ops.cast(step, "float32")
        if stage.schedule == "step":
            decay = ops.power(0.8, ops.floor(step / stage.decay_every))
        else:
            decay = ops.clip((1 - step / stage.steps) / stage.cooldown_share, 0, 1)
        return stage.learning_rate * decay * ops.minimum(1.0, (step + 1) / max(stage.warmup, 1))


class ConvMuon(keras.optimizers.Muon):
    """Keras' Muon leaves convolutions to Adam. This one treats each wide kernel as an (inputs, outputs) matrix."""

    @property
    def _matrix_dtype(self) -> str:
        return "bfloat16" if keras.config.dtype_policy().compute_dtype == "bfloat16" else "float32"

    def _should_use_adamw(self, variable: Any) -> bool:
        return len(variable.shape) != 4 or min(variable.shape[2:]) < 16

    def _muon_update_step(self, gradient: Any, variable: Any, rate: Any, momentum: Any) -> None:
        self.assign(momentum, gradient + self.momentum * momentum)
        matrix = ops.reshape(gradient + self.momentum * momentum, (-1, variable.shape[-1]))
        matrix = ops.cast(matrix / (ops.norm(matrix) + 1e-12), self._matrix_dtype)
        update = self.lr_adjust(
            rate * ops.cast(self.zeropower_via_newtonschulz5(matrix, self.ns_steps), variable.dtype)
        )
        self.assign_sub(variable, ops.reshape(update, variable.shape))


def build_optimiser(stage: Stage, has_frozen_norms: bool) -> keras.Optimizer:
    # With no live batch norm to absorb them, Adam's steps shift a deep network's output much further.
    stage = replace(stage, learning_rate=stage.learning_rate or (1e-5 if has_frozen_norms else 1e-4))
    if stage.optimiser == "muon":
        return ConvMuon(Schedule(stage), weight_decay=stage.weight_decay, adam_weight_decay=None, momentum=0.9)
    return keras.optimizers.Adam(Schedule(stage), weight_decay=stage.weight_decay or None)
