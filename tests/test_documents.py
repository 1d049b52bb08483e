"""PDFs and TIFFs: their pages, their units and their damage."""

import io
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pypdf
import pypdfium2
import pytest
from helpers import RECEIPT, run
from PIL import Image, TiffImagePlugin

from craft_sdk import ImageError
from craft_sdk.inputs import ReadOptions, count_pages, load_image, load_page, pdf_documents
from craft_sdk.inputs.loading import read_header

PICTURE = Image.open(RECEIPT).convert("RGB")
AT_72 = ReadOptions(dpi=72)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def stream(entries, content):
    return b"<<%s/Length %d>>stream\n%s\nendstream" % (entries, len(content), content)


def pdf_of(drawing, entries=b"", picture=b"null", packed=False):
    """One 420x300 page, with no cross-reference table unless `packed`, which also compresses the page's entries."""
    page = b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 420 300]/Contents 4 0 R/Resources<</XObject<</I 5 0 R>>>>%s>>"
    page %= entries
    objects = {1: b"<</Type/Catalog/Pages 2 0 R>>", 2: b"<</Type/Pages/Kids[3 0 R]/Count 1>>"}
    objects |= {4: stream(b"", drawing), 5: picture}
    pack = stream(b"/Type/ObjStm/N 1/First 4/Filter/FlateDecode", zlib.compress(b"3 0 " + page))
    content, table = b"%PDF-1.7\n", {0: bytes(5), 3: b"\2\0\0\6\0"}
    for number, body in (objects | ({6: pack} if packed else {3: page})).items():
        table[number] = b"\1" + len(content).to_bytes(3) + b"\0"
        content += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    if not packed:
        return content + b"trailer<</Root 1 0 R>>"
    index = stream(b"/Type/XRef/Size 7/W[1 3 1]/Root 1 0 R", b"".join(table[number] for number in range(7)))
    return content + b"7 0 obj\n%s\nendobj\nstartxref\n%d\n%%%%EOF\n" % (index, len(content))


def encrypted(content):
    writer, file = pypdf.PdfWriter(io.BytesIO(content)), io.BytesIO()
    writer.encrypt("", "owner", algorithm="RC4-128")
    writer.write(file)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["damaged", "packed", "encrypted"])
def test_user_unit_scales_the_page(kind, capfd):
    content = pdf_of(b"10 20 30 40 re f", b"/UserUnit 2.5", packed=kind != "damaged")
    page = load_page(encrypted(content) if kind == "encrypted" else content, options=AT_72)
    assert page.pixels.shape == (750, 1050, 3)
    rows, columns = np.nonzero(page.pixels[..., 0] < 128)
    assert np.allclose(page.to_pdf @ [columns.min(), rows.max() + 1, 1], (10, 20), atol=0.5)
    assert not capfd.readouterr().err


def test_user_unit_counts_towards_the_limit():
    with pytest.raises(ImageError, match="420000x300000 is over the limit"):
        load_page(pdf_of(b"", b"/UserUnit 1000"), options=AT_72)


ENCODED = {
    b"DCTDecode": saved(PICTURE, "JPEG"),
    b"JPXDecode": saved(PICTURE, "JPEG2000"),
    b"FlateDecode": zlib.compress(PICTURE.tobytes()),
}


def scan(codec, content, size=(420, 300), more=b""):
    entries = b"/Subtype/Image/Width %d/Height %d/ColorSpace/DeviceRGB/BitsPerComponent 8/Filter/%s" % (*size, codec)
    return pdf_of(b"q 420 0 0 300 0 0 cm /I Do Q " + more, picture=stream(entries, content))


