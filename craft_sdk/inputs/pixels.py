"""Bring arrays of any depth and channel count to 8-bit RGB."""

import cv2
import numpy as np

from craft_sdk.support.arrays import Array

MAX_PIXELS = 600_000_000  # an A0 sheet has 139 million at 300 dpi, and 558 million at 600
PIXELS_IN_FLIGHT = 100_000_000  # in all the pages being worked on at once; a larger page goes alone


def check_size(width: int, height: int, max_pixels: int) -> None:
    if width < 1 or height < 1:
        raise ValueError(f"the image is empty ({width}x{height})")
    if width * height > max_pixels:
        raise ValueError(f"{width}x{height} is over the limit of {max_pixels:,} pixels")


def check_array(array: Array) -> None:
    if array.dtype.kind not in "bu" or array.dtype.itemsize > 2:
        raise ValueError(f"expected uint8, uint16 or bool, got {array.dtype}, whose range is ambiguous")
    if array.ndim != 2 and not (array.ndim == 3 and array.shape[2] in (1, 3, 4)):
        raise ValueError(f"expected shape (H, W) or (H, W, 1, 3 or 4 channels), got {array.shape}")


def array_to_rgb(array: Array, bgr: bool) -> Array:
    """Convert a caller's array, once it has passed `check_array`."""
    rgb = to_rgb(array.astype(np.uint8) * np.uint8(255) if array.dtype == bool else array)
    return cv2.cvtColor(rgb, cv2.COLOR_BGR2RGB) if bgr else rgb


def to_rgb(array: Array) -> Array:
    """Grey, RGB or RGBA of any depth to contiguous (H, W, 3) uint8."""
    array = np.atleast_3d(array)
    colour = array[..., :3]
    colour = np.ascontiguousarray(colour if colour.dtype == np.uint8 else _to_eight_bits(colour))
    if array.shape[2] == 1:
        return cv2.cvtColor(colour, cv2.COLOR_GRAY2RGB)
    if array.shape[2] == 4:
        alpha = array[..., 3] if array.dtype == np.uint8 else array[..., 3] >> 8
        return _flatten(colour, np.ascontiguousarray(alpha, np.uint8))
    return colour


def _to_eight_bits(deep: Array) -> Array:
    """Scale by the bit depth in use, or stretch data that fills little of it."""
    deep = np.nan_to_num(deep, posinf=0, neginf=0) if deep.dtype.kind == "f" else deep
    step = max(1, round((deep.size / 1e6) ** 0.5))
    low, high = map(float, np.percentile(deep[::step, ::step], (0.01, 99.99)))  # past a sensor's dead and hot pixels
    if low == high:
        low, high = float(deep.min()), float(deep.max())
    full = 2 ** max(8, int(high).bit_length()) - 1
    if low >= 0 and (high - low >= full / 2 or low == high):
        low, high = 0, full
    scaled = deep.astype(np.float32)
    scaled -= low
    scaled *= 255 / (high - low or 1)
    return np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8)


def _flatten(colour: Array, alpha: Array) -> Array:
    """Lay the picture on white, black or grey: whichever best shows what borders on the transparent ground."""
    if alpha.min() == 255:
        return colour
    solid = (alpha > alpha.max() // 2).view(np.uint8)
    rim = cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY)[solid > cv2.erode(solid, np.ones((3, 3), np.uint8))].astype(int)
    ground = max((255, 0, 128), key=lambda shade: np.percentile(abs(rim - shade), 3) if rim.size else 0)
    opacity = cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB)
    shown = cv2.multiply(colour, opacity, scale=1 / 255)
    return cv2.addWeighted(shown, 1, opacity, -ground / 255, ground)
