"""Plots: axes with ticks and turned titles, a legend, and markers that look like letters but are not."""

import cv2
import numpy as np

from craft_export.synth.backgrounds import Backgrounds
from craft_export.synth.chance import Chance, Colour
from craft_export.synth.lettering import Sheet
from craft_export.synth.materials import Materials, Writer, filled, paint
from craft_sdk.evaluation.datasets import Label
from craft_sdk.support.arrays import Array

_MARKERS = (
    *(cv2.MARKER_CROSS, cv2.MARKER_TILTED_CROSS, cv2.MARKER_TILTED_CROSS, cv2.MARKER_STAR, cv2.MARKER_DIAMOND),
    *(cv2.MARKER_SQUARE, cv2.MARKER_TRIANGLE_UP, None, None),
)
_Box = tuple[int, int, int, int]


def draw_chart(materials: Materials, backgrounds: Backgrounds) -> tuple[Array, list[Label]]:
    chance, side = materials.chance, materials.size
    ground = chance.choice([(255, 255, 255), (255, 255, 255), chance.colour(225, 270), chance.colour(0, 45)])
    colour = chance.colour_against(ground, 130)
    image, sheet = filled(side, side, ground), Sheet(side, side)
    plots = chance.choice([1, 2]) if side >= 512 else 1
    for index in range(plots):
        writer = materials.writer(chance.log_uniform(10, min(22, side / 20)), everyday=0.85, capitals=0.1)
        size, top = writer.pen.size, index * side // plots
        frame = 6 * size, top + 3 * size, side - 3 * size, top + side // plots - 4 * size
        _draw_axes(materials, writer, image, sheet, frame, colour)
        _draw_series(materials, writer, image, sheet, frame, ground)
        _write_titles(chance, writer, sheet, frame)
    paint(image, sheet.ink, colour)
    return image, sheet.labels


def _draw_axes(materials: Materials, writer: Writer, image: Array, sheet: Sheet, frame: _Box, colour: Colour) -> None:
    chance, size = materials.chance, writer.pen.size
    left, top, right, bottom = frame
    corners = np.array([[left, top], [left, bottom], [right, bottom], [right, top]])
    cv2.polylines(image, [corners[: chance.randint(3, 4)]], False, colour)
    grid = chance.colour(150, 220) if chance.happens(0.4) else None
    for is_x, (start, stop) in ((True, (left, right)), (False, (bottom, top))):
        step, first = chance.choice([0.1, 0.25, 0.5, 1, 1, 2, 5, 10, 50]), chance.choice([0, 0, -2, -4])
        minus = chance.choice("-−") if "−" in writer.pen.font.alphabet else "-"  # noqa: RUF001
        count = max(2, int(abs(stop - start) / size / chance.uniform(*((4, 8) if is_x else (1.6, 5)))))
        for index, place in enumerate(np.linspace(start, stop, count).round().astype(int).tolist()):
            x, y = (place, bottom) if is_x else (left, place)
            if grid:
                cv2.line(image, (x, y), (x, top) if is_x else (right, y), grid)
            cv2.line(image, (x, y), (x, y + 4) if is_x else (x - 4, y), colour)
            text = materials.wording(f"{(first + index) * step:g}".replace("-", minus))
            if (ink := writer.pen.ink(text)) and ink.width < 3.5 * size:
                at = (x - ink.width / 2, y + 6 + size) if is_x else (x - 8 - ink.width, y + 0.35 * size)
                sheet.write(writer.pen, text, *at)


def _draw_series(materials: Materials, writer: Writer, image: Array, sheet: Sheet, frame: _Box, ground: Colour) -> None:
    chance, size, noise = materials.chance, writer.pen.size, materials.chance.arrays()
    left, top, right, bottom = frame
    series = [(chance.colour_against(ground), chance.choice(_MARKERS)) for _ in range(chance.randint(1, 3))]
    kind, marker_size = chance.choice(["scatter", "scatter", "line", "bars"]), chance.randint(5, 14)
    for colour, marker in series:
        count = chance.randint(15, 90) if kind == "scatter" else chance.randint(5, 25)
        along = noise.random(count) if kind == "scatter" else np.linspace(0.04, 0.96, count)
        wave = 0.5 + 0.3 * np.sin(along * chance.uniform(1, 9) + chance.uniform(0, 6))
        up = (wave + noise.normal(0, chance.uniform(0.01, 0.2), count)).clip(0.04, 0.96)
        points = np.column_stack([left + along * (right - left), bottom - up * (bottom - top)]).astype(np.int32)
        if kind == "line":
            cv2.polylines(image, [points], False, colour, chance.randint(1, 2), cv2.LINE_AA)
        for x, y in points.tolist():
            if kind == "bars":
                cv2.rectangle(image, (x - marker_size // 2, y), (x + marker_size // 2, bottom), colour, -1)
            else:
                _mark(image, x, y, colour, marker, marker_size)
    if chance.happens(0.6) and bottom - top > 7 * size:
        x, y = chance.randint(left + 8, max(left + 8, right - 11 * size)), top + 8
        cv2.rectangle(image, (x, y), (x + 10 * size, y + round((1.5 * len(series) + 0.6) * size)), ground, -1)
        for row, (colour, marker) in enumerate(series):
            baseline = y + (1.3 + 1.5 * row) * size
            _mark(image, x + size, round(baseline - 0.35 * size), colour, marker, marker_size)
            writer.write_line(sheet, x + 2.3 * size, baseline, x + 10 * size, 2)


def _mark(image: Array, x: int, y: int, colour: Colour, marker: int | None, size: int) -> None:
    if marker is None:
        cv2.circle(image, (x, y), size // 2, colour, 1 if size % 2 else -1, cv2.LINE_AA)
    else:
        cv2.drawMarker(image, (x, y), colour, marker, size, 1 + (size % 3 == 0), cv2.LINE_AA)


def _write_titles(chance: Chance, writer: Writer, sheet: Sheet, frame: _Box) -> None:
    left, top, right, bottom = frame
    size = writer.pen.size
    for baseline in (top - size, bottom + 3.2 * size):
        writer.write_line(sheet, chance.uniform(left, (left + right) / 2), baseline, right, chance.randint(1, 4))
    for x, turns in ((size // 4, 1), (right + size // 2, chance.choice([1, -1]))):
        title = Sheet(max(bottom - top, 1), round(1.6 * size))
        writer.write_line(
            title, chance.uniform(0, 0.4) * (bottom - top), 1.1 * size, bottom - top, chance.randint(1, 3)
        )
        sheet.lay(title, x, top, turns)
