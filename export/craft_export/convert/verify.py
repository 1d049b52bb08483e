"""Check an exported file before it is kept."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import keras
import numpy as np

from craft_export.synth import Synthesiser
from craft_sdk.engine import Engine
from craft_sdk.errors import ModelError
from craft_sdk.evaluation.scoring import agreement
from craft_sdk.passes.finders import find
from craft_sdk.support.arrays import Array

_TOLERANCE = {"fp32": 1e-3, "fp16": 3e-2}


@dataclass(frozen=True)
class Comparison:
    """A lossy model against the exact one. `agreement` is the H-mean of one's detections against the other's."""

    agreement: float
    detections: int
    speed_up: float


def check_against_keras(engine: Engine, model: keras.Model) -> float:
    """The largest difference of the outputs on two sizes of image, relative where a value is above 1."""
    synthesiser = Synthesiser(("scene", "document"), 256)
    worst = 0.0
    for image in (synthesiser[0][0][64:192, :224], synthesiser[1][0][:160, 32:128]):
        expected, found = np.asarray(model(image[None].astype(np.float32), training=False))[0], engine.run(image)
        if expected.shape != found.shape:
            raise ModelError(f"the ONNX model gives shape {found.shape}, where Keras gives {expected.shape}")
        size = np.maximum(abs(expected).max(axis=-1, keepdims=True), 1)
        worst = float(np.max([worst, (abs(found - expected) / size).max()]))
    if not worst <= (limit := _TOLERANCE[engine.info.precision]):
        raise ModelError(f"the ONNX model differs from Keras by {worst:.2g}, over {limit:g}; nothing was written")
    return worst


def compare(exact: Engine, lossy: Engine, images: Sequence[Array]) -> Comparison:
    results, seconds = [], []
    for engine in (exact, lossy):
        info = engine.info
        engine.run(images[0])
        started = time.perf_counter()
        outputs = [engine.run(image) for image in images]
        seconds.append(time.perf_counter() - started)
        unscaled = replace(info, settings=info.settings.overridden(mag_ratio=1, canvas_size=len(images[0])))
        pairs = zip(images, outputs, strict=True)
        results.append([find(lambda _, output=output: output, image, unscaled, True) for image, output in pairs])  # type: ignore[misc]
    return Comparison(agreement(*results), sum(map(len, results[0])), seconds[0] / seconds[1])
