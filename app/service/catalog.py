"""The routes that list what can be planned, and the health check."""

from typing import Annotated

from fastapi import APIRouter, Path

import platform_profiles
import tiling
from app.service.refusals import refusal
from app.service.replies import Health, Operators, Platform, Platforms, Refusal
from app.service.routing import JsonResponse
from tiling import TilingError

router = APIRouter(tags=["catalog"], default_response_class=JsonResponse)

_CHIPS = [platform_profiles.get(name).to_dict() for name in platform_profiles.names()]


@router.get("/v1/platforms", response_model=Platforms)
async def platforms() -> dict[str, object]:
    """Every packaged chip."""
    return {"platforms": _CHIPS}


# Some names hold a slash, such as "Atlas 200I/500 A2".
@router.get(
    "/v1/platforms/{name:path}",
    response_model=Platform,
    responses={
        200: {"content": {"application/json": {"example": platform_profiles.get().to_dict()}}},
        422: {"model": Refusal, "description": "An unknown name"},
    },
)
async def platform(name: Annotated[str, Path(examples=["Ascend910B2", "A3"])]) -> dict[str, object]:
    """One chip, by any of its spellings. A family gives the chip that it stands for."""
    try:
        return platform_profiles.get(name).to_dict()
    except TilingError as error:
        raise refusal(TilingError("name", error.reason), within=["path"]) from None


@router.get("/v1/ops", response_model=Operators)
async def ops() -> dict[str, object]:
    """Every operator, with its dtypes and attributes."""
    return {"ops": tiling.ops.describe()}


@router.get("/healthz", response_model=Health)
async def healthz() -> dict[str, object]:
    """Answers while the event loop is free."""
    return {"status": "ok"}
