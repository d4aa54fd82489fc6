"""Finds the one extreme element of each line by two reductions, with no sort.

The first gives the extreme. Each element has a label, which grows with its position; the second gives the
least label of those that equal the extreme. A label's bits are a positive float32, since the chip reduces
floats fastest, and those are in the order of their bits.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

from tiling.core.dtypes import FLOAT32, INT32, INT64, UINT32
from tiling.core.integers import INTS, ceil_div, round_up
from tiling.graph.sizes import product
from tiling.kernel import hardware
from tiling.kernel.expr import Scalar, equal, field, minimum, var
from tiling.kernel.instructions import BLOCK_BYTES
from tiling.kernel.lanes import Layout, Source, Temporaries, Value
from tiling.kernel.program import Position, Ref
from tiling.lower import walker
from tiling.lower.code import TileCode
from tiling.lower.queues import Queue
from tiling.lower.tile import TileShape
from tiling.lower.transfers import Access, layout_for, transfer
from tiling.ops.steps import axis_named
from tiling.ops.topk.ranking import LARGEST_FLOAT32_BITS, PARTS, Ranking, Task, narrowed
from tiling.ops.traced import CORES, UB_BYTES, Candidate, Host
from tiling.schedule.cycles import Effort, cycles
from tiling.schedule.grid import Axis, Grid, cores_for
from tiling.schedule.keys import step_key
from tiling.schedule.loops import COLUMN, PLANE, ROW, Loops, Method, Nest, Sweep
from tiling.schedule.pieces import Stride
from tiling.schedule.tiles import TILE_FIELDS, Cutter, Limits

FIRST_LABEL = 1 << 23  # the bits of the least normal float32
# Searching fewer elements does not pay for one more core; or for one that also has to reach a SyncAll.
CORE_ELEMENTS = {Method.STREAMED: 2048, Method.ACROSS_CORES: 4096}
PART_STEPS = field("partStepNum")


def longest(task: Task) -> int:
    """The positions that have a label. Where the value is wanted, a label's last bit is its sign."""
    return (LARGEST_FLOAT32_BITS + 1 - FIRST_LABEL) >> task.values


class Found(NamedTuple):
    value: Value
    label: Value


class Moved(NamedTuple):
    """A value that passes through a queue, from or to a tensor."""

    value: Value
    access: Access
    name: str


