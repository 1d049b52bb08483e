"""Fill words' outlines."""

from collections.abc import Sequence

import cv2
import numpy as np

from craft_sdk.support.arrays import Array

_FRACTION_BITS = 4


def fill_outlines(outlines: Sequence[Array], margins: Array, width: int, height: int) -> Array:
    """An (H, W) uint8 mask that is 1 in every outline, once each is grown by its margin in pixels."""
    import shapely

    mask = np.zeros((height, width), np.uint8)
    for outline, margin in zip(outlines, margins.tolist(), strict=True):
        parts = [outline]
        if margin:
            # The rim alone is grown, since a sharp curve's outline may cross itself. Its holes are filled.
            rim = shapely.LinearRing(outline).buffer(margin, join_style="mitre", mitre_limit=1.5)
            parts += [np.array(part.exterior.coords) for part in shapely.get_parts(rim) if not part.is_empty]
        for part in parts:  # one at a time, or OpenCV would leave their overlaps empty
            cv2.fillPoly(mask, [np.rint((part - 0.5) * 2**_FRACTION_BITS).astype(np.int32)], 1, shift=_FRACTION_BITS)
    return mask
