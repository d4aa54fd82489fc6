"""`Jobs`, the dependency through which a route hands slow work to the short lane or the long one."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Annotated, NamedTuple

from fastapi import Depends, FastAPI, Request, Response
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

    It applies the route's reply model. FastAPI would do that on the event loop, which a large result
    would stall, and would turn an infinite attribute into null.
    """
    try:
        response = JsonResponse(reply_model.model_validate(work(body)).model_dump(exclude_unset=True))
        if (size := len(response.body)) > (most := settings().reply_bytes):
            reason = f"the reply would take {size:,} B, above the limit of {most:,} B"
            raise TilingError("body", f"{reason}; ask for less at a time")
    except TilingError as error:
        return JsonResponse({"detail": [problem(error)]}, 422)
    return response


@dataclass(frozen=True)
class JobRunner:
    """Runs the job of one request."""

    body_bytes: int
    reply_model: type[BaseModel]

    def run_here(self, work: Callable[[Model], object], body: Model) -> Response:
        """As `run`, but on the event loop, so only for work that is known to be quick."""
        return answer(work, body, self.reply_model)

    async def run(self, work: Callable[[Model], object], body: Model) -> Response:
        """The reply for `work(body)`. Another process calls `work`, so it must be at module level."""
        lane = lanes().long if self.body_bytes > SHORT_BODY_BYTES or body.is_long() else lanes().short
        try:
            return await lane.run(partial(answer, work, body, self.reply_model))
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


async def job_runner(request: Request) -> JobRunner:
    return JobRunner(len(await request.body()), request.scope["route"].response_model)


Jobs = Annotated[JobRunner, Depends(job_runner)]
