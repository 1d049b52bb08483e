"""Look for print that is too fine to show in a shrunken image, by running the network on a few likely patches."""

import cv2
import numpy as np

from craft_sdk.decoding.words import decode_words
from craft_sdk.model_info import Settings
from craft_sdk.passes import canvas
from craft_sdk.passes.windows import Signs
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array

_CELL = 64
_PATCH = 128
_COLUMNS, _MAX_PATCHES = 4, 24
_EDGE, _FLAT = 35, 8  # differences between neighbouring pixels
_SURE = 0.75


def probe_fine_print(
    network: canvas.Network, view: Array, scale: float, likeness: Array, known: Array, settings: Settings
) -> Array:
    """The heights, in image pixels, of words found in patches of a view at `scale`, outside the `known` xyxy boxes."""
    unknown = likely_print(likeness, scale)
    unknown.clear(known)
    likeness = likeness * unknown.mask
    ranked = np.argsort(-likeness, axis=None)[: np.count_nonzero(likeness)]
    if not len(ranked):
        return np.zeros(0)
    # The busiest cells may all be hatching, so half of the patches are spread over the rest.
    half = _MAX_PATCHES // 2
    chosen = [*ranked[:half], *ranked[half :: max(1, (len(ranked) - half) // half)][:half]]
    mosaic = np.zeros((-(-len(chosen) // _COLUMNS) * _PATCH, _COLUMNS * _PATCH, 3), np.uint8)
    for place, cell in enumerate(chosen):
        top, left = (max(0, index * _CELL - (_PATCH - _CELL) // 2) for index in divmod(cell, likeness.shape[1]))
        patch = view[top : top + _PATCH, left : left + _PATCH]
        y, x = (index * _PATCH for index in divmod(place, _COLUMNS))
        mosaic[y : y + patch.shape[0], x : x + patch.shape[1]] = patch
    found = decode_words(network(mosaic), settings, scale)
    within = found.quads.mean(1) * scale % _PATCH
    is_whole = (abs(within[:, 1] - _PATCH / 2) < _PATCH / 2 - 8) & (abs(within[:, 0] - _PATCH / 2) < _PATCH / 2 - 8)
    return geometry.thickness(found.quads[is_whole & (found.scores >= _SURE)])


def likely_print(likeness: Array, scale: float) -> Signs:
    """The places whose edges look like print, from the `print_likeness` of a view at `scale`."""
    return Signs(likeness > 0, scale / _CELL)


def print_likeness(image: Array) -> Array:
    """For each cell: how many sharp edges it has both ways, or 0 unless they stand on a plain ground."""
    rows = []
    for top in range(0, len(image), 8 * _CELL):  # in bands, to keep memory small
        band = cv2.cvtColor(image[top : top + 8 * _CELL], cv2.COLOR_RGB2GRAY)
        band = cv2.copyMakeBorder(band, 0, -len(band) % _CELL + 2, 0, -band.shape[1] % _CELL + 2, cv2.BORDER_REPLICATE)
        here = np.ascontiguousarray(band[:-2:2, :-2])
        across, down = cv2.absdiff(here, band[:-2:2, 2:]), cv2.absdiff(here, band[2::2, :-2])
        masks = across > _EDGE, down > _EDGE, cv2.max(across, down) < _FLAT
        cells = here.shape[1] // _CELL, here.shape[0] * 2 // _CELL
        edges_across, edges_down, flat = (
            cv2.resize(mask.view(np.uint8) * np.uint8(255), cells, interpolation=cv2.INTER_AREA) for mask in masks
        )
        rows.append(np.minimum(edges_across, edges_down) * (flat > 100))
    likeness = np.vstack(rows).astype(np.float32)
    likeness[likeness < 2] = 0
    return likeness
