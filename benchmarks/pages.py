"""Test pages with known words, drawn by Pillow alone and with real prose, unlike the training synthesiser's."""

import pydoc_data.topics
import random
import re

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from craft_sdk.evaluation.datasets import Label
from craft_sdk.support.arrays import Array
from craft_sdk.support.geometry import box_to_quad

WORDS = re.findall(r"\b[A-Za-z]{2,12}\b", pydoc_data.topics.topics["execmodel"])
Page = tuple[Array, list[Label]]


class Paper:
    def __init__(self, width: int, height: int, size: int, font: str = "", dark: bool = False) -> None:
        self.image = Image.new("RGB", (width, height), "#1e2127" if dark else "white")
        self.draw, self.size, self.ink = ImageDraw.Draw(self.image), size, "#d7dae0" if dark else "black"
        self.font = ImageFont.truetype(font, size) if font else ImageFont.load_default(size)
        self.labels: list[Label] = []

    def write(self, x: float, y: float, text: str) -> float:
        """Returns the word's width. Its label has the margin that people leave."""
        self.draw.text((x, y), text, self.ink, self.font)
        left, top, right, bottom = self.draw.textbbox((x, y), text, self.font)
        margin = 0.12 * self.size + 0.5
        top = min(top, bottom - 0.7 * self.size)
        box = np.array([left - margin / 2, top - margin, right + margin / 2, bottom + margin], np.float32)
        self.labels.append(Label(box_to_quad(box), text))
        return float(self.font.getlength(text))

    def prose(
        self, left: float, top: float, right: float, bottom: float, words: list[str] = WORDS, seed: int = 0
    ) -> None:
        chance = random.Random(seed)
        for y in np.arange(top, bottom - 1.5 * self.size, 1.5 * self.size):
            x = left
            while x + self.font.getlength(word := chance.choice(words)) < right:
                x += self.write(x, y, word) + 0.35 * self.size

    def page(self) -> Page:
        return np.asarray(self.image), self.labels


def prose(width: int, height: int, size: int, seed: int = 0, words: list[str] = WORDS, **style: str | bool) -> Page:
    paper = Paper(width, height, size, **style)
    paper.prose(size, size, width - size, height, words, seed)
    return paper.page()


def drawing(width: int, height: int, size: int, seed: int = 0) -> Page:
    """Lines and circles, with a few small labels."""
    paper, chance = Paper(width, height, size), random.Random(seed)
    for _ in range(6):
        x, y, radius = chance.randrange(width), chance.randrange(height), chance.randrange(20, 200)
        paper.draw.line([(x, 0), (x, y), (chance.randrange(width), y)], "black", 2)
        paper.draw.ellipse([x - radius, y - radius, x + radius, y + radius], outline="black")
    for y in range(60, height - 60, height // 4):
        x = chance.randrange(20, width - 12 * size)
        paper.draw.rectangle([x - 8, y - 6, x + 9 * size, y + size + 10], "white")
        paper.write(x, y, chance.choice(WORDS).upper())
    return paper.page()


def digit_table(size: int, font: str = "", seed: int = 0) -> Page:
    paper, chance, cell = Paper(900, 700, size, font), random.Random(seed), int(2.6 * size)
    for x in range(20, 880 - cell, cell):
        for y in range(20, 680 - cell, cell):
            paper.draw.rectangle([x, y, x + cell, y + cell], outline="black")
            if chance.random() < 0.7:
                paper.write(x + size, y + 0.7 * size, chance.choice("0123456789"))
    return paper.page()


def number_grid(size: int, digits: int, leading: float, font: str = "") -> Page:
    """Columns of numbers with no rules. `leading` is from one row to the next, over the type size."""
    paper, chance = Paper(800, 500, size, font), random.Random(digits)
    for y in range(20, 470, int(size * leading)):
        for x in range(20, 700, size * max(4, digits + 1)):
            paper.write(x, y, str(chance.randrange(10 ** (digits - 1), 10**digits)))
    return paper.page()


def close_crop(size: int, font: str = "", seed: int = 0) -> Page:
    """A sign or a button: one short word, with up to half of its type size round it."""
    paper, chance = Paper(7 * size, 3 * size, size, font, dark=seed % 2 == 1), random.Random(seed)
    paper.write(size, size, chance.choice(["B", "G", "K", "4", "27", "Go", "A3", "SALE", "Open", "EXIT", "Menu"]))
    image, (label,) = paper.page()
    left, top = (round(edge - chance.uniform(0, 0.4) * size) for edge in label.polygon[0])
    right, bottom = (round(edge + chance.uniform(0, 0.4) * size) for edge in label.polygon[2])
    return image[top:bottom, left:right], [label.moved(np.array([[1, 0, -left], [0, 1, -top]]))]


def turning(shape: tuple[int, ...], turns: int) -> Array:
    """The matrix that turns an image of this shape clockwise by quarters."""
    matrix, size = np.eye(3), shape[:2]
    for _ in range(turns):
        matrix, size = np.array([[0, -1, size[0]], [1, 0, 0], [0, 0, 1]]) @ matrix, size[::-1]
    return matrix[:2]


def assemble(parts: list[Page], columns: int) -> Page:
    """Equal parts side by side, as one large page."""
    height, width = parts[0][0].shape[:2]
    rows = [
        np.hstack([image for image, _ in parts[start : start + columns]]) for start in range(0, len(parts), columns)
    ]
    labels = [
        label.moved(np.array([[1, 0, index % columns * width], [0, 1, index // columns * height]]))
        for index, (_, own) in enumerate(parts)
        for label in own
    ]
    return np.vstack(rows), labels
