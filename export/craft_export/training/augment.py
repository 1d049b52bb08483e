"""Random crops, with rotation, colour, blur, sharpening, pixelation, noise and compression."""

import math

import cv2
import numpy as np

from craft_export.synth.chance import Chance
from craft_export.training.recipe import Stage
from craft_sdk.passes.canvas import rescale
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array

_NOISE = np.random.default_rng(0).normal(128, 32, (1 << 22)).clip(0, 255).astype(np.uint8)
_SMALLEST_TEXT = 10  # pixels: the word that a crop is aimed at is never shrunk below this
_TINY_TEXT = 2, 10  # except in the crops that show text as a pass from far away sees it
_LARGEST_TEXT = 0.5  # nor, by default, enlarged past this share of the crop


def choose_view(
    chance: Chance,
    shape: tuple[int, ...],
    base_scale: float,
    anchors: Array,
    stage: Stage,
    size: int = 0,
    is_weak: bool = False,
) -> Array:
    """The 2x3 matrix from an image to a crop, which mostly shows one of the (x, y, height) anchors."""
    size = size or stage.crop
    extent = np.array([shape[1], shape[0]])
    scale = chance.log_uniform(*stage.scale) * base_scale
    centre = chance.points(1, 1)[0] * extent
    if len(anchors) and chance.happens(stage.aimed):
        x, y, height = anchors[chance.randrange(len(anchors))]
        scale = max(scale, min(_SMALLEST_TEXT / max(height, 1), 3) * chance.uniform(1, 1.3))
        largest = stage.largest_text * chance.log_uniform(0.35, 1) if stage.largest_text else _LARGEST_TEXT * size
        scale = min(scale, largest / max(height, 1))
        if stage.tiny_text and chance.happens(stage.tiny_text):
            scale = min(scale, max(chance.log_uniform(*_TINY_TEXT) / max(height, 1), 0.12 * base_scale))
        centre = np.array([x, y]) + (chance.points(1, 0.7)[0] - 0.35) * size / scale
    inset = np.minimum(0.46 * size / scale, extent / 2)
    centre = np.clip(centre, inset, extent - inset)
    spread = chance.choices([0, 0.3, 1, 4], [35, 35, 26, 4])[0]
    angle = math.radians(chance.uniform(-1, 1) * spread * stage.rotation)
    turn = stage.weak_turn if is_weak else stage.turn
    if turn and chance.happens(turn):
        angle += chance.randint(1, 3) * math.pi / 2
    stretch = chance.log_uniform(0.87, 1.15)
    linear = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]) * scale
    linear *= [stretch, 1 / stretch]
    if is_weak and stage.weak_slant and chance.happens(0.5):  # a sign seen from one side, and from below
        narrowing, rise, lean = (chance.uniform(-1, 1) * stage.weak_slant for _ in range(3))
        linear = linear @ [[1 - abs(narrowing), lean / 2], [rise, 1]]
    return np.column_stack([linear, size / 2 - linear @ centre])


def smallest_text(anchors: Array, view: Array, size: int) -> float:
    """The height in the crop of the smallest word that it shows."""
    is_shown = (abs(geometry.transform(anchors[:, :2], view) - size / 2) < size / 2).all(1)
    return float(anchors[is_shown, 2].min(initial=99) * abs(np.linalg.det(view[:, :2])) ** 0.5)


def cut(image: Array, view: Array, size: int) -> Array:
    """The crop. `view` maps the corners of pixels, as labels do, where OpenCV's warp maps their centres."""
    linear, shift = view[:, :2], view[:, 2]
    while abs(np.linalg.det(linear)) < 0.2 and min(image.shape[:2]) > 1:
        image, linear = rescale(image, 0.5), linear * 2
    return cv2.warpAffine(image, np.column_stack([linear, shift + linear.sum(1) / 2 - 0.5]), (size, size))


def degrade(chance: Chance, crop: Array, smallest: float, strength: float) -> Array:
    """Change colours and lose detail, though never so much that text `smallest` pixels high is lost."""
    if chance.happens(0.8 * strength):
        saturation = chance.choice([0, 1, chance.uniform(0.4, 1.5), chance.uniform(0.4, 1.5)])
        mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11])
        if chance.happens(0.3):
            mix = mix[chance.sample(range(3), 3)]
        contrast = chance.log_uniform(0.6, 1.4) * (-1 if chance.happens(0.08) else 1)
        gains = contrast * np.array([[chance.uniform(0.92, 1.08)] for _ in range(3)])
        offset = 128 * (1 - contrast) + chance.uniform(-35, 35)
        offset = max(offset, 20 - contrast * float(crop[::8, ::8].mean()))  # or a dark crop would go wholly black
        crop = cv2.transform(crop, np.column_stack([mix * gains, np.full(3, offset)]).astype(np.float32))
    if chance.happens(0.25 * strength):
        crop = cv2.LUT(crop, (255 * np.linspace(0, 1, 256) ** chance.log_uniform(0.6, 1.6)).astype(np.uint8))
    if chance.happens(0.3 * strength):
        blur = min(smallest / 15, 2.2) * chance.uniform(0.4, 1)
        if chance.happens(0.35):  # camera shake
            streak = 2 * round(1.5 * blur) + 1
            crop = cv2.blur(crop, chance.choice([(streak, 1), (streak, 1), (1, streak)]))
        else:
            crop = cv2.GaussianBlur(crop, (5, 5) if blur < 1.3 else (9, 9), blur + 0.1)
    elif chance.happens(0.2 * strength):  # cameras sharpen
        amount = chance.uniform(0.3, 1.3)
        crop = cv2.addWeighted(crop, 1 + amount, cv2.blur(crop, chance.choice([(3, 3), (5, 5)])), -amount, 0)
    elif smallest > 1.5 * _SMALLEST_TEXT and chance.happens(0.08 * strength):  # a small picture, zoomed in blocks
        blocks = round(len(crop) / chance.log_uniform(1.5, smallest / _SMALLEST_TEXT))
        small = cv2.resize(crop, (blocks, blocks), interpolation=cv2.INTER_AREA)
        crop = cv2.resize(small, crop.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    if chance.happens(0.25 * strength) and crop.size < _NOISE.size:
        start, amount = chance.randrange(_NOISE.size - crop.size), chance.uniform(0.04, 0.3)
        crop = cv2.addWeighted(crop, 1, _NOISE[start : start + crop.size].reshape(crop.shape), amount, -128 * amount)
    if chance.happens(0.2 * strength):
        _, packed = cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, chance.randint(25, 85)])
        crop = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return crop
