"""Terminals and code editors: text on a grid, in several colours."""

import string
from collections.abc import Iterator

import cv2

from craft_export.synth.backgrounds import Backgrounds
from craft_export.synth.chance import Chance
from craft_export.synth.lettering import Pen, Sheet
from craft_export.synth.materials import Materials, filled, paint
from craft_export.synth.words import made_up_code, made_up_number, made_up_word
from craft_sdk.evaluation.datasets import Label
from craft_sdk.support.arrays import Array

_Row = list[tuple[int, str]]
"""Each token, and the column that it starts in."""


def draw_terminal(materials: Materials, backgrounds: Backgrounds) -> tuple[Array, list[Label]]:
    chance, side = materials.chance, materials.size
    pen = Pen(materials.fonts.pick_monospaced(chance), round(chance.log_uniform(11, 24)))
    ground = chance.choice([chance.colour(0, 45), chance.colour(0, 45), (0, 0, 0), chance.colour(235, 290)])
    image, sheets = filled(side, side, ground), [Sheet(side, side) for _ in range(chance.randint(1, 4))]
    cell, leading = pen.glyph("0")[1], pen.size * chance.uniform(1.08, 1.55)
    left, baseline = chance.uniform(3, 20), leading + 3
    while baseline < side:
        for row in chance.choice([_listing, _code])(chance):
            if chance.happens(0.04):  # a selected line
                top = round(baseline - 0.8 * leading)
                image[max(top, 0) : top + round(leading)] = [shade + (25 if shade < 128 else -25) for shade in ground]
            end = 0
            for column, token in row:
                text, column = materials.wording(token), max(column, end)
                x = left + column * cell + pen.glyph(text[0])[0].left
                chance.choice([sheets[0], *sheets]).write(pen, text, x, baseline)
                end = column + len(text) + 1
            if chance.happens(0.04):  # the cursor
                x, y = round(left + end * cell), round(baseline + 0.2 * pen.size)
                cv2.rectangle(image, (x, y - pen.size), (x + round(cell), y), chance.colour_against(ground), -1)
            baseline += leading
    for sheet in sheets:
        paint(image, sheet.ink, chance.colour_against(ground, chance.uniform(65, 120)))
    return image, [label for sheet in sheets for label in sheet.labels]


def _listing(chance: Chance) -> Iterator[_Row]:
    """Columns, as a program lists files or processes."""
    kinds = chance.choices(["flags", "digit", "number", "word", "code"], [1, 3, 3, 3, 1], k=chance.randint(4, 10))
    table = [[_cell(chance, kind) for kind in kinds] for _ in range(chance.randint(2, 12))]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    gap = chance.choice([1, 1, 2])
    for tokens in table:
        row, start = [], 0
        for token, kind, width in zip(tokens, kinds, widths, strict=True):
            row.append((start + (width - len(token)) * (kind in ("digit", "number")), token))
            start += width + gap
        yield row


def _cell(chance: Chance, kind: str) -> str:
    if kind == "flags":
        return "".join(chance.choice([flag, "-"]) for flag in "drwxrwxrwx")
    if kind == "digit":
        return chance.choice(string.digits * 2 + "1111SR?-")
    if kind == "number":
        return made_up_number(chance)
    return made_up_word(chance, "latin") if kind == "word" else made_up_code(chance)


def _code(chance: Chance) -> Iterator[_Row]:
    first_line, indent = chance.choice([0, 1, chance.randrange(200)]), 0
    for line in range(chance.randint(2, 12)):
        indent = max(0, min(16, indent + chance.choice([-4, -2, 0, 0, 2, 4])))
        number = [(0, str(first_line + line))] if first_line else []
        yield number + [(indent + 5 * len(number), made_up_code(chance)) for _ in range(chance.randint(0, 8))]
