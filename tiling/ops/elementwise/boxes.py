"""Cuts an output into boxes that fit UB, so that little is read twice and copies are long.

A box is a contiguous run of the output (whole inner axes and part of the split axis), repeated for some
rows of one outer axis. Boxes are dealt to cores in an order that keeps a broadcast input in UB.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tiling.core.integers import ceil_div, round_up
from tiling.core.shapes import Shape
from tiling.kernel.hardware import MAX_ROWS

PITCH = 32  # rows start this many elements apart in UB: whole blocks in every dtype
LINE_BYTES = 512
MAX_GAP_BYTES = 2**32 - 1
# What starting a copy, and each contiguous piece of it, costs in bytes that could have moved instead.
COPY_COST, BURST_COST = 512, 64
# Padding can make an input's part of a box larger than the box, so smaller boxes are tried too.
FRACTIONS = (1, 0.8, 0.5, 0.3, 0.2, 0.12, 0.06, 0.03, 0.015)


class Stream(NamedTuple):
    """A tensor in GM, and whether its part of a box stays in UB while the next box needs the same."""

    strides: tuple[int, ...]
    itemsize: int
    resident: bool = False


class Load(NamedTuple):
    """How a tensor's part of a box is read. Each of its axes is in one of three places."""

    spanned: tuple[int, ...]  # inside one contiguous piece, with whatever lies between their elements
    row_axis: int | None  # the pieces of one copy
    looped: tuple[int, ...]  # a copy for each
    pitch: int  # of the pieces in UB
    lanes: int  # all that it takes there
    cost: float


