"""For each task that a model file can name, the function from an image to its detections."""

from collections.abc import Callable

from craft_sdk.arrays import Array
from craft_sdk.boxes import find_boxes
from craft_sdk.canvas import Network
from craft_sdk.detections import Detections
from craft_sdk.errors import ModelError
from craft_sdk.model_info import ModelInfo
from craft_sdk.words.search import find_words

_FINDERS: dict[str, Callable[[Network, Array, ModelInfo, bool], Detections]] = {"text": find_words, "boxes": find_boxes}


def find(network: Network, image: Array, info: ModelInfo, single_pass: bool = False) -> Detections:
    """Detect in RGB pixels. `single_pass` keeps to one canvas, however large the image."""
    if info.task not in _FINDERS:
        raise ModelError(f"the model's task {info.task!r} needs a newer craft-sdk")
    return _FINDERS[info.task](network, image, info, single_pass)
