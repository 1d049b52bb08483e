"""The shapes that each GPU provider is given."""

import math
from dataclasses import dataclass

from craft_sdk.engine.model_file import ModelFile, Size
from craft_sdk.model_info import SIDE_MULTIPLE

MAX_BATCH = 4
_BATCH_PIXELS = 1280 * 1280  # a run this large keeps a GPU busy, so a larger batch would only take memory
_LEAST_SIDE = 1280  # of a search's windows, whatever the model's own canvas
_LONGEST_PADDED_SIDE = 2560  # a larger canvas_size means "never shrink", and says little of the sizes to come

# The CUDA provider keeps the plans of 8 shapes: here, a table's 7 sizes and a batch of its first. A size is a height
# and a width, as shares of the longest side. They suit photos and forms: benchmarks/gpu_stub.py measures how well.
_FOR_WINDOWS = (0.12, 0.14), (0.24, 0.26), (0.32, 0.5), (0.5, 0.36), (0.44, 0.8), (0.88, 0.68), (1, 1)
_FOR_WHOLE_IMAGES = (0.225, 0.275), (0.4, 0.325), (0.3, 0.5), (0.5, 0.625), (0.575, 1), (1, 0.775), (1, 1)


@dataclass(frozen=True)
class Shapes:
    """`sizes` and `limit` are as `Engine`'s. With `sizes`, only the first of them is ever batched."""

    sizes: tuple[Size, ...]
    limit: Size | None
    takes_batches: bool

    def batch(self, size: Size) -> int:
        """How many canvases of a size make a batch. They run either that many at a time, or singly."""
        if not self.takes_batches or (self.sizes and size != self.sizes[0]):
            return 1
        return min(max(_BATCH_PIXELS // math.prod(size), 1), MAX_BATCH)


def choose_shapes(model: ModelFile, provider: str, canvas_size: int | None) -> Shapes:
    """They follow from the settings alone, so an image's padding, and so its words, never depend on other images."""
    # TensorRT sets aside the memory of its largest shape, which a batch would multiply.
    takes_batches = model.takes_batches and provider != "tensorrt"
    if model.fixed_size:
        return Shapes((model.fixed_size,), model.fixed_size, takes_batches)
    if provider == "webgpu":
        return Shapes((), None, takes_batches)
    own = model.info.settings.canvas_size
    longest = _whole_side(canvas_size or (max(own, _LEAST_SIDE) if model.info.task == "text" else own))
    side = min(longest, _LONGEST_PADDED_SIDE)
    shares = _FOR_WINDOWS if model.info.task == "text" and not canvas_size else _FOR_WHOLE_IMAGES
    sizes = dict.fromkeys((_whole_side(down * side), _whole_side(across * side)) for down, across in shares)
    return Shapes(tuple(sizes) if provider == "cuda" else (), (longest, longest), takes_batches)


def _whole_side(pixels: float) -> int:
    return -(-round(pixels) // SIDE_MULTIPLE) * SIDE_MULTIPLE
