"""Paper: dense print, forms, tables and receipts, clean or badly scanned."""

import string

import cv2
import numpy as np

from craft_export.synth.ageing import scanned
from craft_export.synth.backgrounds import Backgrounds, draw_bar_code, draw_icon
from craft_export.synth.display_pens import dot_matrix_pen
from craft_export.synth.lettering import Pen, Sheet
from craft_export.synth.markings import cross_out, press_stamp
from craft_export.synth.materials import Materials, Writer, filled, paint
from craft_export.synth.words import made_up_number
from craft_sdk.evaluation.datasets import Label
from craft_sdk.support.arrays import Array

_INK = (255, 255, 255)


def draw_document(materials: Materials, backgrounds: Backgrounds) -> tuple[Array, list[Label]]:
    chance, size = materials.chance, materials.size
    sheet = Sheet(size, size)
    marks = np.zeros((size, size, 3), np.uint8)  # rules and pictures: ink that is not text
    text_size = chance.log_uniform(10, 21) if chance.happens(0.85) else chance.uniform(20, 36)
    writers = [_printer(materials, text_size * share) for share in (1, chance.uniform(0.85, 1.3))]
    heading = materials.writer(
        text_size * chance.uniform(1, 2.5), everyday=0.6, capitals=0.6, tracking=chance.choice([0, chance.random()])
    )
    y = chance.uniform(2, 30)
    while y < size - 2 * text_size:
        block = chance.choices([_prose, _form, _table, _receipt, _figure, _heading], [3, 4, 3, 1, 1, 1.5])[0]
        left, right = chance.uniform(0.01, 0.15) * size, chance.uniform(0.8, 0.99) * size
        writer = heading if block is _heading else chance.choice(writers)
        y = block(materials, writer, sheet, marks, left, right, y) + text_size * chance.uniform(0.4, 2.5)
    ink = np.maximum(sheet.ink, marks[..., 0])
    paper, pigment = chance.colour(225, 290) if chance.happens(0.4) else (255, 255, 255), chance.colour(-20, 60)
    if chance.happens(0.5):
        ink, pigment = scanned(chance, ink, text_size), (chance.randint(0, 50),) * 3
    image = filled(size, size, paper)
    if chance.happens(0.15):  # stains, or the page behind showing through
        image = cv2.addWeighted(image, 0.88, cv2.blur(backgrounds.draw(chance, size, size), (5, 5)), 0.12, 0)
    paint(image, ink, pigment)
    labels = sheet.labels
    if chance.happens(0.35):
        cross_out(chance, image, labels, pigment)
    for _ in range(chance.choice([0, 0, 0, 1, 2])):
        labels = labels + press_stamp(materials, image, labels)
    return ~image if chance.happens(0.05) else image, labels


def _printer(materials: Materials, size: float) -> Writer:
    chance = materials.chance
    tracking = chance.choices([0, 0.04, -0.03, chance.uniform(0.05, 0.5)], [12, 3, 2, 2])[0]
    writer = materials.writer(size, everyday=0.75, capitals=0.3, tracking=tracking)
    if materials.script == "latin" and not materials.own_words and chance.happens(0.25):  # a typewriter, or a till
        is_dotted = size > 15 and chance.happens(0.25)
        pen = (
            dot_matrix_pen(materials, size)
            if is_dotted
            else Pen(materials.fonts.pick_monospaced(chance), writer.pen.size)
        )
        return Writer(pen, writer.words)
    return writer


def _rule(marks: Array, start: tuple[float, float], end: tuple[float, float], weight: int = 1) -> None:
    cv2.line(marks, (int(start[0]), int(start[1])), (int(end[0]), int(end[1])), _INK, weight)


def _heading(
    materials: Materials, writer: Writer, sheet: Sheet, marks: Array, left: float, right: float, y: float
) -> float:
    x, baseline = materials.chance.uniform(left, right / 2), y + writer.pen.size
    end = writer.write_line(sheet, x, baseline, right, materials.chance.randint(1, 5))
    if materials.chance.happens(0.3):
        _rule(marks, (x, baseline + 3), (end, baseline + 3), 2)
    return baseline + 0.3 * writer.pen.size


def _prose(
    materials: Materials, writer: Writer, sheet: Sheet, marks: Array, left: float, right: float, y: float
) -> float:
    chance = materials.chance
    leading, underlined = writer.pen.size * chance.log_uniform(0.98, 1.7), chance.happens(0.12)
    gap = chance.log_uniform(0.75, 1.5)
    for _ in range(chance.randint(1, 9)):
        y += leading
        end = writer.write_line(sheet, left, y, right * chance.choice([1, 1, 0.7]), gap=gap * chance.uniform(1, 1.15))
        if underlined:
            _rule(marks, (left, y + 2), (end, y + 2))
    return y + 0.3 * leading


