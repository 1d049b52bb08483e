"""For each task that a model file can name, the function from an image to its detections."""

from collections.abc import Callable

from craft_sdk.decoding.boxes import decode_boxes
from craft_sdk.detections import Detections
from craft_sdk.errors import ModelError
from craft_sdk.model_info import ModelInfo
from craft_sdk.passes import canvas
from craft_sdk.passes.canvas import Network
from craft_sdk.passes.search import find_words
from craft_sdk.support.arrays import Array


def find_boxes(network: Network, image: Array, info: ModelInfo, single_pass: bool = True) -> Detections:
    """One pass, always: an object may be as large as its page."""
    height, width = image.shape[:2]
    scale = canvas.fitting_scale(width, height, info.settings)
    boxes = decode_boxes(network(canvas.pad(canvas.rescale(image, scale))), info, scale, width, height)
    return Detections(boxes.quads, boxes.scores, width, height, boxes.labels)


_FINDERS: dict[str, Callable[[Network, Array, ModelInfo, bool], Detections]] = {"text": find_words, "boxes": find_boxes}


def find(network: Network, image: Array, info: ModelInfo, single_pass: bool = False) -> Detections:
    """Detect in RGB pixels. `single_pass` keeps to one canvas, however large the image."""
    if info.task not in _FINDERS:
        raise ModelError(f"the model's task {info.task!r} needs a newer craft-sdk")
    return _FINDERS[info.task](network, image, info, single_pass)
