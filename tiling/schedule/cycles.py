"""A cheap form of the estimate, in whole cycles, by which the host function chooses among its kernels.

The figures are those of the cost model for Atlas A2 at 1,800 MHz, and a test holds the two together.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from tiling.core.integers import Constant, Math, Number, ceil_div
from tiling.graph.sizes import Dims, product
from tiling.schedule.loops import COLUMN, LAYER, ROW, Loops, Method
from tiling.schedule.tiles import Tile

LOAD_WAIT, COPY, BURST = (
    Constant(605, "LOAD_CYCLES"),
    Constant(27, "COPY_CYCLES"),
    Constant(4, "BURST_CYCLES"),
)
INSTRUCTION, CORE_LAUNCH = Constant(20, "INSTRUCTION_CYCLES"), Constant(51, "CORE_LAUNCH_CYCLES")
CORE_BYTES_PER_CYCLE = Constant(162, "CORE_BYTES_PER_CYCLE")
HBM_BYTES_PER_CYCLE = Constant(761, "HBM_BYTES_PER_CYCLE")
REPEAT_LANES = Constant(64, "REPEAT_LANES")
SHARES = Constant(256, "SHARES")  # a share of the traffic is counted in these
L2_SHARES = Constant(SHARES * 128 * 2**20, "L2_BYTES_IN_SHARES")  # of the part that holds tensors


class Effort(NamedTuple):
    """What one pass of a sweep takes. Bytes and vector cycles count only what grows with the whole tile."""

    sizes: Dims
    copies: tuple[int, int]  # loads and stores
    lane_bytes: tuple[int, int]  # the same, for each lane
    repeat_cycles: int  # for each 64 lanes
    instructions: int  # that take one call
    by_rows: int  # instructions that go over the tile row by row


def cycles(
    m: Math,
    loops: Loops,
    method: Method,
    buffering: int,
    efforts: Sequence[Effort],
    tile: Tile,
    dealt: Number,
    block_dim: Number,
) -> Number:
    """`dealt` is the most tiles of the kept axes that a core takes."""
    lines = m.named("lines", tile.planes * tile.rows)
    chunks = ceil_div(tile.columns, REPEAT_LANES)
    lanes, calls = lines * tile.columns, tile.planes * m.minimum(tile.rows, chunks)
    # A short row still takes a whole repeat, and a reduced one some more.
    padding = lines * (chunks * REPEAT_LANES - tile.columns + REPEAT_LANES * (loops.reduced == COLUMN))
    row_by_row = m.named("rowByRow", calls * INSTRUCTION + padding // REPEAT_LANES)
    core = moved = 0
    for effort in efforts:
        columns = loops.size(effort.sizes, COLUMN)
        copy = m.select(tile.columns < columns, lines * BURST, BURST) + COPY
        load, store = (
            m.named("copyCycles", copy * copies + lanes * size // CORE_BYTES_PER_CYCLE)
            for copies, size in zip(effort.copies, effort.lane_bytes, strict=True)
        )
        load = load + LOAD_WAIT
        vector = lanes * effort.repeat_cycles // REPEAT_LANES + effort.instructions * INSTRUCTION
        vector = m.named("vectorCycles", vector + row_by_row * effort.by_rows)
        passes = dealt
        if loops.reduced and method != Method.ROW_IN_UB:
            along = tile.rows if loops.reduced == ROW else tile.columns
            steps = loops.size(effort.sizes, LAYER) * ceil_div(loops.size(effort.sizes, loops.reduced), along)
            passes = m.named("passes", passes * ceil_div(steps, tile.parts))
        total = load + vector + store
        slowest = m.named("slowestPipe", reduce(m.maximum, [load, vector, *[store] * bool(effort.copies[1])]))
        core = core + (passes * total if buffering == 1 else passes * slowest + (total - slowest))
        moved = moved + product(effort.sizes) * sum(effort.lane_bytes)
    launches = 1
    if method == Method.ACROSS_CORES:
        launches += max(sweep.level for sweep in loops.sweeps)
        core = core + (launches - 1) * 2 * LOAD_WAIT
    core = m.named("coreCycles", core)
    # The first reading comes from HBM. Of the rest, only the share that does not fit L2 goes there.
    fresh = m.named("freshBytes", sum(product(first.sizes) * first.lane_bytes[0] for first in efforts[:1]))
    stored = sum(product(effort.sizes) * effort.lane_bytes[1] for effort in efforts)
    spilled = m.named("spilledShare", m.maximum(SHARES - L2_SHARES // (fresh + stored + 1), 0))
    memory = m.named("memoryCycles", (fresh + (moved - fresh) // SHARES * spilled) // HBM_BYTES_PER_CYCLE)
    return m.maximum(core, memory) + m.minimum(core, memory) // 5 + block_dim * (CORE_LAUNCH * launches)
