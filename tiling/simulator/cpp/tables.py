"""The instruction table and the hardware's limits as C++, so that the two engines cannot drift apart."""

from collections.abc import Iterator
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from platform_profiles import Platform
from tiling.core import dtypes
from tiling.kernel import hardware, instructions
from tiling.kernel.handwritten import HANDWRITTEN
from tiling.simulator.launch import POISON
from tiling.simulator.numpy.copies import RUNAWAY_COPIES
from tiling.simulator.numpy.engine import TRACE_LINES

# The log of GM accesses takes 88 B for each, and an endless loop would fill memory before its time is up.
MAX_ACCESSES = 2**23
ELEMENT_TYPES = [dtype for dtype in dtypes.ALL if dtype != dtypes.COMPLEX128]

_TEMPLATES = Environment(loader=PackageLoader(__package__), undefined=StrictUndefined, trim_blocks=True)


def render(name: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{name}.j2").render(values) + "\n"


def tables_header() -> str:
    constants = {
        "MAX_ACCESSES": MAX_ACCESSES,
        "MAX_BUFFERS": hardware.MAX_BUFFERS,
        "MAX_PADDING_BYTES": hardware.MAX_PADDING_BYTES,
        "MAX_ROWS": hardware.MAX_ROWS,
        "POISON": POISON,
        "REPEAT_BYTES": instructions.REPEAT_BYTES,
        "RUNAWAY_COPIES": RUNAWAY_COPIES,
        "SCRATCH_BYTES": hardware.SCRATCH_BYTES,
        "TRACE_LINES": TRACE_LINES,
    }
    return render(
        "standin_tables.h",
        constants=constants,
        dtypes=ELEMENT_TYPES,
        archs=map(_arch_rules, instructions.ARCHS),
        rules=_rules(),
        casts=instructions.CASTS,
    )


def _arch_rules(arch: int) -> dict[str, Any]:
    chip = Platform("", "", arch, 1, 1)  # whether a chip has DataCopyPad comes with the launch
    return {
        "arch": arch,
        "queue_buffers": hardware.queue_buffers(arch),
        "saturates": int(arch in hardware.SATURATING),
        "narrow_gather_elements": hardware.gather_reach(arch, 1),
        "scratch": hardware.SCRATCH_ADDRESS[arch],
        "equality_only": instructions.EQUALITY_ONLY.get(arch, ()),
        "copies": [
            (hardware.copy_types(chip, pad), hardware.copy_limits(chip, pad)) for pad in (False, True)
        ],
    }


def _rules() -> Iterator[tuple[str, int, Any, tuple[int, ...]]]:
    """Rows of the runtime's struct Rule."""
    for name, entry in instructions.INSTRUCTIONS.items():
        for arch, types in entry.dtypes.items():
            flags = entry.in_place, bool(entry.whole_repeats), arch in entry.scratch, False
            yield name, arch, types, (*flags, (entry.max_repeats or {}).get(arch, 0), entry.per_cycle or 0, 1)
    for name, rules in HANDWRITTEN.items():
        for arch, types in () if name in instructions.INSTRUCTIONS else rules.dtypes.items():
            flags = rules.in_place, False, arch in rules.scratch, rules.temporary
            yield name, arch, types, (*flags, 0, rules.per_cycle, rules.steps)
