"""Pages of running text whose word gaps are hard to see: set tightly, spaced widely, or struck through."""

import numpy as np

from craft_export.synth.ageing import scanned
from craft_export.synth.backgrounds import Backgrounds
from craft_export.synth.chance import Colour
from craft_export.synth.lettering import Sheet
from craft_export.synth.markings import cross_out, press_stamp, scribble
from craft_export.synth.materials import Materials, filled, paint
from craft_sdk.evaluation.datasets import Label
from craft_sdk.support.arrays import Array


def draw_passage(materials: Materials, backgrounds: Backgrounds) -> tuple[Array, list[Label]]:
    chance = materials.chance
    top, text_size, is_spaced = chance.uniform(2, 30), chance.log_uniform(12, 36), chance.happens(0.25)
    image, labels, pigment = plain_page(materials, top, text_size, is_spaced)
    if chance.happens(0.15 if is_spaced else 0.75):
        cross_out(chance, image, labels, pigment, least_share=0.6)
    elif chance.happens(0.5):
        labels = labels + press_stamp(materials, image, labels)
    return ~image if chance.happens(0.08) else image, labels


def draw_marked(materials: Materials, backgrounds: Backgrounds) -> tuple[Array, list[Label]]:
    """Larger print, as a small picture shows it once enlarged. Much of it is under strikes, stamps or pen strokes."""
    chance = materials.chance
    marking = chance.choices(["strikes", "stamps", "pen"], [9, 8, 3])[0]
    text_size = chance.log_uniform(24, 60) if marking == "strikes" else chance.log_uniform(16, 36)
    image, labels, pigment = plain_page(materials, chance.uniform(2, 30), text_size, is_spaced=False)
    if marking == "strikes":
        cross_out(chance, image, labels, pigment, least_share=0.8)
    elif marking == "stamps":
        for _ in range(chance.randint(3, 7)):
            labels = labels + press_stamp(materials, image, labels)
    else:
        for _ in range(chance.randint(4, 10)):
            scribble(chance, image)
    return image, labels


def plain_page(materials: Materials, y: float, text_size: float, is_spaced: bool) -> tuple[Array, list[Label], Colour]:
    """Clean paragraphs from `y` down, and the colour of their ink."""
    chance, side = materials.chance, materials.size
    sheet = Sheet(side, side)
    while y < side - 2 * text_size:
        y = _paragraph(materials, sheet, y, text_size * chance.uniform(0.9, 1.2), is_spaced)
    ink = scanned(chance, sheet.ink, text_size) if chance.happens(0.15) else sheet.ink
    image = filled(side, side, chance.colour(225, 290) if chance.happens(0.3) else (255, 255, 255))
    pigment = chance.colour(-20, 60)
    paint(image, ink, pigment)
    return image, sheet.labels, pigment


def _paragraph(materials: Materials, sheet: Sheet, y: float, size: float, is_spaced: bool) -> float:
    chance = materials.chance
    tracking = chance.uniform(0.15, 1) if is_spaced else chance.choice([0, 0, 0, -0.02])
    writer = materials.writer(size, everyday=0.8, capitals=0.7 if is_spaced else 0.15, tracking=tracking)
    gap = chance.uniform(0.75, 1.2) if is_spaced else chance.uniform(0.7, 1.15)
    left, leading = chance.uniform(2, 40), size * chance.log_uniform(1, 2)
    for baseline in y + leading * np.arange(1, chance.randint(4, 10)):
        writer.write_line(sheet, left, baseline, materials.size - 2, gap=gap, numbers=0.05)
    return float(baseline + 0.4 * size)
