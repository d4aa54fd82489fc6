"""DataCopy and DataCopyPad between GM and UB."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from platform_profiles import Platform
from tiling.core.arrays import numpy_dtype
from tiling.kernel import hardware
from tiling.kernel.expr import evaluator
from tiling.kernel.program import Copy, Local, Tensor
from tiling.simulator.launch import POISON
from tiling.simulator.numpy.machine import PIPES, Core, Halt, Memory
from tiling.simulator.traffic import Region

# A core that makes this many copies in a row with nothing in the tensor would have faulted long before.
RUNAWAY_COPIES = 1000


class Global(NamedTuple):
    """A tensor's bytes. Only a workspace has `unset`: the other tensors are read whole or written whole."""

    number: int
    region: Region
    data: Any
    unset: Any = None


def _grid(memory: Any, start: int, rows: int, length: int, pitch: int) -> Any:
    if rows == 1:
        return memory[start : start + length]
    return np.ndarray((rows, length), np.uint8, memory, start, (pitch, 1))


def _inside(size: int, start: int, rows: int, length: int, pitch: int) -> list[tuple[int, int, int, int]]:
    """The parts of a copy that lie in the tensor, each as (first row, rows, offset in the row, length)."""
    if start >= 0 and start + (rows - 1) * pitch + length <= size:
        return [(0, rows, 0, length)]
    spans = (
        (row, max(-start - row * pitch, 0), min(size - start - row * pitch, length)) for row in range(rows)
    )
    return [(row, 1, low, high - low) for row, low, high in spans if low < high]


