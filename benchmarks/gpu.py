"""Times and scores on a real GPU, beside the same machine's CPU: python benchmarks/gpu.py [PROVIDER...]"""

import sys
import time
from functools import partial
from pathlib import Path

from common import DEV, MODEL, TITLES, best_time

from craft_sdk import Detector
from craft_sdk.evaluation.datasets import read_dataset
from craft_sdk.evaluation.measuring import evaluate, predict


def singly(detector: Detector, files: list[Path]) -> None:
    for file in files:
        detector.detect(file)


def overlapped(detector: Detector, files: list[Path]) -> None:
    list(detector.detect_many(files))


def measure(provider: str) -> None:
    started = time.perf_counter()
    detector = Detector(MODEL, provider)
    print(f"{provider}, in {detector.info.precision}: loads in {time.perf_counter() - started:.1f} s", flush=True)
    for name, title in TITLES.items():
        samples = read_dataset(DEV / name).samples
        hmean = evaluate(predict(detector, samples)[0], samples)["hmean"]
        files = [sample.image for sample in samples]
        one, many = (1000 * best_time(partial(run, detector, files), 2) / len(files) for run in (singly, overlapped))
        print(
            f"  {title}, {len(files)} files: H-mean {hmean:.1f}; {one:.1f} ms one at a time, {many:.1f} ms overlapped",
            flush=True,
        )


if __name__ == "__main__":
    for provider in sys.argv[1:] or ("cuda", "cpu"):
        measure(provider)
