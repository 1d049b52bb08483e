"""Choose the samples that are kept from training, to validate on."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Literal

from craft_sdk.evaluation.datasets import Sample

Grouping = Literal["name", "scene"]

_RARE = 25  # a word in more images than this says nothing of where a photo was taken


def hold_out(samples: Sequence[Sample], count: int, by: Grouping) -> tuple[list[Sample], list[Sample]]:
    """Training samples, and up to `count` others. File names decide, so the split survives a move or another seed."""
    ranked = sorted(samples, key=lambda sample: zlib.crc32(_key(sample, by).encode(errors="replace")))
    if by == "name":
        return ranked[count:], ranked[:count]
    held: set[int] = set()
    for scene in _scenes(ranked):
        if len(held) + len(scene) <= count and len(scene) <= max(1, count // 4):
            held.update(scene)
    return [s for index, s in enumerate(ranked) if index not in held], [ranked[index] for index in sorted(held)]


def _key(sample: Sample, by: Grouping) -> str:
    return sample.image.stem if by == "name" else f"{sample.image.parent.name}/{sample.image.stem}"


def _scenes(samples: Sequence[Sample]) -> list[list[int]]:
    """Groups that must not be split: the pages of one file, and images that share half of their rarer words."""
    holders = defaultdict(list)
    for index, sample in enumerate(samples):
        for text in {label.text.casefold() for label in sample.labels if not label.ignore and len(label.text) > 2}:
            holders[text].append(index)
    counts, shared = [0] * len(samples), defaultdict[tuple[int, int], int](int)
    for group in holders.values():
        if len(group) <= _RARE:
            for index in group:
                counts[index] += 1
            for pair in combinations(group, 2):
                shared[pair] += 1
    first_page = {sample.image: index for index, sample in reversed(list(enumerate(samples)))}
    links = [(first_page[sample.image], index) for index, sample in enumerate(samples)]
    links += [(a, b) for (a, b), words in shared.items() if 2 * words >= min(counts[a], counts[b])]
    scenes = [[index] for index in range(len(samples))]
    for a, b in links:
        if (scene := scenes[a]) is not scenes[b]:
            scene += scenes[b]
            for index in scenes[b]:
                scenes[index] = scene
    return list({id(scene): scene for scene in scenes}.values())
