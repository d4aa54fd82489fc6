"""Where each part of a Concat or a Split starts along the axis, as tiling fields.

The kernel copies its struct to a stack of 32 KiB, so the struct is kept under half of that.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

from tiling.core import limits
from tiling.core.integers import Math, Number
from tiling.graph.sizes import Size
from tiling.kernel.expr import Scalar, field, minimum
from tiling.ops.traced import Host

CAPACITIES = (8, 64, 512, 2000)  # the parts that a struct of int64 starts has room for
GROUP, OFFSET_LIMIT = 16, 2**24  # more parts share one int64 in groups, and add 24 bits each
GROUPED, WIDE, EQUAL = range(len(CAPACITIES), len(CAPACITIES) + 3)
RUN = 64  # sums are taken in runs of this many, so that no expression is thousands of terms deep


class Starts(NamedTuple):
    form: int  # for the tiling key
    parts: int
    fields: dict[str, tuple[Number, str]]  # each with its value and its type
    read: Callable[[Scalar], Scalar]  # the kernel's expression for a part's start; after the last, the end


def folded(join: Callable[[Number, Number], Number], terms: Sequence[Number]) -> Number:
    """By halves."""
    half = len(terms) // 2
    return join(folded(join, terms[:half]), folded(join, terms[half:])) if half else terms[0]


def running_sums(m: Math, sizes: Sequence[Size]) -> list[Size]:
    """From 0 to the total."""
    sums: list[Size] = [0]
    for first in range(0, len(sizes), RUN):
        base = sums[-1]
        sums += [m.named("partEnd", base + each) for each in accumulate(sizes[first : first + RUN])]
    return sums


def equal_starts(parts: int, size: Size, length: Size) -> Starts:
    """Of parts of one size, but for those that reach past the end."""
    fields = {"partLength": (size, "int64_t"), "axisLength": (length, "int64_t")}
    return Starts(EQUAL, parts, fields, lambda part: minimum(part * field("partLength"), field("axisLength")))


def listed_starts(host: Host, starts: Sequence[Size]) -> Starts:
    m, parts = host.math, len(starts) - 1
    form = next((form for form, capacity in enumerate(CAPACITIES) if capacity >= parts), GROUPED)
    capacity = (*CAPACITIES, limits.TENSORS)[form]
    starts = (*starts, *[0] * (capacity - parts))
    if form == GROUPED:
        offsets = [start - starts[i // GROUP * GROUP] if i <= parts else 0 for i, start in enumerate(starts)]
        ends = [*offsets[GROUP - 1 :: GROUP], offsets[parts]]
        if host.sizes.holds(folded(m.maximum, ends) < OFFSET_LIMIT):
            fields = {
                "groupStart": (starts[::GROUP], "int64_t"),
                "offsetLow": (tuple(offset % 2**16 for offset in offsets), "uint16_t"),
                "offsetHigh": (tuple(offset // 2**16 for offset in offsets), "uint8_t"),
            }
            return Starts(form, parts, fields, _grouped)
        form = WIDE
    return Starts(form, parts, {"partStart": (starts, "int64_t")}, lambda part: field("partStart", part))


def _grouped(part: Scalar) -> Number:
    return field("groupStart", part // GROUP) + field("offsetHigh", part) * 2**16 + field("offsetLow", part)
