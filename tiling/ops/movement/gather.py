"""Plans Gather and GatherND: row by row from GM, or inside UB where rows are narrow and their source fits."""

from typing import NamedTuple

from tiling.core import limits
from tiling.core.axes import axis_attr, axis_of, integer_attr
from tiling.core.dtypes import INT32, INT64
from tiling.core.errors import TilingError
from tiling.core.frozen import FrozenDict
from tiling.core.integers import Math, Number, ceil_div, round_up
from tiling.core.shapes import TensorSpec
from tiling.graph.sizes import Dims, Size, product
from tiling.kernel import hardware
from tiling.kernel.expr import equal
from tiling.ops.movement.gather_kernel import Gathering
from tiling.ops.movement.tables import PIECES, TILE_UNIT, most_gathered
from tiling.ops.operator import Operator, Tensors
from tiling.ops.refusals import MOVABLE, check_movable
from tiling.ops.steps import most_rows, root
from tiling.ops.traced import CORES, UB_BYTES, Candidate, Host, traced
from tiling.schedule.grid import CORE_BYTES, Cut, balanced, cores_for, evened, nearest_tile

INDEX_DTYPES = (INT32, INT64)
BURST_BYTES = 256  # a shorter burst is taken to cost as much as this one
SOURCE_BYTES = 2**20  # offsets this small are exact in float32, also after a division


class Picks(NamedTuple):
    """The output's sizes and the rows of a plane's source, for sizing tiles. None is less than 1."""

    planes: Number
    rows: Number
    columns: Number
    sources: Number
    cores: Number