class Boxes(NamedTuple):
    dims: Shape
    split: int  # the axis that a run ends in
    length: int  # of a run along it
    row_axis: int | None
    rows: int
    order: tuple[int, ...] = ()  # the axes up to the split one, that of the fastest loop first

    def extent(self, axis: int, last_run: bool = False, last_rows: bool = False) -> int:
        if axis > self.split:
            return self.dims[axis]
        full = self.length if axis == self.split else self.rows if axis == self.row_axis else 1
        return (self.dims[axis] - 1) % full + 1 if (last_run if axis == self.split else last_rows) else full

    def count(self, axis: int) -> int:
        return -(-self.dims[axis] // self.extent(axis))

    def period(self, axis: int) -> int:
        """After how many boxes the position along this axis moves on."""
        return math.prod(map(self.count, self.order[: self.order.index(axis)]))

    @property
    def total(self) -> int:
        return math.prod(map(self.count, range(self.split + 1)))

    def run(self, last: bool = False) -> int:
        return self.extent(self.split, last) * math.prod(self.dims[self.split + 1 :])

    def direct(self, stream: Stream) -> bool:
        """Whether one copy lays this tensor's part out as the output's is."""
        inner = range(self.split, len(self.dims))
        if any(stream.strides[axis] != math.prod(self.dims[axis + 1 :]) for axis in inner):
            return False
        return self.row_axis is None or 0 < stream.strides[self.row_axis] * stream.itemsize <= MAX_GAP_BYTES

    def load(self, stream: Stream, room: int, one_piece: bool) -> Load | None:
        """The cheapest way to read a part that takes at most `room` elements of UB."""
        steps = list(map(abs, stream.strides))
        extents = {axis: size for axis, step in enumerate(steps) if step and (size := self.extent(axis)) > 1}
        axes, options, span = sorted(extents, key=steps.__getitem__), [], 1
        for taken in range(len(axes) + 1):
            rest, pitch = axes[taken:], round_up(span, 32 // stream.itemsize)
            pieces = math.prod(extents[axis] for axis in rest)
            if pieces * pitch <= room and not (rest and one_piece):
                fit = [
                    a for a in rest if extents[a] <= MAX_ROWS and steps[a] * stream.itemsize <= MAX_GAP_BYTES
                ]
                row_axis = max(fit, key=extents.__getitem__, default=None)
                looped = tuple(axis for axis in rest if axis != row_axis)
                cost = math.prod(extents[axis] for axis in looped) * COPY_COST
                cost += pieces * (BURST_COST + span * stream.itemsize)
                options.append(Load(tuple(axes[:taken]), row_axis, looped, pitch, pieces * pitch, cost))
            if rest:
                span += (extents[rest[0]] - 1) * steps[rest[0]]
        return min(options, key=lambda load: load.cost, default=None)

    def box_of(self, index: int) -> tuple[int, int]:
        """The box that holds a flat index of the output, and the index's place among its elements."""
        box = row = column = 0
        for axis, size in enumerate(self.dims):
            stride = math.prod(self.dims[axis + 1 :])
            position = index // stride % size
            if axis <= self.split:
                step, position = divmod(position, self.extent(axis))
                box += step * self.period(axis)
            if axis == self.split:
                width = self.run(last=step == self.count(axis) - 1)
            row, column = (position, column) if axis == self.row_axis else (row, column + position * stride)
        return box, row * width + column


def _costs(boxes: Boxes, streams: Sequence[Stream], room: int, one_piece: bool) -> list[float] | None:
    """What each tensor's part of an average box costs; None if one does not fit."""
    costs = []
    for stream in streams:
        if boxes.direct(stream):
            cost: float = COPY_COST + boxes.rows * (BURST_COST + boxes.run() * stream.itemsize)
        elif load := boxes.load(stream, room, one_piece):
            # A Gather for every box is worth avoiding where a plain copy does as well.
            cost = load.cost * (1 if stream.resident else 1.05)
        else:
            return None
        cut = (axis for axis in (boxes.split, boxes.row_axis) if axis is not None and stream.strides[axis])
        filled = math.prod(boxes.dims[axis] / boxes.count(axis) / boxes.extent(axis) for axis in cut)
        costs.append(COPY_COST + (cost - COPY_COST) * filled)
    return costs


def _time(boxes: Boxes, streams: Sequence[Stream], costs: Sequence[float], cores: int) -> float:
    """The cost of all boxes, as the busiest core feels it."""
    total, time = boxes.total, 0.0
    for stream, cost in zip(streams, costs, strict=True):
        loads = total
        for axis in boxes.order if stream.resident else ():
            if stream.strides[axis] and boxes.count(axis) > 1:
                break
            loads //= boxes.count(axis)
        time += min(loads + cores - 1, total) * cost
    return time * -(-total // cores) / total


def _shapes(dims: Shape, streams: Sequence[Stream], capacity: int, step: int | None) -> Iterator[Boxes]:
    itemsize = streams[0].itemsize
    # Rows pay along a long axis, or along the one in which an input is contiguous.
    innermost = {
        min((abs(stride) or math.inf, axis) for axis, stride in enumerate(s.strides))[1] for s in streams
    }
    for split in reversed(range(len(dims))):
        inner = math.prod(dims[split + 1 :])
        if inner > capacity:
            return
        options: list[tuple[int | None, int]] = [(None, 1)]
        ranked = sorted(range(split), key=lambda axis: (axis not in innermost, -dims[axis]))
        for axis in ranked[:4] if step is None else ():
            if math.prod(dims[axis + 1 :]) * itemsize <= MAX_GAP_BYTES:
                wanted = {2, 3, 4, 8, 16, 32, 64, 128, 256, capacity // round_up(inner * dims[split], PITCH)}
                evened = {ceil_div(dims[axis], ceil_div(dims[axis], n)) for n in wanted if 1 < n <= MAX_ROWS}
                options += [(axis, rows) for rows in sorted(evened)]
        # Runs start on a line where they can, and must end on a block where DataCopyPad is missing.
        must = 1 if step is None else step // math.gcd(step, inner)
        line = LINE_BYTES // math.gcd(LINE_BYTES, inner * itemsize)
        for row_axis, rows in options if not (split and dims[split] % must) else ():
            most = (capacity if row_axis is None else capacity // rows // PITCH * PITCH) // inner
            unit = line if most >= 8 * line else must
            if most >= dims[split]:
                yield Boxes(dims, split, dims[split], row_axis, rows)
            elif most >= unit:
                pieces = ceil_div(dims[split], most // unit * unit)
                yield Boxes(dims, split, round_up(ceil_div(dims[split], pieces), unit), row_axis, rows)


def choose(
    dims: Shape, streams: Sequence[Stream], capacity: int, room: int, cores: int, step: int | None
) -> Boxes | None:
    """The cheapest boxes of at most `capacity` elements, whose inputs each fit `room`.

    The first stream is the output. `step` is for a chip without DataCopyPad: there every run but the very
    last must be a multiple of it.
    """
    best: tuple[float, Boxes] | None = None
    for fraction in FRACTIONS:
        before, refused = best, False
        for shape in _shapes(dims, streams, max(int(capacity * fraction), 1), step):
            if (costs := _costs(shape, streams, room, step is not None)) is None:
                refused = True
                continue
            natural = tuple(range(shape.split, -1, -1))
            kept = [sorted(natural, key=lambda a: s.strides[a] != 0) for s in streams if s.resident]
            for order in dict.fromkeys([natural, *map(tuple, kept)]):
                boxes = shape._replace(order=order)
                time = _time(boxes, streams, costs, cores)
                best = (time, boxes) if best is None or time < best[0] else best
        if best and not refused and (best is before or all(0 in s.strides for s in streams[1:])):
            break
    return best[1] if best else None
