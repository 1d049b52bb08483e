"""H-mean against time for every model and peer. Writes the table and the plot in docs/.

`--no-lossy` leaves out the compressed and int8 exports, which take most of the time.
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from common import DATA, DEV, HERE, SETS, TRAIN, WORK, exported, official_weights, verdict, worker

from craft_export.weights.download import sha256_of
from craft_sdk.engine import BUILT_IN_MODEL
from craft_sdk.engine.built_in import default_model
from craft_sdk.evaluation.datasets import Sample, read_dataset
from craft_sdk.evaluation.measuring import evaluate
from craft_sdk.evaluation.predictions import read_predictions
from craft_sdk.evaluation.scoring import Predicted
from craft_sdk.support.arrays import Array

DOCS = HERE.parent / "docs"
TITLES = {"icdar2015": "ICDAR 2015", "totaltext": "Total-Text", "funsd": "FUNSD"}
TIMED_VGG, TIMED_QUICK = 3, 25  # images of each set
ROUNDS = 3
QUICK = ("built-in", "built-in, fp32", "RapidOCR")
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
        "built-in": ("ours", default_model("cpu").path),
        "built-in, fp32": ("ours", BUILT_IN_MODEL),
        "exact": ("ours_single_pass", exported("exact")),
        **{name: ("ours_single_pass", exported(name.replace(", ", "-"), *flags)) for name, flags in lossy.items()},
        "plain ONNX": ("plain", plain),
        "EasyOCR": ("easyocr", official_weights()),
        "RapidOCR": ("rapidocr", ""),
    }


def hmean(outlines: list[list[list[float]]], samples: list[Sample]) -> float:
    return evaluate([Predicted(list(map(np.array, own)), np.zeros(0), None) for own in outlines], samples)["hmean"]


def accuracy(name: str, kind: str, model: Path | str, dataset: str) -> float:
    samples = read_dataset(DEV / dataset).samples
    files = [sample.image for sample in samples]
    if kind.startswith("ours"):  # slow to score, so the boxes are kept for as long as the model file is the same
        kept = WORK / f"boxes-{dataset}-{sha256_of(Path(model))[:12]}.json"
        if name in QUICK or not kept.exists():
            kept.write_text(json.dumps(worker(kind, model, files)["outlines"]))
        return hmean(json.loads(kept.read_text()), samples)
    if name in QUICK:
        return hmean(worker(kind, model, files)["outlines"], samples)
    # Both others run the authors' weights and decoding, whose quads are on file.
    reference = read_predictions(DATA / "reference" / f"{dataset}.jsonl", samples, quads=True)
    return evaluate(reference, samples)["hmean"]


def seconds(name: str, kind: str, model: Path | str) -> Array:
    """From file to boxes: a row for each set, and a column for each timed image."""
    count, timed = TIMED_QUICK if name in QUICK else TIMED_VGG, []
    for dataset in SETS:
        files = [sample.image for sample in read_dataset(DEV / dataset).samples]
        timed += files[:: len(files) // count][:count]
    return np.reshape(worker(kind, model, timed)["seconds"], (len(SETS), count))


def measure(entries: dict[str, tuple[str, Path | str]]) -> dict[str, list[tuple[float, float]]]:
    """H-mean and milliseconds on each set. All take turns, so that a slow spell of the machine is nobody's time."""
    rounds = [{name: seconds(name, *how) for name, how in entries.items()} for _ in range(ROUNDS)]
    results = {}
    for name, how in entries.items():
        times = 1000 * np.min([times[name] for times in rounds], axis=0).mean(1)
        results[name] = [(accuracy(name, *how, dataset), time) for dataset, time in zip(SETS, times, strict=True)]
    return results


def publish(results: dict[str, list[tuple[float, float]]]) -> None:
    lines = [f"| Model | {' | '.join(TITLES.values())} |", "| --- | --- | --- | --- |"]
    lines += [f"| {name} | {' | '.join(f'{h:.1f} in {ms:.0f} ms' for h, ms in row)} |" for name, row in results.items()]
    print("\n".join(lines))
    page, marker = DOCS / "benchmarks.md", "<!-- compare.py -->"
    before, _, after = page.read_text().split(marker)
    page.write_text("\n".join([before + marker, *lines, marker + after]))

    figure, axes = plt.subplots(1, 3, figsize=(11, 3.8), sharey=True, layout="constrained")
    for index, (axis, title) in enumerate(zip(axes, TITLES.values(), strict=True)):
        for name, row in results.items():
            is_peer = name in ("plain ONNX", "EasyOCR", "RapidOCR")
            label = name + " (finds lines: not comparable)" * (name == "RapidOCR")
            axis.scatter(row[index][1], row[index][0], marker="x" if is_peer else "o", label=None if index else label)
        axis.set(title=title, xscale="log", xlabel="ms from file to boxes")
        axis.grid(alpha=0.3)
    axes[0].set_ylabel("word H-mean")
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(DOCS / "accuracy-against-time.png", dpi=100)


def compare() -> None:
    results = measure(contenders())
    publish(results)
    for index, (dataset, goal) in enumerate(zip(SETS, (75, 75, 85), strict=True)):
        score, time = ({name: row[index][part] for name, row in results.items()} for part in (0, 1))
        verdict(f"{dataset}: exact, times EasyOCR", time["EasyOCR"] / time["exact"], at_least=1.7)
        for name in sorted(ALLOWED_LOSS.keys() & results.keys()):
            verdict(f"{dataset}: {name}, times EasyOCR", time["EasyOCR"] / time[name], at_least=5)
            verdict(f"{dataset}: {name}, times plain ONNX", time["plain ONNX"] / time[name], at_least=3.4)
            verdict(f"{dataset}: {name}, points lost", score["exact"] - score[name], at_most=ALLOWED_LOSS[name])
        for name in ("built-in", "built-in, fp32"):
            verdict(f"{dataset}: {name}, times RapidOCR", time["RapidOCR"] / time[name], at_least=2)
            verdict(f"{dataset}: {name}, H-mean", score[name], at_least=goal)


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    compare()
