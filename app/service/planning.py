"""The routes that plan and check."""

from typing import Any

from fastapi import Request, Response

import tiling
from app.service.bodies import BatchRequest, CheckRequest, DecodeRequest, PlanRequest, validated
from app.service.examples import examples
from app.service.lanes import answer, run_job
from app.service.refusals import problem
from app.service.replies import BatchReply, CheckReply, DecodeReply, PlanReply
from app.service.routing import encoded, json_router
from app.service.settings import settings
from tiling import TilingError
from tiling.checker.decoding import decode as decode_fields

QUICK_BODY_BYTES = 1024  # a larger body may hold enough work to stall the event loop
CUT_BYTES = 256  # room for the error that stands for a request left out

router = json_router("tilings")

_REAL = {"op": "real", "shape": [8, 125001], "dtype": "complex64", "platform": "Ascend910B2"}
_VENDOR = {"op": "real", "shape": [96, 1024], "dtype": "complex64", "strategy": "cann"}
_BUDGET = {
    "ub_bytes_per_element": 12,
    "ub_bytes_per_element_single": 6,
    "core_rule": "grain_up",
    "grain": 1024,
}
_CUSTOM = {"op": "custom", "shape": "8x2048", "dtype": "fp16", "attrs": _BUDGET}
_PLANS = {"real": _REAL, "a fault of the vendor's tiling": _VENDOR, "your own kernel": _CUSTOM}
_BATCHES = {"one good and one bad request": {"requests": [_REAL, _REAL | {"shape": [-1, 8]}]}}
_LOG_LINE = (
    "smallCoreDataNum=2048, bigCoreDataNum=2064, finalBigTileNum=3, finalSmallTileNum=2, "
    "tileDataNum=1024, smallTailDataNum=0, bigTailDataNum=16, tailBlockNum=0"
)
_CHECKS = {"a tail of 0": {"fields": _LOG_LINE, "shape": [8, 2048], "dtype": "float16", "block_dim": 8}}
_DECODES = {"a name of your own": {"fields": "total=16384 tileNum=8", "names": {"total": "totalLength"}}}


def _is_quick(body: PlanRequest) -> bool:
    """False for what can take more than a few milliseconds: a header, a search, many tensors or cores."""
    return (
        body.struct is None
        and len(body.inputs or ()) <= 4
        and (not isinstance(body.platform, dict) or (body.platform.get("cores") or 0) <= 256)
        and "tuned" not in (body.strategy or "").lower()
        and tiling.ops.get(body.op).name not in ("fused", "matmul", "split", "topk", "transpose")
    )


def planned(body: PlanRequest) -> dict[str, Any]:
    return tiling.plan(**body.keywords()).to_dict()


@router.post(
    "/v1/plan",
    response_model=PlanReply,
    openapi_extra=examples(PlanRequest, planned, _PLANS),
)
async def plan(body: PlanRequest, request: Request) -> Response:
    """Split one operator call over a chip's cores. A plan with an error finding is still a 200."""
    if len(await request.body()) <= QUICK_BODY_BYTES and _is_quick(body):
        return answer(planned, body, PlanReply)  # a job would cost more than the plan does
    return await run_job(request, planned, body)


def _failure(error: TilingError, index: int) -> dict[str, Any]:
    return {"error": problem(error, ("body", "requests", index))}


def planned_batch(body: BatchRequest) -> dict[str, Any]:
    results: list[dict[str, Any]] = []
    most, count = settings().reply_bytes, len(body.requests)
    room = most - CUT_BYTES * count
    for index, item in enumerate(body.requests):
        try:
            result = planned(validated(PlanRequest, item))
        except TilingError as error:
            result = _failure(error, index)
        room += CUT_BYTES - len(encoded(result)) - len(",")
        if room < CUT_BYTES:
            break
        results.append(result)
    cut = TilingError("body", f"left out, as the reply reached its limit of {most:,} B; send it again")
    return {"results": results + [_failure(cut, index) for index in range(len(results), count)]}


@router.post(
    "/v1/plan/batch", response_model=BatchReply, openapi_extra=examples(BatchRequest, planned_batch, _BATCHES)
)
async def plan_batch(body: BatchRequest, request: Request) -> Response:
    """Plan up to 10,000 requests. A bad one gives an `error` in its place, and the rest are planned."""
    return await run_job(request, planned_batch, body)


def checked(body: CheckRequest) -> dict[str, Any]:
    return tiling.check(**body.keywords()).to_dict()


@router.post("/v1/check", response_model=CheckReply, openapi_extra=examples(CheckRequest, checked, _CHECKS))
async def check(body: CheckRequest, request: Request) -> Response:
    """Judge a hand-written flat tiling or a TCubeTiling, and name each field at fault."""
    return await run_job(request, checked, body)


def decoded(body: DecodeRequest) -> dict[str, Any]:
    return decode_fields(**body.keywords()).to_dict()


@router.post(
    "/v1/decode", response_model=DecodeReply, openapi_extra=examples(DecodeRequest, decoded, _DECODES)
)
async def decode(body: DecodeRequest, request: Request) -> Response:
    """Read the fields of a log or a dump as a check would, whether or not their names are known."""
    return await run_job(request, decoded, body)
