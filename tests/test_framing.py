"""A word that fills its picture is looked at again, with room round it."""

import numpy as np
import pages
import pytest

from craft_sdk.decoding.shapes import Cells
from craft_sdk.evaluation.scoring import Tally, score_iou
from craft_sdk.passes import canvas
from craft_sdk.passes.framing import with_room


def copying_network(image):
    """Its first two maps are the picture's red. Wherever that is full, it sees text 24 pixels high."""
    maps = np.repeat(image[::2, ::2, :1] / np.float32(255), 3, axis=2)
    for plane in Cells.of(maps[..., 2])[1:]:
        plane[:] = 0
    return maps


def picture(height, width, left):
    image = np.full((height, width, 3), 51, np.uint8)
    image[20:44, left : left + 40] = 255
    return image


@pytest.mark.parametrize(("height", "width"), [(64, 64), (70, 101), (160, 900)])
def test_framed_maps_lie_where_the_plain_ones_did(height, width):
    image = picture(height, width, left=4)
    plain = canvas.run_scaled(copying_network, image, 1)
    framed = with_room(copying_network, image, 1, plain)
    assert framed is not plain
    expected = np.where(plain[..., 0] == 1, 1, 0.2)  # the ground runs on through the padding
    np.testing.assert_allclose(framed[..., 0], expected, atol=1e-6)


@pytest.mark.parametrize(("side", "left", "channels"), [(100, 30, 3), (200, 0, 3), (100, 0, 2)])
def test_no_second_run_for_a_word_with_room_a_large_view_or_a_model_without_shapes(side, left, channels):
    image = picture(side, side, left)
    plain = canvas.run_scaled(copying_network, image, 1)[..., :channels]
    assert with_room(copying_network, image, 1, plain) is plain


@pytest.mark.parametrize("size", [16, 40, 600])
def test_words_that_are_cropped_close_are_found(detector, size):
    crops = [pages.close_crop(size, seed=seed) for seed in range(20)]
    tally = sum((score_iou(detector.detect(image).polygons, labels) for image, labels in crops), Tally())
    assert tally.hmean > 85
