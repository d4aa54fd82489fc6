"""Vector instructions, run by their entry in the table, with unwritten bits followed through them."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from platform_profiles import Platform
from tiling.core.arrays import numpy_dtype
from tiling.kernel import hardware
from tiling.kernel.expr import evaluator
from tiling.kernel.instructions import INSTRUCTIONS, RECORD_BYTES, REPEAT_BYTES, Operand, Result
from tiling.kernel.program import Call, Local, Ref
from tiling.simulator.launch import POISON
from tiling.simulator.numpy.machine import PIPES, Core

V = PIPES["V"]


class Access:
    """One operand in UB."""

    def __init__(self, ref: Ref, kind: Operand | Result, name: str, writes: bool = False) -> None:
        assert isinstance(ref.base, Local)
        self.local, self.kind, self.name, self.writes = ref.base, kind, name, writes
        self.offset, self.itemsize = evaluator(ref.offset), ref.dtype.itemsize
        self.dtype = numpy_dtype(ref.dtype)
        self.words = np.dtype("u1" if kind == "bits" else f"u{self.itemsize}")

    def span(self, core: Core, count: int) -> slice | None:
        offset = self.offset(core.scope) * self.itemsize
        if self.kind == "bits":
            size = -(-count // 8)
        elif self.kind == "records":
            size = count * RECORD_BYTES
        elif self.kind == "source":
            size = max(core.memory_of(self.local, self.name).size - offset, self.itemsize)
        else:
            size = count * self.itemsize * (2 if self.kind == "pairs" else 1)
        at = core.address(self.local, offset, size, self.name, V, self.writes)
        return None if at is None else slice(at, at + size)

    def read(self, core: Core, span: slice, count: int) -> tuple[Any, Any]:
        """The values, and the bits of each that were never written."""
        if self.kind == "bits":
            data, unset = (
                np.unpackbits(m[span], count=count, bitorder="little") for m in (core.ub, core.unset)
            )
            return data, unset
        return core.ub[span].view(self.dtype), core.unset[span].view(self.words)


def compile_call(call: Call, platform: Platform) -> Callable[[Core], None]:
    name, entry = call.name, INSTRUCTIONS[call.name]
    dst = Access(call.dst, entry.result, name, writes=True)
    operands = [
        Access(arg, kind, name) if isinstance(arg, Ref) else evaluator(arg)
        for arg, kind in zip(call.args, entry.operands, strict=True)
    ]
    tensors = [operand for operand in operands if isinstance(operand, Access)]
    count_of, dtype = evaluator(call.count), numpy_dtype(call.dtype)
    per_repeat = REPEAT_BYTES // call.dtype.itemsize // (2 if "pairs" in entry.operands else 1)
    whole_repeats = call.mode in entry.whole_repeats
    most_repeats = (entry.max_repeats or {}).get(platform.arch)
    scratch = hardware.SCRATCH_ADDRESS[platform.arch] if platform.arch in entry.scratch else None
    stored = dst.words if entry.moves or dst.kind == "bits" else dst.dtype
    about = SimpleNamespace(mode=call.mode, dtype=call.dtype, result=dst.dtype, count=0)

    def checked_count(core: Core) -> int:
        count: int = count_of(core.scope)
        if count < 0 or (count == 0 and platform.arch == 3510):
            core.fault(
                "bad_count",
                name,
                "",
                f"the count is {count:,}" + ", which arch 3510 may not skip" * (not count),
            )
        if count > 0 and whole_repeats and count % per_repeat:
            text = f"{name} takes whole repeats of {per_repeat} elements, and drops {count % per_repeat}"
            core.fault("misaligned", name, "", f"{text} of {count:,}", elements=count % per_repeat)
            count -= count % per_repeat
        if most_repeats and count // per_repeat > most_repeats:
            text = f"{count:,} elements are {count // per_repeat} repeats, and the limit is {most_repeats}"
            core.fault("instruction_limit", name, "", text)
        return count

    def run(core: Core) -> None:
        about.count = count = checked_count(core)
        if core.trace is not None:
            core.trace.append(describe(call, [dst, *operands], core, count))
        if count <= 0:
            return
        core.time[V] += 1
        if scratch is not None and core.allocated > scratch:
            clobber(core, name, scratch)
        spans = [access.span(core, count) for access in tensors]
        target = dst.span(core, count)
        if target is None or None in spans:
            return
        values: list[Any] = []
        unsets, remaining = [], iter(spans)
        for operand in operands:
            if isinstance(operand, Access):
                span: Any = next(remaining)
                # Two buffers meet only if one overflows, which has been reported.
                meets = span.start < target.stop and target.start < span.stop
                if meets and core.memory_of(operand.local, name) is core.memory_of(dst.local, name):
                    check_overlap(core, name, entry.in_place, span, target)
                value, unset = operand.read(core, span, count)
                if operand.kind == "offsets":
                    value = _checked_offsets(core, name, value, values[0])
            else:
                value, unset = np.array(operand(core.scope)).astype(dtype), None
            values.append(value)
            unsets.append(unset)
        marks = core.unset[target].view(dst.words)
        if entry.moves:
            result, unset = _move(entry, about, values, unsets, dst.words)
        else:
            result, unset = entry.meaning(np, about, *values), _spread(unsets, dst, marks)
        if dst.kind == "bits":
            result, unset = (np.packbits(bits, bitorder="little") for bits in (result, unset))
        core.ub[target].view(stored)[...] = result
        if unset is not marks:
            marks[...] = unset

    return run


def _spread(unsets: list[Any], dst: Access, marks: Any) -> Any:
    """An element of the result is unwritten where one of an operand was."""
    known = [unset for unset in unsets if unset is not None]
    if not known:
        return 0
    alike = dst.kind == "lanes" and known[0].dtype == dst.words
    unset = known[0] if len(known) == 1 else np.bitwise_or(known[0], known[1], out=marks if alike else None)
    if dst.kind == "bits":
        return unset != 0
    return unset if alike else np.negative((unset != 0).astype(dst.words))


def _move(entry: Any, about: Any, values: list[Any], unsets: list[Any], words: Any) -> tuple[Any, Any]:
    """Data moves as bits, unwritten ones included. An unwritten selector spoils its element."""
    selects = [kind in ("bits", "offsets") for kind in entry.operands]
    data = [value if selector else value.view(words) for value, selector in zip(values, selects, strict=True)]
    marks = [
        value if selector else words.type(0) if unset is None else unset
        for value, unset, selector in zip(values, unsets, selects, strict=True)
    ]
    unset = entry.meaning(np, about, *marks)
    for selector, own in zip(selects, unsets, strict=True):
        if selector:
            unset = unset | np.negative((own != 0).astype(words))
    return entry.meaning(np, about, *data), unset


def _checked_offsets(core: Core, name: str, offsets: Any, source: Any) -> Any:
    if (offsets % source.itemsize).any():
        core.fault(
            "misaligned", name, "offsets", f"an offset is no multiple of the element's {source.itemsize} B"
        )
    if (highest := int(offsets.max())) >= source.nbytes:
        text = f"an offset of {highest:,} B is outside the source, a buffer of {source.nbytes:,} B"
        core.fault("tile_overflow", name, "offsets", text)
        return np.minimum(offsets, source.nbytes - 1)
    return offsets


def check_overlap(core: Core, name: str, in_place: bool, source: slice, target: slice) -> None:
    if not in_place or source.start != target.start or target.stop > source.stop:
        allowed = "only if both start together and the result is no wider" if in_place else "never"
        core.fault(
            "aliasing", name, "overlap", f"the result overlaps an operand, which {name} allows {allowed}"
        )


def clobber(core: Core, name: str, scratch: int) -> None:
    text = f"{name} takes UB from {scratch:,} as scratch, and the buffers reach {core.allocated:,}"
    core.fault("ub_overflow", name, "scratch", text, size=core.allocated - scratch)
    core.ub[scratch : scratch + hardware.SCRATCH_BYTES] = POISON
    core.unset[scratch : scratch + hardware.SCRATCH_BYTES] = 0xFF


def describe(call: Call, operands: list[Any], core: Core, count: int) -> str:
    shown = [
        f"{operand.local.name}[{operand.offset(core.scope)}]".removesuffix("[0]")
        if isinstance(operand, Access)
        else f"{operand(core.scope):g}"
        for operand in operands
    ]
    mode = f", {call.mode}" if call.mode else ""
    return f"{call.name} {shown[0]} <- {', '.join(shown[1:])}, {count} x {call.dtype}{mode}"
