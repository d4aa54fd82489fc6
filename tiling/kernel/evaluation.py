"""Compiles scalar expressions to Python, for the statements that a simulation runs many times."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from math import inf, nan
from typing import Any

from tiling.kernel.expr import OPERATORS, Expr, Scalar, Scope

_FUNCTIONS = {"/": "divide", "%": "remainder", "&&": "both", "||": "either", "min": "min", "max": "max"}
_GLOBALS = {name: OPERATORS[op] for op, name in _FUNCTIONS.items()} | {"inf": inf, "nan": nan}


def _source(value: Scalar) -> str:
    if not isinstance(value, Expr):
        return f"({value})"
    if value.op == "var":
        return f"scope[{value.args[0]!r}]"
    if value.op == "field":
        name, *index = value.args
        return f"scope['tiling'][{name!r}]" + "".join(f"[{_source(each)}]" for each in index)
    a, b, *rest = map(_source, value.args)
    if value.op == "select":
        return f"({b} if {a} else {rest[0]})"
    return f"{_FUNCTIONS[value.op]}({a}, {b})" if value.op in _FUNCTIONS else f"({a} {value.op} {b})"


@lru_cache(maxsize=4096)
def _function(source: str) -> Callable[[Scope], Any]:
    function: Callable[[Scope], Any] = eval(f"lambda scope: {source}", _GLOBALS)
    return function


def compiled(value: Scalar) -> Callable[[Scope], Any]:
    """As `expr.evaluator`, but slower to make and several times quicker to call."""
    return _function(_source(value))


def compiled_tuple(values: Iterable[Scalar]) -> Callable[[Scope], tuple[Any, ...]]:
    return _function("(" + "".join(f"{_source(value)}, " for value in values) + ")")
