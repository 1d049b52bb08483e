import io
import os
import struct
import threading
import zlib

import cv2
import numpy as np
import pillow_heif
import pypdfium2
import pytest
from common import DATA
from helpers import PDF, RECEIPT, needs_data, same_words
from PIL import Image, ImageDraw, ImageFile, ImageFont

from craft_sdk import Detector, ImageError
from craft_sdk.inputs import ReadOptions, count_pages, load_image, load_page, sources
from craft_sdk.inputs.finding import find_images

CLEAN = np.asarray(Image.open(RECEIPT))
# How each orientation's pixels are stored, from the EXIF standard.
STORED = [
    lambda a: a, lambda a: a[:, ::-1], lambda a: a[::-1, ::-1], lambda a: a[::-1],
    lambda a: a.swapaxes(0, 1), np.rot90, lambda a: a[::-1, ::-1].swapaxes(0, 1), lambda a: np.rot90(a, -1),
]  # fmt: skip


def saved(image, kind, **options):
    pillow_heif.register_heif_opener()
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_by_every_route(tmp_path, orientation, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / "wrong extension é.jpg"
    path.write_bytes(saved(Image.fromarray(STORED[orientation - 1](CLEAN)), kind, exif=exif, lossless=True))
    opened = Image.open(io.BytesIO(path.read_bytes()))
    for source in (path, str(path), path.read_bytes(), opened, opened):
        assert np.array_equal(load_image(source), CLEAN)


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("RGB", kind) for kind in ("JPEG", "WEBP", "AVIF", "HEIF", "BMP")]
    + [("L", "JPEG"), ("P", "GIF"), ("P", "PNG"), ("CMYK", "JPEG"), ("CMYK", "TIFF"), ("LA", "PNG"), ("1", "TIFF")],
)
def test_modes_and_formats(mode, kind):
    image = Image.fromarray(CLEAN).convert(mode, dither=Image.Dither.NONE, palette=Image.Palette.ADAPTIVE)
    assert abs(load_image(saved(image, kind)).astype(int) - CLEAN).mean() < 10


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize(("gain", "offset"), [(257, 0), (16, 0), (1, 0), (4, 30_000)])
def test_sixteen_bits(suffix, colour, gain, offset):
    ramp = np.tile(np.arange(256, dtype="u2"), (8, 1))
    deep = (np.dstack([ramp] * 3) if colour else ramp) * gain + offset
    assert abs(load_image(cv2.imencode(suffix, deep)[1].tobytes())[..., 0].astype(int) - ramp).max() <= 1


@pytest.mark.parametrize("inks", [["black"], ["white"], ["black", "white"]])
def test_text_on_a_transparent_ground(detector, inks):
    image = Image.new("RGBA", (400, 160))
    for row, ink in enumerate(inks):
        ImageDraw.Draw(image).text((20, 20 + 70 * row), "Fresh bread", ink, ImageFont.load_default(40))
    assert len(detector.detect(saved(image, "PNG"))) == 2 * len(inks)


def test_arrays(detector):
    expected = detector.detect(CLEAN).quads
    strided = np.repeat(CLEAN, 2, axis=1)[:, ::2]
    for array in (strided, np.asfortranarray(CLEAN), np.dstack([CLEAN, np.full(CLEAN.shape[:2], 255, "u1")])):
        assert np.array_equal(detector.detect(array).quads, expected)
    assert same_words(detector.detect(CLEAN[..., 1]).quads, expected)
    assert np.array_equal(load_page(CLEAN[..., ::-1], options=ReadOptions(bgr=True)).pixels, CLEAN)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 1), (3, 70_000)])
def test_extreme_shapes(detector, shape):
    assert detector.detect(np.full(shape, 200, "u1")).quads.shape == (0, 4, 2)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (CLEAN / 255, "float64"),
        (CLEAN.transpose(2, 0, 1), r"\(3, 300, 420\)"),
        (CLEAN[:0], "empty"),
        (b"", "empty"),
        (b"<html>", "not an image"),
        (RECEIPT.read_bytes()[:3000], "truncated"),
        (PDF.read_bytes()[:300], "damaged PDF"),
        ("missing.png", "missing.png: No such file"),
        (42, "expected a path"),
    ],
    ids=range(9),
)
def test_bad_input_names_its_cause(source, cause):
    with pytest.raises(ImageError, match=cause):
        load_image(source)


def test_pixel_limit_is_checked_from_the_header():
    content = bytearray(saved(Image.new("L", (8, 8)), "PNG"))
    content[16:24] = struct.pack(">II", 60_000, 60_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(ImageError, match="60000x60000 is over the limit"):
        load_image(bytes(content))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "BMP", "GIF", "HEIF"])
def test_pillows_own_limit_is_neither_lifted_nor_applied(monkeypatch, kind):
    content, seen, real = saved(Image.fromarray(CLEAN), kind), set(), ImageFile.ImageFile.load_prepare
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    monkeypatch.setattr(ImageFile.ImageFile, "load_prepare", lambda own: seen.add(Image.MAX_IMAGE_PIXELS) or real(own))
    assert load_image(content).shape == CLEAN.shape
    assert seen == {1000}
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(content))


