"""Models that predict each word's height and direction: their targets, their loss, and decoding."""

import cv2
import numpy as np
import pytest
from keras import ops

from craft_export.synth import KINDS, Synthesiser
from craft_export.training.holdout import hold_out
from craft_export.training.losses import bounded_loss
from craft_export.training.recipe import Stage
from craft_export.training.tasks import task_for
from craft_sdk import Detections
from craft_sdk.decoding.shapes import Cells
from craft_sdk.decoding.words import decode_words
from craft_sdk.evaluation.datasets import Label, Sample
from craft_sdk.evaluation.datasets.word_boxes import label_ink
from craft_sdk.evaluation.scoring import Tally, score_iou, to_shapes
from craft_sdk.model_info import ModelInfo, Settings
from craft_sdk.support import geometry

TASK = task_for(ModelInfo("lite2"), Stage())
SETTINGS = Settings(link_threshold=0.5, low_text=0.3, min_area=3)


def ideal_words(labels, size):
    maps = TASK.prepare(labels).targets(np.eye(2, 3), size)[0]
    return Detections.from_footprints(decode_words(maps, SETTINGS), size, size)


def turned(degrees, middle, to):
    """Clockwise on screen."""
    matrix = cv2.getRotationMatrix2D(np.asarray(middle, float).tolist(), -degrees, 1)
    matrix[:, 2] += np.subtract(to, middle)
    return matrix


@pytest.mark.parametrize("seed", range(40))
def test_a_word_decodes_to_its_box_and_direction(seed):
    random = np.random.default_rng(seed)
    size, count, degrees = random.uniform(14, 70), random.integers(1, 9), random.uniform(-180, 180)
    level = label_ink("x" * count, (0, 0, 0.6 * size * count, 0.8 * size), 0.6 * size * np.arange(1, count), size)
    label = level.moved(turned(degrees, level.polygon.mean(0), 256 + random.random(2)))
    words = ideal_words([label], 512)
    assert len(words) == 1
    assert abs((words.angles[0] - degrees + 180) % 360 - 180) < 2
    found, true = to_shapes([words.polygons[0], label.polygon])
    assert found.hausdorff_distance(true) < 2.5 + 0.03 * size


@pytest.mark.parametrize(("sureness", "degrees"), [(0.3, 0), (1.0, 180)])
def test_the_page_outvotes_only_a_word_that_is_unsure_of_its_direction(sureness, degrees):
    labels = [label_ink("word", (40, y, 140, y + 20), [65, 90, 115], 24) for y in range(20, 500, 40)]
    maps = TASK.prepare(labels).targets(np.eye(2, 3), 512)[0]
    Cells.of(maps[..., 2]).cos[:12] *= -sureness  # the first word's
    words = Detections.from_footprints(decode_words(maps, SETTINGS), 512, 512)
    assert abs(words.angles) == pytest.approx([degrees] + [0] * 11, abs=1)


def test_a_lone_digit_that_is_unsure_of_its_direction_takes_the_pages():
    labels = [label_ink("word", (40, y, 140, y + 20), [65, 90, 115], 24) for y in range(20, 200, 40)]
    maps = TASK.prepare([*labels, label_ink("3", (300, 20, 314, 40), [], 24)]).targets(np.eye(2, 3), 512)[0]
    cells = Cells.of(maps[..., 2])
    cells.cos[:, 60:], cells.sin[:, 60:] = 0.2, -0.5
    words = Detections.from_footprints(decode_words(maps, SETTINGS), 512, 512)
    assert words.angles == pytest.approx([0] * 6, abs=1)


def one_word():
    return TASK.prepare([label_ink("word", (40, 40, 200, 80), [80, 120, 160], 48)]).targets(np.eye(2, 3), 256)[0]


def test_a_core_that_is_strong_in_one_spot_is_no_word():
    maps, settings = one_word(), Settings(0.9, 0.4, 0.3)
    assert decode_words(maps, settings).scores.tolist() == [1]
    maps[..., 1] = 0.5 * (maps[..., 1] > 0.5)
    maps[30, 60, 1] = 1
    assert not len(decode_words(maps, settings).scores)
    assert decode_words(maps, settings.overridden(text_threshold=0.7)).scores == pytest.approx([0.78], abs=0.01)


def test_a_word_with_no_clear_direction_scores_less():
    maps = one_word()
    maps[..., 1] = 0.6 * (maps[..., 1] > 0.5)
    (clear,) = decode_words(maps, SETTINGS).scores
    Cells.of(maps[..., 2]).cos[:] = 0
    (vague,) = decode_words(maps, SETTINGS).scores
    assert (clear, vague) == pytest.approx((0.88, 0.75), abs=0.01)


@pytest.mark.parametrize(("rows", "found"), [(0, 0), (24, 25)])
def test_a_weak_lone_digit_counts_among_clear_words(rows, found):
    labels = [label_ink("word", (40, 10 + 40 * row, 140, 30 + 40 * row), [65, 90, 115], 24) for row in range(rows)]
    maps = TASK.prepare([*labels, label_ink("6", (300, 20, 314, 40), [], 24)]).targets(np.eye(2, 3), 1024)[0]
    maps[:, 120:, 1] = 0.6 * (maps[:, 120:, 1] > 0.5)
    assert len(decode_words(maps, Settings(0.9, 0.4, 0.3)).scores) == found


