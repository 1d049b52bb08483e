"""Signs in photographs: perspective, curves, columns, outlines and shadows."""

from dataclasses import replace

import cv2
import numpy as np

from craft_export.synth.backgrounds import Backgrounds, draw_clutter
from craft_export.synth.chance import Colour
from craft_export.synth.display_pens import dot_matrix_pen
from craft_export.synth.fonts import SHAPED_SCRIPTS
from craft_export.synth.lettering import Sheet
from craft_export.synth.materials import Materials, paint
from craft_export.synth.words import SCRIPTS
from craft_sdk.evaluation.datasets import Label
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array


def draw_scene(materials: Materials, backgrounds: Backgrounds) -> tuple[Array, list[Label]]:
    chance, size = materials.chance, materials.size
    image = backgrounds.draw(chance, size, size)
    for _ in range(chance.randint(0, 8)):
        draw_clutter(chance, image)
    taken = np.zeros((size, size), bool)
    labels: list[Label] = []
    text_sizes = sorted((chance.log_uniform(12, max(40, size / 7)) for _ in range(chance.randint(8, 20))), reverse=True)
    for text_size in text_sizes if chance.happens(0.96) else []:
        sheet, is_one_row = _letter(materials, text_size)
        if sheet.labels:
            if is_one_row and chance.happens(0.45):
                bend(sheet, chance.uniform(0.5, 3.4), chance.choice([1, 1, -1]))
            labels += _place(materials, sheet, text_size, image, taken)
    return _roughened(materials, image) if chance.happens(0.3) else image, labels


def _roughened(materials: Materials, image: Array) -> Array:
    """The grain of wood, cloth or stone, which runs through letters and ground alike."""
    chance, size = materials.chance, materials.size
    light = np.ones((size, size), np.float32)
    for coarseness in (1, 3):
        across = chance.log_uniform(1.2, 3) * coarseness
        cells = [int(size / side) + 2 for side in (across, across * chance.log_uniform(1, 25))]
        noise = chance.arrays().standard_normal(cells, np.float32) * chance.uniform(0.03, 0.15)
        light += cv2.resize(noise.T if chance.happens(0.5) else noise, (size, size))
    return cv2.multiply(image, cv2.cvtColor(light, cv2.COLOR_GRAY2RGB), dtype=cv2.CV_8U)


def _letter(materials: Materials, size: float) -> tuple[Sheet, bool]:
    chance = materials.chance
    tracking = chance.choice([0, 0, 0, -0.03, 0.05, chance.uniform(0, 0.25), chance.uniform(0, 0.6)])
    writer = materials.writer(size, everyday=0.25, capitals=0.55, tracking=tracking)
    room, edge = int(materials.size * 0.9), int(size * 0.3) + 2
    if materials.script == "latin" and size > 20 and chance.happens(0.05):
        writer = replace(writer, pen=dot_matrix_pen(materials, size))
    has_columns = SCRIPTS[materials.script].upright_columns
    if materials.script not in SHAPED_SCRIPTS and chance.happens(0.25 if has_columns else 0.04):
        sheet = Sheet(int(size * 3), room)
        text = writer.words.word(punctuation=0, numbers=0)
        text = text if materials.own_words else text.upper()
        sheet.write(replace(writer.pen, tracking=0.02), text, edge, edge + size, column=True)
        rows = 0
    else:
        rows = chance.choice([1, 1, 1, 2, 2, 3, 5 if size < 30 else 1])
        sheet, baseline = Sheet(room, min(room, int(size * (2 * rows + 2)))), edge + size
        for _ in range(rows):
            words, gap = chance.choice([1, 1, 2, 2, 3, 4]), chance.uniform(0.9, 1.6)
            writer.write_line(
                sheet, edge + chance.random() * size * (rows > 1), baseline, room - edge, words, gap, punctuation=0.06
            )
            if chance.happens(0.4):
                writer = materials.writer(size * chance.uniform(0.55, 1) + 3, everyday=0.25, capitals=0.5)
            lowest = max((label.polygon[2, 1] for label in sheet.labels), default=baseline)
            baseline = lowest + writer.pen.size * chance.uniform(0.8, 1.25)
    x, y, width, height = cv2.boundingRect(sheet.ink)
    sheet.ink = sheet.ink[: y + height + edge, : x + width + edge]
    return sheet, rows == 1


def bend(sheet: Sheet, radians: float, side: int) -> None:
    """Wrap the sheet round the top of a circle, or with a `side` of -1 round its bottom."""
    height, width = sheet.ink.shape
    radius = max(width / radians, 0.9 * height)

    def to_arc(points: Array) -> Array:
        angle, reach = (points[..., 0] - width / 2) / radius, radius - side * (points[..., 1] - height / 2)
        return np.stack([reach * np.sin(angle), -side * reach * np.cos(angle)], axis=-1)

    rim = to_arc(np.array([[x, y] for x in np.linspace(0, width, 17) for y in (0, height)]))
    low, high = np.floor(rim.min(0)), rim.max(0)
    x, y = np.meshgrid(*(np.arange(a, b, dtype=np.float32) + 0.5 for a, b in zip(low, high, strict=True)))
    columns = np.arctan2(x, -side * y) * np.float32(radius) + (width - 1) / 2
    rows = side * (np.float32(radius) - cv2.magnitude(x, y)) + (height - 1) / 2
    sheet.ink = cv2.remap(sheet.ink, columns, rows, cv2.INTER_LINEAR)
    for index, label in enumerate(sheet.labels):
        assert label.characters is not None
        boxes = (to_arc(label.characters) - low).astype(np.float32)
        outline = geometry.band_to_outline(np.concatenate([boxes[:, [0, 3]], boxes[-1:, [1, 2]]]))
        sheet.labels[index] = replace(label, polygon=outline, characters=boxes)


