"""What the loader and the loop need to know about a kind of model."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from craft_export.networks.architectures import architecture_named
from craft_export.training.box_task import BoxTask
from craft_export.training.guesses import Guess
from craft_export.training.recipe import Stage
from craft_export.training.shape_task import ShapeTask
from craft_export.training.text_task import TextTask
from craft_sdk.evaluation.datasets import Label, Sample
from craft_sdk.model_info import ModelInfo
from craft_sdk.passes.canvas import Network
from craft_sdk.support.arrays import Array


class PreparedLabels(Protocol):
    """One image's labels, prepared once for many crops."""

    @property
    def anchors(self) -> Array:
        """(N, 3) x, y and height of the things to aim crops at, and to keep legible."""

    def targets(self, view: Array, size: int) -> Array:
        """What the loss needs, for the square crop that the 2x3 `view` maps the image onto."""


class Task(Protocol):
    guesses: bool
    synthetic: bool

    def __init__(self, info: ModelInfo, stage: Stage) -> None: ...
    def fitted(self, samples: Sequence[Sample]) -> ModelInfo:
        """The description of a new network, with whatever it takes from the data."""

    def base_scale(self, width: int, height: int) -> float:
        """The scale round which an image's crops vary."""

    def loss(self) -> Callable[[Any, Any], Any]: ...
    def is_weak(self, labels: Sequence[Label]) -> bool: ...
    def guess(self, network: Network, image: Array, labels: Sequence[Label]) -> Guess: ...
    def prepare(self, labels: Sequence[Label], guess: Guess | None = None) -> PreparedLabels: ...
    def picture(self, crop: Array, targets: Array, output: Array) -> Array: ...


_TASKS: dict[str, type[Task]] = {"maps": TextTask, "shapes": ShapeTask, "boxes": BoxTask}


def task_for(info: ModelInfo, stage: Stage) -> Task:
    return _TASKS[architecture_named(info.architecture).outputs](info, stage)
