"""Everything needed to resume, in one file that is replaced atomically."""

import json
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np

from craft_sdk.errors import ModelError
from craft_sdk.model_info import FORMAT_VERSION
from craft_sdk.support.arrays import Array
from craft_sdk.support.files import atomic_path


@dataclass
class Progress:
    """`step` counts within the stage. `identity` holds what must not change when a run resumes."""

    identity: dict[str, object]
    description: str
    stage: int = 0
    step: int = 0
    best: float = -1.0


@dataclass
class Checkpoint:
    progress: Progress
    weights: list[Array]
    optimiser: list[Array]
    guesses: dict[int, Array]

    def save(self, path: Path) -> None:
        groups = {
            "weights": enumerate(self.weights),
            "optimiser": enumerate(self.optimiser),
            "guess": self.guesses.items(),
        }
        arrays = {f"{group}/{index}": array for group, items in groups.items() for index, array in items}
        arrays["progress"] = np.array(json.dumps({"format_version": FORMAT_VERSION, **asdict(self.progress)}))
        with atomic_path(path) as draft:
            np.savez(draft, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path) as file:
                progress = json.loads(file["progress"].item())
                if (version := progress.pop("format_version")) > FORMAT_VERSION:
                    raise ModelError(f"{path}: format version {version} needs a newer craft-sdk")
                weights, optimiser, guesses = (
                    {int(key.removeprefix(group)): file[key] for key in file if key.startswith(group)}
                    for group in ("weights/", "optimiser/", "guess/")
                )
            return cls(Progress(**progress), list(weights.values()), list(optimiser.values()), guesses)
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise ModelError(f"{path}: not a readable checkpoint ({error})") from error
