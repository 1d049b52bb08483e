"""craft-export."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from craft_sdk.cli import command
from craft_sdk.errors import UsageError, import_extra
from craft_sdk.support.terminal import say


def export(
    weights: Annotated[str, typer.Option(help="A .keras or .pth file, craft-mlt-25k (a download), or lite.")],
    output: Path = Path("craft.onnx"),
    precision: Literal["fp32", "fp16", "int8"] = "fp32",
    compress: Annotated[bool, typer.Option("--compress", help="Trade a little accuracy of a VGG for speed.")] = False,
    keep: Annotated[float, typer.Option(help="The share of the 3x3 convs' cost that --compress keeps.")] = 0.33,
    calibration: Annotated[list[Path] | None, typer.Option(help="Your images, for --compress and int8.")] = None,
    int8_target: Literal["cpu", "tensorrt"] = "cpu",
    min_agreement: Annotated[float, typer.Option(min=0, max=100, help="Refuse a lossy model below this.")] = 90,
    refiner: Annotated[str | None, typer.Option(help="Link whole lines: a file, or craft-refiner-ctw1500.")] = None,
) -> None:
    """Convert weights to one ONNX file, checked against the Keras model."""
    for source in (weights, refiner):
        if source and Path(source).exists() and output.exists() and output.samefile(source):
            raise UsageError(f"{output}: the output would overwrite the weights")
    os.environ["KERAS_BACKEND"] = "tensorflow"  # tf2onnx reads nothing else, whatever the weights were trained on
    import_extra("tf2onnx", "export")
    from craft_export.convert import pipeline
    from craft_export.weights.store import add_refiner, load_network

    model = load_network(weights)
    if refiner and compress:
        raise UsageError("--compress does not work with --refiner")
    report = pipeline.export(
        add_refiner(model, refiner) if refiner else model,
        output,
        precision,
        keep=keep if compress else None,
        calibration=calibration or (),
        int8_target=int8_target,
        min_agreement=min_agreement,
    )
    say(f"wrote {output}: {report}")


app = command(export)
