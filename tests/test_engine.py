import importlib.metadata
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest
from helpers import RECEIPT, ink_model, red_bars, rows_of, run, same_words, save_graph
from onnx import TensorProto, helper

from craft_sdk import Detector, ModelError, ProviderError
from craft_sdk.engine import Engine, providers
from craft_sdk.engine.batching import Batcher
from craft_sdk.model_info import ModelInfo
from craft_sdk.support.concurrency import usable_cores

no_nvidia = pytest.mark.skipif(providers.has_nvidia_driver(), reason="tests what happens without an NVIDIA GPU")
SWIFTSHADER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")
BARS = red_bars(500, 300, [(20, 30, 200, 60), (250, 200, 480, 240)])


@pytest.mark.parametrize("size", [(32, 32), (96, 160)])
def test_cpu_rewrites_match_the_plain_graph(tmp_path, size):
    random, nodes, constants = np.random.default_rng(0), [], {}

    def add(op, *inputs, **attributes):
        nodes.append(helper.make_node(op, [f"n{len(nodes)}", *inputs], [f"n{len(nodes) + 1}"], **attributes))

    def conv(inputs, outputs):
        name = str(len(constants))
        constants[name] = random.normal(0, (4.5 * inputs) ** -0.5, (outputs, inputs, 3, 3))
        constants[name + "b"] = random.normal(0, 1, outputs)
        add("Conv", name, name + "b", pads=[1] * 4)
        add("Relu")

    add("Cast", to=TensorProto.FLOAT)
    add("Transpose", perm=[0, 3, 1, 2])
    conv(3, 32), conv(32, 128)
    for _ in range(4):  # down to sides that are not multiples of a Winograd tile
        add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
    conv(128, 192), conv(192, 2)
    add("Transpose", perm=[0, 2, 3, 1])
    nodes[0].input[0], nodes[-1].output[0] = "image", "maps"
    path = save_graph(
        tmp_path / "m.onnx", nodes, constants, ("image", TensorProto.UINT8, ["b", "h", "w", 3]), ModelInfo("x")
    )
    image = random.integers(0, 255, (*size, 3), "u1")
    expected = ort.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, {"image": image[None]})[0][0]
    engine = Engine(path, "cpu")
    assert len(engine._kernels) == 1
    assert abs(engine.run(image) - expected).max() < 1e-4 * expected.max()


@pytest.mark.parametrize("shape", [["n", 3, "h", "w"], [1, 3, 768, 768], [1, 3, 128, 256]])
def test_plain_exports(tmp_path, ink, shape):
    plain = Detector(ink_model(tmp_path / "plain.onnx", shape), "cpu")
    assert np.allclose(plain.detect(BARS).quads, Detector(ink, "cpu").detect(BARS).quads)
    assert len(plain.detect(BARS)) == 2


def test_bad_model_files(tmp_path, ink):
    (tmp_path / "junk.onnx").write_bytes(b"not a model")
    (tmp_path / "empty.onnx").touch()
    (tmp_path / "new.onnx").write_bytes(ink.read_bytes().replace(b'"format_version": 1', b'"format_version": 9'))
    causes = {
        "junk.onnx": "not a readable",
        "empty.onnx": "not a CRAFT",
        "new.onnx": "newer",
        "gone.onnx": "No such",
        "a.pth": "craft-export",
    }
    for name, cause in causes.items():
        with pytest.raises(ModelError, match=f"{name}.*{cause}"):
            Detector(tmp_path / name)


@no_nvidia
@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
@pytest.mark.parametrize("has_driver", [False, True])
def test_a_named_provider_never_falls_back(monkeypatch, ink, provider, has_driver):
    monkeypatch.setattr(providers, "has_nvidia_driver", lambda: has_driver)
    with pytest.raises(ProviderError, match=rf"pip install .*\[{provider}\]"):
        Detector(ink, provider)


@no_nvidia
def test_auto_passes_over_a_broken_cuda_and_says_so(monkeypatch, ink, caplog):
    monkeypatch.setattr(providers, "has_nvidia_driver", lambda: True)
    monkeypatch.setattr(providers, "has_webgpu_plugin", lambda: False)
    assert Detector(ink).provider == "cpu"
    assert "passing over cuda" in caplog.text


def test_a_clash_of_runtimes_is_named(monkeypatch):
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "1")
    assert "pip uninstall onnxruntime" in providers.remedy("cuda")


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_option_names_are_the_wheels_own(provider):
    library = Path(ort.__file__).parent / "capi" / f"libonnxruntime_providers_{provider}.so"
    if not library.exists():
        pytest.skip("needs the Linux wheel of onnxruntime-gpu")
    plan = providers.SessionPlan(b"", provider, 0, 1, {})
    content = library.read_bytes()
    for name in providers.cuda_options(0) if provider == "cuda" else providers.tensorrt_options(plan):
        assert name.encode() + b"\0" in content, name


def test_tensorrt_cache_follows_the_content():
    paths = [
        providers.tensorrt_options(providers.SessionPlan(model, "tensorrt", 0, 1, {}))["trt_engine_cache_path"]
        for model in (b"a", b"b", b"a")
    ]
    assert paths[0] == paths[2] != paths[1]


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_nvidia_shapes_are_few_and_within_the_profile(ink, provider):
    engine, shapes = Engine(ink, "cpu"), set()
    image = red_bars(1504, 96, [(1200, 20, 1400, 50)])
    expected, inner = engine.run(image), engine._batcher.run
    engine.provider = provider
    engine._batcher.run = lambda canvas: shapes.add(canvas.shape[:2]) or inner(canvas)
    assert np.array_equal(engine.run(image), expected)
    assert shapes == {(128, 1536) if provider == "cuda" else (128, 896)}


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


def test_batcher_groups_equal_shapes_on_every_device():
    batches = []

    def device(number):
        def run_batch(batch):
            batches.append((number, len(batch)))
            time.sleep(0.01)
            return batch + 1

        return run_batch

    batcher = Batcher([device(0), device(1)], 4)
    canvases = [np.full((1 + index % 2, 2), index) for index in range(80)]
    with ThreadPoolExecutor(16) as pool:
        assert all(
            np.array_equal(out, own + 1) for out, own in zip(pool.map(batcher.run, canvases), canvases, strict=True)
        )
    assert {number for number, _ in batches} == {0, 1}
    assert {4} <= {size for _, size in batches} <= {1, 2, 4}


def test_a_failed_batch_reaches_every_caller():
    gate = threading.Barrier(6)

    def fail(_):
        time.sleep(0.02)
        raise ProviderError("lost")

    batcher = Batcher([fail], 4)
    with ThreadPoolExecutor(6) as pool:
        jobs = [pool.submit(lambda: (gate.wait(), batcher.run(np.zeros(1)))) for _ in range(6)]
        assert all(isinstance(job.exception(5), ProviderError) for job in jobs)


@pytest.mark.parametrize(
    ("files", "limited"),
    [
        ({"cpu.max": "max 100000"}, False),
        ({"cpu.max": "50000 100000"}, True),
        ({"pod/cpu.max": "100000 100000", "pod/app/cpu.max": "max 100000"}, True),
        ({"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}, True),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, False),
    ],
)
def test_cpu_quota(tmp_path, monkeypatch, files, limited):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    for name, content in {**files, "own": "0::/pod/app"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert usable_cores(tmp_path, tmp_path / "own") == (1 if limited else 8)
