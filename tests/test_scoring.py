import json
import shutil
import time

import numpy as np
import pytest
from common import DATA, DEV
from helpers import RECEIPT, needs_data, run
from PIL import Image

from craft_sdk import Detector, LabelError
from craft_sdk.evaluation import measuring
from craft_sdk.evaluation.datasets import Label, Sample, read_dataset
from craft_sdk.evaluation.deteval import score_deteval, score_deteval_rectangles
from craft_sdk.evaluation.matching import Tally
from craft_sdk.evaluation.predictions import read_predictions
from craft_sdk.evaluation.scoring import Predicted, average_precisions, score_iou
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
        ([(0, 10)], [(0, 10), (0, 10)], (0.8, 1.6)),
        ([(0, 10), (11, 30)], [(0, 12)], (1, 1)),
    ],
)
def test_deteval(truth, found, credit):
    tally = score_deteval(spans(*found), list(map(Label, spans(*truth))))
    assert (tally.recalled, tally.correct) == pytest.approx(credit)


def deteval_by_counting_pixels(truth, ignored, found):
    """The organisers' rules on full tables, with each rectangle as the set of its pixels."""
    words, boxes = (
        [{(x, y) for x in range(left, right + 1) for y in range(top, bottom + 1)} for left, top, right, bottom in group]
        for group in (truth, found)
    )
    shared = np.array([[len(word & box) for box in boxes] for word in words])
    recall, precision = shared / [[len(word)] for word in words], shared / list(map(len, boxes))
    free_words, free_boxes = ~ignored, ~(precision[ignored] > 0.4).any(0)
    totals, recalled, correct = (free_words.sum(), free_boxes.sum()), 0, 0
    per_word, per_box = (shared[:, free_boxes] > 0).sum(1), (shared[free_words] > 0).sum(0)
    good = (recall >= 0.8) & (precision >= 0.4)
    for i, j in np.argwhere(good & np.outer(free_words, free_boxes)):
        if good[i].sum() == good[:, j].sum() == per_word[i] == per_box[j] == 1:
            free_words[i] = free_boxes[j] = False
            recalled, correct = recalled + 1, correct + 1
    for i in np.flatnonzero(free_words):
        parts = free_boxes & (precision[i] >= 0.4)
        if round(recall[i, parts].sum(), 4) >= 0.8 and per_word[i] >= 2:
            free_words[i], free_boxes[parts], credit = False, False, 1 if parts.sum() == 1 else 0.8
            recalled, correct = recalled + credit, correct + credit * parts.sum()
    for j in np.flatnonzero(free_boxes):
        parts = free_words & (recall[:, j] >= 0.8)
        if round(precision[parts, j].sum(), 4) >= 0.4 and per_box[j] >= 2:
            free_words[parts] = False
            recalled, correct = recalled + parts.sum(), correct + 1
    return *totals, recalled, correct


@pytest.mark.parametrize("seed", range(10))
def test_deteval_on_rectangles_follows_the_organisers(seed):
    chance = np.random.default_rng(seed)
    for _ in range(30):
        corners = chance.integers(0, (40, 14), (6, 2))
        truth, ignored = np.hstack([corners, corners + chance.integers(3, (14, 7), (6, 2))]), chance.random(6) < 0.2
        found = np.vstack([chance.choice(truth, 5), [*truth[:2, :2].min(0), *truth[:2, 2:].max(0)]])
        found += chance.integers(-1, 2, found.shape)
        labels = [Label(quad, ignore=flag) for quad, flag in zip(box_to_quad(truth), ignored, strict=True)]
        tally = score_deteval_rectangles(list(box_to_quad(found + chance.uniform(-0.4, 0.4, found.shape))), labels)
        expected = deteval_by_counting_pixels(truth, ignored, found)
        assert (tally.labelled, tally.detected, tally.recalled, tally.correct) == pytest.approx(expected)


def test_deteval_scores_rectangles_only_where_every_label_is_one():
    diamond = np.float32([[5, 0], [10, 5], [5, 10], [0, 5]])  # half of its frame
    found, upright = Predicted([diamond], np.ones(1), None), Sample(None, [Label(*spans((0, 10)))])
    assert measuring.evaluate([found], [upright], "deteval")["recall"] == 100
    assert measuring.evaluate([found] * 2, [upright, Sample(None, [Label(diamond)])], "deteval")["recall"] == 50


@pytest.fixture
def paired(tmp_path):
    """Reads rows for a/1.png and b/1.png, and gives the right edge of each image's one word."""
    for shade, folder in enumerate("ab"):
        (tmp_path / folder).mkdir()
        Image.new("L", (200, 100), shade).save(tmp_path / folder / "1.png")

    def read(*rows, folders="ab", size=(200, 100)):
        lines = [
            {"source": source, "width": size[0], "height": size[1], "detections": [{"quad": quad.tolist()}]}
            for source, right in rows
            for quad in spans((0, right))
        ]
        (tmp_path / "rows.jsonl").write_text("\n".join(json.dumps(line, sort_keys=True) for line in lines))
        samples = [Sample(tmp_path / folder / "1.png", []) for folder in folders]
        return [found.outlines[0].max() for found in read_predictions(tmp_path / "rows.jsonl", samples)]

    return read


def test_each_image_gets_its_own_row(paired, tmp_path):
    assert paired(("b/1.png", 30), ("a/1.png", 20), ("a/1.png", 20)) == [20, 30]
    assert paired((r"D:\old\b\1.png", 30), (r"D:\old\a\1.png", 20)) == [20, 30]
    assert paired(("1.png", 30), folders="b") == [30]
    shutil.copytree(tmp_path / "b", tmp_path / "copy")
    assert paired(("copy/1.png", 30), folders="b") == [30]


@pytest.mark.parametrize(
    ("rows", "folders", "message"),
    [
        ([("a/1.png", 20)], "ab", "no row for .*b.1.png"),
        ([("a/1.png", 20)], "b", "no row for .*b.1.png"),
        ([("1.png", 20)], "ab", "one row, 1.png, for both"),
        ([("x/1.png", 20), ("y/1.png", 30)], "a", "could be for"),
        ([("a/1.png", 20), ("a/1.png", 30)], "a", "line 2: line 1 has other detections"),
    ],
)
def test_no_image_gets_anothers_row(paired, rows, folders, message):
    with pytest.raises(LabelError, match=message):
        paired(*rows, folders=folders)


def test_rows_at_another_resolution_are_scaled(paired):
    assert paired(("a/1.png", 60), folders="a", size=(400, 201)) == [30]
    with pytest.raises(LabelError, match=r"line 1: the row is for an image of \(100, 200\)"):
        paired(("a/1.png", 60), folders="a", size=(100, 200))


def test_rows_that_share_a_file_name_pair_in_linear_time(tmp_path):
    def seconds(count):
        rows = [{"source": f"old/{number}/1.png", "detections": []} for number in range(count)]
        (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        samples, started = (
            [Sample(tmp_path / str(number) / "1.png", []) for number in range(count)],
            time.process_time(),
        )
        read_predictions(tmp_path / "rows.jsonl", samples)
        return time.process_time() - started

    assert seconds(2000) < 25 * seconds(200)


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
    (tmp_path / "set").mkdir()
    for number in range(3):
        Image.open(RECEIPT).rotate(10 * number, fillcolor="white").save(tmp_path / "set" / f"{number}.png")
    run("craft-detect", tmp_path / "set", "--output", tmp_path / "set" / "labels.jsonl")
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
