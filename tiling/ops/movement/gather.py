"""Plans Gather: row by row from GM, or inside UB where rows are narrow and their source fits."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from tiling.core import limits
from tiling.core.axes import axis_attr, axis_of
from tiling.core.dtypes import INT32, INT64, DType
from tiling.core.errors import TilingError
from tiling.core.frozen import FrozenDict
from tiling.core.integers import ceil_div, round_up
from tiling.core.shapes import TensorSpec
from tiling.kernel import hardware
from tiling.ops.flat import choose_tile, same_bits
from tiling.ops.movement.gather_kernel import AXES, Writer
from tiling.ops.movement.grid import MOVABLE, Axis, GridVariant, balanced, check_movable
from tiling.ops.movement.tables import TILE_UNIT
from tiling.ops.operator import Operator, Tensors
from tiling.ops.sizing import cores_for, last, most_gathered, most_rows
from tiling.plans import Plan, Settings, Verdict

INDEX_DTYPES = (INT32, INT64)
BURST_BYTES = 256  # a shorter burst is taken to cost as much as this one
SOURCE_BYTES = 2**20  # offsets this small are exact in float32, also after a division


class Sizes(NamedTuple):
    outer: int
    axis: int
    indices: int
    inner: int


class Gathering(GridVariant):
    axes = AXES

    def __init__(self, settings: Settings, dtype: DType, index_dtype: DType, in_ub: bool) -> None:
        writer = Writer(dtype, index_dtype, settings.platform, settings.buffering or 2)
        number = 10 * (1 + in_ub) + INDEX_DTYPES.index(index_dtype)
        super().__init__(settings, dtype, number, writer.in_ub() if in_ub else writer.by_rows())
        self.block = settings.platform.block_bytes // dtype.itemsize
        self._allocate = hardware.allocator(self.program)

    def taken(self, fields: dict[str, int]) -> int:
        """The bytes of UB that the program's buffers take."""
        block = self.settings.platform.block_bytes
        return sum(buffer.count * size for buffer, size in self._allocate(fields, block))

    def most(self, limit: int, fields: Callable[[int], dict[str, int]]) -> int:
        """The largest number up to `limit` whose fields fit UB, or 0."""
        room = self.settings.platform.ub_bytes
        return last(range(1, limit + 1), lambda number: self.taken(fields(number)) <= room)

    @cached_property
    def row_tile(self) -> int:
        def fields(blocks: int) -> dict[str, int]:
            return {"tileDataNum": blocks * self.block, "boxIndexNum": min(blocks, hardware.MAX_ROWS)}

        largest = self.most(limits.COPY_BYTES // self.settings.platform.block_bytes, fields) * self.block
        return choose_tile(self.settings, largest, largest, self.block, self.taken(fields(1)))

    def sample(self, plan: Plan, draw: Callable[[TensorSpec], Any]) -> list[Any]:
        import numpy as np

        x, indices = map(draw, plan.inputs)
        # The drawn integers are few, so they only seed indices that span the axis.
        rng, size = np.random.default_rng(np.abs(indices.flat[:8])), max(plan.values["axisNum"], 1)
        return [x, rng.integers(-size, size, indices.shape, indices.dtype)]

    def verdicts(self, plan: Plan, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Verdict]:
        import numpy as np

        (x, indices), axis = inputs, plan.attrs["axis"] % len(plan.inputs[0].shape)
        if not outputs[0].size:
            return same_bits(outputs[0], outputs[0])
        # An index out of range has a finding of its own.
        valid = np.clip(indices.astype(np.int64), -x.shape[axis], x.shape[axis] - 1)
        return same_bits(np.take(x, valid, axis), outputs[0])


_variant = lru_cache(maxsize=256)(Gathering)


def _row_axes(variant: Gathering, sizes: Sizes, cores: int) -> list[Axis]:
    """A box takes a load for each index and a store for each outer, so it has about as many of both."""
    outer, axis, indices, inner = sizes
    platform, block, row_bytes = variant.settings.platform, variant.block, inner * variant.dtype.itemsize
    share = ceil_div(outer * indices * inner, cores)
    pitch = min(round_up(min(inner, share), block), variant.row_tile)
    rows = min(variant.row_tile // pitch, most_rows(platform, row_bytes), max(share // inner, 1))
    outers = min(outer, max(math.isqrt(rows), rows // indices), most_rows(platform, axis * row_bytes))
    return balanced([Axis(outer, outers), Axis(indices, rows // outers), Axis(inner, pitch, block)], cores)


def _ub_fields(settings: Settings, sizes: Sizes, outers: int, count: int) -> dict[str, int]:
    tile = settings.tile or round_up(outers * count * sizes.inner, TILE_UNIT)
    return {"tileDataNum": tile, "boxIndexNum": count, "sourceDataNum": outers * sizes.axis * sizes.inner}


def _ub_axes(variant: Gathering, sizes: Sizes, cores: int) -> list[Axis] | None:
    """Several outers with all the indices, or one outer with some: either way one burst of y."""
    outer, axis, indices, inner = sizes
    settings, largest = variant.settings, most_gathered(variant.dtype.itemsize) // TILE_UNIT * TILE_UNIT
    reach = min(SOURCE_BYTES, hardware.gather_reach(settings.platform.arch, variant.dtype.itemsize))
    tile, sources = settings.tile or largest, reach // (axis * inner * variant.dtype.itemsize)
    if tile > largest or tile % TILE_UNIT or not sources:
        return None
    rows = min(tile // inner, ceil_div(outer * indices, cores))
    count = variant.most(min(rows, indices), lambda count: _ub_fields(settings, sizes, 1, count))
    if not count:
        return None
    if count < indices:
        cut = balanced([Axis(outer, 1), Axis(indices, count)], cores)
    else:
        outers = variant.most(min(rows // count, sources), lambda n: _ub_fields(settings, sizes, n, count))
        cut = [*balanced([Axis(outer, outers)], cores), Axis(indices, count)]
    return [*cut, Axis(inner, inner)]


def _source_bytes(x: TensorSpec, sizes: Sizes, index_boxes: int, cores: int) -> int:
    """What the variant inside UB loads: x again for each box of indices, unless a core can keep it."""
    return x.nbytes * (min(index_boxes, cores) if sizes.outer == 1 else index_boxes)


def _gather(settings: Settings, inputs: Tensors) -> Plan:
    x, indices = inputs
    check_movable("gather", x.dtype, "inputs[0]")
    if indices.dtype not in INDEX_DTYPES:
        raise TilingError("inputs[1]", f"the indices must be int32 or int64, not {indices.dtype}")
    axis = axis_of(settings.attrs["axis"], x.shape)
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    y = TensorSpec((*before, *indices.shape, *after), x.dtype)
    if len(y.shape) > limits.RANK or y.elements > limits.ELEMENTS:
        raise TilingError("inputs", f"the output, {y}, is above the limit of rank 32 or of 2^48 elements")
    if y.elements and not length:
        raise TilingError(
            "inputs", f"axis {axis} of {x} is empty, so each index of {indices} is out of range"
        )

    sizes = Sizes(math.prod(before), length, indices.elements, math.prod(after))
    by_rows = sizes.outer * sizes.indices * max(sizes.inner * x.dtype.itemsize, BURST_BYTES)
    cores = cores_for(settings, min(by_rows, x.nbytes + y.nbytes))
    bare = settings._replace(attrs=FrozenDict(), cores=None)
    variant = _variant(bare, x.dtype, indices.dtype, False)
    if y.elements and settings.platform.arch not in hardware.NO_FLAG_PAIRS:
        inside = _variant(bare, x.dtype, indices.dtype, True)
        axes = _ub_axes(inside, sizes, cores)
        if axes and _source_bytes(x, sizes, axes[1].boxes, cores) < by_rows:
            values = _ub_fields(settings, sizes, axes[0].extent, axes[1].extent)
            return inside.plan(settings, inputs, (y,), axes, cores, axisNum=length, **values)
    axes = _row_axes(variant, sizes, cores) if y.elements else [Axis(0, 1)] * 3
    return variant.plan(settings, inputs, (y,), axes, cores, axisNum=length, tileDataNum=variant.row_tile)


def _with_indices(x: TensorSpec, attrs: FrozenDict) -> Tensors:
    """One int64 index for each place along the axis."""
    return x, TensorSpec((x.shape[axis_of(attrs["axis"], x.shape)],), INT64)


OPERATOR = Operator(
    "gather",
    "Picks slices along an axis by a tensor of indices",
    _gather,
    MOVABLE,
    inputs=(2, 2),
    attrs=(axis_attr("the axis that the indices count along", 0),),
    aliases=("GatherV2", "GatherV2D"),
    shorthand=_with_indices,
)
