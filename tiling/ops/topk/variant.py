"""The attributes, refusals and plan of TopK."""

import math
from collections.abc import Sequence
from typing import Any

from platform_profiles import Platform
from tiling.core.axes import axis_attr, axis_of, flag_attr, integer_attr
from tiling.core.dtypes import FLOATS, INT64
from tiling.core.errors import TilingError
from tiling.core.integers import ceil_div
from tiling.core.shapes import TensorSpec
from tiling.flat.partition import owner
from tiling.kernel import hardware
from tiling.kernel.instructions import MAX_RUN, RECORD_BYTES, SORT_RUN
from tiling.kernel.program import Program
from tiling.ops.flat import choose_tile
from tiling.ops.operator import Operator, Tensors
from tiling.ops.refusals import check_chip, check_dtype
from tiling.ops.shares import deal, fields_of
from tiling.ops.sizing import CORE_ELEMENTS, last
from tiling.ops.topk import layout as layouts
from tiling.ops.topk.kernel import WIDTHS, Form, Reach
from tiling.ops.topk.layout import MAX_LANES, Layout, Task, choose
from tiling.plans import Plan, Settings, Variant, Verdict

MAX_LENGTH = 2**31 - WIDTHS[-1]  # the index in a record is an int32, for the padding of a slot too
# A segment's records are written and read once more. It is so long that this adds a fifth at most.
SEGMENT_BYTES_PER_RANK = 5 * 2 * RECORD_BYTES


class TopK(Variant):
    def __init__(self, form: Form, platform: Platform, buffering: int) -> None:
        self.form, self.platform, self.buffering, self.unit = form, platform, buffering, form.shares.unit
        digits = (
            form.reach,
            WIDTHS.index(form.width),
            form.strided,
            form.largest,
            FLOATS.index(form.dtype) + 1,
        )
        self.key = int("".join(str(int(digit)) for digit in digits))

    @property
    def program(self) -> Program:
        return layouts.program(self.form, self.platform, self.buffering)

    def workspace_size(self, plan: Plan) -> int:
        if self.form.reach != Reach.SHARED:
            return 0
        return RECORD_BYTES * int(
            math.prod(plan.values[n] for n in ("boxNum", "segmentNum", "boxInner", "topNum"))
        )

    def locate(self, plan: Plan, index: int) -> tuple[int, int, int]:
        """The offset counts the results of the box."""
        f = plan.values
        row, inner = divmod(index, f["innerNum"])
        (above, row), (beside, column) = (
            divmod(row, f["boxOuter"] * f["topNum"]),
            divmod(inner, f["boxInner"]),
        )
        box, inners = above * f["innerBoxNum"] + beside, min(f["boxInner"], f["innerNum"] - inner + column)
        core, loop = (box, 0) if self.form.reach == Reach.SHARED else owner(plan.split, box)
        return core, loop, row * inners + column

    def verdicts(self, plan: Plan, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Verdict]:
        import numpy as np

        (x,), (values, indices), axis = inputs, outputs, plan.attrs["axis"]
        wide = x.astype(np.float32)
        order = np.lexsort((-wide if plan.attrs["largest"] else wide, ~np.isnan(wide)), axis)
        order = order.take(np.arange(plan.attrs["k"]), axis)
        expected = np.take_along_axis(wide, order, axis)
        same = (expected == values.astype(np.float32)) | (np.isnan(expected) & (values != values))
        return [Verdict(expected.astype(x.dtype), ~same), Verdict(order, order != indices)]


