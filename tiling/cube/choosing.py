"""The host function of a product: it prices a short list of cuts, and takes the cheapest.

It settles one thing after another: the cores for each result, their grid, the base block and what stays in
L1, and the length of a load. It is integer arithmetic over `Math`, and no loop's length depends on a size.
"""

from collections.abc import Iterable
from functools import reduce
from math import isqrt
from typing import NamedTuple, TypeVar

from platform_profiles import Platform
from tiling.core.errors import Unsupported
from tiling.core.integers import Math, Number, ceil_div, round_up
from tiling.cube.cycles import cycles
from tiling.cube.product import FRACTAL_ROWS, SUM_BYTES, Cut, Memories, Product, l1_blocks
from tiling.cube.rates import BURST_BYTES, Rates

LONGEST_BASE = 512
BASE_ROWS = (128, 256)  # the most rows of a base block; the first is tried with every grid
OTHER_LOADS = (BURST_BYTES // 2, BURST_BYTES * 4)  # bytes along K
CORES_FOR_A_RESULT = (1, 2, 3, 4, 6, 8, 12)
TURN_CYCLES = 600  # assumed, to start and finish one result of a batch
LOAD_WEIGHT = 16  # of two cuts that are nearly as fast, the one that loads less leaves more of L2 to others
NEVER = 2**62


class Piece(NamedTuple):
    """A core's part of a result."""

    cores: Number
    rows: Number
    columns: Number


class Block(NamedTuple):
    rows: Number
    columns: Number
    depth: Number


class Layout(NamedTuple):
    """A base block, and whether L1 holds all of K for a block of A or of B. It never does for both."""

    rows: Number
    columns: Number
    depth: Number
    holds_a: Number
    holds_b: Number


class Count(NamedTuple):
    value: Number


Choice = TypeVar("Choice", Piece, Layout, Count)


def choose(m: Math, product: Product, platform: Platform, cores: Number) -> Cut:
    """`cores` is at most the platform's cube cores."""
    return _Chooser(m, product, platform).cut(cores, platform.cube_cores or 1)


class _Chooser:
    def __init__(self, m: Math, product: Product, platform: Platform) -> None:
        form, memories = product.form, Memories.of(platform)
        self.m, self.product, self.rates, self.l1 = m, product, Rates.of(platform, form.dtype), memories.l1
        # The axis that is last in GM takes whole fractal rows, which for int8 have 32 elements.
        self.unit_k = max(form.c0, FRACTAL_ROWS)
        self.unit_m = self.unit_k if form.trans_a else FRACTAL_ROWS
        self.unit_n = FRACTAL_ROWS if form.trans_b else self.unit_k
        # The elements of a base block, of which L0A, L0B and L1 must each hold two.
        half_l1, pair = (memories.l1 - memories.bias_table) // 2, 2 * form.dtype.itemsize
        self.in_a, self.in_b = (min(l0, half_l1) // pair for l0 in (memories.l0a, memories.l0b))
        self.in_c = memories.l0c // SUM_BYTES
        self.most_m = min(LONGEST_BASE, self.in_a // self.unit_k, self.in_c // self.unit_n)
        self.most_n = min(LONGEST_BASE, self.in_b // self.unit_k)
        if form.bias:
            self.most_n = min(self.most_n, memories.bias_table // SUM_BYTES)
        if self.most_m < self.unit_m or self.most_n < self.unit_n:
            reason = f"the cube memories of {platform.name} are too small for one block of {form.dtype}"
            raise Unsupported("platform", reason)

    def cut(self, cores: Number, most_cores: int) -> Cut:
        m = self.m
        groups = m.named("batchGroups", self._groups(cores))
        first = BASE_ROWS[0]
        cost, piece = self._cheapest(
            (self._cost(each, Layout(*self._block(each, first), False, False), BURST_BYTES), each)
            for each in self._pieces(cores // groups, groups, most_cores)
        )
        piece = Piece(*map(m.named, ("usedCoreNum", "singleCoreM", "singleCoreN"), piece))
        blocks = [self._block(piece, rows) for rows in BASE_ROWS]
        plain, *layouts = (
            Layout(*block, *holds)
            for block in blocks
            for holds in ((False, False), (True, False), (False, True))
        )
        cost, layout = self._cheapest(
            [(cost, plain), *((self._cost(piece, each, BURST_BYTES), each) for each in layouts)]
        )
        layout = Layout(*map(m.named, ("baseM", "baseN", "baseK", "holdsA", "holdsB"), layout))
        _, (length,) = self._cheapest(
            [(cost, Count(BURST_BYTES)), *((self._cost(piece, layout, n), Count(n)) for n in OTHER_LOADS)]
        )
        return self._arranged(piece, layout, m.named("loadBytes", length))[0]

    def _cheapest(self, priced: Iterable[tuple[Number, Choice]]) -> tuple[Number, Choice]:
        def cheaper(one: tuple[Number, Choice], other: tuple[Number, Choice]) -> tuple[Number, Choice]:
            wins = other[0] < one[0]
            chosen = (self.m.select(wins, new, old) for new, old in zip(other[1], one[1], strict=True))
            return self.m.select(wins, other[0], one[0]), type(one[1])(*chosen)

        return reduce(cheaper, priced)

    def _cost(self, piece: Piece, layout: Layout, load_bytes: Number) -> Number:
        cut, fits = self._arranged(piece, layout, load_bytes)
        spent = cycles(self.m, self.product, cut, self.rates)
        return self.m.select(fits, spent.total + spent.load // LOAD_WEIGHT, NEVER)

    def _groups(self, cores: Number) -> Number:
        """How many results of a batch to work on at a time. Cores that share one load more in all."""
        m, p, rates = self.m, self.product, self.rates
        if p.batches == 1:
            return 1
        fractals = ceil_div(p.m, FRACTAL_ROWS) * ceil_div(p.n, FRACTAL_ROWS) * ceil_div(p.k, p.form.c0)
        moved = ((p.m + p.n) * p.k + p.m * p.n) * p.form.dtype.itemsize
        alone = fractals * rates.fractal + moved // rates.transfer_rate
        counts = [m.maximum(m.minimum(cores // share, p.batches), 1) for share in CORES_FOR_A_RESULT]
        _, (groups,) = self._cheapest(
            (ceil_div(p.batches, n) * (alone // (cores // n) + alone // 64 + TURN_CYCLES), Count(n))
            for n in (*counts, 1)
        )
        return groups

    def _pieces(self, cores: Number, groups: Number, most_cores: int) -> list[Piece]:
        """Every grid with a few cores along one axis, and as many as are left along the other."""
        m, p = self.m, self.product

        def piece(down: Number, across: Number) -> Piece:
            rows, columns = (
                m.minimum(m.maximum(ceil_div(size, parts), FRACTAL_ROWS), size)
                for size, parts in ((p.m, down), (p.n, across))
            )
            return Piece(ceil_div(p.m, rows) * ceil_div(p.n, columns) * groups, rows, columns)

        most_down, most_across = (m.minimum(ceil_div(size, FRACTAL_ROWS), cores) for size in (p.m, p.n))
        pieces = []
        for few in range(1, min(isqrt(most_cores), 8) + 1):
            down, across = m.minimum(few, most_down), m.minimum(few, most_across)
            pieces += [piece(down, cores // down), piece(cores // across, across)]
        return pieces

    def _block(self, piece: Piece, most_rows: int) -> Block:
        """As large as L0 allows, then cut down so that the blocks along an axis are nearly equal."""
        m = self.m

        def even(length: Number, most: Number, unit: int) -> Number:
            return round_up(ceil_div(length, ceil_div(length, most // unit * unit)), unit)

        rows = even(piece.rows, min(most_rows, self.most_m), self.unit_m)
        columns = even(piece.columns, m.minimum(self.in_c // rows, self.most_n), self.unit_n)
        rows = even(piece.rows, m.minimum(self.in_c // columns, self.most_m), self.unit_m)
        most_depth = m.minimum(self.in_a // rows, self.in_b // columns)
        return Block(rows, columns, even(self.product.k, most_depth, self.unit_k))

    def _arranged(self, piece: Piece, layout: Layout, load_bytes: Number) -> tuple[Cut, Number]:
        """The cut, and whether it fits L1. What L1 does not hold passes through two buffers.

        Operands that pass have the same step, so that the cut keeps the rules of the MDL template.
        """
        m, p, (rows, columns, depth, holds_a, holds_b) = self.m, self.product, layout
        a, b = l1_blocks(p.form, rows, columns, depth)
        deep, holds = ceil_div(p.k, depth), holds_a | holds_b
        held = m.select(holds_a, a, m.select(holds_b, b, 0)) * deep
        passing = 2 * m.select(holds_a, b, m.select(holds_b, a, a + b))
        room = self.l1 - (columns * p.form.bias.itemsize if p.form.bias else 0)
        wanted = m.minimum(ceil_div(load_bytes // p.form.dtype.itemsize, depth), deep)
        step = m.select(holds, m.maximum(room - held, passing), room) // passing
        step = m.minimum(step, wanted)
        kept = deep * m.select(2 * held + step * passing <= room, 2, 1)
        cut = Cut(
            *piece,
            baseM=rows,
            baseN=columns,
            baseK=depth,
            depthA1=m.select(holds_a, kept, 2 * step),
            depthB1=m.select(holds_b, kept, 2 * step),
            stepM=1,
            stepN=1,
            stepKa=m.select(holds_a, deep, step),
            stepKb=m.select(holds_b, deep, step),
            # What is held belongs to the outer loop. Else the smaller operand is the one that comes again.
            iterateOrder=m.select(holds_a, 1, m.select(holds_b, 0, m.select(p.m > p.n, 1, 0))),
            dbL0A=2,
            dbL0B=2,
            dbL0C=m.select(rows * columns <= self.in_c // 2, 2, 1),
        )
        return cut, m.select(holds, held + passing <= room, True)
