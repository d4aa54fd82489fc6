"""The error for bad input, and the helpers that check input and word it."""

from collections.abc import Collection, Mapping
from typing import Any

from platform_profiles.errors import TilingError, Unsupported, nearest, show, whole

__all__ = ["TilingError", "Unsupported", "choice", "mapping", "nearest", "show", "whole"]


def choice(value: object, argument: str, accepted: Collection[str]) -> str:
    """The one of `accepted` that `value` spells, in any letter case."""
    for name in accepted:
        if isinstance(value, str) and name.lower() == value.strip().lower():
            return name
    raise TilingError(argument, f"must be one of {', '.join(accepted)}, not {show(value)}")


def mapping(value: object, argument: str, keys: Collection[str] | None = None) -> Mapping[str, Any]:
    """`value` as a mapping with text keys, all of them among `keys` if those are given."""
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise TilingError(argument, f"must be a mapping of names to values, not {show(value)}")
    for key in value:
        if keys is not None and key not in keys:
            raise TilingError(argument, f"unknown key {show(key)}; {nearest(key, keys)}")
    return value


def refuse_unknown(unknown: Mapping[str, Any], function: Any) -> None:
    """An unknown keyword is bad input like any other, since requests often come from a file."""
    code = function.__code__
    for name in unknown:
        known = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        raise TilingError(name[:80], f"{function.__name__} has no such argument; {nearest(name, known)}")
