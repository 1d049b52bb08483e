"""What people add to a printed page: strikes, highlights, pen strokes and rubber stamps."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from craft_export.synth.backgrounds import draw_icon
from craft_export.synth.chance import Chance, Colour
from craft_export.synth.lettering import Sheet
from craft_export.synth.materials import Materials, paint
from craft_export.synth.scenes import bend
from craft_sdk.evaluation.datasets import Label
from craft_sdk.support.arrays import Array

_STAMP_INKS = (200, 30, 40), (40, 50, 170), (90, 40, 150), (60, 60, 60), (20, 110, 70)


def cross_out(
    chance: Chance, image: Array, labels: Sequence[Label], pigment: Colour, least_share: float = 0.15
) -> None:
    """Strike, underline or highlight runs of words. The lines run on through the spaces."""
    lines, highlights = np.zeros((2, *image.shape[:2]), np.uint8)
    share, start = chance.uniform(least_share, 1), 0
    while start < len(labels):
        first = labels[start].polygon
        height, stop = first[3, 1] - first[0, 1], start + 1
        limit = min(len(labels), start + chance.choice([1, 3, 20, 20]))
        while stop < limit and abs(labels[stop].polygon[0] - labels[stop - 1].polygon[1]).max() < 2 * height:
            stop += 1
        last, start = labels[stop - 1].polygon, stop
        if height <= 0 or not chance.happens(share):
            continue
        kind = chance.choices(["strike", "double", "under", "highlight"], [6, 2, 1.5, 1])[0]
        middle, tilt = first[:, 1].mean(), chance.choice([0, 0, chance.uniform(-0.2, 0.2)]) * height
        weight = round(height) if kind == "highlight" else round(height * chance.log_uniform(0.03, 0.14))
        level, apart = chance.uniform(-0.08, 0.14), chance.uniform(0.07, 0.14)
        for offset in {"double": (level - apart, level + apart), "under": (0.36,)}.get(kind, (level,)):
            y = middle + offset * height
            ends = (round(first[0, 0]), round(y - tilt)), (round(last[1, 0]), round(y + tilt))
            cv2.line(highlights if kind == "highlight" else lines, *ends, 255, max(1, weight), cv2.LINE_8)
    marked = cv2.multiply(image, (*chance.choice([(1, 1, 0.4), (0.6, 1, 0.6), (1, 0.7, 0.85)]), 0))
    paint(image, highlights, marked)
    paint(image, lines, chance.choice([pigment, pigment, *_STAMP_INKS[:2]]))


def scribble(chance: Chance, image: Array) -> None:
    """One long stroke of a pen: a flourish, a ring round some words, or a slash across them."""
    side, times = len(image), np.linspace(0, chance.log_uniform(2, 30), 300)
    path = times * chance.uniform(0, 25) * np.exp(1j * chance.gauss(0, 0.4))
    for _ in range(2):
        x, y = (chance.uniform(5, 60) * np.sin(chance.uniform(0.5, 2.5) * times + chance.uniform(0, 7)) for _ in "xy")
        path += x + 1j * y
    points = np.column_stack([path.real, path.imag])
    points += chance.points(1, side)[0] - points.mean(0)
    stroke = np.zeros(image.shape[:2], np.uint8)
    cv2.polylines(stroke, [points.round().astype(np.int32)], False, 255, chance.randint(1, 3), cv2.LINE_AA)
    paint(image, stroke, chance.choice([(15, 15, 20), (20, 30, 130), *_STAMP_INKS[:2]]))


def press_stamp(materials: Materials, image: Array, printed: Sequence[Label]) -> list[Label]:
    """A round or square stamp, and its words. Those that cross the print cannot be told from it, and are not taught."""
    chance, side = materials.chance, materials.size
    face = _round_face(materials) if chance.happens(0.5) else _square_face(materials)
    angle = chance.choice([chance.uniform(-30, 30), chance.uniform(-30, 30), chance.uniform(-180, 180)])
    middle = np.array(face.ink.shape[::-1]) / 2
    matrix = cv2.getRotationMatrix2D(middle.tolist(), angle, 1)
    matrix[:, 2] += (0.2 + chance.points(1, 0.6)[0]) * side - middle
    wear = chance.uniform(0.6, 1) - chance.uniform(0, 0.35) * chance.clouds(side, side, chance.randint(5, 120))
    pressed = image.copy()
    paint(pressed, (cv2.warpAffine(face.ink, matrix, (side, side)) * wear).astype(np.uint8), chance.choice(_STAMP_INKS))
    np.minimum(image, pressed, out=image)
    taken = np.zeros((side, side), np.uint8)
    for label in printed:
        cv2.fillPoly(taken, [label.polygon.astype(np.int32)], 1)
    labels = []
    for label in (label.moved(matrix) for label in face.labels):
        own = cv2.fillPoly(np.zeros_like(taken), [label.polygon.astype(np.int32)], 1)
        is_cut = label.polygon.min() < 0 or label.polygon.max() > side
        labels.append(replace(label, ignore=True) if is_cut or taken[own > 0].any() else label)
    return labels


def _square_face(materials: Materials) -> Sheet:
    chance = materials.chance
    writer = materials.writer(chance.log_uniform(16, 55), everyday=0.6, capitals=0.9, tracking=chance.uniform(0, 0.15))
    size = writer.pen.size
    face, rows = Sheet(9 * size, 5 * size), chance.randint(1, 2)
    ends = [writer.write_line(face, 0.6 * size, (1.5 + 1.3 * row) * size, 8.4 * size, 2) for row in range(rows)]
    corner = round(max(ends) + 0.5 * size), round((0.8 + 1.3 * rows) * size)
    if chance.happens(0.75):
        cv2.rectangle(face.ink, (3, 3), corner, 255, chance.randint(1, 4))
    face.ink = face.ink[: corner[1] + 4, : corner[0] + 4]
    return face


def _round_face(materials: Materials) -> Sheet:
    chance = materials.chance
    radius = chance.randint(50, 115)
    writer = materials.writer(
        radius * chance.uniform(0.17, 0.26), everyday=0.7, capitals=0.9, tracking=chance.uniform(0, 0.3)
    )
    size, middle = writer.pen.size, radius + 4
    face, rim = Sheet(2 * middle, 2 * middle), Sheet(4 * radius, round(1.4 * size))
    reach = radius - 0.9 * size
    if (end := writer.write_line(rim, 2, 1.05 * size, rim.ink.shape[1])) > 3 * size:
        rim.ink = rim.ink[:, : round(end) + 2]
        bend(rim, rim.ink.shape[1] / reach, 1)
        face.lay(rim, middle - rim.ink.shape[1] // 2, round(middle - reach - 0.7 * size))
    for ring in (radius, round(radius - 1.8 * size))[: chance.randint(1, 2)]:
        cv2.circle(face.ink, (middle, middle), ring, 255, chance.randint(1, 4), cv2.LINE_AA)
    if chance.happens(0.7):
        draw_icon(chance, face.ink, middle - radius / 4, middle - radius / 4, radius / 2, (255, 255, 255))
    return face
