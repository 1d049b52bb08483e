import importlib.metadata

import common
import pytest
from helpers import ink_model
from PIL import ImageFont
from typer.testing import CliRunner

from craft_sdk import Detector
from craft_sdk.cli.detect import app


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("long") and not config.getoption("--long"):
            item.add_marker(pytest.mark.skip(reason="takes long; give --long"))


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests that train or export")
    parser.addoption("--install", action="store_true", help="also install the package into clean environments")


@pytest.fixture(scope="session")
def detector():
    return Detector(provider="cpu")


@pytest.fixture(scope="session")
def ink(tmp_path_factory):
    return ink_model(tmp_path_factory.mktemp("ink") / "ink.onnx")


@pytest.fixture(scope="session")
def official_weights():
    try:
        return common.official_weights()
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("the test-weights dependency group is not installed")


@pytest.fixture(scope="session")
def font(tmp_path_factory):
    """Pillow's own font as a file, so that what a test draws does not depend on the fonts installed."""
    path = tmp_path_factory.mktemp("font") / "Aileron-Regular.ttf"
    path.write_bytes(ImageFont.load_default(10).font_bytes)
    return path


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CRAFT_CACHE", str(tmp_path / ".cache"))


@pytest.fixture
def detect(ink):
    """Runs craft-detect in this process, with the ink model."""

    def call(*arguments, status=0, stdin=None):
        arguments = ["--model", ink, "--provider", "cpu", *arguments]
        result = CliRunner().invoke(app, list(map(str, arguments)), stdin, catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        return result

    return call
