import json
import random
import sys
import time
import timeit

import numpy as np
import pytest
from common import DATA
from helpers import RECEIPT, needs_data
from PIL import Image

from craft_sdk import LabelError, UsageError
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
FOURTEEN = [[10 + 15 * i, 20 + i % 3] for i in range(7)] + [[100 - 15 * i, 50 - i % 3] for i in range(7)]
ROW = {"source": "img_1.JPG", "width": 200, "height": 100, "detections": [{"quad": QUAD, "text": "1,000"}]}
COCO = {
    "images": [{"id": 4, "file_name": "img_1.JPG"}],
    "categories": [{"id": 1, "name": "text"}],
    "annotations": [{"image_id": 4, "category_id": 1, "bbox": [10, 20, 100, 30], "text": "1,000"}],
}


def flat(points):
    return ",".join(map(str, np.ravel(points)))


def coco(*annotations):
    return COCO | {
        "annotations": [{"image_id": 4, "category_id": 1, "bbox": [10, 20, 100, 30]} | a for a in annotations]
    }


def coco_text(**fields):
    word = {"image_id": 4, "bbox": [10, 10, 100, 40], "utf8_string": "1,000", "legibility": "legible"}
    return {"cats": {}, "imgs": {"4": COCO["images"][0]}, "anns": {"7": word | fields}, "imgToAnns": {"4": [7]}}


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
        ("gt_img_1.txt", f'{FLAT},0,"1,000"', QUAD),
        ("img_1.txt", f"{flat(FOURTEEN)},####1,000", FOURTEEN),
        ("any.json", COCO, QUAD),
        ("any.json", coco({"image_id": "4", "segmentation": [[]], "attributes": {"Text": "1,000"}}), QUAD),
        ("any.json", coco({"segmentation": [SIX], "text": "1,000"}) | {"info": {"source": "x", "error": 0}}, SIX),
        ("any.json", coco_text(mask=np.ravel(SIX).tolist()), SIX),
        ("any.json", coco_text(polygon=np.ravel(SIX).tolist()), SIX),
        ("any.json", coco_text(points=np.ravel(SIX).tolist()), SIX),
        ("rows.jsonl", json.dumps(ROW, sort_keys=True), QUAD),
        ("rows.txt", '{"error": "bad", "source": "b.png"}\n' + json.dumps(ROW, indent=2), QUAD),
        ("rows.json", [ROW], QUAD),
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


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "café"),
        ("cp1252", "Straße München Ausgang Bäckerei für Tür Größe"),
        ("gbk", "出口 安全 停车场 北京市 欢迎光临 中国银行"),
        ("shift_jis", "東京 出口 ありがとう ラーメン 駐車場 新宿駅"),
        ("cp1251", "Выход Аптека Москва улица магазин Продукты"),
        ("euc_kr", "출구 서울 약국 주차장 은행 환영합니다"),
        ("utf-8", "café 東京 € ½ Ω é ° ñ"),
    ],
)
def test_encodings(read, tmp_path, encoding, words):
    labels = read("gt_img_1.txt", "".join(f"{FLAT},{word}\r\n" for word in words.split()), encoding)
    assert labels == [(QUAD, word, False) for word in words.split()]
    assert ("guessed the encoding" in read_dataset(tmp_path).summary()) == (encoding != "utf-8")


def test_one_accent_at_the_end_of_a_long_file(read):
    content = json.dumps({"padding": "x" * 300_000} | coco({"text": "é"}), ensure_ascii=False)
    assert read("a.json", content)[0][1] == "é"


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("separator", "spelling"), [(";", "{}"), ("\t", "{}"), (" ", "{}"), (",", '"{}"')])
def test_decimal_commas(read, seed, separator, spelling):
    chance = np.random.default_rng(seed)
    shape, digits = (QUAD, SIX)[seed % 2], chance.integers(1, 4)
    polygons = np.round(shape + chance.uniform(0, 5, (3, len(shape), 2)), digits)
    lines = [[spelling.format(f"{value:g}".replace(".", ",")) for value in polygon.ravel()] for polygon in polygons]
    labels = read("gt_img_1.txt", "\n".join(separator.join([*line, "a, b"]) for line in lines))
    assert np.allclose([polygon for polygon, _, _ in labels], polygons)
    assert {text for _, text, _ in labels} == {"a, b"}


@pytest.mark.parametrize("seed", range(10))
def test_ctw1500_counts_its_points_from_the_boxs_corner(read, seed):
    polygon = FOURTEEN + np.random.default_rng(seed).integers(-3, 4, (14, 2)) + 5 * seed
    line = flat([polygon.min(0), polygon.max(0), *(polygon - polygon.min(0))])
    assert read("img_1.txt", line) == [(polygon.tolist(), "", False)]


def test_sixteen_points_are_not_offsets(read):
    polygon = [*FOURTEEN, [5, 40], [5, 30]]
    assert read("img_1.txt", flat(polygon)) == [(polygon, "", False)]


