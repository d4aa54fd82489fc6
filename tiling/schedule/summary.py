"""The `schedule` key of a plan: its axes, and what one core does."""

import math
from collections.abc import Container, Sequence

from tiling.core.integers import ceil_div
from tiling.flat.partition import Partition
from tiling.schedule.grid import Axis


def summary(
    axes: Sequence[Axis], dealt: Container[str], split: Partition, passes: int | None = None, words: int = 1
) -> dict[str, object]:
    """The axes hold numbers. Cores share the tiles of the `dealt` ones, and go along the others in passes.

    `passes` are those for one tile, if it takes several sweeps. An element counts as `words` along the axes.
    """
    tiles = max(split.block_dim * split.small.elements + split.big_cores, 1)
    in_a_sweep = ceil_div(math.prod(ceil_div(axis.size, axis.tile) for axis in axes), tiles)
    whole = math.prod(axis.size for axis in axes)
    in_a_pass = math.prod(min(axis.size, axis.tile) for axis in axes)
    at_most = math.prod(min(axis.size, axis.tile) if axis.name in dealt else axis.size for axis in axes)
    in_a_tile = min(in_a_sweep * in_a_pass, at_most)
    each = in_a_sweep if passes is None else passes
    return {
        "axes": [{"name": f"{axis.name}s", "size": axis.size, "tile": axis.tile} for axis in axes],
        "unit": "tiles",
        **{
            kind: {"passes": count * each, "elements": min(count * in_a_tile, whole) // words}
            for kind, count in (("big", split.big.elements), ("small", split.small.elements))
        },
    }
