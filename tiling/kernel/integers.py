"""Integer arithmetic that a chip has no instruction for, exact over each type's whole range.

Before the 950, the vector unit computes on 16 and 32 bits alone, and divides no integers. So 8-bit values are
widened, an int64 is taken apart into two int32 halves, and a quotient is built up from float32 estimates.
"""

from functools import reduce
from typing import NamedTuple

from tiling.core.dtypes import FLOAT16, FLOAT32, INT16, INT32, INT64, UINT32, DType
from tiling.kernel.arithmetic import Arithmetic
from tiling.kernel.builder import Builder
from tiling.kernel.lanes import Operand, Value

# Two conversions, Div and Mul are off by at most 5 parts in 2^24 together, so an estimate of a quotient
# that is scaled by this is never too large. It has 20 bits right.
_SHORTFALL = 1 - 2.0**-21
_ESTIMATED_BITS = 20


class Halves(NamedTuple):
    """An int64 as two int32 values. The lower one stands for an unsigned number."""

    low: Value
    high: Value


def _dtype(*operands: Operand) -> DType:
    return next(operand.dtype for operand in operands if isinstance(operand, Value))


class Integers(Arithmetic):
    def __init__(self, k: Builder) -> None:
        super().__init__(k)
        # So that a chain of steps stays in halves, and only its result is put together.
        self._halves: dict[Value, Halves] = {}

    def in_halves(self, dtype: DType) -> bool:
        return dtype == INT64 and not self.has("Add", INT64)

    def _in(self, dtype: DType, *operands: Operand) -> list[Operand]:
        return [self.convert(x, dtype) if isinstance(x, Value) else x for x in operands]

    # What Arithmetic offers, for more types

    def lanes(self, operand: Operand, dtype: DType) -> Value:
        if isinstance(operand, Value) or self.has("Duplicate", dtype):
            return super().lanes(operand, dtype)
        if dtype == INT64:
            return self.joined(self.halves(operand))
        if dtype.itemsize == 1:
            return self.convert(self.lanes(operand, FLOAT16), dtype)
        return super().lanes(operand, dtype)

    def binary(self, name: str, a: Operand, b: Operand) -> Value:
        dtype = _dtype(a, b)
        if dtype.is_float or self.has(name, dtype):
            return super().binary(name, a, b)
        if name == "Div":
            return self._quotient(self.lanes(a, dtype), self.lanes(b, dtype))
        if dtype.itemsize == 1 and name in ("Max", "Min"):
            return self.convert(self.binary(name, *self._in(FLOAT16, a, b)), dtype)
        if dtype.itemsize == 1:
            return self.wrap(self.binary(name, *self._in(INT16, a, b)), dtype)
        if dtype != INT64:
            return super().binary(name, a, b)
        if name in ("Max", "Min"):
            return self.select(self.test("GT" if name == "Max" else "LT", a, b), a, b, INT64)
        how = {"Add": self._sum, "Sub": self._difference, "Mul": self._product}[name]
        return self.joined(how(self.halves(a), self.halves(b)))

    def test(self, mode: str, a: Operand, b: Operand) -> Value:
        dtype = _dtype(a, b)
        if dtype.itemsize == 1 and not self.has("Compare", dtype, mode):
            return self.test(mode, *self._in(FLOAT16, a, b))
        if not self.in_halves(dtype):
            return super().test(mode, a, b)
        x, y = self.halves(a), self.halves(b)
        same_high = self.test("EQ", x.high, y.high)
        if mode == "EQ":
            return self.bitwise("And", same_high, self.test("EQ", x.low, y.low))
        # With the top bit flipped, signed numbers compare as unsigned ones do.
        by_low = self.test(mode, *(self.binary("Add", half.low, -(2**31)) for half in (x, y)))
        by_high = self.test(mode[0] + "T", x.high, y.high)
        return self.bitwise("Or", by_high, self.bitwise("And", same_high, by_low))

    def select(self, mask: Value, yes: Operand, no: Operand, dtype: DType) -> Value:
        if dtype.itemsize in (2, 4):
            return super().select(mask, yes, no, dtype)
        if self.has("Select", dtype):
            return self.step("Select", dtype, mask, self.lanes(yes, dtype), self.lanes(no, dtype))
        if dtype.itemsize == 1:
            yes, no = self._in(FLOAT16, yes, no)
            return self.convert(self.select(mask, yes, no, FLOAT16), dtype)
        pairs = zip(self.halves(yes), self.halves(no), strict=True)
        return self.joined(Halves(*(self.select(mask, *pair, INT32) for pair in pairs)))

    def wrap(self, x: Value, to: DType) -> Value:
        return super().wrap(self._halves[x].low if x in self._halves and to != INT64 else x, to)

    # Halves

    def halves(self, x: Operand) -> Halves:
        if not isinstance(x, Value):
            assert isinstance(x, int)
            return Halves(self.lanes((x + 2**31) % 2**32 - 2**31, INT32), self.lanes(x >> 32, INT32))
        if x not in self._halves:
            words = (self.step("GatherMask", INT32, x.view(INT32), mode=mode) for mode in ("counter", "odd"))
            self._halves[x] = Halves(*words)
        return self._halves[x]

    def joined(self, x: Halves) -> Value:
        """Nothing but Gather, which is slow, interleaves lanes. So Cast moves each part to its place.

        The upper half passes through float32, in two parts of 16 bits. Widening the lower half extends its
        sign into the upper one, which is made up for beforehand.
        """
        high = self.binary("Sub", x.high, self.step("ShiftRight", INT32, x.low, 31))
        scaled = (self.step("ShiftRight", INT32, high, 16), 2.0**48), (self.bottom(high), 2.0**32)
        parts = [self.binary("Mul", self.convert(part, FLOAT32), scale) for part, scale in scaled]
        words = (self.convert(part, INT64).view(INT32) for part in (*parts, x.low))
        result = reduce(lambda a, b: self.step("Add", INT32, a, b, width=64), words).view(INT64)
        self._halves[result] = x
        return result

    def _unsigned_shift(self, x: Value, bits: int) -> Value:
        return self.step("ShiftRight", UINT32, x.view(UINT32), bits).view(INT32)

    def bottom(self, x: Value) -> Value:
        """The low 16 bits."""
        return self._unsigned_shift(self.step("ShiftLeft", UINT32, x.view(UINT32), 16), 16)

    def _added(self, *terms: Value) -> Value:
        return reduce(lambda a, b: self.binary("Add", a, b), terms)

    def _carry(self, a: Value, b: Value, total: Value) -> Value:
        """1 where the unsigned sum of `a` and `b` has overflowed, which their top bits tell."""
        lost = self.bitwise("And", self.bitwise("Or", a, b), self.bitwise("Not", total))
        return self._unsigned_shift(self.bitwise("Or", self.bitwise("And", a, b), lost), 31)

    def _sum(self, a: Halves, b: Halves) -> Halves:
        low = self.binary("Add", a.low, b.low)
        return Halves(low, self._added(a.high, b.high, self._carry(a.low, b.low, low)))

    def _difference(self, a: Halves, b: Halves) -> Halves:
        low = self.binary("Sub", a.low, b.low)
        return Halves(low, self.binary("Sub", a.high, self._added(b.high, self._carry(low, b.low, a.low))))

    def _product(self, a: Halves, b: Halves) -> Halves:
        """What the lower halves' product carries is found by long multiplication, in digits of 16 bits."""

        def times(x: Value, y: Value) -> Value:
            return self.binary("Mul", x, y)

        def top(x: Value) -> Value:
            return self._unsigned_shift(x, 16)

        (a0, a1), (b0, b1) = ((self.bottom(x.low), top(x.low)) for x in (a, b))
        first = self._added(times(a1, b0), top(times(a0, b0)))
        second = self._added(times(a0, b1), self.bottom(first))
        crossed = times(a.low, b.high), times(a.high, b.low)
        return Halves(times(a.low, b.low), self._added(top(first), top(second), times(a1, b1), *crossed))

    # Division

    def _quotient(self, a: Value, b: Value) -> Value:
        """Rounded toward zero."""
        dtype = a.dtype
        if dtype.itemsize <= 2:
            # float32 has the digits to tell any such quotient from the next whole number.
            quotient = self.binary("Div", *self._in(FLOAT32, a, b))
            return self.convert(quotient if dtype == INT16 else self.whole(quotient, "TRUNC"), dtype)
        # Both are made negative, since the least value has no positive counterpart.
        rest, divisor = (self.binary("Min", x, self.binary("Sub", 0, x)) for x in (a, b))
        parts = []
        for _ in range(8 * dtype.itemsize // _ESTIMATED_BITS + 1):
            estimate = self.binary("Mul", self.binary("Div", *self._in(FLOAT32, rest, divisor)), _SHORTFALL)
            parts.append(self.convert(estimate, dtype))
            rest = self.binary("Sub", rest, self.binary("Mul", parts[-1], divisor))
        quotient = self._added(*parts, self.convert(self.test("LE", rest, divisor), dtype))
        for x in (a, b):
            quotient = self.select(self.test("LT", x, 0), self.binary("Sub", 0, quotient), quotient, dtype)
        return quotient
