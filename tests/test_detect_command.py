import json
import os
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from common import script
from helpers import PDF, RECEIPT, SIGN, red_bars, rows_of, run, same_words
from PIL import Image

from craft_sdk.evaluation.datasets import read_dataset
from craft_sdk.writers.names import output_names


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"a/x.png": RECEIPT, "a/x.JPG": SIGN, "b/x.png": SIGN, "p2.png": RECEIPT, "P10.pdf": PDF, "scan": RECEIPT}
    for name, source in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, tmp_path / "in" / name)
    (tmp_path / "in" / "notes.md").write_text("not an image")
    return tmp_path


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    path = tmp_path_factory.mktemp("many")
    Image.fromarray(red_bars(900, 600, [(20, 20, 200, 50)])).save(path / "0.png")
    for index in range(1, 200):
        shutil.copy(path / "0.png", path / f"{index}.png")
    return path


def test_rows_in_natural_order_and_a_bad_file(folder, detector):
    (folder / "in" / "p3.png").write_bytes(RECEIPT.read_bytes()[:500])
    rows = rows_of(run("craft-detect", "in", "gone.jpg", "--provider", "cpu", status=1).stdout)
    names = ["a/x.JPG", "a/x.png", "b/x.png", "p2.png", "p3.png", "P10.pdf", "P10.pdf", "scan"]
    assert [row["source"] for row in rows] == [f"in/{name}" for name in names] + ["gone.jpg"]
    assert [set(row) for row in rows if "error" in row] == [{"source", "error"}] * 2
    assert [row["page"] for row in rows if "to_pdf" in row] == [1, 2]
    assert set(rows[1]["detections"][0]) == {"quad", "polygon", "score"}
    assert np.allclose([item["quad"] for item in rows[1]["detections"]], detector.detect(RECEIPT).quads, atol=0.01)


def test_extras():
    (row,) = rows_of(run("craft-detect", RECEIPT, "--include", "lines,angles,characters").stdout)
    assert np.bincount([item["line"] for item in row["detections"]]).tolist() == [2, 3, 3, 3, 2]
    assert all(abs(item["angle"]) < 10 and len(item["characters"]) > 1 for item in row["detections"])


def test_pictures_never_collide_or_feed_the_next_run(folder):
    before = {path: path.read_bytes() for path in folder.glob("in/**/*") if path.is_file()}
    for _ in range(2):
        rows = rows_of(run("craft-detect", "in", "--draw", "in", "--crops", "in/c", "--heat-maps", "heat").stdout)
        assert (
            len(rows) == len(list(folder.glob("in/**/*.overlay.png"))) == len(list(folder.glob("heat/**/*.png"))) == 7
        )
    assert len(list(folder.glob("in/c/**/*.png"))) == sum(len(row["detections"]) for row in rows)
    assert all(path.read_bytes() == content for path, content in before.items())
    assert (np.asarray(Image.open("in/p2.overlay.png")) != np.asarray(Image.open(RECEIPT))).any()
    assert "overwrite an input" in run("craft-detect", "in", "--output", "in/p2.png", status=2).stderr


@pytest.mark.parametrize("seed", range(10))
def test_names_are_unique_and_stay_inside(seed):
    random = np.random.default_rng(seed)
    parts = [["", "a/", "A/", "../", "/x/"], ["p", "P", "p_page2", "p.png", "p_2"], [".png", ".pdf", ""]]
    pages = [("".join(random.choice(part) for part in parts), int(random.integers(1, 3))) for _ in range(40)]
    names = output_names([source for source, _ in pages], pages)
    assert len({str(name).casefold() for name in names}) == 40
    assert not any(name.is_absolute() or ".." in name.parts for name in names)


@pytest.mark.parametrize(
    ("kind", "output"), [("labelme", "out"), ("coco", "out/coco.json"), ("paddle", "in/Label.txt")]
)
def test_labels_round_trip_and_are_not_overwritten(folder, detector, kind, output):
    command = "craft-detect", "in", "--provider", "cpu", "--format", kind, "--output", output
    run(*command)
    samples = read_dataset(output).samples
    assert len({sample.image.resolve() for sample in samples}) == 7
    for sample in samples:
        assert same_words([label.polygon for label in sample.labels], detector.detect(sample.image).polygons, 0.85)
        assert not any(label.text or label.ignore for label in sample.labels)
    assert "--overwrite" in run(*command, status=2).stderr


