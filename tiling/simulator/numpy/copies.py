"""DataCopy and DataCopyPad between GM and UB."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from platform_profiles import Platform
from tiling.core.arrays import numpy_dtype
from tiling.kernel import rules
from tiling.kernel.evaluation import compiled, compiled_tuple
from tiling.kernel.hardware import Fault
from tiling.kernel.program import Copy
from tiling.kernel.rules import Transfer
from tiling.simulator.launch import POISON
from tiling.simulator.numpy.machine import MTE2, MTE3, REMEMBERED, Core, Halt, Memory
from tiling.simulator.numpy.stores import Global, Log

# A core that makes this many copies in a row with nothing in the tensor would have faulted long before.
RUNAWAY_COPIES = 1000


class Prepared(NamedTuple):
    """The side of a copy in UB, which a kernel uses again and again with other addresses in GM."""

    faults: list[Fault]
    transfer: Transfer | None
    pieces: Any = None  # the data and the unwritten bits, each as rows; None if they lie outside UB
    padded: Any = None  # the same with their padding


def compile_copy(
    copy: Copy, listed: Sequence[Global], platform: Platform, log: Log
) -> Callable[[Core], None]:
    local, name, loads, itemsize = rules.local_of(copy.ub), copy.name, copy.loads, copy.ub.dtype.itemsize
    pipe, instruction = MTE2 if loads else MTE3, int(copy.padded)
    address_of, values_of = (
        compiled_tuple((copy.gm.part, copy.gm.offset)),
        compiled_tuple(rules.copy_parameters(copy)),
    )
    fill = None if copy.fill is None else compiled(copy.fill)
    known: dict[tuple[Any, ...], Prepared] = {}

    def prepare(core: Core, values: Sequence[int], memory: Memory) -> Prepared:
        faults, transfer = rules.check_copy(copy, values, memory.size, platform)
        if not (transfer and transfer.length and transfer.rows and core.holds(memory.place(transfer.span))):
            return Prepared(faults, transfer)
        shape, strides = (2, transfer.rows, transfer.width), (core.planes.strides[0], transfer.ub_pitch, 1)
        padded = np.ndarray(shape, np.uint8, core.planes, memory.start + transfer.span.low, strides)
        return Prepared(
            faults, transfer, tuple(padded[:, :, transfer.left :][:, :, : transfer.length]), padded
        )

    def run(core: Core) -> None:
        (number, offset), values = address_of(core.scope), values_of(core.scope)
        if not 0 <= number < len(listed):
            core.fault("past_end", name, "list", f"tensor {number:,} of a list of {len(listed):,}")
            raise Halt
        gm, start, memory = listed[number], offset * itemsize, core.memory_of(local, name)
        if core.trace is not None:
            core.trace.append(_describe(copy, f"{gm.region.name}[{offset}]", values))
        if (prepared := known.get(key := (values, memory.key))) is None:
            if len(known) >= REMEMBERED:
                known.clear()
            prepared = known[key] = prepare(core, values, memory)
        faults, transfer, pieces, padded = prepared
        if faults:
            core.report(name, faults)
        if transfer is None:
            return
        length, rows, pitch, width, _, _, _, (low, high) = transfer
        if abs(start) + length >= 2**62:
            core.fault("int_overflow", name, gm.region.name, f"an address {start:,} B into {gm.region.name}")
            raise Halt
        log.record(core, gm, not loads, start, length, rows, pitch, instruction)
        end = start + (rows - 1) * pitch + length
        inside = start >= 0 and end <= gm.region.nbytes
        parts = [] if inside else _clipped(gm.region.nbytes, start, transfer)
        core.idle_copies = 0 if length and rows and (inside or parts) else core.idle_copies + 1
        if core.idle_copies >= RUNAWAY_COPIES:
            text = f"the core is stopped after {RUNAWAY_COPIES:,} copies in a row that move nothing"
            core.fault("bad_count", name, "runaway", text)
            raise Halt
        if not (length and rows):
            return

        core.time[pipe] += 1
        core.touch(memory, pipe, loads, low, high, name)
        if gm.unset is not None:
            shared = core.shared.setdefault(gm.region.name, Memory(gm.region.name))
            core.touch(shared, pipe, not loads, start, end, name)
        if pieces is None:
            return
        if inside:
            parts = [(start, *pieces)]
        else:
            parts = [(at, pieces[0][where], pieces[1][where]) for at, where in parts]
        if not loads:
            for at, data, unset in parts:
                np.ndarray(data.shape, np.uint8, gm.data, at, (pitch, 1))[...] = data
                if gm.unset is not None:
                    np.ndarray(data.shape, np.uint8, gm.unset, at, (pitch, 1))[...] = unset
            if gm.unset is None:
                log.stored(core, gm, name, [unset for _, _, unset in parts], rounded=not copy.padded)
            return
        if rows == 1:
            _order_loads(core, memory, low, high, name)
        if not inside:
            padded[...] = POISON
        for at, data, unset in parts:
            data[...] = np.ndarray(data.shape, np.uint8, gm.data, at, (pitch, 1))
            unset[...] = 0 if gm.unset is None else np.ndarray(data.shape, np.uint8, gm.unset, at, (pitch, 1))
        if width > length:
            value = None if fill is None else np.array(fill(core.scope)).astype(numpy_dtype(copy.ub.dtype))
            _pad(padded.view(f"u{itemsize}"), transfer, value)

    return run


def _clipped(size: int, start: int, transfer: Transfer) -> list[Any]:
    """The parts of a copy that lie in its tensor: where each starts there, and its index into the pieces."""
    parts = []
    for row in range(transfer.rows):
        at = start + row * transfer.gm_pitch
        if (low := max(-at, 0)) < (high := min(size - at, transfer.length)):
            parts.append((at + low, np.s_[row : row + 1, low:high]))
    return parts


def _order_loads(core: Core, memory: Memory, low: int, high: int, name: str) -> None:
    time, start, end = memory.loaded
    if time > core.knows[MTE2][MTE2] and start < high and low < end:
        text = f"two loads into the same part of {memory.name} are unordered without PipeBarrier<PIPE_MTE2>"
        core.fault("race", name, memory.name, text)
    memory.loaded = core.time[MTE2], low, high


def _pad(padded: Any, transfer: Transfer, value: Any) -> None:
    """With no padding asked for, the filler repeats the piece's first element; else it is `value`, if any."""
    left, end = transfer.left // padded.itemsize, (transfer.left + transfer.length) // padded.itemsize
    if not (transfer.left or transfer.right):
        padded[:, :, end:] = padded[:, :, :1]
        return
    for side in (padded[:, :, :left], padded[:, :, end:]):
        if value is None:
            side[...] = np.iinfo(padded.dtype).max
        else:
            side[0], side[1] = value.view(padded.dtype), 0


def _describe(copy: Copy, in_gm: str, values: Sequence[int]) -> str:
    offset, count, rows, gm_gap, ub_gap, *_ = values
    ends, size = (f"{copy.ub.base.name}[{offset}]", in_gm), copy.ub.dtype.itemsize
    strided = f" x {rows} rows, GM gap {gm_gap * size} B, UB gap {ub_gap} blocks" if rows != 1 else ""
    return f"{copy.name} {ends[not copy.loads]} <- {ends[copy.loads]}, {count * size} B{strided}"
