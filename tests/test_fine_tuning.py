import shutil
from dataclasses import replace

import numpy as np
import pages
import pytest
from helpers import rows_of, run
from PIL import Image
from test_stored_formats import FORMAT_1

from craft_export.training.corrections import wrong_places
from craft_export.training.recipe import Recipe, Stage
from craft_export.training.resuming import default_recipe
from craft_export.training.tasks import task_for
from craft_export.training.validation import validate
from craft_export.weights.store import describe_weights
from craft_sdk import UsageError
from craft_sdk.evaluation.datasets import Dataset, Label, Sample
from craft_sdk.model_info import ModelInfo, Settings
from craft_sdk.support.geometry import box_to_quad

SAME = np.eye(2, 3)


def word(left, top, text="word", ignore=False):
    return Label(box_to_quad(np.float32([left, top, left + 16 * len(text), top + 24])), text, ignore)


def ideal_maps(task, labels):
    targets = task.prepare(labels).targets(SAME, 256)
    return np.ascontiguousarray(targets[0] if targets.ndim == 4 else targets[..., :2])


@pytest.mark.parametrize("architecture", ["lite", "lite2", "vgg16-bn"])
def test_only_mistakes_are_corrected(architecture):
    task = task_for(ModelInfo(architecture), Stage(pseudo_labels="even"))
    right, missed, false, excused, cut = word(20, 20), word(20, 100), word(150, 100), word(20, 180), word(220, 180)
    maps = 0.95 * ideal_maps(task, [right, false, excused, cut])
    labels = [right, missed, replace(excused, ignore=True), cut]
    is_wrong = wrong_places(maps, labels, Settings())
    rows, columns = np.array([(16, 26), (56, 26), (56, 91), (96, 26), (96, 120)]).T
    assert is_wrong[rows, columns].tolist() == [False, True, True, False, False]
    targets = task.corrected(maps, labels, SAME)
    regions = targets[0, ..., 0] if targets.ndim == 4 else targets[..., 0]
    assert np.array_equal(regions[:40], maps[:40, :, 0]) and np.array_equal(regions[80:], maps[80:, :, 0])
    assert np.allclose(regions[45:67], ideal_maps(task, [missed])[45:67, :, 0], atol=0.02)


def test_which_runs_get_the_fine_tuning_defaults(tmp_path, official_weights):
    flags = Recipe(weights="lite", data=("labels",))
    assert default_recipe(flags, tmp_path) == "fine-tune-lite"
    assert default_recipe(replace(flags, weights=str(official_weights)), tmp_path) == "fine-tune-vgg"
    for other in ({"data": ()}, {"weights": ""}, {"architecture": "lite-yolo"}):
        assert default_recipe(replace(flags, **other), tmp_path) is None
    shutil.copy(FORMAT_1 / "checkpoint.npz", tmp_path)
    assert default_recipe(flags, tmp_path) is None
    with pytest.raises(UsageError, match="give --weights"):
        Recipe(corrections_only=True)


def test_validation_finds_better_thresholds():
    info = ModelInfo("lite", settings=Settings(canvas_size=256, mag_ratio=1))
    labels = [word(20, 20), word(20, 100)]
    maps = ideal_maps(task_for(info, Stage()), labels)
    maps[40:, :, 0] *= 0.68 / maps[40:, :, 0].max()  # just under the threshold

    class Corpus:
        validation = (Dataset(FORMAT_1, [Sample(FORMAT_1, labels)], []),)
        samples = ()

        def pixels(self, sample):
            return np.random.default_rng(0).integers(0, 255, (256, 256, 3), "u1")

    scores, kept = validate(lambda _: maps, info, Corpus(), search=False)
    assert (scores["recall"], kept) == (50, info)
    scores, found = validate(lambda _: maps, info, Corpus(), search=True)
    assert (scores["hmean"], found.settings.text_threshold) == (100, 0.65)
    Corpus.samples = [Sample(FORMAT_1, labels[:1])] * 9  # on the training images, the faint word is a false one
    assert validate(lambda _: maps, info, Corpus(), search=True)[1] == info


@pytest.mark.long
def test_fine_tuning_raises_the_score(tmp_path, font):
    """The letters of these words stand so far apart that the model takes each for a word."""
    (data := tmp_path / "data").mkdir()
    for seed in range(12):
        paper, rows = pages.Paper(256, 192, 14), []
        words = np.random.default_rng(seed).choice([text for text in pages.WORDS if 4 <= len(text) <= 6], 5)
        for line, text in enumerate(words):
            paper.write(10 + 3 * seed, 10 + 35 * line, (" " * 5).join(text.upper()))
            rows.append(",".join([*map(str, paper.labels[-1].polygon.round().astype(int).ravel()), text]))
        Image.fromarray(paper.page()[0]).save(data / f"{seed}.png")
        (data / f"{seed}.txt").write_text("\n".join(rows))
    flags = "--steps=80", "--crop=128", "--batch=8", "--set=degrade=0", "--set=kinds=terminal", f"--set=fonts={font}"
    result = run("craft-train", "--weights", "lite", "--data", data, *flags, "--output", tmp_path / "run")
    before, after = rows_of((tmp_path / "run" / "log.jsonl").read_text())
    assert after["hmean"] > before["hmean"] + 10
    assert f"went from {before['hmean']:.1f} to {after['hmean']:.1f}" in result.stderr
    assert describe_weights(tmp_path / "run" / "best.keras").architecture == describe_weights("lite").architecture
