"""The route that simulates. It has the NumPy engine alone, and sends no arrays."""

from typing import Any

from fastapi import APIRouter
from pydantic import Field

import tiling
from app.service.bodies import PlanRequest
from app.service.replies import Judged
from app.service.transport import post
from tiling import TilingError

ELEMENTS = 2**24

router = APIRouter(tags=["kernels"])


class SimulateRequest(PlanRequest):
    seed: int | None = Field(0, ge=0, description="For the random inputs.")

    def is_long(self) -> bool:
        return True


class SimulateReply(Judged):
    engine: str
    compared: bool = Field(description="Whether the outputs were held against the reference.")
    stats: dict[str, int] = Field(description="Copies, bursts, bytes and instructions, over all cores.")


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


@post(router, "/v1/simulate", SimulateReply, _EXAMPLES)
def simulate(body: SimulateRequest) -> dict[str, Any]:
    """Run a plan's kernel on random inputs: up to 2^24 elements over all its tensors."""
    request = dict(body.keywords())
    seed = request.pop("seed") or 0
    plan = tiling.plan(**request)
    if (elements := sum(tensor.elements for tensor in plan.inputs + plan.outputs)) > ELEMENTS:
        reason = f"the tensors have {elements:,} elements in all, above the limit of 2^24 ({ELEMENTS:,})"
        raise TilingError(
            "shape" if body.inputs is None else "inputs", f"{reason} over HTTP; simulate it locally"
        )
    return tiling.simulate(plan, seed=seed).to_dict()
