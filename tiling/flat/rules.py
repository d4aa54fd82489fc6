"""The verdict on a flat tiling: its faults, and those faults as findings that say what to change."""

from collections.abc import Iterator

from platform_profiles import Platform
from tiling.core import limits
from tiling.core.findings import Finding
from tiling.flat.advice import advise
from tiling.flat.convention import Convention
from tiling.flat.extent import extent_faults
from tiling.flat.faults import Fault, field_faults, launch_faults
from tiling.flat.partition import Partition
from tiling.structs.user_fields import Tiling


def faults(tiling: Tiling, kernel: Convention) -> list[Fault]:
    """Errors first, and at most one fault for a code and a field."""
    found = list(field_faults(tiling, kernel))
    # A launch outside the range fails before any core runs.
    if 1 <= tiling.values["block_dim"] <= limits.BLOCK_DIM:
        found += extent_faults(tiling, kernel)
    if kernel.elements > 2**31 and not kernel.wide_offsets and all(f.code != "int_overflow" for f in found):
        text = f"offsets reach {kernel.elements - 1:,}, which needs more than 31 bits"
        text += "\nmake sure that the struct and the kernel keep lengths and offsets in 64 bits"
        found.append(Fault("int_overflow", text, elements=kernel.elements, severity="warning"))
    first: dict[tuple[str, str | None], Fault] = {}
    for fault in found:
        first.setdefault((fault.code, fault.role), fault)
    return sorted(first.values(), key=lambda fault: fault.severity)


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


def judge(tiling: Tiling, kernel: Convention) -> list[Finding]:
    found = faults(tiling, kernel)
    return advise(found, tiling, kernel) if found else []


def launch_findings(block_dim: int, platform: Platform, field: str = "block_dim") -> Iterator[Finding]:
    """For a kernel of any kind, flat or not."""
    for fault in launch_faults(block_dim, platform, field):
        yield Finding(fault.code, fault.severity, fault.text, field, fault.expected, fault.core)
