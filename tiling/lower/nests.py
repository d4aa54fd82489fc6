"""The loops around the passes of one nest: each tile loaded once, or once for each sweep.

A nest first builds its passes. It is written once the kernel knows the buffers that all nests need.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce
from itertools import groupby
from operator import or_
from typing import NamedTuple

from tiling.core.dtypes import UINT32
from tiling.core.integers import ceil_div, round_up
from tiling.graph.sizes import Dims
from tiling.kernel.expr import Scalar, differ, equal, minimum, var
from tiling.kernel.program import Ref
from tiling.lower import walker
from tiling.lower.code import neutral
from tiling.lower.passes import Context, Kept, Memory, Pass, accumulated, join_of
from tiling.lower.transfers import Access
from tiling.schedule.cycles import Effort
from tiling.schedule.grid import Axis, Grid
from tiling.schedule.loops import COLUMN, LAYER, PLANE, ROW, Method, Nest, Sweep
from tiling.schedule.pieces import Formula, Stride

PART = "part"
# A sum is carried over after this many passes, so that its error does not grow with their number.
BATCH_PASSES = 64


class NestWriter(ABC):
    efforts: list[Effort]  # of its sweeps
    workspace: Scalar = 0  # in bytes, over the fields

    def __init__(self, context: Context, nest: Nest, method: Method, number: int) -> None:
        self.context, self.nest, self.method, self.number = context, nest, method, number
        self.k, self.loops = context.k, context.loops
        self.passes: list[Pass] = []
        self.grid: Grid | None = None  # a flat split has none
        self._build()

    @abstractmethod
    def _build(self) -> None: ...

    @abstractmethod
    def write(self, memory: Memory) -> None: ...

    def _pass(self, sizes: Dims, totals: Sequence[Formula] = ()) -> Pass:
        for role in () if self.context.tile.flat else self.loops.roles:
            self.context.axis(sizes, role)
        self.passes.append(Pass(self.context, sizes, totals))
        return self.passes[-1]

    def _grid(self, slowest: Sequence[str] = ()) -> Grid:
        fields, roles = self.context.fields, sorted(self.loops.kept, key=lambda role: role not in slowest)
        axes = [self.context.axis(self.nest.sizes, role) for role in roles]
        if self.method == Method.ACROSS_CORES:
            axes.append(Axis(PART, fields.later("partNum"), 1))
        grid = Grid(tuple(axes), str(self.number + 1) if self.number else "")
        for name in grid.share_fields:
            fields.later(name)
        return grid

    def _pitch(self) -> None:
        self.k.let("pitch", round_up(var(f"{COLUMN}s"), self.context.tile.limits.column_unit))

    @contextmanager
    def _walk(self) -> Iterator[None]:
        with walker.passes(self.k) if self.grid is None else walker.tiles(self.k, self.grid):
            if self.grid is not None and COLUMN in self.loops.kept:
                self._pitch()
            yield

    def _write_kept(self, each: Pass, kept: Kept | None, memory: Memory) -> None:
        if kept and kept.values:
            # A variable of the scalar unit must outlive the step that reads it from UB.
            with ExitStack() if any(map(each.code.is_scalar, kept.values)) else self.k.stage("Prepare"):
                each.write_kept(kept, memory)


class ResidentNest(NestWriter):
    """Each tile is loaded once. What several tiles share is worked out only when it changes."""

    def _build(self) -> None:
        nest, loops, limits = self.nest, self.loops, self.context.tile.limits
        each = self._pass(
            next((sweep.sizes for sweep in nest.sweeps if sweep.sizes != nest.sizes), nest.sizes)
        )
        each.add_outputs([store for sweep in nest.sweeps for store in sweep.stores])
        self.constant = each.keep(frozenset())

        in_a_plane = each.invariants(frozenset((ROW, COLUMN))).values() if PLANE in loops.roles else ()
        roles = [ROW, COLUMN] if any(ROW in own for own in in_a_plane) else [COLUMN]
        self.shared = each.keep(frozenset(roles)) if set(loops.kept) - set(roles) else Kept([], [])
        self.changing = [role for role in roles if role in loops.kept and self.shared.values]
        if not self.context.tile.flat:
            self.grid = self._grid(() if limits.in_order else self.changing)
        self.efforts = [each.effort()]
        if any(load.value.layout.axes & {ROW, COLUMN} == {COLUMN} for load in each.regular_loads):
            limits.shares_rows = self.method == Method.TILES and not limits.in_order

    def write(self, memory: Memory) -> None:
        k, reduced, (each,) = self.k, self.loops.reduced, self.passes
        self._write_kept(each, self.constant, memory)
        if reduced:
            k.let(f"{reduced}Start", 0)
            k.let(f"{reduced}s", self.context.axis(each.sizes, reduced).size)
            if reduced == COLUMN:
                self._pitch()
        if not self.changing:
            self._write_kept(each, self.shared, memory)
        starts = {k.let(f"kept{role.title()}", -1): var(f"{role}Start") for role in self.changing}
        with self._walk():
            if starts:
                with k.when(reduce(or_, (differ(*pair) for pair in starts.items()))):
                    self._write_kept(each, self.shared, memory)
                    for kept_start, start in starts.items():
                        k.assign(kept_start, start)
            each.write(memory)
        each.release(memory)


class _Run(NamedTuple):
    """A pass, with the way that it goes along the reduced axes, if any."""

    each: Pass
    layers: Scalar = 1
    length: Scalar | None = None
    parted: bool = False  # whether cores share that way
    kept: Kept | None = None


class StreamedNest(NestWriter):
    """A core goes along the reduced axes once for each level of reductions, and once for the outputs."""

    def _build(self) -> None:
        assert self.loops.reduced
        self.reduced, self.across, self.grid = (
            self.loops.reduced,
            self.method == Method.ACROSS_CORES,
            self._grid(),
        )
        if self.across:
            self.partial_results = self.k.tensor("workspace", "workspace", UINT32)
        self.phases: list[list[_Run]] = [[]]  # a SyncAll stands between two
        finished: list[Formula] = []
        for _, group in groupby(self.nest.streamed(self.method), lambda sweep: sweep.level):
            sweeps = list(group)
            self.phases[-1] += [self._sweep(sweep, finished) for sweep in sweeps]
            reductions = [reduction for sweep in sweeps for reduction in sweep.reductions]
            if self.across and reductions:
                kinds = ([r for r in reductions if r.starts_a_scan == scans] for scans in (False, True))
                exchanges = [self._exchange(kind) for kind in kinds if kind]
                self.phases[-1] += [publish for publish, _ in exchanges]
                self.phases.append([merge for _, merge in exchanges])
            finished = finished + reductions
        self.efforts = [run.each.effort() for phase in self.phases for run in phase if run.kept]

    def _sweep(self, sweep: Sweep, finished: Sequence[Formula]) -> _Run:
        each = self._pass(sweep.sizes, finished)
        values = each.values([reduction.args[0] for reduction in sweep.reductions])
        for reduction, value in zip(sweep.reductions, values, strict=True):
            each.accumulate(reduction, value)
        each.add_outputs(sweep.stores)
        if sweep.sizes == self.nest.sizes:
            return _Run(each)
        layers, length = (self.context.axis(sweep.sizes, role).size for role in (LAYER, self.reduced))
        return _Run(each, layers, length, self.across, each.keep(frozenset(self.loops.kept)))

    def _exchange(self, reductions: Sequence[Formula]) -> tuple[_Run, _Run]:
        """Each core stores its part's results. To merge them is one more sweep, along the parts.

        For the start of a cumulative sum, a core merges only the parts before its own.
        """
        sizes, parts = self.nest.sizes, self.context.fields.later("partNum")
        strides: dict[str, Stride] = {}
        words: Scalar = 1
        for role in (role for role in (COLUMN, ROW, PLANE) if role in self.loops.roles):
            strides[role] = Stride(1, words)  # type: ignore[arg-type]
            words = words * (parts if role == self.reduced else self.context.axis(sizes, role).size)
        own = {role: stride for role, stride in strides.items() if role != self.reduced}
        own_start = var(f"{PART}Start") * strides[self.reduced].unit

        publish, merge = self._pass(sizes, reductions), self._pass(sizes)
        for reduction, total in zip(reductions, publish.values(reductions), strict=True):
            base = self.partial_results.view(accumulated(reduction.dtype))[self.workspace // 4]
            self.workspace = self.workspace + 4 * words
            merge.accumulate(reduction, merge.load(Access(base, strides, {})))
            publish.store(total, Access(base[own_start], own, {}))
        return _Run(publish), _Run(merge, 1, var(f"{PART}Start") if reductions[0].starts_a_scan else parts)

    def write(self, memory: Memory) -> None:
        for number, phase in enumerate(self.phases):
            if number:
                self.k.sync_all()
            shared, lone = self._divided(phase) if self.across and phase is self.phases[-1] else (phase, [])
            with self._walk():
                for run in shared:
                    self._write_run(run, memory)
                if lone:
                    with self.k.when(equal(var(f"{PART}Start"), 0)):
                        for run in lone:
                            self._write_run(run, memory)

    @staticmethod
    def _divided(phase: list[_Run]) -> tuple[list[_Run], list[_Run]]:
        """Into the runs of every part, and those of the first alone: it stores what is not shared out."""
        if not any(run.parted for run in phase):
            return [], phase
        return [run for run in phase if run.length is not None], [run for run in phase if run.length is None]

    def _write_run(self, run: _Run, memory: Memory) -> None:
        k, each = self.k, run.each
        if run.length is None:
            each.write(memory)
            return
        lanes = self.context.tile.lanes(self.context.total_layout)
        reductions = [reduction for _, reduction in each.updates]
        batched = [each for each in reductions if memory.running[each] is not memory.totals[each]]

        def clear(buffers: Mapping[Formula, Ref], chosen: Sequence[Formula]) -> None:
            for reduction in chosen:
                ref = buffers[reduction]
                k.call("Duplicate", ref, neutral(join_of(reduction), ref.dtype), count=lanes)

        self._write_kept(each, run.kept, memory)
        clear(memory.totals, reductions)
        clear(memory.running, batched)
        for _, start in each.carries:
            if self.across:
                k.call("Adds", memory.carried[start], memory.totals[start], 0, count=lanes)
            else:
                clear(memory.carried, [start])
        with self._steps(run, run.length) as step:
            each.write(memory)
            if batched:
                with k.when(equal((step + 1) % BATCH_PASSES, 0) | equal(step + 1, var("steps"))):
                    for reduction in batched:
                        total = memory.totals[reduction]
                        k.call("Add", total, total, memory.running[reduction], count=lanes)
                    clear(memory.running, batched)
        each.release(memory)

    @contextmanager
    def _steps(self, run: _Run, length: Scalar) -> Iterator[Scalar]:
        """The loop over this core's tiles along the reduced axes."""
        k, axis = self.k, self.context.axis(run.each.sizes, self.reduced)._replace(size=length)
        along = k.let(f"{axis.name}Tiles", ceil_div(axis.size, axis.tile))
        first: Scalar = 0
        count = along * run.layers
        if run.parted:
            share = k.let("partPasses", ceil_div(count, self.context.fields.later("partNum")))
            first = k.let("firstPass", minimum(var(f"{PART}Start") * share, count))
            count = minimum(share, count - first)
        with k.loop("step", k.let("steps", count)) as step:
            number = first + step
            if self.loops.backwards:
                number = along - 1 - number
            if run.layers != 1:
                k.let(f"{LAYER}Start", number // along)
            walker.span(k, axis, number if run.layers == 1 else number % along)
            if axis.name == COLUMN:
                self._pitch()
            yield step
