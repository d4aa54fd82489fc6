"""The host function of a product: it prices a short list of cuts, and takes the cheapest.

It settles one thing after another: the cores for each result, the best grids, the base block and what stays
in L1, and the length of a load. It is integer arithmetic over `Math`, and no loop's length depends on a size.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from math import isqrt
from typing import NamedTuple

from platform_profiles import Platform
from tiling.core.errors import Unsupported
from tiling.core.integers import Math, Number, ceil_div, round_up
from tiling.cube.cycles import cycles
from tiling.cube.product import FRACTAL_ROWS, MOST_CUBE_CORES, SUM_BYTES, Cut, Memories, Product, l1_blocks
from tiling.cube.rates import BURST_BYTES, Rates

LONGEST_BASE = 512
BASE_ROWS = 128  # a base block starts with at most so many rows; the best grid is also tried with twice that
OTHER_LOADS = (BURST_BYTES // 2, BURST_BYTES * 4)  # bytes along K
CORES_FOR_A_RESULT = (1, 2, 3, 4, 6, 8, 12)
TURN_CYCLES = 600  # assumed, to start and finish one result of a batch
SHARED_PART = 64  # assumed: one part in so many of a result's time does not shrink with more cores
SLACK = 128  # of the cuts within one part in so many of the fastest, it takes the one that loads least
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


class Option(NamedTuple):
    """A piece and its base block. L1 may hold all of K for a block of A or of B, but never for both."""

    cores: Number
    piece_rows: Number
    piece_columns: Number
    rows: Number
    columns: Number
    depth: Number
    holds_a: Number = False
    holds_b: Number = False
    load_bytes: Number = BURST_BYTES  # along K, of an operand that is not held
    halves: Number = False  # those loads, for the operand whose rows do not run along K


class Priced(NamedTuple):
    cycles: Number
    loading: Number  # the cycles of the busiest core's loads
    option: Option


def _first_least(m: Math, rows: Iterable[Sequence[Number]]) -> Sequence[Number]:
    """The first of the rows that start with the least number."""

    def lesser(old: Sequence[Number], new: Sequence[Number]) -> Sequence[Number]:
        wins = new[0] < old[0]
        return [m.select(wins, *pair) for pair in zip(new, old, strict=True)]

    return reduce(lesser, rows)


def choose(m: Math, product: Product, platform: Platform, cores: Number, rates: Rates) -> Cut:
    """`cores` is at most the platform's cube cores."""
    # All chips of an architecture try the same grids, so that one generated tiling function serves them.
    most_cores = max(MOST_CUBE_CORES[platform.arch], platform.cube_cores or 1)
    return _Chooser(m, product, platform, rates).cut(cores, most_cores)


