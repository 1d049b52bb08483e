"""Targets, pseudo-labels, the loss and the synthesiser."""

import cv2
import numpy as np
import pages
import pytest
from keras import ops

from craft_export.synth import Synthesiser, fonts
from craft_export.synth.chance import Chance
from craft_export.synth.lettering import Pen, Sheet
from craft_export.training import augment, pseudo
from craft_export.training.losses import craft_loss
from craft_export.training.optimisers import Schedule
from craft_export.training.recipe import Stage
from craft_export.training.targets import Blobs, affinity_boxes, draw_targets
from craft_export.training.text_task import TextTask
from craft_sdk import Detections
from craft_sdk.decoding.words import decode_words
from craft_sdk.evaluation.datasets import Label
from craft_sdk.evaluation.scoring import Tally, score_iou
from craft_sdk.model_info import ModelInfo, Settings
from craft_sdk.support import geometry

TASK = TextTask(ModelInfo("lite"), Stage())


def ideal_score(labels, size, settings, architecture="lite"):
    task = TextTask(ModelInfo(architecture), Stage())
    maps = np.ascontiguousarray(task.prepare(labels).targets(np.eye(2, 3), size)[..., :2])
    return score_iou(Detections.from_footprints(decode_words(maps, settings), size, size).polygons, labels)


@pytest.mark.parametrize("kind", ["small", "large", "rotated", "vertical", "curved"])
@pytest.mark.parametrize("architecture", ["lite", "vgg16-bn"])
def test_ideal_targets_decode_to_their_words(kind, architecture):
    random, tally = np.random.default_rng(0), Tally()
    for _ in range(50):
        height = random.uniform(*{"small": (8, 14), "large": (80, 160)}.get(kind, (14, 50)))
        count = random.integers(5, 11) if kind == "curved" else random.integers(2, 6 if kind == "large" else 11)
        cuts = np.cumsum([0, *random.uniform(0.45, 0.9, count)]) * height
        boxes = geometry.box_to_quad(np.column_stack([cuts[:-1], 0 * cuts[1:], cuts[1:], 0 * cuts[1:] + height]))
        outline = geometry.box_to_quad(np.array([0, 0, cuts[-1], height]))
        if kind == "vertical":  # upright letters, one below the other
            boxes, outline = boxes[:, [0, 3, 2, 1], ::-1], outline[[0, 3, 2, 1], ::-1]
        if kind == "curved":
            radius = cuts[-1] / random.uniform(1, 3)
            angle, reach = (boxes[..., 0] - cuts[-1] / 2) / radius, radius + height - boxes[..., 1]
            boxes = np.stack([reach * np.sin(angle), -reach * np.cos(angle)], -1)
            outline = geometry.band_to_outline(np.concatenate([boxes[:, [0, 3]], boxes[-1:, [1, 2]]]))
        turn = cv2.getRotationMatrix2D(outline.mean(0), random.uniform(-90, 90) * (kind == "rotated"), 1)
        turn[:, 2] += 400 - outline.mean(0) + random.random(2)
        tally += ideal_score([Label(outline, "x", characters=boxes).moved(turn)], 800, Settings(), architecture)
    assert tally.hmean >= 98


@pytest.mark.parametrize("kind", ["scene", "document", "screen"])
def test_synthetic_pages_decode_to_their_words(kind, font):
    synthesiser = Synthesiser((kind,), fonts=[font])
    assert (
        sum((ideal_score(synthesiser[index][1], 640, Settings(min_area=4)) for index in range(12)), Tally()).hmean >= 98
    )


def test_a_colour_stands_out_even_from_middle_grey():
    assert abs(np.dot(Chance(0).colour_against((128, 128, 128), 200), (0.3, 0.59, 0.11)) - 128) > 120


