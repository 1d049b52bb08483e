"""Memory, planning and padding on the CUDA provider, with no GPU: python benchmarks/gpu_stub.py [MODEL [CANVAS_SIZE]]

The stub finds no text, so the canvases that a search asks for are recorded on the CPU, and then sent to the stub twice.
"""

import math
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
from common import DEV

from craft_sdk import Detector

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import stub_cuda

IMAGES = 60
CARD_GB = 4


def record(paths, canvas_size):
    """The sizes of each image's canvases. The built-in model's stand in for those of a slower one."""
    detector, sizes = Detector(provider="cpu", canvas_size=canvas_size), []
    for path in paths:
        with mock.patch.object(detector, "network", wraps=detector.network) as network:
            detector.detect(path)
        sizes.append([call.args[0].shape[:2] for call in network.call_args_list])
    return sizes


def replay(card, model, canvas_size, images):
    detector, padded = Detector(model, "cuda", canvas_size=canvas_size), []
    inner = detector.engine.run
    detector.engine.run = lambda canvas: padded.append(canvas.size // 3) or inner(canvas)

    def plans_for(sizes):
        before = card.plans
        for size in sizes:
            detector.network(np.zeros((*size, 3), np.uint8))
        return card.plans - before

    with ThreadPoolExecutor(detector.engine.workers) as pool:
        list(pool.map(plans_for, images))
    growth = sum(padded) / sum(math.prod(size) for sizes in images for size in sizes)
    planned = np.count_nonzero(list(map(plans_for, images)))
    return (
        f"{planned} of {len(images)} images plan on their second round; padding makes {growth:.2f}x the pixels; "
        f"{card.peak / stub_cuda.GB:.2f} GB at most, {card.most_running} runs at once, "
        f"{card.refusals} failed allocations"
    )


if __name__ == "__main__":
    model, canvas_size = (sys.argv[1] if sys.argv[1:] else None), (int(sys.argv[2]) if sys.argv[2:] else None)
    if reason := stub_cuda.obstacle():
        sys.exit(reason)
    with tempfile.TemporaryDirectory() as folder:
        stub = stub_cuda.build(Path(folder))
        for name in ("icdar2015", "totaltext", "funsd"):
            images = record(sorted((DEV / name / "images").iterdir())[:IMAGES], canvas_size)
            card = {"memory": CARD_GB * stub_cuda.GB, "run_microseconds": 5000}
            print(f"{name}: {stub_cuda.run(stub, replay, model, canvas_size, images, **card)}", flush=True)
