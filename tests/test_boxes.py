"""Labelled boxes: the YOLOv3 block, its targets and loss, and the commands."""

import itertools
import json
from dataclasses import replace

import keras
import numpy as np
import onnxruntime as ort
import pytest
from helpers import EXAMPLES, rows_of, run
from scipy.special import expit, logit

from craft_export import YOLOOutputV3
from craft_export.convert.pipeline import export
from craft_export.networks import build_network
from craft_export.training.box_task import BoxTask, fit_anchors, yolo_loss
from craft_export.training.loop import train
from craft_export.training.recipe import Stage, read_recipe
from craft_export.weights.store import load_network
from craft_sdk import Detector
from craft_sdk.decoding.boxes import decode_boxes
from craft_sdk.evaluation.datasets import Label, read_dataset
from craft_sdk.evaluation.measuring import evaluate
from craft_sdk.evaluation.scoring import Predicted
from craft_sdk.model_info import ModelInfo, Settings
from craft_sdk.support.geometry import box_to_quad
from craft_sdk.writers.pictures import save_image

ANCHORS = (10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326)
INFO = ModelInfo("lite-yolo", "boxes", 0.25, classes=("a", "b"), anchors=ANCHORS)


def formula_rows(layer, features):
    kernel, bias = (weight.astype("f8") for weight in layer.get_weights())
    anchors = np.reshape(layer.anchors, (-1, 2))
    raw = (np.asarray(features, "f8") @ kernel[0, 0] + bias).reshape(*features.shape[:3], len(anchors), -1)
    rows = []
    for kind, y, x, anchor in itertools.product(range(layer.num_class), *map(range, raw.shape[1:4])):
        t = raw[:, y, x, anchor]
        centre, size = (expit(t[:, :2]) + np.array([x, y])) * layer.stride, np.exp(t[:, 2:4]) * anchors[anchor]
        score = expit(t[:, 5 + kind]) * expit(t[:, 4])
        rows.append(np.column_stack([np.full(len(t), kind), score, centre - size / 2, centre + size / 2]))
    return np.stack(rows, axis=1)


def randomise(layer):
    random = np.random.default_rng(0)
    layer.set_weights([random.normal(0, 0.2, weight.shape) for weight in layer.weights])


@pytest.mark.parametrize(("classes", "height", "width"), [(3, 4, 5), (1, 1, 1), (2, 2, 150)])
def test_layer_follows_the_formulas_and_survives_saving(tmp_path, classes, height, width):
    features = np.random.default_rng(0).normal(size=(2, height, width, 7)).astype("f4")
    layer, source = YOLOOutputV3(classes, ANCHORS[:6], 16), keras.Input((None, None, 7))
    model = keras.Model(source, layer(source))
    randomise(layer)
    model.save(tmp_path / "m.keras")
    expected = formula_rows(layer, features)
    assert np.allclose(keras.saving.load_model(tmp_path / "m.keras")(features), expected, atol=1e-3)

    boxes, centres, sizes, objectness, logits, anchors, offsets = map(np.asarray, layer(features, training=True))
    cells = height * width
    assert [part.shape for part in (centres, sizes, objectness, logits)] == [
        (2, cells, 3, n) for n in (2, 2, 1, classes)
    ]
    assert np.allclose(boxes, expected[:, : 3 * cells, 2:], atol=1e-3)
    assert np.allclose(
        (expit(logits) * expit(objectness))[..., -1].reshape(2, -1), expected[:, -3 * cells :, 1], atol=1e-5
    )
    assert np.array_equal(anchors, np.reshape(ANCHORS[:6], (1, 1, 3, 2)))
    assert offsets.tolist() == [[[[x, y]] for y in range(height) for x in range(width)]]


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("fp16", 0.05)])
def test_export_follows_the_formulas_at_any_size(tmp_path, precision, tolerance):
    keras.utils.set_random_seed(0)
    model = build_network(replace(INFO, settings=Settings(score_threshold=1)))  # random boxes are not compared
    heads = model.get_layer("heads")
    randomise(heads)
    export(model, tmp_path / "m.onnx", precision)
    session = ort.InferenceSession(tmp_path / "m.onnx", providers=["CPUExecutionProvider"])
    for shape in ((1, 32, 64, 3), (3, 96, 32, 3)):
        images = np.random.default_rng(0).integers(0, 255, shape, "u1")
        levels = keras.Model(model.input, heads.input)(images.astype("f4"))
        expected = np.concatenate([formula_rows(*pair) for pair in zip(heads.blocks, levels, strict=True)], axis=1)
        expected = expected[:, np.argsort(expected[0, :, 0], kind="stable")]
        error = abs(session.run(None, {"image": images})[0] - expected)
        assert (error / np.maximum(abs(expected).max(-1, keepdims=True), 1)).max() < tolerance
    assert Detector(tmp_path / "m.onnx").info.classes == ("a", "b")


def test_anchors_find_the_clusters():
    centres = np.array([[10, 12], [80, 30], [200, 220]])
    sizes = np.repeat(centres, 50, axis=0) * np.random.default_rng(0).uniform(0.9, 1.1, (150, 2))
    assert np.allclose(fit_anchors(sizes, 3), centres, rtol=0.05)


