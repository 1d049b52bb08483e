"""What the GPU providers share, and TensorRT and WebGPU. test_cuda_stub.py runs the real CUDA provider."""

import importlib.metadata
import os
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime as ort
import pytest
from helpers import RECEIPT, red_bars, rows_of, run, same_words

from craft_sdk import Detector, ProviderError, UsageError
from craft_sdk.cli import check
from craft_sdk.engine import BUILT_IN_MODEL, Engine
from craft_sdk.engine.built_in import default_model
from craft_sdk.engine.gpu import nvidia, session, tensorrt
from craft_sdk.engine.gpu.batching import Batcher, Device, OutOfMemoryError
from craft_sdk.engine.model_file import ModelFile
from craft_sdk.engine.sessions import RUNTIME_NAMES, open_session, session_options
from craft_sdk.model_info import ModelInfo
from craft_sdk.passes.fitting import fitted_network

no_nvidia = pytest.mark.skipif(nvidia.has_driver(), reason="tests what happens without an NVIDIA GPU")
SWIFTSHADER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")
BARS = red_bars(500, 300, [(20, 30, 200, 60), (250, 200, 480, 240)])


@pytest.fixture
def pretend(monkeypatch):
    """NVIDIA's providers open as sessions that compute on the CPU. It records their options and their canvases."""
    seen = SimpleNamespace(options=[], shapes=[], convs_on=None, while_opening=lambda: None)

    def open_on_cpu(model, _, providers):
        seen.while_opening()
        seen.options.append(providers[0][1])
        inner = open_session(model, session_options(1), [(RUNTIME_NAMES["cpu"], {})])
        conv = SimpleNamespace(op_type="Conv")
        part = SimpleNamespace(ep_name=seen.convs_on or providers[0][0], get_nodes=lambda: [conv])
        return SimpleNamespace(
            run=lambda names, feed, _: seen.shapes.append(feed["image"].shape) or inner.run(names, feed),
            get_providers=lambda: [name for name, _ in providers],
            get_provider_graph_assignment_info=lambda: [part],
        )

    monkeypatch.setattr(session, "open_session", open_on_cpu)
    for name in ("check_device", "preload_libraries", "free_memory"):
        monkeypatch.setattr(nvidia, name, lambda *_: 0)
    return seen


@no_nvidia
@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_a_named_provider_never_falls_back(monkeypatch, ink, provider):
    with pytest.raises(ProviderError, match="no NVIDIA driver") as caught:
        Detector(ink, provider)
    assert "pip install" not in str(caught.value)
    monkeypatch.setattr(nvidia, "check_device", lambda *_: None)  # now only the libraries are missing
    with pytest.raises(ProviderError, match=rf"pip install .*\[({provider}|cuda12)\]"):
        Detector(ink, provider)


@pytest.mark.parametrize(("version", "extra"), [("12.8", "cuda12"), ("13.0", "cuda")])
def test_the_remedy_fits_the_installed_runtime(monkeypatch, version, extra):
    monkeypatch.setattr(ort, "cuda_version", version)
    assert f'".[{extra}]"' in nvidia.installation_remedy("cuda")


def test_a_clash_of_runtimes_is_named(monkeypatch):
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "1")
    assert "pip uninstall onnxruntime" in nvidia.installation_remedy("cuda")


def test_the_derived_float16_model_gives_the_same_maps():
    half, canvas = default_model("cuda"), Detector("lite-fp32", "cpu").detect_with_pixels(RECEIPT)[1][:256, :256]
    assert half.info.precision == "fp16"
    assert len(half.content) < 0.55 * BUILT_IN_MODEL.stat().st_size
    found = open_session(half, session_options(1), [(RUNTIME_NAMES["cpu"], {})]).run(None, {"image": canvas[None]})
    assert abs(found[0][0] - Engine(BUILT_IN_MODEL, "cpu").run(canvas)).mean() < 1e-3


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
@pytest.mark.parametrize("size", [(64, 64), (96, 1248), (1280, 1280), (96, 2560)])
def test_padding_and_tiles_leave_the_maps_as_they_are(pretend, ink, provider, size):
    image = np.random.default_rng(0).integers(0, 255, (*size, 3), "u1")
    assert np.allclose(Detector(ink, provider).network(image), Engine(ink, "cpu").run(image), atol=1e-6)
    assert max(max(shape) for shape in pretend.shapes) <= 1280


