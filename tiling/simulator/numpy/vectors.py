"""Calls in the count form, run by their entry in the table, with unwritten bits followed through them."""

from collections.abc import Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from tiling.core.arrays import numpy_dtype
from tiling.kernel import hardware, rules
from tiling.kernel.hardware import Fault
from tiling.kernel.instructions import INSTRUCTIONS, Instruction
from tiling.kernel.program import Ref
from tiling.simulator.numpy.machine import Action, Issue


def prepare(issue: Issue) -> tuple[list[Fault], list[Action]]:
    call, (ub, unset), (target, *sources) = issue.call, issue.planes, issue.places
    entry, count, dtype = INSTRUCTIONS[call.name], rules.issued_count(call, issue.values[0]), call.dst.dtype
    about = SimpleNamespace(mode=call.mode, dtype=call.dtype, result=numpy_dtype(dtype), count=count)
    places, scalars = iter(sources), iter(issue.scalars)
    operands: list[Any] = []
    unsets: list[Any] = []  # None for a scalar
    for arg in call.args:
        place = next(places) if isinstance(arg, Ref) else None
        operands.append(ub[place].view(numpy_dtype(arg.dtype)) if isinstance(arg, Ref) else next(scalars))
        unsets.append(None if place is None else unset[place].view(f"u{operands[-1].itemsize}"))
    result, marks = ub[target].view(about.result), unset[target].view(f"u{dtype.itemsize}")
    known = [each for each in unsets if each is not None]

    def compute() -> None:
        result[...] = entry.meaning(np, about, *operands)

    def compare() -> None:
        bits = entry.meaning(np, about, *operands), (known[0] | known[-1]) != 0
        result[...], marks[...] = (np.packbits(each, bitorder="little") for each in bits)

    def move() -> None:
        values, doubts = list(operands), list(unsets)
        if entry.operands[0] == "bits":
            values[0], doubts[0] = (
                np.unpackbits(each[0], count=count, bitorder="little") for each in (values, doubts)
            )
        if entry.operands[-1] == "offsets":
            values[1] = _checked_offsets(issue, *values)
        result.view(marks.dtype)[...], marks[...] = _moved(entry, about, values, doubts, marks.dtype)

    def resize_marks() -> None:
        marks[...] = np.negative((known[0] != 0).astype(marks.dtype))

    if entry.moves or entry.result == "bits":
        return overlap_faults(issue), [move if entry.moves else compare]
    actions: list[Action] = [
        partial(getattr(np, entry.ufunc), *operands, out=result) if entry.ufunc else compute
    ]
    if hardware.saturates(call, issue.arch):
        actions.append(partial(np.nan_to_num, result, copy=False))
    # An element of the result is unwritten where one of an operand was.
    if not known:
        actions.append(partial(marks.fill, 0))
    elif known[0].dtype != marks.dtype:
        actions.append(resize_marks)
    elif any(source != target for source in sources):
        actions.append(partial(np.bitwise_or, known[0], known[-1], marks))
    return overlap_faults(issue), actions


def _moved(
    entry: Instruction, about: Any, values: Sequence[Any], unsets: Sequence[Any], words: Any
) -> tuple[Any, Any]:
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


def _checked_offsets(issue: Issue, source: Any, offsets: Any) -> Any:
    if (offsets % source.itemsize).any():
        text = f"an offset is no multiple of the element's {source.itemsize} B"
        issue.met.append(Fault("misaligned", "offsets", text))
    if (highest := int(offsets.max())) >= source.nbytes:
        text = f"an offset of {highest:,} B is outside the source, a buffer of {source.nbytes:,} B"
        issue.met.append(Fault("tile_overflow", "offsets", text))
        return np.minimum(offsets, source.nbytes - 1)
    if faults := list(rules.reach_faults(issue.call, highest, issue.arch)):
        issue.met.extend(faults)
        return offsets % hardware.gather_reach(issue.arch, source.itemsize)
    return offsets


def overlap_faults(issue: Issue) -> list[Fault]:
    name, target = issue.call.name, issue.places[0]
    in_place = INSTRUCTIONS[name].in_place
    allowed = "only if both start together and the result is no wider" if in_place else "never"
    return [
        Fault("aliasing", "overlap", f"the result overlaps an operand, which {name} allows {allowed}")
        for source, shared in zip(issue.places[1:], issue.shared[1:], strict=True)
        if shared and source.start < target.stop and target.start < source.stop
        if not in_place or source.start != target.start or target.stop > source.stop
    ]
