"""craft-synth."""

import json
from pathlib import Path
from typing import Annotated

import typer

from craft_sdk.cli import command
from craft_sdk.errors import UsageError, import_extra
from craft_sdk.support.arrays import rounded
from craft_sdk.support.concurrency import ordered_map, usable_cores
from craft_sdk.support.files import atomic_path
from craft_sdk.support.terminal import progress_bar, say
from craft_sdk.writers.pictures import save_image


def synth(
    output: Annotated[Path, typer.Option(help="A new or empty folder.")],
    count: Annotated[int, typer.Option(min=1)] = 1000,
    kind: Annotated[
        list[str] | None,
        typer.Option(help="As docs/data.md lists them; may be repeated."),
    ] = None,
    size: int = 640,
    seed: int = 0,
    fonts: Annotated[list[Path] | None, typer.Option(exists=True, help="Default: the system's fonts.")] = None,
    words: Annotated[Path | None, typer.Option(exists=True, help="A text file. Default: made-up words.")] = None,
    backgrounds: Annotated[list[Path] | None, typer.Option(exists=True, help="Photos without text.")] = None,
) -> None:
    """Draw images with a box for every word and character, as a data set for craft-train and craft-eval."""
    import_extra("fontTools", "export")
    from craft_export.synth.synthesiser import DEFAULT_KINDS, Synthesiser

    if output.exists() and any(output.iterdir()):
        raise UsageError(f"{output}: the folder is not empty")
    synthesiser = Synthesiser(kind or DEFAULT_KINDS, size, seed, fonts or (), words, backgrounds or ())

    def draw(index: int) -> str:
        image, labels = synthesiser[index]
        source = f"images/{index:06}.jpg"
        save_image(output / source, image)
        items = [
            {"polygon": rounded(label.polygon), "text": label.text, "characters": rounded(label.characters)}
            for label in labels
            if label.characters is not None and not label.ignore
        ]
        return json.dumps({"source": source, "page": 1, "width": size, "height": size, "detections": items})

    with (
        atomic_path(output / "labels.jsonl") as draft,
        draft.open("w") as file,
        progress_bar("drawing", count) as advance,
    ):
        for row in ordered_map(draw, range(count), usable_cores()):
            file.write(row + "\n")
            advance(1)
    say(f"wrote {count} images and their labels to {output}")


app = command(synth)
