"""Video: which frames are taken, their times, damaged clips, and the command's outputs."""

import io
import json
import shutil
import struct
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import red_bars, rows_of
from PIL import Image

from craft_sdk import Detector, ImageError, UsageError
from craft_sdk.inputs import load_image, read_frames, video_reader
from craft_sdk.inputs.finding import find_images
from craft_sdk.inputs.formats import container_of

CLIPS = Path(__file__).parent / "data" / "video"
CODECS = {".avi": "MJPG", ".mp4": "mp4v", ".mkv": "mp4v", ".flv": "FLV1", ".wmv": "WMV2", ".ts": "mp4v"}


def picture(index):
    left = 8 + 4 * (index % 30)
    return red_bars(192, 64, [(left, 16, left + 40, 32)])


def index_of(pixels):
    """The argument of the `picture` that a frame shows."""
    return round((np.argmax(pixels[24, :, 0] > 128) - 8) / 4)


def clip(name="clip.avi", count=30, fps=10):
    path = Path(name)
    writer = cv2.VideoWriter(str(path.absolute()), cv2.VideoWriter.fourcc(*CODECS[path.suffix]), fps, (192, 64))
    for index in range(count):
        writer.write(cv2.cvtColor(picture(index), cv2.COLOR_RGB2BGR))
    writer.release()
    return path


def shown(path, fps=None):
    return [(index_of(frame.pixels), frame.time) for frame in read_frames(path, fps)]


def evenly(indices):
    return [(index, index / 10) for index in indices]


def until_error(path, reason):
    frames = []
    with pytest.raises(ImageError, match=f"{path}: .*{reason}"):
        frames.extend((index_of(frame.pixels), frame.time) for frame in read_frames(path))
    return frames


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def finder(ink):
    return Detector(ink, "cpu", bgr=True)  # which must not apply to frames


@pytest.fixture
def opened(monkeypatch):
    """Lists the names that OpenCV's reader is given."""
    names, real = [], cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda name, *rest: names.append(name) or real(name, *rest))
    return names


@pytest.fixture
def detected(monkeypatch):
    """Lists the pages that are detected in. The run is interrupted, once, at `detected.stop_at`."""

    class Pages(list):
        stop_at = None

    pages, real = Pages(), Detector.detecting

    def detecting(self, image, page=1):
        if page == pages.stop_at:
            pages.stop_at = None
            raise KeyboardInterrupt
        pages.append(page)
        return real(self, image, page)

    monkeypatch.setattr(Detector, "detecting", detecting)
    return pages


@pytest.mark.parametrize("suffix", CODECS)
def test_each_container_gives_the_frames_on_show(suffix, opened):
    path = clip("clip" + suffix)
    assert shown(path, 2) == evenly(range(0, 30, 5))
    assert len(opened) == 1
    assert shown(path) == shown(path, 100) == evenly(range(30))


def test_sampling_does_not_drift_or_trip_on_rounded_times():
    assert [index for index, _ in shown(clip("a.mkv", fps=30), 30)] == list(range(30))
    numbers = [frame.number for frame in read_frames(clip("b.avi", 300, fps=25), 2)]
    assert numbers == [1 + int(moment * 12.5) for moment in range(24)]


def test_uneven_times_and_a_wrong_frame_count():
    assert shown(CLIPS / "slides.mkv") == evenly([0, 1, 2, 21, 22, 25])
    assert shown(CLIPS / "slides.mkv", 2) == evenly([0, 2, 25])  # the slide that stays from 0.2 s to 2.1 s, once


def test_late_and_missing_time_stamps():
    assert shown(CLIPS / "reordered.avi") == evenly(range(30))


def test_a_trimmed_clip_is_not_damaged():
    assert shown(CLIPS / "trimmed.mp4") == [(index + 10, index / 10) for index in range(20)]


def test_time_goes_on_through_joined_recordings():
    Path("twice.ts").write_bytes(clip("a.ts").read_bytes() * 2)
    assert [time for _, time in shown("twice.ts", 1)] == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(("turns", "cosine", "sine"), [(1, 0, 1), (2, -1, 0), (3, 0, -1)])
def test_rotation(turns, cosine, sine):
    content = bytearray(clip("a.mp4", 1).read_bytes())
    matrix = np.array([cosine, sine, 0, -sine, cosine]) << 16
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, *matrix)
    Path("a.mp4").write_bytes(content)
    (frame,) = read_frames("a.mp4")
    assert abs(frame.pixels.astype(int) - np.rot90(picture(0), -turns)).mean() < 3


