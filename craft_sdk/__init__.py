"""Fast CRAFT text detection.

>>> from craft_sdk import Detector
>>> words = Detector().detect("photo.jpg")
"""

import os
import sys

# ONNX Runtime reports usage unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

from craft_sdk.detections import Detection, Detections
from craft_sdk.detector import Detector
from craft_sdk.errors import CraftError, ImageError, LabelError, ModelError, ProviderError, UsageError

# Results that version 0.1 pickled name these modules by the places that they had then.
sys.modules["craft_sdk.words.footprints"] = sys.modules["craft_sdk.decoding.footprints"]
sys.modules["craft_sdk.images.loading"] = sys.modules["craft_sdk.inputs.loading"]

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
