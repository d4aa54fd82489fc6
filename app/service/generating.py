"""The route that generates source. It returns text, and neither writes nor compiles it."""

from typing import Any

from fastapi import APIRouter

import tiling
from app.requests import plans_of
from app.service.bodies import GENERATE_REQUESTS, GenerateRequest, PlanRequest
from app.service.replies import GenerateReply
from app.service.transport import post, validated
from tiling import TilingError

router = APIRouter(tags=["source"])

_ADD = {"op": "add", "shape": [8, 2048], "dtype": "float16"}


@post(router, "/v1/generate", GenerateReply, {"one kernel": {"requests": [_ADD], "units": 1}})
def generate(body: GenerateRequest) -> dict[str, Any]:
    """Ascend C or C source for up to 1,000 plan requests, as {relative path: text}."""
    plans = plans_of(
        body.requests, lambda item: tiling.plan(**validated(PlanRequest, item).keywords()), GENERATE_REQUESTS
    )
    target = "ascendc" if body.target is None else body.target
    try:
        return {"files": tiling.generate(plans, target, body.units, body.name)}
    except TilingError as error:
        raise TilingError(error.argument.replace("plans", "requests"), error.reason) from None
