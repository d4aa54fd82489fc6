"""The route that simulates. It has the NumPy engine alone, and sends no arrays."""

from fastapi import Request, Response
from pydantic import Field

import tiling
from app.service.bodies import PlanRequest
from app.service.examples import examples
from app.service.lanes import run_job
from app.service.replies import Finding, Ok, Reply
from app.service.routing import json_router
from tiling import TilingError

ELEMENTS = 2**24

router = json_router("kernels")


class SimulateRequest(PlanRequest):
    seed: int | None = Field(0, ge=0, description="For the random inputs.")

    def is_long(self) -> bool:
        return True


class SimulateReply(Reply):
    engine: str
    compared: bool = Field(description="Whether the outputs were held against the reference.")
    stats: dict[str, int] = Field(description="Copies, bursts, bytes and instructions, over all cores.")
    findings: list[Finding]
    ok: Ok


_ROWS = [{"shape": [300, 20], "dtype": "float16"}, {"shape": [300, 1], "dtype": "float16"}]
_EXAMPLES = {
    "a fused broadcast": {"op": "fused", "inputs": _ROWS, "attrs": {"expr": "relu(x0 + x1) * 0.5"}},
    "a fault of the vendor's tiling": {
        "op": "real",
        "shape": [5001],
        "dtype": "complex64",
        "strategy": "cann",
    },
}


def simulated(body: SimulateRequest) -> dict[str, object]:
    request = dict(body.keywords())
    seed = request.pop("seed") or 0
    plan = tiling.plan(**request)
    if (elements := sum(tensor.elements for tensor in plan.inputs + plan.outputs)) > ELEMENTS:
        reason = f"the tensors have {elements:,} elements in all, above the limit of 2^24 ({ELEMENTS:,})"
        raise TilingError(
            "shape" if body.inputs is None else "inputs", f"{reason} over HTTP; simulate it locally"
        )
    return tiling.simulate(plan, seed=seed).to_dict()


@router.post(
    "/v1/simulate",
    response_model=SimulateReply,
    openapi_extra=examples(SimulateRequest, simulated, _EXAMPLES),
)
async def simulate(body: SimulateRequest, request: Request) -> Response:
    """Run a plan's kernel on random inputs: up to 2^24 elements over all its tensors."""
    return await run_job(request, simulated, body)
