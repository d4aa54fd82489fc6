"""Calls in the mask and repeat form, on strided views of UB."""

from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from tiling.core.arrays import numpy_dtype
from tiling.kernel import hardware, repeats
from tiling.kernel.hardware import Fault
from tiling.kernel.instructions import BLOCK_BYTES, INSTRUCTIONS
from tiling.kernel.program import Call
from tiling.kernel.repeats import Layout, Steps
from tiling.simulator.launch import POISON
from tiling.simulator.numpy.machine import Action, Issue

Work = tuple[Callable[..., object], list[Any]]  # a function and its arguments, whose views hold all repeats


class Placed(NamedTuple):
    """An operand, and where it starts in UB."""

    start: int
    layout: Layout

    def view(self, plane: Any, dtype: Any, pieces: range | None = None, length: int = 0) -> Any:
        """Its repeats, pieces and lanes; or only these pieces, and `length` bytes of each."""
        layout, pieces = self.layout, pieces or range(self.layout.pieces)
        shape = layout.times, len(pieces), (length or layout.length) // dtype.itemsize
        strides = layout.stride, layout.step, dtype.itemsize
        return np.ndarray(shape, dtype, plane, self.start + pieces.start * layout.step, strides)

    def addresses(self, size: int) -> Any:
        """Of every element of `size` bytes, in a row for each repeat."""
        times, stride, pieces, step, length, last = self.layout
        lanes = np.add.outer(np.arange(pieces) * step, np.arange(0, length, size)).reshape(-1)
        return np.add.outer(
            self.start + np.arange(times) * stride, lanes[: len(lanes) - (length - last) // size]
        )


def prepare(issue: Issue) -> tuple[list[Fault], list[Action]]:
    steps = repeats.steps_of(issue.values)
    layouts = repeats.layouts(issue.call, steps, issue.arch)
    operands = [Placed(place.start, layout) for place, layout in zip(issue.places, layouts, strict=True)]
    faults, depend = _check_overlaps(issue, steps, operands)
    return faults, _actions(issue, steps, operands, depend)


def _check_overlaps(issue: Issue, steps: Steps, operands: Sequence[Placed]) -> tuple[list[Fault], bool]:
    """The overlaps that the rules forbid, and whether the order of the repeats may matter."""
    call, faults = issue.call, []
    entry, size, dst, depend = INSTRUCTIONS[call.name], call.dtype.itemsize, operands[0], False
    for number, source in enumerate(operands[1:], 1):
        if (
            not issue.shared[number]
            or source.start >= issue.places[0].stop
            or dst.start >= issue.places[number].stop
        ):
            continue
        if source == dst and entry.in_place and dst.layout.is_disjoint:
            continue
        accumulates = number == 2 and repeats.may_accumulate(call, steps)
        if source == dst and accumulates:
            depend = True
            continue
        written, read = dst.addresses(size), source.addresses(size)
        # For each element that is read, the first repeat that writes it.
        places, first = np.unique(written, return_index=True)
        at = np.searchsorted(places, read).clip(max=len(places) - 1)
        writer = np.where(places[at] == read, first[at] // written.shape[1], steps.times)
        reader = np.arange(steps.times)[:, None]
        if entry.result in repeats.REDUCTIONS:
            coincide = written[:, 0] == read[:, 0]
        else:
            coincide = written.shape == read.shape and (np.sort(written) == np.sort(read)).all(axis=1)
        earlier = bool((writer < reader).any())
        depend |= earlier or entry.result == "lanes"
        if not entry.in_place and (writer < steps.times).any():
            text = f"the result overlaps an operand, which {call.name} never allows"
        elif ((writer == reader).any(axis=1) & np.logical_not(coincide)).any():
            text = (
                "within a repeat the result overlaps part of an operand; it must lie exactly on it, or apart"
            )
        elif earlier and not accumulates:
            text = "a repeat reads what an earlier repeat of the same call wrote"
        else:
            continue
        faults.append(Fault("aliasing", "overlap", text))
    return faults, depend


def _actions(issue: Issue, steps: Steps, operands: Sequence[Placed], depend: bool) -> list[Action]:
    """What computes the result, and what follows the unwritten bits into it."""
    call, scalars, (ub, unset) = issue.call, issue.scalars, issue.planes
    saturates = hardware.saturates(call, issue.arch)
    entry, dtype, dst = INSTRUCTIONS[call.name], numpy_dtype(call.dtype), operands[0]
    words, about = np.dtype(f"u{dtype.itemsize}"), SimpleNamespace(dtype=call.dtype)
    in_order = depend or not dst.layout.is_disjoint

    def compute(result: Any, *sources: Any) -> None:
        result[...] = entry.meaning(np, about, *sources, *scalars)

    def views(plane: Any, seen_as: Any, *part: Any) -> list[Any]:
        return [each.view(plane, seen_as, *part) for each in operands]

    work: list[Work] = []
    if entry.moves:
        work += [(compute, views(plane, words)) for plane in issue.planes]
    elif entry.result in repeats.REDUCTIONS:
        reduce = _reducer(call, steps.mask, issue.arch)
        work.append((reduce, views(ub, dtype) + views(unset, words)))
    else:
        ufunc, parts = entry.ufunc and getattr(np, entry.ufunc), _parts([each.layout for each in operands])
        accumulates = repeats.may_accumulate(call, steps) and operands[2] == dst and not dst.layout.stride
        # NumPy folds in order along any axis but the last one, so each part needs more than one lane.
        folds = accumulates and call.name != "Sub" and parts[-1][1] > dtype.itemsize and not saturates
        in_order &= not folds
        for part in parts:
            data, marks = views(ub, dtype, *part), views(unset, words, *part)
            if folds:
                work += [(_folder(ufunc, *data[:2]), []), (_folder(np.bitwise_or, *marks[:2]), [])]
                continue
            work.append(
                (partial(ufunc, out=data[0]), [*data[1:], *scalars])
                if ufunc and not in_order
                else (compute, data)
            )
            if saturates:
                work.append((np.nan_to_num, [data[0], False]))
            if len(operands) == 1:
                work.append((np.ndarray.fill, [marks[0], 0]))
            elif any(each != dst for each in operands[1:]):
                work.append((np.bitwise_or, [marks[1], marks[-1], marks[0]]))
    if in_order:
        return [partial(_in_order, work, steps.times)]
    return [partial(function, *arguments) for function, arguments in work]


def _parts(layouts: Sequence[Layout]) -> list[tuple[range, int]]:
    """The lanes under the mask as pieces of one length: all at once, or whole blocks and then the rest."""
    _, _, pieces, _, length, last = layouts[0]
    if pieces == 1 or all(layout.step == length for layout in layouts):
        return [(range(1), (pieces - 1) * length + last)]
    if last == length:
        return [(range(pieces), length)]
    return [(range(pieces - 1), length), (range(pieces - 1, pieces), last)]


def _in_order(work: Sequence[Work], times: int) -> None:
    for repeat in range(times):
        for function, arguments in work:
            function(*[each[repeat : repeat + 1] if getattr(each, "ndim", 0) else each for each in arguments])


def _folder(ufunc: Any, result: Any, terms: Any) -> Action:
    """Folds the repeats into the result's first, in order."""
    rows = np.empty((1 + len(terms), *terms.shape[1:]), terms.dtype)
    total, first, rest = result[0], rows[0], rows[1:]

    def fold() -> None:
        first[...] = total
        rest[...] = terms
        ufunc.reduce(rows, 0, None, total)

    return fold


def _reducer(call: Call, mask: int, arch: int) -> Callable[[Any, Any, Any, Any], None]:
    entry, block = INSTRUCTIONS[call.name], BLOCK_BYTES // call.dtype.itemsize
    width = block if entry.result == "per_block" else 1 << (mask - 1).bit_length()
    groups, neutral = -(-mask // width), repeats.neutral(call.name, call.dtype)
    empty, about = (
        repeats.empty_block_result(call, arch),
        SimpleNamespace(saturates=hardware.saturates(call, arch)),
    )

    def grouped(source: Any, padding: float) -> Any:
        lanes = source.reshape(len(source), -1)
        if lanes.shape[1] != mask or mask % width:
            lanes, given = np.full((len(source), groups * width), padding, source.dtype), lanes
            lanes[:, :mask] = given[:, :mask]
        return lanes.reshape(-1, width)

    def reduce(result: Any, source: Any, marks: Any, source_marks: Any) -> None:
        values = entry.meaning(np, about, grouped(source, neutral))
        if about.saturates:
            values = np.nan_to_num(values)
        unset = np.count_nonzero(source_marks) and grouped(source_marks, 0).max(axis=1).reshape(-1, groups)
        result[:, 0, :groups], marks[:, 0, :groups] = values.reshape(-1, groups), unset
        if result.shape[2] > groups:
            if empty is None:
                result[:, :, groups:].view(np.uint8)[...] = marks[:, :, groups:].view(np.uint8)[...] = POISON
            else:
                result[:, :, groups:], marks[:, :, groups:] = empty, 0

    return reduce
