"""Axes cut into tiles, and those tiles dealt to big and small cores."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tiling.core.integers import Math, Number, ceil_div, round_up
from tiling.flat.partition import Partition, Share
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


def place_in_tile(axes: Sequence[Axis], value: Callable[[Scalar], int], index: Mapping[str, int]) -> int:
    """Among the elements of its tile, counted with the last of these axes fastest."""
    place = 0
    for axis in axes:
        size, tile, at = value(axis.size), value(axis.tile), index.get(axis.name, 0)
        place = place * min(tile, size - at // tile * tile) + at % tile
    return place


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
