import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pages
import pytest
from common import script
from helpers import rows_of, run
from PIL import Image

from craft_export.networks import build_network
from craft_export.synth.backgrounds import Backgrounds
from craft_export.synth.chance import Chance
from craft_export.training import text_task
from craft_export.training.checkpoint import Checkpoint
from craft_export.training.corpus import Corpus
from craft_export.training.journal import Journal
from craft_export.training.loader import Loader
from craft_export.training.loop import train
from craft_export.training.recipe import Recipe, Stage, read_recipe
from craft_export.weights.store import load_network, save_network
from craft_sdk import Detector, ModelError, UsageError
from craft_sdk.evaluation.datasets import Sample
from craft_sdk.evaluation.scoring import score_iou
from craft_sdk.model_info import ModelInfo

TINY = "--set=width=0.125", "--crop=64", "--batch=2", "--set=settings={canvas_size=128}"


@pytest.fixture(scope="module")
def word_labels(tmp_path_factory, font):
    """Six images, labelled without character boxes."""
    folder = tmp_path_factory.mktemp("words") / "set"
    run("craft-synth", "--output", folder, "--count", 6, "--size", 256, "--kind", "document", "--fonts", font)
    rows = rows_of((folder / "labels.jsonl").read_text())
    for item in (item for row in rows for item in row["detections"]):
        del item["characters"]
    (folder / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder


@pytest.mark.long
def test_synth_train_export_detect(tmp_path, font):
    for name, count, seed in (("seen", 120, 0), ("unseen", 10, 1)):
        flags = f"--count={count}", "--size=256", f"--seed={seed}", "--kind=document", f"--fonts={font}"
        run("craft-synth", "--output", tmp_path / name, *flags)
    (tmp_path / "recipe.toml").write_text(
        'width = 0.5\nsteps = 600\ncrop = 128\noptimiser = "muon"\nlearning_rate = 3e-3\nschedule = "cooldown"\n'
        "synthetic = false\nscale = [1.2, 1.7]\nrotation = 0\ndegrade = 0\nvalidate_every = 300\nwarmup = 20\n"
        "[settings]\ntext_threshold = 0.55\n"
    )
    run("craft-train", tmp_path / "recipe.toml", "--data", tmp_path / "seen", "--output", tmp_path / "run")
    run("craft-export", "--weights", tmp_path / "run" / "best.keras", "--output", tmp_path / "m.onnx")
    run("craft-detect", tmp_path / "unseen", "--model", tmp_path / "m.onnx", "--output", tmp_path / "rows.jsonl")
    scores = run("craft-eval", tmp_path / "unseen", "--predictions", tmp_path / "rows.jsonl", "--json").stdout
    assert json.loads(scores)["hmean"] > 55
    assert [(row["step"], row["hmean"] > 0) for row in rows_of((tmp_path / "run" / "log.jsonl").read_text())] == [
        (0, False), (300, True), (600, True)
    ]  # fmt: skip

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(tmp_path / "run" / "tensorboard")).Reload()
    assert [event.step for event in events.Scalars("loss")] == [300, 600]
    assert events.Images("crop, target, prediction")[-1].width == 3 * 128


@pytest.mark.long
def test_a_killed_run_resumes_to_the_same_weights(tmp_path, word_labels):
    flags = [*TINY, "--data", word_labels, "--steps=60", "--set=validate_every=10", "--set=weak_share=0.5"]
    run("craft-train", *flags, "--output", tmp_path / "whole")
    process = subprocess.Popen([script("craft-train"), *flags, "--output", tmp_path / "cut"], stderr=subprocess.DEVNULL)
    log = tmp_path / "cut" / "log.jsonl"
    while not (log.exists() and log.read_text().count("\n") >= 3):
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert 0 < Checkpoint.load(tmp_path / "cut" / "checkpoint.npz").progress.step < 60
    run("craft-train", *flags, "--output", tmp_path / "cut")
    whole, cut = (Checkpoint.load(tmp_path / name / "checkpoint.npz") for name in ("whole", "cut"))
    assert cut.optimiser[0] == 60
    assert [row["step"] for row in rows_of(log.read_text())] == list(range(0, 61, 10))
    assert all(
        np.allclose(a, b, atol=1e-6)
        for a, b in zip(whole.weights + whole.optimiser, cut.weights + cut.optimiser, strict=True)
    )


