"""How much text `--redact` leaves, and how much else it hides."""

import io
import re
import subprocess
from collections.abc import Iterable

import numpy as np
import pages
from common import DEV, GATHERED, HARD, MODEL, run_parts, verdict
from PIL import Image

from craft_sdk import Detector
from craft_sdk.decoding.masks import fill_outlines
from craft_sdk.detections import REDACTION_GROWTH
from craft_sdk.evaluation.datasets import Label, read_dataset
from craft_sdk.inputs import load_image, load_page
from craft_sdk.support.arrays import Array

DETECTOR = Detector(MODEL, "cpu", favour_recall=True)


def coverage(results: Iterable[tuple[Array, list[Label]]]) -> tuple[float, float]:
    """From masks and labels: the % of words that are 80% covered, and the masks' area over the labels'."""
    covered, hidden, labelled = [], 0, 0
    for mask, labels in results:
        outlines = [label.polygon for label in labels if len(label.polygon) > 2]
        hidden += mask.sum()
        labelled += fill_outlines(outlines, np.zeros(len(outlines)), *mask.shape[::-1]).sum()
        for polygon in (label.polygon for label in labels if not label.ignore and len(label.polygon) > 2):
            left, top = polygon.min(0).astype(int).clip(0)
            window = mask[top : int(polygon[:, 1].max()) + 1, left : int(polygon[:, 0].max()) + 1]
            if (own := fill_outlines([polygon - (left, top)], np.zeros(1), *window.shape[::-1]) > 0).any():
                covered.append(window[own].mean() >= 0.8)
    return 100 * np.mean(covered), hidden / labelled


def covered_words() -> None:
    for name in ("totaltext", "icdar2015", "funsd"):
        samples = read_dataset(DEV / name).samples
        share, area = coverage((DETECTOR.detect(each.image).mask(REDACTION_GROWTH), each.labels) for each in samples)
        print(f"{name}: {share:.1f}% of words covered, at {area:.2f} times the labelled area")
        if name == "totaltext":
            verdict("% of Total-Text's words covered", share, at_least=96)
            verdict("times its labelled area", area, at_most=2.5)


def tesseract_words(image: Array) -> set[str]:
    png = io.BytesIO()
    Image.fromarray(image).save(png, "PNG", compress_level=1)
    command = ["tesseract", "-", "-", "--psm", "11"]
    text = subprocess.run(command, input=png.getvalue(), capture_output=True, check=True, env={"OMP_THREAD_LIMIT": "1"})
    return set(re.findall(r"[a-z0-9]{3,}", text.stdout.decode().lower()))


def read_back() -> None:
    """The words of three characters or more that Tesseract reads both before and after."""
    pdf_pages = read_dataset(GATHERED / "unseen-pages").samples[::8]
    kinds = {
        "PDF pages": [load_page(sample.image, sample.page).pixels for sample in pdf_pages],
        "screenshots": [
            *(load_image(HARD / "pages" / name) for name in ("ls-digits.png", "table.png", "chart.png")),
            *(pages.prose(1280, 720, size, dark=size == 13)[0] for size in (11, 13, 16)),
        ],
        "forms": [load_image(sample.image) for sample in read_dataset(DEV / "funsd").samples],
    }
    for name, images in kinds.items():
        total, leaked = 0, []
        for image in images:
            before = tesseract_words(image)
            total += len(before)
            leaked += before & tesseract_words(DETECTOR.detect(image).redacted(image))
        verdict(f"of {total} words on {len(images)} {name}, read back {leaked[:8]}", len(leaked), at_most=0)


if __name__ == "__main__":
    run_parts(covered_words, read_back)
