"""What a flat kernel does with its tiling fields."""

import math
from dataclasses import dataclass

from platform_profiles import Platform
from tiling.core import limits
from tiling.core.integers import round_up
from tiling.flat.coverage import Coverage, Run
from tiling.structs.user_fields import KINDS, Tiling

# The vendor's operators round a tensor up to units of 32 to 512 B.
LARGEST_UNIT_BYTES = 512


@dataclass(frozen=True)
class Convention:
    """The usual kernel: core after core along the tensor, tile after tile, with no clamp at the end."""

    elements: int
    itemsize: int
    platform: Platform
    padded: bool  # DataCopyPad moves any length; DataCopy rounds down to whole blocks
    ub_bytes_per_element: float | None  # None leaves the UB budget unchecked
    ub_fixed_bytes: int = 0
    wide_offsets: bool = False  # the kernel is known to keep its offsets in 64 bits
    input_itemsize: int = 0  # of an input with wider elements than the output

    @property
    def block(self) -> int:
        """The elements in one block."""
        return max(self.platform.block_bytes // self.itemsize, 1)

    @property
    def unit(self) -> int:
        """Every pass must be a multiple of this many elements."""
        return 1 if self.padded else self.block

    @property
    def unit_rule(self) -> str:
        return f"DataCopy moves whole {self.platform.block_bytes} B blocks and drops the rest"

    @property
    def longest_copy(self) -> int:
        return limits.COPY_BYTES // max(self.itemsize, self.input_itemsize)

    def ub_bytes(self, tile: int) -> int:
        return math.ceil(tile * (self.ub_bytes_per_element or 0)) + self.ub_fixed_bytes

    def largest_tile(self) -> int:
        """The largest tile of whole blocks that fits UB and one copy."""
        step = max(self.block, self.unit)
        room = max(self.platform.ub_bytes - self.ub_fixed_bytes, 0)
        return (
            min(int(room // (self.ub_bytes_per_element or self.itemsize)), self.longest_copy) // step * step
        )

    def capacity(self, tile: int) -> int:
        """The longest pass that the buffers of this tile hold."""
        return tile

    def strides(self, tiling: Tiling) -> tuple[int, int]:
        """How far apart big cores start, and small ones."""
        return max(tiling.values["big_elements"], 0), max(tiling.values["small_elements"], 0)

    def coverage(self, tiling: Tiling) -> Coverage:
        """A negative count moves nothing here; it is a finding of its own."""
        runs = []
        first_core = start = 0
        step = 1 if self.padded else self.block
        for kind, stride in zip(KINDS, self.strides(tiling), strict=True):
            cores, loops = tiling.cores(kind), tiling.values[f"{kind}_loops"]
            tiles = max(loops if tiling.guide else loops - 1, 0)
            tile = max(tiling.values[tiling.tile_role(kind)], 0)
            tail = max(tiling.values[f"{kind}_tail"], 0) if tiling.guide or loops > 0 else 0
            dropped = tile % step if tiles else 0
            runs.append(Run(kind, first_core, cores, start, stride, tiles, tile, tail - tail % step, dropped))
            first_core, start = cores, cores * stride
        return Coverage(runs[0], runs[1], self.elements)

    def within_padding(self, end: int) -> bool:
        """Whether an access up to element `end` stays in what the allocator gave each tensor."""
        return all(
            end * size <= self.platform.allocated_bytes(self.elements * size)
            for size in (self.itemsize, self.input_itemsize)
        )

    def rounded_elements(self) -> int:
        return int(round_up(self.elements, self.unit))