def compile_copy(
    copy: Copy, tensors: dict[Tensor, list[Global]], platform: Platform, record: Callable[..., None]
) -> Callable[[Core], None]:
    gm_ref, ub_ref = (copy.src, copy.dst) if copy.loads else (copy.dst, copy.src)
    assert isinstance(gm_ref.base, Tensor)
    assert isinstance(ub_ref.base, Local)
    listed, part = tensors[gm_ref.base], evaluator(gm_ref.part)
    local, name, loads = ub_ref.base, copy.name, copy.loads
    itemsize, block, pipe = gm_ref.dtype.itemsize, platform.block_bytes, PIPES["MTE2" if loads else "MTE3"]
    limits = hardware.copy_limits(platform, copy.padded)
    parameters = (
        gm_ref.offset,
        ub_ref.offset,
        copy.count,
        copy.rows,
        copy.gm_gap,
        copy.ub_gap,
        copy.left,
        copy.right,
    )
    evaluators = list(map(evaluator, parameters))
    fill = None if copy.fill is None else evaluator(copy.fill)
    least_gm_gap = -1 if loads and copy.padded and platform.arch == 3510 else 0  # in lengths

    def run(core: Core) -> None:
        scope = core.scope
        if not 0 <= (number := part(scope)) < len(listed):
            core.fault("past_end", name, "list", f"tensor {number:,} of a list of {len(listed):,}")
            raise Halt
        gm = listed[number]
        gm_at, ub_at, count, rows, gm_gap, ub_gap, left, right = [value(scope) for value in evaluators]
        start, length, gm_gap, left, right = [n * itemsize for n in (gm_at, count, gm_gap, left, right)]
        if core.trace is not None:
            ends = f"{local.name}[{ub_at}]", f"{gm.region.name}[{gm_at}]"
            strided = f" x {rows} rows, GM gap {gm_gap} B, UB gap {ub_gap} blocks" if rows != 1 else ""
            core.trace.append(f"{name} {ends[not loads]} <- {ends[loads]}, {length} B{strided}")
        if count < 0 or rows < 0:
            core.fault("bad_count", name, local.name, f"a copy of {rows:,} x {count:,} elements")
            length = 0
        if not copy.padded and (length % block or (rows > 1 and gm_gap % block)):
            text = f"{name} moves whole {block} B blocks, so {length:,} B become {length - length % block:,}"
            text += f" and a gap of {gm_gap:,} B becomes {gm_gap - gm_gap % block:,}" * (rows > 1)
            core.fault("misaligned", name, local.name, text, size=length % block)
            length, gm_gap = length - length % block, gm_gap - gm_gap % block
        if rows > 1 or length > limits.length_bytes or left or right:
            for what, value, low, high in (
                ("blockCount", rows, 0, hardware.MAX_ROWS),
                ("blockLen in bytes", length, 0, limits.length_bytes),
                ("the GM gap in bytes", gm_gap, least_gm_gap * length, limits.gm_gap_bytes),
                ("the UB gap in blocks", ub_gap, 0, limits.ub_gap_blocks),
                ("leftPadding in bytes", left, 0, hardware.MAX_PADDING_BYTES),
                ("rightPadding in bytes", right, 0, hardware.MAX_PADDING_BYTES),
            ):
                if not low <= value <= high:
                    core.fault(
                        "instruction_limit", name, what, f"{what} is {value:,}, outside {low:,} to {high:,}"
                    )
                    if what != "blockLen in bytes":
                        return
        if abs(start) + length >= 2**62:
            core.fault("int_overflow", name, gm.region.name, f"an address {start:,} B into {gm.region.name}")
            raise Halt

        pitch = length + gm_gap * (rows > 1)
        parts = _inside(len(gm.data), start, rows, length, pitch) if length and rows else []
        core.idle_copies = 0 if parts else core.idle_copies + 1
        record(gm.number, not loads, start, length, rows, pitch, core, int(copy.padded))
        if core.idle_copies >= RUNAWAY_COPIES:
            text = f"the core is stopped after {RUNAWAY_COPIES:,} copies in a row that move nothing"
            core.fault("bad_count", name, "runaway", text)
            raise Halt
        if not (length and rows):
            return

        core.time[pipe] += 1
        width = -(-(left + length + right) // block) * block
        ub_pitch = width + ub_gap * block
        extent = (rows - 1) * ub_pitch + (width if loads else length)
        at = core.address(local, ub_at * itemsize, extent, name, pipe, loads)
        if gm.unset is not None:
            shared = core.shared.setdefault(gm.region.name, Memory(gm.region.name))
            core.touch(shared, pipe, not loads, start, start + (rows - 1) * pitch + length, name)
        if at is None:
            return
        if not loads:
            _store(core, gm, name, parts, start, pitch, at, ub_pitch)
            return
        if rows == 1:
            _order_loads(core, core.memory_of(local, name), at, at + width, name)
        if parts != [(0, rows, 0, length)]:
            _grid(core.ub, at, rows, width, ub_pitch)[...] = POISON
            _grid(core.unset, at, rows, width, ub_pitch)[...] = 0xFF
        for row, many, skip, size in parts:
            source, target = start + row * pitch + skip, at + row * ub_pitch + left + skip
            _grid(core.ub, target, many, size, ub_pitch)[...] = _grid(gm.data, source, many, size, pitch)
            unset = 0 if gm.unset is None else _grid(gm.unset, source, many, size, pitch)
            _grid(core.unset, target, many, size, ub_pitch)[...] = unset
        if width > length:
            value = None if fill is None else np.array([fill(scope)]).astype(numpy_dtype(gm_ref.dtype))
            _pad(core, (at, rows, width, ub_pitch), left, length, right, itemsize, value)

    offset_in_gm, offset_in_ub, count_of = evaluators[:3]

    def run_plain(core: Core) -> None:
        """The same for the usual copy, in half the time: one piece of whole blocks, all inside its tensor."""
        gm, scope = listed[0], core.scope
        start, length = offset_in_gm(scope) * itemsize, count_of(scope) * itemsize
        inside = 0 <= start <= gm.region.nbytes - length and 0 < length <= limits.length_bytes
        if not inside or length % block or core.trace is not None:
            return run(core)
        core.idle_copies = 0
        record(gm.number, not loads, start, length, 1, length, core, int(copy.padded))
        core.time[pipe] += 1
        at = core.address(local, offset_in_ub(scope) * itemsize, length, name, pipe, loads)
        if at is not None and loads:
            _order_loads(core, core.memory_of(local, name), at, at + length, name)
            core.ub[at : at + length] = gm.data[start : start + length]
            core.unset[at : at + length].fill(0)
        elif at is not None:
            gm.data[start : start + length] = core.ub[at : at + length]
            _check_written(core, gm, name, core.unset[at : at + length])
        return None

    plain = (copy.rows, copy.left, copy.right, gm_ref.part) == (1, 0, 0, 0) and listed[0].unset is None
    return run_plain if plain else run


def _order_loads(core: Core, memory: Memory, low: int, high: int, name: str) -> None:
    time, start, end = memory.loaded
    if time > core.knows[0][0] and start < high and low < end:
        text = f"two loads into the same part of {memory.name} are unordered without PipeBarrier<PIPE_MTE2>"
        core.fault("race", name, memory.name, text)
    memory.loaded = core.time[0], low, high


def _pad(
    core: Core, grid: tuple[int, int, int, int], left: int, length: int, right: int, itemsize: int, value: Any
) -> None:
    """With no padding asked for, the filler repeats the piece's first element; else it is `value`, if any."""
    data, unset = (_grid(memory, *grid).reshape(grid[1], -1) for memory in (core.ub, core.unset))
    for low, high in ((0, left), (left + length, grid[2])):
        copies = (high - low) // itemsize
        if not (left or right):
            data[:, low:high] = np.tile(data[:, :itemsize], copies)
            unset[:, low:high] = np.tile(unset[:, :itemsize], copies)
        else:
            data[:, low:high] = POISON if value is None else np.tile(value.view(np.uint8), copies)
            unset[:, low:high] = 0xFF if value is None else 0


def _store(
    core: Core,
    gm: Global,
    name: str,
    parts: list[tuple[int, int, int, int]],
    start: int,
    pitch: int,
    at: int,
    ub_pitch: int,
) -> None:
    for row, many, skip, size in parts:
        source, target = at + row * ub_pitch + skip, start + row * pitch + skip
        _grid(gm.data, target, many, size, pitch)[...] = _grid(core.ub, source, many, size, ub_pitch)
        unset = _grid(core.unset, source, many, size, ub_pitch)
        if gm.unset is not None:
            _grid(gm.unset, target, many, size, pitch)[...] = unset
        else:
            _check_written(core, gm, name, unset)


def _check_written(core: Core, gm: Global, name: str, unset: Any) -> None:
    if bad := int(np.count_nonzero(unset)):
        text = f"bytes of UB that were never written reach {gm.region.name}"
        core.fault("uninitialized", name, gm.region.name, text, elements=-(-bad // gm.region.itemsize))
