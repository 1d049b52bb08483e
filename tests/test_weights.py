import hashlib
import pickle
import re
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import keras
import numpy as np
import pytest
from safetensors.numpy import save_file

from craft_export.networks import build_network, describe
from craft_export.weights import download
from craft_export.weights.porting import start_from_imagenet
from craft_export.weights.store import load_network, save_network
from craft_export.weights.torch_file import read_torch_file
from craft_sdk import ModelError
from craft_sdk.model_info import ModelInfo, Settings

FILES = Path(__file__).parent / "data"  # saved by PyTorch itself


@pytest.mark.parametrize("name", ["zip", "legacy", "trainer", "wrapped_legacy"])
def test_torch_files(name):
    tensors, base = read_torch_file(FILES / f"torch_{name}.pt"), np.arange(24).reshape(2, 3, 4)
    expected = {"plain": base, "turned": base.T[1:], "half": base, "brain": base, "count": 7, "parameter": 2 * base}
    assert tensors.keys() == expected.keys()
    assert all(np.array_equal(tensors[key], value) for key, value in expected.items())


def test_a_file_saved_from_a_compiled_model(tmp_path):
    def compiled(name):  # a pickled string starts with its length
        return b"X" + (name[1][0] + 10).to_bytes(4, "little") + b"_orig_mod.module."

    content, count = re.subn(rb"(?s)X(....)module\.", compiled, (FILES / "torch_wrapped_legacy.pt").read_bytes())
    (tmp_path / "a.pt").write_bytes(content)
    assert count
    assert read_torch_file(tmp_path / "a.pt").keys() == read_torch_file(FILES / "torch_legacy.pt").keys()


@pytest.mark.parametrize("name", ["zip", "legacy"])
def test_truncated_torch_files(tmp_path, name):
    content = (FILES / f"torch_{name}.pt").read_bytes()
    for length in range(0, len(content), 97):
        (tmp_path / "cut.pth").write_bytes(content[:length])
        with pytest.raises(ModelError, match=r"cut\.pth"):
            read_torch_file(tmp_path / "cut.pth")


def test_a_pickle_runs_no_code(tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    with zipfile.ZipFile(tmp_path / "a.pth", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps({"x": MakesAFile()}, 2))
    with pytest.raises(ModelError, match="no tensor"):
        load_network(tmp_path / "a.pth")
    assert not (tmp_path / "made").exists()


def test_download_is_checked_and_cached(tmp_path, monkeypatch):
    served = tmp_path / "boomb0om/CRAFT-text-detector/resolve/main/craft_mlt_25k.pth"
    served.parent.mkdir(parents=True)
    entry = download.Published(served.name, hashlib.sha256(b"right").hexdigest())
    monkeypatch.setitem(download.PUBLISHED, "craft-mlt-25k", entry)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(ModelError, match="404"):
            download.fetch("craft-mlt-25k")
        served.write_bytes(b"wrong")
        with pytest.raises(ModelError, match="SHA-256"):
            download.fetch("craft-mlt-25k")
        assert not list((tmp_path / ".cache" / "weights").iterdir())
        served.write_bytes(b"right")
        download.fetch("craft-mlt-25k").write_bytes(b"rotten")
        assert download.fetch("craft-mlt-25k").read_bytes() == b"right"
        server.shutdown()
    assert download.fetch("craft-mlt-25k").read_bytes() == b"right"


def test_keras_files_keep_weights_and_settings_even_through_keras(tmp_path):
    info = ModelInfo("lite", width=0.25, settings=Settings(text_threshold=0.55))
    model = build_network(info)
    save_network(model, tmp_path / "a.keras")
    keras.saving.load_model(tmp_path / "a.keras").save(tmp_path / "b.keras")
    loaded = load_network(tmp_path / "b.keras")
    assert describe(loaded) == info
    assert all(map(np.array_equal, loaded.get_weights(), model.get_weights(), strict=True))


def test_vgg16_takes_keras_imagenet_weights_with_their_preprocessing(tmp_path):
    donor = keras.applications.VGG16(include_top=False, weights=None)
    donor.save_weights(tmp_path / "vgg.weights.h5")
    model = build_network(ModelInfo("vgg16"))
    start_from_imagenet(model, str(tmp_path / "vgg.weights.h5"))
    image = np.random.default_rng(0).uniform(0, 255, (1, 32, 32, 3)).astype("f4")
    ours = keras.Model(model.input, model.get_layer("conv5_3_relu").output)(image)
    theirs = keras.Model(donor.input, donor.get_layer("block5_conv3").output)
    assert np.allclose(ours, theirs(keras.applications.vgg16.preprocess_input(image.copy())), atol=1e-4)


def test_vgg16_bn_takes_torchvision_names(tmp_path):
    random, tensors, index, inputs = np.random.default_rng(0), {}, 0, 3
    for width in [8, 8, 0, 16, 16, 0, 32, 32, 32, 0, 64, 64, 64, 0, 64, 64, 64]:  # 0 is a pool
        if width:
            tensors[f"features.{index}.weight"] = random.random((width, inputs, 3, 3), "f4")
            names = [
                f"{index}.bias",
                *(f"{index + 1}.{part}" for part in ("weight", "bias", "running_mean", "running_var")),
            ]
            tensors |= {f"features.{name}": random.random(width, "f4") for name in names}
        index, inputs = index + (3 if width else 1), width or inputs
    save_file(tensors, tmp_path / "model.safetensors")
    model = build_network(ModelInfo("vgg16-bn", width=1 / 8))
    start_from_imagenet(model, str(tmp_path / "model.safetensors"))
    assert model.get_layer("conv5_2").kernel[0, 2, 5, 7] == tensors["features.37.weight"][7, 5, 0, 2]
    assert np.array_equal(model.get_layer("conv3_3_bn").moving_variance, tensors["features.21.running_var"])
