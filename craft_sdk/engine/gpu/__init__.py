"""Running on GPUs: their providers, the shapes that they are given, and how callers share them."""

from craft_sdk.engine.gpu.runner import GpuRunner

__all__ = ["GpuRunner"]
