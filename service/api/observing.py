"""Give each request an id, a line in the log and a place in the metrics."""

import asyncio
import os
import random
import re
import time
from functools import cache

from prometheus_client import REGISTRY, CollectorRegistry, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.logs import log_line, request_id, write_log

SHARED_METRICS = "PROMETHEUS_MULTIPROC_DIR"
USABLE_ID = re.compile(rb"[\w.-]{1,64}")
PROBES = frozenset({"/health", "/ready", "/metrics"})
FLUSH_SECONDS = 0.05
# A pipe keeps a write of this size whole, so the lines of several processes do not mix.
MOST_BUFFERED_BYTES = 4096

SECONDS = Histogram(
    "clinlogit_request_seconds",
    "Time to answer a request.",
    ["route", "status"],
    buckets=[0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1, 5, 30, 120],
)
HEAVY_CALLS = Gauge(
    "clinlogit_heavy_calls", "Calls in the process pool or waiting for it.", multiprocess_mode="livesum"
)
DATABASE_UP = Gauge("clinlogit_database_up", "Whether the database answers.", multiprocess_mode="mostrecent")
JOBS = Gauge("clinlogit_jobs", "Jobs in the database.", ["status"], multiprocess_mode="mostrecent")


class RequestObserver:
    """Middleware. It names the route and never the URL, which may name a subject."""

    def __init__(self, app: ASGIApp, log_requests: bool) -> None:
        self._app, self._log_requests = app, log_requests
        self._lines = bytearray()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, identity, status = time.perf_counter(), _identity(scope), 500
        request_id.set(identity.decode())

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", identity)]
            await send(message)

        try:
            await self._app(scope, receive, send_marked)
        finally:
            self._record(scope, status, time.perf_counter() - started)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        route = scope.get("route")
        _series(route.name if route else "none", status).observe(seconds)
        path = route.path if route else None
        if not self._log_requests or (status == 200 and path in PROBES):
            return
        fields = {
            "message": "request",
            "request_id": request_id.get(),
            "method": scope["method"],
            "route": path,
            "status": status,
            "ms": round(1000 * seconds, 2),
            "key": scope["state"].get("key"),
            "code": scope["state"].get("code"),
            "client": (scope.get("client") or [None])[0],
        }
        self._log(log_line("info", fields))

    def _log(self, line: bytes) -> None:
        """Lines leave in batches, as a write costs a good part of a prediction."""
        if len(self._lines) + len(line) > MOST_BUFFERED_BYTES:
            self._flush()
        if not self._lines:
            asyncio.get_running_loop().call_later(FLUSH_SECONDS, self._flush)
        self._lines += line

    def _flush(self) -> None:
        if self._lines:
            write_log(bytes(self._lines))
            self._lines.clear()


def exposition() -> bytes:
    """Of all the processes of this server."""
    if SHARED_METRICS not in os.environ:
        return generate_latest(REGISTRY)
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)


@cache
def _series(route: str, status: int) -> Histogram:
    return SECONDS.labels(route, status)


def _identity(scope: Scope) -> bytes:
    """The caller's own id, if it sent a plain one."""
    for name, value in scope["headers"]:
        if name == b"x-request-id" and USABLE_ID.fullmatch(value):
            return bytes(value)
    return b"%016x" % random.getrandbits(64)
