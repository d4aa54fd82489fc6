"""How a route hands slow work to a job in the short lane or the long one."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache, partial
from typing import NamedTuple

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel

from app.service.bodies import Model
from app.service.jobs import Full, Lane, Lost, Overtime
from app.service.refusals import problem, try_again
from app.service.routing import SHORT_BODY_BYTES, JsonResponse
from app.service.settings import settings
from tiling import TilingError


class Lanes(NamedTuple):
    short: Lane
    long: Lane


@cache
def lanes() -> Lanes:
    given = settings()
    return Lanes(
        *(Lane(given.jobs, queue, given.job_seconds) for queue in (given.short_queue, given.long_queue))
    )


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    try:
        yield
    finally:
        for lane in lanes():
            lane.kill()


def answer(work: Callable[[Model], object], body: Model, reply_model: type[BaseModel]) -> Response:
    """A whole job, up to the reply's bytes.

    It holds the result to the route's reply model. FastAPI would do that on the event loop, which a large
    result would stall, and would turn an infinite attribute into null.
    """
    try:
        result = work(body)
        reply_model.model_validate(result, extra="ignore")
        response = JsonResponse(result)
        if (size := len(response.body)) > (most := settings().reply_bytes):
            reason = f"the reply would take {size:,} B, above the limit of {most:,} B"
            raise TilingError("body", f"{reason}; ask for less at a time")
    except TilingError as error:
        return JsonResponse({"detail": [problem(error)]}, 422)
    return response


async def run_job(request: Request, work: Callable[[Model], object], body: Model) -> Response:
    """The reply for `work(body)`. Another process calls `work`, so it must be at module level."""
    is_long = len(await request.body()) > SHORT_BODY_BYTES or body.is_long()
    lane = lanes().long if is_long else lanes().short
    try:
        return await lane.run(partial(answer, work, body, request.scope["route"].response_model))
    except Full:
        reason = "the service has no room for more work of this kind; try again shortly"
        raise try_again(429, "busy", reason) from None
    except Overtime:
        reason = f"the work took longer than the limit of {settings().job_seconds:g} s"
        raise TilingError("body", f"{reason}; ask for less at a time, or run it locally") from None
    except RecursionError:  # from pickle, which reaches less deep than the JSON reader
        raise TilingError("body", "the JSON is nested too deeply") from None
    except (Lost, asyncio.CancelledError):  # Uvicorn cancels what is left when the time to stop is up
        reason = "the process for this request ended before it answered"
        raise try_again(503, "interrupted", reason) from None
