"""Words read and time taken, from file to text: each recogniser behind its own detector, and behind ours.

It runs in the environment of the `readers` group; docs/benchmarks.md has the command.
"""

import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import easyocr
import numpy as np
from common import DEV, HERE, MODEL, SETS, TITLES, WORK, official_weights, publish_table, verdict, words_in
from PIL import Image
from rapidocr import RapidOCR

from craft_sdk import Detector
from craft_sdk.easyocr import Reader
from craft_sdk.evaluation.datasets import Sample, read_dataset
from craft_sdk.inputs import load_image

Pipeline = Callable[[str], Sequence[str]]
# Images of each set, evenly spaced. EasyOCR takes many seconds over each.
IMAGES = {
    "RapidOCR": {"icdar2015": 50, "totaltext": 48, "funsd": 12},
    "EasyOCR": {"icdar2015": 18, "totaltext": 18, "funsd": 3},
}


def rapidocr_pipelines(detector: Detector) -> tuple[Pipeline, Pipeline]:
    engine = RapidOCR(params={"Global.log_level": "error"})

    def ours(file: str) -> Sequence[str]:
        words, pixels = detector.detect_with_pixels(file)
        crops = words.grouped("line").crops_of(pixels[..., ::-1])
        return engine.recognize_txt(crops).txts if crops else ()

    return lambda file: getattr(engine(file), "txts", None) or (), ours


def easyocr_pipelines(detector: Detector) -> tuple[Pipeline, Pipeline]:
    options = {"gpu": False, "model_storage_directory": str(official_weights().parent), "download_enabled": False}
    theirs, ours = easyocr.Reader(["en"], **options), Reader(["en"], text_detector=detector, **options)
    return lambda file: theirs.readtext(file, detail=0), lambda file: ours.readtext(file, detail=0)


def turned(sample: Sample, quarters: int) -> Path:
    path = WORK / "turned" / f"{sample.image.stem}-{quarters}.jpg"
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.rot90(load_image(sample.image), quarters)).save(path, quality=95)
    return path


def measure(pipelines: Sequence[Pipeline], samples: Sequence[Sample], files: Sequence[Path]) -> np.ndarray:
    """For each pipeline, the percentage of words read and the seconds for a file. They take turns on each file."""
    true = [words_in([label.text for label in sample.labels if not label.ignore]) for sample in samples]
    totals = np.zeros((len(pipelines), 2))
    for words, file in zip(true, files, strict=True):
        for row, read in zip(totals, pipelines, strict=True):
            started = time.perf_counter()
            row += (words & words_in(read(str(file)))).total(), time.perf_counter() - started
    return totals / (sum(words.total() for words in true) / 100, len(files))


def compare() -> None:
    detector, rows = Detector(MODEL, "cpu"), []
    for peer, make in (("RapidOCR", rapidocr_pipelines), ("EasyOCR", easyocr_pipelines)):
        pipelines = make(detector)
        for read in pipelines:  # the first call loads models
            read(str(HERE.parent / "examples" / "images" / "sign.jpg"))
        for name in SETS:
            samples, count = read_dataset(DEV / name).samples, IMAGES[peer][name]
            samples = samples[:: len(samples) // count][:count]
            ways = {
                "upright": [sample.image for sample in samples],
                "turned": [turned(sample, 1 + index % 3) for index, sample in enumerate(samples)],
            }
            for way, files in ways.items():
                theirs, ours = results = measure(pipelines, samples, files)
                cells = [f"{recall:.1f}% in {seconds:.2f} s" for recall, seconds in results]
                rows.append([peer, f"{count} of {TITLES[name]}, {way}", *cells])
                verdict(f"{peer}, {name}, {way}: % of words read", ours[0], at_least=round(theirs[0], 2))
                if peer == "EasyOCR" and name != "funsd":
                    verdict(f"{peer}, {name}, {way}: times as fast", theirs[1] / ours[1], at_least=5)
    publish_table("end_to_end.py", ["Recogniser", "Images", "With its own detector", "With ours"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # PyTorch's, about pinned memory
    compare()
