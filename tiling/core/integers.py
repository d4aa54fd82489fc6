"""Integer arithmetic that works alike on ints, on NumPy arrays and on symbolic expressions."""

from collections.abc import Callable
from typing import Any, NamedTuple

# An int, an array of them or an expression: whatever the `Math` in use works on.
Number = Any


class Constant(int):
    """A figure of a host function that keeps its name in generated C++."""

    name: str

    def __new__(cls, value: int, name: str = "") -> "Constant":
        constant = super().__new__(cls, value)
        constant.name = name
        return constant


class Math(NamedTuple):
    minimum: Callable[[Number, Number], Number]
    maximum: Callable[[Number, Number], Number]
    select: Callable[[Number, Number, Number], Number]
    named: Callable[[str, Number], Number] = lambda name, value: value  # for its variable in C++


INTS = Math(min, max, lambda condition, yes, no: yes if condition else no)


def ceil_div(value: Number, divisor: Number) -> Number:
    return (value + (divisor - 1)) // divisor


def round_up(value: Number, unit: Number) -> Number:
    return (value + (unit - 1)) // unit * unit
