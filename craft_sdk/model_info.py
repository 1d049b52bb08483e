"""What a model file says about itself."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Self

from craft_sdk.errors import ModelError, UsageError

FORMAT_VERSION = 2
METADATA_KEY = "craft"
INPUT = "image"
SIDE_MULTIPLE = 32
MAP_STRIDE = 2
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Settings:
    """Thresholds and sizes. The defaults are the CRAFT authors'.

    Attributes:
        canvas_pixels: Bounds the main pass's area.
        coarse_pass: Scout at smaller scales first, for a network that is quick but cannot take in very large letters.
        largest_word: A word over so many canvas pixels high is taken from a smaller scale. 0 suits format 1's models.
        favour_recall: Look everywhere, and keep the words of every scale, even where they overlap.
        score_threshold, nms_threshold: For labelled boxes.
    """

    text_threshold: float = 0.7
    link_threshold: float = 0.4
    low_text: float = 0.4
    min_area: int = 10
    canvas_size: int = 1280
    mag_ratio: float = 1.5
    canvas_pixels: int = 1280 * 1280
    coarse_pass: bool = False
    largest_word: int = 0
    favour_recall: bool = False
    score_threshold: float = 0.3
    nms_threshold: float = 0.45

    def __post_init__(self) -> None:
        for name in ("text_threshold", "link_threshold", "low_text", "score_threshold", "nms_threshold"):
            if not 0 <= getattr(self, name) <= 1:
                raise UsageError(f"{name} must be between 0 and 1, not {getattr(self, name)}")
        if not SIDE_MULTIPLE <= self.canvas_size <= 16384:
            raise UsageError(f"canvas_size must be between {SIDE_MULTIPLE} and 16384, not {self.canvas_size}")
        if not 0 < self.mag_ratio <= 64:
            raise UsageError(f"mag_ratio must be above 0 and at most 64, not {self.mag_ratio}")

    def for_recall(self) -> Self:
        """Settings that miss as little text as can be, at the cost of false and merged words."""
        return replace(
            self,
            text_threshold=0.3 * self.text_threshold,
            link_threshold=0.4 * self.link_threshold,
            low_text=0.5 * self.low_text,
            favour_recall=True,
        )

    def overridden(self, **values: float | None) -> Self:
        """A copy with each value that is not None."""
        return replace(self, **{name: value for name, value in values.items() if value is not None})  # type: ignore[arg-type]


@dataclass(frozen=True)
class ModelInfo:
    """The description stored in every Keras and ONNX file."""

    architecture: str
    task: str = "text"
    width: float = 1.0
    precision: str = "fp32"
    settings: Settings = field(default_factory=Settings)
    classes: tuple[str, ...] = ()
    anchors: tuple[float, ...] = ()

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str, source: str) -> Self:
        try:
            values = json.loads(text)
            if (version := values.pop("format_version")) > FORMAT_VERSION:
                raise ModelError(f"{source}: format version {version} needs a newer craft-sdk")
            values["settings"] = Settings(**values["settings"])
            values |= {name: tuple(value) for name, value in values.items() if isinstance(value, list)}
            return cls(**values)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise ModelError(f"{source}: its description is damaged ({error})") from error
