"""That training trains: the loader's speed, overfitting, weak supervision, and fine-tuning."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from common import DATA, DEV, SETS, TRAIN, WORK, official_weights, run_parts, script, verdict

from craft_sdk.evaluation.datasets import read_dataset
from craft_sdk.inputs import load_image
from craft_sdk.support.arrays import rounded
from craft_sdk.writers.pictures import save_image


def train(name: str, *options: str | Path, **settings: object) -> list[dict[str, float]]:
    """Run craft-train afresh, and return its log."""
    shutil.rmtree(WORK / name, ignore_errors=True)
    flags = [f"--set={key}={value}" for key, value in settings.items()]
    subprocess.run([script("craft-train"), *options, "--output", WORK / name, *flags], check=True)
    return [json.loads(line) for line in (WORK / name / "log.jsonl").read_text().splitlines()]


def dev_hmean(weights: Path, dataset: Path) -> float:
    """In int8, as the built-in model runs."""
    model, precision = weights.with_suffix(".onnx"), ("--precision", "int8", "--calibration", TRAIN)
    subprocess.run([script("craft-export"), "--weights", weights, "--output", model, *precision], check=True)
    return hmean(model, dataset)


def hmean(model: Path | None, dataset: Path) -> float:
    scores = subprocess.check_output([script("craft-eval"), dataset, "--json", *(["--model", model] if model else [])])
    return float(json.loads(scores)["hmean"])


def loader() -> None:
    from craft_export.training.corpus import Corpus
    from craft_export.training.loader import Loader
    from craft_export.training.recipe import Recipe, Stage
    from craft_export.training.text_task import TextTask
    from craft_sdk.model_info import ModelInfo

    cv2.setNumThreads(1)
    stage = Stage(crop=256, batch=20)
    recipe = Recipe((stage,), data=(str(TRAIN / "icdar2015"),))
    corpus = Corpus(recipe)
    source = Loader(corpus, TextTask(ModelInfo("lite"), stage), recipe, stage, {})
    for sample in corpus.samples:  # each is decoded once a run
        corpus.pixels(sample)
    for step in range(20):
        source.batch(step)
    started = time.process_time()
    for step in range(20, 170):
        source.batch(step)
    verdict("crops a second on one core, synthesis included", 3000 / (time.process_time() - started), at_least=300)


def overfit() -> None:
    folder, rows, size = WORK / "crops", [], 96
    for sample in read_dataset(TRAIN / "icdar2015").samples:
        words = [
            label.polygon for label in sample.labels if not label.ignore and min(np.ptp(label.polygon, axis=0)) > 17
        ]
        if len(rows) == 4 or not words:
            continue
        left, top = (words[0].mean(0) - size / 2).clip(0, (1280 - size, 720 - size)).astype(int)
        if sum(abs(word - (left, top) - size / 2).max() < size / 2 - 6 for word in words) >= 2:
            save_image(folder / f"{len(rows)}.png", load_image(sample.image)[top : top + size, left : left + size])
            shifted = [(label.polygon - (left, top), label.text) for label in sample.labels]
            items = [
                {"polygon": rounded(points), "text": text if points.min() >= 0 and points.max() <= size else "###"}
                for points, text in shifted
            ]
            rows.append(json.dumps({"source": f"{len(rows)}.png", "detections": items}))
    (folder / "labels.jsonl").write_text("\n".join(rows))
    for architecture in ("vgg16-bn", "vgg16"):
        log = train(
            f"overfit-{architecture}", "--architecture", architecture, "--data", folder, "--validation", folder,
            steps=300, batch=4, crop=size, synthetic="false", pseudo_labels="even", scale=[1, 1], rotation=0, degrade=0,
            validate_every=300, warmup=20, learning_rate=5e-4, schedule="cooldown", settings="{mag_ratio=1}",
            precision="mixed_bfloat16",
        )  # fmt: skip
        verdict(f"{architecture}: H-mean on its four training crops", log[-1]["hmean"], at_least=90)


def weak_supervision() -> None:
    """A short synthetic stage of `lite`, then as long again with ICDAR 2015's word labels."""
    quick = {
        "optimiser": "muon",
        "learning_rate": 1.5e-3,
        "schedule": "cooldown",
        "batch": 12,
        "crop": 256,
        "steps": 700,
    }
    quick |= {"precision": "mixed_bfloat16", "validate_every": 700}
    train("synthetic", "--architecture", "lite", **quick)
    before = dev_hmean(WORK / "synthetic" / "last.keras", DEV / "icdar2015")
    data = "--weights", WORK / "synthetic" / "last.keras", "--data", TRAIN / "icdar2015"
    train("weak", *data, **quick, weak_share=0.75, holdout=0.02)
    after = dev_hmean(WORK / "weak" / "last.keras", DEV / "icdar2015")
    verdict(f"points gained on ICDAR 2015 from word labels ({before:.1f} to {after:.1f})", after - before, at_least=15)


def fine_tuning() -> None:
    """`lite` on 30 real forms, with every setting at its default. The scores are of the last weights, not the best."""
    data = "--weights", "lite", "--data", DATA / "data" / "finetune" / "funsd"
    before = {name: hmean(None, DEV / name) for name in SETS}
    train("forms-100", *data, steps=100)
    after = dev_hmean(WORK / "forms-100" / "last.keras", DEV / "funsd")
    verdict(f"points gained on forms in 100 steps (to {after:.1f})", after - before["funsd"], at_least=0)
    started = time.perf_counter()
    train("forms", *data)
    verdict("minutes for the default steps", (time.perf_counter() - started) / 60, at_most=15)
    for name in SETS:
        after = dev_hmean(WORK / "forms" / "last.keras", DEV / name)
        least = 2 if name == "funsd" else -5
        verdict(f"points gained on {name} ({before[name]:.1f} to {after:.1f})", after - before[name], at_least=least)


def official_fine_tuning() -> None:
    """The official weights on ICDAR 2015's training photos. The scores are on the run's 100 held-out photos."""
    for steps in (50, 300):
        log = train(f"official-{steps}", "--weights", official_weights(), "--data", TRAIN / "icdar2015", steps=steps)
        before, after = log[0]["hmean"], log[-1]["hmean"]
        verdict(f"points gained in {steps} steps ({before:.1f} to {after:.1f})", after - before, at_least=0)


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    run_parts(loader, overfit, weak_supervision, fine_tuning, official_fine_tuning)
