"""What the model makes of an image that has word labels only."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from craft_sdk.support.arrays import Array


class Split(NamedTuple):
    """Where a word is cut into characters, as fractions of its length, and how far that is trusted."""

    cuts: Array
    confidence: float


@dataclass(frozen=True)
class Guess:
    """A split for each word without character boxes, and the (N, 3) x, y and height of the model's mistakes."""

    splits: list[Split]
    mistakes: Array

    def to_json(self) -> dict[str, Any]:
        splits = [[split.cuts.tolist(), float(split.confidence)] for split in self.splits]
        return {"splits": splits, "mistakes": self.mistakes.tolist()}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        splits = [Split(np.array(cuts), confidence) for cuts, confidence in values["splits"]]
        return cls(splits, np.reshape(values["mistakes"], (-1, 3)))

    @classmethod
    def from_flat(cls, values: Array) -> Self:
        """From format 1: each word's confidence and cuts with a NaN after them, then the mistakes."""
        *words, mistakes = np.split(values, np.flatnonzero(np.isnan(values)) + 1)
        return cls([Split(word[1:-1], float(word[0])) for word in words], mistakes.reshape(-1, 3))
