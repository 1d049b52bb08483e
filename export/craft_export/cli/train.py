"""craft-train."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from craft_sdk.cli import command
from craft_sdk.errors import UsageError, import_extra


def train(
    recipe: Annotated[
        str | None, typer.Argument(help="A TOML file, or: lite, lite2, vgg16, vgg16-bn, lite-yolo.")
    ] = None,
    output: Annotated[Path, typer.Option(help="The run's folder. A run already in it resumes.")] = Path("runs/craft"),
    data: Annotated[list[str] | None, typer.Option(help="A labelled data set; may be repeated.")] = None,
    validation: Annotated[list[str] | None, typer.Option(help="Default: a part of the data, held out.")] = None,
    weights: Annotated[str | None, typer.Option(help="Fine-tune from a file or name, as in craft-export.")] = None,
    architecture: Annotated[str | None, typer.Option(help="lite, lite2, vgg16-bn, vgg16 or lite-yolo.")] = None,
    imagenet: Annotated[str | None, typer.Option(help="Start a VGG encoder from this file, or 'download'.")] = None,
    steps: int | None = None,
    batch: int | None = None,
    crop: int | None = None,
    learning_rate: float | None = None,
    seed: int | None = None,
    label_frame: Annotated[str | None, typer.Option(help="auto, upright or stored.")] = None,
    others: Annotated[list[str] | None, typer.Option("--set", help="Any recipe setting, as NAME=VALUE.")] = None,
) -> None:
    """Train or fine-tune a detector. OUTPUT/best.keras goes straight into craft-export --weights."""
    named = {name: value for name, value in locals().items() if name not in ("recipe", "output", "others")}
    flags = {name: value for name, value in named.items() if value is not None} | dict(map(_setting, others or []))
    from craft_export.training.recipe import read_recipe

    checked = read_recipe(recipe, flags)
    import_extra("keras", "export")
    from craft_export.training.loop import train as run
    from craft_export.training.resuming import default_recipe

    run(checked if recipe else read_recipe(default_recipe(checked, output), flags), output)


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"--set needs NAME=VALUE, not {text!r}")
    try:
        return name.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return name.strip(), value  # a bare word


app = command(train)
