"""Lines, blocks, reading order, masks and redaction."""

import cv2
import numpy as np
import pages
import pytest
import shapely
from helpers import RECEIPT, SIGN, rows_of, run
from PIL import Image

from craft_sdk import Detections, Detector, UsageError
from craft_sdk.decoding.layout import Words, arrange
from craft_sdk.inputs import load_image
from craft_sdk.support import geometry
from craft_sdk.writers.drawing import overlay


def column(random, left, right, top, count, pitch=14):
    """Justified lines of words 12 high, each line a list of quads."""
    lines = []
    for y in top + pitch * np.arange(count):
        cuts = np.cumsum([0, *random.uniform(25, 60, max(2, (right - left) // 45))])
        cuts = left + cuts * (right - left + 3) / cuts[-1]
        lines.append(
            geometry.box_to_quad(
                np.column_stack([cuts[:-1], [y] * len(cuts[1:]), cuts[1:] - 3, [y + 12] * len(cuts[1:])])
            )
        )
    return lines


def turned(lines, degrees, about=(0, 0)):
    return [geometry.transform(line, cv2.getRotationMatrix2D(about, -degrees, 1)) for line in lines]


def read(lines, seed=0, **options):
    """The layout of shuffled words, and its blocks as lists of lines of the words' first numbers."""
    quads = np.concatenate(lines)
    order = np.random.default_rng(seed).permutation(len(quads))
    layout = arrange(Words.of(quads[order], directed=True), **options)
    return layout, [[order[line.words].tolist() for line in block] for block in layout.blocks]


def numbered(lines):
    return [part.tolist() for part in np.split(np.arange(sum(map(len, lines))), np.cumsum([*map(len, lines)])[:-1])]


@pytest.mark.parametrize("seed", range(24))
def test_narrow_columns_under_a_heading_at_any_turn(seed):
    random = np.random.default_rng(seed)
    turn, skew, count = 90 * (seed % 4), random.uniform(-30, 30), random.integers(2, 4)
    blocks = [column(random, 0, 210 * count - 10, -40, 1)]
    blocks += [column(random, 210 * at, 210 * at + 201, random.uniform(0, 6), 20) for at in range(count)]
    lines = [line for block in blocks for line in block]
    layout, found = read(turned(lines, turn + skew), seed)
    assert [line for block in found for line in block] == numbered(lines)
    assert list(map(len, found)) == list(map(len, blocks))
    assert layout.orientation == (turn, pytest.approx(skew, abs=0.3))


@pytest.mark.parametrize("degrees", [-35, 15, 90])
def test_a_large_stamp_leaves_a_receipts_rows_alone(degrees):
    rows = [geometry.box_to_quad(np.float32([[0, y, 50, y + 12], [300, y, 330, y + 12]])) for y in range(0, 100, 25)]
    stamp = turned([geometry.box_to_quad(np.float32([[-50, 10, 200, 90], [230, 10, 400, 90]]))], degrees, (175, 50))
    layout, found = read(rows + stamp)
    assert sorted(line for block in found for line in block) == numbered(rows + stamp)
    assert layout.orientation == (0, 0)


def test_paragraphs_part_at_a_gap_and_at_an_indent():
    random = np.random.default_rng(0)
    first = [*column(random, 0, 300, 0, 3), *column(random, 0, 120, 42, 1)]
    second = [*column(random, 18, 300, 56, 1), *column(random, 0, 300, 70, 3)]
    assert list(map(len, read(first + second + column(random, 0, 300, 124, 2))[1])) == [4, 4, 2]


def test_two_speech_bubbles_are_read_one_after_the_other():
    random = np.random.default_rng(0)
    lines = column(random, 0, 70, 0, 4) + column(random, 130, 200, 7, 3)
    assert read(lines)[1] == [numbered(lines)[:4], numbered(lines)[4:]]


def test_a_forms_answers_stay_with_their_questions():
    lines = [
        geometry.box_to_quad(np.float32([[0, y, 60, y + 12], [120, y - 4, 200, y + 8]])) for y in range(0, 150, 30)
    ]
    assert [line for block in read(lines)[1] for line in block] == numbered(lines)


def row(y, *spans):
    return geometry.box_to_quad(np.float32([[left, y, right, y + 12] for left, right in spans]))


def lines_read(lines):
    return [line for block in read(lines)[1] for line in block]


def test_a_margin_note_comes_before_the_text_beside_it():
    body = column(np.random.default_rng(0), 100, 500, 0, 12)
    note = [row(42, (40, 94)), row(56, (10, 94)), row(70, (55, 94))]
    lines = body[:3] + note + body[3:]
    assert lines_read(lines) == numbered(lines)


def test_a_lists_labels_stay_with_their_lines():
    lines = column(np.random.default_rng(0), 100, 500, 0, 12)
    for index, right in ((3, 70), (4, 94), (8, 88)):
        lines[index] = np.concatenate([row(14 * index, (20, right)), lines[index]])
    assert lines_read(lines) == numbered(lines)


@pytest.mark.parametrize("seed", range(5))
def test_an_index_is_read_down_and_an_indented_table_across(seed):
    random = np.random.default_rng(seed)
    index = [
        row(14 * line, (left + indent, left + indent + random.uniform(60, 150)))
        for left in (0, 220)
        for line, indent in enumerate(random.permutation([0] * 18 + [20] * 12))
    ]
    assert lines_read(index) == numbered(index)
    table = [np.concatenate([index[line], row(14 * line, (random.uniform(220, 330), 380))]) for line in range(30)]
    assert lines_read(table) == numbered(table)


def test_a_tight_table_is_not_two_columns_of_prose():
    lines = [row(y, *((x, x + 30) for x in (0, 37, 74, 111, 165, 202, 239, 276))) for y in range(0, 140, 14)]
    assert lines_read(lines) == numbered(lines)


def test_right_to_left_turns_lines_and_columns_round():
    random = np.random.default_rng(0)
    lines = column(random, 0, 200, 0, 8) + column(random, 230, 430, 0, 8)
    backwards = [line[::-1] for line in numbered(lines)]
    assert read(lines, right_to_left=True)[1] == [backwards[8:], backwards[:8]]


def test_vertical_text_runs_down_and_then_leftwards():
    columns = geometry.box_to_quad(np.float32([[x, 0, x + 20, 200] for x in (0, 30, 60)]))
    words = Detections(columns, np.ones(3, "f4"), 99, 200)
    layout = arrange(Words.of(geometry.along_text(words.quads)))
    assert [line.words.tolist() for line in layout.blocks[0]] == [[2], [1], [0]]


def test_words_round_an_arc_are_one_line():
    word = geometry.box_to_quad(np.float32([[-38, -210, 38, -190]]))
    arc = [np.concatenate([turned([word], degrees)[0] for degrees in (-50, -25, 0, 25, 50)])]
    inside = column(np.random.default_rng(0), -90, 90, -100, 2)
    assert read(arc + inside)[1] == [numbered(arc), numbered(arc + inside)[1:]]


def test_lines_break_at_wide_gaps_and_hold_their_words(detector):
    words = detector.detect(RECEIPT)
    lines = words.grouped("line")
    assert (len(words.lines), len(lines), len(words.grouped("block"))) == (5, 9, len(words.blocks))
    assert np.concatenate(lines.members).tolist() == np.concatenate(words.lines).tolist()
    for line, members, crop in zip(lines, lines.members, lines.crops(RECEIPT), strict=True):
        assert (
            shapely.Polygon(line.polygon).buffer(2).contains(shapely.multipoints(words.quads[members].reshape(-1, 2)))
        )
        assert crop.shape[1] == pytest.approx(np.ptp(words.xyxy[members][:, ::2]), abs=3)
    assert abs(lines.angles).max() < 3
    with pytest.raises(UsageError, match="level"):
        words.grouped("page")


def test_a_curved_line_keeps_its_curve_and_no_words_give_nothing(detector):
    words = detector.detect(SIGN)
    assert [len(outline) for outline in words.grouped("line").polygons] == [14, 4, 4]
    nothing = words[:0]
    assert (nothing.blocks, nothing.orientation, len(nothing.grouped("block")), nothing.mask(1).any()) == (
        (),
        (0, 0),
        0,
        False,
    )


@pytest.mark.parametrize("grow", [0, 0.25])
def test_a_mask_is_the_grown_words_even_where_they_overlap(grow):
    words = Detections(geometry.box_to_quad(np.float32([[20, 20, 120, 60], [100, 40, 180, 80]])), np.ones(2), 200, 100)
    expected, reach = np.zeros((100, 200), bool), int(40 * grow)
    for left, top, right, bottom in words.xyxy.astype(int):
        expected[top - reach : bottom + reach, left - reach : right + reach] = True
    mask = words.mask(grow)
    assert mask[expected].all()
    assert mask.sum() < 1.06 * expected.sum()


def test_redaction_leaves_no_ink_and_no_metadata(tmp_path):
    image, _ = pages.prose(500, 200, 13)
    exif = Image.Exif()
    exif[0x010E] = "a secret"
    Image.fromarray(image).save(tmp_path / "a.png", exif=exif)
    run("craft-detect", tmp_path / "a.png", "--redact", tmp_path / "out", "--masks", tmp_path / "out")
    redacted = tmp_path / "out" / "a.redacted.png"
    assert b"secret" not in redacted.read_bytes()
    assert Image.open(redacted).info == {}
    assert set(np.unique(load_image(redacted))) == {0, 255}
    assert (load_image(redacted)[image < 255] == 0).all()
    assert np.array_equal(load_image(redacted), Detector(favour_recall=True).detect(image).redacted(image))
    assert (load_image(tmp_path / "out" / "a.mask.png")[image < 128] == 255).mean() > 0.99


def test_the_level_reaches_rows_crops_and_labels(tmp_path):
    (row,) = rows_of(run("craft-detect", RECEIPT, "--level=line", "--crops", tmp_path / "crops").stdout)
    run("craft-detect", RECEIPT, "--level=line", "--format=icdar", "--output", tmp_path / "labels")
    labels = (tmp_path / "labels" / "res_receipt.txt").read_text().splitlines()
    assert len(row["detections"]) == len(list((tmp_path / "crops").iterdir())) == len(labels) == 9


def test_an_overlay_leaves_small_print_legible(detector):
    image = cv2.copyMakeBorder(pages.prose(400, 200, 10)[0], 0, 2400, 0, 2400, cv2.BORDER_REPLICATE)
    words = detector.detect(image[:200, :400])
    shown = overlay(image, Detections(words.quads, words.scores, 2800, 2600)).sum(2)
    assert shown[image[..., 0] < 80].max() < shown[image[..., 0] == 255].min()
