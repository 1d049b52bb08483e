"""Decide whether small print needs a closer look than the last pass gave it: at what scale, and where."""

from typing import NamedTuple

import numpy as np

from craft_sdk.decoding.shapes import has_shapes
from craft_sdk.detections import Detections
from craft_sdk.model_info import Settings
from craft_sdk.passes import canvas
from craft_sdk.passes.probe import likely_print, print_likeness, probe_fine_print
from craft_sdk.passes.windows import is_page, marks, signs_in_maps, windows_round
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array

# Word heights, in canvas pixels:
_SMALL = 14  # words run together below this
_COMFORTABLE = 22
_ROOMY = 60  # the bounds of a larger or slanted word can hold small print too

_FINEST = 1.4
_LEAST_STEP = 1.4
_LARGEST_PARTIAL_STEP = 2.5  # from further off, lines of small print can pass for one legible word
_PROBE_STEP = 5
_HALO = 16  # canvas pixels round a word; this takes in a short word or a comma beside it


class Look(NamedTuple):
    """A pass to make. `windows` is None for the whole image. A partial look leaves out words that are found already."""

    scale: float
    windows: list[canvas.Window] | None
    is_partial: bool = False


def closer_look(
    network: canvas.Network, image: Array, words: Detections, maps: Array, scale: float, settings: Settings
) -> Look | None:
    """What should follow the pass at `scale` that gave `maps`. None if a closer look would show nothing more."""
    finest = min(_FINEST, settings.mag_ratio)
    if scale * _LEAST_STEP > finest:
        return None
    heights = geometry.thickness(words.quads)
    small, legible = heights[heights * scale < _SMALL], words.xyxy[heights * scale >= _SMALL]
    probe_scale = min(1, _PROBE_STEP * scale)
    view = canvas.rescale(image, probe_scale)
    likeness = print_likeness(view)
    if few_are_small := len(small) < max(3, 0.2 * len(words)):
        small = probe_fine_print(network, view, probe_scale, likeness, legible, settings)
        small = small[small * scale < _SMALL]
        if not len(small):
            return None
    wanted = float(np.clip(_COMFORTABLE / np.percentile(small, 25), scale * _LEAST_STEP, finest))
    closer = finest if wanted * _LEAST_STEP > finest and wanted > 1 else wanted
    if not settings.coarse_pass or settings.favour_recall:
        return Look(closer, None)

    # Print that was too fine for the last pass may have got no response, so it is also sought by its edges.
    cells = likely_print(likeness, probe_scale)
    signs = [signs_in_maps(maps, scale), *([marks(view, probe_scale)] if is_page(view) else [])]
    if is_partial := few_are_small and has_shapes(maps) and closer < _LARGEST_PARTIAL_STEP * scale:
        settled = legible[(legible[:, 2:] - legible[:, :2]).min(1) * scale < _ROOMY]
        cells.clear(settled)
        for fine_signs in signs:
            fine_signs.clear(settled + np.array([-1, -1, 1, 1]) * _HALO / scale)
    return Look(closer, windows_round([cells, *signs], image, closer, margin=3), is_partial)
