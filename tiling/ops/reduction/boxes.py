"""Cuts a tensor with reduced and kept axes into boxes that cores take, and those into passes that fit UB.

Merged axes alternate, so a shape is a list of pairs: a reduced axis, then a kept one. A pass takes some
`rows` of one pair's reduced axis, some `length` of its kept axis, and all of the pairs inside. The passes
that share their kept positions are a group. A box is a group, or one of its `parts` if groups are few.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from tiling.core.integers import ceil_div, round_up
from tiling.core.shapes import Shape
from tiling.kernel.hardware import MAX_ROWS

LANES = 8  # 32-bit elements in a block
UNIT = 16  # elements that are whole blocks in every dtype
GM_GAP_ELEMENTS = 2**30  # the gap of a copy has 32 bits of bytes

Pairs = tuple[tuple[int, int], ...]


def merge(shape: Shape, axes: Collection[int]) -> Pairs:
    """Drops axes of 1 and joins neighbours of a kind. Only the first and the last size can be 1."""
    pairs = [[1, 1]]
    for axis, size in enumerate(shape):
        if axis in axes and size != 1 and pairs[-1][1] != 1:
            pairs.append([1, 1])
        pairs[-1][axis not in axes] *= size
    reduced, kept = map(math.prod, zip(*pairs, strict=True))
    return tuple((a, b) for a, b in pairs) if reduced and kept else ((reduced if kept else 1, kept),)


def digits(sizes: Sequence[int], strides: Sequence[int]) -> tuple[list[int], list[int]]:
    """Periods and weights: lane n of a dense array of `sizes` maps to the sum of n // period * weight."""
    periods = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
    carried = [stride * size for stride, size in zip(strides[1:], sizes[1:], strict=True)] + [0]
    return periods, [stride - carry for stride, carry in zip(strides, carried, strict=True)]


