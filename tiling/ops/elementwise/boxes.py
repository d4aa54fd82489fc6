"""Cuts a broadcast output into boxes that fit UB, so that little is read twice and copies are long.

A box is a contiguous run of the output (whole inner axes and part of the split axis), repeated for some
rows of one outer axis. Boxes are dealt to cores in an order that keeps a broadcast input in UB.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tiling.core.errors import TilingError
from tiling.core.partition import ceil_div, round_up
from tiling.core.shapes import Shape
from tiling.kernel.hardware import MAX_ROWS

PITCH = 32  # rows start this many elements apart in UB: whole blocks in every dtype
LINE_BYTES = 512
# What starting a copy, and each contiguous piece of it, costs in bytes that could have moved instead.
COPY_COST, BURST_COST = 512, 64

Pattern = tuple[bool, ...]  # for each merged axis, whether a tensor has it or is broadcast along it


def broadcast(shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes))
    result, owners = [1] * rank, [shapes[0]] * rank
    for shape in shapes:
        for axis, size in enumerate(shape, rank - len(shape)):
            if size != 1 and result[axis] not in (1, size):
                clash = f"axis {axis - rank} is {result[axis]:,} in one and {size:,} in the other"
                raise TilingError(
                    "inputs", f"{list(owners[axis])} and {list(shape)} do not broadcast: {clash}"
                )
            if size != 1:
                result[axis], owners[axis] = size, shape
    return tuple(result)


def merge(shapes: Sequence[Shape], output: Shape) -> tuple[Shape, list[Pattern]]:
    """Drops axes of 1, and joins neighbours that every input treats alike."""
    dims: list[int] = []
    columns: list[Pattern] = []
    for axis, size in enumerate(output, -len(output)):
        column = tuple(-axis <= len(shape) and shape[axis] == size for shape in shapes)
        if size != 1 and columns and column == columns[-1]:
            dims[-1] *= size
        elif size != 1:
            dims.append(size)
            columns.append(column)
    return tuple(dims), [tuple(column[i] for column in columns) for i in range(len(shapes))]


def strides(dims: Shape, pattern: Pattern) -> list[int]:
    """Of a dense tensor with these axes; 0 along the others."""
    result, stride = [], 1
    for size, present in zip(dims[::-1], pattern[::-1], strict=True):
        result.append(stride * present)
        stride *= size if present else 1
    return result[::-1]


class Stream(NamedTuple):
    """A tensor in GM, and whether its part of a box stays in UB while the next box needs the same."""

    pattern: Pattern
    itemsize: int
    resident: bool = False


class Boxes(NamedTuple):
    dims: Shape
    split: int  # the axis that a run ends in
    length: int  # of a run along it
    row_axis: int | None
    rows: int
    order: tuple[int, ...]  # the axes up to the split one, that of the fastest loop first

    def extent(self, axis: int) -> int:
        return self.length if axis == self.split else self.rows if axis == self.row_axis else 1

    def count(self, axis: int) -> int:
        return int(ceil_div(self.dims[axis], self.extent(axis)))

    def last_extent(self, axis: int) -> int:
        return self.dims[axis] - (self.count(axis) - 1) * self.extent(axis)

    def period(self, axis: int) -> int:
        """After how many boxes the position along this axis moves on."""
        return math.prod(map(self.count, self.order[: self.order.index(axis)]))

    @property
    def total(self) -> int:
        return math.prod(map(self.count, self.order))

    def run(self, pattern: Pattern | None = None, last: bool = False) -> int:
        """The contiguous elements of one row of a box, in a tensor with this pattern."""
        sizes = [self.last_extent(self.split) if last else self.length, *self.dims[self.split + 1 :]]
        return math.prod(size for i, size in enumerate(sizes, self.split) if pattern is None or pattern[i])

    def spreads(self, pattern: Pattern) -> bool:
        """Whether such a tensor is broadcast inside a box, not only from box to box."""
        return not all(pattern[self.split :]) or (self.row_axis is not None and not pattern[self.row_axis])

    def box_of(self, index: int) -> tuple[int, int]:
        """The box that holds a flat index of the output, and the index's place among its elements."""
        box = row = column = 0
        for axis, stride in enumerate(strides(self.dims, (True,) * len(self.dims))):
            position = index // stride % self.dims[axis]
            if axis <= self.split:
                step, position = divmod(position, self.extent(axis))
                box += step * self.period(axis)
            if axis == self.split:
                width = self.run(last=step == self.count(axis) - 1)
            row, column = (position, column) if axis == self.row_axis else (row, column + position * stride)
        return box, row * width + column


