"""What is wrong with the fields themselves: the launch, the counts, the buffers and the alignment."""

from collections.abc import Iterator
from typing import NamedTuple

from platform_profiles import Platform
from tiling.core import limits
from tiling.core.findings import Severity, plural
from tiling.flat.convention import Convention
from tiling.structs.user_fields import KINDS, Tiling


class Fault(NamedTuple):
    """A finding without its advice. That takes a search, which a sweep can do without."""

    code: str
    text: str
    role: str | None = None  # None until a repair has shown which field is to blame
    core: int | None = None
    loop: int | None = None
    bytes: int | None = None
    elements: int | None = None
    at: int | None = None  # the first flat index affected
    severity: Severity = "error"
    expected: int | None = None  # the right value, where it needs no repair


def field_faults(tiling: Tiling, kernel: Convention) -> Iterator[Fault]:
    yield from launch_faults(tiling.values["block_dim"], kernel.platform, tiling.names["block_dim"])
    if tiling.values["big_cores"] < 0:
        yield Fault("bad_count", f"{tiling.says('big_cores')}: a count cannot be negative", "big_cores", 0)
    core = 0
    for kind in KINDS:
        if cores := tiling.cores(kind):
            yield from _counts(tiling, kernel, kind, core)
            yield from _buffers(tiling, kernel, kind, core)
            yield from _alignment(tiling, kernel, kind, core)
        core = cores


def launch_faults(block_dim: int, platform: Platform, name: str) -> Iterator[Fault]:
    if not 1 <= block_dim <= limits.BLOCK_DIM:
        text = f"{name} is {block_dim:,}, and a launch takes 1 to {limits.BLOCK_DIM:,} blocks"
        hint = "even an empty tensor needs one block" if block_dim < 1 else "let each block loop over more"
        yield Fault(
            "block_dim", f"{text}\n{hint}", "block_dim", expected=1 if block_dim < 1 else platform.cores
        )
    elif block_dim > platform.cores:
        text = f"{name} is {block_dim:,} on {plural(platform.cores, 'core')}, so some blocks wait their turn"
        yield Fault(
            "block_dim", text, "block_dim", platform.cores, severity="warning", expected=platform.cores
        )


def _last_loop(tiling: Tiling, kind: str) -> int:
    return max(tiling.values[f"{kind}_loops"] - (not tiling.guide), 0)


def _signed(value: int, elements: int) -> int:
    """The count that was meant, if an unsigned type has turned a negative one into `value`."""
    if 2**63 <= value < 2**64:
        return value - 2**64
    return value - 2**32 if 2**31 <= value < 2**32 and value > 2 * elements else value


def negative_count(tiling: Tiling, role: str, elements: int) -> str | None:
    """What to say if the field is negative, or was before it wrapped."""
    if (meant := _signed(tiling.values[role], elements)) >= 0:
        return None
    if meant != tiling.values[role]:
        return f"{tiling.says(role)}: that is {meant:,}, wrapped around in an unsigned type"
    return f"{tiling.says(role)}: a kernel takes a negative count as a huge unsigned one"


def _counts(tiling: Tiling, kernel: Convention, kind: str, core: int) -> Iterator[Fault]:
    values, tile = tiling.values, tiling.tile_role(kind)
    elements, loops, tail = f"{kind}_elements", f"{kind}_loops", f"{kind}_tail"
    for role in (elements, loops, tile, tail):
        value = values[role]
        if 0 <= value < 2**31:
            continue
        if value >= 2**64:
            yield Fault("int_overflow", f"{tiling.says(role)}: no C integer holds that", role, core, 0)
        elif text := negative_count(tiling, role, kernel.elements):
            if role == elements and core:
                text += f"\nthe shares were rounded up, so the tensor ends before core {core:,} starts"
            yield Fault("bad_count", text, role, core, _last_loop(tiling, kind) if role == tail else 0)
            if role == elements:
                return  # its loops and tail follow from it
    if values[elements] <= 0:
        return
    moved = tiling.moved(kind)
    if moved == 0 or (values[tile] == 0 and not tiling.guide):
        if values[tile] == 0 and (not tiling.guide or values[loops] > 0):
            role = tile
        elif tiling.guide:
            role = loops if 0 < values[tile] <= values[elements] else tail
        else:
            role = tail if values[loops] > 0 else loops
        work = f"{tiling.a_core(kind)} has {plural(values[elements], 'element')} to move"
        yield Fault("bad_count", f"{tiling.says(role)}, but {work}", role, core, 0)
    elif values[tail] == 0 and not tiling.guide:
        text = f"{tiling.says(tail)}: the last pass is empty"
        text += "\non an exact fit this kernel takes a whole tile as its tail"
        severity: Severity = "warning" if moved == values[elements] else "error"
        yield Fault("bad_count", text, tail, core, _last_loop(tiling, kind), severity=severity)


def buffer_role(tiling: Tiling, kind: str) -> str:
    """The field that sizes the buffers. The guide's kernel takes the larger of its tile and its tail."""
    tile, tail = tiling.tile_role(kind), f"{kind}_tail"
    return tail if tiling.guide and tiling.values[tail] > tiling.values[tile] else tile


def _buffers(tiling: Tiling, kernel: Convention, kind: str, core: int) -> Iterator[Fault]:
    values, role, tail = tiling.values, buffer_role(tiling, kind), f"{kind}_tail"
    tile = max(values[role], 0)

    excess = values[tail] - kernel.capacity(tile)
    if excess > 0 and values[f"{kind}_loops"] > 0:
        text = f"{tiling.says(tail)}: that pass goes into a buffer of {plural(tile, 'element')}"
        text += f" ({tiling.names[role]})"
        yield Fault(
            "tile_overflow", text, tail, core, _last_loop(tiling, kind), excess * kernel.itemsize, excess
        )

    needed, size = kernel.ub_bytes(tile), kernel.platform.ub_bytes
    if needed > size:
        text = f"{tiling.says(role)}: the buffers take {needed:,} B, and UB has {size:,} B"
        room = size - kernel.ub_fixed_bytes
        if room <= 0 or not tile:
            text += f"\nthe fixed buffers alone take {kernel.ub_fixed_bytes:,} B"
        elif kernel.ub_bytes_per_element:
            text += f"\nthat tile leaves {room / tile:,.4g} B for each element, and the kernel takes "
            text += f"{kernel.ub_bytes_per_element:,g} B: does the host count every buffer?"
        yield Fault("ub_overflow", text, role, core, 0, needed - size)
    elif min(tile, tiling.moved(kind)) > kernel.longest_copy:
        text = f"{tiling.says(role)}: one copy moves at most {limits.COPY_BYTES:,} B"
        yield Fault("instruction_limit", text, role, core, 0)


def _alignment(tiling: Tiling, kernel: Convention, kind: str, core: int) -> Iterator[Fault]:
    values, unit, last = tiling.values, kernel.unit, _last_loop(tiling, kind)
    runs = tiling.guide or values[f"{kind}_loops"] > 0
    for role, passes, loop in ((tiling.tile_role(kind), last, 0), (f"{kind}_tail", int(runs), last)):
        rest = max(values[role], 0) % unit
        if rest and passes:
            text = (
                f"{tiling.says(role)}: that is {values[role] * kernel.itemsize:,} B, and {kernel.unit_rule}"
            )
            if not kernel.padded and kernel.platform.has_datacopypad:
                text += '\nif the kernel uses DataCopyPad, say so with copy="DataCopyPad"'
            lost = rest * passes * tiling.cores(kind)
            yield Fault("misaligned", text, role, core, loop, lost * kernel.itemsize, lost)
