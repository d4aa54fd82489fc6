"""The error for bad input, and the helpers that check input and word it."""

from collections.abc import Callable, Collection, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from platform_profiles.errors import TilingError, Unsupported, nearest, show, whole

__all__ = ["TilingError", "Unsupported", "choice", "mapping", "nearest", "show", "whole"]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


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
    known = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    for name in unknown:
        if name not in known:
            reason = f"{function.__name__} has no such argument; {nearest(name, known)}"
            raise TilingError(name[:80], reason) from None


def known_keywords(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Makes an unknown keyword a `TilingError`. Unlike `**unknown`, it lets a type checker report it too."""

    @wraps(function)
    def call(*args: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        try:
            return function(*args, **keywords)
        except TypeError:
            refuse_unknown(keywords, function)
            raise

    return call
