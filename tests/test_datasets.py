import json
import random

import numpy as np
import pytest
from common import DATA
from helpers import RECEIPT, needs_data
from PIL import Image
from scipy.io import savemat

from craft_sdk import LabelError
from craft_sdk.evaluation.datasets import read_dataset

QUAD = [[10, 20], [110, 20], [110, 50], [10, 50]]
FLAT = "10,20,110,20,110,50,10,50"
SIX = [[10, 20], [60, 10], [110, 20], [110, 50], [60, 40], [10, 50]]


@pytest.fixture
def read(tmp_path):
    (tmp_path / "images").mkdir()
    Image.new("L", (200, 100)).save(tmp_path / "images" / "img_1.JPG")

    def write_and_read(name, content, encoding="utf-8"):
        (tmp_path / name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode(encoding))
        (sample,) = read_dataset(tmp_path).samples
        return [(label.polygon.tolist(), label.text, label.ignore) for label in sample.labels]

    return write_and_read


MAKERS_LINE = "x: [[ 10 60 110\n 110 60 10]], y: [[20 10 20 50 40 50]], ornt: [u'c'], transcriptions: [u'1,000']"
RECTANGLE = {"label": "1,000", "shape_type": "rectangle", "points": [[110, 50], [10, 20]]}
COCO = {
    "images": [{"id": 4, "file_name": "img_1.JPG"}],
    "categories": [{"id": 1, "name": "text"}],
    "annotations": [{"image_id": 4, "category_id": 1, "bbox": [10, 20, 100, 30], "text": "1,000"}],
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "content", "polygon"),
    [
        ("gt_img_1.txt", '10 20 110 50 "1,000"\r\n', QUAD),
        ("gt_img_1.txt", '10, 20, 110, 50, "1,000"', QUAD),
        ("gt_img_1.txt", f"\r\n{FLAT},1,000\r\n\r\n", QUAD),
        ("gt_img_1.txt", FLAT.replace(",", ";") + ";1,000\n;;;;", QUAD),
        ("img_1.txt", f'{FLAT},"1,000",,', QUAD),
        ("gt_img_1.txt", f"{FLAT},Latin,1,000", QUAD),
        ("img_1.jpg.txt", "10,20,60,10,110,20,110,50,60,40,10,50,1,000", SIX),
        ("poly_gt_img_1.txt", MAKERS_LINE, SIX),
        ("img_1.json", {"form": [{"words": [{"box": [10, 20, 110, 50], "text": "1,000"}]}]}, QUAD),
        ("any.json", COCO, QUAD),
        ("a.json", {"imagePath": "..\\old\\img_1.jpg", "shapes": [RECTANGLE]}, QUAD),
        ("Label.txt", f'images/img_1.JPG\t[{{"transcription": "1,000", "points": {SIX}}}]\r\n', SIX),
    ],
)  # fmt: skip
def test_every_format(read, name, content, polygon, encoding):
    assert read(name, content, encoding) == [(polygon, "1,000", False)]


@pytest.mark.parametrize("seed", range(15))
def test_any_transcription_survives(read, seed):
    chance = random.Random(seed)
    pool = [
        "7",
        "2024",
        "12,5",
        "1,234,567",
        "1,2,Go",
        "a, b",
        ",",
        "###",
        "",
        "café",
        "東京",
        "3.50",
        "it's",
        "5 kg",
        "-",
        "#1",
    ]
    texts = [*chance.choices(pool, k=8), *["word"] * 30]
    labels = read("gt_img_1.txt", "\n".join(f"{FLAT},{text}" for text in texts))
    assert labels == [(QUAD, text, text == "###") for text in texts]


def test_a_spreadsheets_empty_column(read):
    assert [text for _, text, _ in read("gt_img_1.txt", f"sep=,\n{FLAT},a,\n{FLAT},7,")] == ["a", "7"]


