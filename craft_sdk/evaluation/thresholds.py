"""Find the thresholds that score best. Each image's maps are decoded many times, but made only once."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from craft_sdk.detections import Detections
from craft_sdk.evaluation.matching import Tally
from craft_sdk.model_info import Settings
from craft_sdk.passes.search import Pass, decode_passes

NAMES = "text_threshold", "link_threshold", "low_text"
Tallies = dict[tuple[float, ...], Tally]


class Moves(NamedTuple):
    """What to try adding to each of the model's own thresholds."""

    text_threshold: Sequence[float]
    link_threshold: Sequence[float]
    low_text: Sequence[float]


WIDE = Moves((-0.2, -0.15, -0.1, -0.05, 0, 0.05, 0.1), (-0.2, -0.1, 0, 0.1, 0.2), (-0.15, -0.1, -0.05, 0, 0.05, 0.1))
NEAR = Moves((-0.05, 0, 0.05), (-0.1, 0, 0.1), (-0.04, 0, 0.04))


def try_thresholds(
    passes: list[Pass], width: int, height: int, own: Settings, moves: Moves, score: Callable[[Detections], Tally]
) -> Tallies:
    """One image's tally for each set of thresholds, in the order of `NAMES`."""
    texts, links, lows = (
        sorted({round(min(max(getattr(own, name) + move, 0), 1), 3) for move in getattr(moves, name)}) for name in NAMES
    )
    tallies: Tallies = {}
    for low, link in itertools.product(lows, links):
        settings = own.overridden(text_threshold=texts[0], link_threshold=link, low_text=low)
        words = decode_passes(passes, settings, width, height)
        tallies |= {(text, link, low): score(words[words.scores >= text]) for text in texts}
    return tallies


def best_thresholds(images: Iterable[Tallies]) -> tuple[dict[str, float], float]:
    """The best thresholds by name, and their H-mean."""
    totals: Tallies = {}
    for tallies in images:
        totals = {key: tally + totals.get(key, Tally()) for key, tally in tallies.items()}
    best = max(totals, key=lambda key: totals[key].hmean)
    return dict(zip(NAMES, best, strict=True)), totals[best].hmean
