"""The kernel program for a graph's loops, by one method."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce
from typing import NamedTuple

from platform_profiles import Platform
from tiling.core.dtypes import UINT32, DType
from tiling.core.integers import ceil_div, round_up
from tiling.graph.sizes import Dims, Sizes
from tiling.kernel import hardware
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Scalar, differ, equal, maximum, minimum, var
from tiling.kernel.instructions import INSTRUCTIONS
from tiling.kernel.lanes import Layout, Temporaries
from tiling.kernel.program import Program, Ref
from tiling.lower import walker
from tiling.lower.code import NeedsOnePlane, neutral
from tiling.lower.passes import Context, Kept, Memory, Pass, accumulated, in_ub, join_of
from tiling.lower.queues import Queues
from tiling.lower.repeats import TRANSPOSED_SIDE
from tiling.lower.tile import BLOCK_BYTES, TileShape
from tiling.lower.transfers import Access
from tiling.schedule.cycles import Effort
from tiling.schedule.fields import Fields
from tiling.schedule.grid import Axis, Grid
from tiling.schedule.loops import COLUMN, LAYER, PLANE, ROW, Loops, Method, Nest, Sweep
from tiling.schedule.pieces import Formula, Stride
from tiling.schedule.tiles import TILE_FIELDS, Limits
from tiling.structs.user_fields import SPELLING_A

PART = "part"
# A sum is carried over after this many passes, so that its error does not grow with their number.
BATCH_PASSES = 64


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


class _Run(NamedTuple):
    """A pass, with the way that it goes along the reduced axes, if any."""

    each: Pass
    layers: Scalar = 1
    length: Scalar | None = None
    parted: bool = False  # whether cores share that way
    kept: Kept | None = None


def lower(request: Request, loops: Loops, method: Method, buffering: int) -> Lowered:
    if PLANE in loops.roles and not request.frugal and method in (Method.TILES, Method.ROW_IN_UB):
        try:
            return _Writer(request, loops, method, buffering, batches=True).lowered()
        except NeedsOnePlane:
            pass
    return _Writer(request, loops, method, buffering, batches=False).lowered()


class _Writer:
    def __init__(self, request: Request, loops: Loops, method: Method, buffering: int, batches: bool) -> None:
        self.request, self.loops, self.method, self.buffering = request, loops, method, buffering
        self.k = k = Builder(request.platform)
        flat, padded = method == Method.FLAT, request.platform.has_datacopypad
        reach = hardware.copy_limits(request.platform, padded=True).gm_gap_bytes
        limits = Limits(reach, batches=batches, in_order=not padded and not flat)
        axes = frozenset(loops.roles) & {ROW, COLUMN, *[PLANE] * batches}
        if request.frugal and loops.reduced != ROW:
            axes, limits.most_rows = axes - {ROW}, 1
        self.tile = TileShape(axes, limits, flat)
        self.fields = Fields(SPELLING_A.values() if flat else (*Grid(()).share_fields, "tileDataNum"))

        def word(dtype: DType) -> DType:
            return UINT32 if loops.words > 1 and dtype.itemsize > 4 else in_ub(dtype)

        numbered = len(request.outputs) > 1
        inputs = [k.tensor(f"x{i}", "input", word(dtype)) for i, dtype in enumerate(request.inputs)]
        outputs = [
            k.tensor(f"y{i if numbered else ''}", "output", word(t)) for i, t in enumerate(request.outputs)
        ]
        self.context = Context(
            k, loops, request.sizes, self.tile, self.fields, inputs, outputs, not request.frugal
        )
        self.passes: list[Pass] = []
        self.kept: list[tuple[Pass, Kept]] = []
        self.efforts: list[list[Effort]] = []
        self.grids: list[Grid] = []
        self.workspace: Scalar = 0

    def lowered(self) -> Lowered:
        if not self.tile.flat:
            for role in (PLANE, ROW, COLUMN):
                self._axis(self.loops.sweeps[0].sizes, role)
        streams = self.method in (Method.STREAMED, Method.ACROSS_CORES)
        writers = [self._streamed(nest) if streams else self._resident(nest) for nest in self.loops.nests]
        # Each nest has built its passes, and goes on to write them once the buffers are known.
        for writer in writers:
            next(writer)
        self.memory = self._memory()
        for writer in writers:
            next(writer, None)
        for name, value in self.request.params.items():
            self.fields.param(name, value)
        plain = self.tile.flat and not self.request.params
        struct = self.fields.struct("SplitTilingData" if plain else f"{self.request.name}TilingData")
        program = self.k.program(self.request.name, struct)
        return Lowered(program, self.fields, self.grids, self.tile.limits, self.efforts, self.workspace)

    def _axis(self, sizes: Dims, role: str) -> Axis:
        size = self.fields.holding(f"{role}Num", self.loops.size(sizes, role))
        return Axis(role, size, self.fields.later(TILE_FIELDS[role]) if role in self.tile.axes else 1)

    def _pass(self, sizes: Dims, totals: Sequence[Formula] = ()) -> Pass:
        for role in self.loops.roles if not self.tile.flat else ():
            self._axis(sizes, role)
        self.passes.append(Pass(self.context, sizes, totals))
        return self.passes[-1]

    def _keep(self, each: Pass, roles: Sequence[str]) -> Kept:
        self.kept.append((each, each.keep(frozenset(roles))))
        return self.kept[-1][1]

    def _memory(self) -> Memory:
        k, tile, limits = self.k, self.tile, self.tile.limits
        steps = [step for each in self.passes for step in each.code.steps]
        widths = [s.result.width for s in steps if COLUMN in s.result.layout.axes and not s.result.is_mask]
        limits.column_unit = max(
            8 * BLOCK_BYTES // min(widths), TRANSPOSED_SIDE if limits.row_unit > 1 else 1
        )
        if self.request.frugal and ROW not in tile.axes and not limits.in_order:
            limits.column_unit = 1
        compares = (s for s in steps if s.name in INSTRUCTIONS and INSTRUCTIONS[s.name].result == "bits")
        tile.compared = {(step.result.layout.axes, step.args[0].width) for step in compares}  # type: ignore[union-attr]

        inward = [each.needs(each.regular_loads) for each in self.passes]
        outward = [each.needs(each.stores) for each in self.passes]
        occasional = [need for each, kept in self.kept for need in each.needs(kept.loads)]
        bound = None
        if all(each.only_copies for each in self.passes):
            size = reduce(maximum, dict.fromkeys(need.size for needs in outward for need in needs))
            bound, inward, outward = k.queue("ioQueue", "BIND", self.buffering, size), [], []
        queues = (
            Queues(k, "VECIN", self.buffering, inward, occasional),
            Queues(k, "VECOUT", self.buffering, outward),
        )

        temporaries, totals, running = Temporaries(k), {}, {}
        size = tile.size(self._total_layout, 32)
        for reduction in dict.fromkeys(reduction for each in self.passes for _, reduction in each.updates):
            dtype = accumulated(reduction.dtype)
            totals[reduction] = running[reduction] = temporaries.new(
                reduction.op.removeprefix("reduce_"), size, dtype
            )
            if reduction.op == "reduce_sum" and dtype.is_float:
                running[reduction] = temporaries.new("batchSum", size, dtype)
        return Memory(*queues, bound, temporaries, totals, running)

    @property
    def _total_layout(self) -> Layout:
        return Layout(self.tile.axes - {self.loops.reduced})

    def _grid(self, nest: Nest, slowest: Sequence[str] = ()) -> Grid:
        roles = sorted(self.loops.kept, key=lambda role: role not in slowest)
        axes = [self._axis(nest.sizes, role) for role in roles]
        if self.method == Method.ACROSS_CORES:
            axes.append(Axis(PART, self.fields.later("partNum"), 1))
        grid = Grid(tuple(axes), str(len(self.grids) + 1) if self.grids else "")
        for name in grid.share_fields:
            self.fields.later(name)
        self.grids.append(grid)
        return grid

    def _pitch(self) -> None:
        self.k.let("pitch", round_up(var(f"{COLUMN}s"), self.tile.limits.column_unit))

    @contextmanager
    def _walk(self, grid: Grid | None) -> Iterator[None]:
        with walker.passes(self.k) if grid is None else walker.tiles(self.k, grid):
            if grid is not None and COLUMN in self.loops.kept:
                self._pitch()
            yield

    def _write_kept(self, each: Pass, kept: Kept | None) -> None:
        if kept and kept.values:
            # A variable of the scalar unit must outlive the step that reads it from UB.
            with ExitStack() if any(map(each.code.is_scalar, kept.values)) else self.k.stage("Prepare"):
                each.write_kept(kept, self.memory)

    def _resident(self, nest: Nest) -> Iterator[None]:
        """A nest whose tiles are each loaded once. What several tiles share is worked out when it changes."""
        k, loops = self.k, self.loops
        sizes = next((sweep.sizes for sweep in nest.sweeps if sweep.sizes != nest.sizes), nest.sizes)
        each = self._pass(sizes)
        each.add_outputs([store for sweep in nest.sweeps for store in sweep.stores])
        constant, roles = self._keep(each, ()), [COLUMN]
        if PLANE in loops.roles and any(
            ROW in own for own in each.invariants(frozenset((ROW, COLUMN))).values()
        ):
            roles = [ROW, COLUMN]
        shared = self._keep(each, roles) if set(loops.kept) - set(roles) else Kept([], [])
        changing = [role for role in roles if role in loops.kept and shared.values]
        grid = None if self.tile.flat else self._grid(nest, () if self.tile.limits.in_order else changing)
        self.efforts.append([each.effort()])
        if any(load.value.layout.axes & {ROW, COLUMN} == {COLUMN} for load in each.regular_loads):
            self.tile.limits.shares_rows = self.method == Method.TILES and not self.tile.limits.in_order
        yield

        self._write_kept(each, constant)
        if loops.reduced:
            k.let(f"{loops.reduced}Start", 0)
            k.let(f"{loops.reduced}s", self._axis(sizes, loops.reduced).size)
            if loops.reduced == COLUMN:
                self._pitch()
        if not changing:
            self._write_kept(each, shared)
        starts = {k.let(f"kept{role.title()}", -1): var(f"{role}Start") for role in changing}
        with self._walk(grid):
            if changing:
                with k.when(reduce(lambda a, b: a | b, (differ(*pair) for pair in starts.items()))):
                    self._write_kept(each, shared)
                    for kept_start, start in starts.items():
                        k.assign(kept_start, start)
            each.write(self.memory)
        each.release(self.memory)

    def _streamed(self, nest: Nest) -> Iterator[None]:
        """A nest that goes along the reduced axes for each level of reductions, and for the outputs."""
        across, grid = self.method == Method.ACROSS_CORES, self._grid(nest)
        phases: list[list[_Run]] = [[]]
        finished: list[Formula] = []
        for level in dict.fromkeys(sweep.level for sweep in nest.sweeps):
            sweeps = [sweep for sweep in nest.sweeps if sweep.level == level]
            phases[-1] += [self._sweep(nest, sweep, finished) for sweep in sweeps]
            reductions = [reduction for sweep in sweeps for reduction in sweep.reductions]
            if across and reductions:
                publish, merge = self._exchange(nest, reductions)
                phases[-1].append(publish)
                phases.append([merge])
            finished = finished + reductions
        self.efforts.append(
            [
                run.each.effort()
                for phase in phases
                for run in phase
                if run.parted or (run.kept and not across)
            ]
        )
        yield

        for phase in phases:
            if phase is not phases[0]:
                self.k.sync_all()
            with self._walk(grid):
                # What is not shared out is stored once, by the core of the first part.
                lone = [run for run in phase if across and phase is phases[-1] and run.length is None]
                if lone and not any(run.parted for run in phase):
                    lone = phase
                for run in phase:
                    if not any(run is other for other in lone):
                        self._write_run(run)
                if lone:
                    with self.k.when(equal(var(f"{PART}Start"), 0)):
                        for run in lone:
                            self._write_run(run)

    def _sweep(self, nest: Nest, sweep: Sweep, finished: Sequence[Formula]) -> _Run:
        each = self._pass(sweep.sizes, finished)
        values = each.values([reduction.args[0] for reduction in sweep.reductions])
        for reduction, value in zip(sweep.reductions, values, strict=True):
            each.accumulate(reduction, value)
        each.add_outputs(sweep.stores)
        if sweep.sizes == nest.sizes:
            return _Run(each)
        assert self.loops.reduced
        layers, length = (self._axis(sweep.sizes, role).size for role in (LAYER, self.loops.reduced))
        return _Run(
            each, layers, length, self.method == Method.ACROSS_CORES, self._keep(each, self.loops.kept)
        )

    def _exchange(self, nest: Nest, reductions: Sequence[Formula]) -> tuple[_Run, _Run]:
        """Each core stores its part's results. To merge them is one more sweep, along the parts."""
        parts, reduced = self.fields.later("partNum"), self.loops.reduced
        if self.workspace == 0:
            self.shared = self.k.tensor("workspace", "workspace", UINT32)
        publish, merge = self._pass(nest.sizes, reductions), self._pass(nest.sizes)
        for reduction, total in zip(reductions, publish.values(reductions), strict=True):
            strides, unit = dict[str, Stride](), 1
            for role in (COLUMN, ROW, PLANE):
                if role in self.loops.roles:
                    strides[role] = Stride(1, unit)
                    unit = unit * (parts if role == reduced else self._axis(nest.sizes, role).size)  # type: ignore[assignment]
            base = self.shared.view(accumulated(reduction.dtype))[self.workspace // 4]
            self.workspace = self.workspace + 4 * unit
            merge.accumulate(reduction, merge.load(Access(base, strides, {})))
            own = {role: stride for role, stride in strides.items() if role != reduced}
            publish.store(total, Access(base[var(f"{PART}Start") * strides[reduced or COLUMN].unit], own, {}))
        return _Run(publish), _Run(merge, 1, parts)

    def _write_run(self, run: _Run) -> None:
        k, each, memory = self.k, run.each, self.memory
        if run.length is None:
            each.write(memory)
            return
        assert self.loops.reduced
        axis = self._axis(each.sizes, self.loops.reduced)._replace(size=run.length)
        lanes, reductions = self.tile.lanes(self._total_layout), [reduction for _, reduction in each.updates]
        batched = [r for r in reductions if memory.running[r] is not memory.totals[r]]

        def clear(buffers: Mapping[Formula, Ref], chosen: Sequence[Formula]) -> None:
            for reduction in chosen:
                ref = buffers[reduction]
                k.call("Duplicate", ref, neutral(join_of(reduction), ref.dtype), count=lanes)

        self._write_kept(each, run.kept)
        clear(memory.totals, reductions)
        clear(memory.running, batched)
        along = k.let(f"{axis.name}Tiles", ceil_div(axis.size, axis.tile))
        first: Scalar = 0
        count = along * run.layers
        if run.parted:
            share = k.let("partPasses", ceil_div(count, self.fields.later("partNum")))
            first = k.let("firstPass", minimum(var(f"{PART}Start") * share, count))
            count = minimum(share, count - first)
        with k.loop("step", k.let("steps", count)) as step:
            number = first + step
            if run.layers != 1:
                k.let(f"{LAYER}Start", number // along)
            walker.span(k, axis, number if run.layers == 1 else number % along)
            if axis.name == COLUMN:
                self._pitch()
            each.write(memory)
            if batched:
                with k.when(equal((step + 1) % BATCH_PASSES, 0) | equal(step + 1, var("steps"))):
                    for reduction in batched:
                        total = memory.totals[reduction]
                        k.call("Add", total, total, memory.running[reduction], count=lanes)
                    clear(memory.running, batched)
        each.release(memory)
