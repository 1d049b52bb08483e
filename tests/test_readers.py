"""Our detector in front of EasyOCR's and RapidOCR's real recognisers. docs/development.md says how to run these."""

import json

import numpy as np
import pytest
from common import official_weights
from helpers import EXAMPLES, RECEIPT, SIGN, run
from PIL import Image, ImageFilter

from craft_sdk import Detector, ImageError

easyocr = pytest.importorskip("easyocr", reason="needs the readers dependency group")
from craft_sdk.easyocr import Reader  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    """Its model folder holds the recogniser alone, and nothing may be downloaded."""
    folder = tmp_path_factory.mktemp("easyocr")
    (folder / "english_g2.pth").symlink_to(official_weights().with_name("english_g2.pth"))
    return {"model_storage_directory": str(folder), "user_network_directory": str(folder), "download_enabled": False}


@pytest.fixture(scope="module")
def reader(options):
    return Reader(["en"], False, **options)


@pytest.fixture(scope="module")
def original(options):
    return easyocr.Reader(["en"], False, **options | {"model_storage_directory": str(official_weights().parent)})


def words_of(texts):
    return sorted(" ".join(texts).split())


def test_it_reads_what_easyocr_reads_in_the_same_places(reader, original):
    ours, theirs = (one.readtext(str(RECEIPT)) for one in (reader, original))
    assert isinstance(reader, easyocr.Reader) and reader.detector.provider == "cpu"
    assert {"Corner", "Bakery", "Rye", "loaf"} <= set(words_of(text for _, text, _ in ours))
    places = {text: box for box, text, _ in theirs}
    shared = [(box, places[text]) for box, text, _ in ours if text in places]
    assert len(shared) >= 0.7 * len(theirs)
    assert all(abs(np.subtract(*pair)).max() <= 10 for pair in shared)
    assert list(map(type, ours[0])) == list(map(type, theirs[0]))


def test_easyocrs_options_keep_their_meaning(reader):
    digits = reader.readtext(RECEIPT, "greedy", detail=0, allowlist="0123456789.")
    assert "4.20" in digits and not any(character.isalpha() for character in "".join(digits))
    assert json.loads(reader.readtext(RECEIPT, output_format="json")[0])["text"] == "Corner Bakery"
    (joined,), _ = reader.detect(RECEIPT)
    (apart,), _ = reader.detect(RECEIPT, width_ths=-0.5)  # at 0, boxes that touch are joined
    assert len(joined) < len(apart) == 13
    assert reader.detect(RECEIPT, min_size=500) == reader.detect(RECEIPT, canvas_size=32) == ([[]], [[]])
    blurred = Image.open(RECEIPT).convert("RGB").filter(ImageFilter.GaussianBlur(3))
    counts = [len(reader.detect(blurred, text_threshold=least, width_ths=-1)[0][0]) for least in (0.3, 1)]
    assert counts[0] > counts[1]
    (by_length,), _ = reader.detect(RECEIPT, optimal_num_chars=9, width_ths=-0.5)
    assert by_length != apart and sorted(by_length) == sorted(apart)


def test_every_kind_of_input_reads_alike(reader, tmp_path):
    image, expected = Image.open(RECEIPT).convert("RGB"), reader.readtext(str(RECEIPT), detail=0)
    exif = Image.Exif()
    exif[0x0112] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "phone.png", exif=exif)
    for source in (RECEIPT.read_bytes(), image, np.array(image)[..., ::-1], str(tmp_path / "phone.png")):
        assert reader.readtext(source, detail=0) == expected
    assert reader.readtext_batched([RECEIPT, np.zeros((300, 420), "u1"), RECEIPT], detail=0) == [expected, [], expected]
    with pytest.raises(ImageError, match=r"missing\.png"):
        reader.readtext(str(tmp_path / "missing.png"))


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_turned_text_is_read_upright_where_it_lies(reader, quarters):
    image = np.array(Image.open(RECEIPT).convert("RGB"))
    (upright, _, _), *_ = reader.readtext(image)
    found = {text: box for box, text, _ in reader.readtext(np.rot90(image, quarters).copy())}
    corners, width, height = np.array(upright), 420, 300
    for _ in range(quarters):
        corners, width, height = np.column_stack([corners[:, 1], width - corners[:, 0]]), height, width
    assert abs(found["Corner Bakery"] - corners).max() <= 8


def test_another_detector_can_be_given(options):
    detector = Detector("lite-fp32", "cpu")
    reader = Reader(["en"], False, text_detector=detector, **options)
    assert reader.detector is detector and "Fish Market" in reader.readtext(SIGN, detail=0)


def test_the_rapidocr_example():
    text = run("python", EXAMPLES / "read_with_rapidocr.py", RECEIPT).stdout
    assert text.split()[:5] == ["Corner", "Bakery", "Rye", "loaf", "4.20"]