TWO_TENSORFLOW_DEVICES = (
    "from tensorflow import config; (cpu,) = config.list_physical_devices('CPU'); "
    "config.set_logical_device_configuration(cpu, [config.LogicalDeviceConfiguration()] * 2); "
)


@pytest.mark.parametrize(
    ("recipe", "backend", "precision"), [("vgg16-bn", "tensorflow", "float32"), ("vgg16", "jax", "mixed_float16")]
)
@pytest.mark.long
def test_shipped_recipes_run_shortened_on_two_devices(tmp_path, word_labels, recipe, backend, precision):
    env = os.environ | {"KERAS_BACKEND": backend, "XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    code = TWO_TENSORFLOW_DEVICES * (backend == "tensorflow") + "from craft_export.cli.train import app; app()"
    flags = "--steps=3", "--imagenet=", "--set=refresh_images=1", f"--set=precision={precision}", "--set=weak_share=0.5"
    result = run("python", "-c", code, recipe, *TINY, *flags, "--data", word_labels, "--output", tmp_path, env=env)
    assert "on 2 devices" in result.stderr
    log = rows_of((tmp_path / "log.jsonl").read_text())
    assert [row["step"] for row in log] == [0, 3, 6]
    assert all(0 < row["loss"] < 5 for row in log[1:])
    assert Checkpoint.load(tmp_path / "checkpoint.npz").guesses


def test_a_rerun_that_would_train_nothing_says_why(tmp_path, word_labels, capsys):
    data, stage = shutil.copytree(word_labels, tmp_path / "set"), Stage(steps=1, batch=1, crop=64, synthetic=False)
    recipe = Recipe((stage,), width=0.125, data=(str(data),), settings={"canvas_size": 128})
    train(recipe, tmp_path / "run")
    assert "nothing was gained: the score on 1 held-out images went from 0.0 to 0.0" in capsys.readouterr().err
    with pytest.raises(UsageError, match="finished run with other learning_rate"):
        train(replace(recipe, stages=(replace(stage, learning_rate=0.1),)), tmp_path / "run")
    rows = rows_of((data / "labels.jsonl").read_text())
    rows[0]["detections"][0]["polygon"][0][0] += 2
    (data / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(UsageError, match="other labels"):
        train(recipe, tmp_path / "run")
    train(replace(recipe, stages=(replace(stage, steps=2),), data_may_change=True), tmp_path / "run")
    assert [row["step"] for row in rows_of((tmp_path / "run" / "log.jsonl").read_text())] == [0, 1, 2]


@pytest.mark.parametrize("stages", [1, 2])
def test_keep_start_blends_the_weights_even_after_a_resume(tmp_path, word_labels, monkeypatch, stages):
    stage = Stage(steps=2 // stages, batch=1, crop=64, synthetic=False, validate_every=1, warmup=1, learning_rate=0.01)
    first = build_network(ModelInfo("lite", width=0.125))
    save_network(first, path := tmp_path / "first.keras")
    plain = Recipe((stage,) * stages, weights=str(path), data=(str(word_labels),), settings={"canvas_size": 128})
    last = replace(stage, keep_start=0.25, shares_start=stages > 1)
    blended = replace(plain, stages=(*plain.stages[:-1], last))
    train(plain, tmp_path / "plain")
    record = Journal.record
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(
            Journal, "record", lambda self, step, *rest: sys.exit() if step == 2 else record(self, step, *rest)
        )
        train(blended, tmp_path / "blended")
    train(blended, tmp_path / "blended")
    start, end = first.get_weights(), load_network(tmp_path / "plain" / "last.keras").get_weights()
    assert any(abs(before - after).max() > 1e-3 for before, after in zip(start, end, strict=True))
    mixed = load_network(tmp_path / "blended" / "last.keras").get_weights()
    for before, after, own in zip(start, end, mixed, strict=True):
        assert own == pytest.approx(before + 0.75 * (after - before), abs=1e-5)
    with pytest.raises(UsageError, match="began without keep_start"):
        train(replace(plain, stages=(*plain.stages[:-1], replace(last, steps=3))), tmp_path / "plain")


def test_a_background_is_the_page_that_its_labels_are_for(tmp_path):
    first, second = (Image.new("RGB", (64, 64), colour) for colour in ("red", "blue"))
    first.save(tmp_path / "a.tif", save_all=True, append_images=[second])
    backgrounds = Backgrounds([Sample(tmp_path / "a.tif", [], page=2)])
    assert any((backgrounds.draw(Chance(seed), 32, 32) == (0, 0, 255)).all() for seed in range(4))


@pytest.mark.long
def test_lite2_learns_words_and_exports(tmp_path, font):
    stage = Stage(400, 8, 128, optimiser="muon", learning_rate=3e-3, schedule="cooldown", warmup=20, scale=(1.2, 1.7))
    stage = replace(stage, rotation=0, degrade=0, validate_every=400, averaged_steps=40, wide_every=4)
    settings = {"text_threshold": 0.6, "low_text": 0.2, "mag_ratio": 1.5, "canvas_size": 640}
    train(Recipe((stage,), "lite2", 0.5, kinds=("document",), fonts=(str(font),), settings=settings), tmp_path)
    run("craft-export", "--weights", tmp_path / "best.keras", "--output", tmp_path / "m.onnx")
    image, labels = pages.prose(400, 240, 16)
    detector = Detector(tmp_path / "m.onnx", "cpu")
    words = detector.detect(image)
    assert score_iou(words.polygons, labels).hmean > 60
    assert abs(np.median(words.angles)) < 2
    assert detector.maps(image)[0].shape[2] == 2


def test_a_nan_stops_the_run_and_keeps_the_good_state(tmp_path, word_labels, monkeypatch):
    recipe = Recipe((Stage(steps=50, batch=1, crop=64),), width=0.125, data=(str(word_labels),))
    monkeypatch.setattr(text_task, "draw_targets", lambda *_: np.full((32, 32, 3), np.nan, "f4"))
    monkeypatch.setattr(text_task.TextTask, "picture", lambda self, crop, *_: crop)
    with pytest.raises(ModelError, match="NaN"):
        train(recipe, tmp_path)
    assert all(np.isfinite(weight).all() for weight in Checkpoint.load(tmp_path / "checkpoint.npz").weights)
    with pytest.raises(UsageError, match="other seed"):
        train(replace(recipe, seed=1), tmp_path)


@pytest.mark.parametrize(("share", "weak"), [(1 / 6, 10), (0.5, 30), (0, 0)])
def test_weak_and_strong_mix(word_labels, monkeypatch, share, weak):
    stage = Stage(batch=60, crop=64, weak_share=share)
    recipe = Recipe((stage,), data=(str(word_labels),))
    corpus, read = Corpus(recipe), []
    corpus.synthesiser = SimpleNamespace(draw=lambda *_: (np.zeros((64, 64, 3), "u1"), []))
    monkeypatch.setattr(corpus, "pixels", lambda sample: read.append(sample) or np.zeros((256, 256, 3), "u1"))
    Loader(corpus, text_task.TextTask(ModelInfo("lite"), stage), recipe, stage, {}).batch(0)
    assert len(read) == weak
    assert not {sample.image for sample in read} & {sample.image for sample in corpus.validation[0].samples}


def test_a_mirrored_crop_has_mirrored_targets(word_labels):
    examples = []
    for mirror in (0.0, 1.0):
        stage = Stage(crop=128, weak_share=1, degrade=0, mirror=mirror)
        recipe = Recipe((stage,), data=(str(word_labels),))
        examples.append(
            Loader(Corpus(recipe), text_task.TextTask(ModelInfo("lite"), stage), recipe, stage, {}).batch(0)
        )
    (crops, targets), (mirrored, mirrored_targets) = examples
    assert abs(crops[:, :, ::-1].astype(int) - mirrored).mean() < 1
    # A map pixel sits a quarter of its width left of its two columns' middle, so its mirror image is between two.
    flipped = targets[:, :, ::-1, 0]
    expected = (flipped[:, :, 1:] + flipped[:, :, :-1]) / 2
    assert np.corrcoef(expected.ravel(), mirrored_targets[:, :, 1:, 0].ravel())[0, 1] > 0.98


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("stepz = 1", "stepz"),
        ('steps = "many"', "steps must be int"),
        ("crop = 100", "multiple"),
        ('loss = "l3"', "one of"),
        ("steps =", "line 1|end of"),
    ],
)
def test_a_bad_recipe_names_its_file_and_setting(tmp_path, content, cause):
    (tmp_path / "a.toml").write_text(content)
    with pytest.raises(UsageError, match=rf"a\.toml: .*({cause})"):
        read_recipe(str(tmp_path / "a.toml"), {})
