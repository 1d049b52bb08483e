"""Grounds for text, and things on them that are not text."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from craft_export.synth.chance import Chance, Colour
from craft_sdk.evaluation.datasets import Label, Sample
from craft_sdk.inputs import load_page
from craft_sdk.passes.canvas import rescale
from craft_sdk.support.arrays import Array


def _thickness(label: Label) -> float:
    return min(cv2.minAreaRect(label.polygon)[1])


class Backgrounds:
    """The user's photos, with any labelled text covered over, and made-up textures."""

    def __init__(self, photos: Sequence[Sample] = (), may_keep: Callable[[Array], bool] | None = None) -> None:
        # A photo that is mostly text would be mostly cover.
        self._photos = [photo for photo in photos if all(_thickness(label) < 60 for label in photo.labels)]
        self._kept: dict[int, Array] = {}
        self._may_keep = may_keep or (lambda _: len(self._kept) < 200)

    @property
    def count(self) -> int:
        return len(self._photos)

    def photo(self, index: int) -> Array:
        if index in self._kept:
            return self._kept[index]
        sample = self._photos[index]
        image = load_page(sample.image, sample.page).pixels
        scale = min(1, 1280 / max(image.shape))
        image = rescale(image, scale).copy()
        for label in sample.labels:
            centre, (width, height), angle = cv2.minAreaRect(label.polygon * np.float32(scale))
            room = 0.4 * min(width, height) + 6
            cover = cv2.boxPoints((centre, (width + room, height + room), angle)).astype(np.int32)
            x, y = np.clip(cover[0], 0, np.array(image.shape[1::-1]) - 1)
            cv2.fillConvexPoly(image, cover, image[y, x].tolist(), cv2.LINE_AA)
        if self._may_keep(image):
            self._kept[index] = image
        return image

    def draw(self, chance: Chance, width: int, height: int) -> Array:
        if self._photos and chance.happens(0.8):
            photo = self.photo(chance.randrange(self.count))
            share = min(photo.shape[1] / width, photo.shape[0] / height) * chance.uniform(0.5, 1)
            across, down = max(1, int(width * share)), max(1, int(height * share))
            x, y = chance.randint(0, photo.shape[1] - across), chance.randint(0, photo.shape[0] - down)
            part = cv2.resize(photo[y : y + down, x : x + across], (width, height))
            part = cv2.transpose(part) if width == height and chance.happens(0.3) else part
            return cv2.flip(part, chance.randint(-1, 1)) if chance.happens(0.75) else part
        corners = np.array([chance.colour() for _ in range(9)], np.uint8).reshape(3, 3, 3)
        image = cv2.resize(corners, (width, height))
        for _ in range(chance.randint(0, 12)):
            cv2.fillPoly(image, [chance.points(chance.randint(3, 5), width).astype(np.int32)], chance.colour())
        for _ in range(chance.randint(0, 3)):
            cells = int(chance.log_uniform(6, 250))
            grain = cv2.resize(
                chance.arrays().integers(0, 256, (cells, chance.randint(4, 2 * cells)), np.uint8), (width, height)
            )
            strength = chance.uniform(0.05, 0.5)
            image = cv2.addWeighted(image, 1, cv2.cvtColor(grain, cv2.COLOR_GRAY2RGB), strength, -128 * strength)
        return image


