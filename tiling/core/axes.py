"""Attributes that name axes or hold whole numbers, and axes checked against a tensor."""

from collections.abc import Sequence
from typing import Any

from platform_profiles.errors import integer
from tiling.core import limits
from tiling.core.attrs import Attr
from tiling.core.errors import TilingError, show
from tiling.core.shapes import Shape

# ONNX's integers are int64, and its models write "to the end" as the largest of them.
_INT64 = range(-(2**63), 2**63)


def _plain(value: Any) -> Any:
    """NumPy's arrays and scalars as Python's lists and numbers."""
    return value.tolist() if hasattr(value, "tolist") else value


def one_integer(value: Any, argument: str) -> int:
    """A whole number, also as the only element of a list or an array."""
    value = _plain(value)
    number = integer(value[0] if isinstance(value, list | tuple) and len(value) == 1 else value)
    if number is None or number not in _INT64:
        raise TilingError(argument, f"must be a whole number that fits int64, not {show(value)}")
    return number


def integers(value: Any, argument: str, most: int = limits.RANK) -> tuple[int, ...]:
    """At most `most` whole numbers. One number stands for a list of one."""
    value = _plain(value)
    items = value if isinstance(value, list | tuple | range) else [value]
    if len(items[: most + 1]) > most:
        raise TilingError(argument, f"has more values than the limit of {most:,}")
    numbers = tuple(number for number in map(integer, items) if number is not None and number in _INT64)
    if len(numbers) < len(items):
        raise TilingError(argument, f"must be a list of whole numbers that fit int64, not {show(value)}")
    return numbers


def flag(value: Any, argument: str) -> int:
    """ONNX's 0 or 1, also written as a boolean."""
    value = _plain(value)
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    if not isinstance(value, int) or value not in (0, 1):
        raise TilingError(argument, f"must be 0 or 1 (or false or true), not {show(value)}")
    return int(value)


def integer_attr(name: str, doc: str, default: int | None, *aliases: str, required: bool = False) -> Attr:
    return Attr(name, "integer", one_integer, doc, default, required, aliases)


def axis_attr(doc: str, default: int | None, *aliases: str) -> Attr:
    """The attribute `axis`. Without a default it is required."""
    return integer_attr("axis", doc, default, *aliases, required=default is None)


def integers_attr(
    name: str, doc: str, *aliases: str, required: bool = False, most: int = limits.RANK
) -> Attr:
    """A tuple of whole numbers, or None if it is not given."""
    return Attr(name, "integers", lambda value, at: integers(value, at, most), doc, None, required, aliases)


def flag_attr(name: str, doc: str, default: int, *aliases: str) -> Attr:
    return Attr(name, "0 | 1", flag, doc, default, False, aliases)


def axis_of(axis: int, shape: Shape, argument: str = "attrs.axis") -> int:
    """An axis of `shape`, counted from the front."""
    rank = len(shape)
    if not -rank <= axis < rank:
        accepted = f"use {-rank} to {rank - 1}" if rank else "a scalar has no axis"
        raise TilingError(argument, f"axis {axis} is out of range for the shape {list(shape)}; {accepted}")
    return axis % rank


def axes_of(axes: Sequence[int], shape: Shape, argument: str = "attrs.axes") -> tuple[int, ...]:
    """Distinct axes of `shape`, counted from the front, in the order given."""
    counted = tuple(axis_of(axis, shape, argument) for axis in axes)
    for axis in counted:
        if counted.count(axis) > 1:
            raise TilingError(argument, f"{list(axes)} names axis {axis} of the shape {list(shape)} twice")
    return counted
