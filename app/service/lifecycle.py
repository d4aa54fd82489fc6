"""The application's start and stop."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.types import ASGIApp

from app.service.monitoring import Monitor
from app.service.transport import lanes


class Service(FastAPI):
    def build_middleware_stack(self) -> ASGIApp:
        # Outside the handler of last resort, so that a 500 has its id too.
        return Monitor(super().build_middleware_stack())


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    # Uvicorn's own line would be a second one for each request.
    access = logging.getLogger("uvicorn.access")
    access.handlers, access.propagate = [], False
    try:
        yield
    finally:
        for lane in lanes():
            lane.kill()
