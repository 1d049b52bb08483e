"""Lines, reading order and line crops, on real pages."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
import pages
from common import DEV, GATHERED, MODEL, WORK, best_time, run_parts, verdict, words_in, worker
from PIL import Image

from craft_sdk import Detections, Detector
from craft_sdk.evaluation.datasets import Label, read_dataset
from craft_sdk.evaluation.scoring import match, to_shapes
from craft_sdk.inputs import load_image
from craft_sdk.support import geometry

DETECTOR = Detector(MODEL, "cpu")


def true_lines(labels: Sequence[Label]) -> list[list[int]]:
    """In a text layer, a line goes on for as long as the next word is level with the last and to its right."""
    boxes = geometry.bounds(np.array([label.polygon for label in labels]))
    lines = [[0]]
    for word, (last, box) in enumerate(pairwise(boxes), 1):
        shared = min(last[3], box[3]) - max(last[1], box[1])
        if shared > 0.4 * min(last[3] - last[1], box[3] - box[1]) and box[2] > last[2]:
            lines[-1].append(word)
        else:
            lines.append([word])
    return lines


def right_lines(words: Detections, labels: Sequence[Label]) -> list[bool]:
    """For each true line: whether one of ours holds its found words, in order, and no others."""
    label_of = match(to_shapes(words.quads), to_shapes([label.polygon for label in labels]))
    ours, found = (
        {tuple(label_of[word] for word in line if word in label_of) for line in words.lines},
        set(label_of.values()),
    )
    lines = (tuple(word for word in line if word in found) for line in true_lines(labels))
    return [line in ours for line in lines if line]


def real_pages() -> None:
    results = []
    for sample in read_dataset(GATHERED / "unseen-pages").samples:
        if labels := [label for label in sample.labels if not label.ignore]:
            results.append(right_lines(DETECTOR.detect(sample.image, sample.page), labels))
    lines = np.concatenate(results)
    verdict(f"% of {len(lines)} lines on {len(results)} pages that are right", 100 * lines.mean(), at_least=95)


def pairs_kept(before: Detections, after: Detections, matrix: np.ndarray) -> list[bool]:
    """For each two neighbours in a line that are both found again: whether they are still neighbours, in order."""
    again = match(to_shapes(geometry.transform(before.quads, matrix)), to_shapes(after.quads))
    now = {pair for line in after.lines for pair in pairwise(word for word in line.tolist() if word in again.values())}
    pairs = (pair for line in before.lines for pair in pairwise(line.tolist()))
    return [(again[a], again[b]) in now for a, b in pairs if a in again and b in again]


def stamped_and_turned() -> None:
    forms = [load_image(sample.image) for sample in read_dataset(DEV / "funsd").samples]
    upright = [DETECTOR.detect(form) for form in forms]
    paper = pages.Paper(700, 160, 100)
    paper.ink = "#d02020"
    paper.write(40, 20, "CANCELLED")
    kept = []
    for index, (form, before) in enumerate(zip(forms, upright, strict=True)):
        place = cv2.getRotationMatrix2D((350, 80), 20 - 40 * (index % 2), 1)
        place[:, 2] += 30, 200 + 25 * index
        stamp = cv2.warpAffine(paper.page()[0], place, form.shape[1::-1], borderValue=(255,) * 3)
        kept += pairs_kept(before, DETECTOR.detect(np.minimum(form, stamp)), np.eye(2, 3))
    verdict(f"% of {len(kept)} word pairs kept under a stamp", 100 * np.mean(kept), at_least=95)
    for turns in (1, 2, 3):
        kept, right_turns = [], 0
        for form, before in zip(forms, upright, strict=True):
            after = DETECTOR.detect(np.rot90(form, -turns))
            kept += pairs_kept(before, after, pages.turning(form.shape, turns))
            right_turns += after.orientation.turn == 90 * turns
        name = f"% of {len(kept)} word pairs kept, turned by {90 * turns} (the turn is right on {right_turns} forms)"
        verdict(name, 100 * np.mean(kept), at_least=85)


def line_crops() -> None:
    """The share of each form's words, without case or punctuation, that RapidOCR's recogniser reads."""
    samples, recall = read_dataset(DEV / "funsd").samples, {}
    for level in ("word", "line"):
        files, owners = [], []
        for index, sample in enumerate(samples):
            for crop in DETECTOR.detect(sample.image).grouped(level).crops(sample.image):
                files.append(WORK / "crops" / f"{len(files)}.png")
                files[-1].parent.mkdir(exist_ok=True)
                Image.fromarray(crop).save(files[-1])
                owners.append(index)
        texts = np.array(worker("rapidocr_recogniser", "", files)["outlines"], object)[:, 0]
        true = [words_in([label.text for label in sample.labels if not label.ignore]) for sample in samples]
        read = sum((own & words_in(texts[np.equal(owners, index)])).total() for index, own in enumerate(true))
        recall[level] = 100 * read / sum(own.total() for own in true)
    verdict("% of words read from line crops", recall["line"], at_least=round(recall["word"], 2))


def speed() -> None:
    part, times = pages.prose(800, 620, 16), []
    for image, _ in (part, pages.assemble([part] * 10, 2)):
        words = DETECTOR.detect(image)
        times.append(1000 * best_time(lambda: words[:].lines, 9) / len(words))
        outlined = best_time(lambda: words[:].grouped("line").polygons)
        print(f"{len(words)} words: grouped in {times[-1] * len(words):.1f} ms, and outlined by {1000 * outlined:.1f}")
    verdict("ms to group 400 words", 400 * times[0], at_most=5)
    verdict("time for each word of ten times as many, against that", times[1] / times[0], at_most=1.3)


if __name__ == "__main__":
    run_parts(real_pages, stamped_and_turned, line_crops, speed)
