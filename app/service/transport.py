"""From a request's bytes to a typed body, and from a result or a refusal to the reply's bytes."""

import asyncio
import re
from collections.abc import Callable, Coroutine, Sequence
from functools import cache, partial
from importlib import import_module
from typing import Any, NamedTuple, TypeVar, get_type_hints

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError, to_json
from starlette.requests import ClientDisconnect

from app import jsontext
from app.service.jobs import Full, Lane, Lost, Overtime
from app.service.replies import Refusal
from app.service.settings import settings
from tiling.core.errors import TilingError, nearest, show

BODY_BYTES = 8 * 2**20
INLINE_BODY_BYTES = 1024  # a larger body may hold enough work to stall the event loop
SHORT_BODY_BYTES = 16 * 1024  # and one larger than this, enough to hold up the short lane

Model = TypeVar("Model", bound=BaseModel)
Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
Location = Sequence[str | int]

_INLINE: dict[Callable[..., Any], Callable[[Any], bool]] = {}
_RETRY = {"Retry-After": {"description": "Seconds to wait", "schema": {"type": "integer"}}}


def encoded(value: Any) -> bytes:
    """Pydantic writes JSON five times as fast as `jsontext`, but no infinity, NaN or lone surrogate."""
    try:
        text = to_json(value)
        if b"Infinity" not in text and b"NaN" not in text:
            return text
    except PydanticSerializationError:
        pass
    return jsontext.dumps(value).encode()


def reply(value: Any, status: int = 200) -> Response:
    """A result as it is. The reply models only document it, so nothing is validated twice."""
    return Response(encoded(value), status, media_type="application/json")


def problem(error: TilingError, within: Location = ("body",)) -> dict[str, Any]:
    """One entry of FastAPI's `detail` list. An argument such as inputs[0].shape becomes its `loc`."""
    # Strict JSON readers refuse a lone surrogate, which a user's key may hold.
    argument, message = (
        text.encode(errors="backslashreplace").decode() for text in (error.argument, str(error))
    )
    steps = [] if argument == "body" else re.findall(r"\[([0-9]{1,9})\]|([^.\[]+)", argument)
    loc = [*within, *(name or int(index) for index, name in steps)]
    return {"type": "value_error", "loc": loc, "msg": message}


def refusal(error: TilingError, status: int = 422) -> Response:
    return reply({"detail": [problem(error)]}, status)


@cache
def _keys(model: type[BaseModel]) -> tuple[str, ...]:
    return tuple(field.alias or name for name, field in model.model_fields.items())


def validated(model: type[Model], value: Any) -> Model:
    """`value` as a request of this type, or a TilingError for its first fault."""
    keys = _keys(model)
    if not isinstance(value, dict):
        raise TilingError("body", f"must be a JSON object, not {show(value)}; its keys: {', '.join(keys)}")
    for key in value:
        if key not in keys:
            raise TilingError(key[:80], f"unknown key {show(key)}; {nearest(key, keys)}")
    try:
        return model.model_validate(value)
    except ValidationError as invalid:
        fault = invalid.errors(include_url=False)[0]
    if isinstance(cause := fault.get("ctx", {}).get("error"), TilingError):
        raise cause
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in fault["loc"])
    if fault["type"] == "missing":
        raise TilingError(path[1:], "missing; this key is required")
    raise TilingError(
        path[1:] or "body", f"{fault['msg'].removeprefix('Input ')}, not {show(fault['input'])}"
    )


def _parsed(model: type[Model], raw: bytes) -> Model:
    try:
        text = raw.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise TilingError(
            "body", f"the encoding is not UTF-8 (byte {error.start:,}); send UTF-8 JSON"
        ) from None
    return validated(model, jsontext.loads(text, "body"))


async def _read(request: Request) -> bytes | None:
    """The body, or None as soon as it is known to be past the limit."""
    for name, value in request.scope["headers"]:
        if name == b"content-length" and value.isdigit() and float(value) > BODY_BYTES:
            return None
    body = bytearray()
    while True:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body += message.get("body", b"")
        if len(body) > BODY_BYTES:
            return None
        if not message.get("more_body"):
            return bytes(body)


