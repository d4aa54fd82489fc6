"""The kernel program for a graph's loops, by one method."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from platform_profiles import Platform
from tiling.core.dtypes import UINT32, DType
from tiling.graph.sizes import Sizes
from tiling.kernel import hardware
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Scalar
from tiling.kernel.instructions import BLOCK_BYTES, INSTRUCTIONS, TRANSPOSED_ROWS
from tiling.kernel.lanes import Value
from tiling.kernel.program import Program
from tiling.lower.code import NeedsOnePlane
from tiling.lower.memory import allocate
from tiling.lower.nests import ResidentNest, StreamedNest
from tiling.lower.passes import Context, Pass, in_ub
from tiling.lower.tile import TileShape
from tiling.schedule.cycles import Effort
from tiling.schedule.fields import Fields
from tiling.schedule.grid import Grid
from tiling.schedule.loops import COLUMN, PLANE, ROW, Loops, Method
from tiling.schedule.tiles import Limits
from tiling.structs.user_fields import SPELLING_A


class Request(NamedTuple):
    """All that a kernel depends on, beside its loops and its method."""

    name: str
    platform: Platform
    sizes: Sizes
    inputs: Sequence[DType]
    outputs: Sequence[DType]
    params: Mapping[str, int | float]
    # Tiles of one row that is gathered, where the chip or its UB has no room for the fast forms.
    frugal: bool = False


class Lowered(NamedTuple):
    program: Program
    fields: Fields
    grids: list[Grid]  # one for each nest
    limits: Limits
    efforts: list[list[Effort]]  # for each nest, those of its sweeps
    workspace: Scalar  # in bytes, over the fields


def lower(request: Request, loops: Loops, method: Method, buffering: int) -> Lowered:
    """With several planes to a tile, if the kernel's values allow that."""
    if PLANE in loops.roles and not request.frugal and method in (Method.TILES, Method.ROW_IN_UB):
        with suppress(NeedsOnePlane):
            return _lowered(request, _context(request, loops, method, batches=True), method, buffering)
    return _lowered(request, _context(request, loops, method, batches=False), method, buffering)


def _context(request: Request, loops: Loops, method: Method, batches: bool) -> Context:
    k, flat = Builder(request.platform), method == Method.FLAT
    reach = hardware.copy_limits(request.platform, padded=True).gm_gap_bytes
    limits = Limits(reach, batches=batches, in_order=not request.platform.has_datacopypad and not flat)
    axes = frozenset(loops.roles) & ({PLANE, ROW, COLUMN} if batches else {ROW, COLUMN})
    if request.frugal and loops.reduced != ROW:
        axes, limits.most_rows = axes - {ROW}, 1
    fields = Fields(SPELLING_A.values() if flat else (*Grid(()).share_fields, "tileDataNum"))

    def word(dtype: DType) -> DType:
        return UINT32 if loops.words > 1 and dtype.itemsize > 4 else in_ub(dtype)

    names = ["y"] if len(request.outputs) == 1 else [f"y{i}" for i in range(len(request.outputs))]
    inputs = [k.tensor(f"x{i}", "input", word(dtype)) for i, dtype in enumerate(request.inputs)]
    outputs = [
        k.tensor(name, "output", word(dtype)) for name, dtype in zip(names, request.outputs, strict=True)
    ]
    tile = TileShape(axes, limits, flat)
    return Context(k, loops, request.sizes, tile, fields, inputs, outputs, not request.frugal, method.streams)


def _lowered(request: Request, context: Context, method: Method, buffering: int) -> Lowered:
    loops, fields, tile = context.loops, context.fields, context.tile
    for role in () if tile.flat else (PLANE, ROW, COLUMN):
        context.axis(loops.sweeps[0].sizes, role)  # so that these fields come first in the struct
    writer = StreamedNest if method.streams else ResidentNest
    nests = [writer(context, nest, method, number) for number, nest in enumerate(loops.nests)]
    passes = [each for nest in nests for each in nest.passes]
    _align(tile, passes, request.frugal)
    memory = allocate(context, passes, buffering)
    for nest in nests:
        nest.write(memory)

    for name, value in request.params.items():
        fields.param(name, value)
    plain = tile.flat and not request.params
    struct = fields.struct("SplitTilingData" if plain else f"{request.name}TilingData")
    return Lowered(
        context.k.program(request.name, struct),
        fields,
        [nest.grid for nest in nests if nest.grid],
        tile.limits,
        [nest.efforts for nest in nests],
        sum(nest.workspace for nest in nests),
    )


def _align(tile: TileShape, passes: Sequence[Pass], frugal: bool) -> None:
    """Rows start on a block in the narrowest value, and whatever is compared fills whole repeats."""
    limits, steps = tile.limits, [step for each in passes for step in each.code.steps]
    values = [step.result for step in steps if COLUMN in step.result.layout.axes and not step.result.is_mask]
    in_block = 8 * BLOCK_BYTES // min(value.width for value in values)
    limits.column_unit = max(in_block, TRANSPOSED_ROWS if limits.row_unit > 1 else 1)
    if frugal and ROW not in tile.axes and not limits.in_order:
        limits.column_unit = 1
    tile.compared = {
        (step.result.layout.axes, step.args[0].width)
        for step in steps
        if step.name in INSTRUCTIONS and INSTRUCTIONS[step.name].result == "bits"
        if isinstance(step.args[0], Value)
    }
