"""From a request's bytes to a typed body, and from a result or a refusal to the reply's bytes."""

import re
from collections.abc import Callable, Coroutine, Sequence
from functools import cache
from typing import Any, TypeVar, get_type_hints

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

from app import jsontext
from app.service.replies import Refusal
from tiling.core.errors import TilingError, nearest, show

BODY_BYTES = 8 * 2**20
INLINE_BODY_BYTES = 1024  # a larger body may hold enough work to stall the event loop

Model = TypeVar("Model", bound=BaseModel)
Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
Location = Sequence[str | int]

_INLINE: dict[Callable[..., Any], Callable[[Any], bool]] = {}


def reply(value: Any, status: int = 200) -> Response:
    """A result as it is. The reply models only document it, so nothing is validated twice."""
    return Response(jsontext.dumps(value), status, media_type="application/json")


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
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and float(declared) > BODY_BYTES:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > BODY_BYTES:
            return None
    return bytes(body)


def inline_when(is_quick: Callable[[Any], bool]) -> Callable[[Endpoint], Endpoint]:
    """Answer small bodies that pass the test on the event loop: a thread would cost more than they do."""

    def mark(endpoint: Endpoint) -> Endpoint:
        _INLINE[endpoint] = is_quick
        return endpoint

    return mark


class JsonRoute(APIRoute):
    """A route for a plain function from one `body` model to JSON data. It runs in a worker thread.

    FastAPI documents the route, but does not read the body: it would set no size limit, refuse the
    content type that `curl -d` sends, and echo bad input that JSON cannot hold. `Depends` has no effect.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        endpoint = self.endpoint
        model, is_quick = get_type_hints(endpoint)["body"], _INLINE.get(endpoint)

        def answer(body: BaseModel) -> Response:
            return reply(endpoint(body))

        async def handle(request: Request) -> Response:
            try:
                raw = await _read(request)
                if raw is None:
                    return refusal(
                        TilingError("body", f"is above the limit of 8 MiB ({BODY_BYTES:,} B)"), 413
                    )
                if is_quick is None or len(raw) > INLINE_BODY_BYTES:
                    return await run_in_threadpool(lambda: answer(_parsed(model, raw)))
                body = _parsed(model, raw)
                return answer(body) if is_quick(body) else await run_in_threadpool(answer, body)
            except TilingError as error:
                return refusal(error)
            except ClientDisconnect:
                return refusal(TilingError("body", "the connection closed before its end"), 400)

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
                422: {"model": Refusal, "description": "Bad input"},
            },
            openapi_extra={"requestBody": content(examples), "responses": {"200": content(answers)}},
        )
        return endpoint

    return add
