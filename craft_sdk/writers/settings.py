"""The settings that decide a run's results, so that two runs' results are never mixed."""

import hashlib
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

from craft_sdk.detector import Detector
from craft_sdk.engine import BUILT_IN_MODEL
from craft_sdk.writers.outputs import Outputs

RunSettings = dict[str, Any]


def describe(detector: Detector, model: Path | None, outputs: Outputs, fps: float | None = None) -> RunSettings:
    """`model` is what the detector was made from. It is known by its content, wherever it lies."""
    with (model if model and model.is_file() else BUILT_IN_MODEL).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:12]
    return {
        "version": metadata.version("craft-sdk"),
        "model": f"{detector.info.architecture} {detector.info.precision} {digest}",
        "format": outputs.format,
        "level": outputs.level,
        "right_to_left": detector.right_to_left,
        "include": ",".join(sorted(set(outputs.include))) or "nothing",
        "dpi": detector.reading.dpi,
        "fps": fps or "every frame",
        "single_pass": detector.single_pass,
        **{name: str(value) for name, value in asdict(detector.info.settings).items()},
    }


def differences(earlier: RunSettings, now: RunSettings) -> str:
    changed = [name for name in now | earlier if earlier.get(name) != now.get(name)]
    return "; ".join(f"{name} was {earlier.get(name)}, and is now {now.get(name)}" for name in changed)