def _layout(task: Task) -> Layout:
    """The layout for a task, or the reason why there is none."""
    settings, platform = task.settings, task.settings.platform
    plainest = layouts.program(Form(task.dtype, True, Reach.WHOLE, SORT_RUN, False), platform, 1)
    check_chip(plainest, platform, f"topk of {task.dtype}", padded=False)
    free = task._replace(settings=settings._replace(tile=None))
    if not choose(free):
        most = last(range(1, min(task.k, MAX_RUN + 1)), lambda k: choose(free._replace(k=k)))
        room = f"a UB of {platform.ub_bytes:,} B" + " with buffering 2" * (settings.buffering == 2)
        if not most:
            raise TilingError("platform", f"{room} is too small for topk, even with k = 1")
        cause = f"MrgSort, whose runs end at {MAX_RUN:,}" if most == MAX_RUN else room
        raise TilingError(
            "attrs.k", f"k = {task.k:,} is too large for {cause}; the largest that fits is {most}"
        )
    if settings.tile:
        tiles = range(SORT_RUN, MAX_LANES + 1, SORT_RUN)
        largest = last(tiles, lambda tile: choose(task._replace(settings=settings._replace(tile=tile))))
        if not largest:
            raise TilingError("tile", "none fits; leave it unpinned")
        choose_tile(settings, largest, largest, SORT_RUN, 0)
    layout = choose(task)
    assert layout
    return layout


def _segment_length(layout: Layout, boxes: int) -> int:
    """If there are fewer boxes than cores, lines are cut so that all cores get as many segments."""
    task, cores = layout.task, layout.task.cores
    can_share = task.settings.platform.arch not in hardware.NO_FLAG_PAIRS
    if layout.form.reach == Reach.WHOLE or not 0 < boxes < cores or not can_share:
        return task.length
    shortest = max(task.k * SEGMENT_BYTES_PER_RANK // task.dtype.itemsize, CORE_ELEMENTS // layout.box_inner)
    segments = min(cores // math.gcd(boxes, cores), task.length // shortest)
    return int(ceil_div(task.length, max(segments, 1)))


def _plan(settings: Settings, inputs: Tensors) -> Plan:
    ((shape, dtype),), k = inputs, settings.attrs["k"]
    check_dtype("topk", dtype, FLOATS)
    axis = axis_of(settings.attrs["axis"], shape)
    outer, length, inner = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
    if not length:
        raise TilingError("attrs.k", f"axis {axis} of {list(shape)} is empty, so it has no top {k}")
    if not 1 <= k <= length:
        wanted = f"at least 1 and at most {length}, the length of axis {axis} of {list(shape)}"
        raise TilingError("attrs.k", f"must be {wanted}, not {k}")
    if length > MAX_LENGTH:
        reason = f"axis {axis} has {length:,} elements, above the limit of {MAX_LENGTH:,}"
        raise TilingError("shape", f"{reason}: the chip sorts with 32-bit indices")
    if not (filled := bool(outer and inner)):
        outer = inner = 1
    layout = _layout(Task(settings, dtype, outer, length, inner, k))
    values = layout.fields()
    boxes = ceil_div(outer, layout.box_outer) * values["innerBoxNum"] * filled
    segment = _segment_length(layout, boxes)
    segments = ceil_div(length, segment)
    form = layout.form._replace(reach=Reach.SHARED) if segments > 1 else layout.form
    variant, dealt = (
        TopK(form, settings.platform, layout.buffering),
        deal(boxes * segments, layout.task.cores),
    )
    values |= form.shares.fields(dealt) | {"segmentNum": segments, "segmentLength": segment, "boxNum": boxes}
    result = (*shape[:axis], k, *shape[axis + 1 :])
    outputs = TensorSpec(result, dtype), TensorSpec(result, INT64)
    return Plan(settings, inputs, outputs, variant, dealt, fields_of(variant.program.struct, values))


OPERATOR = Operator(
    "topk",
    "The k largest or smallest elements along an axis, and their int64 indices",
    _plan,
    FLOATS,
    attrs=(
        integer_attr("k", "how many elements to keep", None, "K", required=True),
        axis_attr("the axis to choose along", -1, "dim"),
        flag_attr("largest", "with 0, the smallest are kept", 1),
        flag_attr("sorted", "0 allows any order; the results are in order all the same", 1),
    ),
    aliases=("TopKV2",),
)
