"""Fast CRAFT text detection.

>>> from craft_sdk import Detector
>>> words = Detector().detect("photo.jpg")
"""

import os

# ONNX Runtime reports usage unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

from craft_sdk.detections import Detection, Detections
from craft_sdk.detector import Detector
from craft_sdk.errors import CraftError, ImageError, LabelError, ModelError, ProviderError, UsageError

__all__ = [
    "CraftError",
    "Detection",
    "Detections",
    "Detector",
    "ImageError",
    "LabelError",
    "ModelError",
    "ProviderError",
    "UsageError",
]