def _cost(boxes: Boxes, streams: Sequence[Stream], cores: int) -> float:
    """Bytes moved, with the overhead of copies, as felt by the busiest core."""
    total, cost = boxes.total, 0.0
    counts = [boxes.count(axis) for axis in boxes.order]
    for pattern, itemsize, resident in streams:
        loads = total
        for axis, count in zip(boxes.order, counts, strict=True):
            if not resident or (pattern[axis] and count > 1):
                break
            loads //= count
        means = [
            size / boxes.count(axis) if pattern[axis] else 1
            for axis, size in enumerate(boxes.dims[: boxes.split + 1])
        ]
        rows = 1 if boxes.row_axis is None else means[boxes.row_axis]
        run = means[-1] * boxes.run(pattern) / (boxes.length if pattern[boxes.split] else 1)
        cost += min(loads + cores - 1, total) * (COPY_COST + rows * (BURST_COST + run * itemsize))
    return cost * ceil_div(total, cores) / total  # type: ignore[no-any-return]


def _shapes(
    dims: Shape, capacity: int, itemsize: int, step: int | None
) -> Iterator[tuple[int, int, int | None, int]]:
    for split in reversed(range(len(dims))):
        inner = math.prod(dims[split + 1 :])
        if inner > capacity:
            return
        options: list[tuple[int | None, int]] = [(None, 1)]
        for axis in sorted(range(split), key=lambda axis: -dims[axis])[:4] if step is None else ():
            # A row's pitch has to fit the gap field of a copy.
            if math.prod(dims[axis + 1 :]) * 8 < 2**32:
                wanted = {2, 3, 4, 8, 16, 32, 64, 128, capacity // round_up(inner * dims[split], PITCH)}
                evened = {
                    ceil_div(dims[axis], ceil_div(dims[axis], rows))
                    for rows in wanted
                    if 1 < rows <= MAX_ROWS
                }
                options += [(axis, rows) for rows in sorted(evened)]
        for row_axis, rows in options:
            most = (capacity if row_axis is None else capacity // rows // PITCH * PITCH) // inner
            # Runs start on a line where they can, and must end on a block where DataCopyPad is missing.
            must = 1 if step is None else step // math.gcd(step, inner)
            line = LINE_BYTES // math.gcd(LINE_BYTES, inner * itemsize)
            unit = line if most >= 8 * line else must
            if step is not None and split and dims[split] % must:
                continue
            if most >= dims[split]:
                yield split, dims[split], row_axis, rows
            elif most >= unit:
                pieces = ceil_div(dims[split], most // unit * unit)
                yield split, round_up(ceil_div(dims[split], pieces), unit), row_axis, rows


def choose(
    dims: Shape, streams: Sequence[Stream], capacity: int, cores: int, step: int | None
) -> Boxes | None:
    """The cheapest boxes of at most `capacity` elements. The first stream is the output.

    `step` is for a chip without DataCopyPad: every run but the very last must be a multiple of it.
    """
    candidates = []
    for split, length, row_axis, rows in _shapes(dims, capacity, streams[0].itemsize, step):
        natural = tuple(range(split, -1, -1))
        kept = [
            tuple(sorted(natural, key=stream.pattern.__getitem__)) for stream in streams if stream.resident
        ]
        candidates += [
            Boxes(dims, split, length, row_axis, rows, order) for order in dict.fromkeys([natural, *kept])
        ]
    return min(candidates, key=lambda boxes: _cost(boxes, streams, cores), default=None)
