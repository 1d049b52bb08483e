"""Score a model on a data set, search its thresholds, and draw its worst images."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from craft_sdk.detections import Detections
from craft_sdk.detector import Detector
from craft_sdk.errors import UsageError
from craft_sdk.evaluation.datasets import Sample
from craft_sdk.evaluation.matching import Tally
from craft_sdk.evaluation.scoring import Predicted, average_precisions, choose_protocol, score_iou
from craft_sdk.evaluation.thresholds import WIDE, Tallies, best_thresholds, try_thresholds
from craft_sdk.inputs import load_page
from craft_sdk.model_info import ModelInfo
from craft_sdk.passes.finders import find
from craft_sdk.passes.search import run_passes
from craft_sdk.support.concurrency import ordered_map
from craft_sdk.support.terminal import progress_bar
from craft_sdk.writers import drawing
from craft_sdk.writers.pictures import save_image

_LEAST_RANKED_SCORE = 0.01  # AP ranks the boxes, so it needs the unsure ones too


def evaluate(results: Sequence[Predicted], samples: Sequence[Sample], protocol: str = "iou") -> dict[str, float]:
    """Scores in percent, the headline one first: H-mean for words, AP at IoU 0.5 for labelled boxes."""
    pairs = [(found, sample.labels) for found, sample in zip(results, samples, strict=True)]
    if any(found.labels is not None for found in results):
        by_class = average_precisions(pairs)
        mean = float(np.mean(list(by_class.values()) or 0))
        return {"ap50": mean, **{f"ap50/{name}": value for name, value in by_class.items()}}
    score = choose_protocol(protocol, samples)
    return word_scores(sum((score(found.outlines, labels) for found, labels in pairs), Tally()))


def word_scores(tally: Tally) -> dict[str, float]:
    return {"hmean": tally.hmean, "precision": tally.precision, "recall": tally.recall}


def for_scoring(info: ModelInfo) -> ModelInfo:
    return replace(info, settings=info.settings.overridden(score_threshold=_LEAST_RANKED_SCORE))


def predict(
    detector: Detector, samples: Sequence[Sample], quads: bool = False, search: str | None = None
) -> tuple[list[Predicted], dict[str, float]]:
    """The detector's results and, if `search` names a protocol, the thresholds that score best by it."""
    if search and detector.info.task != "text":
        raise UsageError("the threshold search is for text models")
    info, score = for_scoring(detector.info), choose_protocol(search or "iou", samples)

    def process(sample: Sample) -> tuple[Predicted, Tallies]:
        pixels = load_page(sample.image, sample.page, detector.reading).pixels
        if not search:
            return Predicted.of(find(detector.network, pixels, info, detector.single_pass), quads), {}
        found, passes = run_passes(detector.network, pixels, info.settings, detector.single_pass)

        def tally(words: Detections) -> Tally:
            return score(Predicted.of(words, quads).outlines, sample.labels)

        return Predicted.of(found, quads), try_thresholds(passes, found.width, found.height, info.settings, WIDE, tally)

    results, tried = [], []
    with progress_bar("scoring", len(samples)) as advance:
        for result, tallies in ordered_map(process, samples, detector.engine.workers):
            results.append(result)
            tried.append(tallies)
            advance(1)
    if not any(tried):
        return results, {}
    thresholds, hmean = best_thresholds(tried)
    return results, thresholds | {"hmean": hmean}


def draw_worst(results: Sequence[Predicted], samples: Sequence[Sample], folder: Path, count: int) -> None:
    """The images with the most mistakes: labels in green, "do not care" in grey, detections in red."""
    mistakes = [
        score_iou(found.outlines, sample.labels).mistakes for found, sample in zip(results, samples, strict=True)
    ]
    for rank, index in enumerate(np.argsort(np.negative(mistakes), kind="stable")[:count].tolist(), 1):
        sample = samples[index]
        image = load_page(sample.image, sample.page).pixels.copy()
        for ignore, colour in ((True, drawing.GREY), (False, drawing.GREEN)):
            drawing.draw_outlines(image, [label.polygon for label in sample.labels if label.ignore == ignore], colour)
        drawing.draw_outlines(image, results[index].outlines, drawing.RED)
        save_image(folder / f"{rank:02}_{sample.image.stem}.overlay.png", image)
