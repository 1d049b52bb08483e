"""Hard negatives: the places where the current model finds a word that the labels do not have."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from craft_sdk.evaluation.datasets import Label
from craft_sdk.evaluation.scoring import wrong_detections
from craft_sdk.model_info import ModelInfo
from craft_sdk.passes.canvas import Network
from craft_sdk.passes.finders import find
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array

_NEAR_MISS = 0.7  # of the text threshold: what nearly passes on a training image will pass on a new one
_MOST = 6  # an image with many is more likely to be badly labelled than hard


def find_mistakes(network: Network, image: Array, labels: Sequence[Label], info: ModelInfo) -> Array:
    """The (N, 3) x, y and height of the most confident false, split and merged words."""
    settings = info.settings.overridden(text_threshold=_NEAR_MISS * info.settings.text_threshold)
    found = find(network, image, replace(info, settings=settings))
    wrong = wrong_detections(found.polygons, labels)
    quads = found.quads[wrong[np.argsort(-found.scores[wrong], kind="stable")][:_MOST]]
    return np.column_stack([quads.mean(1), geometry.thickness(quads)])
