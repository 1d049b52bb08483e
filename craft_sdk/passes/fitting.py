"""Fit any canvas to what an engine takes: padded to one of its sizes, or in tiles if it is too large."""

import math
from functools import partial

import numpy as np

from craft_sdk.engine import Engine
from craft_sdk.errors import UsageError
from craft_sdk.model_info import MAP_STRIDE, SIDE_MULTIPLE
from craft_sdk.passes import canvas
from craft_sdk.support.arrays import Array


def fitted_network(engine: Engine) -> canvas.Network:
    """The engine as a network that takes every canvas whose sides are multiples of 32."""
    return partial(_run_fitted, engine)  # unlike a closure, this can be pickled


def _run_fitted(engine: Engine, image: Array) -> Array:
    height, width = image.shape[:2]
    if engine.limit and (height > engine.limit[0] or width > engine.limit[1]):
        if engine.info.task != "text":
            raise UsageError(f"this model and provider take a canvas of at most {engine.limit[1]}x{engine.limit[0]}")
        maps = canvas.run_tiles(fitted_network(engine), image, 1, engine.limit)
        if maps.any():
            return maps
        # Blank tiles are not run, so only a run can tell how many maps this model has.
        channels = _run_fitted(engine, image[:SIDE_MULTIPLE, :SIDE_MULTIPLE]).shape[2]
        return np.zeros((*maps.shape[:2], channels), np.float32)
    roomy = [size for size in engine.sizes if size[0] >= height and size[1] >= width]
    output = engine.run(canvas.pad(image, min(roomy, key=math.prod, default=(height, width))))
    if engine.info.task != "text":
        return output
    return np.ascontiguousarray(output[: height // MAP_STRIDE, : width // MAP_STRIDE])