def fold_fields(name: str, rows: int) -> dict[str, int]:
    """`rows` rows become one in so many steps, the first of which leaves a power of two."""
    steps = max(rows - 1, 0).bit_length()
    return {f"{name}Steps": steps, f"{name}Rows": rows, f"{name}Split": 2**steps // 2}


class Cut(NamedTuple):
    pairs: Pairs
    level: int
    rows: int
    length: int
    parts: int = 1

    @property
    def inside(self) -> Pairs:
        return self.pairs[self.level + 1 :]

    @property
    def inner(self) -> int:
        return math.prod(a * b for a, b in self.inside)

    @property
    def inner_kept(self) -> int:
        return math.prod(kept for _, kept in self.inside)

    @property
    def strided(self) -> bool:
        """Whether the rows of a pass lie apart in GM."""
        return self.rows > 1 and self.length < self.pairs[self.level][1]

    @property
    def pitch(self) -> int:
        run = self.length * self.inner
        return int(round_up(run, UNIT)) if self.strided else run

    @property
    def lanes(self) -> int:
        return self.rows * self.pitch

    @property
    def kept(self) -> int:
        """The results of a full group."""
        return self.length * self.inner_kept

    def counts(self, kept: bool) -> list[int]:
        """The steps along each kept or each reduced axis from this level outwards."""
        own, *outer = (pair[kept] for pair in self.pairs[self.level :: -1])
        return [ceil_div(own, self.length if kept else self.rows), *outer]

    @property
    def groups(self) -> int:
        return math.prod(self.counts(kept=True))

    @property
    def passes(self) -> int:
        """Of one group."""
        return math.prod(self.counts(kept=False))

    @property
    def boxes(self) -> int:
        return self.groups * self.parts

    @property
    def results(self) -> int:
        return math.prod(kept for _, kept in self.pairs)

    @property
    def bursts(self) -> int:
        """The contiguous pieces in which the whole tensor is copied."""
        rows = self.pairs[self.level][0] / self.counts(kept=False)[0] if self.strided else 1
        return round(self.groups * self.passes * rows)

    def box_of(self, index: int) -> tuple[int, int]:
        """The box that holds a flat index of the input, and the index's place among those of its pass."""
        rest, place = divmod(index, self.inner)
        positions = []
        for size in [size for pair in self.pairs[self.level :: -1] for size in pair[::-1]]:
            rest, position = divmod(rest, size)
            positions.append(position)
        positions[0], column = divmod(positions[0], self.length)
        positions[1], row = divmod(positions[1], self.rows)
        group, step = (
            sum(at * math.prod(self.counts(kept)[:axis]) for axis, at in enumerate(positions[not kept :: 2]))
            for kept in (True, False)
        )
        width = min(self.length, self.pairs[self.level][1] - positions[0] * self.length)
        part = ((step + 1) * self.parts - 1) // self.passes
        return group * self.parts + part, (row * width + column) * self.inner + place

    def fields(self) -> dict[str, Any]:
        reduced, kept = self.pairs[self.level]
        sizes = [size for pair in self.pairs for size in pair]
        strides = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
        own = 2 * self.level
        values: dict[str, Any] = {}
        for name, is_kept, extent in (("group", True, self.length), ("pass", False, self.rows)):
            counts, (first, *outer) = self.counts(is_kept), strides[own + is_kept :: -2]
            values |= {f"{name}Count": counts, f"{name}Stride": [first * extent, *outer]}
            values[f"{name}Period"] = [math.prod(counts[:axis]) for axis in range(len(counts))]
        length_tail = (kept - 1) % self.length + 1
        # The order in which Gather lays a pass out: its reduced axes, then its kept ones.
        sizes[own : own + 2], steps = (
            (self.rows, self.length),
            [*strides[:own], self.pitch, *strides[own + 1 :]],
        )
        order = [*range(own, len(sizes), 2), *range(own + 1, len(sizes), 2)]
        periods, weights = digits([sizes[axis] for axis in order], [steps[axis] for axis in order])
        return values | {
            "partNum": self.parts,
            "passNum": self.passes,
            "runLength": self.length * self.inner,
            "runTail": length_tail * self.inner,
            "rowNum": self.rows,
            "rowTail": (reduced - 1) % self.rows + 1,
            "gmPitch": strides[own],
            "ubPitch": self.pitch,
            "resultNum": self.results,
            "resultLength": self.kept,
            "resultTail": length_tail * self.inner_kept,
            "resultPitch": kept * self.inner_kept,
            "orderPeriod": periods,
            "orderWeight": weights,
            **fold_fields("fold", math.prod(sizes[own::2])),
        }


def _even(size: int, most: int, pieces: int = 1) -> int:
    """An extent up to `most` that cuts `size` into about a multiple of `pieces`; whole blocks if long."""
    unit = UNIT if most >= 4 * UNIT and size >= 4 * UNIT * pieces else 1
    if pieces == 1 and size <= most:
        return size
    return int(round_up(ceil_div(size, round_up(ceil_div(size, most // unit * unit), pieces)), unit))


def cuts(pairs: Pairs, tile: int, cores: int) -> Iterator[Cut]:
    """The cuts worth comparing, for a tensor that is not empty."""
    for level in reversed(range(len(pairs))):
        (reduced, kept), whole = pairs[level], Cut(pairs, level, 1, 1)
        inner = whole.inner
        if inner > tile:
            return
        outer_groups, outer_passes, most = whole.groups // kept, whole.passes // reduced, tile // inner
        wanted = {most >> shift for shift in range(12)} | {tile // reduced // UNIT * UNIT // inner}
        spread = ceil_div(cores, outer_groups)
        lengths = {_even(kept, length, pieces) for length in wanted - {0} for pieces in (1, spread)}
        for length in sorted(lengths, reverse=True):
            room = tile // (length * inner)
            if length < kept:
                fits = kept * inner < GM_GAP_ELEMENTS
                room = min(tile // round_up(length * inner, UNIT), MAX_ROWS) if fits else 1
            groups = outer_groups * ceil_div(kept, length)
            yield Cut(pairs, level, _even(reduced, room), length)
            if groups >= 4 * cores:
                continue
            for parts in sorted({cores // groups, ceil_div(cores, groups), cores // math.gcd(cores, groups)}):
                rows = _even(reduced, room, ceil_div(max(parts, 1), outer_passes))
                cut = Cut(pairs, level, rows, length, parts)
                if 1 < parts <= cut.passes:
                    yield cut
