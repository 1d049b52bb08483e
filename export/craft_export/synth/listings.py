"""Rows in which a point is easy to misjudge: amounts that fill their cells, and entries joined by dots."""

import cv2
import numpy as np

from craft_export.synth.backgrounds import Backgrounds
from craft_export.synth.lettering import Sheet, stamp
from craft_export.synth.materials import Materials, Writer, filled, paint
from craft_export.synth.words import fill_in
from craft_sdk.evaluation.datasets import Label
from craft_sdk.support.arrays import Array

_AMOUNTS = "###.##", "####.##", "#####.##", "#,###.##", "###,##", "-###.##", "##.####", "##.##.####", "##:##", "#####"


def draw_listing(materials: Materials, backgrounds: Backgrounds) -> tuple[Array, list[Label]]:
    chance, side = materials.chance, materials.size
    sheet, marks, y = Sheet(side, side), np.zeros((side, side), np.uint8), chance.uniform(2, 30)
    while y < side - 40:
        writer = materials.writer(chance.log_uniform(12, 40), everyday=0.85, capitals=0.2)
        block = chance.choice([_cells, _contents])
        y = block(materials, writer, sheet, marks, y) + writer.pen.size * chance.uniform(0.3, 1.5)
    image, pigment = filled(side, side, chance.colour(235, 300)), chance.colour(-40, 60)
    paint(image, np.maximum(sheet.ink, marks), pigment)
    return ~image if chance.happens(0.08) else image, sheet.labels


def _cells(materials: Materials, writer: Writer, sheet: Sheet, marks: Array, y: float) -> float:
    """The rules leave less room between two amounts than a point leaves inside one."""
    chance, size = materials.chance, writer.pen.size
    pitch, padding = size * chance.uniform(1.1, 1.6), size * chance.uniform(0.1, 0.4)
    tops, left = y + pitch * np.arange(chance.randint(3, 10)), chance.uniform(2, 30)
    shade, weight = chance.choice([255, 255, chance.randint(90, 255)]), 1 + (size > 22)
    while left < materials.size:
        form = chance.choice(_AMOUNTS)
        texts = [materials.wording(fill_in(chance, form)) for _ in tops]
        width = max((ink.width for text in texts if (ink := writer.pen.ink(text))), default=size)
        right = left + width + 2 * padding + weight
        for top, text in zip(tops.tolist(), texts, strict=True):
            if sheet.write(writer.pen, text, left + padding + weight / 2, top + pitch / 2 + 0.36 * size):
                cv2.rectangle(marks, (round(left), round(top)), (round(right), round(top + pitch)), shade, weight)
        left = right
    return float(tops[-1] + pitch)


def _contents(materials: Materials, writer: Writer, sheet: Sheet, marks: Array, y: float) -> float:
    """A table of contents, or a menu. Its leaders are not words."""
    chance, size = materials.chance, writer.pen.size
    dot, advance = writer.pen.glyph(".")
    pitch = max(advance, 2) * chance.choice([1, 1, 1.3, 2, 2.7])
    left, right, leading = chance.uniform(2, 40), materials.size - size * chance.uniform(3, 5), chance.uniform(1.2, 1.9)
    for _ in range(chance.randint(3, 9)):
        y += leading * size
        if y + size > materials.size:
            break
        end = writer.write_line(sheet, left, y, 0.6 * right, chance.randint(1, 3), punctuation=0)
        for x in np.arange(end + size * chance.uniform(0.25, 0.5), right - 0.5 * size, pitch):
            stamp(marks, dot.mask, round(x), max(0, round(y) + dot.top))
        sheet.write(writer.pen, materials.wording(fill_in(chance, chance.choice(["#", "##", "###", "#.##"]))), right, y)
    return y + 0.3 * size
