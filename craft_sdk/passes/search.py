"""Choose the scales at which to look at an image, and join what is found at each.

The first pass shows the whole image. Finer passes follow only on evidence of text too small for that scale.
"""

import math
from typing import NamedTuple

import numpy as np

from craft_sdk.decoding.words import decode_words
from craft_sdk.detections import Detections
from craft_sdk.model_info import ModelInfo, Settings
from craft_sdk.passes import canvas
from craft_sdk.passes.probe import probe_fine_print
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array

# Word heights, in canvas pixels:
_SMALL = 14  # words run together below this
_COMFORTABLE = 22
_LARGE = 70  # and fall apart above this

_FINEST = 1.4
_LEAST_STEP = 1.4
_PROBE_STEP = 5
_COARSE_STEP = 3


class Pass(NamedTuple):
    """The maps of an image that was enlarged by `scale`."""

    maps: Array
    scale: float


def first_scale(width: int, height: int, settings: Settings) -> float:
    """The scale at which an image fills the model's canvas. A long strip is judged by a part of it."""
    short = min(height, width)
    long = min(max(height, width), 2 * short)
    return min(canvas.fitting_scale(long, short, settings), math.sqrt(settings.canvas_pixels / (long * short)))


def first_pass(network: canvas.Network, image: Array, settings: Settings, single_pass: bool) -> Pass:
    if single_pass:
        padded, scale = canvas.reference_canvas(image, settings)
        return Pass(network(padded), scale)
    scale = first_scale(image.shape[1], image.shape[0], settings)
    return Pass(canvas.run_scaled(network, image, scale), scale)


def find_words(network: canvas.Network, image: Array, info: ModelInfo, single_pass: bool = False) -> Detections:
    return run_passes(network, image, info.settings, single_pass)[0]


def run_passes(
    network: canvas.Network, image: Array, settings: Settings, single_pass: bool
) -> tuple[Detections, list[Pass]]:
    """The words, and the passes that found them, from coarse to fine."""
    height, width = image.shape[:2]
    passes = [first_pass(network, image, settings, single_pass)]
    if settings.coarse_pass and not single_pass and min(height, width) * passes[0].scale > _LARGE:
        coarse = passes[0].scale / _COARSE_STEP
        passes.insert(0, Pass(canvas.run_scaled(network, image, coarse), coarse))
    words = decode_passes(passes, settings, width, height)
    while not single_pass and (scale := _finer_scale(network, image, words, passes[-1].scale, settings)):
        passes.append(Pass(canvas.run_scaled(network, image, scale), scale))
        words = _merge(words, decode_passes(passes[-1:], settings, width, height), scale)
    return words, passes


def decode_passes(passes: list[Pass], settings: Settings, width: int, height: int) -> Detections:
    words = Detections.from_footprints(decode_words(passes[-1].maps, settings, passes[-1].scale), width, height)
    return _merge(decode_passes(passes[:-1], settings, width, height), words, passes[-1].scale) if passes[1:] else words


def _finer_scale(network: canvas.Network, image: Array, words: Detections, scale: float, settings: Settings) -> float:
    """The next scale, or 0 if a closer look would show nothing more."""
    finest = min(_FINEST, settings.mag_ratio)
    if scale * _LEAST_STEP > finest:
        return 0
    heights = geometry.thickness(words.quads)
    small = heights[heights * scale < _SMALL]
    if len(small) < max(3, 0.2 * len(words)):
        known = words.xyxy[heights * scale >= _SMALL]
        small = probe_fine_print(network, image, known, min(1, _PROBE_STEP * scale), settings)
        small = small[small * scale < _SMALL]
        if not len(small):
            return 0
    wanted = np.clip(_COMFORTABLE / np.percentile(small, 25), scale * _LEAST_STEP, finest)
    return finest if wanted * _LEAST_STEP > finest and wanted > 1 else float(wanted)


def _merge(coarse: Detections, fine: Detections, fine_scale: float) -> Detections:
    """The fine pass's words, except where the coarse pass found one that is too large for it."""
    heights, fine_heights = geometry.thickness(coarse.quads), geometry.thickness(fine.quads)
    large = np.flatnonzero(heights * fine_scale > _LARGE).tolist()
    if not large:
        return fine
    centres, areas = _middles(fine), geometry.signed_area(fine.quads)
    coarse_centres = _middles(coarse)
    kept, replaced = [], np.zeros(len(fine), bool)
    for row in large:
        inside = geometry.contains(coarse.polygons[row], centres)
        bigger = np.flatnonzero(~inside & (areas > geometry.signed_area(coarse.quads[row]))).tolist()
        if any(geometry.contains(fine.polygons[other], coarse_centres[row : row + 1])[0] for other in bigger):
            continue  # only a piece of a word that the fine pass has whole
        is_paragraph = (inside & (fine_heights < 0.35 * heights[row]) & (fine.scores >= coarse.scores[row])).sum() >= 3
        if not is_paragraph:
            kept.append(row)
            replaced |= inside
    return coarse[np.array(kept, int)].joined(fine[~replaced])


def _middles(words: Detections) -> Array:
    """A point on each word: the centre of a curved word's quad may be beside it."""
    middles: Array = words.quads.mean(1)
    for row, outline in enumerate(words.polygons):
        if len(outline) > 4:
            middles[row] = geometry.outline_to_band(outline)[len(outline) // 4].mean(0)
    return middles
