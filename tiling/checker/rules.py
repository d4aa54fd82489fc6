"""The verdict on a flat tiling: its faults, and those faults as findings that say what to change."""

from collections.abc import Iterator

from platform_profiles import Platform
from tiling.checker.advice import advise
from tiling.checker.convention import Convention
from tiling.checker.extent import extent_faults
from tiling.checker.faults import Fault, field_faults, launch_faults
from tiling.checker.vocabulary import Tiling
from tiling.core import limits
from tiling.core.findings import Finding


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


def judge(tiling: Tiling, kernel: Convention) -> list[Finding]:
    found = faults(tiling, kernel)
    return advise(found, tiling, kernel) if found else []


def launch_findings(block_dim: int, platform: Platform, field: str = "block_dim") -> Iterator[Finding]:
    """For a kernel of any kind, flat or not."""
    for fault in launch_faults(block_dim, platform, field):
        yield Finding(fault.code, fault.severity, fault.text, field, fault.expected, fault.core)