def _place(materials: Materials, sheet: Sheet, size: float, image: Array, taken: Array) -> list[Label]:
    chance = materials.chance
    corners = geometry.box_to_quad(np.array([0, 0, *sheet.ink.shape[::-1]], np.float32))
    angle = chance.choices([chance.gauss(0, 6), chance.uniform(-45, 45), chance.choice([-90, 90])], [75, 20, 5])[0]
    stretch, shear = chance.log_uniform(0.6, 1.25), chance.gauss(0, 0.15)
    lean = np.array([chance.gauss(0, 0.13), chance.gauss(0, 0.05)]).clip(-0.3, 0.3)
    centred = corners - corners.mean(0)
    quad = (
        centred
        / (1 + (centred / corners[2] * 2) @ lean / 1.5)[:, None]
        @ np.array([[stretch, stretch * shear], [0, 1]])
    )
    quad = geometry.transform(quad, cv2.getRotationMatrix2D((0, 0), angle, 1))
    quad -= quad.min(0)
    width, height = np.ceil(quad.max(0)).astype(int).tolist()
    if max(width, height) >= materials.size:
        return []
    for _ in range(12):
        x, y = chance.randrange(materials.size - width), chance.randrange(materials.size - height)
        if not taken[y : y + height : 4, x : x + width : 4].any():
            break
    else:
        return []
    taken[y : y + height, x : x + width] = True
    matrix = cv2.getPerspectiveTransform(corners, quad.astype(np.float32))
    _decorate(
        materials,
        cv2.warpPerspective(sheet.ink, matrix, (width, height)),
        quad,
        size,
        image[y : y + height, x : x + width],
    )
    return [label.moved(np.array([[1, 0, x], [0, 1, y], [0, 0, 1]]) @ matrix) for label in sheet.labels]


def _to_colour(values: Array) -> Colour:
    red, green, blue = values.clip(0, 255).astype(int).tolist()
    return red, green, blue


def _decorate(materials: Materials, ink: Array, board: Array, size: float, window: Array) -> None:
    chance = materials.chance
    height, width = ink.shape
    mean, spread = cv2.meanStdDev(window)
    ground = mean[:, 0]
    if chance.happens(1 if spread.mean() > 55 else 0.25):
        board_colour, outline = chance.colour(), [board.astype(np.int32)]
        cv2.fillPoly(window, outline, board_colour, cv2.LINE_AA)
        if chance.happens(0.3):
            cv2.polylines(window, outline, True, chance.colour(), max(1, int(size / 12)), cv2.LINE_AA)
        ground, spread = np.array(board_colour), spread * 0
    colour = chance.colour_against(ground, min(120, chance.uniform(30, 80) + float(spread.mean())))
    if size > 18 and chance.happens(0.25):  # faint: dark on wood, or faded
        contrast = (chance.uniform(28, 50) + spread.mean()) * (-1 if ground.mean() > chance.uniform(60, 190) else 1)
        colour = _to_colour(ground + contrast)
    stroke = np.ones((max(2, round(size * chance.uniform(0.03, 0.08))),) * 2, np.uint8)
    if size > 24 and chance.happens(0.2):
        ink = cv2.dilate(ink, stroke)
    if chance.happens(0.2):
        offset = np.column_stack([np.eye(2), (chance.points(1, 0.16)[0] - 0.08) * size])
        paint(window, cv2.blur(cv2.warpAffine(ink, offset, (width, height)), stroke.shape), chance.colour(0, 70))
    elif size > 20 and chance.happens(0.1):  # the side of a raised letter
        side, step = chance.colour_against(colour, 40), (chance.points(1, 0.05)[0] - 0.025) * size
        for depth in range(1, 5):
            paint(window, cv2.warpAffine(ink, np.column_stack([np.eye(2), depth * step]), (width, height)), side)
    elif chance.happens(0.08):  # a lit sign's glow
        paint(window, cv2.blur(cv2.dilate(ink, stroke), (3 * len(stroke),) * 2), chance.colour(90, 255))
    if size > 18 and chance.happens(0.2):
        paint(window, cv2.dilate(ink, stroke, iterations=2), chance.colour_against(colour))
        if size > 28 and chance.happens(0.35):  # hollow letters
            paint(window, cv2.dilate(ink, stroke, iterations=2), colour)
            colour = _to_colour(ground)
    if chance.happens(0.3):  # worn paint
        ink = (ink * (1 - 0.55 * chance.clouds(width, height, chance.randint(2, 30)))).astype(np.uint8)
    paint(window, ink, colour)
    if chance.happens(0.4):  # uneven light
        light = cv2.cvtColor(0.65 + 0.5 * chance.clouds(width, height, 3), cv2.COLOR_GRAY2RGB)
        window[:] = cv2.multiply(window, light, dtype=cv2.CV_8U)
