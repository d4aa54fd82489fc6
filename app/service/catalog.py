"""The routes that list what can be planned, and the health check."""

from typing import Annotated

from fastapi import APIRouter, Path, Response

import platform_profiles
import tiling
from app.service.replies import Health, Operators, Platform, Platforms, Refusal
from app.service.transport import problem, reply
from tiling import TilingError

router = APIRouter(tags=["catalog"])

_CHIPS = [platform_profiles.get(name).to_dict() for name in platform_profiles.names()]


@router.get("/v1/platforms", response_model=Platforms)
async def platforms() -> Response:
    """Every packaged chip."""
    return reply({"platforms": _CHIPS})


# Some names hold a slash, such as "Atlas 200I/500 A2".
@router.get(
    "/v1/platforms/{name:path}",
    response_model=Platform,
    responses={
        200: {"content": {"application/json": {"example": platform_profiles.get().to_dict()}}},
        422: {"model": Refusal, "description": "An unknown name"},
    },
)
async def platform(name: Annotated[str, Path(examples=["Ascend910B2", "A3"])]) -> Response:
    """One chip, by any of its spellings. A family gives the chip that it stands for."""
    try:
        return reply(platform_profiles.get(name).to_dict())
    except TilingError as error:
        return reply({"detail": [problem(TilingError("name", error.reason), ("path",))]}, 422)


@router.get("/v1/ops", response_model=Operators)
async def ops() -> Response:
    """Every operator, with its dtypes and attributes."""
    return reply({"ops": tiling.ops.describe()})


@router.get("/healthz", response_model=Health)
async def healthz() -> Response:
    """Answers while the event loop is free."""
    return reply({"status": "ok"})