@pytest.mark.parametrize("codec", ENCODED)
def test_a_damaged_scan_is_not_a_blank_page(codec):
    whole = ENCODED[codec]
    for harmless in (whole, whole + b"\r\n" * 20, *([whole[:-2]] if codec != b"JPXDecode" else [])):
        assert abs(load_page(scan(codec, harmless), options=AT_72).pixels.astype(int) - PICTURE).mean() < 5
    for damaged in (whole[: len(whole) // 2], b"x" * len(whole), b""):
        with pytest.raises(ImageError, match="420x300 picture on the page is damaged"):
            load_page(scan(codec, damaged))


def test_a_broken_icon_fails_only_an_otherwise_blank_page():
    assert load_image(scan(b"DCTDecode", b"x", (16, 16), b"10 20 30 40 re f")).min() == 0
    with pytest.raises(ImageError, match="damaged"):
        load_image(scan(b"DCTDecode", b"x", (16, 16)))
    assert load_image(pdf_of(b"")).min() == 255


def test_a_filled_in_field_shows():
    field = b"<</Type/Annot/Subtype/Widget/FT/Tx/T(a)/V(b)/F 4/Rect[10 20 40 60]/AP<</N 5 0 R>>>>"
    content = pdf_of(b"", b"/Annots[%s]" % field, stream(b"/Subtype/Form/BBox[0 0 30 40]", b"0 0 30 40 re f"))
    assert load_image(content.replace(b"/Catalog", b"/Catalog/AcroForm<</Fields[]>>")).min() == 0


def blank_pdf(path, widths):
    with pypdfium2.PdfDocument.new() as document:
        for width in widths:
            document.new_page(width, 10)
        document.save(path)
    return path


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_long_pdf_is_parsed_once(tmp_path, monkeypatch, in_memory):
    path, opens, real = blank_pdf(tmp_path / "a.pdf", range(10, 50)), [], pdf_documents._Document
    source = path.read_bytes() if in_memory else path
    monkeypatch.setattr(pdf_documents, "_Document", lambda file: opens.append(1) or real(file))
    with ThreadPoolExecutor(3) as pool:
        widths = list(pool.map(lambda page: load_page(source, page, AT_72).pixels.shape[1], range(1, 41)))
    assert (widths, len(opens)) == (list(range(10, 50)), 1)
    assert all(document.reader.file.closed for document in pdf_documents._kept.values())


def test_a_kept_pdf_is_closed_quietly_at_exit(tmp_path):
    path = blank_pdf(tmp_path / "a.pdf", range(10, 50))
    # An earlier finaliser, as most programs have, makes Python run the document's own too late.
    code = "import sys, weakref; weakref.finalize(sys, int); import craft_sdk.inputs as i; i.load_page(sys.argv[1])"
    assert run("python", "-c", code, path).stderr == ""


def test_a_rewritten_pdf_is_read_afresh(tmp_path):
    for width in (20, 30):
        assert load_page(blank_pdf(tmp_path / "a.pdf", [width] * 12), 5, AT_72).pixels.shape[1] == width


def tiff_of(frames, **options):
    """`frames` are widths, with the tags of each. A frame's shade is its width."""
    file = io.BytesIO()
    with TiffImagePlugin.AppendingTiffWriter(file) as writer:
        for width, tags in frames:
            Image.new("L", (width, 8), width).save(writer, "TIFF", tiffinfo=tags, **options)
            writer.newFrame()
    return file.getvalue()


@pytest.mark.parametrize("options", [{}, {"compression": "tiff_lzw"}, {"big_tiff": True}], ids=str)
@pytest.mark.parametrize("in_memory", [False, True])
def test_thumbnails_and_masks_are_not_pages(tmp_path, options, in_memory):
    path = tmp_path / "a.tif"
    path.write_bytes(tiff_of([(5, {254: 1}), (50, {254: 2}), (6, {254: 3}), (60, {}), (61, {254: 4})], **options))
    source = path.read_bytes() if in_memory else path
    assert count_pages(source) == 2
    for page, width in ((1, 50), (2, 60)):
        assert np.array_equal(load_page(source, page).pixels, np.full((8, width, 3), width))
    assert read_header(path) == (50, 8, 1)


def test_the_picture_below_a_thumbnail_is_the_page():
    content = tiff_of([(5, {254: 1, 331: 70_000}), (50, {})])
    entry = struct.pack("<HHII", 331, 4, 1, 70_000)  # the first directory's last, so the link to the next follows it
    link = content[content.index(entry) + 12 :][:4]
    content = content.replace(entry + link, struct.pack("<HHI", 330, 4, 1) + link + bytes(4))
    assert (count_pages(content), load_image(content).shape) == (1, (8, 50, 3))


def test_a_tiff_of_only_a_reduced_picture_is_read():
    assert load_image(tiff_of([(5, {254: 1})])).shape == (8, 5, 3)


def test_a_tiff_page_does_not_read_those_before_it(monkeypatch):
    content, loads = tiff_of([(width, {}) for width in range(1, 61)]), []
    real = TiffImagePlugin.ImageFileDirectory_v2.load
    monkeypatch.setattr(TiffImagePlugin.ImageFileDirectory_v2, "load", lambda *both: loads.append(1) or real(*both))
    assert [load_page(content, page).pixels.shape[1] for page in range(1, 61)] == list(range(1, 61))
    assert len(loads) < 8 * 60


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_cut_tiff_keeps_its_first_pages():
    content = tiff_of([(50, {}), (60, {})])[: len(tiff_of([(50, {})])) + 12]
    assert load_image(content).shape == (8, 50, 3)
    with pytest.raises(ImageError, match="damaged"):
        load_page(content, 2)
