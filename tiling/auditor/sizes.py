"""Chooses the sizes to run. The host is cheap, so it is asked about thousands, to find what changes where."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from platform_profiles import Platform
from tiling.auditor.families import Family
from tiling.auditor.host.tilings import Crash, HostTiling
from tiling.auditor.patterns import Point

Table = NDArray[np.int64]  # a row for each point

LARGEST_TENSOR_BYTES = 24 * 2**20  # enough for a few passes through every core's UB
_MOST_FIELDS = 20
_MOST_INTERVALS = 40  # that are bisected on one line
_MOST_NOVEL = 80
_RANDOM_POINTS = 24
_WIDEST_ROW = 2**20
# A block and a repeat in bytes; the most repeats, and the most rows and blocks of a copy.
_BLOCK, _REPEAT, _REPEATS, _COPY_ROWS, _COPY_BLOCKS = 32, 256, 255, 4095, 65535


class Survey:
    """`tiers` lists the points to run: the edges, then those that show something new, then random ones."""

    def __init__(self, family: Family, platform: Platform, usual: Point, rng: random.Random) -> None:
        self.family, self._platform, self.usual = family, platform, usual
        self._bounds = list(family.pattern.bounds.values())
        self._itemsize = family.dtypes[0].itemsize if family.dtypes else 1
        self._largest = LARGEST_TENSOR_BYTES // max((each.itemsize for each in family.dtypes[:1]), default=1)
        self._rows: dict[Point, list[int]] = {}
        # Where the key or the acceptance changes, and the first few of the other changes.
        self._edges: list[Point] = []
        self._changes: list[Point] = []
        self.units = [self._unit(axis) for axis in range(len(usual))]
        self._scan()
        randoms = [self._random(rng) for _ in range(_RANDOM_POINTS)]
        corners = self._corners()
        family.ask([*corners, *randoms])
        novel = self._novel()
        # Many fields have hundreds of relations. An even share of them goes before the rest.
        share = novel[:: 1 + len(novel) // _MOST_NOVEL]
        tiers = [[*corners, *self._edges], [*self._changes, *share], [*novel, *randoms]]
        self.tiers = [sorted(filter(self._runnable, dict.fromkeys(tier)), key=family.cost) for tier in tiers]

    def empty_points(self) -> list[Point]:
        return [_moved(self.usual, axis, 0) for axis, (low, _) in enumerate(self._bounds) if low == 0]

    def huge_point(self, elements: int) -> Point | None:
        """At least that many elements, in the widest rows that the host accepts, if the bounds allow."""
        point, last = self.usual, len(self.usual) - 1
        if last > 0:
            widths = [self._at(self.least(), last, 2**power) for power in range(_WIDEST_ROW.bit_length())]
            self.family.ask(widths)
            accepted = (each[last] for each in self.family.answers if self.family.tiling(each))
            point = _moved(
                point, last, max((size for size in accepted if size <= _WIDEST_ROW), default=point[last])
            )
        for axis in range(len(point)):
            others = self.family.pattern.elements(_moved(point, axis, 1))
            grown = self._at(point, axis, -(-elements // max(others, 1)))
            if elements <= self.family.pattern.elements(grown) < 2 * elements:
                return grown
        return None

    def _runnable(self, point: Point) -> bool:
        answer = self.family.answers[point]
        fits = isinstance(answer, HostTiling) and self.family.nbytes(point) <= 8 * LARGEST_TENSOR_BYTES
        return (fits and self.family.pattern.elements(point) <= self._largest) or isinstance(answer, Crash)

    def _unit(self, axis: int) -> int:
        """What the host wants this size to be a multiple of."""
        sizes = [*range(1, 34), *(factor << power for power in range(4, 12) for factor in (2, 3))]
        points = [self.family.pattern.clipped(_moved(self.usual, axis, size)) for size in sizes]
        self.family.ask(points)
        accepted = {point[axis] for point in points if self.family.tiling(point)}
        return math.gcd(*accepted) if len(accepted) > 1 else 1

    def _at(self, point: Point, axis: int, size: int) -> Point:
        """The point with that size, rounded up to the axis's unit and kept in bounds."""
        low, high = self._bounds[axis]
        unit = self.units[axis]
        return _moved(point, axis, min(-(-max(size, low, 1) // unit) * unit, high // unit * unit or high))

    def least(self) -> Point:
        point = self.usual
        for axis in range(len(point)):
            point = smaller if self.family.tiling(smaller := self._at(point, axis, 1)) else point
        return point

    def _corners(self) -> list[Point]:
        """One element, ragged tails, exact fits, and one more row than cores."""
        block, cores, last = max(_BLOCK // self._itemsize, 1), self._platform.cores, len(self.usual) - 1
        points = [self.usual, self.least()]
        widths = (1, block, block + 1, 8 * block + 1, 1000 + 3) if self.usual else ()
        for rows, width in itertools.product((1, 3, cores + 1) if last > 0 else (None,), widths):
            point = self._at(self.least(), last, width)
            points.append(self._at(point, 0, rows) if rows else point)
        if last == 0:
            points += [self._at(self.usual, 0, size) for size in (cores * block + 1, cores * 4096, 1_000_003)]
        return points

    def _scan(self) -> None:
        if not self.usual:
            return
        least, last, cores = self.least(), len(self.usual) - 1, self._platform.cores
        widths = self._line(least, last)
        if last == 0:
            return
        self._line(self._at(least, 0, cores + 1), last)
        # Rows are scanned at a narrow, a ragged and a usual width, and on both sides of each change of key.
        anchors = [self.usual, self._at(least, last, _BLOCK + 1), least, *widths[:6]]
        for anchor in dict.fromkeys(anchors):
            self._line(anchor, 0)
        for axis in range(1, last):
            self._line(self.usual, axis)
            self._line(least, axis)

    def _line(self, anchor: Point, axis: int) -> list[Point]:
        """Scans one size. Returns the accepted points beside each change of key or of acceptance."""
        unit, others = self.units[axis], self.family.pattern.elements(_moved(anchor, axis, 1))
        most = max(self._largest // max(others, 1), 1)

        def points(sizes: Sequence[int]) -> list[Point]:
            found = sorted({self._at(anchor, axis, size) for size in sizes if size <= most})
            self.family.ask(found)
            return found

        grid = points([*range(1, 8), *(round(2 ** (step / 2)) for step in range(6, 60)), most])
        table = self._table(grid)
        # A field that has stopped growing is a tile size or a core count: exact fits are multiples of it.
        accepted = table[table[:, 0] > 0]
        settled = [
            i
            for i in range(2, table.shape[1])
            if len(accepted) > 2 and accepted[-1, i] == accepted[-3, i] > 1
        ]
        stairs = _stairs(accepted, settled)
        steady = (np.diff(stairs, axis=0) >= 0).all(axis=0) | (np.diff(stairs, axis=0) <= 0).all(axis=0)

        def differing(pairs: list[tuple[Point, Point]]) -> list[tuple[Point, Point]]:
            if not pairs:
                return []
            low, high = (self._table(side) for side in zip(*pairs, strict=True))
            keys = (low[:, :2] != high[:, :2]).any(axis=1)
            steps = (_stairs(low, settled) != _stairs(high, settled))[:, steady].any(axis=1)
            order = [*np.flatnonzero(keys)[: _MOST_INTERVALS // 2], *np.flatnonzero(steps & ~keys)]
            return [pairs[i] for i in order[:_MOST_INTERVALS]]

        pairs = differing(list(itertools.pairwise(grid)))
        while wide := {
            (a, b): (a[axis] + b[axis]) // 2 // unit * unit for a, b in pairs if b[axis] - a[axis] > unit
        }:
            middles = {pair: _moved(anchor, axis, size) for pair, size in wide.items()}
            self.family.ask(middles.values())
            halves = [
                [(a, middles[a, b]), (middles[a, b], b)] if (a, b) in wide else [(a, b)] for a, b in pairs
            ]
            pairs = differing(sorted(itertools.chain.from_iterable(halves)))

        block, cores = max(_BLOCK // self._itemsize, 1), self._platform.cores
        fits = {int(accepted[-1, i]) for i in settled} | {1, block, _REPEAT // self._itemsize}
        caps = (_REPEATS, _REPEATS * _REPEAT // 4, _REPEATS * _REPEAT // 2, _COPY_ROWS, _COPY_BLOCKS)
        sizes = [fit * times * share for fit in fits for times in (1, 2, 3) for share in (1, cores)]
        points([size + step for size in sizes for step in (-unit, 0, unit, block)])
        self._changes += points([(cap + 1) * share + 1 for cap in caps for share in (1, cores)])

        switches = [pair for pair in pairs if self._row(pair[0])[:2] != self._row(pair[1])[:2]]
        self._edges += [point for pair in switches[:4] for point in pair]
        self._edges += points([max(fits), max(fits) * 2 + block + 1])
        if anchor == self.usual or len(anchor) == 1:
            self._edges += points([max(fits) * cores, max(fits) * cores + 1])
        self._changes += [point for pair in pairs for point in pair]
        return [point for pair in switches for point in pair if self.family.tiling(point)]

    def _row(self, point: Point) -> list[int]:
        """Whether the host accepts the point, its key, the block count, the sizes and the integer fields."""
        if point not in self._rows:
            answer = self.family.answers[point]
            if isinstance(answer, HostTiling):
                numbers = [
                    1,
                    answer.tiling_key,
                    answer.block_dim,
                    self.family.pattern.elements(point),
                    *point,
                ]
                numbers += itertools.islice(_integers(answer), _MOST_FIELDS)
            else:
                numbers = [-isinstance(answer, Crash)]
            self._rows[point] = [number % 2**63 for number in numbers] if numbers[0] > 0 else numbers
            self._rows[point] += [0] * (4 + len(point) + _MOST_FIELDS - len(numbers))
        return self._rows[point]

    def _table(self, points: Sequence[Point]) -> Table:
        return np.array([self._row(point) for point in points], np.int64).reshape(
            -1, 4 + len(self.usual) + _MOST_FIELDS
        )

    def _novel(self) -> list[Point]:
        """The cheapest point with each relation between two fields, for each key, on one core and several."""
        points = [point for point in self.family.answers if self.family.tiling(point) and all(point)]
        points.sort(key=self.family.cost)
        table = self._table(points)
        numbers = np.unique(table[:, 2:], axis=1)
        numbers = np.column_stack([numbers, np.full(len(points), max(_BLOCK // self._itemsize, 1))])
        a, b = numbers[:, :, None], numbers[:, None, :]
        divides = ((a % np.maximum(b, 1) == 0) & (b > 1) & (a > 0)) * np.clip(a // np.maximum(b, 1), 0, 2)
        relations = (
            np.column_stack(
                [divides.reshape(len(points), -1) + 3 * (a > b).reshape(len(points), -1), numbers.clip(0, 3)]
            )
            if points
            else table
        )
        groups = np.unique(np.column_stack([table[:, 1], table[:, 2] > 1]), axis=0, return_inverse=True)[
            1
        ].ravel()
        firsts = {
            int(i) for column in relations.T for i in np.unique(column + 8 * groups, return_index=True)[1]
        }
        crashes = sorted(
            (p for p, answer in self.family.answers.items() if isinstance(answer, Crash)),
            key=self.family.cost,
        )
        return [points[i] for i in sorted(firsts)] + crashes

    def _random(self, rng: random.Random) -> Point:
        point, room = self.usual, math.log(self._largest / 4)
        for axis in rng.sample(range(len(point)), len(point)):
            power = rng.uniform(0, room)
            point, room = self._at(point, axis, round(math.exp(power))), room - power
        return point


def _moved(point: Point, axis: int, size: int) -> Point:
    return (*point[:axis], size, *point[axis + 1 :])


def _stairs(table: Table, divisors: Sequence[int]) -> Table:
    """Counts that rise in steps: the first few values of each field, and of its quotients by the divisors."""
    numbers = table[:, 2:]
    by = np.maximum(table[:, None, list(divisors)], 1)
    quotients = (-(-numbers[:, :, None] // by)).reshape(len(table), numbers.shape[1] * len(divisors))
    return np.column_stack([numbers, quotients]).clip(0, 3)


def _integers(tiling: HostTiling) -> Iterator[int]:
    """The integer fields, with the first two of each array. Bare bytes are read as 32-bit words."""

    def within(value: Any) -> Iterator[int]:
        if isinstance(value, int):
            yield value
        elif isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value[:2]:
                yield from within(item)

    if tiling.fields:
        return within(tiling.fields)
    return map(int, np.frombuffer(tiling.tiling_data, np.uint32, len(tiling.tiling_data) // 4))