def inline_when(is_quick: Callable[[Any], bool]) -> Callable[[Endpoint], Endpoint]:
    """Answer small bodies that pass the test on the event loop: a job would cost more than they do."""

    def mark(endpoint: Endpoint) -> Endpoint:
        _INLINE[endpoint] = is_quick
        return endpoint

    return mark


class Lanes(NamedTuple):
    short: Lane
    long: Lane


def _load_routes() -> None:
    import_module("app.main")


@cache
def lanes() -> Lanes:
    given = settings()
    queues = given.short_queue, given.long_queue
    return Lanes(*(Lane(given.jobs, queue, given.job_seconds, _load_routes) for queue in queues))


def _job(endpoint: Callable[[Any], Any], model: type[BaseModel], raw: bytes) -> Response:
    """In a child process: all from the body's bytes to the reply's."""
    try:
        response = reply(endpoint(_parsed(model, raw)))
    except TilingError as error:
        return refusal(error)
    if (size := len(response.body)) > (most := settings().reply_bytes):
        reason = f"the reply would take {size:,} B, above the limit of {most:,} B; ask for less at a time"
        return refusal(TilingError("body", reason))
    return response


async def _queued(lane: Lane, job: Callable[[], Response]) -> Response:
    try:
        return await lane.run(job)
    except Full:
        return _unserved(429, "busy", "the service has no room for more work of this kind; try again shortly")
    except Overtime:
        reason = f"the work took longer than the limit of {settings().job_seconds:g} s"
        return refusal(TilingError("body", f"{reason}; ask for less at a time, or run it locally"))
    except (Lost, asyncio.CancelledError):  # Uvicorn cancels what is left when the time to stop is up
        return _unserved(503, "interrupted", "the process for this request ended before it answered")


def _unserved(status: int, kind: str, message: str) -> Response:
    response = reply({"detail": [{"type": kind, "loc": [], "msg": message}]}, status)
    response.headers["Retry-After"] = "1"
    return response


class JsonRoute(APIRoute):
    """A route for a module-level function from one `body` model to JSON data. It runs as a job.

    FastAPI documents the route, but does not read the body: it would set no size limit, refuse the
    content type that `curl -d` sends, and echo bad input that JSON cannot hold. `Depends` has no effect.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        endpoint = self.endpoint
        model, is_quick = get_type_hints(endpoint)["body"], _INLINE.get(endpoint)

        async def handle(request: Request) -> Response:
            try:
                raw = await _read(request)
                if raw is None:
                    return refusal(
                        TilingError("body", f"is above the limit of 8 MiB ({BODY_BYTES:,} B)"), 413
                    )
                short = False
                if len(raw) <= SHORT_BODY_BYTES:
                    body = _parsed(model, raw)
                    if is_quick and len(raw) <= INLINE_BODY_BYTES and is_quick(body):
                        return reply(endpoint(body))
                    short = not body.is_long()
            except TilingError as error:
                return refusal(error)
            except ClientDisconnect:
                return refusal(TilingError("body", "the connection closed before its end"), 400)
            return await _queued(
                lanes().short if short else lanes().long, partial(_job, endpoint, model, raw)
            )

        return handle


def post(
    router: APIRouter, path: str, reply_model: type[BaseModel], examples: dict[str, Any]
) -> Callable[[Endpoint], Endpoint]:
    """Add a `JsonRoute`. OpenAPI shows each named example body with what the endpoint answers to it."""

    def content(values: dict[str, Any]) -> dict[str, Any]:
        named = {name: {"summary": name, "value": value} for name, value in values.items()}
        return {"content": {"application/json": {"examples": named}}}

    def add(endpoint: Endpoint) -> Endpoint:
        model = get_type_hints(endpoint)["body"]
        answers = {name: endpoint(validated(model, body)) for name, body in examples.items()}
        router.add_api_route(
            path,
            endpoint,
            methods=["POST"],
            route_class_override=JsonRoute,
            response_model=reply_model,
            responses={
                413: {"model": Refusal, "description": "The body is above 8 MiB"},
                422: {"model": Refusal, "description": "Bad input, or work past the time or reply limit"},
                429: {"model": Refusal, "description": "The queue for slow work is full", "headers": _RETRY},
                503: {"model": Refusal, "description": "The job's process ended early", "headers": _RETRY},
            },
            openapi_extra={"requestBody": content(examples), "responses": {"200": content(answers)}},
        )
        return endpoint

    return add
