import itertools
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pages
import pytest
from helpers import RECEIPT, SIGN, red_bars, same_words

from craft_sdk import Detector, ImageError, UsageError
from craft_sdk.evaluation.scoring import match, score_iou, to_shapes
from craft_sdk.model_info import Settings
from craft_sdk.passes import canvas
from craft_sdk.passes.search import Pass, decode_passes
from craft_sdk.support import geometry


def test_import_is_light_and_silent():
    code = "import craft_sdk.cli.evaluate, os, sys; print(os.environ['ORT_DISABLE_TELEMETRY'], *sys.modules)"
    flag, *modules = subprocess.check_output([sys.executable, "-c", code], text=True, env={}).split()
    assert flag == "1"
    assert not {"tensorflow", "keras", "craft_export", "ray"} & set(modules)


def test_finds_the_words_that_were_drawn(detector):
    image, labels = pages.prose(640, 400, 18)
    assert score_iou(detector.detect(image).polygons, labels).hmean > 95


def test_many_threads_and_one_agree(detector):
    images = [pages.prose(200 + 37 * index, 300 - 20 * index, 16, index)[0] for index in range(8)]
    alone = [detector.detect(image).quads for image in images]
    with ThreadPoolExecutor(4) as pool:
        for results in (detector.detect_many(iter(images)), pool.map(detector.detect, images)):
            assert all(np.array_equal(words.quads, quads) for words, quads in zip(results, alone, strict=True))


def test_many_is_lazy_and_safe_with_a_reused_buffer(ink):
    drawn, frame = [], np.zeros((64, 400, 3), "u1")

    def frames():
        for index in itertools.count():
            drawn.append(index)
            frame[:] = red_bars(400, 64, [(10 * index, 20, 10 * index + 60, 40)])
            yield frame

    lefts = [words.xyxy[0, 0] for words in itertools.islice(Detector(ink).detect_many(frames()), 1, 6)]
    assert np.allclose(np.diff(lefts), 10, atol=1.5)
    assert len(drawn) < 30


def test_many_raises_at_the_bad_inputs_turn_or_hands_it_over(detector):
    results = detector.detect_many([RECEIPT, "missing.png", SIGN])
    assert next(results).source == str(RECEIPT)
    with pytest.raises(ImageError, match=r"missing\.png"):
        next(results)
    errors = []
    assert len(list(detector.detect_many([RECEIPT, "missing.png", SIGN], errors.append))) == 2
    assert [error.source for error in errors] == ["missing.png"]


def test_detections_slice_and_stay_frozen(detector):
    words = detector.detect(SIGN)
    curved = words[np.array([len(outline) > 4 for outline in words.polygons])]
    assert (len(words), len(curved), len(words[:2]), len(words[[]])) == (5, 1, 2, 0)
    assert curved[0].polygon.shape == (14, 2)
    assert [word.score for word in words[::-1]] == words.scores[::-1].tolist()
    assert np.array_equal(pickle.loads(pickle.dumps(curved)).polygons[0], curved.polygons[0])
    with pytest.raises(ValueError, match="read-only"):
        words.quads[0] = 0
    (crop,) = curved.crops(SIGN, height=32)
    assert crop.shape[0] == 32
    assert 4 < crop.shape[1] / 32 < 8
    with pytest.raises(UsageError, match="720x540"):
        words.crops(RECEIPT)


def test_characters_are_counted(detector):
    image, labels = pages.prose(700, 400, 28)
    words = detector.detect(image)
    pairs = match(to_shapes([label.polygon for label in labels]), to_shapes(words.quads))
    right = [len(words.characters[found]) == len(labels[label].text) for label, found in pairs.items()]
    assert len(right) > 30
    assert np.mean(right) > 0.5


@pytest.mark.parametrize("digits", [1, 2, 3, 5, 8])
def test_a_column_of_numbers_is_not_taken_for_a_line(detector, digits):
    image, labels = pages.number_grid(20, digits, 1.6)
    words = detector.detect(image)
    assert score_iou(words.polygons, labels).hmean > 90
    assert np.mean(abs(words.angles) < 20) > 0.9