def draw_icon(chance: Chance, image: Array, x: float, y: float, size: float, colour: Colour) -> None:
    """A pictogram in a square whose top left corner is (x, y)."""
    corner, side = np.array([x, y]), max(2, int(size))
    stroke = chance.choice([-1, max(1, side // 10)])
    kind = chance.randrange(4)
    if kind == 0:
        cv2.circle(image, (corner + side / 2).astype(int).tolist(), side // 2, colour, -1, cv2.LINE_AA)
    elif kind == 1:
        cv2.rectangle(image, (int(x), int(y)), (int(x) + side, int(y) + side), colour, stroke)
    else:
        count = chance.choice([3, 3, 4, 6, 10, 16])
        angles = np.arange(count) * 2 * np.pi / count + chance.randrange(4) * np.pi / 2
        radii = np.where((np.arange(count) % 2 == 1) & (count > 6), 0.25, 0.5)
        points = corner + side * (0.5 + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]))
        cv2.drawContours(image, [points.astype(np.int32)], 0, colour, stroke, cv2.LINE_AA)


def draw_bar_code(chance: Chance, image: Array, box: Sequence[float], colour: Colour) -> None:
    x, top, right, bottom = map(int, box)
    while x < right:
        bar = chance.randint(1, 4)
        image[top:bottom, x : min(x + bar, right)] = colour
        x += bar + chance.randint(1, 4)


def _draw_truss(chance: Chance, image: Array, corner: Array, size: float, colour: Colour) -> None:
    steps = np.arange(chance.randint(6, 24))
    along = steps * size * chance.uniform(0.3, 1)
    rise = along * chance.uniform(-0.3, 0.3)
    chords, crossing = [0 * steps, 0 * steps + 1], [1 - steps % 2]
    heights = [steps % 2, *chance.choice([[], chords, chords, crossing, chords + crossing])]
    paths = [(corner + np.column_stack([along, rise + height * size])).astype(np.int32) for height in heights]
    cv2.polylines(image, paths, False, colour, max(1, int(size * chance.uniform(0.04, 0.18))), cv2.LINE_AA)


def _repeat_patch(chance: Chance, image: Array, x: int, y: int, height: int) -> None:
    """A row of one thing, like goods on a shelf or tiles on a wall."""
    width = max(4, int(height * chance.uniform(0.4, 1.1)))
    zoom = chance.randint(1, 4)
    top, left = chance.randrange(image.shape[0]), chance.randrange(image.shape[1])
    patch = cv2.resize(image[top : top + zoom * height, left : left + zoom * width], (width, height))
    pitch, slope = int(width * chance.uniform(1, 1.4)), chance.uniform(0, 0.25)
    for index in range(chance.randint(3, 12)):
        window = image[y + int(index * pitch * slope) :, x + index * pitch :][:height, :width]
        window[:] = patch[: window.shape[0], : window.shape[1]]


def _draw_lights(chance: Chance, image: Array, start: Array, size: float) -> None:
    """Sagging strings of glowing bulbs. Their dots resemble a dot-matrix display's."""
    lit = np.zeros_like(image)
    colours = [chance.colour(120, 330) for _ in range(chance.choice([1, 1, 4]))]
    radius, heading = max(1, round(size / 8)), chance.uniform(-np.pi, np.pi)
    for _ in range(chance.randint(1, 8)):
        count, pitch = chance.randint(8, 50), radius * chance.uniform(2.5, 6)
        headings = heading + chance.uniform(-0.3, 0.3) + np.linspace(-1, 1, count) * chance.uniform(-0.8, 0.8)
        steps = pitch * np.column_stack([np.cos(headings), np.sin(headings)])
        wobble = chance.arrays().normal(0, radius * chance.uniform(0, 1.5), (count, 2))
        for bulb in (start + np.cumsum(steps, 0) + wobble).astype(int).tolist():
            cv2.circle(lit, bulb, radius, chance.choice(colours), -1, cv2.LINE_AA)
        start = start + chance.arrays().normal(0, 8 * radius, 2)
    glow = cv2.blur(lit, (4 * radius + 1,) * 2)
    cv2.add(cv2.addWeighted(image, 1, glow, chance.uniform(0, 1.5), 0), lit, image)


def draw_clutter(chance: Chance, image: Array) -> None:
    """One of the things that detectors mistake for text: windows, trusses, shelves, bar codes, lights, leaves."""
    x, y = chance.points(1, max(image.shape) * 0.85)[0]
    size, colour, kind = chance.log_uniform(5, 45), chance.colour(), chance.randrange(9)
    if kind == 0:
        width, height, pitch = size * chance.uniform(0.2, 1), size * chance.uniform(0.6, 1.6), chance.uniform(1.2, 2)
        columns, slope = chance.randint(3, 12), chance.uniform(-0.3, 0.3)
        for row in range(chance.randint(1, 6)):
            for column in range(columns):
                left, top = int(x + column * width * pitch), int(y + row * height * pitch + slope * column * width)
                cv2.rectangle(image, (left, top), (int(left + width), int(top + height)), colour, -1)
    elif kind == 1:
        shape = chance.getrandbits(32)
        for index in range(chance.randint(1, 8)):
            draw_icon(Chance(shape), image, x + index * size * 1.3, y, size, colour)
    elif kind == 2:
        draw_bar_code(chance, image, (x, y, x + size * 5 + 30, y + size * 2 + 10), colour)
    elif kind == 3:
        path = np.cumsum(np.cumsum(chance.arrays().normal(0, size / 12, (30, 2)), 0), 0) + np.array([x, y])
        cv2.polylines(image, [path.astype(np.int32)], False, colour, chance.randint(1, 4), cv2.LINE_AA)
    elif kind == 4:
        _draw_truss(chance, image, np.array([x, y]), size + 5, colour)
    elif kind in (5, 6):
        _repeat_patch(chance, image, int(x), int(y), int(size) + 8)
    elif kind == 7:
        _draw_lights(chance, image, np.array([x, y]), size)
    else:
        for _ in range(chance.randint(10, 60)):
            centre = int(chance.gauss(x, 3 * size)), int(chance.gauss(y, 3 * size))
            axes = int(chance.uniform(1, size)), int(chance.uniform(1, size / 2))
            cv2.ellipse(image, centre, axes, chance.uniform(0, 180), 0, 360, chance.colour(), -1, cv2.LINE_AA)
