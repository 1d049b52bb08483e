"""Pages of running text whose word gaps are hard to see: set tightly, spaced widely, or struck through."""

import numpy as np

from craft_export.synth.ageing import scanned
from craft_export.synth.backgrounds import Backgrounds
from craft_export.synth.lettering import Sheet
from craft_export.synth.markings import cross_out, press_stamp
from craft_export.synth.materials import Materials, filled, paint
from craft_sdk.evaluation.datasets import Label
from craft_sdk.support.arrays import Array


def draw_passage(materials: Materials, backgrounds: Backgrounds) -> tuple[Array, list[Label]]:
    chance, side = materials.chance, materials.size
    sheet, y = Sheet(side, side), chance.uniform(2, 30)
    text_size, is_spaced = chance.log_uniform(12, 36), chance.happens(0.25)
    while y < side - 2 * text_size:
        y = _paragraph(materials, sheet, y, text_size * chance.uniform(0.9, 1.2), is_spaced)
    ink = scanned(chance, sheet.ink, text_size) if chance.happens(0.15) else sheet.ink
    image = filled(side, side, chance.colour(225, 290) if chance.happens(0.3) else (255, 255, 255))
    pigment, labels = chance.colour(-20, 60), sheet.labels
    paint(image, ink, pigment)
    if chance.happens(0.15 if is_spaced else 0.75):
        cross_out(chance, image, labels, pigment, least_share=0.6)
    elif chance.happens(0.5):
        labels = labels + press_stamp(materials, image, labels)
    return ~image if chance.happens(0.08) else image, labels


def _paragraph(materials: Materials, sheet: Sheet, y: float, size: float, is_spaced: bool) -> float:
    chance = materials.chance
    tracking = chance.uniform(0.15, 1) if is_spaced else chance.choice([0, 0, 0, -0.02])
    writer = materials.writer(size, everyday=0.8, capitals=0.7 if is_spaced else 0.15, tracking=tracking)
    gap = chance.uniform(0.75, 1.2) if is_spaced else chance.uniform(0.7, 1.15)
    left, leading = chance.uniform(2, 40), size * chance.log_uniform(1, 2)
    for baseline in y + leading * np.arange(1, chance.randint(4, 10)):
        writer.write_line(sheet, left, baseline, materials.size - 2, gap=gap, numbers=0.05)
    return float(baseline + 0.4 * size)
