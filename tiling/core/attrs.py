"""The attributes of operators and functions: how each is described, and how its value is checked."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from tiling.core import limits
from tiling.core.dtypes import onnx_dtype
from tiling.core.errors import TilingError, choice, nearest, show, whole
from tiling.core.frozen import FrozenDict, thaw


@dataclass(frozen=True)
class Attr:
    name: str
    kind: str  # in words, for `ops` and the docs
    parse: Callable[[Any, str], Any]  # (value, argument name) to a hashable value
    doc: str
    default: Any = None
    required: bool = False
    aliases: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        shown = {"name": self.name, "type": self.kind, "required": self.required}
        return shown | {"default": thaw(self.default), "description": self.doc}


def real_number(value: Any, argument: str) -> int | float:
    """A number, also in a NumPy scalar or a one-element array. It may be infinite, but not NaN."""
    if getattr(value, "size", None) == 1:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real) or value != value:
        raise TilingError(argument, f"must be a number, not {show(value)}")
    if isinstance(value, int) and value.bit_length() > 1000:
        raise TilingError(argument, f"{show(value)} is too large")
    return value if isinstance(value, int) else float(value)


def finite_number(value: Any, argument: str) -> int | float:
    number = real_number(value, argument)
    if math.isinf(number):
        raise TilingError(argument, f"must be finite, not {number}")
    return number


def count_attr(name: str, doc: str, low: int, default: int | None = None) -> Attr:
    return Attr(name, "integer", lambda value, at: whole(value, at, low, limits.ELEMENTS), doc, default)


def number_attr(name: str, doc: str, default: float | None, *aliases: str) -> Attr:
    """Without a default it is required."""
    return Attr(name, "number", finite_number, doc, default, default is None, aliases)


def choice_attr(name: str, doc: str, *choices: str) -> Attr:
    """The first choice is the default."""
    return Attr(name, " | ".join(choices), lambda value, at: choice(value, at, choices), doc, choices[0])


def dtype_attr(name: str, doc: str, required: bool = False) -> Attr:
    return Attr(name, "dtype", onnx_dtype, doc, None, required)


def fold_name(name: str) -> str:
    """Operator names match in any case, with or without underscores."""
    return re.sub(r"[\s_-]", "", name.lower())


def resolve_attrs(owner: str, attrs: tuple[Attr, ...], given: Mapping[str, Any]) -> FrozenDict:
    """Every attribute, checked, with defaults filled in. None counts as not given."""
    spellings = {name: attr for attr in attrs for name in (attr.name, *attr.aliases)}
    values = {}
    for name, value in given.items():
        if name not in spellings:
            known = nearest(name, (attr.name for attr in attrs))
            raise TilingError("attrs", f"{owner} has no attribute {show(name)}; {known}")
        if (attr := spellings[name]).name in values:
            raise TilingError("attrs", f"{attr.name} is given twice, under two of its names")
        if value is not None:
            values[attr.name] = attr.parse(value, f"attrs.{attr.name}")
    for attr in attrs:
        if attr.required and attr.name not in values:
            raise TilingError(f"attrs.{attr.name}", f"{owner} needs this attribute: {attr.doc}")
    return FrozenDict({attr.name: values.get(attr.name, attr.default) for attr in attrs})