def test_icdar_results(folder, detector):
    run("craft-detect", "in/p2.png", "--provider", "cpu", "--format", "icdar", "--output", "out")
    assert np.allclose(
        np.loadtxt("out/res_p2.txt", delimiter=","), detector.detect(RECEIPT).quads.reshape(-1, 8), atol=0.51
    )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_gallery_in_a_browser(folder):
    from playwright.sync_api import sync_playwright

    hostile = '"><img src=x onerror="document.title=1">.png'
    shutil.copy(RECEIPT, folder / "in" / hostile)
    (folder / "in" / "bad.png").write_text("x")
    run("craft-detect", "in", "--output", "run.html", status=1)
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        page.goto((folder / "run.html").as_uri())
        assert (page.title(), page.inner_text("#count")) == ("craft-detect results", "9 of 9 images")
        page.fill("#name", "onerror")
        shown = page.locator("figure:visible")
        assert hostile in shown.inner_text()
        assert shown.locator("polygon").count() == 13
        small = shown.bounding_box()["width"]
        shown.click()
        assert shown.bounding_box()["width"] > 2 * small
        page.fill("#name", "")
        page.select_option("#kind", "error")
        assert "bad.png: not an image" in shown.inner_text()


def started(*arguments, until):
    # A shell's background job ignores Ctrl-C, and a child would inherit that. A handler is not inherited.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen([script("craft-detect"), *map(str, arguments)], stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, before)
    while not (until.exists() and until.stat().st_size > 1000):
        assert process.poll() is None
        time.sleep(0.005)
    return process


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_resume_loses_and_repeats_nothing(many, ink, tmp_path, stop, status):
    output = tmp_path / "rows.jsonl"
    arguments = many, "--model", ink, "--output", output
    process = started(*arguments, until=output)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == status
    assert len(output.read_text().splitlines()) < 200
    with output.open("a") as file:
        file.write('{"source": "torn')
    run("craft-detect", *arguments, "--resume")
    assert [row["source"] for row in rows_of(output.read_text())] == [
        str(many / f"{index}.png") for index in range(200)
    ]


def test_a_kill_keeps_the_old_output_and_coco_resumes(many, ink, tmp_path):
    output = tmp_path / "coco.json"
    output.write_text("old")
    arguments = many, "--model", ink, "--output", output, "--format", "coco", "--overwrite"
    process = started(*arguments, until=tmp_path / ".coco.json.progress")
    process.kill()
    process.communicate()
    assert output.read_text() == "old"
    run("craft-detect", *arguments, "--resume")
    assert [item["image_id"] for item in json.loads(output.read_text())["annotations"]] == list(range(1, 201))


def test_resume_leaves_a_foreign_file_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("my notes")
    run("craft-detect", RECEIPT, "--output", tmp_path / "notes.txt", "--resume", status=2)
    assert (tmp_path / "notes.txt").read_text() == "my notes"


def test_closed_pipe(many, ink):
    process = subprocess.Popen(
        [script("craft-detect"), many, "--model", ink], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    process.stdout.readline()
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_full_disk_leaves_whole_rows(many, ink, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    result = run("craft-detect", many, "--model", ink, "--output", tmp_path / "rows.jsonl", status=2, preexec_fn=limit)
    assert "rows.jsonl" in result.stderr
    assert len(rows_of((tmp_path / "rows.jsonl").read_text())) > 2


def test_progress_bar_on_a_terminal():
    terminal, theirs = os.openpty()
    subprocess.run(
        [script("craft-detect"), RECEIPT], stdout=subprocess.DEVNULL, stderr=theirs, env={"TERM": "xterm"}, check=True
    )
    assert b"detecting" in os.read(terminal, 1 << 16)
