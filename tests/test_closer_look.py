"""A second pass for a page's small print, which leaves out the words that are found already."""

import numpy as np
import pages
import pytest

from craft_sdk import Detections
from craft_sdk.evaluation.scoring import score_iou
from craft_sdk.passes.canvas import Window
from craft_sdk.passes.merging import patch_in, words_beyond
from craft_sdk.passes.search import decode_passes, run_passes
from craft_sdk.support import geometry


def words_at(*boxes):
    return Detections(geometry.box_to_quad(np.float32(boxes).reshape(-1, 4)), np.ones(len(boxes), "f4"), 500, 500)


@pytest.fixture(scope="module")
def page_with_a_footnote():
    """A4 at 150 dpi."""
    body, footnote = pages.Paper(1240, 1754, 24), pages.Paper(1240, 1754, 9)
    body.prose(24, 24, 1216, 1600)
    footnote.prose(24, 1710, 1216, 1745)
    return np.minimum(body.image, footnote.image), body.labels + footnote.labels


def test_a_footnote_is_read_without_running_the_body_again(detector, page_with_a_footnote):
    (image, labels), runs = page_with_a_footnote, []

    def network(canvas):
        runs.append(canvas.size // 3)
        return detector.network(canvas)

    words, passes = run_passes(network, image, detector.info.settings, single_pass=False)
    assert passes[-1].scale > 1
    assert sum(runs) < 3e6  # the whole page at that scale is 4.3 million by itself
    assert score_iou(words.polygons, labels).hmean > 97
    small = [label for label in labels if label.polygon[0, 1] > 1700]
    assert score_iou(words[words.xyxy[:, 1] > 1700].polygons, small).hmean > 80


def test_stored_passes_decode_to_the_same_words(detector, page_with_a_footnote):
    image, settings = page_with_a_footnote[0], detector.info.settings
    words, passes = run_passes(detector.network, image, settings, single_pass=False)
    assert sorted(decode_passes(passes, settings, words.width, words.height).xyxy.tolist()) == sorted(
        words.xyxy.tolist()
    )


def test_a_word_is_inside_a_window_only_with_room_round_it_or_at_the_images_edge():
    words = words_at([50, 50, 90, 60], [0, 0, 40, 10], [50, 110, 90, 120], [100, 50, 200, 60], [460, 480, 500, 500])
    windows = [Window(range(256), range(256)), Window(range(768, 1024), range(768, 1024))]
    assert words_beyond(words, windows, 2).tolist() == [False, False, True, True, False]


def test_a_piece_of_a_kept_word_is_dropped():
    kept, piece, new = [100, 50, 200, 60], [100, 50, 128, 60], [20, 20, 40, 26]
    assert patch_in(words_at(piece, new), words_at(kept)).xyxy.tolist() == [kept, new]
    assert patch_in(words_at(), words_at(kept)).xyxy.tolist() == [kept]
    assert patch_in(words_at(new), words_at()).xyxy.tolist() == [new]


def test_a_blank_page_gets_no_main_pass_for_its_edge(detector):
    def responding_to_black(canvas):
        sides.append(max(canvas.shape))
        return np.float32(canvas[::2, ::2] < 128) * np.float32([0, 0, 1])

    sides = []
    run_passes(responding_to_black, np.full((1754, 1240, 3), 255, "u1"), detector.info.settings, single_pass=False)
    assert sides == [384, 192, 96]  # the scouts