@pytest.mark.parametrize(("task", "output"), [("text", (32, 48, 3)), ("boxes", (500, 6))])
def test_only_maps_are_cropped_and_tiled(task, output):
    outputs = {"text": np.ones((64, 64, 3)), "boxes": np.zeros((500, 6))}
    engine = SimpleNamespace(info=ModelInfo("x", task), sizes=[(128, 128)], limit=(128, 128))
    engine.run = lambda _: outputs[task]
    assert fitted_network(engine)(np.zeros((64, 96, 3), "u1")).shape == output
    if task == "boxes":
        with pytest.raises(UsageError, match="at most 128x128"):
            fitted_network(engine)(np.zeros((64, 160, 3), "u1"))
    else:
        for image in (np.zeros((64, 320, 3), "u1"), BARS[:64, :320]):
            assert fitted_network(engine)(image).shape == (32, 160, 3)


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
@pytest.mark.parametrize("side", [2560, 3200])
def test_a_single_pass_is_never_tiled(pretend, ink, provider, side):
    detector = Detector(ink, provider, canvas_size=side)
    pretend.shapes.clear()
    assert len(detector.detect(red_bars(side, 200, [(20, 30, side - 20, 90)]))) == 1
    assert {shape[2] for shape in pretend.shapes if shape[2] > 1000} == {side}


@pytest.mark.parametrize("canvas_size", [None, 2560])
def test_tensorrts_profile_reaches_the_canvas(pretend, canvas_size):
    side = Detector(provider="tensorrt", canvas_size=canvas_size).info.settings.canvas_size
    (options,) = pretend.options
    assert options["trt_profile_min_shapes"] == "image:1x32x32x3"
    assert options["trt_profile_max_shapes"] == f"image:1x{side}x{side}x3"
    assert options["trt_fp16_enable"]


def test_craft_check_judges_a_gpu_by_its_arithmetic_alone(pretend, monkeypatch, capsys):
    monkeypatch.setattr(check, "PROVIDERS", ("auto", "cpu", "cuda"))
    check.check([RECEIPT])
    precision, difference = re.search(r"cuda .* in (\w+); 100.0% .* by (\S+)", capsys.readouterr().out).groups()
    assert precision == "fp16"
    assert 0 < float(difference) < 2e-3


def test_tensorrt_does_not_pass_when_cuda_took_the_convolutions(pretend, ink):
    pretend.convs_on = RUNTIME_NAMES["cuda"]
    with pytest.raises(ProviderError, match=r"convolutions of .*ink\.onnx to CUDA"):
        Detector(ink, "tensorrt")


def test_workers_take_turns_at_tensorrts_cache(pretend, ink):
    building = threading.Lock()

    def build():
        assert building.acquire(blocking=False)
        time.sleep(0.1)
        building.release()

    pretend.while_opening = build
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: Detector(ink, "tensorrt"), range(3)))
    assert len({options["trt_engine_cache_path"] for options in pretend.options}) == 1


def tensorrt_options(content=b"", side=1280):
    return tensorrt.provider_options(ModelFile(Path(), ModelInfo("x"), content), 0, (side, side), {})


def test_tensorrts_cache_follows_the_weights_and_the_profile():
    cases = (b"a", 1280), (b"a", 1280), (b"b", 1280), (b"a", 2560)
    assert len({tensorrt_options(*case)["trt_engine_cache_path"] for case in cases}) == 3


def test_tensorrts_option_names_are_the_wheels_own():
    library = Path(ort.__file__).parent / "capi" / "libonnxruntime_providers_tensorrt.so"
    if not library.exists():
        pytest.skip("needs the Linux wheel of onnxruntime-gpu")
    for name in tensorrt_options():
        assert name.encode() + b"\0" in library.read_bytes(), name


