"""Unlabelled images to calibrate on, and others to check on."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from craft_export.synth import Synthesiser
from craft_export.synth.chance import Chance
from craft_sdk.errors import ImageError, UsageError
from craft_sdk.inputs import load_image
from craft_sdk.inputs.finding import find_images
from craft_sdk.model_info import Settings
from craft_sdk.passes import canvas
from craft_sdk.passes.search import first_scale
from craft_sdk.support.arrays import Array
from craft_sdk.support.terminal import say

CROP, CHECK_SIZE = 384, 512  # smaller crops would show the dilated conv little but padding
_CROPS, _CHECKS = 144, 16
_OWN_SHARE = 0.6


class Samples:
    """Synthetic scenes and documents, joined by the user's images. No image serves both purposes."""

    def __init__(self, folders: Sequence[Path], settings: Settings) -> None:
        self._chance, self._settings = Chance(0), settings
        self._synthesiser = Synthesiser(("scene", "document", "scene"), CHECK_SIZE, seed=1)
        paths = list(find_images(folders))
        for folder in folders:
            if not folder.exists() or not paths:
                raise UsageError(f"{folder}: found no images to calibrate on")
        self._chance.shuffle(paths)
        held = min(len(paths) // 4, _CHECKS // 2)
        self._to_check, self._to_calibrate = paths[:held], paths[held:]

    def calibration(self, scout: canvas.Network) -> list[Array]:
        """Crops, mostly of the places where the scout, a quick network, sees text."""
        wanted = int(_CROPS * _OWN_SHARE)
        own = self._read(self._to_calibrate[:wanted])
        crops = [self._crop(image, scout, CROP) for image in (own * 4)[:wanted]]
        made_up = (
            canvas.rescale(self._synthesiser[index][0], self._chance.uniform(0.7, 1.5)) for index in range(_CROPS)
        )
        return crops + [self._crop(next(made_up), scout, CROP) for _ in range(_CROPS - len(crops))]

    def checks(self, scout: canvas.Network) -> list[Array]:
        own = [self._crop(image, scout, CHECK_SIZE) for image in self._read(self._to_check)]
        return own + [self._synthesiser[-index][0] for index in range(1, _CHECKS - len(own) + 1)]

    def _read(self, paths: Sequence[str]) -> list[Array]:
        images = []
        for path in paths:
            try:
                image = load_image(path)
            except ImageError as error:
                say(f"passing over {error}")
            else:
                images.append(canvas.rescale(image, first_scale(image.shape[1], image.shape[0], self._settings)))
        return images

    def _crop(self, image: Array, scout: canvas.Network, size: int) -> Array:
        image = canvas.pad(
            image, (max(size, canvas.round_up(image.shape[0])), max(size, canvas.round_up(image.shape[1])))
        )
        interest = cv2.resize(canvas.run_scaled(scout, image, 1)[..., 0].clip(0) ** 2, None, fx=0.25, fy=0.25) + 1e-3
        spot = self._chance.arrays().choice(interest.size, p=(interest / interest.sum(dtype=float)).ravel())
        centre = np.array(np.unravel_index(spot, interest.shape)) * 8 + (self._chance.points(1, 0.6)[0] - 0.3) * size
        top, left = np.clip(centre - size / 2, 0, np.array(image.shape[:2]) - size).astype(int)
        return np.ascontiguousarray(image[top : top + size, left : left + size])