class Search(Ranking):
    def __init__(self, host: Host, task: Task, method: Method, buffering: int) -> None:
        self.task, self.method, across = task, method, method == Method.ACROSS_CORES
        self.title = self.reduction = "across cores" if across else "streamed"
        self.sizes = {ROW: task.outer, COLUMN: task.length}
        if task.inner != 1:
            self.sizes = {PLANE: task.outer, ROW: task.length, COLUMN: task.inner}
        self.along = axis_named(COLUMN if task.inner == 1 else ROW)
        self.axes = [axis_named(role) for role in self.sizes if role != self.along.name]
        self.grid = Grid((*self.axes, *[PARTS] * across))
        super().__init__(host, buffering, self.along.size, self.along.tile, *[PART_STEPS] * across)

        reach = hardware.copy_limits(self.k.platform, padded=True).gm_gap_bytes
        self.limits = Limits(reach, column_unit=BLOCK_BYTES // task.dtype.itemsize)
        self.limits.batches = PLANE in self.sizes and task.outer != 1 and not across
        self.limits.pitches[ROW].add(self.sizes[COLUMN] * task.dtype.itemsize)
        if self.limits.batches:
            self.limits.pitches[PLANE].add(task.inner * INT64.itemsize)
        whole = frozenset((ROW, COLUMN, *[PLANE] * self.limits.batches))
        self.whole, self.kept = Layout(whole), Layout(whole - {self.along.name})
        self.tile = TileShape(whole, self.limits, compared={(whole, 32), (self.kept.axes, 32)})
        self.code, self.temporaries = TileCode(self.k, self.tile), Temporaries(self.k)
        self.working = INT32 if task.dtype == INT32 else FLOAT32
        self._write()
        form = 10 * (len(self.sizes) - 2 + self.limits.batches) + 2 * task.last + task.largest
        key = step_key(method.value, buffering, form, [task.dtype], task.dtype if task.values else INT64)
        self.finish(key, self.limits.units)

    def swept(self) -> Sequence[Axis]:
        return [axis_named(role) for role in self.sizes]

    # What is computed

    def _labels_at(self, extreme: Value, found: Found) -> Value:
        """The labels of the elements that are the extreme. A NaN always is, since Max and Min pass it on."""
        code, x = self.code, found.value
        hit = code.test("EQ", x, extreme)
        if x.dtype.is_float:
            hit = code.bitwise("Or", hit, code.bitwise("Not", code.test("EQ", x, x)))
        return code.select(hit, found.label, 0 if self.task.last else math.inf, FLOAT32)

    @property
    def _joins(self) -> tuple[str, str]:
        """The instructions that choose among values, and among labels."""
        return "Max" if self.task.largest else "Min", "Max" if self.task.last else "Min"

    def _reduced(self, found: Found) -> Found:
        code, (of_values, of_labels), role = self.code, self._joins, self.along.name
        extreme = code.reduced(of_values, found.value, role)
        return Found(extreme, code.reduced(of_labels, self._labels_at(extreme, found), role))

    def _joined(self, a: Found, b: Found) -> Found:
        of_values, of_labels = self._joins
        extreme = self.code.binary(of_values, a.value, b.value)
        return Found(
            extreme, self.code.binary(of_labels, *(self._labels_at(extreme, each) for each in (a, b)))
        )

    def _labelled(self, x: Value) -> Found:
        code, role, x = self.code, self.along.name, self.code.convert(x, self.working)
        first = var(f"{role}Start") + (FIRST_LABEL >> self.task.values)
        label = code.record("CreateVecIndex", INT32, (first,), Layout(frozenset({role})))
        if self.task.values:
            sign = code.step("ShiftRight", UINT32, x.view(UINT32), 31).view(INT32)
            label = code.binary("Add", sign, code.binary("Mul", label, 2))
        return Found(x, label.view(FLOAT32))

    def _results(self, best: Found) -> list[Value]:
        """0 and -0 are equal, so the value takes its sign from the label."""
        code, bits = self.code, best.label.view(INT32)
        place = code.binary("Sub", bits, FIRST_LABEL)
        if not self.task.values:
            return [code.convert(place, INT64)]
        sign = code.step("ShiftLeft", UINT32, bits.view(UINT32), 31)
        value = code.bitwise("Or", code.unary("Abs", best.value), sign)
        index = code.convert(code.step("ShiftRight", INT32, place, 1), INT64)
        return [narrowed(code, value, self.task.dtype), index]

    # How it is written

    def _access(self, base: Ref, length: Scalar | None) -> Access:
        """Of a tensor with this length along the axis, or of one without the axis."""
        strides, unit = {}, 1
        for role in reversed(self.sizes):
            if (size := length if role == self.along.name else axis_named(role).size) is not None:
                strides[role], unit = Stride(1, unit), unit * size  # type: ignore[assignment]
        return Access(base, strides, {}, rows_go_on=length is not None)

    def _queue(self, each: Moved, position: Position, buffering: int) -> Queue:
        name = f"{'in' if position == 'VECIN' else 'out'}Queue{each.name[0].upper()}{each.name[1:]}"
        buffer = self.k.queue(name, position, buffering, self.code.size(each.value))
        return Queue(self.k, buffer, f"{each.name}Local", each.value.dtype)

    def _copier(self, each: Moved, loads: bool) -> Callable[[Ref], None]:
        return partial(transfer, self.k, each.access, each.value.layout, self.tile, loads=loads)

    def _write(self) -> None:
        k, code, task = self.k, self.code, self.task
        access = self._access(k.tensor("x", "input", task.dtype), self.along.size)
        x = Moved(code.given(task.dtype, self.whole), access, "x")
        self.best, self.new = self._given(self.kept), self._given(self.kept)
        # Each home has the best so far, and in a second slot what the latest tile gave.
        self.slot = code.size(self.best.value) // 4
        self.homes = (
            k.buffer("extremes", 8 * self.slot, self.working),
            k.buffer("labels", 8 * self.slot, FLOAT32),
        )
        names = ["values"] * task.values + ["indices"]
        results = [
            Moved(value, self._access(k.tensor(name, "output", value.dtype), None), name)
            for name, value in zip(names, self._results(self.best), strict=True)
        ]
        found = self._reduced(self._labelled(x.value))
        self.effort = self._effort(found)
        if self.method == Method.ACROSS_CORES:
            self._across_cores(x, found, results)
            return
        with self._tiles():
            self._sweep([x], found, self.along, self.buffering)
            self._store(results, self.buffering)

    def _given(self, layout: Layout) -> Found:
        return Found(self.code.given(self.working, layout), self.code.given(FLOAT32, layout))

    def _effort(self, found: Found) -> Effort:
        """Joining a tile's result to the best so far takes about as many instructions as finding it."""
        steps = [step for step in self.code.schedule(found) if step.name]
        operands = [[x for x in (step.result, *step.args) if isinstance(x, Value)] for step in steps]
        over_tile = sum(any(x.layout == self.whole for x in values) for values in operands)
        by_rows = sum(self.code.goes_by_rows(step) or step.name == "FoldColumns" for step in steps)
        sizes, lane_bytes = tuple(self.sizes.values()), (self.task.dtype.itemsize, 0)
        return Effort(sizes, (1, 0), lane_bytes, over_tile, 2 * len(steps), by_rows)

    def _across_cores(self, x: Moved, found: Found, results: Sequence[Moved]) -> None:
        """The parts' extremes and labels are two tensors in the workspace, which are searched in turn."""
        k, workspace = self.k, self.k.tensor("workspace", "workspace", UINT32)
        words = PARTS.size * math.prod(axis.size for axis in self.axes)
        self.workspace, of_parts, loads, stores = 2 * 4 * words, self._given(self.whole), [], []
        for i, name in enumerate(("Extremes", "Labels")):
            value, access = (
                self.best[i],
                self._access(workspace.view(self.best[i].dtype)[i * words], PARTS.size),
            )
            loads.append(Moved(of_parts[i], access, f"part{name}"))
            strides = dict(access.strides)
            own = Access(access.base[var("partStart") * strides.pop(self.along.name).unit], strides, {})
            in_blocks = layout_for(own, self.tile, loads=False).form == "blocks"
            stores.append(Moved(self.code.spread(value) if in_blocks else value, own, f"own{name}"))
        with self._tiles() as spans:
            self._sweep([x], found, self.along, self.buffering, spans[PARTS.name].start)
            self._store(stores, 1)
        k.sync_all()
        with self._tiles() as spans, k.when(equal(spans[PARTS.name].start, 0)):
            self._sweep(loads, self._reduced(of_parts), self.along._replace(size=PARTS.size), 1)
            self._store(results, 1)

    def _pitch(self) -> None:
        self.k.let("pitch", round_up(var(f"{COLUMN}s"), self.limits.column_unit))

    @contextmanager
    def _tiles(self) -> Iterator[Mapping[str, walker.Span]]:
        with walker.tiles(self.k, self.grid) as spans:
            if COLUMN in spans:
                self._pitch()
            yield spans

    def _placed(self, found: Found, slot: Scalar) -> dict[Value, Source | None]:
        return {value: home[slot * self.slot] for value, home in zip(found, self.homes, strict=True)}

    def _sweep(
        self, loads: Sequence[Moved], found: Found, axis: Axis, buffering: int, part: Scalar | None = None
    ) -> None:
        """Goes along the axis, or along one part of it, and leaves the best of each line."""
        k, code, queues = self.k, self.code, [self._queue(load, "VECIN", buffering) for load in loads]
        first = 0 if part is None else k.let("firstStep", part * PART_STEPS)
        steps = ceil_div(axis.size, axis.tile)
        steps = k.let("steps", steps if part is None else minimum(PART_STEPS, steps - first))
        with k.loop("step", steps) as step:
            walker.span(k, axis, first + step)
            if axis.name == COLUMN:
                self._pitch()
            with k.stage("CopyIn"):
                for load, queue in zip(loads, queues, strict=True):
                    queue.load(self._copier(load, True))
            with k.stage("Search"), ExitStack() as held:
                given = {
                    load.value: held.enter_context(q.taken()) for load, q in zip(loads, queues, strict=True)
                }
                code.emit_all(self.temporaries, list(self._placed(found, minimum(step, 1)).items()), given)
            with k.when(step > 0), k.stage("Join"):
                # The old extreme is read after the new one is known, so it is replaced last.
                joined = self._joined(self.best, self.new)
                places = [(joined.label, self.homes[1]), (code.copy(joined.value), self.homes[0])]
                code.emit_all(
                    self.temporaries, places, self._placed(self.best, 0) | self._placed(self.new, 1)
                )

    def _store(self, stores: Sequence[Moved], buffering: int) -> None:
        k, queues = self.k, [self._queue(store, "VECOUT", buffering) for store in stores]
        with k.stage("Finish"), ExitStack() as held:
            places = [(s.value, held.enter_context(q.filled())) for s, q in zip(stores, queues, strict=True)]
            self.code.emit_all(self.temporaries, places, self._placed(self.best, 0))
        with k.stage("CopyOut"):
            for store, queue in zip(stores, queues, strict=True):
                queue.store(self._copier(store, False))


def _candidate(host: Host, variant: Search) -> Candidate:
    m, method, along, sizes = host.math, variant.method, variant.along.name, tuple(variant.sizes.values())
    kept = tuple(1 if role == along else size for role, size in variant.sizes.items())
    loops = Loops(tuple(variant.sizes), along, (Nest(kept, (Sweep(sizes, level=1),)),), False)
    cores = cores_for(m, m.named("elements", product(sizes)), CORE_ELEMENTS[method], CORES)
    tile = Cutter(m, loops, method, variant.limits, variant.fit, UB_BYTES, host.settings.tile).cut(cores)
    extents = dict(zip(TILE_FIELDS, tile, strict=False))
    values = {f"{role}Num": size for role, size in variant.sizes.items()}
    values |= {TILE_FIELDS[role]: m.named(f"tile{role.title()}s", extents[role]) for role in variant.sizes}
    values["tileDataNum"] = tile.planes * tile.rows * round_up(tile.columns, variant.limits.column_unit)
    if method == Method.ACROSS_CORES:
        steps = m.named("steps", ceil_div(variant.task.length, extents[along]))
        values["partStepNum"] = m.named("partSteps", ceil_div(steps, tile.parts))
        values["partNum"] = ceil_div(steps, values["partStepNum"])
    found = variant.candidate(m, cores, tile.fits, **values)
    busiest = found.split.small.elements + m.minimum(found.split.big_cores, 1)
    cost = cycles(m, loops, method, variant.buffering, [variant.effort], tile, busiest, found.split.block_dim)
    return found._replace(cycles=m.named("cycles", cost))


def candidates(host: Host, task: Task) -> list[Candidate]:
    """With two buffers to a queue, or else one. There are none if UB is too small."""
    platform, least = host.settings.platform, dict.fromkeys(TILE_FIELDS.values(), 1)
    methods = [Method.STREAMED, *[Method.ACROSS_CORES] * (platform.arch in hardware.SPLIT_CORES)]
    for buffering in [host.settings.buffering] if host.settings.buffering else (2, 1):
        variants = [Search(host, task, method, buffering) for method in methods]
        if variants[0].fit.largest(INTS, platform.ub_bytes, TILE_FIELDS[COLUMN], least):
            return [_candidate(host, variant) for variant in variants]
    return []
