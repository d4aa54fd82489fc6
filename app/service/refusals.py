"""How a refusal reads over HTTP: FastAPI's `detail` list, with one entry in the engine's words."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import HTTPException

from tiling.core.errors import TilingError, Unsupported, show

Location = Sequence[str | int]


def problem(error: TilingError, within: Location = ("body",)) -> dict[str, object]:
    """One entry of the list. An argument such as inputs[0].shape becomes its `loc`."""
    # Strict JSON readers refuse a lone surrogate, which a user's key may hold.
    argument, message = (
        text.encode(errors="backslashreplace").decode() for text in (error.argument, str(error))
    )
    steps = [] if argument == "body" else re.findall(r"\[([0-9]{1,9})\]|([^.\[]+)", argument)
    loc = [*within, *(name or int(index) for index, name in steps)]
    entry: dict[str, object] = {"type": "value_error", "loc": loc, "msg": message}
    return entry | {"ctx": {"unsupported": True}} if isinstance(error, Unsupported) else entry


def refusal(error: TilingError, status: int = 422, within: Location = ("body",)) -> HTTPException:
    return HTTPException(status, [problem(error, within)])


def try_again(status: int, kind: str, message: str) -> HTTPException:
    return HTTPException(status, [{"type": kind, "loc": [], "msg": message}], {"Retry-After": "1"})


def reworded(fault: Mapping[str, Any], loc: Location) -> TilingError:
    """One of Pydantic's errors, at `loc`. It quotes little of the input, which may be megabytes."""
    if isinstance(cause := fault.get("ctx", {}).get("error"), TilingError):
        return cause
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in loc)[1:]
    if fault["type"] == "missing":
        # FastAPI takes a body of null for an absent one.
        reason = "missing; this key is required" if path else "must be a JSON object, not None"
    else:
        reason = f"{fault['msg'].removeprefix('Input ')}, not {show(fault['input'])}"
    return TilingError(path or "body", reason)
