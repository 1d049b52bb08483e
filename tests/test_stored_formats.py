"""Files written by earlier releases. Each folder holds tiny random networks, and the outputs that they gave then."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import SIGN

from craft_export.networks import describe
from craft_export.training.checkpoint import Checkpoint
from craft_export.training.guesses import Guess
from craft_export.training.loop import train
from craft_export.training.recipe import Recipe, Stage
from craft_export.weights.store import load_network
from craft_sdk import Detector

FORMAT_1 = Path(__file__).parent / "data" / "format1"


def assert_as_recorded(architecture, info, network):
    with np.load(FORMAT_1 / "outputs.npz") as recorded:
        found, expected = network(recorded["image"]), recorded[architecture]
    if info.task == "boxes":  # the rows of one class keep their order
        found, expected = (rows[np.argsort(rows[:, 0], kind="stable")] for rows in (found, expected))
    assert np.allclose(found, expected, atol=1e-3 * expected.std())
    assert (info.architecture, info.settings.text_threshold) == (architecture, 0.65)


@pytest.mark.parametrize("architecture", ["lite", "lite-yolo", "vgg16", "vgg16-bn"])
def test_keras_files(architecture):
    model = load_network(FORMAT_1 / f"{architecture}.keras")
    assert_as_recorded(architecture, describe(model), lambda image: np.asarray(model(image[None].astype("f4")))[0])


@pytest.mark.parametrize("architecture", ["lite", "lite-yolo"])
def test_onnx_files(architecture):
    detector = Detector(FORMAT_1 / f"{architecture}.onnx", "cpu")
    assert_as_recorded(architecture, detector.info, detector.engine.run)


def test_a_pickled_result():
    words, polygons = pickle.loads((FORMAT_1 / "detections.pickle").read_bytes())
    assert [len(outline) for outline in polygons].count(14) == 1
    assert all(np.allclose(now, then, atol=1e-3) for now, then in zip(words.polygons, polygons, strict=True))
    assert len(words.crops(SIGN)) == len(words.characters) == len(words.angles) == 5


def test_pseudo_labels_in_one_flat_array():
    guess = Guess.from_flat(np.float32([0.5, 0, 0.25, 1, np.nan, 1, 0, 1, np.nan, 7, 8, 9]))
    assert guess.to_json() == {"splits": [[[0, 0.25, 1], 0.5], [[0, 1], 1]], "mistakes": [[7, 8, 9]]}


def test_a_checkpoint_resumes(tmp_path):
    path = Path(shutil.copy(FORMAT_1 / "checkpoint.npz", tmp_path))
    before = Checkpoint.load(path)
    train(Recipe((Stage(steps=3, batch=1, crop=64),), width=0.01), tmp_path)
    after = Checkpoint.load(path)
    assert (before.optimiser[0], after.optimiser[0]) == (2, 3)
    assert 0 < max(abs(old - new).max() for old, new in zip(before.weights, after.weights, strict=True)) < 1e-4
