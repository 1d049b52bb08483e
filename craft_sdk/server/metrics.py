"""Prometheus metrics."""

import time
from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    """Each app has a registry of its own, so that one process can hold several."""

    def __init__(self, requests_held: Callable[[], float]) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        Gauge("craft_requests_held", "Requests uploading, waiting or running.", registry=registry).set_function(
            requests_held
        )
        self.pages = Counter("craft_pages", "Images and pages in successful replies.", registry=registry)
        self._requests = Counter("craft_requests", "Replies of POST /detect.", ["status"], registry=registry)
        self._seconds = Histogram(
            "craft_request_seconds",
            "From a request's start to its successful reply.",
            registry=registry,
            buckets=_SECONDS,
        )

    def middleware(self, app: ASGIApp) -> ASGIApp:
        """Counts outside the route, since a wrong key or option never reaches it."""

        async def counted(scope: Scope, receive: Receive, send: Send) -> None:
            if scope.get("method") != "POST" or not scope["path"].endswith("/detect"):
                return await app(scope, receive, send)
            started, status = time.perf_counter(), 500

            async def noting_status(message: Message) -> None:
                nonlocal status
                status = message.get("status", status)
                await send(message)

            try:
                await app(scope, receive, noting_status)
            finally:
                self._requests.labels(status).inc()
                if status == 200:  # quick refusals would make an overloaded server look fast
                    self._seconds.observe(time.perf_counter() - started)

        return counted
