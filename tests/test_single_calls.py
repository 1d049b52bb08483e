"""What one call can ask for: its own thresholds, its row, and a command's version."""

import importlib.metadata
import json

import numpy as np
import pytest
from helpers import red_bars
from typer.testing import CliRunner

from craft_sdk import Detections, Detector, UsageError


def test_thresholds_last_for_one_call(ink):
    detector, image = Detector(ink, "cpu"), red_bars(200, 60, [(20, 20, 80, 40), (120, 20, 180, 40)])
    image[:, 100:] //= 2  # the second bar scores 0.5
    assert len(detector.detect(image, text_threshold=0.45)) == 2
    assert len(detector.detect(image, text_threshold=None)) == len(detector.detect(image)) == 1
    with pytest.raises(UsageError, match="low_text must be between 0 and 1"):
        detector.detect(image, low_text=2)
    with pytest.raises(UsageError, match="one call cannot set canvas_size"):
        detector.detect(image, canvas_size=640)


def test_to_dict_is_plain_json():
    quad = [[0, 0], [40, 0], [40, 10], [0, 10]]
    found = Detections(np.array([quad], np.float32), np.array([0.9], np.float32), 50, 20, source="a.png")
    item = {"quad": quad, "polygon": quad, "score": 0.9}
    row = {"source": "a.png", "page": 1, "width": 50, "height": 20, "detections": [item]}
    assert json.loads(json.dumps(found.to_dict())) == row
    assert found.to_dict(["angles", "lines"])["detections"] == [item | {"angle": 0, "line": 0}]
    assert found.to_dict("angles") == found.to_dict(["angles"])
    with pytest.raises(UsageError, match="cannot include colours"):
        found.to_dict(["colours"])


def test_every_command_tells_its_version():
    package = importlib.metadata.distribution("craft-sdk")
    commands = package.entry_points.select(group="console_scripts")
    assert "craft-serve" in commands.names
    for command in commands:
        result = CliRunner().invoke(command.load(), ["--version"])
        assert (result.exit_code, result.output) == (0, f"craft-sdk {package.version}\n"), command.name
