"""Where the network looks, and how the words of several scales are joined."""

from dataclasses import replace

import cv2
import numpy as np
import pages
import pytest
from helpers import same_words

from craft_sdk import Detections
from craft_sdk.evaluation.scoring import score_iou
from craft_sdk.passes import canvas
from craft_sdk.passes.finders import find
from craft_sdk.passes.merging import add_large_words
from craft_sdk.passes.windows import Signs, windows_round
from craft_sdk.support.geometry import box_to_quad


def boxes(rows, score):
    return Detections(box_to_quad(np.float32(rows)), np.full(len(rows), score, "f4"), 1000, 1000)


@pytest.mark.parametrize("seed", range(20))
def test_windows_take_in_every_sign_and_never_overlap(seed):
    random = np.random.default_rng(seed)
    height, width = random.integers(100, 900, 2)
    scale, own_scale = random.uniform(0.6, 2), random.uniform(0.1, 0.5)
    mask = random.random((int(height * own_scale), int(width * own_scale))) < random.choice([0, 1e-4, 1e-3, 1e-2])
    image = np.zeros((height, width, 3), "u1")
    covered = np.zeros(canvas.canvas_size(image, scale), int)
    for rows, columns in windows_round([Signs(mask, own_scale)], image, scale):
        covered[rows.start : rows.stop, columns.start : columns.stop] += 1
    assert covered.max() == mask.any()
    for y, x in (np.argwhere(mask) * scale / own_scale).astype(int):
        assert covered[max(y - 31, 0) : y + 32, max(x - 31, 0) : x + 32].all()


def test_a_photo_with_one_sign_is_mostly_skipped(detector):
    image = cv2.resize(np.random.default_rng(0).integers(90, 200, (6, 8, 3), "u1"), (1280, 720))
    sign, labels = pages.prose(260, 70, 18)
    image[300:370, 500:760] = sign
    pixels = []
    words = find(lambda part: pixels.append(part.size // 3) or detector.network(part), image, detector.info)
    assert same_words(words.quads, [label.polygon + np.array([500, 300]) for label in labels], iou=0.5)
    assert sum(pixels) < 0.5 * detector.info.settings.canvas_pixels


def test_small_pale_words_are_found_as_well_as_without_scouting(detector):
    paper = pages.Paper(1300, 900, 11)
    paper.ink = "#aaa"
    for index, word in enumerate(pages.WORDS[:12]):
        paper.write(60 + 97 * index, 40 + 70 * index, word)
    image, labels = paper.page()
    unscouted = replace(detector.info, settings=replace(detector.info.settings, coarse_pass=False))
    found, expected = (find(detector.network, image, info).polygons for info in (detector.info, unscouted))
    assert score_iou(found, labels).recalled >= score_iou(expected, labels).recalled - 1 >= 8


def test_a_letter_as_large_as_its_page(detector):
    paper = pages.Paper(900, 800, 650)
    paper.write(200, 0, "K")
    assert score_iou(detector.detect(paper.page()[0]).polygons, paper.labels).hmean == 100


def test_a_coarse_word_replaces_its_pieces_but_not_print():
    coarse = boxes([[0, 0, 300, 200]], 0.9)
    pieces = boxes([[10, 10, 90, 190], [110, 10, 190, 100]], 0.8)
    paragraph = boxes([[x, y, x + 90, y + 16] for x in (0, 100, 200) for y in range(0, 190, 20)], 0.8)
    caption = boxes([[10, 180, 90, 196]], 0.9)
    assert add_large_words(pieces, coarse, 50).xyxy.tolist() == coarse.xyxy.tolist()
    assert add_large_words(paragraph, coarse, 50).xyxy.tolist() == paragraph.xyxy.tolist()
    assert len(add_large_words(caption, coarse, 50)) == 2
    assert add_large_words(pieces, coarse, 250) is pieces


def test_a_whole_word_from_the_nearer_pass_may_stay():
    coarse = boxes([[0, 0, 300, 80]], 0.9)
    whole, piece = boxes([[10, 10, 290, 70]], 0.9), boxes([[10, 10, 120, 70]], 0.9)
    assert add_large_words(whole, coarse, 50, keep_whole=True).xyxy.tolist() == whole.xyxy.tolist()
    assert add_large_words(piece, coarse, 50, keep_whole=True).xyxy.tolist() == coarse.xyxy.tolist()
    assert add_large_words(whole, coarse, 50).xyxy.tolist() == coarse.xyxy.tolist()
