"""Choose the scales at which to look at an image, and join what is found at each.

The main pass has the scale at which the image fills the model's canvas. A model with `coarse_pass` first scouts the
image at half of that and less, which finds large words, and spares the main pass the places with no text. Finer
passes follow only on evidence of text that is too small for the main one.
"""

import math
from itertools import pairwise
from typing import NamedTuple

from craft_sdk.decoding.shapes import has_shapes
from craft_sdk.decoding.words import decode_words
from craft_sdk.detections import Detections
from craft_sdk.model_info import ModelInfo, Settings
from craft_sdk.passes import canvas
from craft_sdk.passes.closer import closer_look
from craft_sdk.passes.framing import with_room
from craft_sdk.passes.merging import add_large_words, patch_in, words_beyond
from craft_sdk.passes.windows import is_page, marks, signs_in_maps, windows_round
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array

# Word heights, in canvas pixels:
_LEGIBLE = 18  # a coarser pass is trusted only with words over this
_LARGE = 70  # and fall apart above this
_LARGE_FOR_A_SMALL_NETWORK = 44
_ROOM_FOR_A_LARGE_WORD = 80

# Where recall is favoured, a false word from far away hides much. A model that predicts shapes scores all words higher.
_LEAST_LARGE_SCORE, _LEAST_LARGE_SHAPE_SCORE = 0.4, 0.7
_PAGE_SCOUT = 0.25  # of the main scale: a page's nearest scout


class Pass(NamedTuple):
    """The maps of an image that was enlarged by `scale`. With `parts`, the pass before it still holds elsewhere."""

    maps: Array
    scale: float
    parts: list[canvas.Window] | None = None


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
    if settings.coarse_pass and not single_pass:
        passes = _scouted_passes(network, image, first_scale(width, height, settings), settings.favour_recall)
    else:
        passes = [first_pass(network, image, settings, single_pass)]
    words = decode_passes(passes, settings, width, height)
    while not single_pass and (look := closer_look(network, image, words, passes[-1].maps, passes[-1].scale, settings)):
        maps = canvas.run_scaled(network, image, look.scale, look.windows)
        passes.append(Pass(maps, look.scale, look.windows if look.is_partial else None))
        words = _join(decode_passes(passes[-1:], settings, width, height), words, passes[-1], passes[-2], settings)
    return words, passes


def decode_passes(passes: list[Pass], settings: Settings, width: int, height: int) -> Detections:
    """The finest pass's words, and the words of each coarser one that are too large for the next."""

    def decode(one: Pass) -> Detections:
        return Detections.from_footprints(decode_words(one.maps, settings, one.scale), width, height)

    words = decode(passes[-1])
    for finer, coarser in pairwise(reversed(passes)):
        if coarser.maps.max() >= settings.text_threshold:  # most passes from far away see nothing
            words = _join(words, decode(coarser), finer, coarser, settings)
    return words


def _join(fine: Detections, coarse: Detections, finer: Pass, coarser: Pass, settings: Settings) -> Detections:
    largest = settings.largest_word or (_LARGE_FOR_A_SMALL_NETWORK if settings.coarse_pass else _LARGE)
    large = max(largest / finer.scale, _LEGIBLE / coarser.scale)
    if settings.favour_recall:
        least = _LEAST_LARGE_SHAPE_SCORE if has_shapes(finer.maps) else _LEAST_LARGE_SCORE
        return fine.joined(coarse[(geometry.thickness(coarse.quads) > large) & (coarse.scores > least)])
    if finer.parts is None:
        return add_large_words(fine, coarse, large, keep_whole=has_shapes(finer.maps))
    is_beyond = words_beyond(coarse, finer.parts, finer.scale) & (geometry.thickness(coarse.quads) <= large)
    return patch_in(add_large_words(fine, coarse[~is_beyond], large, has_shapes(finer.maps)), coarse[is_beyond])


def _scouted_passes(network: canvas.Network, image: Array, scale: float, everywhere: bool) -> list[Pass]:
    """Passes from far away, each twice as near as the last; then one at `scale` of the places that may hold text."""

    def run(view: Array, zoom: float = 1, windows: list[canvas.Window] | None = None) -> Array:
        return with_room(network, view, zoom, canvas.run_scaled(network, view, zoom, windows))

    shrunk, enlargement = canvas.rescale(image, min(scale, 1)), max(scale, 1)
    if min(image.shape[:2]) * scale <= _ROOM_FOR_A_LARGE_WORD:
        return [Pass(run(shrunk, enlargement), scale)]
    # A page's marks show where its small text is, so its scouts need only find the large.
    on_page = is_page(shrunk)
    half = canvas.rescale(shrunk, enlargement / 2)
    share = _PAGE_SCOUT if on_page and not everywhere else 0.5
    view = canvas.rescale(half, 2 * share)
    scouts = [Pass(run(view), scale * share)]
    if on_page:  # the page's edge against the black padding can respond too, so whole cells of the page alone count
        rows, columns = (side // 4 * 2 for side in view.shape[:2])
        signs = [signs_in_maps(scouts[0].maps[:rows, :columns], scale * share), marks(half, scale / 2)]
    else:
        signs = [signs_in_maps(scouts[0].maps, scale * share)]
    while min(view.shape[:2]) > _ROOM_FOR_A_LARGE_WORD:
        view = canvas.rescale(view, 0.5)
        scouts.append(Pass(run(view), scouts[-1].scale / 2))
    windows = None if everywhere else windows_round(signs, image, scale)
    return [*scouts[::-1], Pass(run(shrunk, enlargement, windows), scale)]
