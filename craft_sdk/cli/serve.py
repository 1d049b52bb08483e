"""craft-serve."""

import os
from typing import Annotated

import typer

from craft_sdk.cli import command, options
from craft_sdk.detector import Detector
from craft_sdk.errors import import_extra
from craft_sdk.inputs import ReadOptions
from craft_sdk.server.limits import Limits
from craft_sdk.support.terminal import say

_MAX_PIXELS = 64_000_000  # enough for a 50-megapixel photo, or an A3 page at 400 dpi
_EXTRA_MODULES = ("fastapi", "fastapi_offline", "prometheus_client", "python_multipart", "uvicorn")


def serve(
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    api_key: Annotated[str | None, typer.Option(help="Require this key. Safer: set CRAFT_API_KEY.")] = None,
    max_bytes: Annotated[int, typer.Option(help="Refuse larger requests.")] = Limits.max_bytes,
    max_pixels: Annotated[int, typer.Option(min=1, help="Refuse larger images and pages.")] = _MAX_PIXELS,
    max_pages: Annotated[int, typer.Option(help="Refuse longer files.")] = Limits.max_pages,
    max_requests: Annotated[int, typer.Option(help="Refuse more requests at once.")] = Limits.max_requests,
    upload_seconds: Annotated[float, typer.Option(help="Refuse slower uploads.")] = Limits.upload_seconds,
    access_log: Annotated[bool, typer.Option("--access-log", help="Print a line for each request.")] = False,
    model: options.Model = None,
    provider: options.ProviderName = "auto",
    canvas_size: options.CanvasSize = None,
    mag_ratio: options.MagRatio = None,
    text_threshold: options.TextThreshold = None,
    link_threshold: options.LinkThreshold = None,
    low_text: options.LowText = None,
    score_threshold: options.ScoreThreshold = None,
    favour_recall: Annotated[bool, typer.Option("--favour-recall", help="Miss little; accept false words.")] = False,
    right_to_left: options.RightToLeft = False,
    dpi: options.Dpi = ReadOptions.dpi,
    device_id: options.DeviceIds = None,
    threads: options.Threads = None,
) -> None:
    """Find text over HTTP: POST an image or a PDF to /detect, or open / in a browser."""
    for module in _EXTRA_MODULES:
        import_extra(module, "serve")
    from craft_sdk.server import listening
    from craft_sdk.server.app import create_app

    # Typer's own `envvar` takes an empty variable for none, which would leave the server open.
    api_key = os.environ.get("CRAFT_API_KEY") if api_key is None else api_key
    limits = Limits(max_bytes, max_pages, max_requests, upload_seconds)
    detector = Detector(
        model,
        provider,
        canvas_size=canvas_size,
        mag_ratio=mag_ratio,
        text_threshold=text_threshold,
        link_threshold=link_threshold,
        low_text=low_text,
        score_threshold=score_threshold,
        favour_recall=favour_recall,
        right_to_left=right_to_left,
        dpi=dpi,
        max_pixels=max_pixels,
        device_id=device_id or 0,
        threads=threads,
    )
    service = create_app(detector, limits, api_key)
    with listening.listen(host, port) as listener:
        if api_key is None and not listening.is_local(listener):
            say("warning: anyone who can reach this port can use it; set CRAFT_API_KEY to require a key")
        say(f"serving {detector.info.architecture} on {detector.provider} at {listening.url_of(listener)}")
        listening.run(service, listener, access_log)


app = command(serve, needs_arguments=False)