class _Chooser:
    def __init__(self, m: Math, product: Product, platform: Platform, rates: Rates) -> None:
        form, memories = product.form, Memories.of(platform)
        self.m, self.product, self.rates, self.l1 = m, product, rates, memories.l1
        self.along_k = not form.trans_a, form.trans_b  # whether the rows of A and of B run along K in GM
        # The axis that is last in GM takes whole fractal rows, which for int8 have 32 elements.
        self.unit_k = max(form.c0, FRACTAL_ROWS)
        self.unit_m = self.unit_k if form.trans_a else FRACTAL_ROWS
        self.unit_n = self.unit_k  # even if B is transposed, as in all of the vendor's tilings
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
        pieces = self._pieces(cores // groups, groups, most_cores)
        grids = self._priced(Option(*piece, *self._block(piece, BASE_ROWS)) for piece in pieces)
        ranked = []
        for stem in ("first", "second", "third"):
            ranked.append(self._least(grids, stem, lambda each: each.cycles))
            grids = [self._unless_alike(each, ranked[-1]) for each in grids]

        piece = Piece(*ranked[0].option[:3])
        tall = Option(*piece, *self._block(piece, 2 * BASE_ROWS))
        plain = [tall, *(each.option for each in ranked)]
        # Rows that do not run along K gain nothing from a long load, and a short one leaves more of L1.
        of_a, of_b = (BURST_BYTES if along_k else BURST_BYTES // 4 for along_k in self.along_k)
        holding_a = (each._replace(holds_a=True, load_bytes=of_b) for each in plain)
        holding_b = (each._replace(holds_b=True, load_bytes=of_a) for each in plain)
        layouts = [ranked[0], *self._priced((tall, *holding_a, *holding_b))]
        best = self._least(layouts, "best", lambda each: each.cycles)

        halved = [ranked[0].option._replace(halves=True)] if sum(self.along_k) == 1 else []
        lengths = self._priced(
            [*(best.option._replace(load_bytes=length) for length in OTHER_LOADS), *halved]
        )
        fewest = reduce(m.minimum, (each.cycles for each in (best, *lengths)))
        allowed = m.named("allowedCycles", fewest + fewest // SLACK)
        chosen = self._least(
            [*layouts, *lengths], "chosen", lambda each: m.select(each.cycles <= allowed, each.loading, NEVER)
        )
        return self._arranged(chosen.option)[0]

    def _unless_alike(self, grid: Priced, taken: Priced) -> Priced:
        rows, others = grid.option.piece_rows, taken.option.piece_rows
        return grid._replace(cycles=self.m.select((rows < others) | (rows > others), grid.cycles, NEVER))

    def _priced(self, options: Iterable[Option]) -> list[Priced]:
        priced = []
        for option in options:
            cut, fits = self._arranged(option)
            spent = cycles(self.m, self.product, cut, self.rates)
            priced.append(Priced(self.m.select(fits, spent.total, NEVER), spent.load, option))
        return priced

    def _least(self, priced: Iterable[Priced], stem: str, key: Callable[[Priced], Number]) -> Priced:
        numbers = _first_least(
            self.m, ((key(each), each.cycles, each.loading, *each.option) for each in priced)
        )
        names = (stem + name.title().replace("_", "") for name in ("cycles", "loading", *Option._fields))
        spent, loading, *option = map(self.m.named, names, numbers[1:])
        return Priced(spent, loading, Option(*option))

    def _groups(self, cores: Number) -> Number:
        """How many results of a batch to work on at a time. Cores that share one load more in all."""
        m, p, rates = self.m, self.product, self.rates
        if p.batches == 1:
            return 1
        fractals = ceil_div(p.m, FRACTAL_ROWS) * ceil_div(p.n, FRACTAL_ROWS) * ceil_div(p.k, p.form.c0)
        moved = ((p.m + p.n) * p.k + p.m * p.n) * p.form.dtype.itemsize
        alone = fractals * rates.fractal + moved // rates.transfer_rate
        counts = [m.maximum(m.minimum(cores // share, p.batches), 1) for share in CORES_FOR_A_RESULT]
        costs = (
            (ceil_div(p.batches, n) * (alone // (cores // n) + alone // SHARED_PART + TURN_CYCLES), n)
            for n in (*counts, 1)
        )
        return _first_least(m, costs)[1]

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

    def _arranged(self, option: Option) -> tuple[Cut, Number]:
        """The cut, and whether it fits L1. What L1 does not hold passes through two buffers."""
        m, p = self.m, self.product
        cores, piece_rows, piece_columns, rows, columns, depth, holds_a, holds_b, load_bytes, halves = option
        a, b = l1_blocks(p.form, rows, columns, depth)
        deep, holds = ceil_div(p.k, depth), holds_a | holds_b
        held = m.select(holds_a, a, m.select(holds_b, b, 0)) * deep
        passing = 2 * m.select(holds_a, b, m.select(holds_b, a, a + b))
        room = self.l1 - (columns * p.form.bias.itemsize if p.form.bias else 0)
        wanted = m.minimum(ceil_div(load_bytes // p.form.dtype.itemsize, depth), deep)
        step = m.select(holds, m.maximum(room - held, passing), room) // passing
        step = m.minimum(step, wanted)
        # The MDL template needs the one count of loads to be a multiple of the other.
        half = m.maximum(step // 2, 1)
        halves = halves & (step % 2 < 1) & (ceil_div(deep, half) % 2 < 1)
        step_a, step_b = (step if along_k else m.select(halves, half, step) for along_k in self.along_k)
        kept = deep * m.select(2 * held + step * passing <= room, 2, 1)
        cut = Cut(
            usedCoreNum=cores,
            singleCoreM=piece_rows,
            singleCoreN=piece_columns,
            baseM=rows,
            baseN=columns,
            baseK=depth,
            depthA1=m.select(holds_a, kept, 2 * step_a),
            depthB1=m.select(holds_b, kept, 2 * step_b),
            stepM=1,
            stepN=1,
            stepKa=m.select(holds_a, deep, step_a),
            stepKb=m.select(holds_b, deep, step_b),
            # What is held belongs to the outer loop. Else the smaller operand is the one that comes again.
            iterateOrder=m.select(holds_a, 1, m.select(holds_b, 0, m.select(p.m > p.n, 1, 0))),
            dbL0A=2,
            dbL0B=2,
            dbL0C=m.select(rows * columns <= self.in_c // 2, 2, 1),
        )
        return cut, m.select(holds, held + passing <= room, True)
