"""Plans Concat and Split: by strided copies, or packed through Gather where the parts are narrow."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

from tiling.core import limits
from tiling.core.axes import axis_attr, axis_of, integer_attr, integers_attr
from tiling.core.errors import TilingError, show, whole
from tiling.core.integers import Math, Number, ceil_div, round_up
from tiling.core.shapes import TensorSpec
from tiling.graph.sizes import Dims, Size, product
from tiling.kernel.expr import equal
from tiling.ops.movement.concat_kernel import Parted
from tiling.ops.movement.starts import Starts, equal_starts, folded, listed_starts, running_sums
from tiling.ops.movement.tables import PIECES, TILE_UNIT, most_gathered
from tiling.ops.operator import Operator
from tiling.ops.refusals import MOVABLE, check_movable
from tiling.ops.steps import SHORT_BURST_BYTES, SHORT_COPY_BYTES, most_rows
from tiling.ops.traced import CORES, UB_BYTES, Candidate, Host, traced
from tiling.schedule.grid import CORE_BYTES, Cut, balanced, cores_for, nearest_tile

TILE_ROW_BYTES = 1024  # a strided tile is at least this wide, and as wide as four average parts


class Joined(NamedTuple):
    """The whole tensor, for sizing its tiles. None of these is less than 1."""

    rows: Number
    columns: Number
    parts: Number  # that are not empty
    widest: Number
    cores: Number


def _strided(m: Math, variant: Parted, joined: Joined, values: dict[str, Number]) -> Candidate:
    """Tall tiles, so that a copy is long even where its part is not wide."""
    rows, columns, parts, widest, cores = joined
    block, itemsize, settings = variant.block, variant.dtype.itemsize, variant.settings
    room = variant.fit.largest(m, UB_BYTES, "tileDataNum")
    tile = nearest_tile(
        m, settings.tile, m.minimum(room, limits.COPY_BYTES // itemsize // block * block), block
    )
    share = m.named("share", ceil_div(rows * columns, cores))
    wide = m.maximum(m.maximum(TILE_ROW_BYTES // itemsize, 4 * columns // parts), tile // rows)
    wide = m.named(
        "mostColumns", m.minimum(round_up(m.minimum(m.minimum(wide, columns), share), block), tile)
    )
    tall = m.minimum(tile // round_up(m.minimum(wide, widest), block), m.maximum(share // wide, 1))
    tall = m.named("mostRows", m.minimum(tall, most_rows(m, settings.platform, columns * itemsize)))
    tall, wide = balanced(m, [Cut(rows, tall), Cut(columns, wide, block)], cores)
    return variant.candidate(
        m, cores, room > 0, tileDataNum=tile, tileRowNum=tall, tileColumnNum=wide, **values
    )


def _packed(m: Math, variant: Parted, joined: Joined, values: dict[str, Number]) -> Candidate:
    """Whole rows; or a few parts at a time, where whole rows would leave each part a short copy."""
    rows, columns, parts, widest, cores = joined
    block, itemsize = variant.block, variant.dtype.itemsize
    room = variant.fit.largest(m, UB_BYTES, "tileDataNum")
    tile = nearest_tile(m, variant.settings.tile, m.minimum(room, most_gathered(variant.dtype)), TILE_UNIT)
    # Whole blocks of rows keep each part aligned in UB, and a row is at most one piece of the table.
    unit = max(block, PIECES)
    whole_rows = m.named("wholeRows", tile // columns // unit * unit)
    is_short = (whole_rows < rows) & (2 * whole_rows * columns * itemsize < SHORT_COPY_BYTES * (parts + 1))
    # A tile takes the parts that end in its columns, and the first of them may start earlier.
    few = m.named("fewColumns", m.maximum(SHORT_BURST_BYTES // itemsize, widest))
    taller = m.named("tallerRows", tile // round_up(few + widest - 1, block) // unit * unit)
    in_groups = m.named("inGroups", is_short & (taller > whole_rows))
    wide, most = (
        m.select(in_groups, few, columns),
        m.named("mostRows", m.select(in_groups, taller, whole_rows)),
    )
    tall, _ = balanced(m, [Cut(rows, m.maximum(most, unit), unit), Cut(ceil_div(columns, wide), 1)], cores)
    fits = (rows > 1) & (columns * itemsize < SHORT_BURST_BYTES * parts) & (room > 0) & (most > 0)
    return variant.candidate(
        m, cores, fits, tileDataNum=tile, tileRowNum=round_up(tall, unit), tileColumnNum=wide, **values
    )


def _write_host(host: Host, shape: Dims, axis: int, starts: Starts, filled: Number, longest: Number) -> None:
    """`filled` counts the parts that are not empty."""
    m, outer, inner = host.math, product(shape[:axis]), product(shape[axis + 1 :])
    # A part that stands alone is contiguous in the whole.
    elements, several = m.named("elements", product(shape)), m.named("filledParts", filled) > 1
    rows = m.named("rows", m.select(several & (elements > 0), outer, 1))
    inner = m.named("inner", m.select(elements > 0, m.select(several, inner, outer * inner), 0))
    values = {"rowNum": rows, "columnNum": m.named("columns", shape[axis] * inner), "innerNum": inner}
    cores = cores_for(m, elements, CORE_BYTES // host.dtypes[0].itemsize, CORES)
    columns, parts, widest = (m.maximum(size, 1) for size in (values["columnNum"], filled, longest * inner))
    joined = Joined(rows, columns, parts, m.named("widest", widest), cores)
    host.candidates = [_strided(m, Parted(host, starts, packed=False), joined, values)]
    if outer != 1 and starts.parts > 1:
        host.candidates.insert(0, _packed(m, Parted(host, starts, packed=True), joined, values))


def _write_listed(host: Host, shape: Dims, axis: int, sizes: Sequence[Size], sums: Sequence[Size]) -> None:
    m = host.math
    filled = folded(operator.add, [m.minimum(size, 1) for size in sizes])
    _write_host(host, shape, axis, listed_starts(host, sums), filled, folded(m.maximum, sizes))


def _resized(shape: Dims, axis: int, size: Size) -> Dims:
    return (*shape[:axis], size, *shape[axis + 1 :])


@traced
def _concat(host: Host) -> None:
    sizes, dtype = host.sizes, host.dtypes[0]
    first = sizes.inputs[0]

    def shown(shape: Dims, part: int = 0) -> TensorSpec:
        return TensorSpec(tuple(sizes.shape(shape)), host.dtypes[part])

    check_movable("concat", dtype, "inputs")
    axis = axis_of(host.settings.attrs["axis"], shown(first).shape)
    for i, part in enumerate(sizes.inputs):
        pairs = zip(_resized(part, axis, 1), _resized(first, axis, 1), strict=True)
        if host.dtypes[i] != dtype:
            reason = "all need one dtype"
        elif len(part) != len(first) or not all(sizes.holds(equal(*pair)) for pair in pairs):
            reason = f"the shapes may differ along axis {axis} only"
        else:
            continue
        raise TilingError(f"inputs[{i}]", f"is {shown(part, i)}, and inputs[0] is {shown(first)}; {reason}")
    lengths = [part[axis] for part in sizes.inputs]
    sums = running_sums(host.math, lengths)
    shape = _resized(first, axis, sums[-1])
    others = host.math.maximum(product(_resized(first, axis, 1)), 1)
    if not sizes.holds(sums[-1] <= limits.ELEMENTS // others):
        raise TilingError("inputs", f"they join to {shown(shape)}, above the limit of 2^48 elements")
    host.outputs = [(shape, dtype)]
    _write_listed(host, shape, axis, lengths, sums)


@traced
def _split(host: Host) -> None:
    m, sizes, attrs, (dtype,) = host.math, host.sizes, host.settings.attrs, host.dtypes
    (shape,), given, count = sizes.inputs, attrs["split"], attrs["num_outputs"]
    check_movable("split", dtype, "inputs")
    axis = axis_of(attrs["axis"], tuple(sizes.shape(shape)))
    length, where = shape[axis], f"axis {axis} of {sizes.shape(shape)}"
    if given is not None:
        if count not in (None, len(given)):
            raise TilingError("attrs.num_outputs", f"is {count:,}, but `split` has {len(given):,} sizes")
        if not given or min(given) < 0 or not sizes.holds(equal(length, sum(given))):
            reason = f"must be sizes of 0 or more that add up to {sizes.value(length):,}, for {where}"
            raise TilingError("attrs.split", f"{reason}; {show(list(given))} adds up to {sum(given):,}")
        _write_listed(host, shape, axis, given, running_sums(m, given))
    elif count is None:
        raise TilingError("attrs", "split needs `split`, the size of each part, or `num_outputs`")
    else:
        size = m.named("partLength", ceil_div(length, whole(count, "attrs.num_outputs", 1, limits.TENSORS)))
        if not sizes.holds(size * (count - 1) <= length):
            reason = f"{count - 1:,} parts of {sizes.value(size):,} are already more than"
            reason += f" the {sizes.value(length):,} of {where}"
            raise TilingError("attrs.num_outputs", f"{reason}; give the sizes as `split`")
        given = [size] * (count - 1) + [length - size * (count - 1)]
        filled = count - 1 + m.minimum(given[-1], 1)
        _write_host(host, shape, axis, equal_starts(count, size, length), filled, size)
    host.outputs = [(_resized(shape, axis, size), dtype) for size in given]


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
