"""Screenshots, slides and banners: panels of crisp text with icons, buttons and pictures."""

import cv2
import numpy as np

from craft_export.synth.backgrounds import Backgrounds, draw_icon
from craft_export.synth.lettering import Sheet
from craft_export.synth.materials import Materials, filled, paint
from craft_sdk.evaluation.datasets import Label
from craft_sdk.support.arrays import Array


def draw_screen(materials: Materials, backgrounds: Backgrounds) -> tuple[Array, list[Label]]:
    chance, size = materials.chance, materials.size
    image, labels = filled(size, size, (0, 0, 0)), []
    panels = [(0, 0, size, size)]
    for _ in range(chance.randint(0, 4)):
        x, y, width, height = panels.pop(0)
        share = chance.uniform(0.25, 0.75)
        if width > height:
            panels += [(x, y, cut := int(width * share), height), (x + cut, y, width - cut, height)]
        else:
            panels += [(x, y, width, cut := int(height * share)), (x, y + cut, width, height - cut)]
    for x, y, width, height in panels:
        written = _draw_panel(materials, backgrounds, image[y : y + height, x : x + width])
        labels += [label.moved(np.array([[1, 0, x], [0, 1, y]])) for label in written]
    return image, labels


def _draw_panel(materials: Materials, backgrounds: Backgrounds, panel: Array) -> list[Label]:
    chance = materials.chance
    height, width = panel.shape[:2]
    ground = chance.choice([chance.colour(0, 50), chance.colour(235, 290), (255, 255, 255), chance.colour()])
    panel[:] = filled(width, height, ground)
    if chance.happens(0.25):
        opacity = chance.choice([1, 0.25])
        panel[:] = cv2.addWeighted(backgrounds.draw(chance, width, height), opacity, panel, 1 - opacity, 0)
        if opacity == 1:
            return []
    labels: list[Label] = []
    y = chance.uniform(2, 20)
    while y < height - 12:
        size = chance.log_uniform(9, 20) if chance.happens(0.75) else chance.log_uniform(20, 70)
        writer, style = materials.writer(size, everyday=0.65, capitals=0.15), chance.randrange(4)
        colour, sheet = chance.colour_against(ground, chance.uniform(60, 115)), Sheet(width, height)
        left, leading = chance.uniform(4, 30), size * chance.uniform(1.2, 2)
        for _ in range(chance.randint(1, 5 if size < 20 else 2)):
            baseline, x = y + 1.2 * size, left
            if style == 0:  # a menu, or a row of buttons
                while (
                    end := writer.write_line(sheet, x + size / 2, baseline, width - 4, chance.randint(1, 2))
                ) > x + size:
                    if leading > 1.6 * size:
                        cv2.rectangle(panel, (int(x), int(y)), (int(end + size / 2), int(y + 1.6 * size)), colour)
                    x = end + size * chance.uniform(1, 3)
            else:
                if style == 1:
                    draw_icon(chance, panel, x, y + 0.4 * size, size * chance.uniform(0.3, 0.9), chance.colour())
                    x += 1.6 * size
                writer.write_line(sheet, x, baseline, width - 4, chance.randint(1, 14), punctuation=0.15)
            y += leading
        paint(panel, sheet.ink, colour)
        labels += sheet.labels
        y += size * chance.uniform(0.4, 2)
    return labels
