"""What a recogniser needs of a detector: every word, all of its ink, and the way that it reads."""

from collections.abc import Iterator

import cv2
import numpy as np
import pages
from common import DEV, GATHERED, HARD, MODEL, SETS, run_parts, verdict

from craft_sdk import Detector
from craft_sdk.evaluation.datasets import Label, read_dataset
from craft_sdk.evaluation.measuring import evaluate, predict
from craft_sdk.evaluation.scoring import match, to_shapes
from craft_sdk.inputs import load_page
from craft_sdk.support.arrays import Array

DETECTOR = Detector(MODEL, "cpu")


def pages_of(folder: object) -> Iterator[tuple[Array, list[Label]]]:
    for sample in read_dataset(folder).samples:
        yield load_page(sample.image, sample.page).pixels, [label for label in sample.labels if not label.ignore]


def scores_on(folder: object) -> dict[str, float]:
    samples = read_dataset(folder).samples
    return evaluate(predict(DETECTOR, samples)[0], samples)


def filled(outlines: list[Array], shape: tuple[int, ...]) -> Array:
    """The pixels whose middles are inside an outline, or on it."""
    mask = np.zeros(shape[:2], np.uint8)
    for outline in outlines:
        cv2.fillPoly(mask, [np.rint((outline - 0.5) * 16).astype(np.int32)], 1, shift=4)
    return mask > 0


def ink_of(image: Array) -> Array:
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(int)
    return abs(grey - np.median(grey)) > 100


def dev_sets() -> None:
    for name, goal in zip(SETS, (82, 82, 89), strict=True):
        verdict(f"H-mean on {name}", scores_on(DEV / name)["hmean"], at_least=goal)


def hard_kinds() -> None:
    for folder in sorted(HARD.iterdir()):
        if folder.name != "pages":
            scores = scores_on(folder)
            verdict(f"recall on {folder.name} (precision {scores['precision']:.0f})", scores["recall"], at_least=95)


def real_pages() -> None:
    inside = outside = 0
    angles = []
    for image, labels in pages_of(GATHERED / "unseen-pages"):
        words = DETECTOR.detect(image)
        ink = ink_of(image) & filled([label.polygon for label in labels], image.shape)
        covered = filled(list(words.polygons), image.shape)
        inside, outside = inside + (ink & covered).sum(), outside + (ink & ~covered).sum()
        level = [label.polygon for label in labels if abs(label.polygon[1, 1] - label.polygon[0, 1]) < 0.01]
        angles += [words.angles[found] for found in match(to_shapes(level), to_shapes(words.quads)).values()]
    verdict("% of words' ink outside the polygons", 100 * outside / (inside + outside), at_most=0.2)
    verdict(f"% of {len(angles)} level words over 2 degrees off", 100 * np.mean(np.abs(angles) > 2), at_most=1)


def minus_signs() -> None:
    """Every word of that set starts with one. It is inside if nine tenths of the word's leftmost ink is."""
    held = []
    for image, labels in pages_of(HARD / "minus-signs"):
        covered, ink = filled(list(DETECTOR.detect(image).polygons), image.shape), ink_of(image)
        for label in labels:
            rows, columns = np.nonzero(ink & filled([label.polygon], image.shape))
            is_sign = columns < columns.min() + 0.25 * np.ptp(rows)
            held.append(covered[rows[is_sign], columns[is_sign]].mean() >= 0.9)
    verdict(f"% of {len(held)} minus signs inside their word", 100 * np.mean(held), at_least=99)


def turned_forms() -> None:
    """Of the words that are found. Tall labels are left out, since they may not be level."""
    forms = list(pages_of(DEV / "funsd"))
    for turns in range(4):
        errors, count = [], 0
        for image, labels in forms:
            matrix = pages.turning(image.shape, turns)
            level = [label for label in labels if np.ptp(label.polygon[:, 1]) < 2.5 * np.ptp(label.polygon[:, 0])]
            words = DETECTOR.detect(np.rot90(image, -turns))
            pairs = match(to_shapes([label.moved(matrix).polygon for label in level]), to_shapes(words.quads))
            errors += [abs((words.angles[found] - 90 * turns + 180) % 360 - 180) for found in pairs.values()]
            count += len(level)
        name = f"% of words within 20 degrees, turned by {90 * turns} ({100 * len(errors) / count:.0f}% found)"
        verdict(name, 100 * np.mean(np.array(errors) < 20), at_least=97)


if __name__ == "__main__":
    run_parts(dev_sets, hard_kinds, real_pages, minus_signs, turned_forms)
