"""PDFs that label themselves."""

import json

import numpy as np
import pytest
from helpers import PDF, run

from craft_sdk import LabelError
from craft_sdk.evaluation.datasets import read_dataset
from craft_sdk.inputs import load_page

LINES = "BT /F 14 Tf 30 150 Td (Total due -12.50 = x_1) Tj 0 -30 Td (second line of print) Tj ET"
WORDS = ["Total", "due", "-12.50", "=", "x_1", "second", "line", "of", "print"]


def write_pdf(path, *contents, page=""):
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(contents)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(contents)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    for content in contents:
        resources = f"/Resources << /Font << /F 3 0 R >> >> /Contents {len(objects) + 2} 0 R"
        objects.append(f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 300 200] {page} {resources} >>")
        objects.append(f"<< /Length {len(content)} >>\nstream\n{content}\nendstream")
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    path.write_text(f"%PDF-1.4\n{body}trailer << /Root 1 0 R >>\n%%EOF")
    return path


@pytest.mark.parametrize(
    ("page", "degrees"), [("", 0), ("/Rotate 90", 90), ("/Rotate 180", 180), ("/CropBox [20 60 280 190]", 0)]
)
def test_words_hold_all_the_ink_and_know_their_direction(tmp_path, page, degrees):
    (sample,) = read_dataset(write_pdf(tmp_path / "a.pdf", LINES, page=page)).samples
    assert sorted(label.text for label in sample.labels) == sorted(WORDS)
    ink = load_page(sample.image).pixels[..., 0] < 128
    for label in sample.labels:
        assert len(label.characters) == len(label.text)
        x, y = label.polygon[1] - label.polygon[0]
        assert np.degrees(np.arctan2(y, x)) % 360 == pytest.approx(degrees, abs=0.1)
        (left, top), (right, bottom) = label.polygon.min(0).astype(int), np.ceil(label.polygon.max(0)).astype(int)
        assert ink[top:bottom, left:right].any()
        ink[top:bottom, left:right] = False
    assert not ink.any()


def test_pages_whose_layer_does_not_match_their_ink_are_passed_over(tmp_path):
    outlines = " ".join(f"{30 + 8 * index} 40 5 9 re f" for index in range(30))
    pages = LINES, f"3 Tr {LINES}", f"1 g {LINES}", f"{LINES} {outlines}", outlines
    write_pdf(tmp_path / "a.pdf", *pages)
    dataset = read_dataset(tmp_path)
    assert [sample.page for sample in dataset.samples] == [1]
    assert [cause in " ".join(dataset.notes) for cause in ("invisible", "not printed", "not in their", "no text")] == [
        True
    ] * 4


def test_a_scan_is_refused_with_the_cause():
    with pytest.raises(LabelError, match=r"two-pages\.pdf.*2 pages with no text layer"):
        read_dataset(PDF)


def test_the_command_scores_a_folder_of_pdfs(tmp_path):
    write_pdf(tmp_path / "a.pdf", "BT /F 14 Tf 30 150 Td (Seven plain words stand on this page) Tj ET")
    assert json.loads(run("craft-eval", tmp_path, "--json").stdout)["hmean"] > 85
