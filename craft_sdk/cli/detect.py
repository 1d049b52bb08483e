"""craft-detect."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from craft_sdk.cli import SOME_FAILED, command, options
from craft_sdk.detections import Level
from craft_sdk.detector import Detector
from craft_sdk.inputs import ReadOptions
from craft_sdk.inputs.video import check_fps
from craft_sdk.support.terminal import say
from craft_sdk.writers.outputs import Format, Outputs
from craft_sdk.writers.runs import run
from craft_sdk.writers.settings import describe


def detect(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Images, PDFs, videos, folders of them, or - for stdin.")
    ],
    model: options.Model = None,
    provider: options.ProviderName = "auto",
    output: Annotated[Path | None, typer.Option(help="A file; a folder for icdar and labelme.")] = None,
    format: Annotated[Format | None, typer.Option(help="Default: jsonl, or html for an .html output.")] = None,
    include: Annotated[list[str] | None, typer.Option(help="Any of angles,characters,lines.")] = None,
    level: Annotated[Level, typer.Option(help="What a row, an outline, a crop or a label is of.")] = "word",
    right_to_left: options.RightToLeft = False,
    draw: Annotated[Path | None, typer.Option(help="A folder for overlays.")] = None,
    heat_maps: Annotated[Path | None, typer.Option(help="A folder for heat maps.")] = None,
    crops: Annotated[Path | None, typer.Option(help="A folder for straightened crops.")] = None,
    masks: Annotated[Path | None, typer.Option(help="A folder for masks: white on text.")] = None,
    redact: Annotated[Path | None, typer.Option(help="A folder for copies with the text blacked out.")] = None,
    favour_recall: Annotated[
        bool | None, typer.Option(help="Miss little, and accept false words. Default: only with --redact.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with an interrupted run.")] = False,
    force_resume: Annotated[bool, typer.Option("--force-resume", help="Resume though the settings differ.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that may hold someone's work.")] = False,
    canvas_size: options.CanvasSize = None,
    mag_ratio: options.MagRatio = None,
    text_threshold: options.TextThreshold = None,
    link_threshold: options.LinkThreshold = None,
    low_text: options.LowText = None,
    score_threshold: options.ScoreThreshold = None,
    dpi: options.Dpi = ReadOptions.dpi,
    fps: Annotated[float | None, typer.Option(help="Frames to take from each second of video. Default: all.")] = None,
    videos: Annotated[bool, typer.Option("--videos", help="Read the videos in folders too.")] = False,
    max_pixels: Annotated[int, typer.Option(help="Refuse larger images.")] = ReadOptions.max_pixels,
    device_id: options.DeviceIds = None,
    threads: options.Threads = None,
) -> None:
    """Find text. Prints one JSON object for each image, page or video frame."""
    check_fps(fps)
    output = None if output == Path("-") else output
    format = format or ("html" if output and output.suffix == ".html" else "jsonl")
    extras = [name.strip() for names in include or () for name in names.split(",")]
    outputs = Outputs(
        format,
        output,
        extras,
        overlays=draw,
        heat_maps=heat_maps,
        crops=crops,
        resume=resume or force_resume,
        overwrite=overwrite,
        any_settings=force_resume,
        level=level,
        masks=masks,
        redactions=redact,
    )
    detector = Detector(
        model,
        provider,
        canvas_size=canvas_size,
        mag_ratio=mag_ratio,
        text_threshold=text_threshold,
        link_threshold=link_threshold,
        low_text=low_text,
        score_threshold=score_threshold,
        favour_recall=bool(redact) if favour_recall is None else favour_recall,
        right_to_left=right_to_left,
        dpi=dpi,
        max_pixels=max_pixels,
        device_id=device_id or 0,
        threads=threads,
    )
    settings = describe(detector, model, outputs, fps)
    started = time.perf_counter()
    # Rows on the terminal are their own progress, and would tear the bar.
    show_progress = bool(output) or not sys.stdout.isatty()
    totals = run(detector, paths, outputs, settings, show_progress, fps, videos)
    say(
        f"{totals.detections} detections in {totals.pages - totals.failures} images, {totals.failures} failed, "
        f"{time.perf_counter() - started:.2f} s on {detector.provider}"
    )
    if totals.kept:
        say(f"kept the label files that {totals.kept} other images had already")
    if totals.may_pass and output:
        say(f"the cause of {totals.may_pass} failures may pass; to try again, run the same command with --resume")
    if totals.failures:
        raise typer.Exit(SOME_FAILED)


app = command(detect)