def test_a_word_is_not_written_over_another(font):
    sheet, pen = Sheet(200, 100), Pen(fonts.FontLibrary([font]).pick(Chance(0), "latin", 0), 30)
    assert [sheet.write(pen, "Hello", 10, baseline) > 0 for baseline in (40, 50, 80)] == [True, False, True]
    assert len(sheet.labels) == 2


def test_gaussian_is_the_warped_template_and_overlaps_keep_the_maximum():
    quad = np.float32([[40, 30], [130, 45], [120, 140], [30, 150]])
    once, twice, far = (
        draw_targets(Blobs.of_words(words), [], np.eye(2, 3), 192, 192)[..., 0]
        for words in ([quad[None]], [quad[None]] * 2, [quad[None] + 500])
    )
    assert np.array_equal(once, twice)
    assert not far.any()
    square = cv2.getPerspectiveTransform((quad - 0.5) / 2, geometry.box_to_quad(np.float32([0, 0, 40, 40])))
    flat = cv2.warpPerspective(once, square, (41, 41))
    assert flat[20, 20] > 0.99
    assert np.allclose(flat, flat[::-1, ::-1], atol=0.03)
    assert np.allclose(flat, flat.T, atol=0.05)


def test_affinity_rules():
    box = geometry.box_to_quad(np.float32([[0, 0, 12, 12]]))
    for rule in ("paper", "any-direction"):
        assert np.allclose(affinity_boxes(box, box + np.array([12, 0]), rule), [[[6, 2], [18, 2], [18, 10], [6, 10]]])
    below = box + np.array([0, 12])
    assert geometry.signed_area(affinity_boxes(box, below, "paper")) == 0
    assert np.allclose(geometry.bounds(affinity_boxes(box, below)), [[2, 6, 10, 18]])


def test_a_ribbon_runs_level_from_the_first_character_to_the_last():
    cuts = np.array([20, 50, 64, 110, 140])
    word = geometry.box_to_quad(np.column_stack([cuts[:-1], [20.5] * 4, cuts[1:], [60.5] * 4]).astype("f4"))
    ribbon, blobs = (
        draw_targets(Blobs.of_words([word], rule), [], np.eye(2, 3), 160, 96) for rule in ("ribbon", "any-direction")
    )
    assert np.array_equal(ribbon[..., 0], blobs[..., 0])
    middle = ribbon[20, :, 1]  # the characters' middles are at x = 35 to 125, or 18 to 62 on the map
    assert middle[18:63].min() > 0.99 > 0.6 > blobs[20, 18:63, 1].min()
    assert max(middle[:13].max(), middle[68:].max()) < 0.1
    assert np.allclose(ribbon[..., 1].max(1), blobs[..., 1].max(1), atol=0.03)


def test_crops_are_aimed_at_words_that_the_labels_deny(detector):
    image, labels = pages.prose(400, 120, 22)
    task = TextTask(detector.info, Stage(mine_mistakes=True))
    denied, doubted, *words = labels
    given = [Label(doubted.polygon, "###", True), *words]
    prepared = task.prepare(given, task.guess(detector.engine.run, image, given))
    mined = np.unique(prepared.anchors[len(words) :], axis=0)
    assert mined.shape == (1, 3)
    assert np.allclose(mined[0, :2], denied.polygon.mean(0), atol=4)
    assert len(prepared.unsure_areas) == len(given)


def test_confidence_map():
    quads = geometry.box_to_quad(np.float32([[10, 10, 90, 30], [10, 50, 90, 70]]))
    confidence = TASK.prepare([Label(quads[0], "word"), Label(quads[1], "###", True)]).targets(np.eye(2, 3), 128)[
        ..., 2
    ]
    assert (confidence[10, 25], confidence[30, 25], confidence[55, 55]) == (0.5, 0, 1)


