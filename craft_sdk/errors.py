"""Every error that the package raises on purpose."""

import importlib
from types import ModuleType


class CraftError(Exception):
    """Base class of the package's errors."""


class ImageError(CraftError):
    """An image or page cannot be read."""

    def __init__(self, source: str, reason: str, page: int | None = None) -> None:
        super().__init__(source, reason, page)
        self.source = source
        self.reason = reason
        self.page = page

    def __str__(self) -> str:
        return f"{self.source}: {self.reason}"


class LabelError(CraftError):
    """A data set or one of its labels cannot be read."""


class ModelError(CraftError):
    """A model or weights file cannot be loaded, converted or trained."""


class ProviderError(CraftError):
    """An execution provider cannot load or run."""


class UsageError(CraftError, ValueError):
    """An option is wrong, or an extra is not installed."""


def install_hint(extra: str) -> str:
    """How to add one of the distribution's extras."""
    return f'install the "{extra}" extra: run `pip install ".[{extra}]"` in a clone of craft-sdk'


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that an extra brings, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(f"cannot import {module} ({error}); {install_hint(extra)}") from error
