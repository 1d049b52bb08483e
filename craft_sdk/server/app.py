"""The routes."""

import asyncio
from collections.abc import Awaitable
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.requests import ClientDisconnect

from craft_sdk.detector import Detector
from craft_sdk.server.admission import Places, key_checks
from craft_sdk.server.failures import explain_failures
from craft_sdk.server.limits import Limits
from craft_sdk.server.metrics import Metrics
from craft_sdk.server.schemas import REFUSALS, UPLOAD_BODY, ErrorRow, Health, Options, PageRow
from craft_sdk.server.screening import screen
from craft_sdk.server.uploads import read_upload
from craft_sdk.server.workers import Workers

_STATIC = Path(__file__).with_name("static")
_OWN_FILES_ONLY = {"Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'"}


def create_app(detector: Detector, limits: Limits | None = None, api_key: str | None = None) -> FastAPI:
    """The service, for any ASGI server. With an `api_key`, /detect and /metrics ask for it."""
    limits = limits or Limits()
    needs_key, places, workers = key_checks(api_key), Places(limits.max_requests), Workers(detector)
    metrics = Metrics(lambda: places.taken)
    app: FastAPI = FastAPIOffline(
        title="craft-serve",
        version=version("craft-sdk"),
        redoc_url=None,  # ReDoc fetches its logo from another host
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.add_middleware(metrics.middleware)
    app.mount("/static", StaticFiles(directory=_STATIC))
    explain_failures(app)

    @app.post(
        "/detect",
        dependencies=needs_key,
        response_model=list[PageRow | ErrorRow],
        responses=REFUSALS,
        openapi_extra={"requestBody": UPLOAD_BODY},
    )
    async def detect(request: Request, options: Annotated[Options, Query()]) -> Response:
        """Find the text in an image or a PDF. The reply has a row for each page."""
        with places.take():
            upload = await read_upload(request, limits)
            pages = await run_in_threadpool(screen, upload.content, detector.reading, limits.max_pages)
            rows = await _unless_abandoned(request, workers.detect(upload, pages, options))
        metrics.pages.inc(pages)
        return Response(rows, media_type="application/json")

    @app.get("/health")
    async def health() -> Health:
        """Answers once the model is loaded, however many requests are waiting."""
        return Health(version=app.version, model=detector.info.architecture, provider=detector.provider)

    @app.get("/metrics", dependencies=needs_key, response_class=Response)
    async def read_metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html", headers=_OWN_FILES_ONLY)

    return app


async def _unless_abandoned(request: Request, work: Awaitable[bytes]) -> bytes:
    """Drop the work if its client leaves. Otherwise clients that time out and retry would bury the server."""
    working = asyncio.ensure_future(work)
    leaving = asyncio.ensure_future(request.receive())  # after the body, the only message is the disconnection
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()
