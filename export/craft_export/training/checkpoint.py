"""Everything needed to resume, in one file that is replaced atomically."""

import json
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from craft_export.training.guesses import Guess
from craft_sdk.errors import ModelError
from craft_sdk.model_info import FORMAT_VERSION
from craft_sdk.support.arrays import Array
from craft_sdk.support.files import atomic_path

CHECKPOINT, BEST, LAST, START = "checkpoint.npz", "best.keras", "last.keras", "start.keras"


@dataclass
class Progress:
    """`step` counts within the stage. `identity` holds what must not change when a run resumes.

    `first` and `last` are the scores before the first step and after the latest round; `stages` are its settings.
    """

    identity: dict[str, object]
    description: str
    stage: int = 0
    step: int = 0
    best: float = -1.0
    first: float | None = None
    last: float | None = None
    least_holdout: int = 1
    stages: list[dict[str, str]] = field(default_factory=list)


@dataclass
class Checkpoint:
    """`stage_start` holds the weights that `keep_start` will mix back in, if a stage needs them."""

    progress: Progress
    weights: list[Array]
    optimiser: list[Array]
    guesses: dict[int, Guess]
    stage_start: list[Array] = field(default_factory=list)

    def save(self, path: Path) -> None:
        groups = {
            "weights": enumerate(self.weights),
            "optimiser": enumerate(self.optimiser),
            "stage_start": enumerate(self.stage_start),
        }
        arrays = {f"{group}/{index}": array for group, items in groups.items() for index, array in items}
        arrays["guesses"] = np.array(json.dumps({key: own.to_json() for key, own in self.guesses.items()}).encode())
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
                weights, optimiser, start, flat_guesses = (
                    {int(key.removeprefix(group)): file[key] for key in file if key.startswith(group)}
                    for group in ("weights/", "optimiser/", "stage_start/", "guess/")
                )
                stored = json.loads(file["guesses"].item()) if "guesses" in file else {}
            guesses = {key: Guess.from_flat(values) for key, values in flat_guesses.items()}
            guesses |= {int(key): Guess.from_json(values) for key, values in stored.items()}
            return cls(Progress(**progress), [*weights.values()], [*optimiser.values()], guesses, [*start.values()])
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise ModelError(f"{path}: not a readable checkpoint ({error})") from error