@pytest.mark.parametrize(
    ("found", "text", "confidence", "boxes"),
    [
        (5, "hello", 1, 5),
        (4, "hello", 0.8, 4),
        (7, "he llo", 0.6, 7),
        (2, "hello", 0.5, 5),
        (11, "hello", 0.5, 5),
        (6, "", 0.75, 6),
        (1, "", 0.5, 8),
    ],
)
def test_confidence_formula(found, text, confidence, boxes):
    band = geometry.outline_to_band(geometry.box_to_quad(np.float32([0, 0, 100, 20])))
    split = pseudo.judge(np.linspace(0, 1, found + 1), text, band)
    assert (split.confidence, len(split.cuts) - 1) == (pytest.approx(confidence), boxes)


@pytest.mark.parametrize("route", ["image", "crop"])
def test_pseudo_characters_match_real_ones(detector, route):
    from PIL import ImageFont

    image, labels = pages.prose(600, 260, 26)
    splits = pseudo.split_words(
        detector.engine.run, image, [(label.text, pseudo.word_band(label)) for label in labels], route
    )
    assert np.mean([split.confidence for split in splits]) > 0.85
    font, errors = ImageFont.load_default(26), []
    for label, split in zip(labels, splits, strict=True):
        if split.confidence == 1:
            true = [font.getlength(label.text[:count]) for count in range(len(label.text) + 1)]
            errors += list(abs(split.cuts * true[-1] - true))
    assert np.median(errors) < 2


def test_pseudo_characters_follow_a_curve():
    def brightness(canvas):
        return canvas[::2, ::2, :2].astype("f4") / 255

    image, places = np.zeros((320, 720, 3), "u1"), np.arange(-48, 49, 16)
    for angle in np.radians(places):
        cv2.circle(image, (round(360 + 175 * np.sin(angle)), round(270 - 175 * np.cos(angle))), 16, (255,) * 3, -1)
    angles = np.radians(np.linspace(-56, 56, 6))
    rails = [np.column_stack([360 + radius * np.sin(angles), 270 - radius * np.cos(angles)]) for radius in (202, 148)]
    label = Label(np.concatenate([rails[0], rails[1][::-1]]).astype("f4"), "HARBOUR")
    prepared = TASK.prepare([label], TASK.guess(brightness, image, [label]))
    centres = prepared.blobs.boxes[prepared.blobs.channels == 0].mean(1) - (360, 270)
    assert prepared.unsure_areas[0][1] == 1
    assert np.allclose(np.degrees(np.arctan2(centres[:, 0], -centres[:, 1])), places, atol=3)


@pytest.mark.parametrize("kind", ["squared", "absolute", "huber"])
@pytest.mark.parametrize(
    ("side", "share", "tolerance"), [(24, 0.05, 1e-4), (24, 0, 1e-4), (24, 0.5, 1e-4), (128, 0.05, 0.03)]
)
def test_loss_against_a_sorted_list(kind, side, share, tolerance):
    random = np.random.default_rng(0)
    truth = random.uniform(0.2, 1, (2, side, side, 2)) * (random.random((2, side, side, 2)) < share)
    confidence, maps = random.choice([0, 0.5, 1, 1], (2, side, side, 1)), random.random(truth.shape)
    gap = abs(maps - truth)
    errors = (
        confidence
        * {"squared": gap**2, "absolute": gap, "huber": np.where(gap < 0.25, gap**2 / 2, (gap - 0.125) / 4)}[kind]
    )
    expected = 0
    for channel in (0, 1):
        own, is_text, counts = errors[..., channel], truth[..., channel] > 0.1, confidence[..., 0] > 0
        positives, negatives = own[is_text & counts], np.sort(own[~is_text & counts])[::-1]
        expected += np.concatenate([positives, negatives[: max(3 * len(positives), round(0.02 * own.size))]]).mean()
    tensors = (ops.convert_to_tensor(array, "float32") for array in (np.concatenate([truth, confidence], -1), maps))
    assert float(craft_loss(kind)(*tensors)) == pytest.approx(expected, rel=tolerance)