def _form(
    materials: Materials, writer: Writer, sheet: Sheet, marks: Array, left: float, right: float, y: float
) -> float:
    chance, size = materials.chance, writer.pen.size
    answer = materials.writer(size * chance.uniform(0.95, 1.4), everyday=0.6, capitals=0.3)
    for _ in range(chance.randint(1, 5)):
        y += size * chance.uniform(1.6, 2.8)
        x = left
        while x < right - 8 * size:
            if chance.happens(0.2):
                cv2.rectangle(marks, (int(x), int(y - size * 0.8)), (int(x + size * 0.8), int(y)), _INK)
                x += 1.5 * size
            x = writer.write_line(sheet, x, y, right, chance.randint(1, 3), punctuation=0.35) + size * chance.uniform(
                0.5, 2
            )
            end = min(right, x + size * chance.uniform(4, 22))
            if chance.happens(0.7):
                answer.write_line(sheet, x + size / 2, y - chance.randint(0, 3), end, chance.randint(1, 4), numbers=0.4)
            if chance.happens(0.6):
                _rule(marks, (x, y + 2), (end, y + 2), chance.choice([1, 1, 2]))
            elif chance.happens(0.4):
                pitch = chance.randint(4, 9)
                for dot in range(int(x), int(end), pitch):
                    _rule(marks, (dot, y + 2), (dot + pitch // 3, y + 2))
            x = end + size
    return y + 0.4 * size


def _table(
    materials: Materials, writer: Writer, sheet: Sheet, marks: Array, left: float, right: float, y: float
) -> float:
    chance, size = materials.chance, writer.pen.size
    digits_only = chance.happens(0.35)
    edges, contents = [left], []
    while edges[-1] < right - 4 * size:
        contents.append("digit" if digits_only else chance.choice(["digit", "number", "number", "words"]))
        edges.append(min(right, edges[-1] + size * chance.uniform(*((1.7, 5) if contents[-1] == "digit" else (4, 12)))))
    top, pitch, weight = y, size * chance.uniform(1.35, 2.6), chance.choice([1, 1, 2])
    has_rows, has_columns, placing = chance.happens(0.75), chance.happens(0.7), chance.random()
    for _ in range(chance.randint(2, 9)):
        if has_rows:
            _rule(marks, (left, y), (edges[-1], y), weight)
        baseline = y + pitch / 2 + 0.36 * size
        for start, stop, content in zip(edges, edges[1:], contents, strict=False):
            if content == "words" or materials.own_words:
                writer.write_line(sheet, start + 0.4 * size, baseline, stop - 0.4 * size, 3)
            elif chance.happens(0.85):
                text = chance.choice(string.digits * 4 + "11XxABY") if content == "digit" else made_up_number(chance)
                slack = max(0, stop - start - size * (0.8 + 0.62 * len(text)))
                sheet.write(writer.pen, text, start + 0.4 * size + placing * slack, baseline, stop - 0.3 * size)
        y += pitch
    _rule(marks, (left, y), (edges[-1], y), weight)
    for edge in edges if has_columns else []:
        _rule(marks, (edge, top), (edge, y), weight)
    return y


def _receipt(
    materials: Materials, writer: Writer, sheet: Sheet, marks: Array, left: float, right: float, y: float
) -> float:
    size = writer.pen.size
    for _ in range(materials.chance.randint(2, 7)):
        y += 1.25 * size
        writer.write_line(sheet, left, y, right - 8 * size, materials.chance.randint(1, 4), numbers=0.25)
        writer.write_line(sheet, right - 6 * size, y, right, 1, numbers=1)
    y += size
    for dash in range(int(left), int(right), int(0.7 * size)):
        _rule(marks, (dash, y), (dash + 0.4 * size, y))
    return y


def _figure(
    materials: Materials, writer: Writer, sheet: Sheet, marks: Array, left: float, right: float, y: float
) -> float:
    """A bar code, a logo, a drawing or a halftone, beside a stamped number that runs up or down the page."""
    chance = materials.chance
    height, x = chance.uniform(50, 130), chance.uniform(left, right / 2)
    kind = chance.randrange(4)
    if kind == 0:
        draw_bar_code(chance, marks, (x, y, x + 1.5 * height, y + height / 2), _INK)
    elif kind == 1:
        draw_icon(chance, marks, x, y, height * chance.uniform(0.1, 1), _INK)
    elif kind == 2:
        drawing = chance.points(8, height) * [2, 1] + [x, y]
        cv2.polylines(marks, [drawing.astype(np.int32)], True, _INK, 1, cv2.LINE_AA)
    else:
        cell = chance.randint(1, 5)
        window = marks[int(y) : int(y + height), int(x) : int(x + height)]
        dots = chance.arrays().random((int(height) // cell + 2,) * 2) < chance.uniform(0.1, 0.6)
        window[dots.repeat(cell, 0).repeat(cell, 1)[: window.shape[0], : window.shape[1]]] = _INK
    turned = Sheet(int(height), 2 * writer.pen.size)
    writer.write_line(turned, 2, 1.3 * writer.pen.size, height, 1, numbers=0.8)
    if right - len(turned.ink) > right / 2 + 2 * height:
        sheet.lay(turned, int(right) - len(turned.ink), int(y), chance.choice([1, -1]))
    return y + height
