"""Every error that the package raises on purpose."""

import importlib
from types import ModuleType
from typing import Self

import cv2


class CraftError(Exception):
    """Base class of the package's errors."""


class ImageError(CraftError):
    """An image or page cannot be read. `may_pass` means that the cause lies outside the file, so a retry may work."""

    def __init__(self, source: str, reason: str, page: int | None = None, may_pass: bool = False) -> None:
        super().__init__(source, reason, page, may_pass)
        self.source = source
        self.reason = reason
        self.page = page
        self.may_pass = may_pass

    @classmethod
    def from_cause(cls, source: str, cause: Exception, page: int | None = None) -> Self:
        if is_out_of_memory(cause):
            return cls(source, "not enough memory", page, may_pass=True)
        system_reason = getattr(cause, "strerror", None)
        reason = system_reason or str(cause) or type(cause).__name__
        return cls(source, reason, page, may_pass=bool(system_reason) or isinstance(cause, UsageError))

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


def is_out_of_memory(error: Exception) -> bool:
    if isinstance(error, cv2.error):
        return "Insufficient memory" in str(error) or "bad_alloc" in str(error)
    return isinstance(error, MemoryError)


def install_hint(extra: str) -> str:
    """How to add one of the distribution's extras."""
    return f'install the "{extra}" extra: run `pip install ".[{extra}]"` in a clone of craft-sdk'


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that an extra brings, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(f"cannot import {module} ({error}); {install_hint(extra)}") from error
