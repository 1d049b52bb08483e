"""The official weights against the reference and EasyOCR: same boxes, post-processing, and memory."""

import resource

import numpy as np
from common import DATA, DEV, SETS, WORK, best_time, exported, official_weights, run_parts, verdict, worker

from craft_sdk import Detector
from craft_sdk.evaluation.datasets import read_dataset
from craft_sdk.evaluation.measuring import evaluate
from craft_sdk.evaluation.predictions import read_predictions
from craft_sdk.evaluation.scoring import Predicted, match, to_shapes
from craft_sdk.inputs import load_image
from craft_sdk.model_info import Settings
from craft_sdk.passes import canvas
from craft_sdk.passes.search import Pass, decode_passes, first_pass


def first_passes(name: str) -> list[Pass]:
    """The reference's single pass over each image of a set, kept between runs."""
    detector, passes = Detector(exported("exact"), "cpu"), []
    for sample in read_dataset(DEV / name).samples:
        image, path = load_image(sample.image), WORK / f"maps-{name}-{sample.image.stem}.npy"
        if not path.exists():
            np.save(path, first_pass(detector.engine.run, image, Settings(), single_pass=True).maps)
        passes.append(Pass(np.load(path), canvas.fitting_scale(image.shape[1], image.shape[0], Settings())))
    return passes


def same_boxes() -> None:
    for name in SETS:
        samples = read_dataset(DEV / name).samples
        found = [decode_passes([each], Settings(), 0, 0) for each in first_passes(name)]
        reference = read_predictions(DATA / "reference" / f"{name}.jsonl", samples, quads=True)
        pairs = zip(found, reference, strict=True)
        same = sum(len(match(to_shapes(ours.quads), to_shapes(theirs.outlines), 0.9)) for ours, theirs in pairs)
        total = max(sum(map(len, found)), sum(len(theirs.outlines) for theirs in reference))
        verdict(f"{name}: % of {total} boxes the same at IoU 0.9", 100 * same / total, at_least=99)
        hmean = evaluate([Predicted.of(words) for words in found], samples)["hmean"]
        if name == "totaltext":
            verdict("totaltext: H-mean with polygons", hmean, at_least=81)
        else:
            print(f"       {name}: H-mean with polygons {hmean:.1f}")


def post_processing() -> None:
    for name, targets in (("funsd", {"quads": 40, "polygons": 20}), ("icdar2015", {"quads": 4, "polygons": 4})):
        passes = first_passes(name)[:25]
        files = [WORK / f"maps-{name}-{sample.image.stem}.npy" for sample in read_dataset(DEV / name).samples[:25]]
        for shape, target in targets.items():
            theirs = min(sum(worker("reference_decoding", shape, files)["seconds"]) for _ in range(2))
            ours = best_time(lambda: [getattr(decode_passes([each], Settings(), 0, 0), shape) for each in passes])
            times = f"{1000 * ours / len(files):.2f} against {1000 * theirs / len(files):.1f} ms"
            verdict(f"{name}: times faster for {shape} ({times})", theirs / ours, at_least=target)


def memory() -> None:
    frames = sorted((DEV / "icdar2015" / "images").iterdir())[:2]
    ours = worker("ours_single_pass", exported("exact"), frames)["peak_mb"]
    theirs = worker("easyocr", official_weights(), frames)["peak_mb"]
    verdict(
        f"share of EasyOCR's peak memory at 1280x720 ({ours:.0f} against {theirs:.0f} MB)", ours / theirs, at_most=0.5
    )


def flat_memory() -> None:
    random, photo = np.random.default_rng(0), load_image(DEV / "icdar2015" / "images" / "img_1.jpg")
    images = (photo[: random.integers(64, 720), : random.integers(64, 1280)] for _ in range(500))
    resident = []
    for _ in Detector(provider="cpu").detect_many(images):
        with open("/proc/self/statm") as status:  # noqa: PTH123
            resident.append(int(status.read().split()[1]) * resource.getpagesize() / 2**20)
    early, late = max(resident[:150]), max(resident[-150:])
    verdict(f"memory growth over 500 random sizes ({early:.0f} to {late:.0f} MB)", late / early, at_most=1.1)


if __name__ == "__main__":
    run_parts(flat_memory, same_boxes, post_processing, memory)
