"""craft-eval."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from craft_sdk.cli import command, options
from craft_sdk.detector import Detector
from craft_sdk.errors import UsageError
from craft_sdk.evaluation import measuring
from craft_sdk.evaluation.datasets import LabelFrame, read_dataset
from craft_sdk.evaluation.predictions import read_predictions
from craft_sdk.support.terminal import say


def evaluate(
    dataset: Annotated[Path, typer.Argument(help="A folder of images and labels, or one label file.")],
    model: options.Model = None,
    provider: options.ProviderName = "auto",
    predictions: Annotated[Path | None, typer.Option(help="Score these craft-detect rows; run no model.")] = None,
    protocol: Literal["iou", "deteval"] = "iou",
    quads: Annotated[bool, typer.Option("--quads", help="Score the quads, not the polygons.")] = False,
    search: Annotated[bool, typer.Option("--search", help="Also find the best thresholds.")] = False,
    draw: Annotated[Path | None, typer.Option(help="A folder for pictures of the worst images.")] = None,
    worst: Annotated[int, typer.Option(min=1, help="How many of them to draw.")] = 10,
    as_json: Annotated[bool, typer.Option("--json")] = False,
    images: Annotated[Path | None, typer.Option(help="The images' folder, if it is elsewhere.")] = None,
    label_frame: Annotated[LabelFrame, typer.Option(help="Whether labels follow EXIF rotation.")] = "auto",
    canvas_size: options.CanvasSize = None,
    mag_ratio: options.MagRatio = None,
    text_threshold: options.TextThreshold = None,
    link_threshold: options.LinkThreshold = None,
    low_text: options.LowText = None,
) -> None:
    """Score a model on labelled images, in percent: precision, recall and H-mean, or AP50 for labelled boxes."""
    if predictions and (search or model):
        raise UsageError("--predictions runs no model, so it goes with neither --model nor --search")
    data = read_dataset(dataset, images, label_frame)
    say(data.summary())
    report: dict[str, Any] = {}
    if predictions:
        results = read_predictions(predictions, data.samples, quads)
    else:
        thresholds = {"text_threshold": text_threshold, "link_threshold": link_threshold, "low_text": low_text}
        detector = Detector(model, provider, canvas_size=canvas_size, mag_ratio=mag_ratio, **thresholds)  # type: ignore[arg-type]
        results, best = measuring.predict(detector, data.samples, quads, protocol if search else None)
        report |= {"best": best} if search else {}
    report = {**measuring.evaluate(results, data.samples, protocol), "images": len(results), **report}
    if draw:
        measuring.draw_worst(results, data.samples, draw, worst)
    if as_json:
        print(json.dumps(report))
        return
    best = report.pop("best", {})
    print("  ".join(f"{name} {round(value, 1)}" for name, value in report.items()))
    if best:
        flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in best.items() if name != "hmean")
        print(f"best: hmean {best['hmean']:.1f} with {flags}")


app = command(evaluate)