@pytest.mark.skipif(not SWIFTSHADER.exists(), reason="needs SwiftShader, from Debian's chromium-common and libvulkan1")
def test_webgpu_matches_the_cpu(tmp_path, ink):
    from PIL import Image

    for index in range(9):
        Image.fromarray(np.roll(BARS[:96, :224], index, axis=0)).save(tmp_path / f"{index}.png")
    env = os.environ | {"VK_ICD_FILENAMES": str(SWIFTSHADER), "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"}
    twice = "--device-id", 0, "--device-id", 0
    on_gpu = run("craft-detect", tmp_path, "--model", ink, "--provider", "webgpu", *twice, env=env)
    on_cpu = run("craft-detect", tmp_path, "--model", ink, "--provider", "cpu")
    assert "on webgpu" in on_gpu.stderr
    for gpu, cpu in zip(rows_of(on_gpu.stdout), rows_of(on_cpu.stdout), strict=True):
        assert same_words(*([item["quad"] for item in row["detections"]] for row in (gpu, cpu)), iou=0.99)
        assert len(gpu["detections"]) == 1
    report = run("craft-check", tmp_path / "0.png", "--model", ink, env=env).stdout
    assert "100.0% of detections agree" in report.splitlines()[-1]


@no_nvidia
def test_the_command_exits_with_2_without_its_provider():
    result = run("craft-detect", RECEIPT, "--provider", "cuda", status=2)
    assert not result.stdout
    assert "NVIDIA" in result.stderr


class Gauge:
    """A device that adds one, and notes each batch's length and the pixels that were in flight with it."""

    def __init__(self, budget, memory=np.inf):
        self.device, self.memory, self.seen = Device(self.run, 2, budget), memory, []

    def run(self, batch):
        running = list(self.device.running)
        time.sleep(0.01)
        if sum(running) > self.memory:
            raise OutOfMemoryError("no room")
        self.seen.append((len(batch), len(running), sum(running)))
        return batch + 1


def run_crowd(gauges, count=80):
    batcher = Batcher([gauge.device for gauge in gauges], lambda size: 4 if size == (1, 10) else 1)
    canvases = [np.full((3 if index % 5 == 0 else 1, 10), index) for index in range(count)]
    with ThreadPoolExecutor(16) as pool:
        for output, canvas in zip(pool.map(batcher.run, canvases), canvases, strict=True):
            assert np.array_equal(output, canvas + 1)
    return [np.array(gauge.seen).T for gauge in gauges]


def test_every_device_has_two_runs_at_once_and_batches_are_full():
    lengths, runs, _ = zip(*run_crowd([Gauge(1000), Gauge(1000)]), strict=True)
    assert [own.max() for own in runs] == [2, 2]
    assert set(np.concatenate(lengths)) == {1, 4}  # which device gets the batches depends on the threads' timing


@pytest.mark.parametrize(("budget", "most"), [(35, 30), (50, 50), (5, 30)])
def test_the_pixels_in_flight_keep_to_the_budget_unless_a_canvas_is_alone(budget, most):
    ((_, runs, pixels),) = run_crowd([Gauge(budget)], 40)
    assert pixels.max() <= most
    assert (pixels[runs > 1] <= budget).all()


def test_work_goes_on_singly_after_a_failed_allocation(caplog):
    for lengths, runs, _ in run_crowd([Gauge(1000, memory=30), Gauge(1000, memory=30)], 40):
        assert lengths[-1] == runs[-1] == 1
    assert "one canvas at a time" in caplog.text


@pytest.mark.parametrize("kind", [ProviderError, OutOfMemoryError])
def test_a_failure_reaches_every_caller(kind):
    def fail(_):
        time.sleep(0.01)
        raise kind("lost")

    batcher = Batcher([Device(fail, 1, 1000)], lambda _: 4)
    with ThreadPoolExecutor(6) as pool:
        jobs = [pool.submit(batcher.run, np.zeros((1, 1))) for _ in range(6)]
        assert all(isinstance(job.exception(5), kind) for job in jobs)
