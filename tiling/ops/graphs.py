"""Plans an operator that is a graph: its kernels, one for each method, and the host function that chooses."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, reduce

from platform_profiles import Platform
from tiling.core.errors import TilingError, Unsupported
from tiling.core.integers import Number, round_up
from tiling.graph.sizes import product
from tiling.kernel import hardware
from tiling.kernel.instructions import BLOCK_BYTES
from tiling.lower.kernel import Lowered, Request, lower
from tiling.ops.flat import split_fields
from tiling.ops.graph_variants import Alike, Computation, Describe, Flat, Tiled
from tiling.ops.operator import Tensors
from tiling.ops.refusals import check_chip
from tiling.ops.traced import CORES, UB_BYTES, Candidate, Host, too_small, traced
from tiling.plans import Plan, Settings
from tiling.schedule import tiles
from tiling.schedule.cycles import cycles
from tiling.schedule.fit import Fit
from tiling.schedule.grid import CORE_BYTES, cores_for, deal
from tiling.schedule.loops import COLUMN, PLANE, ROW, Loops, Method, emptied, loads, loops_of
from tiling.schedule.tiles import TILE_FIELDS


def planner(describe: Describe) -> Callable[[Settings, Tensors], Plan]:
    return traced(partial(_write_host, describe))


def _write_host(describe: Describe, host: Host) -> None:
    settings, computation = host.settings, Computation(describe, host.settings, host.dtypes, host.sizes)
    platform, nodes = settings.platform, computation.nodes
    host.outputs = [(shape, node.dtype) for node, shape in computation.outputs]
    host.input_names, host.attributes = computation.graph.input_names, computation.graph.params
    loops = loops_of(nodes, host.sizes, any_order=platform.has_datacopypad)
    name, dtypes = settings.op.title().replace("_", ""), [node.dtype for node in nodes]
    request = Request(name, platform, host.sizes, host.dtypes, dtypes, computation.graph.params)
    try:
        host.candidates = _candidates(host, computation, request, loops)
    except TilingError:
        # With nothing to write, the way in which the inputs would be read is no reason to refuse.
        if loops.reduced or not all(host.sizes.holds(product(shape) < 1) for shape, _ in host.outputs):
            raise
        host.candidates = _candidates(host, computation, request, emptied(loops))


def _candidates(host: Host, computation: Computation, request: Request, loops: Loops) -> list[Candidate]:
    settings, platform = host.settings, request.platform
    if loops.is_flat:
        return [_flat(host, computation, request, loops)]
    pieces = sum(len(sweep.stores) for sweep in loops.sweeps)
    if not platform.has_datacopypad and (loops.reduced or pieces > len(request.outputs)):
        raise Unsupported("platform", f"{platform.name} has no DataCopyPad, which {settings.op} needs")
    # Where the chip lacks an instruction, or UB the room, a plainer kernel may still do.
    for frugal, pinned in (
        (False, settings.buffering),
        (True, settings.buffering),
        (True, settings.buffering or 1),
    ):
        with suppress(*[] if frugal else [Unsupported]):
            tiled = partial(_tiled, host, computation, request._replace(frugal=frugal), loops)
            found = [tiled(method, buffering) for method, buffering in _methods(platform, loops, pinned)]
            if any(host.sizes.value(each.fits) for each in found):
                return found
    raise too_small(settings)


def _methods(platform: Platform, loops: Loops, pinned: int | None) -> Iterator[tuple[Method, int]]:
    """The candidates, each with its buffering."""
    buffering = pinned or 2
    if not loops.reduced:
        yield Method.TILES, buffering
        return
    if loops.fits_a_tile:
        yield from ((Method.ROW_IN_UB, each) for each in ([buffering] if pinned else (2, 1)))
    yield Method.STREAMED, buffering
    if len(loops.nests) == 1 and platform.arch in hardware.SPLIT_CORES:
        yield Method.ACROSS_CORES, buffering


def _lowered(host: Host, request: Request, loops: Loops, method: Method, buffering: int) -> Lowered:
    lowered, what = lower(request, loops, method, buffering), host.settings.op
    if any(store.formula.args for sweep in loops.sweeps for store in sweep.stores):
        what += f" of {', '.join(dict.fromkeys(host.dtypes))}"
    check_chip(lowered.program, request.platform, what, padded=False)
    if (count := sum(buffer.count for buffer in lowered.program.buffers)) > hardware.MAX_BUFFERS:
        reason = f"{count} buffers, where a kernel has {hardware.MAX_BUFFERS}; split it in two"
        raise Unsupported("attrs.expr", f"keeps too many values alive: {reason}")
    return lowered


def _flat(host: Host, computation: Computation, request: Request, loops: Loops) -> Candidate:
    buffering = host.settings.buffering or 2
    lowered = _lowered(host, request, loops, Method.FLAT, buffering)
    kind = Alike if computation.graph.pointwise else Flat
    variant = kind(host.settings, computation, loops, lowered, Method.FLAT, buffering)
    elements = host.math.named("elements", product(loops.sweeps[0].sizes))
    tile = variant.tile_for(host.math, UB_BYTES)
    split = variant.split(host.math, elements, CORES, tile)
    fits = (
        variant.fit.holds(host.math, UB_BYTES, {"tileDataNum": tile}) if isinstance(tile, int) else tile > 0
    )
    return Candidate(variant, split, {**split_fields(split), **lowered.fields.values}, fits)


def _cores(host: Host, loops: Loops, request: Request) -> Number:
    m = host.math
    sizes = [
        request.inputs[view.tensor].itemsize
        for view in loads(loops.sweeps[0].formulas)
        if view.strides[-1].step
    ]
    narrowest = (
        min(sizes + [dtype.itemsize for dtype in request.outputs if not loops.reduced] or [4]) // loops.words
    )
    cores = cores_for(
        m, m.named("elements", tiles.elements(m, loops)), CORE_BYTES // max(narrowest, 1), CORES
    )
    if request.platform.has_datacopypad or ROW not in loops.roles:
        return cores
    # A row that ends inside a block is stored with the start of the next, which only one core can mend.
    block = BLOCK_BYTES * loops.words // min(dtype.itemsize for dtype in request.outputs)
    excess = sum(loops.size(nest.sizes, COLUMN) % block for nest in loops.nests)
    return m.select(excess > 0, 1, cores)


def _tiled(
    host: Host, computation: Computation, request: Request, loops: Loops, method: Method, buffering: int
) -> Candidate:
    m, lowered = host.math, _lowered(host, request, loops, method, buffering)
    fields, units = lowered.fields, lowered.limits.units
    fit, cores = Fit(lowered.program, request.platform, units), _cores(host, loops, request)
    tile = tiles.Cutter(m, loops, method, lowered.limits, fit, UB_BYTES, host.settings.tile).cut(cores)
    for role, extent in zip((PLANE, ROW, COLUMN), tile, strict=False):
        fields.values[TILE_FIELDS[role]] = m.named(f"tile{role.title()}s", extent)
    fields.values["partNum"] = m.named("parts", tile.parts)
    fields.values["tileDataNum"] = (
        tile.planes * tile.rows * round_up(tile.columns, lowered.limits.column_unit)
    )

    counts = [m.named("tiles", grid.tiles(fields.on_host)) for grid in lowered.grids]
    block_dim = m.named("blockDim", m.maximum(m.minimum(cores, reduce(m.maximum, counts)), 1))
    splits = [deal(m, count, block_dim) for count in counts]
    cost = 0
    for grid, split, efforts in zip(lowered.grids, splits, lowered.efforts, strict=True):
        fields.values |= grid.shares(split)
        busiest = split.small.elements + m.minimum(split.big_cores, 1)
        cost = (
            cost + cycles(m, loops, method, buffering, efforts, tile, busiest, block_dim)
            if loops.reduced
            else 0
        )
    variant = Tiled(host.settings, computation, loops, lowered, method, buffering)
    return Candidate(variant, splits[0], fields.values, tile.fits, m.named("cycles", cost))