@pytest.mark.parametrize("degrees", [0, 4, -20])
def test_angles_and_reading_order_on_a_skewed_page(detector, degrees):
    paper = pages.Paper(900, 700, 16)
    paper.prose(150, 200, 420, 500)
    paper.prose(470, 200, 740, 500, seed=1)
    image, labels = paper.page()
    turn = cv2.getRotationMatrix2D((450, 350), -degrees, 1)
    words = detector.detect(cv2.warpAffine(image, turn, (900, 700), borderValue=(255,) * 3)).in_reading_order()
    assert np.median(words.angles) == pytest.approx(degrees, abs=2)
    pairs = match(to_shapes([label.moved(turn).polygon for label in labels]), to_shapes(words.quads))
    assert len(pairs) > 0.9 * len(labels)
    assert list(pairs.values()) == sorted(pairs.values())


def test_maps_line_up_with_the_image(ink):
    maps, scale = Detector(ink).maps(red_bars(400, 200, [(100, 40, 300, 80)]))
    assert maps.shape == (200 * scale, 400 * scale, 2)
    assert np.allclose(geometry.bounds(np.argwhere(maps[..., 0] > 0.5)[:, ::-1]) / scale, [100, 40, 300, 80], atol=2)


@pytest.mark.parametrize("seed", range(8))
def test_tiles_join_into_the_whole_map(ink, seed):
    random, network = np.random.default_rng(seed), Detector(ink).engine.run
    image = cv2.resize(random.integers(0, 255, (40, 40, 3), "u1"), random.integers(200, 900, 2).tolist())
    scale = [1, 1.4][seed % 2]
    whole = network(canvas.pad(canvas.rescale(image, scale)))
    assert abs(canvas.run_tiles(network, image, scale, (256, 384)) - whole).max() < 0.02


def test_a_word_across_seams_comes_out_once_and_whole(ink):
    (box,) = Detector(ink).detect(red_bars(9000, 300, [(100, 100, 8900, 130)])).xyxy
    assert np.allclose(box, [100, 100, 8900, 130], atol=8)


@pytest.mark.parametrize(
    ("parts", "columns"),
    [
        ([pages.prose(400, 700, 13, seed) for seed in range(8)], 1),
        ([pages.drawing(1000, 750, 13, seed) for seed in range(16)], 4),
    ],
    ids=["strip", "drawing"],
)
def test_a_large_image_scores_like_its_parts(detector, parts, columns):
    image, labels = pages.assemble(parts, columns)
    apart = np.mean([score_iou(detector.detect(part).polygons, own).hmean for part, own in parts])
    assert score_iou(detector.detect(image).polygons, labels).hmean > max(apart - 3, 80)


def test_a_giant_heading_and_small_print_on_one_page(detector):
    heading, page = pages.Paper(900, 300, 230), pages.prose(900, 300, 14)
    heading.write(60, 0, "SALE")
    image, labels = pages.assemble([heading.page(), page], 1)
    found = match(to_shapes([label.polygon for label in labels]), to_shapes(detector.detect(image).polygons))
    assert 0 in found
    assert len(found) > 0.95 * len(labels)


def test_a_coarse_piece_does_not_double_a_whole_curved_word():
    def arc(scale, start, stop):
        size, radius = int(400 * scale), int(150 * scale)
        region = cv2.ellipse(
            np.zeros((size, size), "f4"), (size // 2,) * 2, (radius,) * 2, 0, start, stop, 1, int(36 * scale)
        )
        return Pass(np.dstack([region, 0 * region]), scale)

    (outline,) = decode_passes([arc(1 / 3, 20, 50), arc(1, 20, 170)], Settings(), 800, 800).polygons
    assert len(outline) == 14


def test_a_huge_sign_needs_no_fine_pass(detector, monkeypatch):
    pixels, inner = [], detector.engine.run
    small = detector.detect(SIGN)
    monkeypatch.setattr(detector.engine, "run", lambda image: pixels.append(image.size // 3) or inner(image))
    huge = cv2.resize(detector.detect_with_pixels(SIGN)[1], None, fx=5.5, fy=5.5)
    pixels.clear()
    assert same_words(detector.detect(huge).quads / 5.5, small.quads, iou=0.6)
    assert sum(pixels) < 2.5e6


@pytest.mark.parametrize(
    "option", [{"canvas_size": 0}, {"low_text": 2}, {"mag_ratio": np.nan}, {"provider": "gpu"}, {"dpi": 0}]
)
def test_wrong_options(option):
    with pytest.raises(UsageError, match=next(iter(option))):
        Detector(**option)
