"""The examples, the installed package, and Ray."""

import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from helpers import EXAMPLES, PDF, RECEIPT, ROOT, rows_of, run


def example(name, *arguments):
    return run("python", EXAMPLES / f"{name}.py", *arguments).stdout


def test_make_images(tmp_path):
    example("make_images", tmp_path)
    assert abs(cv2.imread(tmp_path / "receipt.png").astype(int) - cv2.imread(RECEIPT)).mean() < 3


def test_folder():
    assert "receipt.png, page 1: 13 words in 5 lines" in example("detect_folder", EXAMPLES / "images")


def test_pdf():
    first = example("detect_pdf", PDF).splitlines()[0]
    # "Corner" spans pixels 30..105 by 33..53 of a page 300 pixels high, saved at 100 dpi.
    assert np.allclose(list(map(float, first.split()[2:])), np.array([30, 247, 105, 267]) * 0.72, atol=5)


def test_video(tmp_path):
    video = cv2.VideoWriter(tmp_path / "a.avi", cv2.VideoWriter.fourcc(*"MJPG"), 5, (420, 300))
    for frame in (cv2.imread(RECEIPT), np.zeros((300, 420, 3), "u1")):
        video.write(frame)
    video.release()
    expected = ["frame 1, at 0.00 s: 13 words", "frame 2, at 0.20 s: 0 words"]
    assert example("detect_video", tmp_path / "a.avi").splitlines() == expected


@pytest.mark.skipif(not shutil.which("tesseract"), reason="needs tesseract on PATH")
def test_a_real_recogniser_reads_the_crops():
    assert "Corner Bakery\nRye loaf 4.20" in example("read_with_tesseract", RECEIPT)
    assert "HARBOUR" in example("read_with_tesseract", EXAMPLES / "images" / "sign.jpg")


@pytest.mark.long
def test_ray_gives_the_commands_rows(monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    ray = pytest.importorskip("ray")
    from craft_sdk.distributed import detect_on_ray

    paths = [EXAMPLES / "images", tmp_path / "missing.png"]
    ray.init("local", num_cpus=3, include_dashboard=False, object_store_memory=200 << 20, _node_ip_address="127.0.0.1")
    try:
        records = detect_on_ray(paths, workers=2, provider="cpu").take_all()
    finally:
        ray.shutdown()
    expected = rows_of(run("craft-detect", *paths, "--provider", "cpu", "--threads", 1, status=1).stdout)
    assert sorted(record["row"] for record in records) == sorted(map(json.dumps, expected))


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="installs from the git repository")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_plain_pip_installs_a_working_package(tmp_path, source, request):
    if not request.config.getoption("--install"):
        pytest.skip("downloads every dependency; give --install")
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    scripts, target = tmp_path / "env" / "bin", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([scripts / "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True)
        (target,) = tmp_path.glob("*.whl")
    subprocess.run([scripts / "pip", "install", "-q", "--no-compile", target], check=True)
    (row,) = rows_of(subprocess.check_output([scripts / "craft-detect", RECEIPT], cwd=tmp_path, text=True))
    assert len(row["detections"]) == 13
    for command in (["craft-export", "--weights", "lite"], ["craft-train", "lite"], ["craft-synth", "--output", "x"]):
        result = subprocess.run([scripts / command[0], *command[1:]], capture_output=True, text=True, cwd=tmp_path)
        assert (result.returncode, ".[export]" in result.stderr) == (2, True), result.stderr
    shutil.rmtree(tmp_path / "env")
