"""A model file, read and made ready for a session. `onnx` is slow to import, so only a rewrite brings it in."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from google.protobuf.message import DecodeError

from craft_sdk.engine.outline import read_outline
from craft_sdk.engine.rewrites import strips, winograd
from craft_sdk.errors import ModelError
from craft_sdk.model_info import METADATA_KEY, ModelInfo
from craft_sdk.support.arrays import Array

if TYPE_CHECKING:
    from craft_sdk.engine.rewrites.graph import Graph

Size = tuple[int, int]
"""A canvas's height and width."""

_LIGHT_BYTES = 16_000_000


@dataclass(frozen=True)
class ModelFile:
    """A network from (B, H, W, 3) uint8 RGB to one output.

    Attributes:
        content: The ONNX bytes that a session is made from.
        fixed_size: The canvas's size, if it takes no other.
        kernels: Further inputs of every run.
    """

    path: Path
    info: ModelInfo
    content: bytes = field(repr=False)
    takes_batches: bool = True
    fixed_size: Size | None = None
    kernels: Mapping[str, Array] = field(default_factory=dict, repr=False)

    @classmethod
    def read(cls, path: Path, for_cpu: bool = False) -> Self:
        """Open one of our files, or a plain CRAFT export. `for_cpu` applies the rewrites that suit it."""
        if path.suffix in (".pth", ".pt", ".keras"):
            raise ModelError(f"{path}: these are weights; convert them first: craft-export --weights {path}")
        with _reading(path):
            content = path.read_bytes()
            outline = read_outline(content)
        description = outline.metadata.get(METADATA_KEY)
        info = ModelInfo.from_json(description, str(path)) if description else None
        may_rewrite = for_cpu and (strips.may_suit(outline) or winograd.may_suit(outline))
        if info and outline.is_whole and not may_rewrite:
            _check_weights(path, outline.weights)
            return cls(path, info, content)
        del content, outline  # two copies of the weights
        return cls._read_graph(path, info, for_cpu)

    @classmethod
    def _read_graph(cls, path: Path, info: ModelInfo | None, for_cpu: bool) -> Self:
        from craft_sdk.engine.rewrites.graph import Graph
        from craft_sdk.engine.rewrites.plain import adapt_plain

        with _reading(path):
            graph = Graph.load(path)
        _check_weights(path, graph.constants)
        info, takes_batches, fixed_size = (info, True, None) if info else adapt_plain(graph, path)
        kernels = {}
        if for_cpu:
            strips.run_stem_in_strips(graph)
            kernels = winograd.apply_winograd(graph)
        return cls(path, info, _serialise(graph), takes_batches, fixed_size, kernels)

    def in_float16(self) -> Self:
        """A float32 file from craft-export, as `craft-export --precision fp16` would have written it."""
        from craft_sdk.engine.rewrites.float16 import to_float16
        from craft_sdk.engine.rewrites.graph import Graph

        graph = Graph.load(self.path)
        to_float16(graph)
        return replace(self, content=_serialise(graph), info=replace(self.info, precision="fp16"))

    @property
    def is_light(self) -> bool:
        """Whether it is small enough to keep several sessions of, and to run several canvases at once."""
        return len(self.content) + sum(kernel.nbytes for kernel in self.kernels.values()) < _LIGHT_BYTES


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from error
    except (DecodeError, ValueError, TypeError) as error:
        raise ModelError(f"{path}: not a readable ONNX file ({error})") from error


def _check_weights(path: Path, weights: Mapping[str, Array]) -> None:
    """A ReLU can turn NaN into 0, so the output would only look empty. A lone infinity may be a bound of a Clip."""
    for name, values in weights.items():
        if values.dtype.kind == "f" and not (np.isfinite(values) if values.size > 1 else ~np.isnan(values)).all():
            raise ModelError(f"{path}: its weights ({name}) hold NaN or infinity; the training may have diverged")


def _serialise(graph: Graph) -> bytes:
    return bytes(graph.to_model().SerializeToString())
