"""The verdict on a flat tiling: its faults, and those faults as findings that say what to change."""

from collections.abc import Iterator

from platform_profiles import Platform
from tiling.core import limits
from tiling.core.findings import Finding
from tiling.flat.advice import advise
from tiling.flat.convention import Convention
from tiling.flat.faults import launch_faults
from tiling.flat.one_field import one_field
from tiling.flat.partition import Partition
from tiling.flat.replay import faults
from tiling.structs.user_fields import Tiling


def plainly_sound(split: Partition, kernel: Convention) -> bool:
    """A quick proof that `faults` finds nothing: shares of whole, fitting passes that add up to the tensor.

    False says nothing, since a split can be sound in other ways.
    """
    block_dim, big_cores, tile, big, small = split
    platform, unit, covered = kernel.platform, kernel.unit, 0
    for cores, (elements, loops, tail) in ((big_cores, big), (block_dim - big_cores, small)):
        whole = 0 < loops < 2**31 and 0 < tail <= tile and not tail % unit
        if cores and not (whole and (loops - 1) * tile + tail == elements):
            return False
        covered += cores * elements
    return bool(
        covered == kernel.elements
        and (kernel.wide_offsets or covered <= 2**31)
        and 0 <= big_cores <= block_dim
        and 1 <= block_dim <= min(platform.cores, limits.BLOCK_DIM)
        and big.elements > 0  # see `Convention.strides`, which a kernel may base on the big share
        and not tile % unit
        and tile <= kernel.longest_copy
        and kernel.ub_bytes(tile) <= platform.ub_bytes
    )


def judge(tiling: Tiling, kernel: Convention, may_be_a_slip: bool = False) -> list[Finding]:
    """`may_be_a_slip` looks for one wrong field first. A plan's fields have no such slip."""
    if not (found := faults(tiling, kernel)):
        return []
    return advise(found, tiling, kernel, one_field(tiling, kernel, found) if may_be_a_slip else None)


def launch_findings(block_dim: int, platform: Platform, field: str = "block_dim") -> Iterator[Finding]:
    """For a kernel of any kind, flat or not."""
    for fault in launch_faults(block_dim, platform, field):
        yield Finding(fault.code, fault.severity, fault.text, field, fault.expected, fault.core)
