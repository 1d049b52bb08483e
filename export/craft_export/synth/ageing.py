"""What scanners and cameras do to a clean page."""

import cv2
import numpy as np

from craft_export.synth.chance import Chance
from craft_sdk.support.arrays import Array


def scanned(chance: Chance, ink: Array, text_size: float) -> Array:
    """A uint8 mask of ink after a photocopier or a fax: blurred, thresholded, broken and speckled."""
    height, width = ink.shape
    soft: Array = cv2.GaussianBlur(ink.astype(np.float32), (0, 0), chance.uniform(0.3, 0.3 + min(text_size, 40) / 30))
    soft *= 1 + chance.uniform(0, 0.35) * chance.arrays().standard_normal(ink.shape, np.float32)
    level = chance.uniform(45, 105) + chance.uniform(0, 35) * (chance.clouds(width, height, 6) - 0.5)
    copy: Array = np.clip((soft - level) * chance.log_uniform(1.2, 8) + 128, 0, 255)
    copy[soft < 8] = 0
    copy = copy.astype(np.uint8)
    specks = chance.points(int(chance.log_uniform(1, 2 + ink.size / 800)), 1) * [width, height]
    for x, y in specks.astype(int).tolist():
        copy[y : y + chance.choice([1, 1, 2, 3]), x : x + chance.choice([1, 1, 2, 3])] = chance.randint(100, 255)
    if chance.happens(0.2):
        copy[:, (x := chance.randrange(width)) : x + chance.randint(1, 2)] = 200
    return cv2.GaussianBlur(copy, (3, 3), chance.uniform(0.3, 0.7))


def aged(chance: Chance, page: Array, text_size: float) -> Array:
    """A clean RGB page as a scan, or as a photo of paper in uneven light."""
    height, width = page.shape[:2]
    grey = cv2.cvtColor(page, cv2.COLOR_RGB2GRAY)
    # A threshold would wipe out pale or reversed print, whose labels would stay.
    if chance.happens(0.55) and text_size > 10 and np.median(grey[::4, ::4]) > 240 and grey.min() < 70:
        ink = cv2.convertScaleAbs(cv2.bitwise_not(grey), alpha=chance.uniform(1.1, 1.7))
        return cv2.cvtColor(~scanned(chance, ink, 0.7 * text_size), cv2.COLOR_GRAY2RGB)
    light = 1 - chance.uniform(0.1, 0.5) * chance.clouds(width, height, chance.randint(2, 5))
    light -= chance.uniform(0, 0.12) * chance.clouds(width, height, chance.randint(30, 120))
    behind = cv2.blur(cv2.flip(page, 1), (3, 3))
    showing = chance.choice([0, 0, chance.uniform(0.03, 0.12)])
    paper = cv2.addWeighted(page, 1 - showing, behind, showing, 0)
    tint = [light * np.float32(shade / 255) for shade in chance.colour(215, 270)]
    return cv2.multiply(paper, cv2.merge(tint), dtype=cv2.CV_8U)
