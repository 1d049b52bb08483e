"""Born-digital PDFs as a data set. Their text layer labels them, once it is checked against their ink."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from craft_sdk.errors import LabelError
from craft_sdk.evaluation.datasets import text_layer
from craft_sdk.evaluation.datasets.labels import DO_NOT_CARE, Dataset, Label, Sample, located
from craft_sdk.inputs import count_pages, load_page, pdf
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array
from craft_sdk.support.terminal import progress_bar

_EDGE = 40  # the least step between shades that counts as ink
_INKED = 0.04  # the share of a printed word's box that is near an edge, at the least
_MOST_UNPRINTED = 0.05  # of a page's words
_MOST_UNEXPLAINED = 0.1  # of its words' area
_MARK_SIZE = range(8, 70)  # pixels; thinner marks are rules, and thicker ones drawings


class _MismatchError(Exception):
    """Says why a page's text layer cannot be trusted."""


def read_pdfs(path: Path, files: Sequence[Path]) -> Dataset:
    """Every page whose text layer matches its ink, labelled at the default resolution."""
    samples, passed_over = [], Counter[str]()
    with progress_bar("reading text layers", len(files)) as advance:
        for file in files:
            for number in range(1, count_pages(file) + 1):
                try:
                    with located(file, f"page {number}"):
                        samples.append(Sample(file, _label_page(file, number), number))
                except _MismatchError as reason:
                    passed_over[str(reason)] += 1
            advance(1)
    notes = [f"passed over {count} pages {reason}" for reason, count in passed_over.most_common()]
    if not samples:
        raise LabelError(f"{path}: found no labels, and no PDF page that labels itself ({'; '.join(notes)})")
    return Dataset(path, samples, ["PDF text layer"], notes)


def _label_page(file: Path, number: int) -> list[Label]:
    rendered = load_page(file, number)
    assert rendered.to_pdf is not None
    to_pixels = cv2.invertAffineTransform(rendered.to_pdf)
    with file.open("rb") as stream, pdf.opened(stream) as document:
        page = document[number - 1]
        if text_layer.has_hidden_text(page):
            raise _MismatchError("with invisible text, such as OCR's")
        words, pictures = text_layer.read_words(page, to_pixels), text_layer.read_pictures(page, to_pixels)
    grey = cv2.cvtColor(rendered.pixels, cv2.COLOR_RGB2GRAY)
    ink = (cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > _EDGE).view(np.uint8)
    words = _printed(words, ink)
    # A picture may show text. One that lies behind words is their ground, and is checked like the rest of the page.
    centres = np.array([word.polygon.mean(0) for word in words])
    labels = words + [_not_cared_for(quad) for quad in pictures if not geometry.contains(quad, centres).any()]
    marks = _unexplained(labels, ink)
    if geometry.signed_area(marks).sum() > _MOST_UNEXPLAINED * sum(geometry.signed_area(w.polygon) for w in words):
        raise _MismatchError("with print that is not in their text layer")
    return labels + [_not_cared_for(quad) for quad in marks]


def _printed(words: list[Label], ink: Array) -> list[Label]:
    """The words on the page. Those with no ink, and those that its edge cuts, become "do not care"."""
    size = np.array(ink.shape[::-1] * 2)
    boxes = geometry.bounds(np.array([word.polygon for word in words]).reshape(-1, 4, 2))
    shown = boxes.clip(0, size)
    area, shown_area = ((each[:, 2:] - each[:, :2]).prod(1) for each in (boxes, shown))
    left, top, right, bottom = shown.round().astype(int).T
    sums = cv2.integral(ink)
    inked = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left] > _INKED * shown_area
    counted = (shown_area > 0) & ~np.array([word.ignore for word in words], bool)
    if not counted.any():
        raise _MismatchError("with no text layer")
    if (~inked[counted]).mean() > _MOST_UNPRINTED:
        raise _MismatchError("whose text layer has words that are not printed")
    trusted = inked & (shown_area > 0.8 * area)
    return [words[row] if trusted[row] else replace(words[row], ignore=True) for row in np.flatnonzero(shown_area)]


def _unexplained(labels: list[Label], ink: Array) -> Array:
    """The quads of marks outside the labels that could be letters: a logo, or text drawn as outlines."""
    rest = ink.copy()
    for label in labels:
        cv2.fillConvexPoly(rest, label.polygon.round().astype(np.int32), 0)
    x, y, width, height, area = cv2.connectedComponentsWithStats(rest)[2][1:].T
    could_be_text = np.isin(np.minimum(width, height), _MARK_SIZE) & (area > 0.35 * width * height)
    return geometry.box_to_quad(np.column_stack([x, y, x + width, y + height])[could_be_text].astype(np.float32))


def _not_cared_for(quad: Array) -> Label:
    return Label(quad, DO_NOT_CARE, ignore=True)
