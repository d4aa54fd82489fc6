"""Axes cut into tiles, and those tiles dealt to big and small cores."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from tiling.core.integers import INTS, Math, Number, ceil_div, round_up
from tiling.flat.partition import Partition, Share, owner
from tiling.kernel.expr import Scalar

# Less work than this does not pay for starting one more core.
CORE_BYTES = 4096


class Axis(NamedTuple):
    """Both figures are expressions over the tiling fields."""

    name: str
    size: Scalar
    tile: Scalar


class Grid(NamedTuple):
    """Tiles are numbered with the last axis fastest. `suffix` sets a kernel's further grids apart."""

    axes: tuple[Axis, ...]
    suffix: str = ""

    @property
    def share_fields(self) -> tuple[str, str, str]:
        """A small core's tiles, a big core's, and the number of big cores."""
        return f"smallCoreTileNum{self.suffix}", f"bigCoreTileNum{self.suffix}", f"tailBlockNum{self.suffix}"

    def tiles(self, value: Callable[[Scalar], Number]) -> Number:
        return math.prod(ceil_div(value(axis.size), value(axis.tile)) for axis in self.axes)

    def shares(self, dealt: Partition) -> dict[str, Number]:
        return dict(
            zip(self.share_fields, (dealt.small.elements, dealt.big.elements, dealt.big_cores), strict=True)
        )

    def number(self, value: Callable[[Scalar], int], index: Mapping[str, int]) -> int:
        """Of the tile that holds an index."""
        number = 0
        for axis in self.axes:
            size, tile = value(axis.size), value(axis.tile)
            number = number * ceil_div(size, tile) + index.get(axis.name, 0) // tile
        return number


def locate(
    grid: Grid, block_dim: int, axes: Sequence[Axis], value: Callable[[Scalar], int], index: Mapping[str, int]
) -> tuple[int, int, int]:
    """The core and the loop that take an index, and its place in the tile, the last of `axes` fastest."""
    place = 0
    for axis in axes:
        size, tile, at = value(axis.size), value(axis.tile), index.get(axis.name, 0)
        place = place * min(tile, size - at // tile * tile) + at % tile
    return *owner(deal(INTS, grid.tiles(value), block_dim), grid.number(value, index)), place


def deal(m: Math, tiles: Number, block_dim: Number) -> Partition:
    """One tile to a pass. If there are fewer tiles than cores, the rest of the cores take none."""
    small = tiles // block_dim
    big = small + 1
    return Partition(
        block_dim, tiles % block_dim, 1, Share(big, big, 1), Share(small, small, m.minimum(small, 1))
    )


def cores_for(m: Math, work: Number, least: int, cores: Number) -> Number:
    """As many cores as get `least` work each, and at least one."""
    return m.named("wantedCores", m.maximum(m.minimum(cores, work // least), 1))


def evened(m: Math, size: Number, most: Number, unit: int, others: Number, cores: Number) -> Number:
    """A tile of at most `most`, such that the tiles are about equal and every core gets about as many.

    `size` is at least 1, and `others` is the number of tiles that the grid's other axes make.
    """
    count = ceil_div(size, most)
    if cores != 1:
        count = round_up(count * others, cores) // others
    return m.minimum(m.minimum(round_up(ceil_div(size, count), unit), most), size)


class Cut(NamedTuple):
    """An axis of at least one place, and the most that a tile may take of it."""

    size: Number
    most: Number
    unit: int = 1


def balanced(m: Math, cuts: Sequence[Cut], cores: Number) -> list[Number]:
    """`evened` for several axes. The first of those with the most tiles makes up the cores' shares."""
    counts = [m.named("fewestTiles", ceil_div(cut.size, cut.most)) for cut in cuts]
    finest, tiles = reduce(m.maximum, counts), []
    for i, cut in enumerate(cuts):
        is_first = reduce(lambda so_far, count: so_far & (count < finest), counts[:i], counts[i] >= finest)
        others = math.prod(counts[:i] + counts[i + 1 :])
        tiles.append(evened(m, *cut, others, m.select(is_first, cores, 1)))
    return tiles


def nearest_tile(m: Math, target: int | None, largest: Number, unit: int) -> Number:
    """The whole units nearest to a target, or without one the largest tile. It is at least one unit."""
    wanted = largest if target is None else m.minimum((target + unit // 2) // unit * unit, largest)
    return m.named("tileLength", m.maximum(wanted, unit))
