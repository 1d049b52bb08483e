"""Print on a ground full of marks that are not text: faxes, shaded rows, squared paper and thin paper."""

import cv2
import numpy as np
from PIL import Image

from craft_export.synth.backgrounds import Backgrounds
from craft_export.synth.chance import Chance
from craft_export.synth.materials import Materials
from craft_export.synth.passages import plain_page
from craft_sdk.evaluation.datasets import Label
from craft_sdk.support.arrays import Array


def draw_copy(materials: Materials, backgrounds: Backgrounds) -> tuple[Array, list[Label]]:
    chance = materials.chance
    text_size = chance.log_uniform(14, 38)
    image, labels, _ = plain_page(materials, chance.uniform(2, 0.3 * materials.size), text_size, is_spaced=False)
    spoil = chance.choices([_halftoned, _dithered, _speckled, _squared, _showing_through], [6, 5, 3, 1, 3])[0]
    grey = spoil(chance, cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), text_size)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), labels


def _shading(chance: Chance, side: int, darkest: float) -> Array:
    """How dark the ground is at each pixel, from 0 to `darkest`: all over, or in a few bands."""
    shades = np.full((side, side), chance.uniform(0.2, 1) * chance.happens(0.5), np.float32)
    for _ in range(chance.randint(2, 6)):
        top, left = chance.randrange(side), chance.choice([0, chance.randrange(side // 2)])
        shades[top : top + chance.randint(20, side // 3), left:] = chance.uniform(0.2, 1)
    return darkest * shades


def _halftoned(chance: Chance, page: Array, text_size: float) -> Array:
    """A printer makes grey from rows of dots, which are level or at 45 degrees."""
    y, x = np.indices(page.shape, np.float32)
    if chance.happens(0.5):
        y, x = (y + x) / 2**0.5, (y - x) / 2**0.5
    pitch = chance.uniform(2.2, max(3.2, text_size / 5))
    pitch = round(pitch) if chance.happens(0.4) else pitch
    from_dot = np.hypot((x / pitch + 0.5) % 1 - 0.5, (y / pitch + 0.5) % 1 - 0.5)
    is_dot = np.pi * from_dot**2 < _shading(chance, len(page), 0.27)
    return np.where(is_dot, np.minimum(page, chance.randint(0, 80)), page)


def _dithered(chance: Chance, page: Array, text_size: float) -> Array:
    """A scanner that has only black and white scatters dots over tinted paper."""
    tinted = page * (1 - _shading(chance, len(page), min(0.35, text_size / 70)))
    return np.asarray(Image.fromarray(tinted.astype(np.uint8)).convert("1").convert("L"))


def _speckled(chance: Chance, page: Array, text_size: float) -> Array:
    grain = 2 if text_size > 24 and chance.happens(0.5) else 1
    draws: Array = chance.arrays().random((len(page) // grain,) * 2, np.float32)
    draws = cv2.resize(draws, page.shape, interpolation=cv2.INTER_NEAREST)
    speckled = np.where(draws < _shading(chance, len(page), 0.09), 0, page)
    return np.where(draws > 1 - chance.uniform(0, 0.1), 255, speckled)


def _squared(chance: Chance, page: Array, text_size: float) -> Array:
    rules, step = np.full_like(page, 255), round(text_size * chance.uniform(0.4, 1.5))
    rules[::step] = rules[:, ::step] = chance.randint(70, 190)
    return np.minimum(page, rules)


def _showing_through(chance: Chance, page: Array, text_size: float) -> Array:
    behind = np.roll(page[:, ::-1], chance.randrange(len(page) // 4), axis=0)
    behind = cv2.GaussianBlur(behind, (0, 0), chance.uniform(0.1, 0.4 + text_size / 30))
    return np.asarray(page * (1 - chance.uniform(0.1, 0.33) * (1 - behind / 255)), np.uint8)
