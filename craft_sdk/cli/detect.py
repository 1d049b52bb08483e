"""craft-detect."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from craft_sdk.cli import SOME_FAILED, command, options
from craft_sdk.detector import Detector
from craft_sdk.inputs import ReadOptions
from craft_sdk.support.terminal import say
from craft_sdk.writers.outputs import Format, Outputs
from craft_sdk.writers.runs import run


def detect(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Images, PDFs, and folders of them.")],
    model: options.Model = None,
    provider: options.ProviderName = "auto",
    output: Annotated[Path | None, typer.Option(help="A file; a folder for icdar and labelme.")] = None,
    format: Annotated[Format | None, typer.Option(help="Default: jsonl, or html for an .html output.")] = None,
    include: Annotated[list[str] | None, typer.Option(help="Any of angles,characters,lines.")] = None,
    draw: Annotated[Path | None, typer.Option(help="A folder for overlays.")] = None,
    heat_maps: Annotated[Path | None, typer.Option(help="A folder for heat maps.")] = None,
    crops: Annotated[Path | None, typer.Option(help="A folder for straightened crops.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with an interrupted run.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace existing label files.")] = False,
    canvas_size: options.CanvasSize = None,
    mag_ratio: options.MagRatio = None,
    text_threshold: options.TextThreshold = None,
    link_threshold: options.LinkThreshold = None,
    low_text: options.LowText = None,
    score_threshold: Annotated[float | None, typer.Option(help="The least score of a labelled box.")] = None,
    dpi: Annotated[float, typer.Option(help="The resolution of PDF pages.")] = ReadOptions.dpi,
    max_pixels: Annotated[int, typer.Option(help="Refuse larger images.")] = ReadOptions.max_pixels,
    device_id: Annotated[list[int] | None, typer.Option(help="A GPU; repeat it to use several.")] = None,
    threads: Annotated[int | None, typer.Option(help="Default: every usable core.")] = None,
) -> None:
    """Find text. Prints one JSON object for each image or page."""
    format = format or ("html" if output and output.suffix == ".html" else "jsonl")
    extras = [name.strip() for names in include or () for name in names.split(",")]
    outputs = Outputs(format, output, extras, draw, heat_maps, crops, resume, overwrite)
    detector = Detector(
        model,
        provider,
        canvas_size=canvas_size,
        mag_ratio=mag_ratio,
        text_threshold=text_threshold,
        link_threshold=link_threshold,
        low_text=low_text,
        score_threshold=score_threshold,
        dpi=dpi,
        max_pixels=max_pixels,
        device_id=device_id or 0,
        threads=threads,
    )
    started = time.perf_counter()
    # Rows on the terminal are their own progress, and would tear the bar.
    totals = run(detector, paths, outputs, show_progress=bool(output) or not sys.stdout.isatty())
    say(
        f"{totals.detections} detections in {totals.pages - totals.failures} images, {totals.failures} failed, "
        f"{time.perf_counter() - started:.2f} s on {detector.provider}"
    )
    if totals.failures:
        raise typer.Exit(SOME_FAILED)


app = command(detect)
