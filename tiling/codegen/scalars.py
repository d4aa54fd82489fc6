"""Scalar expressions and constants as C or C++, with only the parentheses that a compiler asks for."""

import math
import struct
from abc import ABC, abstractmethod
from typing import NamedTuple

from tiling.core.dtypes import FLOAT32
from tiling.kernel.arithmetic import rounded
from tiling.kernel.expr import Expr, Scalar

CHOICE, OR, AND, COMPARISON, SUM, PRODUCT, PREFIX, ATOM = range(8)
_RANKS = {"||": OR, "&&": AND, "+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "%": PRODUCT}
_FLOATS = ("double", "float", "half")
_WIDE = (*_FLOATS, "uint64_t", "int64_t")  # in the order in which C prefers them


class Text(NamedTuple):
    """An expression, its C type, and how tightly its outermost operator binds."""

    code: str
    ctype: str
    rank: int = ATOM

    def at(self, rank: int) -> str:
        return self.code if self.rank >= rank else f"({self.code})"

    @property
    def is_float(self) -> bool:
        return self.ctype in _FLOATS


def _common(*operands: Text) -> str:
    ctypes = [operand.ctype for operand in operands]
    return next((wide for wide in _WIDE if wide in ctypes), ctypes[0] if len(set(ctypes)) == 1 else "int32_t")


def _shortest(number: float) -> str:
    """The fewest digits that give the same float32."""
    near = (float(f"{number:.{digits}g}") for digits in range(1, 10))
    return repr(next(value for value in near if rounded(value, FLOAT32) == number))


class Scalars(ABC):
    """Prints expressions as C++. A subclass says what their names stand for."""

    infinity, nan = "__builtin_huge_valf()", '__builtin_nanf("")'
    minimum, maximum = "MinOf", "MaxOf"  # of two int64_t

    @abstractmethod
    def leaf(self, value: Expr) -> Text:
        """A variable or a field."""

    def cast(self, ctype: str, text: Text) -> Text:
        return text if text.ctype == ctype else Text(f"static_cast<{ctype}>({text.code})", ctype)

    def literal(self, number: int | float, double: bool = False) -> Text:
        if isinstance(number, bool):
            return Text(str(number).lower(), "bool")
        if isinstance(number, int):
            if number == -(2**63):
                return Text("INT64_MIN", "int64_t")
            ctype = "int32_t" if abs(number) < 2**31 else "int64_t" if number < 2**63 else "uint64_t"
            return Text(f"{number}{'u' * (ctype == 'uint64_t')}", ctype, PREFIX)
        number = number if double else rounded(number, FLOAT32)
        if not math.isfinite(number):
            sign = "-" * (struct.pack(">d", number)[0] >> 7)
            return Text(sign + (self.nan if math.isnan(number) else self.infinity), "float", PREFIX)
        if double:
            return Text(repr(number), "double", PREFIX)
        return Text(f"{_shortest(number)}f", "float", PREFIX)

    def code(self, value: Scalar) -> str:
        return self.text(value).code

    def condition(self, value: Scalar) -> Text:
        text = self.text(value)
        return text if text.ctype == "bool" else Text(f"{text.at(SUM)} != 0", "bool", COMPARISON)

    def text(self, value: Scalar) -> Text:
        if not isinstance(value, Expr):
            return self.literal(value)
        if value.op in ("var", "field"):
            return self.leaf(value)
        if value.op == "select":
            return self._choice(self.condition(value.args[0]), *self._operands(*value.args[1:]))
        op, (left, right) = value.op, value.args
        if op in ("&&", "||"):
            # The compiler asks for parentheses where the two are mixed.
            parts = (self.condition(part) for part in (left, right))
            joined = f" {op} ".join(p.code if p.rank == _RANKS[op] else p.at(COMPARISON) for p in parts)
            return Text(joined, "bool", _RANKS[op])
        if op in "+-" and not isinstance(right, Expr) and right < 0:
            op, right = "+-"[op == "+"], -right
        a, b = self._operands(left, right)
        if op in ("min", "max"):
            if _common(a, b) in ("int64_t", "int32_t"):
                return Text(f"{self.minimum if op == 'min' else self.maximum}({a.code}, {b.code})", "int64_t")
            return self._choice(self._binary("<" if op == "min" else ">", b, a), b, a)
        if op in _RANKS and _common(a, b) not in _WIDE:
            a = self.cast("int64_t", a)  # a program's arithmetic does not wrap at 32 bits
        return self._binary(op, a, b)

    def _operands(self, *values: Scalar) -> list[Text]:
        """An unsigned operand would make a negative partner huge."""
        texts = map(self.text, values)
        return [self.cast("int64_t", text) if text.ctype == "uint32_t" else text for text in texts]

    def _binary(self, op: str, a: Text, b: Text) -> Text:
        if op not in _RANKS:
            return Text(f"{a.at(SUM)} {op} {b.at(SUM)}", "bool", COMPARISON)
        rank, ctype = _RANKS[op], _common(a, b)
        regroups = op == "+" and a.ctype == b.ctype == "int64_t"
        return Text(f"{a.at(rank)} {op} {b.at(rank + (not regroups))}", ctype, rank)

    def _choice(self, condition: Text, yes: Text, no: Text) -> Text:
        return Text(f"{condition.at(OR)} ? {yes.at(OR)} : {no.at(OR)}", _common(yes, no), CHOICE)
