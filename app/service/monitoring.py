"""What an operator sees: an id and one log line for each request, and `/metrics`."""

import asyncio
import json
import logging
import os
import re
import time
from functools import cache, lru_cache

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.service.settings import settings

ID_HEADER = b"x-request-id"
LOGGED_CHARS = 200  # keeps a line within one atomic write to a pipe that several workers share
METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})

_PLAIN_ID = re.compile(rb"[A-Za-z0-9._:=+/-]{1,128}")
_REQUESTS = Counter("ascend_tiling_requests", "Requests answered.", ["method", "route", "status"])
_SECONDS = Histogram(
    "ascend_tiling_request_seconds",
    "From a request's head to the end of its reply.",
    ["route"],
    buckets=(0.0005, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60),
)

access_log = logging.getLogger("ascend_tiling.access")
router = APIRouter(tags=["operation"])


class Exposition(Response):
    media_type = "text/plain; version=0.0.4"


@router.get("/metrics", response_class=Exposition)
def metrics() -> Response:
    """Counts and durations of requests for Prometheus, summed over the workers."""
    registry = REGISTRY
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        registry = CollectorRegistry()
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return Exposition(generate_latest(registry))


@cache
def _series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(method, route, status), _SECONDS.labels(route)


@lru_cache(maxsize=1)
def _timestamp(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))


def _request_id(scope: Scope) -> bytes:
    for name, value in scope["headers"]:
        if name == ID_HEADER and _PLAIN_ID.fullmatch(value):
            return bytes(value)
    return os.urandom(8).hex().encode()


def _log(scope: Scope, request_id: bytes, status: int, seconds: float) -> None:
    """One JSON object in ASCII."""
    second, millisecond = divmod(time.time_ns() // 10**6, 1000)
    client = (scope.get("client") or ("",))[0]
    line = (
        f'{{"time":"{_timestamp(second)}.{millisecond:03}Z","id":"{request_id.decode()}",'
        f'"client":{_quoted(client)},"method":{_quoted(scope["method"])},"path":{_quoted(scope["path"])},'
        f'"status":{status},"ms":{seconds * 1000:.2f}}}'
    )
    # `info` would walk the stack for a caller that is always this one.
    access_log.handle(access_log.makeRecord(access_log.name, logging.INFO, __file__, 0, line, (), None))


def _quoted(text: str) -> str:
    return json.encoder.encode_basestring_ascii(text[:LOGGED_CHARS])


def _set_up_logging() -> None:
    """Lines go to standard error, unless the program that runs the service has configured `logging`."""
    if access_log.level == logging.NOTSET:
        access_log.setLevel(logging.INFO)
    if not access_log.hasHandlers():
        access_log.addHandler(logging.StreamHandler())
    # Uvicorn's own line would be a second one for each request.
    theirs = logging.getLogger("uvicorn.access")
    theirs.handlers, theirs.propagate = [], False


async def server_error(request: Request, error: Exception) -> Response:
    """Starlette answers a crash from outside all middleware, so the id is added here."""
    headers = {ID_HEADER.decode(): request.scope["request_id"].decode()}
    return PlainTextResponse("Internal Server Error", 500, headers)


class Monitor:
    """Plain ASGI middleware: Starlette's `BaseHTTPMiddleware` would add a task to every request."""

    def __init__(self, app: ASGIApp) -> None:
        self.app, self.logs = app, settings().access_log
        _set_up_logging()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        start, request_id, status = time.perf_counter(), _request_id(scope), 500
        scope["request_id"] = request_id

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (ID_HEADER, request_id)]
            await send(message)

        try:
            return await self.app(scope, receive, send_with_id)
        finally:
            # The requests that are waiting get their replies first.
            asyncio.get_running_loop().call_soon(self._record, scope, status, time.perf_counter() - start)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's pattern, never the path: a client must not be able to add series.
        method = scope["method"] if scope["method"] in METHODS else "other"
        count, duration = _series(method, getattr(scope.get("route"), "path", "other"), status)
        count.inc()
        duration.observe(seconds)
        if self.logs and access_log.isEnabledFor(logging.INFO):
            _log(scope, scope["request_id"], status, seconds)
