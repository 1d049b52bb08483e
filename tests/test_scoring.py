import json

import numpy as np
import pytest
from common import DATA, DEV
from helpers import needs_data, run

from craft_sdk import Detector
from craft_sdk.evaluation import measuring
from craft_sdk.evaluation.datasets import Label, read_dataset
from craft_sdk.evaluation.scoring import Predicted, Tally, average_precisions, score_deteval, score_iou
from craft_sdk.support.geometry import box_to_quad


def spans(*pairs):
    return [box_to_quad(np.float32([left, 0, right, 10])) for left, right in pairs]


def test_iou_protocol():
    labels = [*map(Label, spans((0, 10), (20, 30))), Label(*spans((40, 60)), ignore=True)]
    tally = score_iou(spans((0, 9), (0, 10), (20, 24), (42, 45)), labels)
    assert tally == Tally(labelled=2, detected=3, recalled=1, correct=1)
    assert tally.hmean == pytest.approx(40)


@pytest.mark.parametrize(
    ("truth", "found", "credit"),
    [
        ([(0, 10)], [(0, 20)], (1, 1)),
        ([(0, 10)], [(0, 7)], (0, 0)),
        ([(0, 20)], [(0, 9), (10, 20)], (0.8, 1.6)),
        ([(0, 10), (12, 22)], [(0, 22)], (2, 1)),
    ],
)
def test_deteval(truth, found, credit):
    tally = score_deteval(spans(*found), list(map(Label, spans(*truth))))
    assert (tally.recalled, tally.correct) == pytest.approx(credit)


def test_average_precision():
    labels = [Label(quad, category="a") for quad in spans((0, 10), (20, 30), (40, 50))]
    found = Predicted(spans((0, 10), (70, 80), (20, 30), (40, 50)), np.array([0.9, 0.8, 0.7, 0.6]), np.array([*"aaab"]))
    assert average_precisions([(found, labels)]) == {"a": pytest.approx(100 * (1 + 2 / 3) / 3)}


@needs_data
@pytest.mark.parametrize(
    ("name", "quads", "polygons"),
    [
        ("icdar2015", (86.3, 82.5, 84.4), 84.1),
        ("totaltext", (77.6, 80.0, 78.8), 80.0),
        ("funsd", (90.0, 83.3, 86.5), 86.2),
    ],
)
def test_the_reference_scores_as_published(name, quads, polygons):
    command = "craft-eval", DEV / name, "--predictions", DATA / "reference" / f"{name}.jsonl", "--json"
    scores = json.loads(run(*command, "--quads").stdout)
    assert [scores[key] for key in ("precision", "recall", "hmean")] == pytest.approx(quads, abs=0.1)
    assert json.loads(run(*command).stdout)["hmean"] == pytest.approx(polygons, abs=0.1)


def test_search_runs_the_network_once_and_its_answer_holds(tmp_path, monkeypatch):
    run("craft-synth", "--output", tmp_path / "set", "--count", 3, "--size", 256)
    samples, detector, calls = read_dataset(tmp_path / "set").samples, Detector(mag_ratio=1), []
    inner = detector.engine.run
    monkeypatch.setattr(detector.engine, "run", lambda image: calls.append(1) or inner(image))
    _, best = measuring.predict(detector, samples, search="iou")
    assert len(calls) == 3
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in best.items() if name != "hmean"]
    result = run(
        "craft-eval", tmp_path / "set", "--json", "--mag-ratio=1", *flags, "--draw", tmp_path / "worst", "--worst", 2
    )
    assert json.loads(result.stdout)["hmean"] == pytest.approx(best["hmean"])
    assert len(list((tmp_path / "worst").iterdir())) == 2
