"""craft-check."""

import time
from pathlib import Path
from typing import Annotated

import typer

from craft_sdk.cli import SOME_FAILED, command, options
from craft_sdk.detector import Detector
from craft_sdk.engine import PROVIDERS
from craft_sdk.errors import ProviderError, UsageError
from craft_sdk.evaluation.scoring import agreement
from craft_sdk.inputs import load_image
from craft_sdk.inputs.finding import find_images
from craft_sdk.passes.canvas import pad
from craft_sdk.support.arrays import Array

_MIN_AGREEMENT = 98
_MAX_IMAGES = 50
_SIDE = 512


def check(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Images with text, or folders of them.")],
    model: options.Model = None,
    device_id: int = 0,
) -> None:
    """Compare every provider's results with the CPU's, and time each. Exits with 1 if one that loads disagrees."""
    images = [load_image(path) for path in list(find_images(paths))[:_MAX_IMAGES]]
    if not images:
        raise UsageError(f"found no images in {paths[0]}")
    canvas = pad(images[0][:_SIDE, :_SIDE], (_SIDE, _SIDE))
    exact, disagrees = Detector(model or "lite-fp32", "cpu"), False
    for provider in PROVIDERS[1:]:
        try:
            detector = exact if provider == "cpu" else Detector(model, provider, device_id=device_id)
            results, maps = list(detector.detect_many(images)), detector.network(canvas)
        except ProviderError as error:
            print(f"{provider:9} unavailable: {error}", flush=True)
            continue
        # Padding moves a few boxes, so the CPU is given the same canvases: what is left is the provider's arithmetic.
        exact.engine.sizes, exact.engine.limit = detector.engine.sizes, detector.engine.limit
        agreed = agreement(results if detector is exact else list(exact.detect_many(images)), results)
        disagrees |= agreed < _MIN_AGREEMENT
        singly, overlapped = _milliseconds(detector, images)
        print(
            f"{provider:9} {singly:.1f} ms an image, {overlapped:.1f} ms overlapped, in {detector.info.precision}; "
            f"{agreed:.1f}% of detections agree; outputs differ by {abs(maps - exact.network(canvas)).mean():.1e} "
            "on average",
            flush=True,
        )
    if disagrees:
        raise typer.Exit(SOME_FAILED)


def _milliseconds(detector: Detector, images: list[Array]) -> tuple[float, float]:
    """For each image: one at a time, and overlapped."""
    started = time.perf_counter()
    for image in images:
        detector.detect(image)
    middle = time.perf_counter()
    list(detector.detect_many(images))
    return 1000 * (middle - started) / len(images), 1000 * (time.perf_counter() - middle) / len(images)


app = command(check)
