"""The mask and repeat form of a call: where its operands lie, what limits it has, and how long it takes.

The rules follow the vendor's pages on this form and on operand overlap (asc-devkit 0da921b91).
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tiling.core.dtypes import FLOAT16, DType
from tiling.kernel.expr import Scalar
from tiling.kernel.hardware import Fault
from tiling.kernel.instructions import (
    BLOCK_BYTES,
    INSTRUCTIONS,
    MAX_REPEATS,
    REPEAT_BLOCKS,
    REPEAT_BYTES,
    TRANSPOSED_ROWS,
    RepeatForm,
    types,
)
from tiling.kernel.program import Call, Ref

REDUCTIONS = ("per_block", "per_repeat")
_ACCUMULATING = ("Add", "Sub", "Mul", "Max", "Min")
_ACCUMULATED = types("f16 f32 i32")


class Steps(NamedTuple):
    """The values that a call's mask and `Repeat` have when it runs."""

    mask: int
    times: int
    strides: Sequence[int]
    block_strides: Sequence[int]


class Layout(NamedTuple):
    """An operand in bytes. A repeat has `pieces` of `length`, `step` apart; the last one has `last`."""

    times: int
    stride: int
    pieces: int
    step: int
    length: int
    last: int

    @property
    def extent(self) -> int:
        reach = max((self.pieces - 1) * self.step + self.last, self.length * (self.pieces > 1))
        return (self.times - 1) * self.stride + reach

    @property
    def is_disjoint(self) -> bool:
        """True if the repeats lie one behind the other, or if their pieces interleave in turn."""
        if self.times == 1 or self.stride >= (self.pieces - 1) * self.step + self.last:
            return True
        return self.stride >= self.length and self.step >= (self.times - 1) * self.stride + self.length


def parameters(call: Call) -> list[Scalar]:
    """The mask and all of `Repeat` in one list, whose values `steps_of` takes."""
    assert call.repeat is not None
    return [call.count, call.repeat.times, *call.repeat.strides, *call.repeat.block_strides]


def steps_of(values: Sequence[int]) -> Steps:
    middle = len(values) // 2 + 1
    return Steps(values[0], values[1], values[2:middle], values[middle:])


def form_of(call: Call) -> RepeatForm:
    form = INSTRUCTIONS[call.name].repeat
    assert form is not None
    return form


def fixed_mask(call: Call) -> int | None:
    """Brcb and TransDataTo5HD have no mask, so a call states what they always take."""
    return {"spread": REPEAT_BLOCKS, "transposed": TRANSPOSED_ROWS}.get(INSTRUCTIONS[call.name].result)


def cycles(call: Call) -> int:
    """Of one repeat on Atlas A2 and A3, whatever its mask."""
    size, rate = call.dtype.itemsize, INSTRUCTIONS[call.name].per_cycle
    return form_of(call).cycles.get(size) or (REPEAT_BYTES // size // rate if rate else 1)


def result_alignment(call: Call) -> int:
    """In bytes. It is also the unit of the result's repeat stride."""
    results = {"per_repeat": 1, "per_block": REPEAT_BLOCKS}.get(INSTRUCTIONS[call.name].result)
    return results * call.dtype.itemsize if results else BLOCK_BYTES


def neutral(name: str, dtype: DType) -> float:
    """What a lane outside the mask adds to a reduction."""
    if name.endswith("Sum"):
        return 0
    least, most = (-math.inf, math.inf) if dtype.is_float else (dtype.values[0], dtype.values[-1])
    return least if name.endswith("Max") else most


def empty_block_result(call: Call, arch: int) -> float | None:
    """What BlockReduce writes for a block outside the mask. None if this arch promises no value."""
    value = neutral(call.name, call.dtype)
    if arch == 3002 and call.dtype == FLOAT16:
        return max(min(value, 65504), -65504)
    return value if arch in (3002, 3510) else None


def layouts(call: Call, steps: Steps, arch: int) -> list[Layout]:
    """Of the result, and then of each tensor operand."""
    mask, times, strides, block_strides = steps
    kind, size = INSTRUCTIONS[call.name].result, call.dtype.itemsize

    def blocks(operand: int, total: int, length: int = BLOCK_BYTES) -> Layout:
        pieces = -(-total // length)
        stride, step = strides[operand] * BLOCK_BYTES, block_strides[operand] * BLOCK_BYTES
        return Layout(times, stride, pieces, step, length, total - (pieces - 1) * length)

    def elements(count: int, stride: int) -> Layout:
        return Layout(times, stride, 1, 0, count * size, count * size)

    if kind == "spread":
        return [blocks(0, REPEAT_BYTES), elements(REPEAT_BLOCKS, REPEAT_BLOCKS * size)]
    if kind == "transposed":
        total = TRANSPOSED_ROWS * BLOCK_BYTES
        return [blocks(0, total, TRANSPOSED_ROWS * size), blocks(1, total)]
    if kind not in REDUCTIONS:
        return [blocks(operand, mask * size) for operand in range(len(strides))]
    source, results = blocks(1, mask * size), 1
    if kind == "per_block":
        # Only arch 2201 promises to leave the results of blocks outside the mask as they were.
        results = source.pieces if arch == 2201 else REPEAT_BLOCKS
    return [elements(results, strides[0] * result_alignment(call)), source]


def broken_limits(call: Call, steps: Steps, arch: int) -> Iterator[Fault]:
    mask, times, strides, block_strides = steps
    form, kind = form_of(call), INSTRUCTIONS[call.name].result
    for what, value in (("mask", mask), ("number of repeats", times)):
        if value < 0 or (value == 0 and arch == 3510):
            text = f"the {what} is {value:,}" + ", which arch 3510 may not skip" * (not value)
            yield Fault("bad_count", what, text)
    ranges = [
        ("the mask", max(mask, 0), 0, REPEAT_BYTES // call.dtype.itemsize),
        ("the number of repeats", max(times, 0), 0, MAX_REPEATS),
        *(("a repeat stride", stride, 0, form.max_stride) for stride in strides),
        *(("a block stride", stride, 0, form.max_block_stride) for stride in block_strides[1:]),
    ]
    if kind not in REDUCTIONS:
        least = TRANSPOSED_ROWS * call.dtype.itemsize // BLOCK_BYTES if kind == "transposed" else 1
        ranges.append(("the result's block stride", block_strides[0], least, form.max_block_stride))
    elif arch == 1001:
        ranges.append(("the result's repeat stride", strides[0], 1, form.max_stride))
    for what, value, low, high in ranges:
        if not low <= value <= high:
            yield Fault("instruction_limit", what, f"{what} is {value:,}, outside {low:,} to {high:,}")


def may_accumulate(call: Call, steps: Steps) -> bool:
    """Whether a repeat may read, as its second source, what an earlier repeat wrote."""
    if call.name not in _ACCUMULATING or call.dtype not in _ACCUMULATED:
        return False
    return isinstance(call.args[1], Ref) and 0 in (steps.strides[0], steps.strides[2])
