"""Runs a model file on ONNX Runtime. Nothing else in the SDK imports it."""

from craft_sdk.engine.built_in import BUILT_IN_INT8, BUILT_IN_MODEL
from craft_sdk.engine.engine import Engine
from craft_sdk.engine.sessions import PROVIDERS, Provider

__all__ = ["BUILT_IN_INT8", "BUILT_IN_MODEL", "PROVIDERS", "Engine", "Provider"]