@pytest.mark.parametrize(
    ("mode", "kind"), [("RGB", "JPEG"), ("L", "JPEG"), ("RGB", "PNG"), ("L", "PNG"), ("RGBA", "PNG")]
)
def test_decoding_into_an_array_gives_pillows_pixels(mode, kind):
    content = saved(Image.fromarray(CLEAN[:, :417]).convert(mode), kind)
    assert np.array_equal(load_image(content), Image.open(io.BytesIO(content)).convert("RGB"))


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}], ids=str)
def test_a_jpeg_may_lack_its_end_marker_and_nothing_more(options):
    whole = saved(Image.fromarray(np.random.default_rng(0).integers(0, 255, (32, 48, 3), "u1")), "JPEG", **options)
    for cut in (1, 2):
        assert np.array_equal(load_image(whole[:-cut]), load_image(whole))
    markers = [index for index in range(100, len(whole) - 2) if whole[index] == 0xFF and whole[index + 1]]
    for end in (*markers, *range(400, len(whole) - 4, 41), len(whole) - 5):
        with pytest.raises(ImageError):
            load_image(whole[:end])


def test_file_objects(detector):
    written = io.BytesIO()
    written.write(PDF.read_bytes())
    assert [words.page for words in detector.detect_many([written, written])] == [1, 2, 1, 2]
    with RECEIPT.open("rb") as file:
        words = detector.detect(file)
        assert (words.source, len(words.crops(file))) == (str(RECEIPT), len(detector.detect(RECEIPT)))
        assert len(list(detector.detect_many(file))) == 1
    with RECEIPT.open() as file, pytest.raises(ImageError, match='"rb"'):
        load_image(file)


@pytest.mark.parametrize(("head", "cause"), [(b"text", "not an image"), (b"%PDF-", "limited to 10,000 bytes")])
def test_an_endless_stream_is_refused(monkeypatch, head, cause):
    class Endless:
        def read(self, size):
            return head.ljust(size)

    monkeypatch.setattr(sources, "MAX_STREAM_BYTES", 10_000)
    with pytest.raises(ImageError, match=cause):
        load_image(Endless())


def test_pipes_and_devices(tmp_path, detector):
    os.mkfifo(tmp_path / "idle.png")
    with pytest.raises(ImageError, match="nothing is writing"):
        load_image(tmp_path / "idle.png")
    with pytest.raises(ImageError, match="not a file"):
        load_image(os.devnull)
    reader, writer = os.pipe()
    threading.Thread(target=lambda: (os.write(writer, PDF.read_bytes()), os.close(writer))).start()
    with os.fdopen(reader):
        assert [words.page for words in detector.detect_many([f"/dev/fd/{reader}"])] == [1, 2]


def test_bad_links_and_pipes_do_not_stop_a_folder(tmp_path, detector):
    (tmp_path / "a.png").symlink_to("a.png")
    (tmp_path / "again").symlink_to(".")
    (tmp_path / "loop").symlink_to("loop")
    os.mkfifo(tmp_path / "pipe.png")
    (tmp_path / "z.png").symlink_to(RECEIPT)
    errors = []
    assert [words.source for words in detector.detect_many(tmp_path, errors.append)] == [str(tmp_path / "z.png")]
    assert [error.source for error in errors] == [str(tmp_path / "a.png")]


def test_locked_pdf():
    lock = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <%s> /U <%s> >> /Root" % (b"ab" * 32, b"cd" * 32)
    with pytest.raises(ImageError, match="locked"):
        load_image(PDF.read_bytes().replace(b"/Root", lock))


def test_pages(detector):
    tiff = saved(Image.fromarray(CLEAN), "TIFF", save_all=True, append_images=[Image.new("L", (50, 40))])
    assert [(words.page, words.width) for words in detector.detect_many([tiff])] == [(1, 420), (2, 50)]
    assert count_pages(PDF) == 2
    with pytest.raises(ImageError, match="no page 3"):
        detector.detect(PDF, page=3)
    assert same_words(Detector(provider="cpu", dpi=100).detect(PDF).quads, detector.detect(RECEIPT).quads)


@pytest.mark.parametrize(("rotation", "top_left"), [(0, (10, 220)), (90, (10, 20))])
def test_pixels_map_to_the_pdf_page(tmp_path, rotation, top_left):
    document = pypdfium2.PdfDocument.new()
    page = document.new_page(300, 400)
    page.set_cropbox(10, 20, 110, 220)
    page.set_rotation(rotation)
    document.save(tmp_path / "a.pdf")
    loaded = load_page(tmp_path / "a.pdf", options=ReadOptions(dpi=144))
    assert np.allclose(loaded.to_pdf @ [0, 0, 1], top_left)
    assert np.allclose(loaded.to_pdf @ [loaded.pixels.shape[1] / 2, loaded.pixels.shape[0] / 2, 1], (60, 120))


@needs_data
def test_real_files():
    files = list(find_images([DATA / "data" / "formats"]))
    images = {file: load_image(file) for file in files}
    assert len(images) == 33
    portraits = [image.astype(int) for file, image in images.items() if "Portrait" in file]
    assert all(abs(image - portraits[0]).mean() < 5 for image in portraits)
