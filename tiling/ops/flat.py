"""What every operator with a flat big/small-core split shares: its loop, its pins and its findings."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

from tiling.core import limits
from tiling.core.dtypes import DType
from tiling.core.errors import TilingError, Unsupported
from tiling.core.findings import Finding, all_ok
from tiling.core.frozen import FrozenDict
from tiling.core.integers import INTS, Math, Number
from tiling.flat.convention import Convention
from tiling.flat.coverage import Coverage
from tiling.flat.partition import Partition, roles
from tiling.flat.rules import judge, plainly_sound
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Expr, Scalar, walk
from tiling.kernel.program import Buffer, Ref
from tiling.lower.queues import Queue
from tiling.plans import Plan, Settings, Variant, Verdict
from tiling.schedule.fit import Fit
from tiling.structs.user_fields import SPELLING_A, Tiling, int64_struct

LINE_BYTES = 512  # GM is fastest when a copy starts on such a line
SPLIT_STRUCT = int64_struct("SplitTilingData", SPELLING_A.values())


def split_fields(split: Partition) -> FrozenDict:
    """A partition as the fields of SPLIT_STRUCT."""
    _, big_cores, tile, big, small = split
    values = small.elements, big.elements, big.loops, small.loops, tile, small.tail, big.tail, big_cores
    return FrozenDict(zip(SPELLING_A.values(), values, strict=True))


def choose_tile(settings: Settings, usual: int, largest: int, unit: int, least_ub_bytes: int) -> int:
    """The pinned tile if it is whole units and fits, else the usual one."""
    pinned, platform = settings.tile, settings.platform
    if (usual if pinned is None else largest) < unit:
        raise Unsupported(
            "platform",
            f"a UB of {platform.ub_bytes:,} B is too small for one tile: "
            f"the smallest, of {unit:,} elements, needs {least_ub_bytes:,} B",
        )
    if pinned is None:
        return usual
    if pinned > largest:
        raise TilingError(
            "tile", f"too large for a UB of {platform.ub_bytes:,} B; the largest that fits is {largest}"
        )
    if pinned % unit:
        near = max(pinned // unit * unit, unit)
        reason = f"must be a multiple of {unit} elements, such as {near}"
        raise TilingError("tile", f"{reason}; the largest that fits is {largest}")
    return pinned


def flat_tile(m: Math, settings: Settings, fit: Fit, ub_bytes: Number, itemsize: int, most: int) -> Number:
    """The pinned tile; else the largest, in whole lines of the narrowest tensor where UB has the room."""
    unit = fit.units["tileDataNum"]
    line = max(LINE_BYTES // itemsize, unit)

    def tiles(m: Math, ub_bytes: Number) -> tuple[Number, Number]:
        largest = m.minimum(fit.largest(m, ub_bytes, "tileDataNum"), most // unit * unit)
        return m.select(largest >= line, largest // line * line, largest), largest

    usual, largest = tiles(INTS, settings.platform.ub_bytes)
    # `Fit.largest` errs on the safe side where a buffer is no whole blocks, so one more unit may fit.
    if largest + unit <= most and fit.holds(
        INTS, settings.platform.ub_bytes, {"tileDataNum": largest + unit}
    ):
        largest += unit
    chosen = choose_tile(settings, usual or largest, largest, unit, fit.bytes({"tileDataNum": unit}))
    return chosen if settings.tile or not usual else m.named("tile", tiles(m, ub_bytes)[0])


def elements_in(room_bytes: Number, bytes_per_element: float) -> Number:
    """`room_bytes // bytes_per_element`. For a symbol, which stays below 2^29, it is done in integers."""
    if not isinstance(room_bytes, Expr):
        return int(room_bytes // bytes_per_element)
    # No fraction with so small a denominator lies between the two, so only whole quotients can differ.
    exact = 1 / Fraction(bytes_per_element)
    near = exact.limit_denominator(2**29)
    return (room_bytes * near.numerator - int(near > exact)) // near.denominator


def whole_units(
    m: Math, room_bytes: Number, bytes_per_element: float, unit: int, copied_itemsize: int = 0
) -> Number:
    """The most elements, in whole units, that fit the room and, if a size is given, one copy."""
    elements = elements_in(m.maximum(room_bytes, 0), bytes_per_element)
    if copied_itemsize:
        elements = m.minimum(elements, limits.COPY_BYTES // copied_itemsize)
    return elements // unit * unit


def copy_through(k: Builder, buffer: Buffer, y: Ref, x: Ref, count: Scalar, dtype: DType) -> None:
    """One pass of a plain copy, through a bound queue."""
    load, store = partial(k.copy, src=x, count=count), partial(k.copy, y, count=count)
    Queue(k, buffer, "xLocal", dtype).copy_through(load, store)


def same_bits(expected: Any, actual: Any) -> list[Verdict]:
    """Data that is only moved must arrive bit for bit, NaNs and all."""
    import numpy as np

    expected = np.array(expected, order="C")
    size = min(expected.itemsize, 8)
    left, right = (array.reshape(-1).view(f"u{size}") for array in (expected, actual))
    wrong = (left != right).reshape(-1, expected.itemsize // size).any(axis=1)
    return [Verdict(expected, wrong.reshape(expected.shape))]


class FlatVariant(Variant):
    names: Mapping[str, str] = SPELLING_A

    @abstractmethod
    def convention(self, plan: Plan) -> Convention: ...

    def tiling(self, plan: Plan) -> Tiling:
        """The plan's split, under the names of the struct that it was asked for."""
        names = self.names if plan.spelling is None else plan.spelling.roles
        guide = "tile" not in names
        return Tiling(roles(plan.split, guide), {"block_dim": "block_dim", **names}, guide)

    def plainly_sound(self, plan: Plan) -> bool:
        return plan.spelling is None and plainly_sound(plan.split, self.convention(plan))

    def findings(self, plan: Plan) -> list[Finding]:
        """The faults of the split, and then those of the program that do not merely follow from them."""
        if plan.plainly_sound:
            return self._sound_split_findings(plan)
        found, of_program = self.split_findings(plan), super().findings(plan)
        if all_ok(found):
            return found + [finding for finding in of_program if finding.code != "block_dim"]
        return found + [finding for finding in of_program if finding.code == "unsupported"]

    def _sound_split_findings(self, plan: Plan) -> list[Finding]:
        """A program that is sound with some buffers and passes is also sound with shorter passes."""
        _, _, tile, big, small = plan.split
        longest = min(tile, max(big.elements, small.elements))
        key = plan.platform, *[plan.values[name] for name in self._buffer_fields]
        if longest <= self._longest_sound_pass.get(key, 0):
            return []
        if not (found := super().findings(plan)):
            self._longest_sound_pass[key] = longest
        return found

    @cached_property
    def _buffer_fields(self) -> list[str]:
        sizes = (size for buffer in self.program.buffers for size in (buffer.bytes, buffer.when))
        return sorted({each.args[0] for size in sizes for each in walk(size) if each.op == "field"})

    @cached_property
    def _longest_sound_pass(self) -> dict[tuple[Any, ...], int]:
        return {}

    def split_findings(self, plan: Plan) -> list[Finding]:
        if plan.plainly_sound:
            return []
        found = judge(self.tiling(plan), self.convention(plan))
        if plan.strategy != "cann" or not plan.platform.has_datacopypad:
            return found
        advice = '\nor use strategy "exact"'
        return [f if f.code == "int_overflow" else replace(f, message=f.message + advice) for f in found]

    def coverage(self, plan: Plan) -> Coverage:
        return self.convention(plan).coverage(self.tiling(plan))

    def locate(self, plan: Plan, index: int) -> tuple[int, int, int] | None:
        return self.coverage(plan).writer(index)

    def verdicts(self, plan: Plan, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Verdict]:
        return same_bits(inputs[0], outputs[0])
