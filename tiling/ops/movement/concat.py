"""Plans Concat and Split: by strided copies, or packed through Gather where the parts are narrow."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any

from tiling.core import limits
from tiling.core.axes import axis_attr, axis_of, integer_attr, integers_attr
from tiling.core.dtypes import DType
from tiling.core.errors import TilingError, show, whole
from tiling.core.frozen import FrozenDict
from tiling.core.integers import ceil_div, round_up
from tiling.core.shapes import Shape, TensorSpec
from tiling.flat.partition import owner
from tiling.ops.flat import same_bits
from tiling.ops.movement.concat_kernel import AXES, CAPACITIES, Writer, capacity_for
from tiling.ops.movement.grid import MOVABLE, Axis, GridVariant, balanced, check_movable
from tiling.ops.movement.tables import PIECES, TILE_UNIT
from tiling.ops.operator import Operator, Tensors
from tiling.ops.sizing import SHORT_BURST_BYTES, SHORT_COPY_BYTES, cores_for, most_gathered, most_rows
from tiling.plans import Plan, Settings, Verdict

BOX_ROW_BYTES = 1024  # a strided box is at least this wide, and as wide as four average parts


class Parted(GridVariant):
    axes = AXES

    def __init__(self, settings: Settings, dtype: DType, parts: int, packed: bool) -> None:
        self.joins, self.packed = settings.op == "concat", packed
        writer = Writer(self.joins, dtype, parts, settings.platform, settings.buffering or 2)
        number = 10 * (1 + packed) + CAPACITIES.index(capacity_for(parts))
        super().__init__(settings, dtype, number, writer.packed() if packed else writer.strided())
        self.block = settings.platform.block_bytes // dtype.itemsize

    @cached_property
    def tile(self) -> int:
        if not self.packed:
            return self.tile_within(self.block, limits.COPY_BYTES // self.dtype.itemsize)
        try:
            return self.tile_within(TILE_UNIT, most_gathered(self.dtype.itemsize))
        except TilingError:
            return 0  # the strided variant needs less UB, and has the last word on a pin

    def locate(self, plan: Plan, index: int) -> tuple[int, int, int] | None:
        """For Split, `index` is one of the first output."""
        values, starts = plan.values, plan.values["partStart"]
        row, column = divmod(index, values["columnNum"] if self.joins else starts[1])
        if not self.packed:
            return super().locate(plan, row * values["columnNum"] + column)
        wide, (band, place) = values["boxColumnNum"], divmod(row, values["boxRowNum"])
        group = (starts[bisect_right(starts, column)] - 1) // wide
        left, right = (starts[bisect_right(starts, edge * wide) - 1] for edge in (group, group + 1))
        return *owner(plan.split, group * values["rowBoxNum"] + band), place * (right - left) + column - left

    def verdicts(self, plan: Plan, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Verdict]:
        import numpy as np

        axis = plan.attrs["axis"] % len(plan.inputs[0].shape)
        if self.joins:
            return same_bits(np.concatenate(inputs, axis), outputs[0])
        parts = np.split(inputs[0], np.cumsum([y.shape[axis] for y in outputs])[:-1], axis)
        return [same_bits(part, y)[0] for part, y in zip(parts, outputs, strict=True)]


_variant = lru_cache(maxsize=256)(Parted)


def _packed_axes(variant: Parted, rows: int, widths: list[int], cores: int) -> list[Axis] | None:
    """Whole rows; or a few parts at a time, where whole rows would leave each part a short copy."""
    columns, itemsize = sum(widths), variant.dtype.itemsize
    # Whole blocks of rows keep each part aligned in UB, and a row is at most one piece of the table.
    unit = max(variant.block, PIECES)
    wide, tall = columns, variant.tile // columns // unit * unit
    if tall < rows and 2 * tall * columns * itemsize < SHORT_COPY_BYTES * (len(widths) + 1):
        few = max(SHORT_BURST_BYTES // itemsize, *widths)
        # A box takes the parts that end in its columns, and the first of them may start earlier.
        taller = variant.tile // round_up(few + max(widths) - 1, variant.block) // unit * unit
        if taller > tall:
            wide, tall = few, taller
    if not tall:
        return None
    return balanced([Axis(rows, tall, unit), Axis(columns, wide, unit=wide)], cores)


def _strided_axes(variant: Parted, rows: int, widths: list[int], cores: int) -> list[Axis]:
    """Tall boxes, so that a copy is long even where its part is not wide."""
    tile, block, itemsize, columns = variant.tile, variant.block, variant.dtype.itemsize, sum(widths)
    if not widths:
        return [Axis(rows, 1), Axis(0, 1)]
    share = ceil_div(rows * columns, cores)
    wide = max(BOX_ROW_BYTES // itemsize, 4 * columns // len(widths), tile // rows)
    wide = min(round_up(min(wide, columns, share), block), tile)
    fitting = tile // round_up(min(wide, max(widths)), block)
    tall = min(fitting, most_rows(variant.settings.platform, columns * itemsize), max(share // wide, 1))
    return balanced([Axis(rows, tall), Axis(columns, wide, block)], cores)


def _plan(settings: Settings, inputs: Tensors, outputs: Tensors, joined: TensorSpec, parts: Tensors) -> Plan:
    dtype, axis = joined.dtype, axis_of(settings.attrs["axis"], joined.shape)
    # A part that stands alone is contiguous in the whole.
    rows = math.prod(joined.shape[:axis]) if sum(part.elements > 0 for part in parts) > 1 else 1
    widths = [part.elements // rows for part in parts]
    filled = [width for width in widths if width]
    columns, cores = sum(widths), cores_for(settings, joined.nbytes)
    bare, axes = settings._replace(attrs=FrozenDict(), cores=None), None
    if rows > 1 and columns * dtype.itemsize < SHORT_BURST_BYTES * len(filled):
        variant = _variant(bare, dtype, len(parts), True)
        axes = _packed_axes(variant, rows, filled, cores)
    if axes is None:
        variant = _variant(bare, dtype, len(parts), False)
        axes = _strided_axes(variant, rows, filled, cores)
    starts = [0, *accumulate(widths)] + [columns] * (capacity_for(len(parts)) - len(parts))
    values = {"partNum": len(parts), "searchSteps": (len(parts) - 1).bit_length(), "partStart": starts}
    return variant.plan(settings, inputs, outputs, axes, cores, tileDataNum=variant.tile, **values)


def _resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _concat(settings: Settings, inputs: Tensors) -> Plan:
    first = inputs[0]
    check_movable("concat", first.dtype, "inputs")
    axis = axis_of(settings.attrs["axis"], first.shape)
    for i, part in enumerate(inputs):
        if part.dtype != first.dtype:
            raise TilingError(f"inputs[{i}]", f"is {part}, and inputs[0] is {first}; all need one dtype")
        if (
            len(part.shape) != len(first.shape)
            or _resized(part.shape, axis, first.shape[axis]) != first.shape
        ):
            reason = f"is {part}, and inputs[0] is {first}; the shapes may differ along axis {axis} only"
            raise TilingError(f"inputs[{i}]", reason)
    joined = TensorSpec(_resized(first.shape, axis, sum(part.shape[axis] for part in inputs)), first.dtype)
    if max(joined.elements, joined.shape[axis]) > limits.ELEMENTS:
        raise TilingError("inputs", f"they join to {joined}, above the limit of 2^48 elements")
    return _plan(settings, inputs, (joined,), joined, inputs)


def _sizes(given: tuple[int, ...] | None, count: int | None, axis: int, shape: Shape) -> Sequence[int]:
    length, where = shape[axis], f"axis {axis} of {list(shape)}"
    if given is not None:
        if count not in (None, len(given)):
            raise TilingError("attrs.num_outputs", f"is {count:,}, but `split` has {len(given):,} sizes")
        if not given or min(given) < 0 or sum(given) != length:
            reason = f"must be sizes of 0 or more that add up to {length:,}, for {where}"
            raise TilingError("attrs.split", f"{reason}; {show(list(given))} adds up to {sum(given):,}")
        return given
    if count is None:
        raise TilingError("attrs", "split needs `split`, the size of each part, or `num_outputs`")
    size = ceil_div(length, whole(count, "attrs.num_outputs", 1, limits.TENSORS))
    if (last := length - size * (count - 1)) < 0:
        reason = f"{count - 1:,} parts of {size:,} are already more than the {length:,} of {where}"
        raise TilingError("attrs.num_outputs", f"{reason}; give the sizes as `split`")
    return [size] * (count - 1) + [last]


def _split(settings: Settings, inputs: Tensors) -> Plan:
    (joined,), attrs = inputs, settings.attrs
    check_movable("split", joined.dtype, "inputs")
    axis = axis_of(attrs["axis"], joined.shape)
    sizes = _sizes(attrs["split"], attrs["num_outputs"], axis, joined.shape)
    parts = tuple(TensorSpec(_resized(joined.shape, axis, size), joined.dtype) for size in sizes)
    return _plan(settings, inputs, parts, joined, parts)


OPERATORS = (
    Operator(
        "concat",
        "Joins tensors along an axis",
        _concat,
        MOVABLE,
        inputs=(1, limits.TENSORS),
        attrs=(axis_attr("the axis along which the inputs are joined", None, "concat_dim", "dim"),),
        aliases=("ConcatD", "ConcatV2", "ConcatV2D", "Cat"),
        shorthand=lambda tensor, attrs: (tensor, tensor),
    ),
    Operator(
        "split",
        "Cuts a tensor into parts along an axis",
        _split,
        MOVABLE,
        attrs=(
            axis_attr("the axis along which the input is cut", 0, "split_dim", "dim"),
            integers_attr("split", "the size of each part", "size_splits", most=limits.TENSORS),
            integer_attr(
                "num_outputs", "the number of equal parts; the last may be smaller", None, "num_split"
            ),
        ),
        aliases=("SplitD", "SplitV", "SplitVD"),
    ),
)
