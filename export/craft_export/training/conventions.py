"""The defaults that differ between families of networks, because their published weights were taught differently."""

from typing import NamedTuple

from craft_export.synth.synthesiser import DEFAULT_KINDS
from craft_export.training.targets import AffinityRule
from craft_sdk.model_info import ModelInfo


class Conventions(NamedTuple):
    affinity: AffinityRule
    link_size: float
    kinds: tuple[str, ...]


_LITE = Conventions("ribbon", 1.0, DEFAULT_KINDS)
# Asked for larger links, or shown dense print, the official weights swell every blob, and words merge.
_VGG = Conventions("any-direction", 0.75, ("scene",))


def conventions_of(info: ModelInfo) -> Conventions:
    return _VGG if info.architecture.startswith("vgg") else _LITE
