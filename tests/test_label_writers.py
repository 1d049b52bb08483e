"""Our label files, in the hands of other tools."""

import json
import os
import shutil

import pytest
from helpers import RECEIPT, run

from craft_sdk.evaluation.datasets import read_dataset

WORDS = 13


@pytest.fixture
def images(tmp_path):
    (tmp_path / "images" / "scans").mkdir(parents=True)
    shutil.copy(RECEIPT, tmp_path / "images" / "scans" / "a.png")
    return tmp_path / "images"


def write(images, kind, output, *options, status=0):
    return run("craft-detect", images, "--format", kind, "--output", output, *options, status=status)


@pytest.mark.parametrize(
    ("output", "file_name"),
    [
        ("labels.json", "images/scans/a.png"),
        ("out/labels.json", "a.png"),
        ("annotations/instances_default.json", "scans/a.png"),
        ("annotations/instances_scans.json", "a.png"),
    ],
)
def test_coco_names_never_climb_and_still_lead_to_the_images(images, tmp_path, output, file_name):
    write(images, "coco", tmp_path / output)
    assert [image["file_name"] for image in json.loads((tmp_path / output).read_text())["images"]] == [file_name]
    (sample,) = read_dataset(tmp_path / output).samples
    assert (sample.image, len(sample.labels)) == (images / "scans" / "a.png", WORDS)


def test_pycocotools_reads_and_scores_our_coco(images, tmp_path):
    pytest.importorskip("pycocotools")
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    write(images, "coco", tmp_path / "labels.json")
    coco = COCO(tmp_path / "labels.json")
    coco.info()
    scoring = COCOeval(coco, coco.loadRes([dict(item) for item in coco.anns.values()]), "bbox")
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    assert (len(coco.anns), scoring.stats[0]) == (WORDS, pytest.approx(1))


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names")
@pytest.mark.parametrize("name", ["a\nb.png", "a\tb.png", "a\rb.png"])
def test_a_name_that_would_break_a_paddle_line_is_refused(images, tmp_path, name):
    shutil.copy(RECEIPT, images / name)
    assert repr(f"images/{name}") in write(images, "paddle", tmp_path / "Label.txt", status=2).stderr
    assert not (tmp_path / "Label.txt").exists()
    write(images, "coco", tmp_path / "labels.json")
    assert images / name in [sample.image for sample in read_dataset(tmp_path / "labels.json").samples]
