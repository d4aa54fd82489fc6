"""The big/small-core split.

It has no branch on a size, only the primitives of `Math`, so the same lines work on integers, on
NumPy arrays and on the symbolic expressions that are printed as C++. No operand is ever negative.
"""

from typing import Any, NamedTuple

from tiling.core.integers import INTS, Math, Number, ceil_div
from tiling.structs.user_fields import KINDS


class Share(NamedTuple):
    """One core's work: `loops - 1` whole tiles, then `tail`."""

    elements: Number
    loops: Number
    tail: Number


class Partition(NamedTuple):
    """The first `big_cores` of `block_dim` cores take the big share; each starts where the last ended."""

    block_dim: Number
    big_cores: Number
    tile: Number
    big: Share
    small: Share

    def to_dict(self) -> dict[str, Any]:
        shares = {"big": self.big._asdict(), "small": self.small._asdict()}
        return {"big_cores": self.big_cores, "tile": self.tile, **shares}


def share(m: Math, elements: Number, tile: Number, name: str = "loops") -> Share:
    loops = m.named(name, ceil_div(elements, tile))
    return Share(elements, loops, elements - (m.maximum(loops, 1) - 1) * tile)


def split(
    m: Math,
    elements: Number,
    unit: Number,
    cores: Number,
    tile: Number,
    trim: Number,
    fill_big: Number = True,
) -> Partition:
    """Deal whole units to at most `cores` cores; a big core has one unit more than a small one.

    That rounds a ragged tensor up. With `trim` it is covered exactly instead: all cores but the last are
    big, with the share that the busiest had, and the last takes the rest. Without `fill_big`, the big
    share is zero when no core has it.
    """
    named = m.named
    units = named("units", ceil_div(elements, unit))
    block_dim = named("busyCores", m.maximum(m.minimum(cores, units), 1))
    small = named("evenShare", units // block_dim * unit)
    big_cores = named("spareUnits", units % block_dim)

    trimmed = named("trimmed", trim & (elements % unit > 0))
    big = named("fullShare", m.select(trimmed & (big_cores < 1), m.maximum(small, unit), small + unit))
    block_dim = named("blockDim", m.select(trimmed, ceil_div(elements, big), block_dim))
    big_cores = named("bigCores", m.select(trimmed, block_dim - 1, big_cores))
    small = named("smallShare", m.select(trimmed, elements - big_cores * big, small))

    big = named("bigShare", m.select(fill_big | (big_cores > 0), big, 0))
    big, small = share(m, big, tile, "bigLoops"), share(m, small, tile, "smallLoops")
    return Partition(block_dim, big_cores, tile, big, small)


def owner(partition: Partition, index: int) -> tuple[int, int]:
    """The core whose share holds `index`, and the index's place in that share."""
    in_big = partition.big_cores * partition.big.elements
    if index < in_big:
        return divmod(index, int(partition.big.elements))
    core, place = divmod(index - in_big, partition.small.elements)
    return partition.big_cores + core, place


def roles(partition: Partition, guide: bool = False, m: Math = INTS) -> dict[str, Any]:
    """A partition's numbers by role, as kernels of that convention expect them."""
    block_dim, big_cores, tile, big, small = partition
    values = {"block_dim": block_dim, "big_cores": big_cores}
    for kind, (elements, loops, tail) in zip(KINDS, (big, small), strict=True):
        if guide:
            loops, tail = elements // tile, elements % tile
            values[f"{kind}_tile"] = m.select(loops > 0, tile, 0)
        values |= {f"{kind}_elements": elements, f"{kind}_loops": loops, f"{kind}_tail": tail}
    return values | ({"small_cores": block_dim - big_cores} if guide else {"tile": tile})
