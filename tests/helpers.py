"""Small tools that several test files use."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from common import DATA, script
from onnx import TensorProto, helper, numpy_helper

from craft_sdk.evaluation.scoring import match, to_shapes
from craft_sdk.model_info import METADATA_KEY, ModelInfo

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
RECEIPT, SIGN, PDF = (EXAMPLES / "images" / name for name in ("receipt.png", "sign.jpg", "two-pages.pdf"))
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the labelled data is not here; set CRAFT_DATA")


def run(name, *arguments, status=0, **options):
    result = subprocess.run([script(name), *map(str, arguments)], capture_output=True, text=True, **options)
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result


def rows_of(text):
    return [json.loads(line) for line in text.splitlines()]


def same_words(first, second, iou=0.7):
    return len(first) == len(second) == len(match(to_shapes(first), to_shapes(second), iou))


def save_graph(path, nodes, constants, source, info=None):
    """An ONNX file from `source`, a (name, type, shape), to the output "maps"."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(*source)],
        [helper.make_tensor_value_info("maps", TensorProto.FLOAT, ["b", "y", "x", 2])],
        [numpy_helper.from_array(np.asarray(value, np.float32), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    if info:
        helper.set_model_props(model, {METADATA_KEY: info.to_json()})
    onnx.save(model, path)
    return path


def ink_model(path, plain_shape=None):
    """A one-conv model whose region map is how much redder than green the picture is."""
    from craft_sdk.model_info import IMAGENET_MEAN, IMAGENET_STD

    kernel = np.zeros((2, 3, 2, 2))
    kernel[0, 0], kernel[0, 1] = 0.25, -0.25
    tail = [
        helper.make_node("Conv", ["planes", "kernel", "bias"], ["both"], strides=[2, 2]),
        helper.make_node("Transpose", ["both"], ["maps"], perm=[0, 2, 3, 1]),
    ]
    if plain_shape:
        constants = {"kernel": kernel * np.reshape(IMAGENET_STD, (3, 1, 1)), "bias": kernel.sum((2, 3)) @ IMAGENET_MEAN}
        head = [helper.make_node("Identity", ["image"], ["planes"])]
        return save_graph(path, head + tail, constants, ("image", TensorProto.FLOAT, plain_shape))
    head = [
        helper.make_node("Cast", ["image"], ["float"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["float"], ["planes"], perm=[0, 3, 1, 2]),
    ]
    constants = {"kernel": kernel / 255, "bias": [0, 0]}
    return save_graph(path, head + tail, constants, ("image", TensorProto.UINT8, ["b", "h", "w", 3]), ModelInfo("ink"))


def red_bars(width, height, boxes):
    image = np.zeros((height, width, 3), np.uint8)
    for left, top, right, bottom in boxes:
        image[top:bottom, left:right, 0] = 255
    return image
