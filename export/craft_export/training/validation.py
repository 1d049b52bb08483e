"""Score a network on a run's held-out images."""

from dataclasses import replace
from itertools import chain, islice

import numpy as np

from craft_export.training.corpus import Corpus
from craft_sdk.evaluation.datasets import Dataset, Sample
from craft_sdk.evaluation.matching import Tally
from craft_sdk.evaluation.measuring import evaluate, for_scoring, word_scores
from craft_sdk.evaluation.scoring import Predicted, score_iou
from craft_sdk.evaluation.thresholds import NEAR, Tallies, best_thresholds, try_thresholds
from craft_sdk.model_info import ModelInfo
from craft_sdk.passes.canvas import Network
from craft_sdk.passes.finders import find
from craft_sdk.passes.search import run_passes

_WORTH_MOVING = 0.3  # points of H-mean; the best of many tries gains a little by luck alone
_LEAST_SEARCHED = 30  # images; thresholds that suit fewer do worse on new ones


def validate(network: Network, info: ModelInfo, corpus: Corpus, search: bool) -> tuple[dict[str, float], ModelInfo]:
    """The scores, and the description that gave them. With `search`, that may have other thresholds."""
    sets, own = corpus.validation or [corpus.synthetic_validation], info.settings
    tried: list[Tallies] = []
    search = search and info.task == "text"

    def predict(sample: Sample) -> Predicted:
        if not search:
            return Predicted.of(find(network, corpus.pixels(sample), for_scoring(info)))
        words, passes = run_passes(network, corpus.pixels(sample), own, single_pass=False)
        size, labels = (words.width, words.height), sample.labels
        tried.append(try_thresholds(passes, *size, own, NEAR, lambda found: score_iou(found.polygons, labels)))
        return Predicted.of(words)

    predictions = [[predict(sample) for sample in each.samples] for each in sets]
    scores = [evaluate(found, each.samples) for found, each in zip(predictions, sets, strict=True)]
    if search:
        held = [sample for each in sets for sample in each.samples]
        added = corpus.samples[: max(_LEAST_SEARCHED - len(held), 0)]
        found = [*chain.from_iterable(predictions), *map(predict, added)]
        thresholds, hmean = best_thresholds(tried)
        if hmean > evaluate(found, [*held, *added])["hmean"] + _WORTH_MOVING:
            tallies = (image[tuple(thresholds.values())] for image in tried)
            scores = [word_scores(sum(islice(tallies, len(each.samples)), Tally())) for each in sets]
            info = replace(info, settings=own.overridden(**thresholds))
    return _summary(sets, scores), info


def _summary(sets: list[Dataset], scores: list[dict[str, float]]) -> dict[str, float]:
    """The mean of each score over the sets, then each set's headline score."""
    means = {name: float(np.mean([own[name] for own in scores if name in own])) for name in scores[0]}
    headline = next(iter(means))
    by_set = {f"{headline}/{each.path.name}": own[headline] for each, own in zip(sets, scores, strict=True)}
    return means | (by_set if len(sets) > 1 else {})