@pytest.mark.parametrize(
    ("value", "ignore"), [("0", False), ("false", False), (None, False), (0, False), ("1", True), (True, True)]
)
def test_flags_written_as_text(read, tmp_path, value, ignore):
    for content in (
        coco({"iscrowd": value}),
        coco({"attributes": {"ignore": value}}),
        {"imagePath": "img_1.JPG", "shapes": [RECTANGLE | {"difficult": value}]},
    ):
        assert read("a.json", content)[0][2] == ignore
    (tmp_path / "a.json").unlink()
    assert read("Label.txt", f"img_1.JPG\t{json.dumps([{'points': QUAD, 'difficult': value}])}")[0][2] == ignore


def test_other_sets_marks_for_do_not_care(read, tmp_path):
    assert read("a.json", coco_text(legibility="illegible"))[0][2]
    assert read("a.json", coco_text(points=QUAD, utf8_string="."))[0][2]
    assert not read("a.json", coco_text(mask=QUAD, utf8_string="."))[0][2]
    (tmp_path / "a.json").unlink()
    assert [ignore for _, _, ignore in read("img_1.txt", f'{FLAT},1,"a"\n{FLAT},0,"b"')] == [True, False]


def test_cvat_turns_a_box_clockwise_about_its_centre(read):
    ((polygon, _, _),) = read("a.json", coco({"bbox": [60, 40, 80, 20], "attributes": {"rotation": 90.0}}))
    assert np.allclose(polygon, [[110, 10], [110, 90], [90, 90], [90, 10]])


def test_label_studios_box_round_a_polygon_is_the_same_word(read, tmp_path):
    polygon = {"segmentation": [np.ravel(SIX).tolist()]}
    twin, other = {"segmentation": [], "bbox": [10, 10, 99, 40]}, {"bbox": [120, 20, 50, 30]}
    labels = read("result.json", coco(twin, polygon, other))
    assert [points for points, _, _ in labels] == [SIX, [[120, 20], [170, 20], [170, 50], [120, 50]]]
    assert "left out 1 boxes" in read_dataset(tmp_path).summary()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("names_file", "content", "names"),
    [
        ("data.yaml", "path: .\nnames:\n  0: stamp\n  1: no\n", ["stamp", "no"]),
        ("data.yaml", "nc: 2\nnames: ['stamp', 'road sign']", ["stamp", "road sign"]),
        ("labels/val/classes.txt", "stamp\r\nroad sign\r\n", ["stamp", "road sign"]),
        ("obj.names", "stamp\nroad sign", ["stamp", "road sign"]),
        ("other.yaml", "epochs: 3", ["0", "1"]),
    ],
)
def test_yolo(tmp_path, seed, names_file, content, names):
    chance, expected = np.random.default_rng(seed), {}
    for part in ("train", "val"):
        size = chance.integers(200, 400, 2)
        box, polygon = QUAD + chance.uniform(0, 9, 2), (QUAD, SIX)[seed % 2] + chance.uniform(50, 60, (1, 2))
        rows = [[1, *box.mean(0) / size, *np.ptp(box, axis=0) / size], [0, *(polygon / size).ravel()]]
        text = "\n".join(" ".join(f"{value:g}" for value in row) for row in rows)
        for folder in ("images", "labels"):
            (tmp_path / folder / part).mkdir(parents=True)
        Image.new("L", size.tolist()).save(tmp_path / "images" / part / "a.png")
        (tmp_path / "labels" / part / "a.txt").write_text(text.replace(".", ",") if seed == 4 else text)
        expected[part] = box, polygon
    (tmp_path / names_file).write_text(content)
    data = read_dataset(tmp_path)
    assert data.formats == ["YOLO"]
    for sample in data.samples:
        for label, polygon in zip(sample.labels, expected[sample.image.parent.name], strict=True):
            assert np.allclose(label.polygon, polygon, atol=0.01)
    assert [label.category for label in data.samples[1].labels] == names[::-1]


def test_label_studios_oriented_yolo_holds_each_word_twice(read):
    frame = [[10, 10], [110, 10], [110, 50], [10, 50]]
    shapes = SIX, frame, np.add(QUAD, 45), np.add(QUAD, 45)
    labels = read(
        "img_1.txt", "\n".join("0 " + flat(np.divide(shape, (200, 100))).replace(",", " ") for shape in shapes)
    )
    assert [np.rint(polygon).tolist() for polygon, _, _ in labels] == [SIX, shapes[2].tolist()]


def test_yolo_names_must_cover_the_classes_and_agree(read, tmp_path):
    (tmp_path / "classes.txt").write_text("stamp")
    with pytest.raises(LabelError, match=r"img_1\.txt, line 1: class 1 has no name"):
        read("img_1.txt", "1 .3 .35 .5 .3")
    (tmp_path / "data.yaml").write_text("names: [a, b]")
    with pytest.raises(LabelError, match="name the classes differently"):
        read_dataset(tmp_path)


