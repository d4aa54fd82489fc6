"""The element counts at which tilings break."""

import random
from collections.abc import Iterable

from platform_profiles import Platform
from tiling.core import limits
from tiling.flat.convention import LARGEST_UNIT_BYTES

LARGEST = 2**40


def units(itemsize: int) -> list[int]:
    """What a tiling may round to, in elements: one, and each power of two up to the vendor's largest."""
    return [1 << shift for shift in range((LARGEST_UNIT_BYTES // itemsize).bit_length())]


def _around(centres: Iterable[int], steps: Iterable[int] = (1,)) -> set[int]:
    offsets = {0, *steps, *(-step for step in steps)}
    return {centre + offset for centre in centres for offset in offsets}


def boundary_sizes(itemsize: int, platform: Platform) -> set[int]:
    """Around a block, the core count, 65,535 and each power of two: whatever the tile is."""
    cores = platform.cores
    counts = (1, 2, 3, cores - 1, cores, cores + 1, 2 * cores, limits.BLOCK_DIM)
    sizes = _around(count * unit for count in counts for unit in units(itemsize))
    sizes |= _around(2**power for power in (*range(35), 36, 40))
    # Far enough past a wrap of 32 bits that what is left looks like an ordinary tensor.
    sizes |= {2**power + 4096 * cores for power in range(27, 34)}
    return sizes | _around([2**31 * cores, 2**32 * cores])


def tile_sizes(tile: int, itemsize: int, platform: Platform) -> set[int]:
    """Where a core's share is whole tiles, and one unit either side."""
    cores, steps = platform.cores, units(itemsize)
    sizes = _around([tile, tile * cores, 2 * tile * cores], steps)
    sizes |= _around(tile * count for count in (2, 3, cores - 1, cores + 1, 3 * cores, 4 * cores))
    sizes |= _around(tile * limits.BLOCK_DIM * count for count in (1, cores))
    return sizes | _around([tile // 2, tile * cores // 2])


def scattered_sizes(itemsize: int, platform: Platform, count: int) -> set[int]:
    """Sizes of every magnitude, ragged and round, for faults on no known boundary. Always the same."""
    draw = random.Random(0).random  # the one method whose sequence Python keeps between versions
    grains = (1, 1, max(platform.block_bytes // itemsize, 1), units(itemsize)[-1] * platform.cores)
    return {int(2 ** (8 + 26 * draw() ** 2)) // grain * grain for grain in grains for _ in range(count // 4)}
