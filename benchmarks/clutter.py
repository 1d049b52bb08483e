"""Print among marks that are not text. The pages are real, and the marks are drawn on them here."""

import random

import cv2
import numpy as np
import pages
from built_in import LATIN_FONTS, pdf_examples, score
from common import run_parts, verdict
from PIL import Image

from craft_sdk.support.arrays import Array


def clean(page: Array) -> Array:
    return page


def halftoned(page: Array) -> Array:
    dots = np.full_like(page, 255)
    dots[::3, ::3] = 0
    return np.minimum(page, dots)


def dithered(page: Array) -> Array:
    return np.asarray(Image.fromarray(page // 5 * 4).convert("1").convert("RGB"))


def speckled(page: Array) -> Array:
    draws = np.random.default_rng(0).random((*page.shape[:2], 1))
    return np.where(draws < 0.03, 0, np.where(draws > 0.97, 255, page))


def showing_through(page: Array) -> Array:
    return np.minimum(page, 255 - (255 - np.roll(page[:, ::-1], 11, axis=0)) // 4)


def scribbled(page: Array) -> Array:
    page, turns = page.copy(), np.linspace(0, 100, 2000)
    for y in range(200, len(page), 250):
        loops = np.column_stack([200 + 8 * turns + 25 * np.sin(2 * turns), y + 35 * np.cos(2.3 * turns)])
        cv2.polylines(page, [loops.astype(np.int32)], False, (20, 20, 140), 2)
    return page


def contents(size: int, font: str) -> pages.Page:
    paper, chance = pages.Paper(800, 500, size, font), random.Random(size)
    for y in range(15, 470, int(1.5 * size)):
        x = 25 + paper.write(20, y, chance.choice(pages.WORDS))
        paper.draw.text((x, y), "." * int((720 - x) / paper.font.getlength(".")), "black", paper.font)
        paper.write(728, y, str(chance.randint(10, 400)))
    return paper.page()


def tight_cells(size: int, font: str) -> pages.Page:
    paper, chance, pitch = pages.Paper(800, 500, size, font), random.Random(size), round(1.25 * size)
    width = round(paper.font.getlength("0000.00") + 0.3 * size)
    for y in range(15, 470, pitch):
        for x in range(20, 780 - width, width):
            paper.draw.rectangle([x, y, x + width, y + pitch], outline="black")
            paper.write(x + 0.15 * size, y, f"{chance.uniform(1000, 9999):.2f}")
    return paper.page()


def spoiled_pages() -> None:
    examples = pdf_examples(every=11)
    for spoil in (clean, halftoned, dithered, speckled, showing_through, scribbled):
        name = spoil.__name__.replace("_", " ")
        tally = score((spoil(image), labels) for image, labels in examples)
        verdict(f"H-mean on {len(examples)} PDF pages, {name}", tally.hmean, at_least=85)


def drawn_tables() -> None:
    for draw in (contents, tight_cells):
        tally = score(draw(size, font) for size in (14, 20) for font in (*LATIN_FONTS, "DejaVuSans-Bold.ttf"))
        verdict(f"H-mean on {draw.__name__.replace('_', ' ')}", tally.hmean, at_least=95)


if __name__ == "__main__":
    run_parts(spoiled_pages, drawn_tables)
