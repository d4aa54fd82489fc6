"""The route that estimates kernel time."""

from typing import Any

from fastapi import Request, Response
from pydantic import Field

import tiling
from app.service.bodies import PlanRequest
from app.service.examples import examples
from app.service.lanes import run_job
from app.service.replies import EstimateReply
from app.service.routing import json_router

router = json_router("kernels")


class EstimateRequest(PlanRequest):
    l2: str | None = Field("cold", description='"cold", or "warm" if the inputs start in L2.')


_EXAMPLES = {"an add": {"op": "add", "shape": [4096, 4096], "dtype": "float16", "l2": "cold"}}


def estimated(body: EstimateRequest) -> dict[str, Any]:
    request = dict(body.keywords())
    l2 = request.pop("l2")
    return tiling.estimate(tiling.plan(**request), l2).to_dict()


@router.post(
    "/v1/estimate",
    response_model=EstimateReply,
    openapi_extra=examples(EstimateRequest, estimated, _EXAMPLES),
)
async def estimate(body: EstimateRequest, request: Request) -> Response:
    """Estimate a plan's kernel time from its copies and instructions."""
    return await run_job(request, estimated, body)
