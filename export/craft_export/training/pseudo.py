"""Weak supervision: character boxes for words that have none."""

from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np

from craft_export.synth.lettering import count_characters
from craft_export.training.guesses import Split
from craft_sdk.decoding.characters import split_characters
from craft_sdk.evaluation.datasets import Label
from craft_sdk.model_info import MAP_STRIDE
from craft_sdk.passes import canvas
from craft_sdk.passes.canvas import Network
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array

Route = Literal["image", "crop", "even"]

_FALLBACK = 0.5
_CROP_HEIGHT = 64
_CROP_MARGIN = 16
_WORD_HEIGHT = 32  # the whole-image route shrinks an image until its words are about this tall


def word_band(label: Label) -> Array | None:
    """The band of a word that can be taught, or None if its outline has no area."""
    if len(label.polygon) < 3 or abs(geometry.signed_area(label.polygon)) < 2:
        return None
    return geometry.polygon_to_band(label.polygon, allow_vertical=count_characters(label.text) != 1)


def judge(cuts: Array, text: str, band: Array) -> Split:
    """Trust a split by how near its count is to the transcription's, or fall back to equal parts."""
    found = max(len(cuts) - 1, 0)
    expected = count_characters(text)
    if not expected:  # no transcription: accept any count that the word's shape makes likely
        length, height = geometry.band_size(band)
        expected = max(1, round(length / max(height, 1) / 0.65))
        if expected / 2 <= found <= expected * 2:
            return Split(cuts, 0.75)
    confidence = (expected - min(expected, abs(expected - found))) / expected
    return Split(cuts, confidence) if confidence >= _FALLBACK else Split(np.linspace(0, 1, expected + 1), _FALLBACK)


def split_words(network: Network, image: Array, words: Sequence[tuple[str, Array]], route: Route) -> list[Split]:
    """Split each (text, band) by the region map that the current model gives."""
    bands = [band for _, band in words]
    strips = _image_strips(network, image, bands) if route == "image" else _crop_strips(network, image, bands)
    return [judge(split_characters(strip), *word) for strip, word in zip(strips, words, strict=True)]


def split_words_by(maps: Array, words: Sequence[tuple[str, Array]]) -> list[Split]:
    """Split each (text, band) by maps that are already made."""
    region = np.ascontiguousarray(maps[..., 0])
    return [judge(split_characters(_strip(region, band)), text, band) for text, band in words]


def _image_strips(network: Network, image: Array, bands: list[Array]) -> list[Array]:
    """One pass over the part of the image that has words."""
    heights = [geometry.band_size(band)[1] for band in bands]
    scale = float(np.clip(_WORD_HEIGHT / max(np.percentile(heights, 30), 1), 0.1, 1.25))
    points = np.concatenate(bands).reshape(-1, 2)
    left, top = np.clip(points.min(0) - 32 / scale, 0, np.array(image.shape[1::-1]) - 1).astype(int)
    right, bottom = (points.max(0) + 32 / scale).astype(int)
    region = np.ascontiguousarray(canvas.run_scaled(network, image[top:bottom, left:right], scale)[..., 0])
    return [_strip(region, (band - [left, top]) * scale) for band in bands]


def _strip(region: Array, band: Array) -> Array:
    return geometry.rectify(region, band / MAP_STRIDE + 0.25, 16)[3:-3]


def _crop_strips(network: Network, image: Array, bands: list[Array]) -> list[Array]:
    """One pass for each rectified word."""
    strips = []
    for band in bands:
        crop = geometry.rectify(image, band, _CROP_HEIGHT)
        margin, ground = _CROP_MARGIN, np.median(crop, (0, 1)).tolist()
        framed = cv2.copyMakeBorder(crop, margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=ground)
        edge = _CROP_MARGIN // MAP_STRIDE
        region = network(canvas.pad(framed))[..., 0]
        strips.append(region[edge : edge + _CROP_HEIGHT // MAP_STRIDE, edge : edge + -(-crop.shape[1] // MAP_STRIDE)])
    return strips
