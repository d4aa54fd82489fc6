"""The route that generates source. It returns text, and neither writes nor compiles it."""

from fastapi import Request, Response

import tiling
from app.requests import plans_of
from app.service.bodies import GENERATE_REQUESTS, GenerateRequest, PlanRequest, validated
from app.service.examples import examples
from app.service.lanes import run_job
from app.service.replies import GenerateReply
from app.service.routing import json_router
from tiling import TilingError

router = json_router("source")

_ADD = {"op": "add", "shape": [8, 2048], "dtype": "float16"}
_EXAMPLES = {"one kernel": {"requests": [_ADD], "units": 1}}


def generated(body: GenerateRequest) -> dict[str, object]:
    plans = plans_of(
        body.requests, lambda item: tiling.plan(**validated(PlanRequest, item).keywords()), GENERATE_REQUESTS
    )
    target = "ascendc" if body.target is None else body.target
    layout = "ops-math" if body.layout is None else body.layout
    try:
        return {"files": tiling.generate(plans, target, body.units, body.name, layout)}
    except TilingError as error:
        raise type(error)(error.argument.replace("plans", "requests"), error.reason) from None


@router.post(
    "/v1/generate",
    response_model=GenerateReply,
    openapi_extra=examples(GenerateRequest, generated, _EXAMPLES),
)
async def generate(body: GenerateRequest, request: Request) -> Response:
    """Ascend C or C source for up to 1,000 plan requests, as {relative path: text}."""
    return await run_job(request, generated, body)
