"""Scalar expressions over tiling fields, loop counters and the core index, with C's arithmetic."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tiling.core.integers import Math

Scope = Mapping[str, Any]


def _divide(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda a, b: a - _divide(a, b) * b,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "&&": lambda a, b: bool(a and b),
    "||": lambda a, b: bool(a or b),
    "min": min,
    "max": max,
}


def _method(op: str, swapped: bool = False) -> Callable[[Expr, Scalar], Any]:
    return lambda self, other: apply(op, other, self) if swapped else apply(op, self, other)


@dataclass(frozen=True)
class Expr:
    """`op` is one of OPERATORS, "select", "var" (a name) or "field" (a name, and an index for an array).

    Python's `==` compares the trees; write `equal(a, b)` for the kernel's own test.
    """

    op: str
    args: tuple[Any, ...]

    __add__, __radd__ = _method("+"), _method("+", True)
    __sub__, __rsub__ = _method("-"), _method("-", True)
    __mul__, __rmul__ = _method("*"), _method("*", True)
    __floordiv__, __rfloordiv__ = _method("/"), _method("/", True)
    __mod__, __rmod__ = _method("%"), _method("%", True)
    __and__, __rand__ = _method("&&"), _method("&&", True)
    __or__, __ror__ = _method("||"), _method("||", True)
    __lt__, __le__, __gt__, __ge__ = _method("<"), _method("<="), _method(">"), _method(">=")

    @cached_property
    def _hash(self) -> int:
        return hash((self.op, self.args))

    def __hash__(self) -> int:
        """Kept, since a host function shares its parts so often that its tree is exponentially large."""
        return self._hash

    def __bool__(self) -> bool:
        raise TypeError("an expression has no value until the kernel runs; use select() or Builder.when()")


Scalar = Expr | int | float


def var(name: str) -> Expr:
    return Expr("var", (name,))


def field(name: str, index: Scalar | None = None) -> Expr:
    return Expr("field", (name,) if index is None else (name, index))


CORE = var("blockIdx")
CORES = var("blockNum")


def apply(op: str, a: Scalar, b: Scalar) -> Any:
    """`a op b`, folded where a constant makes it trivial, so that printed source reads well."""
    if not isinstance(a, Expr) and not isinstance(b, Expr):
        return OPERATORS[op](a, b)
    if (op in "+-" and b == 0) or (op in "*/" and b == 1):
        return a
    if (op == "+" and a == 0) or (op == "*" and a == 1):
        return b
    if (op == "*" and 0 in (a, b)) or (op == "%" and b == 1) or (op in "/%" and a == 0):
        return 0
    if op in ("min", "max", "-", "==", "<=", ">=", "!=", "<", ">") and hash(a) == hash(b) and a == b:
        return a if op in ("min", "max") else OPERATORS[op](0, 0)
    if op in ("&&", "||"):
        for known, other in ((a, b), (b, a)):
            if not isinstance(known, Expr):
                return other if bool(known) == (op == "&&") else bool(known)
    return Expr(op, (a, b))


def minimum(a: Scalar, b: Scalar) -> Any:
    return apply("min", a, b)


def maximum(a: Scalar, b: Scalar) -> Any:
    return apply("max", a, b)


def equal(a: Scalar, b: Scalar) -> Any:
    return apply("==", a, b)


def differ(a: Scalar, b: Scalar) -> Any:
    return apply("!=", a, b)


def select(condition: Scalar, yes: Scalar, no: Scalar) -> Any:
    if not isinstance(condition, Expr):
        return yes if condition else no
    return yes if yes == no else Expr("select", (condition, yes, no))


SYMBOLS = Math(minimum, maximum, select)


def walk(value: Scalar) -> Iterator[Expr]:
    if isinstance(value, Expr):
        yield value
        for arg in value.args:
            yield from walk(arg)


def substitute(value: Scalar, swap: Callable[[Expr], Scalar], done: dict[Expr, Scalar] | None = None) -> Any:
    """The expression rebuilt from its leaves up, with `swap` of each part in that part's place."""
    if not isinstance(value, Expr):
        return value
    done = {} if done is None else done
    if value not in done:
        rebuilt: Scalar = value
        if value.op not in ("var", "field"):
            args = [substitute(arg, swap, done) for arg in value.args]
            rebuilt = select(*args) if value.op == "select" else apply(value.op, *args)
        done[value] = swap(rebuilt) if isinstance(rebuilt, Expr) else rebuilt
    return done[value]


def evaluator(value: Scalar) -> Callable[[Scope], Any]:
    """A function from a scope, which holds variables by name and the struct under "tiling", to the value."""
    if not isinstance(value, Expr):
        return lambda scope: value
    if value.op == "var":
        return operator.itemgetter(value.args[0])
    if value.op == "field":
        name = value.args[0]
        if len(value.args) == 1:
            return lambda scope: scope["tiling"][name]
        index = evaluator(value.args[1])
        return lambda scope: scope["tiling"][name][index(scope)]
    a, b, *rest = map(evaluator, value.args)
    if value.op == "select":
        return lambda scope: b(scope) if a(scope) else rest[0](scope)
    function = OPERATORS[value.op]
    return lambda scope: function(a(scope), b(scope))


def evaluate(value: Scalar, fields: Scope) -> Any:
    """The value of an expression over tiling fields alone."""
    return evaluator(value)({"tiling": fields})