@pytest.mark.parametrize("suffix", CODECS)
def test_a_clip_that_is_cut_short_keeps_its_frames(suffix):
    path = Path(shutil.copy(CLIPS / "whole.mp4", ".")) if suffix == ".mp4" else clip("clip" + suffix, 300)
    content = path.read_bytes()
    path.write_bytes(content[: len(content) * 9 // 10 | 1])
    frames = until_error(path, "cut short; the last frame that can be read is at")
    assert frames[:8] == evenly(range(8))


@pytest.mark.parametrize("suffix", [".avi", ".mkv", ".mp4", ".flv"])
def test_a_hole_is_reported(suffix):
    content = bytearray(clip("clip" + suffix, 300).read_bytes())
    content[len(content) // 2 : len(content) // 2 + 2000] = bytes(2000)
    Path("clip" + suffix).write_bytes(content)
    assert until_error("clip" + suffix, "damaged")[:30] == evenly(range(30))


def test_a_download_that_was_never_filled_in_is_reported():
    content = bytearray(clip("a.mp4", 60).read_bytes())
    end = content.index(b"moov") - 4
    content[end // 2 : end] = bytes(end - end // 2)
    Path("a.mp4").write_bytes(content)
    assert until_error("a.mp4", "damaged; the last frame")[:10] == evenly(range(10))


def test_a_clip_without_its_index():
    clip("a.mp4").write_bytes(Path("a.mp4").read_bytes()[:1500])
    assert until_error("a.mp4", "no frame can be read: the video is cut short") == []


@pytest.mark.parametrize("suffix", [".avi", ".mp4", ".mkv", ".wmv"])
def test_notes_after_a_whole_clip_are_no_fault(suffix):
    with clip("clip" + suffix).open("ab") as file:
        file.write(b"a camera's own notes")
    assert len(shown("clip" + suffix)) == 30


def test_only_videos_reach_the_reader(detect, opened):
    clip("real.ts")
    Path("list.mp4").write_text("ffconcat version 1.0\nfile real.ts\n")
    Path("list.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nreal.ts\n#EXT-X-ENDLIST\n")
    names = ["list.mp4", "list.m3u8", "file:real.ts", "concat:real.ts"]
    assert all("error" in row for row in rows_of(detect(*names, status=1).stdout))
    assert until_error("list.mp4", "not a video") == opened == []
    assert container_of(b"G<MPD ".ljust(188) * 3 + b"\0") is None
    assert container_of(b"\0\0\0\x18ftypheic") is None


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse some of these names")
@pytest.mark.parametrize("name", ["a%d.png", "concat:a1.png", "\udcff.avi"])
def test_a_name_is_only_a_name(name):
    Image.fromarray(picture(9)).save("a1.png")
    assert shown(clip(count=2).rename(name)) == evenly([0, 1])


def test_bytes_streams_and_detect_refuse_video(finder, detect, opened):
    content = clip().read_bytes()
    for given in (content, io.BytesIO(content)):
        with pytest.raises(ImageError, match="a video, not an image"):
            list(finder.detect_many([given]))
    with pytest.raises(ImageError, match="read_frames"):
        finder.detect("clip.avi")
    assert "a video" in detect("-", stdin=content, status=1).stdout
    assert opened == []


def test_limits(ink, finder, detect):
    with pytest.raises(ImageError, match="192x64 is over the limit"):
        list(Detector(ink, "cpu", max_pixels=1000).detect_many(clip()))
    for fps in (0, -1, float("nan"), float("inf")):
        with pytest.raises(UsageError, match="fps"):
            list(finder.detect_many("clip.avi", fps=fps))
    assert "fps must be" in detect("clip.avi", "--fps", 0, status=2).stderr


def test_detect_many_and_the_command_agree(finder, detect):
    found = list(finder.detect_many([clip()], fps=1))
    assert [(words.source, words.page, words.time) for words in found] == [
        ("clip.avi", 1 + 10 * n, n) for n in range(3)
    ]
    assert np.allclose([words.xyxy[0, ::2].mean() for words in found], [28, 68, 108], atol=2)
    assert rows_of(detect("clip.avi", "--fps", 1).stdout) == [words.to_dict() for words in found]
    frame = list(read_frames("clip.avi", 1))[1]
    assert finder.detect(frame).to_dict() == found[1].to_dict()
    (crop,) = found[1].crops(frame)
    assert crop[len(crop) // 2, crop.shape[1] // 2, 0] > 200
    assert "time" not in finder.detect(picture(0)).to_dict()


def test_a_folders_videos_are_read_only_when_asked_for(finder, detect):
    Path("in").mkdir()
    clip("in/a.avi", 2)
    assert "--videos" in detect("in", status=2).stderr
    clip("in/c.ts", 20)
    Path("in/code.ts").write_text("export {}")
    Image.fromarray(picture(0)).save("in/b.png")
    assert [Path(path).name for path in find_images(["in"])] == ["b.png"]
    assert len(list(finder.detect_many("in", fps=1))) == len(rows_of(detect("in", "--fps", 1).stdout)) == 1
    expected = ["a.avi", "b.png", "c.ts", "c.ts"]
    assert [Path(words.source).name for words in finder.detect_many("in", fps=1, videos=True)] == expected
    assert [Path(row["source"]).name for row in rows_of(detect("in", "--fps", 1, "--videos").stdout)] == expected


def test_frames_are_read_only_a_little_ahead(finder, monkeypatch):
    reads, real = [], video_reader._Reader.read
    monkeypatch.setattr(video_reader._Reader, "read", lambda reader: reads.append(1) or real(reader))
    with closing(finder.detect_many(clip(count=300))) as results:
        next(results)
    assert len(reads) <= 2 * finder.engine.workers + 1


def test_python_can_exit_while_a_thread_reads():
    program = (
        "import threading; from craft_sdk.inputs import read_frames; begun = threading.Event()\n"
        "def read():\n"
        "    for _ in read_frames('clip.avi'): begun.set()\n"
        "threading.Thread(target=read, daemon=True).start(); begun.wait()"
    )
    clip(count=3000)
    subprocess.run([sys.executable, "-c", program], check=True)


def test_pictures_and_labels_of_each_frame(detect):
    Image.fromarray(picture(7)).save("clip_frame000011.png")  # which must keep its own files
    arguments = "--fps", 1, "--draw", "out", "--crops", "out", "--format", "labelme", "--output", "out"
    detect(clip(count=20), "clip_frame000011.png", *arguments)
    for name, index in {"clip_2_frame000001": 0, "clip_2_frame000011": 10, "clip_frame000011": 7}.items():
        labels = json.loads(Path(f"out/{name}.json").read_text())
        assert index_of(load_image(Path("out", labels["imagePath"]))) == index
        assert np.mean(labels["shapes"][0]["points"], 0)[0] == pytest.approx(28 + 4 * index, abs=2)
        assert load_image(f"out/{name}.overlay.png").shape == (64, 192, 3)
        assert Path(f"out/{name}.crop0000.png").exists()


def test_single_file_formats(detect):
    for kind, output in {"coco": "coco.json", "paddle": "Label.txt", "html": "run.html"}.items():
        detect(clip(), "--fps", 1, "--format", kind, "--output", f"out/{output}")
    names = [f"clip_frame{number:06}.page.png" for number in (1, 11, 21)]
    assert [image["file_name"] for image in json.loads(Path("out/coco.json").read_text())["images"]] == names
    assert [line.split()[0] for line in Path("out/Label.txt").read_text().splitlines()] == [f"out/{n}" for n in names]
    assert "clip.avi, 2.00 s" in Path("out/run.html").read_text()


def test_a_video_is_never_overwritten(detect):
    assert "would overwrite an input" in detect(clip(), "--output", clip("b.avi"), "--overwrite", status=2).stderr


@pytest.mark.parametrize("kind", ["jsonl", "coco", "labelme"])
def test_resume_does_only_the_frames_that_are_left(detect, detected, kind):
    def files(folder):
        return {path.name: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}

    arguments = clip(), "--fps", 2, "--format", kind, "--output"
    detect(*arguments, "whole/result")
    detected.stop_at = 16
    detect(*arguments, "parts/result", status=130)
    refusal = detect(*arguments, "parts/result", "--resume", "--fps", 5, status=2).stderr
    assert "fps was 2.0, and is now 5.0" in refusal
    detected.clear()
    detect(*arguments, "parts/result", "--resume")
    assert 16 in detected and min(detected) == 16
    assert files("parts") == files("whole")


def test_resume_opens_a_finished_video_only_if_its_files_are_gone(detect, detected, opened):
    arguments = clip(), clip(), "--fps", 1, "--draw", "out", "--output", "rows.jsonl", "--resume"
    detect(*arguments)
    rows = Path("rows.jsonl").read_text()
    detected.clear(), opened.clear()
    detect(*arguments)
    assert opened == []
    Path("out/clip_frame000011.overlay.png").unlink()
    detect(*arguments)
    assert (detected, len(opened), Path("rows.jsonl").read_text()) == ([11], 1, rows)


def test_resume_keeps_a_frames_corrected_labels(detect, detected):
    arguments = clip(), "--fps", 1, "--format", "icdar", "--output", "out"
    detect(*arguments)
    Path("out/res_clip_frame000011.txt").write_text("corrected")
    Path("out/res_clip_frame000021.txt").unlink()
    detected.clear()
    detect(*arguments, "--resume")
    assert (detected, Path("out/res_clip_frame000011.txt").read_text()) == ([21], "corrected")


def test_a_cut_clip_fails_alone_and_resumes_once_whole(detect):
    content = clip().read_bytes()
    arguments = "clip.avi", clip("next.avi", 1), "--fps", 2
    whole = detect(*arguments).stdout
    Path("clip.avi").write_bytes(content[: len(content) * 2 // 3])
    for _ in range(2):
        assert "clip.avi: the video is cut short" in detect(*arguments, "--output", "r", "--resume", status=1).stderr
        *before, error, after = rows_of(Path("r").read_text())
        assert (before[:3], error.keys(), after) == (rows_of(whole)[:3], {"source", "error"}, rows_of(whole)[-1])
    Path("clip.avi").write_bytes(content)
    detect(*arguments, "--output", "r", "--resume")
    assert Path("r").read_text() == whole