@pytest.mark.parametrize("link", [0.1, 0.2, 0.3])
def test_a_lower_link_threshold_does_not_lower_a_score(link):
    maps = one_word()
    maps[..., 1] = 0.7 * cv2.GaussianBlur(maps[..., 1], None, 2)
    usual, lowered = (decode_words(maps, Settings(0.5, threshold, 0.3)).scores for threshold in (0.4, link))
    assert len(usual) == 1
    assert lowered == pytest.approx(usual, abs=0.03)


@pytest.mark.parametrize("turns", range(4))
def test_crops_come_out_upright(turns):
    image = np.zeros((256, 256, 3), "u1")
    image[110:130, 60:100] = 255  # the top left of the word
    label = label_ink("word", (60, 110, 200, 150), [95, 130, 165], 40).moved(turned(90 * turns, (128, 128), (128, 128)))
    words = ideal_words([label], 256)
    assert words.angles[0] == pytest.approx([0, 90, 180, -90][turns], abs=0.5)
    (crop,) = words.crops_of(np.ascontiguousarray(np.rot90(image, -turns)), height=32)
    rows, columns = np.nonzero(crop[..., 0] > 128)
    assert rows.max() < 18
    assert columns.max() < 0.35 * crop.shape[1]


@pytest.mark.parametrize("degrees", [0, 180])
def test_a_curved_word_keeps_its_outline_and_reads_the_right_way(degrees):
    angles = np.radians(np.linspace(-70, 70, 9))
    band = np.stack([np.column_stack([np.sin(angles), -np.cos(angles)]) * radius for radius in (150, 110)], 1)
    boxes = np.stack([band[:-1, 0], band[1:, 0], band[1:, 1], band[:-1, 1]], 1)
    label = Label(geometry.band_to_outline(band), "x" * 8, characters=boxes).moved(turned(degrees, (0, 0), (256, 256)))
    (outline,) = ideal_words([label], 512).polygons
    found, true = to_shapes([outline, label.polygon])
    assert found.intersection(true).area > 0.75 * found.union(true).area
    assert np.linalg.norm(outline[0] - label.polygon[0]) < 12


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_synthetic_image_decodes_to_its_words(kind, font):
    synthesiser = Synthesiser((kind,), fonts=[font])
    drawn = [synthesiser[index][1] for index in range(6)]
    tally = sum((score_iou(ideal_words(labels, 640).polygons, labels) for labels in drawn), Tally())
    assert tally.labelled > 30
    assert tally.hmean >= 98


def test_what_teaches_no_direction():
    def taught(label, view):
        return Cells.of(TASK.prepare([label]).targets(view, 128)[1, ..., 2]).cos.any()

    level, tall = (Label(geometry.box_to_quad(np.float32(box)), "word") for box in ([9, 9, 99, 39], [9, 9, 39, 99]))
    assert taught(level, np.eye(2, 3))
    assert not taught(level, np.array([[-1.0, 0, 128], [0, 1, 0]]))
    assert not taught(tall, np.eye(2, 3))


def test_tiny_words_are_taught_as_text_and_unsure_regions_not_at_all():
    tiny, unsure = geometry.box_to_quad(np.float32([[8, 6, 48, 12], [60, 60, 120, 100]]))
    values, weights = TASK.prepare([Label(tiny, "word"), Label(unsure, "###", True)]).targets(np.eye(2, 3), 128)
    assert (Cells.of(values[..., 2]).text[2, 6], weights[4, 12, 1]) == (1, 0)
    assert Cells.of(weights[..., 2]).text[2, 6] > 0
    assert 12 * 2 ** Cells.of(values[..., 2]).octaves[2, 6] == pytest.approx(3, abs=0.01)
    assert not weights[32:48, 32:58].any()


def test_the_loss_spares_only_what_goes_past_a_bound():
    truth, maps = np.float32([0, 0, 1, 1, 0.5, 0.5]), np.float32([-3, 0.5, 3, 0, 1.5, -0.5])
    targets = np.stack([truth, np.float32([1, 2, 1, 1, 1, 0])]).reshape(1, 2, 1, 2, 3)
    loss = bounded_loss(ops.convert_to_tensor(targets), ops.convert_to_tensor(maps.reshape(1, 1, 2, 3)))
    assert float(loss) == pytest.approx((2 * 0.25 + 1 + 1) / 6)


def test_a_scene_is_held_out_whole(tmp_path):
    def sample(name, words, page=1):
        return Sample(tmp_path / name, [Label(np.zeros((4, 2)), word) for word in words], page)

    photos = [sample(f"{n}-{view}.jpg", [f"shop{n}", f"own{n}{view}"]) for n in range(30) for view in "ab"]
    pages = [sample(f"{n}-x.pdf", [], page) for n in range(30, 50) for page in (1, 2, 3)]
    kept, held = hold_out(photos + pages, 24, "scene")
    assert (len(kept) + len(held), len(held) >= 23) == (120, True)
    assert not {s.image.name.split("-")[0] for s in kept} & {s.image.name.split("-")[0] for s in held}
