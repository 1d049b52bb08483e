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

_MIN_AGREEMENT = 98
_MAX_IMAGES = 50


def check(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Images with text, or folders of them.")],
    model: options.Model = None,
    device_id: int = 0,
) -> None:
    """Compare every provider's results with the CPU's, and time each. Exits with 1 if one that loads disagrees."""
    images = [load_image(path) for path in list(find_images(paths))[:_MAX_IMAGES]]
    if not images:
        raise UsageError(f"found no images in {paths[0]}")
    baseline, disagrees = None, False
    for provider in PROVIDERS[1:]:
        try:
            detector = Detector(model or "lite-fp32", provider, device_id=device_id)  # the same file on each
            results, maps = (
                list(detector.detect_many(images)),
                detector.network(pad(images[0][:512, :512], (512, 512))),
            )
        except ProviderError as error:
            print(f"{provider:9} unavailable: {error}", flush=True)
            continue
        started = time.perf_counter()
        for image in images:
            detector.detect(image)
        singly = time.perf_counter()
        list(detector.detect_many(images))
        milliseconds = [1000 * span / len(images) for span in (singly - started, time.perf_counter() - singly)]
        baseline = baseline or (results, maps)
        agreed = agreement(baseline[0], results)
        disagrees |= agreed < _MIN_AGREEMENT
        print(
            f"{provider:9} {milliseconds[0]:.1f} ms an image, {milliseconds[1]:.1f} ms overlapped; {agreed:.1f}% of "
            f"detections agree; outputs differ by {abs(maps - baseline[1]).mean():.1e} on average",
            flush=True,
        )
    if disagrees:
        raise typer.Exit(SOME_FAILED)


app = command(check)
