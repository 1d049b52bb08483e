"""Spreadsheets and statistical tables. From afar, their columns of short cells look like lines that run down."""

import cv2
import numpy as np

from craft_export.synth.ageing import scanned
from craft_export.synth.backgrounds import Backgrounds
from craft_export.synth.lettering import Sheet
from craft_export.synth.materials import Materials, filled, paint
from craft_export.synth.words import fill_in
from craft_sdk.evaluation.datasets import Label
from craft_sdk.support.arrays import Array

_SHORT_FORMS = "#", "#", "##", "##", "##", "###", "###", "###", "####", "#.#", "?", "??", "?#", "???", "-#", "##%"
_LONG_FORMS = "#####", "######", "#.##", "##.##", "-#.###", "#,###", "##:##", "-##.#", "(###)", "##/##"
_SERIAL_FORMS = "#####", "######", "########", "##########", "??######", "####-##-##", "#,###,###", "#####.##"


def draw_grid(materials: Materials, backgrounds: Backgrounds) -> tuple[Array, list[Label]]:
    chance, side = materials.chance, materials.size
    writer = materials.writer(chance.log_uniform(10, 34), everyday=0.9, capitals=0.2)
    size, sheet = writer.pen.size, Sheet(side, side)
    pitch, gap = size * chance.log_uniform(1.05, 2.6), size * chance.log_uniform(0.9, 4.5)
    tops = np.arange(chance.uniform(2, 40), side - pitch - 1, pitch)[: chance.choice([99, 99, chance.randint(4, 20)])]
    forms = chance.choices(_SHORT_FORMS * 2 + _LONG_FORMS + _SERIAL_FORMS * 3, k=chance.choice([1, 1, 2, 6]))
    if chance.happens(0.15):  # a lone digit has no neighbours to show that it is text
        forms = ["#"]
    placing, fullness, has_header = chance.choice([0, 0.5, 1]), chance.choice([1, 1, 0.8]), chance.happens(0.3)
    edges = [chance.uniform(2, 40)]
    while edges[-1] < side - 2 * size:
        form = chance.choice(forms)
        shorter = form.replace("##", "#", 1) if chance.happens(0.25) else form
        left, width = edges[-1] + gap / 2, 0.65 * size * len(form)
        for row, baseline in enumerate((tops + pitch / 2 + 0.36 * size).tolist()):
            if has_header and not row:
                writer.write_line(sheet, left, baseline, left + width + gap / 3, 1)
            elif chance.happens(fullness):
                text = materials.wording(fill_in(chance, shorter if chance.happens(0.4) else form))
                slack = max(0, width - 0.65 * size * len(text))
                sheet.write(writer.pen, text, left + placing * slack, baseline, left + width + gap / 2)
        edges.append(left + width + gap / 2)

    image, rules = filled(side, side, chance.colour(235, 300)), np.zeros((side, side), np.uint8)
    rows = [int(y) for y in (*tops, tops[-1] + pitch)]
    if chance.happens(0.25):  # every other row is shaded
        shade = chance.colour(185, 245)
        for top, bottom in zip(rows[::2], rows[1::2], strict=False):
            image[top:bottom] = shade
    if pitch > 1.3 * size and chance.happens(0.35):
        rules[rows] = 255
    if chance.happens(0.3):
        for edge in edges:
            cv2.line(rules, (round(edge), rows[0]), (round(edge), rows[-1]), 255)
    paint(image, rules, (chance.randint(0, 200),) * 3)
    paint(image, scanned(chance, sheet.ink, size) if chance.happens(0.25) else sheet.ink, chance.colour(-40, 60))
    return ~image if chance.happens(0.1) else image, sheet.labels
