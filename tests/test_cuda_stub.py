"""The real CUDA provider, on a pretend card. Each function that takes a `card` runs in a process of its own."""

import ctypes.util
import logging
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import onnxruntime as ort
import pytest
import stub_cuda
from helpers import RECEIPT, save_graph
from onnx import TensorProto, helper
from stub_cuda import GB

from craft_sdk import Detector, ProviderError
from craft_sdk.engine.gpu import nvidia, webgpu
from craft_sdk.engine.gpu.session import GpuSession
from craft_sdk.model_info import ModelInfo

pytestmark = pytest.mark.skipif(bool(stub_cuda.obstacle()), reason=str(stub_cuda.obstacle()))
CUDA_13 = pytest.mark.skipif(nvidia.cuda_version() < 13, reason="needs a CUDA 13 build of onnxruntime-gpu")


@pytest.fixture(scope="module")
def stub(tmp_path_factory):
    return stub_cuda.build(tmp_path_factory.mktemp("stub"))


@pytest.fixture(scope="module")
def hungry(tmp_path_factory):
    """A model that needs as much memory as the official one: 1 kB a pixel."""
    nodes = [
        helper.make_node("Cast", ["image"], ["float"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["float"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", ["planes", "first"], ["wide"]),
        helper.make_node("Relu", ["wide"], ["positive"]),
        helper.make_node("Conv", ["positive", "last"], ["both"], strides=[2, 2]),
        helper.make_node("Transpose", ["both"], ["maps"], perm=[0, 2, 3, 1]),
    ]
    constants = {"first": np.ones((128, 3, 1, 1)), "last": np.ones((2, 128, 2, 2))}
    source = "image", TensorProto.UINT8, ["b", "h", "w", 3]
    return save_graph(tmp_path_factory.mktemp("hungry") / "m.onnx", nodes, constants, source, ModelInfo("hungry"))


def send(detector, sizes):
    """Run blank canvases as `detect_many` would."""
    with ThreadPoolExecutor(detector.engine.workers) as pool:
        outputs = pool.map(lambda size: detector.network(np.zeros((*size, 3), "u1")).shape[:2], sizes)
        assert list(outputs) == [(height // 2, width // 2) for height, width in sizes]


def placement(card, model):
    sessions, inner = [], ort.InferenceSession
    with mock.patch.object(ort, "InferenceSession", lambda *a, **k: sessions.append(inner(*a, **k)) or sessions[-1]):
        detector = Detector(model)
    assert len(detector.detect(RECEIPT)) == 0
    providers = {part.ep_name for part in sessions[0].get_provider_graph_assignment_info()}
    return detector.provider, detector.info.precision, providers


@pytest.mark.parametrize(("model", "precision"), [(None, "fp16"), ("lite-fp32", "fp32")])
def test_auto_puts_the_whole_built_in_model_on_cuda(stub, model, precision):
    assert stub_cuda.run(stub, placement, model) == ("cuda", precision, {"CUDAExecutionProvider"})


def two_rounds_of_windows(card):
    shapes, inner = set(), GpuSession.run
    sides = np.exp(np.random.default_rng(0).uniform(np.log(2), np.log([50, 40]), (60, 2))).round().astype(int) * 32
    sizes = [(64, 64)] * 24 + [*map(tuple, sides), *map(tuple, sides[:, ::-1]), (1600, 1280), (1280, 1600), (96, 2560)]
    with mock.patch.object(GpuSession, "run", lambda *given: shapes.add(given[1].shape) or inner(*given)):
        detector = Detector(provider="cuda")
        send(detector, sizes)
        planned = card.plans
        send(detector, sizes)
    return shapes, planned, card.plans, card.most_running


def test_windows_of_any_size_make_eight_shapes_and_are_planned_once(stub):
    shapes, planned, planned_in_all, most_running = stub_cuda.run(stub, two_rounds_of_windows, run_microseconds=10_000)
    assert len(shapes) == 8
    assert {shape[0] for shape in shapes} == {1, 4}
    assert 0 < planned == planned_in_all
    assert most_running == 2


def pages_on_a_small_card(card, model, side, shrink_to=0):
    detector = Detector(model, "cuda", canvas_size=side)
    card.memory = shrink_to or card.memory  # as when another program takes some
    send(detector, [(side, side * 3 // 4), (side // 4, side // 4), (side // 2, side)] * 6)
    return card.refusals, card.most_running


@pytest.mark.parametrize(("side", "memory"), [(1280, 4 * GB), (2560, 16 * GB)])
def test_large_pages_fit_a_small_card(stub, hungry, side, memory):
    assert stub_cuda.run(stub, pages_on_a_small_card, hungry, side, memory=memory, run_microseconds=20_000) == (0, 2)


def test_work_goes_on_when_memory_runs_short(stub, hungry):
    refusals, _ = stub_cuda.run(stub, pages_on_a_small_card, hungry, 1280, int(1.5 * GB), run_microseconds=20_000)
    assert refusals > 0


def one_page_too_large(card, model):
    detector = Detector(model, "cuda", canvas_size=2560)
    with pytest.raises(ProviderError) as caught:
        send(detector, [(2560, 2560)])
    send(detector, [(640, 640)])
    return str(caught.value)


def test_a_canvas_that_cannot_fit_is_named_and_the_next_one_runs(stub, hungry):
    message = stub_cuda.run(stub, one_page_too_large, hungry, memory=4 * GB)
    assert "2560x2560: GPU 0 is out of memory" in message
    assert "install" not in message


def load(card, model, device):
    return Detector(model, "cuda", device_id=device).provider


@pytest.mark.parametrize(
    ("settings", "device", "cause"),
    [
        ({"memory": 1 << 20}, 0, "GPU 0 is out of memory"),
        ({}, 2, "no GPU number 2: the driver sees 2"),
        ({"count": 0}, 0, "no GPU number 0: the driver sees 0"),
        ({"driver": 11080}, 0, r"driver is too old: it runs CUDA 11.*update it to \d+ or later$"),
        ({"has_kernels": 0}, 0, "has no code for this kind of GPU$"),
        pytest.param({"driver": 12040}, 0, r"driver is too old.*580.*\[cuda12\]", marks=CUDA_13),
        pytest.param({"major": 7}, 0, r"GPU 0 is too old for CUDA 13 .*7\.0.*\[cuda12\]", marks=CUDA_13),
    ],
)
def test_each_failure_names_its_own_cause(stub, hungry, settings, device, cause):
    with pytest.raises(ProviderError, match=cause) as caught:
        stub_cuda.run(stub, load, hungry, device, **settings)
    assert "[cuda]" not in str(caught.value)


@pytest.mark.skipif(bool(ctypes.util.find_library("cudnn")), reason="the system has cuDNN")
def test_a_missing_library_names_the_extra(stub, hungry, tmp_path):
    folder = shutil.copytree(stub, tmp_path / "stub", symlinks=True, ignore=shutil.ignore_patterns(stub_cuda.CUDNN))
    with pytest.raises(ProviderError, match=r"pip install .*\[cuda(12)?\]"):
        stub_cuda.run(folder, load, hungry, 0)


def choose(card):
    with (
        mock.patch.object(logging.getLogger("craft_sdk"), "handle") as log,
        mock.patch.object(webgpu, "has_plugin", bool),
    ):
        return Detector().provider, log.call_args.args[0].getMessage()


def test_auto_passes_over_a_broken_cuda_and_says_why(stub):
    provider, warning = stub_cuda.run(stub, choose, driver=11080)
    assert provider == "cpu"
    assert "passing over cuda" in warning
    assert "driver is too old" in warning


def two_gpus(card, model):
    send(Detector(model, "cuda", device_id=[0, 1]), [(512, 512)] * 32)
    return card.most_running


def test_each_gpu_has_two_runs_in_flight(stub, ink):
    assert stub_cuda.run(stub, two_gpus, ink, run_microseconds=100_000) == 4


def detect_after_a_fork(card, model):
    detector, (reader, writer) = Detector(model, "cuda"), os.pipe()
    if not os.fork():
        try:
            detector.detect(RECEIPT)
        except ProviderError as error:
            os.write(writer, str(error).encode())
        finally:
            os._exit(0)
    os.close(writer)
    return os.read(reader, 1000).decode()


def test_a_forked_child_is_told_that_cuda_stayed_in_its_parent(stub, ink):
    assert "make the Detector after the fork" in stub_cuda.run(stub, detect_after_a_fork, ink)
