import json
import os
from dataclasses import replace

import keras
import numpy as np
import onnx
import pages
import pytest
from common import DATA, DEV
from helpers import RECEIPT, needs_data, rows_of, run, same_words, save_graph
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from craft_export.convert import pipeline
from craft_export.networks import build_network
from craft_export.weights.store import add_refiner, load_network
from craft_sdk import Detector, ModelError
from craft_sdk.engine import BUILT_IN_INT8, Engine
from craft_sdk.engine.rewrites.float16 import to_float16
from craft_sdk.engine.rewrites.graph import Graph
from craft_sdk.evaluation.scoring import agreement
from craft_sdk.model_info import ModelInfo


def lively(architecture):
    """A small network whose biases and batch norms all matter."""
    keras.utils.set_random_seed(0)
    model, random = build_network(ModelInfo(architecture, width=1 / 8)), np.random.default_rng(0)
    for weight in model.weights:
        if len(weight.shape) == 1:
            weight.assign(weight + random.uniform(-0.3, 0.3, weight.shape).astype("f4"))
    return model


@pytest.fixture(scope="module")
def official(official_weights, tmp_path_factory):
    path = tmp_path_factory.mktemp("official") / "craft.onnx"
    run("craft-export", "--weights", official_weights, "--output", path)
    return path


@pytest.mark.parametrize("architecture", ["vgg16-bn", "vgg16", "lite"])
def test_graph_is_clean_and_dynamic(tmp_path, architecture):
    import onnxruntime as ort

    model = lively(architecture)
    pipeline.export(model, tmp_path / "m.onnx")
    batch = np.random.default_rng(0).integers(0, 255, (3, 64, 96, 3), "u1")
    (maps,) = ort.InferenceSession(tmp_path / "m.onnx", providers=["CPUExecutionProvider"]).run(None, {"image": batch})
    assert np.allclose(maps, model(batch.astype("f4")), atol=1e-4)
    graph = Graph(onnx.load(tmp_path / "m.onnx"))
    operators = [node.op for node in graph.nodes()]
    assert set(operators) <= {
        "Cast",
        "Transpose",
        "Add",
        "Conv",
        "Relu",
        "MaxPool",
        "Resize",
        "Sigmoid",
        "DepthToSpace",
    }
    assert operators.count("Transpose") == 2
    assert sum(conv.attributes.get("dilations") == [6, 6] for conv in graph.nodes("Conv")) == (architecture != "lite")


