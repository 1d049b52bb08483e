"""The built-in model against the fastest peer, each in its fastest set-up, taking turns in one run."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from common import DEV, HERE, PEERS, SETS, TITLES, publish_table, run_parts, verdict

from craft_sdk import Detector
from craft_sdk.evaluation.datasets import read_dataset
from craft_sdk.evaluation.measuring import evaluate, predict
from craft_sdk.support.concurrency import usable_cores

ROUNDS = 3
FILES = 100  # of each set; a smaller set is gone through more than once
OURS = "built-in, `detect_many`"
PEER = "PP-OCRv4 mobile on OpenVINO"
# The worker's kind and model, and whether the files are shared between a process for each core.
CONTENDERS = {
    OURS: ("ours_many", "", False),
    "built-in, one `detect` at a time": ("ours", "", False),
    "built-in in float32, `detect_many`": ("ours_many", "lite-fp32", False),
    f"{PEER}, a process a core": ("rapidocr_openvino", "1", True),
    f"{PEER}, one at a time": ("rapidocr_openvino", "-1", False),
    "RapidOCR as installed, one at a time": ("rapidocr", "", False),
}
TIMES_THE_PEER = {"icdar2015": 4, "totaltext": 2, "funsd": 2}
LEAST_HMEAN = {"icdar2015": 76.5, "totaltext": 75.2, "funsd": 88.3}


def milliseconds(kind: str, model: str, in_processes: bool, files: list[Path]) -> float:
    """For each file, from its path to its outlines. The clock starts once every process has warmed up."""
    count = usable_cores() if in_processes else 1
    command = [sys.executable if kind.startswith("ours") else PEERS, HERE / "worker.py", "--race", kind, model]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = [subprocess.Popen([*command, *files[index::count]], **pipes) for index in range(count)]
    for worker in workers:
        assert worker.stdout.readline() == "ready\n"
    started = time.time()
    for worker in workers:
        worker.stdin.close()
    # The mean, so that a process which drew larger images does not count as idle cores.
    finished = np.mean([json.loads(worker.stdout.read())["finished"] for worker in workers])
    assert not any(worker.wait() for worker in workers)
    return 1000 * (finished - started) / len(files)


def best_times(contenders: list[str]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each contender's milliseconds on each set, and how many times as fast the first is as the fastest peer."""
    images = [[sample.image for sample in read_dataset(DEV / name).samples] for name in SETS]
    files = [own * max(FILES // len(own), 1) for own in images]
    rounds = [[[milliseconds(*CONTENDERS[name], own) for own in files] for name in contenders] for _ in range(ROUNDS)]
    times = dict(zip(contenders, np.min(rounds, axis=0), strict=True))
    peers = [row for name, row in times.items() if not name.startswith("built-in")]
    return times, np.min(peers, axis=0) / times[contenders[0]]


def judge_ratios(ratios: np.ndarray) -> None:
    for name, ratio in zip(SETS, ratios, strict=True):
        verdict(f"{name}: times the fastest peer", ratio, at_least=TIMES_THE_PEER[name])


def lead() -> None:
    """Our fastest set-up against the peer's, and no more. It leaves the docs' table alone."""
    times, ratios = best_times([OURS, *(name for name in CONTENDERS if name.startswith(PEER))])
    for name, row in times.items():
        print(f"{name}: {row.round(1)} ms")
    judge_ratios(ratios)


def race() -> None:
    samples = {name: read_dataset(DEV / name).samples for name in SETS}
    times, ratios = best_times(list(CONTENDERS))
    scores = {}
    for precision, model in (("int8", None), ("float32", "lite-fp32")):
        detector = Detector(model, "cpu")
        scores[precision] = [evaluate(predict(detector, own)[0], own)["hmean"] for own in samples.values()]
    rows = [[name, *(f"{value:.1f} ms" for value in row)] for name, row in times.items()]
    rows.append(["**Times as fast as the fastest peer**", *(f"**{ratio:.1f}**" for ratio in ratios)])
    rows += [[f"H-mean of the built-in model in {name}", *(f"{h:.1f}" for h in row)] for name, row in scores.items()]
    publish_table("fastest.py", ["", *TITLES.values()], rows)
    judge_ratios(ratios)
    for name, score in zip(SETS, scores["int8"], strict=True):
        verdict(f"{name}: H-mean", round(score, 1), at_least=LEAST_HMEAN[name])


if __name__ == "__main__":
    if sys.argv[1:]:
        run_parts(race, lead)
    else:  # the race takes in the lead
        race()
