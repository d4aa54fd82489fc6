"""The hardware's rules for one statement, given the values that its parameters have when it runs.

The NumPy engine applies them at every step, and `findings.py` at a sample of steps.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from platform_profiles import Platform
from tiling.core.integers import round_up
from tiling.kernel import hardware, repeats
from tiling.kernel.expr import Scalar
from tiling.kernel.hardware import Fault
from tiling.kernel.instructions import (
    INSTRUCTIONS,
    MAX_REPEATS,
    MAX_RUN,
    RECORD_BYTES,
    REPEAT_BYTES,
    SORT_RUN,
)
from tiling.kernel.program import Buffer, Call, Copy, Local, Program, Ref


class Span(NamedTuple):
    """Bytes of a buffer."""

    low: int
    high: int


class Transfer(NamedTuple):
    """What a copy moves, in bytes. A piece of `length` takes `width` in UB, with its padding."""

    length: int
    rows: int
    gm_pitch: int
    width: int
    ub_pitch: int
    left: int
    right: int
    span: Span


def local_of(ref: Ref) -> Local:
    assert isinstance(ref.base, Local)
    return ref.base


def launch_faults(program: Program, block_dim: int, platform: Platform) -> Iterator[Fault]:
    if len(program.phases) > 1 and block_dim > platform.cores:
        yield Fault(
            "block_dim", "", f"{block_dim:,} blocks on {platform.cores} cores never all reach SyncAll"
        )


def buffer_faults(sized: Iterable[tuple[Buffer, int]], platform: Platform) -> Iterator[Fault]:
    taken, allocated = dict.fromkeys(("VECIN", "VECOUT", "BIND", "VECCALC"), 0), 0
    for buffer, size in sized:
        if size <= 0:
            yield Fault("bad_count", buffer.name, f"{buffer.name} is given {size:,} B")
        allocated += buffer.count * max(size, 0)
        taken[buffer.position] += buffer.count
    if (excess := allocated - platform.ub_bytes) > 0:
        text = f"the buffers take {allocated:,} B, and UB has {platform.ub_bytes:,} B"
        yield Fault("ub_overflow", "", text, excess)
    if (total := sum(taken.values())) > hardware.MAX_BUFFERS:
        yield Fault("queue", "", f"{total} buffers; a kernel has at most {hardware.MAX_BUFFERS}")
    most = hardware.queue_buffers(platform.arch)
    for position in ("VECIN", "VECOUT"):
        if (count := taken[position] + taken["BIND"]) > most:
            yield Fault(
                "queue", position, f"the {position} queues have {count} buffers, and share {most} event ids"
            )


def scratch_faults(call: Call, allocated: int, arch: int) -> Iterator[Fault]:
    if hardware.uses_scratch(call, arch) and allocated > (scratch := hardware.SCRATCH_ADDRESS[arch]):
        text = f"{call.name} takes UB from {scratch:,} as scratch, and the buffers reach {allocated:,}"
        yield Fault("ub_overflow", "scratch", text, allocated - scratch)


def reach_faults(gather: Call, offset: int, arch: int) -> Iterator[Fault]:
    if offset >= (reach := hardware.gather_reach(arch, gather.dtype.itemsize)):
        text = (
            f"the offsets reach {offset:,} B, and for {gather.dtype} this chip takes them below {reach:,} B"
        )
        yield Fault("instruction_limit", "offsets", text)


def scalar_fault(error: ZeroDivisionError | IndexError) -> Fault:
    what = "divides by zero" if isinstance(error, ZeroDivisionError) else "reads past an array of its struct"
    return Fault("bad_count", "", f"the kernel {what}")


def span_faults(local: Local, capacity: int, span: Span, unit: int) -> Iterator[Fault]:
    """An operand must lie within its buffer, and start at a multiple of `unit` bytes."""
    (low, high), name = span, local.buffer.name
    if low < 0 or high > capacity:
        text = f"{high - low:,} B at offset {low:,} do not fit {name}, a buffer of {capacity:,} B"
        yield Fault("tile_overflow", name, text, max(high - capacity, -low))
    if low % unit:
        yield Fault("misaligned", name, f"offset {low:,} B into {name} is not on a {unit} B block")


# Calls


def tensors_of(call: Call) -> list[Ref]:
    """The result first."""
    return [ref for ref in (call.dst, *call.args) if isinstance(ref, Ref)]


def call_parameters(call: Call) -> list[Scalar]:
    """The offset of each tensor, the count, and then the length of a run or all of `Repeat`."""
    offsets = [ref.offset for ref in tensors_of(call)]
    if call.repeat:
        return offsets + repeats.parameters(call)
    lengths = call.args[1:2] if call.name == "MrgSort" else ()
    return [*offsets, call.count, *(length for length in lengths if not isinstance(length, Ref))]


def lanes_of_repeat(call: Call) -> int:
    return REPEAT_BYTES // call.dtype.itemsize // (1 + ("pairs" in INSTRUCTIONS[call.name].operands))


def issued_count(call: Call, count: int) -> int:
    return (
        count - count % lanes_of_repeat(call) if call.mode in INSTRUCTIONS[call.name].whole_repeats else count
    )


def runs_of(call: Call, count: int, length: int = SORT_RUN) -> list[int]:
    """The records in each of the runs that one repeat of a sort reads."""
    return [length, count - length] if call.mode == "two" else [length] * (4 if call.mode else 1)


def check_call(
    call: Call, values: Sequence[int], capacities: Sequence[int], platform: Platform
) -> tuple[list[Fault], list[Span]]:
    """The faults, and where each tensor lies in its buffer; no spans if the call computes nothing."""
    entry, refs = INSTRUCTIONS[call.name], tensors_of(call)
    offsets = [offset * ref.dtype.itemsize for offset, ref in zip(values, refs, strict=False)]
    count, *rest = values[len(refs) :]
    units, sizes = [platform.block_bytes] * len(refs), []
    if call.repeat:
        steps = repeats.steps_of([count, *rest])
        faults = list(repeats.broken_limits(call, steps, platform.arch))
        if not faults and steps.mask and steps.times:
            sizes = [layout.extent for layout in repeats.layouts(call, steps, platform.arch)]
            units[0] = repeats.result_alignment(call)
    elif entry.result == "records":
        runs = runs_of(call, count, *rest)
        if not (faults := list(_sort_faults(count, runs))):
            counts = [count, *(runs if call.mode == "two" else [count] * (len(refs) - 1))]
            sizes = [n * (RECORD_BYTES if call.mode or not i else 4) for i, n in enumerate(counts)]
    else:
        faults = list(_count_faults(call, count, platform.arch))
        if (count := issued_count(call, count)) > 0:
            kinds = [
                kind for arg, kind in zip(call.args, entry.operands, strict=True) if isinstance(arg, Ref)
            ]
            for kind, ref, offset, capacity in zip(
                (entry.result, *kinds), refs, offsets, capacities, strict=True
            ):
                size = ref.dtype.itemsize
                special = {
                    "bits": -(-count // 8),
                    "pairs": 2 * count * size,
                    "source": max(capacity - offset, size),
                }
                sizes.append(special.get(kind, count * size))
    spans = [Span(offset, offset + size) for offset, size in zip(offsets, sizes, strict=False)]
    for ref, capacity, span, unit in zip(refs, capacities, spans, units, strict=False):
        faults += span_faults(local_of(ref), capacity, span, unit)
    return faults, spans


def _count_faults(call: Call, count: int, arch: int) -> Iterator[Fault]:
    entry, lanes = INSTRUCTIONS[call.name], lanes_of_repeat(call)
    if count < 0 or (count == 0 and arch == 3510):
        yield Fault(
            "bad_count", "", f"the count is {count:,}" + ", which arch 3510 may not skip" * (not count)
        )
    if count > 0 and (dropped := count - issued_count(call, count)):
        text = f"{call.name} takes whole repeats of {lanes} elements, and drops {dropped} of {count:,}"
        yield Fault("misaligned", "", text, elements=dropped)
    # In counter mode the chip works out the repeats for itself.
    most = None if call.mode in ("counter", "odd") else entry.max_repeats.get(arch)
    if most and count // lanes > most:
        text = f"{count:,} elements are {count // lanes} repeats, and the limit is {most}"
        yield Fault("instruction_limit", "", text)


def _sort_faults(count: int, runs: list[int]) -> Iterator[Fault]:
    if count <= 0 or min(runs) <= 0:
        yield Fault("bad_count", "", f"{count:,} records in runs of {runs}")
    elif count % sum(runs):
        yield Fault("misaligned", "", f"{count:,} records are no whole repeats of {sum(runs):,}")
    elif max(runs) > MAX_RUN or count // sum(runs) > MAX_REPEATS:
        limits = f"the limits are {MAX_REPEATS} repeats, and {MAX_RUN:,} records in a run"
        yield Fault("instruction_limit", "", f"{count:,} records in runs of {runs}; {limits}")


# Copies


def copy_parameters(copy: Copy) -> list[Scalar]:
    """All but the address in GM."""
    return [copy.ub.offset, copy.count, copy.rows, copy.gm_gap, copy.ub_gap, copy.left, copy.right]


def check_copy(
    copy: Copy, values: Sequence[int], capacity: int, platform: Platform
) -> tuple[list[Fault], Transfer | None]:
    """The faults, and what is moved; None if the parameters do not fit the instruction."""
    offset, count, rows, gm_gap, ub_gap, left, right = values
    local, size, block = local_of(copy.ub), copy.ub.dtype.itemsize, platform.block_bytes
    offset, length, gm_gap, left, right = (n * size for n in (offset, count, gm_gap, left, right))
    faults, limits = [], hardware.copy_limits(platform, copy.padded)
    if count < 0 or rows < 0:
        faults.append(Fault("bad_count", local.name, f"a copy of {rows:,} x {count:,} elements"))
        length = 0
    if not copy.padded and (length % block or (rows > 1 and gm_gap % block)):
        text = f"{copy.name} moves whole {block} B blocks, so {length:,} B become {length - length % block:,}"
        text += f" and a gap of {gm_gap:,} B becomes {gm_gap - gm_gap % block:,}" * (rows > 1)
        faults.append(Fault("misaligned", local.name, text, length % block))
        length, gm_gap = length - length % block, gm_gap - gm_gap % block
    if rows > 1 or length > limits.length_bytes or left or right:
        may_overlap = copy.loads and copy.padded and platform.arch == 3510
        for what, value, low, high in (
            ("blockCount", rows, 0, hardware.MAX_ROWS),
            ("blockLen in bytes", length, 0, limits.length_bytes),
            ("the GM gap in bytes", gm_gap, -length * may_overlap, limits.gm_gap_bytes),
            ("the UB gap in blocks", ub_gap, 0, limits.ub_gap_blocks),
            ("leftPadding in bytes", left, 0, hardware.MAX_PADDING_BYTES),
            ("rightPadding in bytes", right, 0, hardware.MAX_PADDING_BYTES),
        ):
            if not low <= value <= high:
                faults.append(
                    Fault("instruction_limit", what, f"{what} is {value:,}, outside {low:,} to {high:,}")
                )
                if what != "blockLen in bytes":
                    return faults, None
    width = round_up(left + length + right, block)
    ub_pitch = width + ub_gap * block
    span = Span(offset, offset + (rows - 1) * ub_pitch + (width if copy.loads else length))
    if length and rows:
        faults += span_faults(local, capacity, span, block)
    return faults, Transfer(length, rows, length + gm_gap * (rows > 1), width, ub_pitch, left, right, span)
