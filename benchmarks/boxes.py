"""The labelled-box example: its training time and score, and what decoding adds to the network."""

import json
import shutil
import subprocess
import sys
import time

import numpy as np
from common import HERE, WORK, best_time, run_parts, verdict

from craft_sdk import Detector
from craft_sdk.decoding.boxes import decode_boxes
from craft_sdk.inputs import load_image
from craft_sdk.passes import canvas

FOLDER = WORK / "boxes"


def example() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    started = time.perf_counter()
    scores = subprocess.check_output([sys.executable, HERE.parent / "examples" / "train_labelled_boxes.py", FOLDER])
    verdict("minutes to draw, train, export and score", (time.perf_counter() - started) / 60, at_most=15)
    verdict("AP50 on unseen pages", json.loads(scores)["ap50"], at_least=90)


def decoding() -> None:
    import onnx

    from craft_sdk.engine import Engine
    from craft_sdk.engine.rewrites.graph import Graph

    # The same file cut off after its three prediction convs, since the graph holds part of the decoding.
    model = onnx.load(FOLDER / "boxes.onnx")
    graph = Graph(model)
    convs = graph.nodes("Conv")
    last = [
        conv for conv in convs if all(node.op not in ("Relu", "Add", "Resize") for node in graph.consumers(conv.output))
    ]
    graph.outputs = [onnx.helper.make_tensor_value_info(conv.output, onnx.TensorProto.FLOAT, None) for conv in last]
    bare = graph.to_model()
    bare.metadata_props.extend(model.metadata_props)
    onnx.save(bare, FOLDER / "bare.onnx")

    detector, network = Detector(FOLDER / "boxes.onnx", "cpu"), Engine(FOLDER / "bare.onnx", "cpu")
    pages = [canvas.pad(load_image(path)) for path in sorted((FOLDER / "unseen").glob("*.png"))[:50]]
    # In turns, since the machine's speed drifts by more than the difference.
    jobs = network.run, lambda page: decode_boxes(detector.engine.run(page), detector.info, 1, 400, 512)
    times = [[[best_time(lambda: job(page), 1) for job in jobs] for page in pages] for _ in range(21)]
    alone, whole = np.median(times, axis=0).mean(0)
    verdict(f"% that decoding and NMS add to {1000 * alone:.1f} ms", 100 * (whole / alone - 1), at_most=10)


if __name__ == "__main__":
    run_parts(example, decoding)
