"""H-mean against time for the exports of the official weights, and for their peers.

It writes the table and the plot in docs/. `--no-lossy` leaves out the compressed and int8 exports, which take most
of the time.
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from common import (
    DATA,
    DEV,
    DOCS,
    SETS,
    TITLES,
    TRAIN,
    WORK,
    exported,
    official_weights,
    publish_table,
    verdict,
    worker,
)

from craft_export.weights.download import sha256_of
from craft_sdk.evaluation.datasets import Sample, read_dataset
from craft_sdk.evaluation.measuring import evaluate
from craft_sdk.evaluation.predictions import read_predictions
from craft_sdk.evaluation.scoring import Predicted
from craft_sdk.support.arrays import Array

TIMED = 3  # images of each set
ROUNDS = 3
INT8 = "--precision", "int8", "--calibration", TRAIN
LOSSY = {
    "compressed, calibrated": ("--compress", "--calibration", TRAIN),
    "compressed": ("--compress",),
    "int8, calibrated": INT8,
    "compressed, int8, calibrated": ("--compress", *INT8),
}
ALLOWED_LOSS = {"compressed, calibrated": 1, "compressed": 2}


def contenders() -> dict[str, tuple[str, Path | str]]:
    plain = WORK / "plain.onnx"
    if not plain.exists():
        worker("export_plain", official_weights(), [plain])
    lossy = {} if "--no-lossy" in sys.argv else LOSSY
    return {
        "exact": ("ours_single_pass", exported("exact")),
        **{name: ("ours_single_pass", exported(name.replace(", ", "-"), *flags)) for name, flags in lossy.items()},
        "plain ONNX": ("plain", plain),
        "EasyOCR": ("easyocr", official_weights()),
    }


def hmean(outlines: list[list[list[float]]], samples: list[Sample]) -> float:
    return evaluate([Predicted(list(map(np.array, own)), np.zeros(0), None) for own in outlines], samples)["hmean"]


def accuracy(kind: str, model: Path | str, dataset: str) -> float:
    samples = read_dataset(DEV / dataset).samples
    files = [sample.image for sample in samples]
    if kind.startswith("ours"):  # slow to score, so the boxes are kept for as long as the model file is the same
        kept = WORK / f"boxes-{dataset}-{sha256_of(Path(model))[:12]}.json"
        if not kept.exists():
            kept.write_text(json.dumps(worker(kind, model, files)["outlines"]))
        return hmean(json.loads(kept.read_text()), samples)
    # Both others run the authors' weights and decoding, whose quads are on file.
    reference = read_predictions(DATA / "reference" / f"{dataset}.jsonl", samples, quads=True)
    return evaluate(reference, samples)["hmean"]


def seconds(kind: str, model: Path | str) -> Array:
    """From file to boxes: a row for each set, and a column for each timed image."""
    timed = []
    for dataset in SETS:
        files = [sample.image for sample in read_dataset(DEV / dataset).samples]
        timed += files[:: len(files) // TIMED][:TIMED]
    return np.reshape(worker(kind, model, timed)["seconds"], (len(SETS), TIMED))


def measure(entries: dict[str, tuple[str, Path | str]]) -> dict[str, list[tuple[float, float]]]:
    """H-mean and milliseconds on each set. All take turns, so that a slow spell of the machine is nobody's time."""
    rounds = [{name: seconds(*how) for name, how in entries.items()} for _ in range(ROUNDS)]
    results = {}
    for name, how in entries.items():
        times = 1000 * np.min([times[name] for times in rounds], axis=0).mean(1)
        results[name] = [(accuracy(*how, dataset), time) for dataset, time in zip(SETS, times, strict=True)]
    return results


def publish(results: dict[str, list[tuple[float, float]]]) -> None:
    rows = [[name, *(f"{score:.1f} in {time:.0f} ms" for score, time in row)] for name, row in results.items()]
    publish_table("compare.py", ["Model", *TITLES.values()], rows)

    figure, axes = plt.subplots(1, 3, figsize=(11, 3.8), sharey=True, layout="constrained")
    for index, (axis, title) in enumerate(zip(axes, TITLES.values(), strict=True)):
        for name, row in results.items():
            is_peer = name in ("plain ONNX", "EasyOCR")
            axis.scatter(row[index][1], row[index][0], marker="x" if is_peer else "o", label=None if index else name)
        axis.set(title=title, xscale="log", xlabel="ms from file to boxes")
        axis.grid(alpha=0.3)
    axes[0].set_ylabel("word H-mean")
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(DOCS / "accuracy-against-time.png", dpi=100)


def compare() -> None:
    results = measure(contenders())
    publish(results)
    for index, dataset in enumerate(SETS):
        score, time = ({name: row[index][part] for name, row in results.items()} for part in (0, 1))
        verdict(f"{dataset}: exact, times EasyOCR", time["EasyOCR"] / time["exact"], at_least=1.7)
        for name in sorted(ALLOWED_LOSS.keys() & results.keys()):
            verdict(f"{dataset}: {name}, times EasyOCR", time["EasyOCR"] / time[name], at_least=5)
            verdict(f"{dataset}: {name}, times plain ONNX", time["plain ONNX"] / time[name], at_least=3.4)
            verdict(f"{dataset}: {name}, points lost", score["exact"] - score[name], at_most=ALLOWED_LOSS[name])


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    compare()
