"""EasyOCR's `Reader`, with our detector in place of its CRAFT. Needs the `easyocr` extra.

>>> from craft_sdk.easyocr import Reader
>>> Reader(["en"]).readtext("photo.jpg")
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from craft_sdk.detections import Detections
from craft_sdk.detector import Detector
from craft_sdk.errors import import_extra
from craft_sdk.inputs import load_image
from craft_sdk.passes.finders import find
from craft_sdk.support import geometry
from craft_sdk.support.arrays import Array

if TYPE_CHECKING:
    import easyocr
else:
    easyocr = import_extra("easyocr", "easyocr")

# EasyOCR's defaults, which it passes on as if the caller had chosen them.
_THRESHOLDS = {"text_threshold": 0.7, "link_threshold": 0.4, "low_text": 0.4}
_SIZES = {"canvas_size": 2560, "mag_ratio": 1}

# Multiplying (x, y) rows by the nth matrix turns them clockwise by n quarters.
_QUARTERS = [np.linalg.matrix_power(np.array([[0, 1], [-1, 0]]), count) for count in range(4)]


class Reader(easyocr.Reader):
    """Takes the arguments of `easyocr.Reader`, and gives results of the same form. No CRAFT file is downloaded.

    Args:
        text_detector: The default is the built-in model, on a GPU if EasyOCR uses one.
    """

    def __init__(self, *args: Any, text_detector: Detector | None = None, **kwargs: Any) -> None:
        self._text_detector = text_detector
        super().__init__(*args, **kwargs)

    def getDetectorPath(self, detect_network: str) -> Any:
        if detect_network != "craft":
            return super().getDetectorPath(detect_network)
        self.detect_network = detect_network
        self.get_detector, self.get_textbox = self._open_detector, _find_quads
        return None

    def _open_detector(self, path: None, device: object, **unused: object) -> Detector:
        kind, _, number = str(device).partition(":")
        return self._text_detector or Detector(provider="cpu" if kind == "cpu" else "auto", device_id=int(number or 0))

    def detect(self, img: Any, *args: Any, **kwargs: Any) -> tuple[list[Any], list[Any]]:
        """Each image's level boxes, and its free ones. Turned text is among the free, so it is read upright."""
        level, free = super().detect(_opened(img), *args, **kwargs)
        if self.detect_network != "craft":
            return level, free
        for first in range(0, len(free), len(_QUARTERS)):
            for place, turn in enumerate(_QUARTERS[1:], first + 1):
                boxes = np.reshape(level[place], (-1, 4))[:, [0, 2, 1, 3]]  # from left, right, top, bottom
                quads = *geometry.box_to_quad(boxes), *free[place]
                free[first] += [(np.array(quad) @ turn).tolist() for quad in quads]
        return level[:: len(_QUARTERS)], free[:: len(_QUARTERS)]

    def readtext(self, image: Any, *args: Any, **kwargs: Any) -> Any:
        return super().readtext(_opened(image), *args, **kwargs)

    def readtext_batched(self, image: Any, *args: Any, **kwargs: Any) -> Any:
        images = [_opened(one) for one in image] if isinstance(image, list) else _opened(image)
        return super().readtext_batched(images, *args, **kwargs)


def _opened(image: Any) -> Any:
    """A file as a BGR array. EasyOCR would open it twice, and heed a photo's EXIF turn only once."""
    if isinstance(image, np.ndarray) or (isinstance(image, str) and image.startswith(("http://", "https://"))):
        return image
    return cv2.cvtColor(load_image(image), cv2.COLOR_RGB2BGR)


def _find_quads(detector: Detector, images: Array, **options: Any) -> list[list[Array]]:
    """Four lists for each image: the words that run right, down, left and up, each turned to run right.

    EasyOCR joins the words of each list into phrases, which it can do only for level text.
    """
    lists = []
    for image in images if images.ndim == 4 else [images]:
        words = _find_words(detector, load_image(image[..., ::-1]), options)
        if (wanted := options["optimal_num_chars"]) is not None:
            words = words[np.argsort([abs(len(boxes) - wanted) for boxes in words.characters], kind="stable")]
        radians, quarters = np.radians(words.angles), np.rint(words.angles / 90) % 4
        quads = geometry.heading_along(words.quads, np.column_stack([np.cos(radians), np.sin(radians)]))
        for count, turn in enumerate(_QUARTERS):
            lists.append(list(np.rint(quads[quarters == count] @ turn.T).astype(np.int32).reshape(-1, 8)))
    return lists


def _find_words(detector: Detector, pixels: Array, options: dict[str, Any]) -> Detections:
    """Each model has thresholds of its own, so EasyOCR's scale is stretched to put its defaults on them."""
    own = detector.info.settings
    changes = {
        name: float(np.interp(options[name], [0, usual, 1], [0, getattr(own, name), 1]))
        for name, usual in _THRESHOLDS.items()
    }
    sizes = {name: options[name] for name in _SIZES}
    if is_sized := sizes != _SIZES:
        changes |= sizes
    info = replace(detector.info, settings=own.overridden(**changes))
    return find(detector.network, pixels, info, is_sized or detector.single_pass)
