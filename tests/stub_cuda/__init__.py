"""Run ONNX Runtime's real CUDA provider with no GPU, on libraries that stand in for NVIDIA's.

That shows what the provider makes of our options, where it puts each node, what it allocates and when it plans. It
shows nothing of speed or of numbers: every output is zero.
"""

import ctypes
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import onnxruntime as ort

from craft_sdk.engine.gpu.nvidia import cuda_version

PROVIDER = Path(ort.__file__).parent / "capi" / "libonnxruntime_providers_cuda.so"
DRIVER, CUDNN = "libcuda.so.1", "libcudnn.so.9"
GB = 1 << 30


class Card(ctypes.Structure):
    """The `card` of card.c: its settings, then its counters."""

    _settings = "memory", "count", "driver", "major", "minor", "run_microseconds", "has_kernels"
    _counters = "used", "peak", "refusals", "plans", "running", "most_running"
    _fields_ = [(name, ctypes.c_int64) for name in _settings + _counters]


def obstacle():
    """Why the stub cannot be built here, if it cannot."""
    if sys.platform != "linux" or not PROVIDER.exists():
        return "needs the Linux wheel of onnxruntime-gpu"
    return None if shutil.which("gcc") and shutil.which("readelf") else "needs gcc and binutils"


def build(folder):
    """Compile one library that has every function, and give it the name of each library that the provider loads."""
    listing = subprocess.check_output(["readelf", "--wide", "--dynamic", "--dyn-syms", PROVIDER], text=True)
    versions = defaultdict(list)
    for name, version in re.findall(r" UND (_*cu\w+)@?(\S*)", listing):
        versions[version].append(name)
    names = {name for group in versions.values() for name in group}
    # Later releases do not link cuDNN, but look its functions up by name.
    strings = subprocess.check_output(["readelf", "--string-dump=.rodata", PROVIDER])
    names.update(name.decode() for name in re.findall(rb"\bcudnn[A-Z]\w+", strings))

    lines = ["void *malloc(unsigned long);"]
    for name in sorted(names):
        makes_handle = re.fullmatch(r"cu[a-zA-Z]*Create(_v2|With\w+|\w*Descriptor)?", name)
        rest = "(void **made) { *made = malloc(1); return 0; }" if makes_handle else "(void) { return 0; }"
        lines.append(f"__attribute__((weak)) int {name}{rest}")  # weak, so that card.c's own takes its place
    (folder / "rest.c").write_text("\n".join(lines))
    nodes = [f"{version} {{ global: {'; '.join(group)}; }};" for version, group in versions.items() if version]
    (folder / "versions").write_text("\n".join(nodes))
    options = "-shared", "-fPIC", f"-DCUDA_MAJOR={cuda_version()}", "-Wl,--version-script=versions"
    subprocess.run(
        ["gcc", *options, Path(__file__).with_name("card.c"), "rest.c", "-o", DRIVER], cwd=folder, check=True
    )
    for library in {CUDNN, *re.findall(r"\[(libcu[^\]]+)\]", listing)} - {DRIVER}:
        (folder / library).symlink_to(DRIVER)
    return folder


def run(folder, function, *arguments, **settings):
    """Return `function(card, *arguments)` from a new process, whose CUDA is the stub in `folder`, so set up."""
    context = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, LD_LIBRARY_PATH=str(folder)), ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_call, function, arguments, settings).result()


def _call(function, arguments, settings):
    card = Card.in_dll(ctypes.CDLL(DRIVER), "card")
    for name, value in settings.items():
        setattr(card, name, value)
    with mock.patch.object(ort, "preload_dlls"):  # which would load NVIDIA's own, where they are installed
        return function(card, *arguments)