def test_yolo_fractions_are_of_the_upright_image(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (100, 200)).save(tmp_path / "a.jpg", exif=exif)
    (tmp_path / "a.txt").write_text("0 0.3 0.35 0.5 0.3")
    assert np.allclose(read_dataset(tmp_path).samples[0].labels[0].polygon, QUAD, atol=0.01)


def test_labels_for_a_pdf_at_another_resolution(tmp_path):
    Image.new("L", (200, 100)).save(tmp_path / "a.pdf", resolution=75)
    (tmp_path / "rows.jsonl").write_text(json.dumps(ROW | {"source": "a.pdf"}))
    assert np.allclose(read_dataset(tmp_path).samples[0].labels[0].polygon, np.multiply(QUAD, 2), atol=1)


def test_folders_that_share_a_file_name_pair_rightly_in_linear_time(tmp_path):
    Image.new("L", (200, 100)).save(tmp_path / "1.png")

    def seconds(count):
        for number in range(count):
            for kind in ("images", "labels"):
                (tmp_path / str(count) / kind / f"n{number}").mkdir(parents=True)
            (tmp_path / str(count) / "images" / f"n{number}" / "1.png").hardlink_to(tmp_path / "1.png")
            (tmp_path / str(count) / "labels" / f"n{number}" / "1.txt").write_text(f"{FLAT},n{number}")
        samples = read_dataset(tmp_path / str(count)).samples
        assert [sample.image.parent.name for sample in samples] == [sample.labels[0].text for sample in samples]
        # timeit turns off the garbage collector, whose pauses depend on what earlier tests loaded.
        return min(
            timeit.repeat(lambda: read_dataset(tmp_path / str(count)), timer=time.process_time, repeat=3, number=1)
        )

    assert seconds(1000) < 25 * seconds(100)


def test_an_image_that_two_folders_could_hold_is_an_error(read, tmp_path):
    (tmp_path / "copies").mkdir()
    Image.new("L", (200, 100)).save(tmp_path / "copies" / "img_1.png")
    with pytest.raises(LabelError, match="could be its image"):
        read("gt_img_1.txt", f"{FLAT},a")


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
        ("a.json", COCO | {"images": [{"id": 4, "file_name": "img_1.JPG", "width": 100, "height": 200}]}, "image of"),
        ("a.json", COCO | {"images": COCO["images"] * 2}, "two images have the id 4"),
        ("a.json", coco({"iscrowd": "maybe"}), "annotation 1: expected true or false"),
        ("a.json", coco({"bbox": [0.1, 0.2, 0.5, 0.3]}), r"a.json: .* not in fractions"),
        ("a.json", coco({"bbox": [10, 20, 50, 30, 45]}), "annotation 1: expected a bbox"),
        ("a.json", json.dumps(COCO) + "\n" + json.dumps(COCO), "line 2: a second JSON document"),
        ("rows.jsonl", json.dumps(ROW) + '\n\n{"detections": []}', "line 3: 'source' is missing"),
        ("img_1.txt", "0.1,0.2,0.6,0.2,0.6,0.5,0.1,0.5,a", "not in fractions"),
        ("img_1.txt", "0 0.3 0.35 0.5 0.3 0.9", "line 1: expected a YOLO class"),
        ("img_1.txt", "0 .3 .3 .5 .3\n0 .3 .3 .5 .3\n0 60 35 100 30", "line 3: expected a YOLO class"),
        ("img_1.txt", '120 60 50 20 "a"', "line 1: .* not a width and height"),
        ("img_1.txt", "10,20,110,20,10,50,110,50,a", "cross themselves"),
        ("img_1.txt", "10,5,20,25,110,75,20,5,110,25,50,5,10,75,50,25,a", "decimals need a point"),
        ("img_1.txt", "10,20;110,20;110,50;10,50;a", "line 1: the ',' in '10,20' .* part x from y"),
        ("img_1.txt", '10,20,"1,100",20,"1,100",50,10,50,a', "line 1: the ',' in '1,100' .* group thousands"),
        ("img_1.txt", "10;20;1.100;20;1.100;50;10;50;a", "line 1: the '.' in '1.100' .* group thousands"),
        ("img_1.txt", "10;20;110;21;110;1.050,5;10;1.050,5;a", "line 1: expected 8 coordinates"),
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
    savemat = pytest.importorskip("scipy.io").savemat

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


def test_only_synthtext_needs_scipy(read, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.io", None)
    (tmp_path / "poly_gt_img_1.mat").touch()
    assert read("poly_gt_img_1.txt", f"{FLAT},a") == [(QUAD, "a", False)]
    with pytest.raises(UsageError, match=r"\[synthtext\]"):
        read("gt.mat", "")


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
