"""What to train and how: a TOML file, flags, or both."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from craft_export.training.holdout import Grouping
from craft_sdk.errors import UsageError
from craft_sdk.evaluation.datasets import LabelFrame
from craft_sdk.model_info import SIDE_MULTIPLE, Settings
from craft_sdk.support.files import read_text

SHIPPED = Path(__file__).parents[1] / "recipes"

_SHARES = "weak_share", "strong_share", "aimed", "turn", "weak_turn", "mirror", "tiny_text", "ageing", "keep_start"


@dataclass(frozen=True)
class Stage:
    """One stretch of training, with its own optimiser and schedule. docs/training.md explains each field."""

    steps: int = 10_000
    batch: int = 8
    crop: int = 384
    wide_every: int = 0
    crop_reuse: int = 1
    synthetic: bool = True
    more_kinds: tuple[str, ...] = ()
    weak_share: float = 1 / 6
    strong_share: float = 0.5
    pseudo_labels: Literal["image", "crop", "even"] = "image"
    refresh_images: int = 500
    mine_mistakes: bool = False
    affinity: Literal["auto", "ribbon", "any-direction", "paper"] = "auto"
    loss: Literal["squared", "absolute", "huber"] = "squared"
    balance: float = 0.0
    optimiser: Literal["adam", "muon"] = "adam"
    learning_rate: float = 0.0
    weight_decay: float = 0.0
    schedule: Literal["step", "cooldown"] = "step"
    warmup: int = 100
    decay_every: int = 10_000
    cooldown_share: float = 0.5
    scale: tuple[float, ...] = (0.55, 1.7)
    scale_from: Literal["image", "detector"] = "image"
    largest_text: int = 0
    aimed: float = 0.85
    rotation: float = 20.0
    weak_slant: float = 0.0
    turn: float = 0.0
    weak_turn: float = 0.0
    mirror: float = 0.0
    tiny_text: float = 0.0
    ageing: float = 0.0
    degrade: float = 1.0
    validate_every: int = 500
    averaged_steps: int = 0
    keep_start: float = 0.0
    shares_start: bool = False
    search_thresholds: bool = False

    def __post_init__(self) -> None:
        for name in ("steps", "batch", "crop", "crop_reuse", "decay_every", "cooldown_share", "validate_every"):
            if not getattr(self, name) > 0:
                raise UsageError(f"{name} must be above 0, not {getattr(self, name)}")
        if self.learning_rate < 0:
            raise UsageError(f"learning_rate must not be negative, not {self.learning_rate}")
        if self.crop % SIDE_MULTIPLE:
            raise UsageError(f"crop must be a multiple of {SIDE_MULTIPLE}, not {self.crop}")
        for name in _SHARES:
            if not 0 <= getattr(self, name) <= 1:
                raise UsageError(f"{name} must be between 0 and 1, not {getattr(self, name)}")
        if self.wide_every and (self.wide_every < 2 or self.batch % 4):
            raise UsageError("wide_every must be 0, or at least 2 with a batch that is a multiple of 4")
        if len(self.scale) != 2 or min(self.scale) <= 0:
            raise UsageError(f"scale must be two numbers above 0, not {list(self.scale)}")


@dataclass(frozen=True)
class Recipe:
    """A whole run."""

    stages: tuple[Stage, ...] = (Stage(),)
    architecture: str = ""
    width: float = 1.0
    weights: str = ""
    corrections_only: bool = False
    imagenet: str = ""
    data: tuple[str, ...] = ()
    validation: tuple[str, ...] = ()
    holdout: float = 0.1
    holdout_limit: int = 200
    holdout_by: Grouping = "name"
    data_may_change: bool = False
    label_frame: LabelFrame = "auto"
    kinds: tuple[str, ...] = ()
    fonts: tuple[str, ...] = ()
    words: str = ""
    backgrounds: tuple[str, ...] = ()
    data_as_backgrounds: bool = False
    synthetic_reuse: int = 16
    precision: Literal["float32", "mixed_float16", "mixed_bfloat16"] = "float32"
    workers: int = 0
    processes: int = 0
    cache_gb: float = 4.0
    seed: int = 0
    settings: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not 0 <= self.holdout < 1:
            raise UsageError(f"holdout must be from 0 to below 1, not {self.holdout}")
        if self.synthetic_reuse < 1 or self.width <= 0 or min(self.workers, self.processes) < 0:
            raise UsageError("synthetic_reuse and width must be above 0, and workers and processes not below it")
        if not self.processes and any(stage.crop_reuse > 1 for stage in self.stages):
            raise UsageError("crop_reuse needs processes")
        if any(stage.shares_start for stage in self.stages[:1]):
            raise UsageError("shares_start needs a stage before it")
        if self.processes and self.corrections_only:
            raise UsageError("corrections_only runs the network on every crop, so it cannot have processes")
        if self.corrections_only and not self.weights:
            raise UsageError("corrections_only needs the weights to correct: give --weights")
        Settings(**_checked(Settings, self.settings))


def read_recipe(source: str | None, flags: Mapping[str, Any]) -> Recipe:
    """A file or a shipped recipe's name, under flags. A stage's field at the top level is every stage's default."""
    values: dict[str, Any] = {}
    try:
        if source:
            path = Path(source) if Path(source).is_file() else SHIPPED / f"{source}.toml"
            if not path.is_file():
                raise UsageError(f"no such file, and not one of {sorted(file.stem for file in SHIPPED.glob('*.toml'))}")
            values = tomllib.loads(read_text(path))
        stage_fields = {item.name for item in fields(Stage)}
        own_values = values.pop("stages", [{}])
        values |= flags
        shared = {name: values.pop(name) for name in stage_fields & set(values)}
        forced = {name: flags[name] for name in stage_fields & set(flags)}
        if not own_values or not isinstance(own_values, list):
            raise UsageError("stages must be one or more [[stages]] tables")
        stages = tuple(Stage(**_checked(Stage, shared | own | forced)) for own in own_values)
        return Recipe(stages, **_checked(Recipe, values))
    except (UsageError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"{source}: {error}" if source else str(error)) from error


def _checked(kind: type, values: Mapping[str, Any]) -> dict[str, Any]:
    hints = get_type_hints(kind)
    checked = {}
    for name, value in values.items():
        if name not in hints:
            raise UsageError(f"unknown setting {name!r} (docs/training.md lists them)")
        hint = hints[name]
        if get_origin(hint) is tuple:
            value = tuple(value) if isinstance(value, list | tuple) else (value,)
        if not _fits(value, hint):
            wanted = f"one of {get_args(hint)}" if get_origin(hint) is Literal else getattr(hint, "__name__", hint)
            raise UsageError(f"{name} must be {wanted}, not {value!r}")
        checked[name] = value
    return checked


def _fits(value: Any, hint: Any) -> bool:
    if get_origin(hint) is Literal:
        return value in get_args(hint)
    if get_origin(hint) is tuple:
        return all(_fits(item, get_args(hint)[0]) for item in value)
    return type(value) in ((int, float) if hint is float else (dict,) if get_origin(hint) else (hint,))
