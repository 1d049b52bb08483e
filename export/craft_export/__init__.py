"""Keras networks, training, and conversion to ONNX. Needs the `export` extra."""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from craft_export.networks.yolo import YOLOOutputV3

__all__ = ["YOLOOutputV3"]

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # or it reports the lack of a GPU as an error


def __getattr__(name: str) -> Any:
    """Keras loads on first use: it takes seconds, and craft-synth does without it."""
    if name == "YOLOOutputV3":
        from craft_export.networks.yolo import YOLOOutputV3

        return YOLOOutputV3
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
