"""Every fault of a flat tiling, without advice."""

from tiling.core import limits
from tiling.flat.convention import Convention
from tiling.flat.derived import derive
from tiling.flat.extent import extent_faults
from tiling.flat.faults import Fault, field_faults
from tiling.structs.user_fields import Tiling


def faults(tiling: Tiling, kernel: Convention) -> list[Fault]:
    """Errors first, and at most one fault for a code and a field."""
    if tiling.short:
        split, sources, found = derive(tiling, kernel)
        found += [fault._replace(role=sources.get(fault.role or "")) for fault in _of_split(split, kernel)]
    else:
        found = _of_split(tiling, kernel)
    if kernel.elements > 2**31 and not kernel.wide_offsets and all(f.code != "int_overflow" for f in found):
        text = f"offsets reach {kernel.elements - 1:,}, which needs more than 31 bits"
        text += "\nmake sure that the struct and the kernel keep lengths and offsets in 64 bits"
        found.append(Fault("int_overflow", text, elements=kernel.elements, severity="warning"))
    first: dict[tuple[str, str | None], Fault] = {}
    for fault in found:
        first.setdefault((fault.code, fault.role), fault)
    return sorted(first.values(), key=lambda fault: fault.severity)


def _of_split(split: Tiling, kernel: Convention) -> list[Fault]:
    found = list(field_faults(split, kernel))
    # A launch outside the range fails before any core runs.
    if 1 <= split.values["block_dim"] <= limits.BLOCK_DIM:
        found += extent_faults(split, kernel)
    return found


def is_inevitable(fault: Fault) -> bool:
    """Whether the tensor's size alone causes it, whatever the fields are."""
    return (fault.code, fault.severity) == ("int_overflow", "warning")
