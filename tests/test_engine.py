"""Model files and the CPU. The GPU providers have test_gpu.py and test_cuda_stub.py."""

import os
import pickle
import platform
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from helpers import RECEIPT, ink_model, red_bars, save_graph
from onnx import TensorProto, helper, numpy_helper

from craft_sdk import Detector, ModelError
from craft_sdk.engine import BUILT_IN_INT8, BUILT_IN_MODEL, Engine
from craft_sdk.engine.outline import read_outline
from craft_sdk.engine.rewrites.graph import Graph
from craft_sdk.model_info import ModelInfo
from craft_sdk.support.concurrency import usable_cores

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
    assert len(engine._model.kernels) == 1
    assert abs(engine.run(image) - expected).max() < 1e-4 * expected.max()


@pytest.mark.parametrize("shape", [["n", 3, "h", "w"], [1, 3, 768, 768], [1, 3, 128, 256]])
def test_plain_exports(tmp_path, ink, shape):
    plain = Detector(ink_model(tmp_path / "plain.onnx", shape), "cpu")
    assert np.allclose(plain.detect(BARS).quads, Detector(ink, "cpu").detect(BARS).quads)
    assert len(plain.detect(BARS)) == 2


def test_bad_model_files(tmp_path, ink):
    (tmp_path / "junk.onnx").write_bytes(b"not a model")
    (tmp_path / "empty.onnx").touch()
    (tmp_path / "new.onnx").write_bytes(ink.read_bytes().replace(b'"format_version": 2', b'"format_version": 9'))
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


@pytest.mark.parametrize("file", [None, BUILT_IN_MODEL, BUILT_IN_INT8])
def test_a_model_that_needs_no_rewrite_starts_without_onnx(tmp_path, file):
    model = file and str(shutil.copy(file, tmp_path / "own.onnx"))
    code = f"import craft_sdk, sys; craft_sdk.Detector({model!r}, 'cpu'); print(*sys.modules)"
    assert "onnx" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_the_outline_is_what_onnx_reads():
    outline, model = read_outline(BUILT_IN_INT8.read_bytes()), onnx.load(BUILT_IN_INT8)
    weights = {name: values for name, values in Graph(model).constants.items() if values.dtype.kind == "f"}
    assert outline.metadata == {entry.key: entry.value for entry in model.metadata_props}
    assert outline.operators == {node.op_type for node in model.graph.node}
    np.testing.assert_equal(outline.weights, weights)


def test_weights_in_a_file_beside_the_model(tmp_path, ink):
    onnx.save(onnx.load(ink), tmp_path / "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    assert len(Detector(tmp_path / "m.onnx", "cpu").detect(BARS)) == 2
    (tmp_path / "weights").unlink()
    with pytest.raises(ModelError, match=r"m\.onnx.*weights"):
        Detector(tmp_path / "m.onnx", "cpu")


@pytest.mark.parametrize(("machine", "precision"), [("x86_64", "int8"), ("AMD64", "int8"), ("aarch64", "fp32")])
def test_the_default_is_int8_on_every_x86_cpu(monkeypatch, machine, precision):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    assert Detector(provider="cpu").info.precision == precision
    assert Detector(Path("lite-fp32"), "cpu").info.precision == "fp32"


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("kind", ["fp32", "int8", "plain"])
def test_weights_that_are_not_numbers_are_an_error(tmp_path, kind, value):
    files = {"fp32": BUILT_IN_MODEL, "int8": BUILT_IN_INT8, "plain": ink_model(tmp_path / "p.onnx", ["n", 3, "h", "w"])}
    model = onnx.load(files[kind])
    tensor = next(item for item in model.graph.initializer if item.data_type == 1 and np.prod(item.dims) > 3)
    values = numpy_helper.to_array(tensor).copy()
    values.flat[-1] = value
    tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    onnx.save(model, tmp_path / "diverged.onnx")
    with pytest.raises(ModelError, match=r"diverged\.onnx.*NaN"):
        Detector(tmp_path / "diverged.onnx", "cpu")


def test_maps_that_overflow_are_an_error(tmp_path, ink):
    model = onnx.load(ink)
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(np.full((2, 3, 2, 2), 1e38, "f4"), "kernel"))
    onnx.save(model, tmp_path / "m.onnx")
    with pytest.raises(ModelError, match=r"m\.onnx: its maps hold NaN or infinity"):
        Detector(tmp_path / "m.onnx", "cpu").detect(BARS)


@pytest.mark.parametrize(("threads", "callers", "share"), [(2, 2, 1), (4, 4, 1), (16, 8, 2)])
def test_a_crowd_runs_side_by_side_and_a_lone_caller_has_every_core(monkeypatch, ink, threads, callers, share):
    used, together, alone = [], threading.Event(), threading.Event()
    meeting, inner = threading.Barrier(callers // 2 + 1, together.set), ort.InferenceSession.run

    def spy(session, *arguments):
        used.append(session.get_session_options().intra_op_num_threads)
        if used[-1] == threads and not alone.is_set():
            time.sleep(0.01)
        elif not together.is_set():
            meeting.wait(20)  # passed only if this many runs are in flight at once
        return inner(session, *arguments)

    def call(_):
        while not together.is_set():
            assert np.array_equal(engine.run(image), expected)

    engine, image = Engine(ink, "cpu", threads=threads), BARS[:64, :64]
    expected = engine.run(image)
    monkeypatch.setattr(ort.InferenceSession, "run", spy)
    with ThreadPoolExecutor(engine.workers) as pool:
        list(pool.map(call, range(engine.workers)))
    assert set(used) - {threads} == {share}
    time.sleep(0.1)
    alone.set()
    engine.run(image)
    assert used[-1] == threads


def test_a_detector_can_be_pickled(tmp_path, monkeypatch, ink):
    monkeypatch.chdir(ink.parent)
    detector = Detector(ink.name, "cpu", canvas_size=256, low_text=0.3)
    pickled = pickle.dumps(detector)
    monkeypatch.chdir(tmp_path)
    copy = pickle.loads(pickled)
    assert copy.info == detector.info
    assert np.array_equal(copy.detect(BARS).quads, detector.detect(BARS).quads)
    assert len(pickle.dumps(Detector(provider="cpu"))) < 2000


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("before", ["pass", "detect()"])
@pytest.mark.parametrize("in_child", ["pass", "assert min(detect()) > 9"])
def test_a_forked_child_works_and_exits(before, in_child):
    code = f"""
import os, signal, sys, craft_sdk
detector, image = craft_sdk.Detector(provider="cpu", threads=4), {str(RECEIPT)!r}
detect = lambda: [len(words) for words in (detector.detect(image), *detector.detect_many([image] * 3))]
{before}
if not os.fork():
    signal.alarm(60)
    {in_child}
    sys.exit()
assert os.wait()[1] == 0
assert min(detect()) > 9
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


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
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    for name, content in {**files, "own": "0::/pod/app"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert usable_cores(tmp_path, tmp_path / "own") == (1 if limited else 8)
