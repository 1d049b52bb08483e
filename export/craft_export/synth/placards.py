"""A few large words on a plain ground: meters, printed codes, posters and slides."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from craft_export.synth.backgrounds import Backgrounds, draw_icon
from craft_export.synth.chance import Colour
from craft_export.synth.display_pens import dot_matrix_pen, segment_pen
from craft_export.synth.lettering import Sheet
from craft_export.synth.materials import Materials, Writer, filled, paint
from craft_export.synth.words import Vocabulary
from craft_sdk.evaluation.datasets import Label
from craft_sdk.support.arrays import Array

_READINGS = "#", "##", "###", "####", "#####", "##.#", "###.#", "#.##", "##.##", "##:##", "-##.#", "-#", "##.#C", "E#"

_Block = Callable[[Materials, Sheet, float, float], tuple[float, Colour, Colour]]
"""Writes from an x and a y, and returns its type size, its colour and the colour of its ground."""


def draw_display(materials: Materials, backgrounds: Backgrounds) -> tuple[Array, list[Label]]:
    return _stack(materials, backgrounds, [_dotted] if materials.own_words else [_dotted, _dotted, _meter])


def draw_poster(materials: Materials, backgrounds: Backgrounds) -> tuple[Array, list[Label]]:
    return _stack(materials, backgrounds, [_headline])


def draw_banner(materials: Materials, backgrounds: Backgrounds) -> tuple[Array, list[Label]]:
    """Very large words. Most are CJK, whose characters fall into separate strokes when seen from close by."""
    script = materials.chance.choice(["chinese", "chinese", "japanese", "korean", "latin", materials.script])
    return _stack(
        replace(materials, script=script) if materials.fonts.can_write(script) else materials, backgrounds, [_large]
    )


def _stack(materials: Materials, backgrounds: Backgrounds, blocks: list[_Block]) -> tuple[Array, list[Label]]:
    chance, side = materials.chance, materials.size
    image = backgrounds.draw(chance, side, side) if chance.happens(0.35) else filled(side, side, chance.colour(0, 300))
    labels: list[Label] = []
    y = chance.uniform(5, 40)
    for _ in range(12):
        sheet = Sheet(side, side)
        size, colour, ground = chance.choice(blocks)(materials, sheet, chance.uniform(0.02, 0.3) * side, y)
        if not sheet.labels:
            continue
        x, top, width, height = cv2.boundingRect(sheet.ink)
        rim = round(size * chance.uniform(0.15, 0.5))
        left, right = (0, side) if chance.happens(0.6) else (x - rim, x + width + rim)
        cv2.rectangle(image, (left, max(round(y), top - rim)), (right, top + height + rim), ground, -1)
        if chance.happens(0.15):  # a lit display's glow, or ink that has spread
            paint(image, cv2.blur(sheet.ink, (max(3, round(size / 8)),) * 2), colour)
        paint(image, sheet.ink, colour)
        if x + width + 2.2 * size < side and chance.happens(0.3):
            draw_icon(chance, image, x + width + size, top, size * chance.uniform(0.4, 1), chance.colour())
        labels += sheet.labels
        y = top + height + rim
    return image, labels


def _colours(materials: Materials) -> tuple[Colour, Colour]:
    chance = materials.chance
    ground = chance.choice([chance.colour(0, 40), chance.colour(), chance.colour(120, 230), (255, 255, 255)])
    return chance.colour_against(ground, chance.uniform(55, 120)), ground


def _meter(materials: Materials, sheet: Sheet, x: float, y: float) -> tuple[float, Colour, Colour]:
    chance = materials.chance
    pen = segment_pen(materials, chance.log_uniform(20, 130))
    for _ in range(chance.randint(1, 3)):
        reading = "".join(str(chance.randrange(10)) if mark == "#" else mark for mark in chance.choice(_READINGS))
        x += sheet.write(pen, reading, x, y + 1.2 * pen.size) + pen.size * chance.uniform(1.3, 2.5)
    return pen.size, *_colours(materials)


def _dotted(materials: Materials, sheet: Sheet, x: float, y: float) -> tuple[float, Colour, Colour]:
    chance = materials.chance
    pen = dot_matrix_pen(materials, chance.log_uniform(18, 100))
    words = Vocabulary(chance, "latin", chance.choice(["upper", "upper", "title"]), materials.own_words)
    _write_rows(materials, Writer(pen, words), sheet, x, y, numbers=0.5)
    return pen.size, *_colours(materials)


def _headline(materials: Materials, sheet: Sheet, x: float, y: float) -> tuple[float, Colour, Colour]:
    chance = materials.chance
    tracking = chance.choice([0, 0, 0, -0.04, chance.uniform(0, 0.4), chance.uniform(0.3, 1.1)])
    size = chance.log_uniform(14, 60 if tracking > 0.3 else 170)
    writer = materials.writer(size, everyday=0.55, capitals=0.6, tracking=tracking)
    if size > 50 and not materials.own_words and chance.happens(0.3):  # an initial, or a house number
        sheet.write(writer.pen, writer.words.word(0, 0.3)[: chance.randint(1, 3)].upper(), x, y + 1.2 * size)
    else:
        _write_rows(materials, writer, sheet, x, y, numbers=0.1)
    return size, *_colours(materials)


def _large(materials: Materials, sheet: Sheet, x: float, y: float) -> tuple[float, Colour, Colour]:
    chance = materials.chance
    size = chance.log_uniform(30, 200)
    writer = materials.writer(size, everyday=0.6, capitals=0.6, tracking=chance.choice([0, 0, chance.uniform(0, 0.2)]))
    for baseline in y + 1.1 * size + size * chance.uniform(1.15, 1.6) * np.arange(chance.randint(1, 4)):
        text = writer.words.word(punctuation=0)
        sheet.write(writer.pen, text if materials.own_words else text[: int((materials.size - x) / size)], x, baseline)
    return size, *_colours(materials)


def _write_rows(materials: Materials, writer: Writer, sheet: Sheet, x: float, y: float, numbers: float) -> None:
    chance, size = materials.chance, writer.pen.size
    leading, gap = size * chance.uniform(1.05, 1.7), chance.uniform(0.9, 1.3)
    for baseline in y + 1.2 * size + leading * np.arange(chance.randint(1, 3)):
        writer.write_line(sheet, x, baseline, materials.size - 4, chance.randint(1, 5), gap, numbers=numbers)