def test_windows_code_page(read):
    assert read("gt_img_1.txt", f"{FLAT},café", "cp1252") == [(QUAD, "café", False)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("gt_img_1.txt", f"{FLAT},a\n\n10,20,x,20,b", r"gt_img_1.txt, line 3: expected 8"),
        ("gt_img_1.txt", f"{FLAT},a\n10,20,110,20,110,50,10,b", r"line 2: expected 8"),
        ("gt_img_2.txt", f"{FLAT},a", "gt_img_2.txt: its image"),
        ("gt_img_1.txt", "900,900,990,900,990,950,900,950,a", "every label lies outside"),
        ("Label.txt", 'img_1.JPG\t[]\nimg_1.JPG\t[{"transcription": "a"}]', r"line 2: 'points' is missing"),
        ("a.json", '{"shapes": [\n{,', r"a.json: .*line 2"),
        ("a.json", COCO | {"images": []}, "annotation 1: no image has the id 4"),
        (
            "a.json",
            COCO | {"images": [{"id": 4, "file_name": "img_1.JPG", "width": 9, "height": 9}]},
            "for an image of",
        ),
        ("README.txt", "Our data", "found no labels"),
    ],
)
def test_a_bad_label_names_its_place(read, name, content, message):
    with pytest.raises(LabelError, match=message):
        read(name, content)


def test_a_label_outside_is_left_out_and_one_partly_outside_is_kept(read):
    labels = read("gt_img_1.txt", "-5,20,50,20,50,50,-5,50,edge\n900,20,990,20,990,50,900,50,far")
    assert [text for _, text, _ in labels] == ["edge"]


def test_synthtext(tmp_path):
    def cell(value):
        array = np.empty((1, 1), object)
        array[0, 0] = value
        return array

    Image.new("L", (200, 100)).save(tmp_path / "a.jpg")
    characters = np.array([np.add(QUAD, shift) for shift in range(5)], float)
    content = {
        "imnames": "a.jpg",
        "wordBB": characters[:3].T,
        "charBB": characters.T,
        "txt": np.array(["ab\nc ", "de   "]),
    }
    savemat(tmp_path / "gt.mat", {key: cell(value) for key, value in content.items()})
    (sample,) = read_dataset(tmp_path).samples
    assert [label.text for label in sample.labels] == ["ab", "c", "de"]
    assert np.array_equal(sample.labels[2].characters, characters[3:])


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("frame", ["upright", "stored"])
def test_labels_follow_the_ink_under_exif_rotation(tmp_path, orientation, frame):
    from test_images import STORED

    upright = np.full((300, 420), 255, "u1")
    upright[30:60, 30:200] = np.asarray(Image.open(RECEIPT))[30:60, 30:200, 0]
    mask = np.zeros_like(upright)
    mask[30:60, 30:200] = 1
    exif, store = Image.Exif(), STORED[orientation - 1]
    exif[0x0112] = orientation
    Image.fromarray(store(upright)).save(tmp_path / "a.jpg", exif=exif)
    ys, xs = np.nonzero(store(mask) if frame == "stored" else mask)
    (tmp_path / "a.txt").write_text(f'{xs.min()} {ys.min()} {xs.max() + 1} {ys.max() + 1} "Corner"')
    polygon = read_dataset(tmp_path).samples[0].labels[0].polygon
    assert [*polygon.min(0), *polygon.max(0)] == [30, 30, 200, 60]


def test_an_undecidable_rotation_asks(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 3
    Image.new("L", (200, 100)).save(tmp_path / "a.jpg", exif=exif)
    (tmp_path / "a.txt").write_text(f"{FLAT},a")
    with pytest.raises(LabelError, match="--label-frame"):
        read_dataset(tmp_path)
    assert read_dataset(tmp_path, frame="upright").samples[0].labels[0].polygon.tolist() == QUAD


@needs_data
def test_real_icdar_2013_files(tmp_path):
    folder = DATA / "data" / "formats" / "icdar2013"
    for file in folder.iterdir():
        Image.new("1", (4000, 3000)).save(tmp_path / f"{file.stem[3:]}.png")
    words = {sample.image.stem: sample.labels[0] for sample in read_dataset(folder, tmp_path).samples}
    assert (words["100"].text, words["100"].polygon[2].tolist()) == ("Footpath", [411, 181])
    assert (words["img_1"].text, words["img_1"].polygon[2].tolist()) == ("Tiredness", [920, 215])
