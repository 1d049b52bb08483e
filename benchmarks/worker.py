"""Time one contender from file to boxes: worker.py [--race] KIND MODEL FILE...  Prints one JSON object."""

import importlib.util
import json
import os
import re
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
Contender = Callable[[str], Any]
THRESHOLDS = 0.7, 0.4, 0.4


def ours(model: str, **options: Any) -> Contender:
    from craft_sdk import Detector

    detector = Detector(model or None, "cpu", **options)
    return lambda file: detector.detect(file).polygons


def ours_single_pass(model: str) -> Contender:
    return ours(model, canvas_size=1280, mag_ratio=1.5)


def easyocr(weights: str) -> Contender:
    from easyocr import Reader

    folder = str(Path(weights).parent)
    reader = Reader(["en"], gpu=False, model_storage_directory=folder, recognizer=False, download_enabled=False)

    def detect(file: str) -> list[Any]:
        reader.detect(file, canvas_size=1280, mag_ratio=1.5)
        return []  # it joins words into lines, so its boxes are not scored

    return detect


def export_plain(weights: str) -> Contender:
    """Not timed: writes the ONNX file that people get from PyTorch."""
    import torch
    from easyocr.detection import get_detector

    network = get_detector(weights, quantize=False)
    axes = {"input": {0: "batch", 2: "height", 3: "width"}}

    def export(file: str) -> list[Any]:
        torch.onnx.export(
            network, (torch.zeros(1, 3, 64, 64),), file, input_names=["input"], dynamic_axes=axes, dynamo=False
        )
        return []

    return export


def plain(model: str) -> Contender:
    """That file in ONNX Runtime, between EasyOCR's own pre- and post-processing."""
    import cv2
    import onnxruntime
    from easyocr import craft_utils, imgproc

    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])

    def detect(file: str) -> Any:
        canvas, scale, _ = imgproc.resize_aspect_ratio(imgproc.loadImage(file), 1280, cv2.INTER_LINEAR, 1.5)
        maps = session.run(None, {"input": imgproc.normalizeMeanVariance(canvas).transpose(2, 0, 1)[None]})[0][0]
        return [box * 2 / scale for box in craft_utils.getDetBoxes(maps[..., 0], maps[..., 1], *THRESHOLDS)[0]]

    return detect


def reference_decoding(shape: str) -> Contender:
    """The authors' post-processing, on maps saved by NumPy. `shape` is "quads" or "polygons"."""
    from easyocr.craft_utils import getDetBoxes

    saved = {file: np.load(file) for file in sys.argv[3:]}
    return lambda file: getDetBoxes(saved[file][..., 0], saved[file][..., 1], *THRESHOLDS, shape == "polygons")[0]


def rapidocr_openvino(threads: str) -> Contender:
    """PP-OCRv4 mobile, whose file an older RapidOCR package holds. -1 threads are all of them."""
    from rapidocr import EngineType

    package = Path(importlib.util.find_spec("rapidocr_onnxruntime").origin).parent
    settings = {
        "Det.engine_type": EngineType.OPENVINO,
        "Det.model_path": str(package / "models" / "ch_PP-OCRv4_det_infer.onnx"),
        "EngineConfig.openvino.inference_num_threads": int(threads),
        "EngineConfig.openvino.enable_cpu_pinning": False,  # or every process would take the first core
    }
    return rapidocr("", settings)


def rapidocr(_: str, settings: dict[str, Any] | None = None) -> Contender:
    from rapidocr import RapidOCR

    engine = RapidOCR(params={"Global.log_level": "error", **(settings or {})})

    def detect(file: str) -> Any:
        boxes = engine(file, use_cls=False, use_rec=False).boxes
        return [] if boxes is None else boxes

    return detect


def rapidocr_recogniser(_: str) -> Contender:
    """Reads one crop. Its text takes the place of the outlines."""
    from rapidocr import RapidOCR

    engine = RapidOCR(params={"Global.log_level": "error"})
    return lambda file: (engine(file, use_det=False, use_cls=False).txts or [""])[:1]


def race(kind: str, model: str, *files: str) -> None:
    """Warm up, wait for standard input to close, go through the files, and print the time."""
    if kind == "ours_many":
        from craft_sdk import Detector

        detector = Detector(model or None, "cpu")

        def run(some: Sequence[str]) -> object:
            return [words.polygons for words in detector.detect_many(some)]
    else:
        contender = globals()[kind](model)

        def run(some: Sequence[str]) -> object:
            return list(map(contender, some))

    run(files[:6])
    print("ready", flush=True)
    sys.stdin.read()
    run(files)
    print(json.dumps({"finished": time.time()}))


def main() -> None:
    kind, model, *files = sys.argv[1:]
    contender = globals()[kind](model)
    contender(files[0])
    seconds, outlines = [], []
    for file in files:
        started = time.perf_counter()
        found = contender(file)
        seconds.append(time.perf_counter() - started)
        outlines.append([np.asarray(outline).tolist() for outline in found])
    # Unlike getrusage, this leaves out the parent's memory.
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    print(json.dumps({"seconds": seconds, "outlines": outlines, "peak_mb": peak}))


if __name__ == "__main__":
    race(*sys.argv[2:]) if sys.argv[1] == "--race" else main()
