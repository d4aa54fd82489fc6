"""The request, response and route classes with which FastAPI reads and writes this service's JSON."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic_core import PydanticSerializationError, to_json

from app import jsontext
from app.service.refusals import refusal, reworded
from app.service.replies import Refusal
from tiling import TilingError

BODY_BYTES = 8 * 2**20
SHORT_BODY_BYTES = 16 * 1024  # a larger body may hold enough to keep quick requests waiting

# One large body at a time, since parsed JSON can take twenty times the memory of its text.
_PARSER = ThreadPoolExecutor(1)
_RETRY = {"Retry-After": {"description": "Seconds to wait", "schema": {"type": "integer"}}}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    413: {"model": Refusal, "description": "The body is above 8 MiB"},
    422: {"model": Refusal, "description": "Bad input, or work past the time or reply limit"},
    429: {"model": Refusal, "description": "The queue for slow work is full", "headers": _RETRY},
    503: {"model": Refusal, "description": "The job's process ended early", "headers": _RETRY},
}


def encoded(value: object) -> bytes:
    """Pydantic writes JSON five times as fast as `jsontext`, but no infinity, NaN or lone surrogate."""
    try:
        text = to_json(value)
        if b"Infinity" not in text and b"NaN" not in text:
            return text
    except PydanticSerializationError:
        pass
    return jsontext.dumps(value).encode()


def _decoded(raw: bytes) -> object:
    try:
        return jsontext.loads(raw.decode("utf-8-sig"), "body")
    except UnicodeDecodeError as error:
        reason = f"the encoding is not UTF-8 (byte {error.start:,}); send UTF-8 JSON"
        raise refusal(TilingError("body", reason)) from None
    except TilingError as error:
        raise refusal(error) from None


class JsonResponse(JSONResponse):
    def render(self, content: object) -> bytes:
        return encoded(content)


class JsonRequest(Request):
    """Stops reading at the size limit, and refuses a key that is given twice."""

    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            stated = self.headers.get("content-length", "")
            _check_size(float(stated) if stated.isdecimal() else 0)
            raw = bytearray()
            async for chunk in self.stream():
                raw += chunk
                _check_size(len(raw))
            if not raw:
                raise refusal(TilingError("body", "not valid JSON: it is empty"))
            self._body = bytes(raw)
        return self._body

    async def json(self) -> object:
        raw = await self.body()
        if len(raw) <= SHORT_BODY_BYTES:
            return _decoded(raw)
        return await asyncio.wrap_future(_PARSER.submit(_decoded, raw))


def _check_size(size: float) -> None:
    if size > BODY_BYTES:
        raise refusal(TilingError("body", f"is above the limit of 8 MiB ({BODY_BYTES:,} B)"), 413)


class JsonRoute(APIRoute):
    """FastAPI's own handler, given a `JsonRequest`. Bad input becomes a 422 with its first fault."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            # Plain `curl -d` calls its JSON a form. FastAPI reads a body with no type as JSON.
            request.scope["headers"] = [
                each for each in request.scope["headers"] if each[0] != b"content-type"
            ]
            try:
                return await handler(JsonRequest(request.scope, request.receive))
            except TilingError as error:
                raise refusal(error) from None
            except RequestValidationError as invalid:
                fault = invalid.errors()[0]
            part, *loc = fault["loc"]
            raise refusal(reworded(fault, loc), within=[part])

        return handle


def json_router(tag: str) -> APIRouter:
    """A router for routes that take a body."""
    return APIRouter(
        tags=[tag],
        route_class=JsonRoute,
        default_response_class=JsonResponse,
        responses=_REFUSALS,
        strict_content_type=False,
    )