def test_assignment_and_the_ignore_threshold():
    box = np.float32([20, 40, 84, 84])  # nearest to the anchor 62x45: the second at stride 16, in cell (3, 3)
    targets = BoxTask(INFO, Stage()).prepare([Label(box_to_quad(box), category="b")]).targets(np.eye(2, 3), 128)
    (row,) = np.flatnonzero(targets[:, 5])
    assert row == 16 * 16 * 3 + (3 * 8 + 3) * 3 + 1
    assert np.allclose(targets[row, :7], [0.25, 0.875, np.log(64 / 62), np.log(44 / 45), 2 - 64 * 44 / 128**2, 1, 1])

    output = np.zeros((len(targets), 11), "f4")
    output[:, 8] = -20
    output[row, 4:] = [*logit(targets[row, :2]), *targets[row, 2:4], 20, -20, 20]
    floor = targets[row, 4] * sum(-p * np.log(p) - (1 - p) * np.log(1 - p) for p in targets[row, :2])

    def loss():
        return float(yolo_loss(*(keras.ops.convert_to_tensor(array[None]) for array in (targets, output))))

    assert loss() == pytest.approx(floor, abs=1e-3)
    output[0, 8] = 0  # another anchor wavers: a fault, unless its box is on the object
    assert loss() == pytest.approx(floor + np.log(2), abs=1e-3)
    output[0, :4] = box + 2
    assert loss() == pytest.approx(floor, abs=1e-3)


@pytest.mark.parametrize("count", [0, 1000])
def test_suppression_is_per_class(count):
    corners = np.column_stack(np.divmod(np.arange(count), 40)) * 20.0
    boxes = np.column_stack([corners, corners + 15])
    copies = [(0, 0.9, 0), (0, 0.8, 1), (1, 0.7, 0), (1, 0.1, 9)]
    rows = np.concatenate(
        [np.column_stack([np.tile([kind, score], (count, 1)), boxes + shift]) for kind, score, shift in copies]
    )
    found = decode_boxes(rows.astype("f4"), INFO, 0.5, 2000, 2000)
    assert found.labels.tolist() == ["a"] * count + ["b"] * count
    assert np.array_equal(found.quads[found.labels == "b"], box_to_quad(2 * boxes))
    prepared = BoxTask(INFO, Stage()).prepare([Label(quad, category="a") for quad in box_to_quad(boxes)])
    assert prepared.targets(np.eye(2, 3), 800)[:, 5].sum() == count


@pytest.mark.long
def test_the_example_learns_and_labels_reach_the_writers(tmp_path):
    scores = json.loads(run("python", EXAMPLES / "train_labelled_boxes.py", tmp_path, 120).stdout)
    assert scores["ap50"] > 30
    command = "craft-detect", tmp_path / "unseen", "--model", tmp_path / "boxes.onnx", "--score-threshold", 0.1
    rows = rows_of(run(*command, "--crops", tmp_path / "crops", "--draw", tmp_path / "drawn").stdout)
    labels = [item["label"] for row in rows for item in row["detections"]]
    assert set(labels) == {"table", "stamp", "bar_code"}
    assert len(list((tmp_path / "crops").glob("*.stamp.*"))) == labels.count("stamp")
    run(*command, "--format", "coco", "--output", tmp_path / "coco.json")
    assert [
        label.category for sample in read_dataset(tmp_path / "coco.json").samples for label in sample.labels
    ] == labels


@pytest.mark.long
def test_one_class_trains_among_empty_pages(tmp_path):
    # Each processor rounds its way to other weights, so there are enough unseen seals (30) that one miss costs little.
    random = np.random.default_rng(0)
    for index in range(80):
        folder, page, shapes = tmp_path / ("seen" if index < 40 else "unseen"), np.full((96, 96, 3), 255, "u1"), []
        if index % 4:
            (x, y), side = random.integers(4, 50, 2).tolist(), int(random.integers(20, 40))
            page[y : y + side, x : x + side] = 200, 0, 0
            shapes = [{"label": "seal", "shape_type": "rectangle", "points": [[x, y], [x + side, y + side]]}]
        save_image(folder / f"{index}.png", page)
        (folder / f"{index}.json").write_text(json.dumps({"imagePath": f"{index}.png", "shapes": shapes}))
    flags = {"data": str(tmp_path / "seen"), "weights": "", "width": 0.25, "crop": 96, "batch": 8, "steps": 400}
    train(read_recipe("lite-yolo", flags | {"learning_rate": 5e-3, "seed": 0}), tmp_path / "run")
    export(load_network(str(tmp_path / "run" / "last.keras")), tmp_path / "m.onnx")
    detector = Detector(tmp_path / "m.onnx", "cpu", score_threshold=0.1)
    assert detector.info.classes == ("seal",)
    samples = read_dataset(tmp_path / "unseen").samples
    found = [detector.detect(sample.image) for sample in samples]
    assert evaluate(list(map(Predicted.of, found)), samples)["ap50"] > 85
    assert [len(boxes) for boxes, sample in zip(found, samples, strict=True) if not sample.labels] == [0] * 10
