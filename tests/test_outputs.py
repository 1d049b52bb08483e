"""craft-detect loses no one's work, leaves nothing behind, and resumes without mixing results."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import PDF, ink_model, red_bars, rows_of
from PIL import Image

from craft_sdk import Detector, UsageError
from craft_sdk.support.files import write_atomically
from craft_sdk.writers.outputs import Outputs
from craft_sdk.writers.progress import locked

SOURCES = [f"in/{name}.png" for name in "abc"]
OUTPUTS = {"jsonl": "out/rows.jsonl", "icdar": "out", "labelme": "out", "coco": "out/coco.json"}
OUTPUTS |= {"paddle": "out/Label.txt", "html": "out/run.html"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for index, source in enumerate(SOURCES):
        Image.fromarray(red_bars(200, 96, [(20, 20, 80 + 30 * index, 40)])).save(source)


@pytest.fixture
def watch(monkeypatch):
    """Lists the inputs that are detected in. `watch.before[source]` is called first, once."""

    class Watch(list):
        before = {}  # noqa: RUF012 - a class for each test

    seen, real = Watch(), Detector.detecting

    def detecting(self, image, page=1):
        seen.append(image)
        seen.before.pop(image, lambda: None)()
        return real(self, image, page)

    monkeypatch.setattr(Detector, "detecting", detecting)
    return seen


@pytest.fixture
def interrupted(detect, watch):
    """Runs the command, and stops it at the last image."""

    def stop():
        raise KeyboardInterrupt

    def call(*arguments):
        watch.before[SOURCES[-1]] = stop
        detect(*arguments, status=130)
        watch.clear()

    return call


def to(kind):
    return "in", "--format", kind, "--output", OUTPUTS[kind]


def files(folder="out"):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def sources_in(path=OUTPUTS["jsonl"]):
    return [row["source"] for row in rows_of(Path(path).read_text())]


def forget():
    """As on another machine."""
    shutil.rmtree(os.environ["CRAFT_CACHE"])


@pytest.mark.parametrize("kind", ["jsonl", "html", "coco", "paddle"])
@pytest.mark.parametrize(
    "content",
    ['{"images": [], "annotations": []}', "notes\n", '{"source": "a.png", "detections": [{"text": "typed"}]}\n'],
)
def test_someone_elses_file_is_kept_whatever_the_format(detect, kind, content):
    write_atomically(Path(OUTPUTS[kind]), content)
    assert "--overwrite" in detect(*to(kind), status=2).stderr
    assert files() == {OUTPUTS[kind]: content.encode()}
    detect(*to(kind), "--overwrite")
    assert Path(OUTPUTS[kind]).read_text() != content


@pytest.mark.parametrize("kind", ["jsonl", "icdar", "html"])
def test_our_untouched_results_are_replaced(detect, kind):
    detect(*to(kind))
    before = files()
    forget()
    detect(*to(kind))
    detect(*to(kind), "--mag-ratio", 0.5)
    assert files().keys() == before.keys()
    assert files() != before


@pytest.mark.parametrize(("kind", "remembered"), [("jsonl", True), ("icdar", True), ("icdar", False)])
def test_edited_results_are_kept(detect, kind, remembered):
    detect(*to(kind))
    path = Path("out/res_b.txt" if kind == "icdar" else OUTPUTS[kind])
    path.write_text(edited := path.read_text().replace("1", "2"))
    if not remembered:
        forget()
    assert path.name in detect(*to(kind), status=2).stderr
    assert path.read_text() == edited


@pytest.mark.parametrize("kind", ["jsonl", "coco"])
def test_work_saved_during_the_run_is_kept(detect, watch, kind):
    write_atomically(Path(OUTPUTS[kind]), "")
    watch.before["in/b.png"] = lambda: Path(OUTPUTS[kind]).write_text("saved")
    detect(*to(kind), status=2)
    assert Path(OUTPUTS[kind]).read_text() == "saved"


def test_ppocrlabels_cache_is_written_and_guarded(detect):
    detect(*to("paddle"))
    assert Path("out/Cache.cach").read_text() == Path("out/Label.txt").read_text()
    Path("out/Label.txt").unlink()
    assert "Cache.cach" in detect(*to("paddle"), status=2).stderr


def test_a_name_that_paddle_cannot_hold_is_refused_before_any_work(detect, watch):
    shutil.copy(SOURCES[0], "in/new\nline.png")
    assert "rename it" in detect(*to("paddle"), status=2).stderr
    assert not watch


@pytest.mark.parametrize(
    ("option", "name"), [("--draw", "a.overlay.png"), ("--heat-maps", "a.heat.png"), ("--crops", "a.crop0000.png")]
)
def test_a_users_picture_with_one_of_our_names(detect, option, name):
    own = Path(SOURCES[1]).read_bytes()
    for folder in ("in", "out"):
        write_atomically(Path(folder, name), own)
    assert "--overwrite" in detect("in", option, "out", status=2).stderr
    assert "an input" in detect("in", option, "in", "--overwrite", status=2).stderr
    assert Path("in", name).read_bytes() == Path("out", name).read_bytes() == own
    Path("in/a.png").unlink()
    for _ in range(2):
        assert f"in/{name}" in [row["source"] for row in rows_of(detect("in", option, "in").stdout)]


def test_a_page_image_that_labels_refer_to_stays(detect):
    detect(PDF, "--format", "coco", "--output", "out/first.json", "--dpi", 20)
    before = files()
    detect(PDF, "--format", "coco", "--output", "out/same.json", "--dpi", 20)
    refusal = detect(PDF, "--format", "coco", "--output", "out/other.json", "--dpi", 30, status=2)
    assert "page.png exists" in refusal.stderr
    assert before.items() <= files().items()


def test_a_second_run_on_one_output_is_refused(detect):
    Path("link.jsonl").symlink_to(OUTPUTS["jsonl"])
    with locked(Outputs(path=Path(OUTPUTS["jsonl"]))):
        for output in (OUTPUTS["jsonl"], "link.jsonl"):
            assert "another run" in detect("in", "--output", output, "--resume", status=2).stderr
    assert not files()


@pytest.mark.parametrize("kind", ["jsonl", "coco"])
def test_a_linked_private_output_stays_linked_and_private(detect, interrupted, kind):
    write_atomically(target := Path("out/real"), "old")
    target.chmod(0o600)
    Path("link").symlink_to(target)
    arguments = "in", "--format", kind, "--output", "link", "--overwrite"
    interrupted(*arguments)
    assert Path("out/.real.progress").stat().st_mode & 0o777 == 0o600
    detect(*arguments, "--resume")
    assert (Path("link").is_symlink(), target.stat().st_mode & 0o777) == (True, 0o600)
    assert "c.png" in target.read_text()


def test_only_regular_files_are_replaced(detect):
    os.mkfifo("pipe")
    Path("link").symlink_to("pipe")
    with pytest.raises(UsageError, match="not a regular file"):
        write_atomically(Path("link"), "")
    Path("loop").symlink_to("loop")
    assert "loop" in detect("in", "--output", "loop", status=2).stderr


@pytest.mark.parametrize("kind", OUTPUTS)
def test_a_resumed_run_equals_a_whole_one_and_leaves_nothing_hidden(detect, interrupted, watch, kind):
    detect(*to(kind))
    whole = files()
    assert not any(Path(name).name.startswith(".") for name in whole)
    shutil.rmtree("out")
    interrupted(*to(kind))
    forget()
    detect(*to(kind), "--resume")
    assert (files(), watch) == (whole, SOURCES[-1:])


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize(
    ("option", "value"), [("model", "other.onnx"), ("text-threshold", 0.5), ("dpi", 200), ("include", "angles")]
)
def test_resume_refuses_other_settings(detect, interrupted, finished, option, value):
    ink_model(Path("other.onnx"), ["b", 3, "h", "w"])
    (detect if finished else interrupted)(*to("jsonl"))
    shutil.copy(SOURCES[0], "in/d.png")
    before = files()
    assert f"{option.replace('-', '_')} was" in detect(*to("jsonl"), "--resume", f"--{option}", value, status=2).stderr
    assert files() == before
    detect(*to("jsonl"), "--force-resume", f"--{option}", value)
    assert sources_in() == [*SOURCES, "in/d.png"]


def test_resume_adds_to_finished_rows_in_order(detect, watch):
    detect(*to("jsonl"))
    path = Path(OUTPUTS["jsonl"])
    path.write_text(path.read_text().rstrip())  # as an editor may save it
    Path("in/c.png").rename("in/aa.png")
    watch.clear()
    detect(*to("jsonl"), "--resume")
    assert (sources_in(), watch) == (["in/a.png", "in/aa.png", "in/b.png", "in/c.png"], ["in/aa.png"])


def test_rows_from_elsewhere_are_replaced_by_a_run_that_resumes(detect, interrupted):
    write_atomically(Path(OUTPUTS["jsonl"]), detect("in/b.png", "--dpi", 99, "--include", "angles").stdout)
    interrupted(*to("jsonl"))
    detect(*to("jsonl"), "--resume")
    assert sources_in() == SOURCES


@pytest.mark.parametrize("kind", ["icdar", "labelme"])
def test_resume_restores_deleted_labels_and_keeps_edited_ones(detect, watch, kind):
    detect(*to(kind))
    whole = files()
    deleted, edited, _ = sorted(whole)
    Path(deleted).unlink()
    Path(edited).write_text("corrected")
    watch.clear()
    detect(*to(kind), "--resume")
    assert (files(), watch) == (whole | {edited: b"corrected"}, SOURCES[:1])


def test_resume_does_not_mix_label_files(detect):
    detect(*to("icdar"), "--mag-ratio", 0.5)
    expected = files()
    detect(*to("icdar"))
    Path("out/res_a.txt").unlink()
    detect(*to("icdar"), "--resume", "--mag-ratio", 0.5)
    assert files() == expected


def test_resume_restores_deleted_pictures(detect):
    arguments = *to("jsonl"), "--draw", "out", "--crops", "out"
    detect(*arguments)
    whole = files()
    for name in ("a.overlay.png", "b.crop0000.png"):
        Path("out", name).unlink()
    detect(*arguments, "--resume")
    assert files() == whole


@pytest.mark.parametrize("kind", OUTPUTS)
def test_a_passing_failure_is_tried_again(detect, watch, kind):
    detect(*to(kind))
    whole = files()
    shutil.rmtree("out")
    watch.before["in/a.png"] = lambda: Path("in/a.png").rename("away")
    assert "--resume" in detect(*to(kind), status=1).stderr
    assert not Path("out/.run.html.progress").exists()
    Path("away").rename("in/a.png")
    watch.clear()
    detect(*to(kind), "--resume")
    assert (files(), sorted(watch)) == (whole, SOURCES if kind == "html" else SOURCES[:1])


def test_a_missing_extra_may_pass_and_a_damaged_file_may_not(detect, monkeypatch):
    Path("in/bad.png").write_text("x")
    detect(*to("coco"), status=1)
    assert list(files()) == [OUTPUTS["coco"]]
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    Path("in/photo.heic").write_bytes(b"\0\0\0\x18ftypheic")
    assert "1 failures may pass" in detect(*to("coco"), "--overwrite", status=1).stderr


@pytest.mark.parametrize(("kind", "left"), [("jsonl", "out/rows.jsonl"), ("coco", "out/.coco.json.progress")])
def test_progress_from_version_0_1(detect, watch, kind, left):
    box = [[1.0, 1.0], [9.0, 1.0], [9.0, 5.0], [1.0, 5.0]]
    row = {"source": "in/a.png", "page": 1, "width": 200, "height": 96}
    old = json.dumps(row | {"detections": [{"quad": box, "polygon": box, "score": 0.1234}]}) + '\n{"source": "in/b'
    write_atomically(Path(left), old)
    assert "--force-resume" in detect(*to(kind), "--resume", status=2).stderr
    assert files() == {left: old.encode()}
    detect(*to(kind), "--force-resume")
    assert (list(files()), sorted(watch)) == ([OUTPUTS[kind]], SOURCES[1:])
    assert "0.1234" in Path(OUTPUTS[kind]).read_text()


def test_standard_input(detect):
    image = Path(SOURCES[0]).read_bytes()
    piped, named = rows_of(detect("-", SOURCES[0], "--output", "-", stdin=image).stdout)
    assert piped == named | {"source": "-"}
    assert [row["page"] for row in rows_of(detect("-", "--dpi", 20, stdin=PDF.read_bytes()).stdout)] == [1, 2]
    assert rows_of(detect("-", stdin=b"", status=1).stdout) == [{"source": "-", "error": "the file is empty"}]
    detect("-", "--format", "labelme", "--output", "out", stdin=image)
    saved = Path("out", json.loads(Path("out/stdin.json").read_text())["imagePath"])
    assert np.array_equal(Image.open(saved), Image.open(SOURCES[0]))
