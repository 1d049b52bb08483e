"""The one table of what differs between architectures."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from craft_export.networks import lite, vgg, yolo
from craft_export.networks.blocks import Tensor
from craft_sdk.errors import UsageError
from craft_sdk.model_info import ModelInfo

AffinityRule = Literal["ribbon", "any-direction", "paper"]


@dataclass(frozen=True)
class Architecture:
    """A network, and how it is taught and converted.

    Attributes:
        family: Architectures of one family can start from each other's weights.
        outputs: CRAFT's two "maps"; those and each word's height and direction, as "shapes"; or labelled "boxes".
        affinity, link_size: How the links between characters are drawn for it.
        kinds: The synthetic images that it is shown by default. With none, it gets the usual mix.
        fine_tuning: The shipped recipe that applies when it is given data, and no recipe.
        imagenet: Whose ImageNet weights fit its encoder.
    """

    build: Callable[[Tensor, ModelInfo], Tensor]
    family: str
    outputs: Literal["maps", "shapes", "boxes"] = "maps"
    affinity: AffinityRule = "ribbon"
    link_size: float = 1.0
    kinds: tuple[str, ...] = ()
    fine_tuning: str | None = None
    imagenet: Literal["torch", "keras"] | None = None
    is_compressible: bool = False
    takes_refiner: bool = False

    @property
    def task(self) -> str:
        return "boxes" if self.outputs == "boxes" else "text"


# Asked for larger links, or shown dense print, the official weights swell every blob, and words merge.
_VGG = Architecture(
    vgg.vgg16,
    "vgg16",
    affinity="any-direction",
    link_size=0.75,
    kinds=("scene",),
    fine_tuning="fine-tune-vgg",
    is_compressible=True,
)

ARCHITECTURES = {
    "vgg16-bn": replace(_VGG, build=vgg.vgg16_bn, family="vgg16-bn", imagenet="torch", takes_refiner=True),
    "vgg16": replace(_VGG, imagenet="keras"),
    "lite": Architecture(lite.lite, "lite", fine_tuning="fine-tune-lite"),
    "lite2": Architecture(lite.lite2, "lite", "shapes", fine_tuning="fine-tune-lite"),
    "lite-yolo": Architecture(yolo.lite_yolo, "lite", "boxes"),
}


def architecture_named(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise UsageError(f"unknown architecture {name!r}; choose from {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[name]
