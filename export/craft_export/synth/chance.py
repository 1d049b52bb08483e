"""Seeded random choices."""

import math
import random

import cv2
import numpy as np

from craft_sdk.support.arrays import Array

Colour = tuple[int, int, int]


class Chance(random.Random):
    """Python's generator, which is quick for single values, with the draws that images need."""

    def happens(self, probability: float) -> bool:
        return self.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def arrays(self) -> np.random.Generator:
        return np.random.default_rng(self.getrandbits(64))

    def points(self, count: int, size: float) -> Array:
        return np.array([[self.random() * size, self.random() * size] for _ in range(count)])

    def clouds(self, width: int, height: int, cells: int) -> Array:
        """Smooth (H, W) float32 noise in about 0..1."""
        return cv2.resize(self.arrays().random((cells, cells), np.float32), (width, height))

    def colour(self, low: int = 0, high: int = 255) -> Colour:
        shade, vividness = self.uniform(low, high), self.choice([0, 15, 50, 130])
        red, green, blue = (int(min(255, max(0, shade + self.uniform(-1, 1) * vividness))) for _ in range(3))
        return red, green, blue

    def colour_against(self, ground: Colour | Array, contrast: float = 70) -> Colour:
        shade = _shade(ground)
        contrast = min(contrast, max(shade, 255 - shade) - 5)  # no colour is very far from a middle grey
        while abs(_shade(colour := self.colour(-30, 285)) - shade) < contrast:
            pass
        return colour


def _shade(colour: Colour | Array) -> float:
    return float(0.3 * colour[0] + 0.59 * colour[1] + 0.11 * colour[2])