def test_a_wrong_graph_writes_nothing(tmp_path, monkeypatch):
    def spoil(graph):
        graph.constants[graph.nodes("Conv")[-1].inputs[2]] = graph.weights(graph.nodes("Conv")[-1])[1] + 0.01

    monkeypatch.setattr(pipeline, "rewrite", spoil)
    (tmp_path / "m.onnx").write_text("old")
    with pytest.raises(ModelError, match="differs from Keras"):
        pipeline.export(lively("lite"), tmp_path / "m.onnx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_shipped_files_are_one_model(tmp_path):
    pipeline.export(load_network("lite"), tmp_path / "m.onnx")
    exported, detector = Detector(tmp_path / "m.onnx", "cpu"), Detector("lite-fp32", "cpu")
    assert exported.info == detector.info
    assert np.allclose(exported.maps(RECEIPT)[0], detector.maps(RECEIPT)[0], atol=1e-4)
    quantised = Detector(BUILT_IN_INT8, "cpu")
    assert quantised.info == replace(detector.info, precision="int8")
    # The loss leaves values past 0 and 1 free, and most of a page is below 0.
    assert abs(quantised.maps(RECEIPT)[0].clip(0, 1) - detector.maps(RECEIPT)[0].clip(0, 1)).mean() < 0.005
    assert agreement([detector.detect(RECEIPT)], [quantised.detect(RECEIPT)]) > 97


@pytest.mark.parametrize(("precision", "target"), [("fp16", "cpu"), ("int8", "cpu"), ("int8", "tensorrt")])
@pytest.mark.long
def test_lower_precision_keeps_the_words(detector, tmp_path, precision, target):
    report = pipeline.export(load_network("lite"), tmp_path / "m.onnx", precision, int8_target=target, min_agreement=80)
    assert report.size < 0.55 * report.exact_size
    image = pages.prose(500, 300, 20)[0]
    assert agreement([detector.detect(image)], [Detector(tmp_path / "m.onnx", "cpu").detect(image)]) > 90
    graph = Graph(onnx.load(tmp_path / "m.onnx"))
    weights = [graph.constants.get(node.inputs[0]) for node in graph.nodes("DequantizeLinear")]
    if target == "tensorrt":
        assert not any(graph.constants[node.inputs[2]].any() for node in graph.nodes("DequantizeLinear"))
        assert {weight.dtype.name for weight in weights if weight is not None} == {"int8"}
    elif precision == "int8":
        assert max(abs(weight).max() for weight in weights if weight is not None and weight.ndim == 4) <= 64


def test_a_damaged_lossy_model_writes_nothing(tmp_path, monkeypatch):
    def deafen(model, *_):
        graph = Graph(model)
        last = graph.nodes("Conv")[-1]
        last.inputs[1] = graph.constant(graph.weights(last)[0] / 2)
        return graph.to_model()

    monkeypatch.setattr(pipeline, "to_int8", deafen)
    monkeypatch.setattr(pipeline.Samples, "calibration", lambda *_: [])
    with pytest.raises(ModelError, match=r"agree.*nothing was written"):
        pipeline.export(load_network("lite"), tmp_path / "m.onnx", "int8")
    assert not list(tmp_path.iterdir())


@pytest.mark.long
def test_official_graph_is_trimmed(official):
    graph = Graph(onnx.load(official))
    kernels = [graph.weights(conv)[0] for conv in graph.nodes("Conv")]
    assert len(kernels[0]) < 64
    assert max(map(len, kernels)) == 512  # the 1024-wide context is folded away
    assert not any(((kernel != 0) & (abs(kernel) < np.finfo("f4").tiny)).any() for kernel in kernels)


@needs_data
@pytest.mark.parametrize("name", ["icdar2015", "totaltext", "funsd"])
@pytest.mark.long
def test_official_weights_give_the_reference_boxes(official, name):
    expected = json.loads((DATA / "reference" / f"{name}.jsonl").read_text().splitlines()[1])
    image = DEV / name / "images" / expected["source"]
    (row,) = rows_of(run("craft-detect", image, "--model", official, "--canvas-size", 1280, "--mag-ratio", 1.5).stdout)
    assert same_words(*([item["quad"] for item in each["detections"]] for each in (row, expected)), iou=0.9)


@needs_data
@pytest.mark.long
def test_refiner_links_lines(official, official_weights, tmp_path):
    pipeline.export(
        add_refiner(load_network(official_weights), DATA / "data" / "craft_refiner_CTW1500.pth"), tmp_path / "m.onnx"
    )
    image, labels = pages.prose(500, 160, 24)
    assert len(Detector(official, "cpu").detect(image)) == len(labels)
    lines = Detector(tmp_path / "m.onnx", "cpu").detect(image)
    assert len(lines) == 3
    assert (lines.xyxy[:, 2] - lines.xyxy[:, 0] > 300).all()


@pytest.mark.parametrize("is_rectified", [False, True])
def test_a_narrow_layer_is_recovered_from_what_a_relu_lets_through(is_rectified):
    from craft_export.convert.fitting import fit_layer

    random = np.random.default_rng(0)
    patches = np.column_stack([random.normal(size=(4000, 20)), np.ones(4000)]).astype("f4")
    kernel, widen = random.normal(size=(21, 4)), np.vstack([random.normal(size=(4, 12)), np.zeros(12)])
    true = patches @ kernel @ widen[:-1]
    wanted = np.where(is_rectified & (true < 0), -30, true).astype("f4")  # no linear map gives these negatives
    start = kernel + random.normal(0, 0.2, kernel.shape)

    def error(first, second):
        return abs((patches @ first @ second[:-1] + second[-1]).clip(0) - true.clip(0)).mean()

    fitted = fit_layer(patches, wanted, start, widen, np.eye(12), is_rectified)
    assert error(*fitted) < 0.3 * error(start, widen)


@pytest.mark.long
def test_compression_measures_a_dilated_conv_without_onednn(tmp_path):
    random = np.random.default_rng(0)
    nodes = [
        helper.make_node("Cast", ["image"], ["float"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["float"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", ["planes", "kernel"], ["wide"], pads=[6] * 4, dilations=[6, 6]),
        helper.make_node("Transpose", ["wide"], ["maps"], perm=[0, 2, 3, 1]),
    ]
    source, crop = ("image", TensorProto.UINT8, ["b", "h", "w", 3]), random.integers(0, 255, (32, 32, 3), "u1")
    path = save_graph(tmp_path / "m.onnx", nodes, {"kernel": random.normal(size=(2, 3, 3, 3))}, source, ModelInfo("x"))
    np.save(tmp_path / "crop.npy", crop)
    code = """
import numpy as np
from craft_export.convert.sensitivity import Graph, observe
graph = Graph.load("m.onnx")
seen = observe(graph, graph.nodes("Conv"), [np.load("crop.npy")])["wide"]
np.savez("seen", positions=seen.positions[0], outputs=seen.outputs, gradients=seen.input.gradients)
"""
    run("python", "-c", code, cwd=tmp_path, env=os.environ | {"TF_ENABLE_ONEDNN_OPTS": "0"})
    with np.load(tmp_path / "seen.npz") as seen:
        assert np.allclose(seen["outputs"], Engine(path, "cpu").run(crop).reshape(-1, 2)[seen["positions"]], atol=0.01)
        assert np.diag(seen["gradients"]).min() > 0


def test_float16_leaves_the_tail_exact(tmp_path):
    nodes = [
        helper.make_node("Cast", ["image"], ["float"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["float"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", ["planes", "kernel"], ["raw"]),
        helper.make_node("Add", ["raw", "offset"], ["far"]),
        helper.make_node("Transpose", ["far"], ["maps"], perm=[0, 2, 3, 1]),
    ]
    constants = {"kernel": np.full((2, 3, 1, 1), 0.25), "offset": 4097.5}  # float16 has steps of 4 up there
    graph = Graph.load(save_graph(tmp_path / "m.onnx", nodes, constants, ("image", TensorProto.UINT8, [1, 1, 1, 3])))
    to_float16(graph)
    assert graph.weights(graph.nodes("Conv")[0])[0].dtype == np.float16
    # onnx's own evaluator rounds as a GPU would, where ONNX Runtime's CPU provider drops the casts.
    (maps,) = ReferenceEvaluator(graph.to_model()).run(None, {"image": np.ones((1, 1, 1, 3), "u1")})
    assert maps.ravel().tolist() == [4098.25] * 2


@pytest.mark.long
def test_compression_cuts_weights_and_keeps_the_maps(official, tmp_path):
    from craft_export.convert.compress import compress
    from craft_export.synth import Synthesiser

    synthesiser, source = Synthesiser(("document",), 256), onnx.load(official)
    graph = Graph(source)
    compress(graph, [synthesiser[index][0] for index in range(12)], keep=0.3)
    model = graph.to_model()
    model.metadata_props.extend(source.metadata_props)
    onnx.save(model, tmp_path / "m.onnx")
    assert model.ByteSize() < 0.4 * source.ByteSize()
    unseen = synthesiser[-1][0]
    exact, lossy = (Engine(path, "cpu").run(unseen).ravel() for path in (official, tmp_path / "m.onnx"))
    assert np.corrcoef(exact, lossy)[0, 1] > 0.95
