"""The variant of an elementwise kernel, and the struct that describes its boxes."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from tiling.ops.elementwise.boxes import Boxes, Load
from tiling.ops.elementwise.views import View
from tiling.ops.flat import SPLIT_STRUCT
from tiling.ops.shares import Shares, struct_of
from tiling.structs.layout import Struct

SHARES = Shares("box")
RESIDENT_OPERANDS = (
    4  # further ones have no buffer or offsets of their own, and are worked out for every pass
)
# A box is whole, the last along the run, the last along the rows, or both. Arrays of four go by this.
EDGES = ((False, False), (True, False), (False, True), (True, True))


class Mode(IntEnum):
    """How an operand reaches UB. The values are digits of the tiling key."""

    WHOLE = 0  # it lies as the output does
    SINGLE = 1  # it is one element
    REPEATED = 2  # it is broadcast from box to box only
    SPREAD = 3  # it is broadcast inside a box, by Gather
    STRIDED = 4  # it is sliced or transposed, but a run of it is contiguous
    PERMUTED = 5  # it is sliced or transposed inside a run, and rearranged by Gather

    @property
    def gathers(self) -> bool:
        return self in (Mode.SPREAD, Mode.PERMUTED)

    @property
    def repeats(self) -> bool:
        return self in (Mode.SINGLE, Mode.REPEATED, Mode.SPREAD)


class Layout(NamedTuple):
    modes: tuple[Mode, ...]
    loops: int = 0  # the run axis, the row axis and the outer axes; 0 for a flat split
    inner: int = 0  # the axes of a run
    copy_loops: int = 0  # around the copy of a gathered operand
    reverses: bool = False  # a gathered operand has a negative stride
    twins: tuple[int, ...] = ()

    def twin(self, i: int) -> int:
        """The first operand that lies as this one does. They share their fields and their offsets."""
        return self.twins[i] if self.twins else i

    def resident(self) -> list[int]:
        """The operands that keep their values, or their offsets, from pass to pass."""
        return [i for i, mode in enumerate(self.modes) if mode.repeats or mode.gathers][:RESIDENT_OPERANDS]

    def struct(self, names: Sequence[str]) -> Struct:
        if not self.loops:
            return SPLIT_STRUCT
        fields = dict.fromkeys((*SHARES.names, "tileDataNum", "runLength", "runTail", "rowNum", "rowTail"), 0)
        fields |= dict.fromkeys(("boxCount", "boxPeriod", "yStride"), self.loops) | {"yRowStride": 0}
        if self.inner:
            fields["innerPeriod"] = self.inner
        for i in dict.fromkeys(map(self.twin, range(len(names)))):
            name, mode = names[i], self.modes[i]
            own = {"Stride": self.loops, "RowStride": 0, "Start": 0} if mode > Mode.SINGLE else {}
            if mode.gathers:
                own |= {"Start": 4, "Span": 4, "Rows": 4, "Pitch": 0, "Lanes": 0}
                own |= {"RowWeight": 0, "InnerWeight": self.inner} | ({"Base": 4} if self.reverses else {})
                if loops := self.copy_loops:
                    own |= {"CopyCount": 4 * loops, "CopyStride": loops, "CopyPitch": loops}
            fields |= {name + suffix: length for suffix, length in own.items()}
        return struct_of("BoxTilingData", fields)


def loop_axes(boxes: Boxes) -> list[int | None]:
    return [boxes.split, boxes.row_axis, *(axis for axis in range(boxes.split) if axis != boxes.row_axis)]


def box_fields(boxes: Boxes) -> dict[str, Any]:
    axes, output = loop_axes(boxes), View.dense(boxes.dims)
    return {
        "runLength": boxes.run(),
        "runTail": boxes.run(last=True),
        "rowNum": boxes.rows,
        "rowTail": 1 if boxes.row_axis is None else boxes.extent(boxes.row_axis, last_rows=True),
        "boxCount": [1 if axis is None else boxes.count(axis) for axis in axes],
        "boxPeriod": [1 if axis is None else boxes.period(axis) for axis in axes],
        "innerPeriod": output.strides[boxes.split :],
    } | {f"y{suffix}": value for suffix, value in operand_fields(boxes, output, None, 0).items()}


def operand_fields(boxes: Boxes, view: View, load: Load | None, copy_loops: int) -> dict[str, Any]:
    """By the end of their names. `load` is for an operand that is gathered."""
    strides, axes = view.strides, range(len(view.shape))
    steps = [0 if axis is None else strides[axis] * boxes.extent(axis) for axis in loop_axes(boxes)]
    if load is None:
        row_stride = boxes.run() if boxes.row_axis is None else strides[boxes.row_axis]
        return {"Stride": steps, "RowStride": row_stride, "Start": view.start}

    # In UB the part keeps its order in GM, so an axis with a negative stride runs backwards there too.
    in_ub, pitch = {axis: abs(strides[axis]) for axis in load.spanned}, load.pitch
    for axis in (*([] if load.row_axis is None else [load.row_axis]), *load.looped):
        in_ub[axis], pitch = pitch, pitch * boxes.extent(axis)
    signed = [in_ub.get(axis, 0) * (-1 if strides[axis] < 0 else 1) for axis in axes]
    edges = [[boxes.extent(axis, *edge) for axis in axes] for edge in EDGES]
    backwards, looped = [a for a in axes if strides[a] < 0], [*load.looped, *[None] * copy_loops][:copy_loops]
    # An element's place is the sum of these weights times (its column in the box // innerPeriod).
    carried = [*(stride * size for stride, size in zip(signed[1:], view.shape[1:], strict=True)), 0]
    spans = [1 + sum((sizes[axis] - 1) * in_ub[axis] for axis in load.spanned) for sizes in edges]
    return {
        "Stride": steps,
        "RowStride": spans[0] if load.row_axis is None else abs(strides[load.row_axis]),
        "Start": [view.start + sum((sizes[a] - 1) * strides[a] for a in backwards) for sizes in edges],
        "Span": spans,
        "Rows": [1 if load.row_axis is None else sizes[load.row_axis] for sizes in edges],
        "Pitch": load.pitch,
        "Lanes": load.lanes,
        "RowWeight": 0 if boxes.row_axis is None else signed[boxes.row_axis],
        "InnerWeight": [own - next_ for own, next_ in zip(signed, carried, strict=True)][boxes.split :],
        "Base": [sum((1 - sizes[axis]) * signed[axis] for axis in backwards) for sizes in edges],
        "CopyCount": [1 if axis is None else sizes[axis] for axis in looped for sizes in edges],
        "CopyStride": [0 if axis is None else abs(strides[axis]) for axis in looped],
        "CopyPitch": [0 if axis is None else in_ub[axis] for axis in looped],
    }
