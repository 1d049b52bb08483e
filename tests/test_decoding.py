"""Maps to words, against a slow and literal reading of the method."""

from itertools import pairwise

import cv2
import numpy as np
import pytest
import shapely

from craft_sdk import Detections
from craft_sdk.decoding.characters import split_characters
from craft_sdk.decoding.layout import Words, arrange
from craft_sdk.decoding.words import decode_words
from craft_sdk.model_info import Settings
from craft_sdk.support import geometry


def literal_words(maps):
    text = maps[..., 0] > 0.4
    count, components, stats, _ = cv2.connectedComponentsWithStats(
        (text | (maps[..., 1] > 0.4)).astype("u1"), connectivity=4
    )
    for index in range(1, count):
        _, _, width, height, area = stats[index].tolist()
        own = components == index
        if area < 10 or maps[..., 0][own].max() < 0.7:
            continue
        side = 1 + int(2 * np.sqrt(area * min(width, height) / (width * height)))
        points = np.argwhere(cv2.dilate((own & text).astype("u1"), np.ones((side, side), "u1")))[:, ::-1]
        rectangle = cv2.minAreaRect(np.ascontiguousarray(points))
        is_square = abs(1 - max(rectangle[1]) / (min(rectangle[1]) + 1e-5)) <= 0.1
        quad = geometry.box_to_quad(geometry.bounds(points)) if is_square else cv2.boxPoints(rectangle)
        yield 2 * quad, maps[..., 0][own].max()


@pytest.mark.parametrize("seed", range(25))
def test_runs_give_the_literal_boxes(seed):
    random = np.random.default_rng(seed)
    size = random.integers(20, 120, 2).tolist()
    maps = cv2.resize(random.random((*random.integers(4, 25, 2), 2), np.float32) ** [3, 6], size).astype("f4")
    found, expected = decode_words(maps, Settings()), list(literal_words(maps))
    assert len(found.scores) == len(expected)
    for quad, score, (wanted, peak) in zip(found.quads, found.scores, expected, strict=True):
        assert shapely.Polygon(quad).hausdorff_distance(shapely.Polygon(wanted)) < 0.01
        assert score == peak
        assert geometry.signed_area(quad) > 0
        assert quad[0].sum() <= quad.sum(1).min() + 1e-3


@pytest.mark.parametrize(("value", "count"), [(0, 0), (1, 1), (np.nan, 0)])
def test_uniform_maps(value, count):
    words = Detections.from_footprints(decode_words(np.full((16, 16, 2), value, "f4"), Settings()), 32, 32)
    assert len(words.quads) == len(words.polygons) == len(words.characters) == len(words.lines) == count


@pytest.mark.parametrize(("start", "span"), [(210, 120), (30, 120), (180, 180), (130, 110)])
def test_outline_follows_an_arc(start, span):
    region = cv2.ellipse(np.zeros((240, 240), "f4"), (120, 120), (90, 90), 0, start, start + span, 1, 14)
    words = Detections.from_footprints(decode_words(np.dstack([region, 0 * region]), Settings()), 480, 480)
    (outline,) = words.polygons
    assert len(outline) == 14
    assert geometry.signed_area(outline) > 0
    assert np.allclose(geometry.length(geometry.outline_to_band(outline).mean(1) - 241), 180, atol=8)
    assert geometry.contains(outline, 2.0 * np.argwhere(region)[:, ::-1] + 1).mean() > 0.95


def test_watershed_cuts_in_the_valleys():
    x = np.arange(100) + 0.5
    ridge = np.max([np.exp(-(((x - centre) / 9) ** 2)) for centre in (10, 30, 80)], axis=0)
    assert np.allclose(split_characters(ridge[None]), [0, 0.2, 0.55, 1], atol=0.011)
    assert not len(split_characters(0.5 * ridge[None]))


@pytest.mark.parametrize("seed", range(20))
def test_band_is_found_whatever_the_point_order(seed):
    random = np.random.default_rng(seed)
    angles = np.linspace(-1, 1, random.integers(3, 9)) * random.uniform(0.6, 1.4)
    rails = [radius * np.column_stack([np.sin(angles), -np.cos(angles)]) for radius in (130, 100)]
    outline = np.roll(np.concatenate([rails[0], rails[1][::-1]]), seed, axis=0)[:: random.choice([1, -1])]
    band = geometry.polygon_to_band(outline)
    assert np.allclose(band[0], [rails[0][0], rails[1][0]], atol=0.01)
    assert np.allclose(band[-1], [rails[0][-1], rails[1][-1]], atol=0.01)


def test_rectify_undoes_a_turn():
    image = np.random.default_rng(0).integers(0, 255, (40, 60, 3), "u1")
    quad = np.float32([[30, 5], [30, 35], [20, 35], [20, 5]])
    assert np.array_equal(geometry.rectify(image, geometry.outline_to_band(quad)), np.rot90(image[5:35, 20:30]))


def group_lines(quads):
    return [line.words for block in arrange(Words.of(quads)).blocks for line in block]


def text_lines(random, left, right, top, count):
    for y in top + 18 * np.arange(count):
        stops = np.linspace(left, right, random.integers(5, 8))
        stops[1:-1] += random.uniform(-12, 12, len(stops) - 2)
        yield [[a, y, b - 5, y + 12] for a, b in pairwise(stops)]


@pytest.mark.parametrize("degrees", [0, 2, -4, 12])
@pytest.mark.parametrize("offset", [0, 7])
def test_two_columns_are_read_one_after_the_other(degrees, offset):
    random = np.random.default_rng(offset)
    blocks = [(0, 640, 0, 1), (0, 300, 40, 12), (340, 640, 40 + offset, 10), (0, 640, 290, 2)]
    lines = [line for block in blocks for line in text_lines(random, *block)]
    quads = geometry.box_to_quad(np.concatenate(lines)) + random.normal(0, 0.3, (1, 4, 2))
    quads = geometry.transform(quads, cv2.getRotationMatrix2D((0, 0), degrees, 1))
    order = random.permutation(len(quads))
    found = group_lines(quads[order])
    assert [len(line) for line in found] == [len(line) for line in lines]
    assert order[np.concatenate(found)].tolist() == list(range(len(quads)))


def test_a_table_is_read_across():
    cells = [[x, y, x + 40, y + 12] for y in range(0, 100, 20) for x in range(0, 400, 100)]
    lines = group_lines(geometry.box_to_quad(np.array(cells, float)))
    assert np.array_equal(lines, np.arange(20).reshape(5, 4))
