"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from craft_sdk.engine import Provider

Model = Annotated[Path | None, typer.Option("--model", help="An ONNX file, or lite-fp32. Default: the built-in model.")]
ProviderName = Annotated[Provider, typer.Option("--provider", help="A named provider runs or fails.")]
CanvasSize = Annotated[int | None, typer.Option(help="One pass, with the long side at most this.")]
MagRatio = Annotated[float | None, typer.Option(help="One pass, enlarged by at most this.")]
TextThreshold = Annotated[float | None, typer.Option(help="Drop words that score less than this.")]
LinkThreshold = Annotated[float | None, typer.Option(help="Affinity above this joins characters.")]
LowText = Annotated[float | None, typer.Option(help="Region scores above this are text.")]
ScoreThreshold = Annotated[float | None, typer.Option(help="The least score of a labelled box.")]
RightToLeft = Annotated[bool, typer.Option("--right-to-left", help="The order of Arabic and Hebrew.")]
Dpi = Annotated[float, typer.Option(help="The resolution of PDF pages.")]
DeviceIds = Annotated[list[int] | None, typer.Option(help="A GPU; repeat it to use several.")]
Threads = Annotated[int | None, typer.Option(help="Default: every usable core.")]