def _by_rows(m: Math, variant: Gathering, picks: Picks, values: dict[str, Number]) -> Candidate:
    """A tile takes a load for each row and a store for each plane, so it has about as many of both."""
    planes, rows, columns, sources, cores = picks
    platform, block, itemsize = variant.settings.platform, variant.block, variant.dtype.itemsize
    blocks = variant.fit.times(m, UB_BYTES, {"tileDataNum": block, "tileRowNum": 1}, {})
    largest = m.minimum(blocks, limits.COPY_BYTES // platform.block_bytes) * block
    tile = nearest_tile(m, variant.settings.tile, largest, block)
    share = m.named("share", ceil_div(planes * rows * columns, cores))
    pitch = m.named("mostColumns", m.minimum(round_up(m.minimum(columns, share), block), tile))
    lines = m.minimum(tile // pitch, m.maximum(share // columns, 1))
    lines = m.named("lines", m.minimum(lines, most_rows(m, platform, columns * itemsize)))
    deep = m.minimum(m.minimum(planes, most_rows(m, platform, sources * columns * itemsize)), lines)
    deep = (
        1 if planes == 1 else m.named("mostPlanes", m.minimum(deep, m.maximum(root(m, lines), lines // rows)))
    )
    cut = balanced(m, [Cut(planes, deep), Cut(rows, lines // deep), Cut(columns, pitch, block)], cores)
    values = values | dict(zip(("tilePlaneNum", "tileRowNum", "tileColumnNum"), cut, strict=True))
    fits = variant.fit.holds(m, UB_BYTES, {"tileDataNum": 1, "tileRowNum": 1})
    return variant.candidate(m, cores, fits, tileDataNum=tile, **values)


def _in_ub(
    m: Math, variant: Gathering, picks: Picks, values: dict[str, Number], row_loads: Number
) -> Candidate:
    """Several planes with all the rows, or one plane with some: either way one burst of y.

    It is taken if it loads less than `row_loads`, the bytes that the other kernel is taken to cost.
    """
    planes, rows, columns, sources, cores = picks
    settings, itemsize, fit = variant.settings, variant.dtype.itemsize, variant.fit
    reach = min(SOURCE_BYTES, hardware.gather_reach(settings.platform.arch, itemsize)) // itemsize
    source = m.named("source", m.minimum(sources * columns, reach + 1))
    lanes = nearest_tile(m, settings.tile, most_gathered(variant.dtype), TILE_UNIT)
    width = m.named("width", m.minimum(columns, lanes + 1))
    lines = m.named("ubLines", m.minimum(lanes // width, ceil_div(planes * rows, cores)))
    room = fit.times(m, UB_BYTES, {"tileDataNum": width, "tileRowNum": 1}, {"sourceDataNum": source})
    most = m.named("mostRows", m.maximum(m.minimum(m.minimum(lines, rows), room), 1))
    room = fit.times(
        m, UB_BYTES, {"tileDataNum": most * width, "sourceDataNum": source}, {"tileRowNum": most}
    )
    deep = m.named("mostPlanes", m.maximum(m.minimum(m.minimum(lines // most, reach // source), room), 1))
    some_planes, some_rows = balanced(m, [Cut(planes, 1), Cut(rows, most)], cores)
    deep = m.named("tilePlanes", m.select(most < rows, some_planes, evened(m, planes, deep, 1, 1, cores)))
    tall = m.named("tileRows", m.select(most < rows, some_rows, rows))
    sized = {
        "tileDataNum": round_up(deep * tall * width, TILE_UNIT),
        "tileRowNum": tall,
        "sourceDataNum": deep * source,
    }
    # The source is loaded again for each tile of rows, unless a core can keep it.
    loads = m.select(planes > 1, ceil_div(rows, tall), m.minimum(ceil_div(rows, tall), cores))
    fits = (source <= reach) & (lines > 0) & fit.holds(m, UB_BYTES, sized)
    fits &= (values["rowNum"] > 0) & (loads <= (row_loads // planes - 1) // (source * itemsize))
    # A longer buffer than the tile needs lets the table be worked out in fewer pieces.
    wished = lanes if settings.tile else m.minimum(lanes, PIECES * sized["tileDataNum"])
    sized["tileDataNum"] = m.minimum(fit.largest(m, UB_BYTES, "tileDataNum", sized), wished)
    return variant.candidate(m, cores, fits, tilePlaneNum=deep, tileColumnNum=columns, **sized, **values)


def _write_host(
    host: Host, shape: Dims, outer: Dims, lengths: Dims, inner: Dims, rows: Size, batches: Size
) -> None:
    """Either `outer` gives the planes, or the rows fall into `batches` with a source each."""
    m, sizes, (dtype, index_dtype) = host.math, host.sizes, host.dtypes
    check_movable(host.settings.op, dtype, "inputs[0]")
    if index_dtype not in INDEX_DTYPES:
        raise TilingError("inputs[1]", f"the indices must be int32 or int64, not {index_dtype}")
    each = m.named("elementsOfRow", product(outer) * product(inner))
    if len(shape) > limits.RANK or not sizes.holds(
        (each < 1) | (rows <= limits.ELEMENTS // m.maximum(each, 1))
    ):
        y = TensorSpec(tuple(sizes.shape(shape)), dtype)
        raise TilingError("inputs", f"the output, {y}, is above the limit of rank 32 or of 2^48 elements")
    filled = m.named("filled", each * rows > 0)
    if not sizes.holds((each * rows < 1) | (product(lengths) > 0)):
        x, indices = (
            TensorSpec(tuple(sizes.shape(s)), t) for s, t in zip(sizes.inputs, host.dtypes, strict=True)
        )
        raise TilingError(
            "inputs", f"an indexed axis of {x} is empty, so each index of {indices} is out of range"
        )
    host.outputs = [(shape, dtype)]

    figures = {"planes": product(outer), "rows": rows, "columns": product(inner), "sources": product(lengths)}
    planes, height, columns, sources = (m.named(name, m.select(filled, n, 1)) for name, n in figures.items())
    values = {"planeNum": planes, "rowNum": m.select(filled, rows, 0), "columnNum": columns}
    row_loads = m.named("rowLoads", planes * height * m.maximum(columns * dtype.itemsize, BURST_BYTES))
    moved = planes * (batches * sources + height) * columns * dtype.itemsize
    picks = Picks(
        planes, height, columns, sources, cores_for(m, m.minimum(row_loads, moved), CORE_BYTES, CORES)
    )
    batch = {"batchRowNum": m.maximum(height // m.maximum(batches, 1), 1)} if batches != 1 else {}
    host.candidates = [_by_rows(m, Gathering(host, lengths, bool(batch), in_ub=False), picks, values | batch)]
    has_flags = host.settings.platform.arch not in hardware.NO_FLAG_PAIRS
    if len(lengths) == 1 and not batch and has_flags and (host.settings.tile or TILE_UNIT) >= TILE_UNIT:
        inside = Gathering(host, lengths, False, in_ub=True)
        host.candidates.insert(0, _in_ub(m, inside, picks, values, row_loads))


@traced
def _gather(host: Host) -> None:
    x, indices = host.sizes.inputs
    axis = axis_of(host.settings.attrs["axis"], tuple(host.sizes.shape(x)))
    outer, inner = x[:axis], x[axis + 1 :]
    _write_host(host, (*outer, *indices, *inner), outer, x[axis : axis + 1], inner, product(indices), 1)


@traced
def _gather_nd(host: Host) -> None:
    sizes, batch_axes = host.sizes, host.settings.attrs["batch_dims"]
    x, indices = sizes.inputs
    both = f"data {sizes.shape(x)} and indices {sizes.shape(indices)}"
    if not x or not indices:
        raise TilingError("inputs", f"both need an axis at least, unlike {both}")
    if not 0 <= batch_axes < (rank := min(len(x), len(indices))):
        raise TilingError("attrs.batch_dims", f"must be 0 to {rank - 1} for {both}, not {batch_axes}")
    if not all(sizes.holds(equal(*pair)) for pair in zip(x[:batch_axes], indices, strict=False)):
        raise TilingError("inputs", f"with batch_dims {batch_axes}, {both} must agree in as many first axes")
    depth, most = sizes.value(indices[-1]), len(x) - batch_axes
    if not 1 <= depth <= most or not sizes.holds(equal(indices[-1], depth)):
        raise TilingError(
            "inputs[1]", f"its last axis must have 1 to {most} indices for {both}, not {depth:,}"
        )
    lengths, inner = x[batch_axes : batch_axes + depth], x[batch_axes + depth :]
    _write_host(
        host, (*indices[:-1], *inner), (), lengths, inner, product(indices[:-1]), product(x[:batch_axes])
    )


def _with_indices(x: TensorSpec, attrs: FrozenDict) -> Tensors:
    """One int64 index for each place along the axis."""
    return x, TensorSpec((x.shape[axis_of(attrs["axis"], x.shape)],), INT64)


def _with_index_rows(x: TensorSpec, attrs: FrozenDict) -> Tensors:
    """The same along the first axis after the batches."""
    return x, TensorSpec((*x.shape[: max(attrs["batch_dims"], 0) + 1], 1), INT64)


OPERATORS = (
    Operator(
        "gather",
        "Picks slices along an axis by a tensor of indices",
        _gather,
        MOVABLE,
        inputs=(2, 2),
        attrs=(axis_attr("the axis that the indices count along", 0),),
        aliases=("GatherV2", "GatherV2D"),
        shorthand=_with_indices,
    ),
    Operator(
        "gather_nd",
        "Picks slices by tuples of indices into the first axes",
        _gather_nd,
        MOVABLE,
        inputs=(2, 2),
        attrs=(integer_attr("batch_dims", "how many first axes the data and the indices share", 0),),
        shorthand=_with_index_rows,
    ),
)
