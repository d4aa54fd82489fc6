"""The operator `fused`: an expression of the user's, as one kernel."""

import keyword
import re
from collections.abc import Sequence
from typing import Any

from tiling.core import limits
from tiling.core.attrs import Attr, finite_number
from tiling.core.errors import TilingError, mapping, show
from tiling.core.findings import plural
from tiling.core.frozen import FrozenDict
from tiling.core.shapes import TensorSpec
from tiling.graph.graph import ANY_COUNT, Graph, Node, Term
from tiling.graph.parse import parse
from tiling.graph.pointwise import CASTABLE
from tiling.ops.graphs import planner
from tiling.ops.operator import Operator, Tensors
from tiling.structs.keywords import KEYWORDS

MAX_PARAMS = 64


def _text(value: Any, argument: str) -> str:
    if not isinstance(value, str):
        raise TilingError(argument, f'must be text such as "relu(x0 + x1)", not {show(value)}')
    if len(value) > limits.EXPRESSION_CHARS:
        reason = f"{len(value):,} characters are above the limit of {limits.EXPRESSION_CHARS:,}"
        raise TilingError(argument, reason)
    return value


def _name(name: Any, argument: str) -> str:
    """Names go into generated C++, so they must be plain there too."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9]){0,63}_?", name):
        raise TilingError(
            argument, f"{show(name)} is no name; use letters, digits and _, starting with a letter"
        )
    if keyword.iskeyword(name) or name in KEYWORDS:
        raise TilingError(argument, f"{show(name)} is a keyword of Python or C++; choose another name")
    return name


def _args(value: Any, argument: str) -> tuple[str, ...]:
    if isinstance(value, str):
        value = value.replace(",", " ").split()
    if not isinstance(value, list | tuple) or not 1 <= len(value) <= limits.TENSORS:
        raise TilingError(
            argument, f'must be a name for each input, such as ["x", "gamma"], not {show(value)}'
        )
    names = tuple(_name(name, argument) for name in value)
    if len(set(names)) < len(names):
        raise TilingError(argument, f"names {show(max(names, key=names.count))} twice")
    return names


def _params(value: Any, argument: str) -> FrozenDict:
    if len(given := mapping(value, argument)) > MAX_PARAMS:
        raise TilingError(argument, f"has {len(given):,} entries, above the limit of {MAX_PARAMS}")
    return FrozenDict(
        {_name(name, argument): finite_number(v, f"{argument}.{name}") for name, v in given.items()}
    )


def _describe(g: Graph, attrs: FrozenDict) -> Sequence[Node]:
    args, params = attrs["args"] or (), attrs["params"] or {}
    if args and len(args) != len(g.inputs):
        raise TilingError(
            "attrs.args", f"has {plural(len(args), 'name')} for {plural(len(g.inputs), 'input')}"
        )
    if both := sorted(set(args) & set(params)):
        raise TilingError("attrs.params", f"{show(both[0])} is the name of an input too")
    g.input_names = args
    names: dict[str, Term] = dict(zip(args, g.inputs, strict=False))
    names |= {name: g.param(name, value) for name, value in params.items()}
    return parse(attrs["expr"]).build(g, names)


def _shorthand(tensor: TensorSpec, attrs: FrozenDict) -> Tensors:
    return (tensor,) * (len(attrs["args"] or ()) or min(parse(attrs["expr"]).inputs, limits.TENSORS))


OPERATOR = Operator(
    "fused",
    "An expression of pointwise functions, reductions and views, as one kernel",
    planner(_describe),
    CASTABLE,
    ANY_COUNT,
    (
        Attr("expr", "text", _text, 'an expression such as "relu(x0 + x1) * 0.5"', required=True),
        Attr("args", "names", _args, "a name for each input; x0, x1, ... if not given"),
        Attr("params", "numbers by name", _params, "numbers that the kernel reads from its tiling data"),
    ),
    shorthand=_shorthand,
)