def test_schedules():
    assert [float(Schedule(Stage(learning_rate=1e-4))(step)) for step in (49, 9999, 25_000)] == pytest.approx(
        [5e-5, 1e-4, 6.4e-5]
    )
    assert float(Schedule(Stage(learning_rate=1e-4, schedule="cooldown"))(7500)) == pytest.approx(5e-5)


@pytest.mark.parametrize("seed", range(10))
def test_labels_stay_on_their_pixels_in_a_crop(seed):
    image = np.zeros((900, 1200, 3), "u1")
    image[400:440, 500:560] = 255
    stage = Stage(crop=256, scale=(0.2, 1.2), rotation=45)
    view = augment.choose_view(Chance(seed), image.shape, 1, np.array([[530, 420, 40]]), stage)
    view[:, 2] += 128 - geometry.transform(np.array([530, 420]), view) + seed
    moments = cv2.moments(augment.cut(image, view, 256)[..., 0])
    assert np.allclose([moments[key] / moments["m00"] + 0.5 for key in ("m10", "m01")], 128 + seed, atol=0.15)


def test_crops_keep_large_text_within_the_limit():
    stage, anchors = Stage(largest_text=100), np.array([[500, 500, 300]])
    views = [augment.choose_view(Chance(seed), (1000, 1000, 3), 1, anchors, stage) for seed in range(200)]
    heights = 300 * np.sqrt(np.linalg.det(np.array(views)[:, :, :2]))
    assert 0.75 < np.mean(heights <= 100) < 0.95  # the other crops are not aimed


def test_synthesiser_is_seeded_and_works_on_a_bare_machine(monkeypatch, detector):
    monkeypatch.setattr(fonts, "_SYSTEM_FOLDERS", ())
    image, labels = Synthesiser(("screen",), seed=3)[1]
    assert np.array_equal(image, Synthesiser(("screen",), seed=3)[1][0])
    assert not np.array_equal(image, Synthesiser(("screen",), seed=4)[1][0])
    assert all(len(label.characters) == len(label.text) for label in labels)
    assert score_iou(detector.detect(image).polygons, labels).hmean > 80


def test_more_kinds_take_their_turns_after_the_synthesisers_own(font):
    screens, both = (Synthesiser(kinds, 256, fonts=[font]) for kinds in (("screen",), ("screen", "grid")))
    for index in range(4):
        assert np.array_equal(screens.draw(index, ("grid",))[0], both[index][0])
    assert not np.array_equal(screens[1][0], both[1][0])


def test_synthesiser_uses_the_users_words_and_backgrounds(tmp_path):
    (tmp_path / "words.txt").write_text("ALPHA\r\nBETA\r\n", "utf-8-sig")
    cv2.imwrite(tmp_path / "green.png", np.full((50, 50, 3), (0, 200, 0), "u1"))
    synthesiser = Synthesiser(size=256, words=tmp_path / "words.txt", backgrounds=[tmp_path])
    drawn = [synthesiser[index] for index in range(15)]
    assert {label.text for _, labels in drawn for label in labels} == {"ALPHA", "BETA"}
    assert any((image == (0, 200, 0)).all(2).mean() > 0.3 for image, _ in drawn)


@pytest.mark.parametrize("seed", range(5))
def test_pixelation_leaves_the_ink_where_its_labels_are(seed):
    class OnlyPixelation(Chance):
        def happens(self, share):
            return share < 0.1  # it is the rarest

    crop = np.full((128, 128, 3), 255, np.uint8)
    crop[70:110, 50:120] = 0
    pixelated = augment.degrade(OnlyPixelation(seed), crop, 40, 1)
    assert not np.array_equal(pixelated, crop)
    moments = cv2.moments(255 - pixelated[..., 0])
    assert np.divide([moments["m10"], moments["m01"]], moments["m00"]) == pytest.approx([84.5, 89.5], abs=0.5)
