"""The largest tile that fits UB, worked out from a program's own buffers."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

from platform_profiles.profile import MAX_UB_BYTES, Platform
from tiling.core.integers import Math, Number, ceil_div, round_up
from tiling.kernel import hardware
from tiling.kernel.expr import Expr, Scalar, substitute
from tiling.kernel.program import Program

# A sum of products of fields: for each product, its factor.
Polynomial = Mapping[tuple[str, ...], Fraction]


class Fit:
    """The bytes that a program's buffers take, as a polynomial in the fields that size them.

    Each of those fields has a unit. The polynomial is exact where the buffers come to whole blocks at any
    whole number of units, and otherwise a little too large.
    """

    def __init__(self, program: Program, platform: Platform, units: Mapping[str, int]) -> None:
        self.units = units
        # The framework's scratch has a fixed address, whatever the size of UB.
        self._usable = hardware.usable_ub(program, replace(platform, ub_bytes=MAX_UB_BYTES))
        total: dict[tuple[str, ...], Fraction] = defaultdict(Fraction)
        self._sizes: Counter[Scalar] = Counter()
        for buffer in program.buffers:
            self._sizes[round_up(buffer.bytes, platform.block_bytes)] += buffer.count
            for fields, factor in self._bound(round_up(buffer.bytes, platform.block_bytes)).items():
                total[fields] += buffer.count * factor
        self._scale = math.lcm(*(factor.denominator for factor in total.values()))
        self._factors = {fields: int(factor * self._scale) for fields, factor in total.items()}

    def _bound(self, size: Scalar) -> Polynomial:
        if not isinstance(size, Expr):
            return {(): Fraction(size)}
        if size.op == "field":
            return {size.args[:1]: Fraction(self.units[size.args[0]])}
        a, b = map(self._bound, size.args[-2:])
        result: dict[tuple[str, ...], Fraction] = defaultdict(Fraction)
        if size.op == "*":
            for (left, x), (right, y) in ((p, q) for p in a.items() for q in b.items()):
                result[tuple(sorted(left + right))] += x * y
        elif size.op == "/":
            result |= {fields: factor / b[()] for fields, factor in a.items()}
            if all(factor.denominator == 1 for fields, factor in result.items() if fields):
                result[()] = Fraction(math.floor(result[()]))
        else:
            join = {"+": sum, "max": max, "min": max, "select": max}[size.op]
            result |= {fields: join((a.get(fields, 0), b.get(fields, 0))) for fields in a.keys() | b.keys()}  # type: ignore[operator]
        return result

    def _sum(self, values: Mapping[str, Number], with_field: str | None, without: str | None) -> Number:
        total = 0
        for fields, factor in sorted(self._factors.items()):
            if without not in fields and (with_field is None or with_field in fields):
                others = (ceil_div(values[name], self.units[name]) for name in fields if name != with_field)
                total = total + math.prod(others, start=factor)
        return total

    def bytes(self, values: Mapping[str, int]) -> int:
        return int(ceil_div(self._sum(values, None, None), self._scale))

    def usable(self, m: Math, ub_bytes: Number) -> Number:
        return ub_bytes if self._usable == MAX_UB_BYTES else m.minimum(ub_bytes, self._usable)

    def largest(
        self, m: Math, ub_bytes: Number, name: str, others: Mapping[str, Number] | None = None
    ) -> Number:
        """The largest value of one field, in whole units, given those of the others. It may be 0."""
        each = self._sum(others or {}, name, None)
        room = self.usable(m, ub_bytes) * self._scale - self._sum(others or {}, None, name)
        if each == 0:
            return m.select(room < 0, 0, MAX_UB_BYTES)
        return m.maximum(room, 0) // each * self.units[name]

    def holds(self, m: Math, ub_bytes: Number, values: Mapping[str, Number]) -> Number:
        """Exactly, with each field rounded up to its unit."""

        def given(part: Expr) -> Number:
            return round_up(values[part.args[0]], self.units[part.args[0]]) if part.op == "field" else part

        return sum(count * substitute(size, given) for size, count in self._sizes.items()) <= self.usable(
            m, ub_bytes
        )

    def times(
        self, m: Math, ub_bytes: Number, each: Mapping[str, Number], beside: Mapping[str, Number]
    ) -> Number:
        """How often `each` fits on top of `beside`, where no buffer is a product of fields. It may be 0.

        A field that grows is taken to end just inside a unit, so one more may fit.
        """
        common = math.lcm(*(self.units[name] for name in each))
        step = sum(self._factors.get((name,), 0) * common // self.units[name] * each[name] for name in each)
        start = {name: beside.get(name, 0) + self.units[name] * (name in each) for name in self.units}
        room = self.usable(m, ub_bytes) * self._scale - self._sum(start, None, None)
        return m.maximum(room, 0) * common // step
