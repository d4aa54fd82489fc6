"""One pass of a kernel: what it loads, computes and stores for a tile."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from tiling.core.dtypes import BOOL, FLOAT16, FLOAT32, UINT8, UINT16, UINT32, DType
from tiling.graph.functions import FUNCTIONS
from tiling.graph.graph import Function, Node, ordered
from tiling.graph.reductions import JOINS
from tiling.graph.sizes import Dims, Sizes
from tiling.kernel.arithmetic import rounded
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Scalar, field
from tiling.kernel.hardware import MAX_ROWS
from tiling.kernel.instructions import BLOCK_BYTES, INSTRUCTIONS, MAX_REPEATS, TRANSPOSED_ROWS
from tiling.kernel.lanes import Layout, Operand, Source, Step, Temporaries, Value
from tiling.kernel.program import Buffer, Ref
from tiling.lower.code import NeedsOnePlane, TileCode
from tiling.lower.lookups import Lookup
from tiling.lower.pairs import paired, pairs_of
from tiling.lower.queues import Need, Queue, Queues
from tiling.lower.scans import Scan
from tiling.lower.tile import TileShape
from tiling.lower.transfers import Access, access_of, inner_axis, layout_for, transfer
from tiling.schedule.cycles import REPEAT_LANES, Effort
from tiling.schedule.fields import Fields
from tiling.schedule.grid import Axis
from tiling.schedule.loops import COLUMN, PLANE, ROW, Loops
from tiling.schedule.pieces import Formula, Store, Stride
from tiling.schedule.tiles import TILE_FIELDS

KEPT_VALUES = 4  # further ones get no buffer of their own, and are worked out in every pass


@dataclass
class Context:
    """What all passes of a kernel share."""

    k: Builder
    loops: Loops
    sizes: Sizes
    tile: TileShape
    fields: Fields
    inputs: Sequence[Ref]
    outputs: Sequence[Ref]
    transposes: bool  # whether TransDataTo5HD may be used
    streams: bool  # whether a reduced axis may take several tiles
    index_buffers: dict[Scalar, Ref] = dataclasses.field(default_factory=dict)  # by their size

    def axis(self, sizes: Dims, role: str) -> Axis:
        """Asks for the fields that hold the axis's size and its tile."""
        size = self.fields.holding(f"{role}Num", self.loops.size(sizes, role))
        return Axis(role, size, self.fields.later(TILE_FIELDS[role]) if role in self.tile.axes else 1)

    @property
    def total_layout(self) -> Layout:
        """Of a reduction's result."""
        return Layout(self.tile.axes - {self.loops.reduced})


class Transfer(NamedTuple):
    value: Value
    access: Access
    name: str  # of its LocalTensor
    lookup: Lookup | None = None


def in_ub(dtype: DType) -> DType:
    return UINT8 if dtype == BOOL else dtype


def accumulated(dtype: DType) -> DType:
    return FLOAT32 if dtype.is_float else dtype


def join_of(reduction: Formula) -> str:
    """The instruction that joins two parts of a reduction."""
    return JOINS[reduction.op].title()


def _operands(formula: Formula) -> Sequence[Formula]:
    """What a cumulative sum starts from is carried in a buffer, and a lookup loads its own indices."""
    if formula.view:
        return ()
    return formula.args[:1] if formula.op == "cumsum" else formula.args


def _working_type(function: Function, operands: Sequence[Operand], dtype: DType, last: bool) -> DType:
    """Floats are computed in float32 and rounded once, at the end or at a cast.

    float16 stays float16 only where that gives the same result: in steps that never round, and in a last
    step that rounds once.
    """
    if not dtype.is_float:
        return FLOAT16 if dtype == BOOL else dtype
    narrow = all(
        x.dtype == FLOAT16 if isinstance(x, Value) else isinstance(x, float) and rounded(x, FLOAT16) == x
        for x in operands
    )
    rounds_alike = function.rounds == "never" or (last and function.rounds == "once")
    return FLOAT16 if dtype == FLOAT16 and narrow and rounds_alike else FLOAT32


class Pass:
    """It is built first, and written once the kernel knows the queues that all its passes need."""

    def __init__(self, context: Context, sizes: Dims, totals: Sequence[Formula] = ()) -> None:
        """`totals` are reductions that earlier sweeps have finished."""
        self.context, self.sizes, self.code = context, sizes, TileCode(context.k, context.tile)
        self.loads: list[Transfer] = []
        self.occasional_loads: list[Transfer] = []  # those of the loads that invariants need
        self.stores: list[Transfer] = []
        self.updates: list[tuple[Value, Formula]] = []  # of the running results of reductions
        self.carries: list[tuple[Value, Formula]] = []  # what the next tile's cumulative sums start from
        self._values: dict[Formula, Operand] = {}
        self._totals = {self._total(reduction): reduction for reduction in totals}
        self._values |= {reduction: value for value, reduction in self._totals.items()}
        self._running: dict[Value, Formula] = {}
        self._carried: dict[Formula, Value] = {}
        self._kept: dict[Value, Ref | None] = {}
        self._roles: dict[int, frozenset[str]] = {
            value.step: frozenset(context.loops.kept) for value in self._totals
        }
        self._names: Counter[str] = Counter()

    # Building

    def _total(self, reduction: Formula) -> Value:
        return self.code.given(accumulated(reduction.dtype), self.context.total_layout)

    def _transfer(self, value: Value, access: Access) -> Transfer:
        tensor, limits = access.base.base.name, self.context.tile.limits
        if COLUMN in value.layout.axes and value.layout != Layout(value.layout.axes):
            limits.most_columns = min(limits.most_columns, MAX_ROWS)
        self._names[tensor] += 1
        return Transfer(
            value, access, f"{tensor}Local{self._names[tensor] if self._names[tensor] > 1 else ''}"
        )

    def load(self, access: Access, lookup: Lookup | None = None) -> Value:
        context, code, dtype = self.context, self.code, access.base.dtype
        word = UINT32 if dtype.itemsize == 4 else UINT16
        transposes = context.transposes and dtype.itemsize <= 4 and code.has("TransDataTo5HD", word)
        layout = layout_for(access, context.tile, True, transposes and not lookup)
        one_run = access.rows_go_on and access.strides[ROW].elements == 1
        if COLUMN not in layout.axes and PLANE in layout.axes and not one_run:
            raise NeedsOnePlane
        value = code.given(dtype, layout)
        self.loads.append(self._transfer(value, access)._replace(lookup=lookup))
        self._roles[value.step] = access.roles
        if layout.form == "transposed":
            limits = context.tile.limits
            limits.row_unit = max(limits.row_unit, TRANSPOSED_ROWS, BLOCK_BYTES // dtype.itemsize)
            limits.most_rows = MAX_REPEATS // 4 * BLOCK_BYTES
            limits.most_columns = min(limits.most_columns, MAX_REPEATS // 2 * BLOCK_BYTES)
            return code.transposed(value)
        inner = access.strides.get(inner_axis(layout.axes) or "")
        backwards = inner is not None and inner.step < 0
        return code.picked(value, backwards) if layout.step > 1 or backwards else value

    def store(self, value: Operand, access: Access) -> None:
        # Along a kept axis of size 1 any stride will do, and with one the output's layout is the value's.
        unmoved = {role: Stride(1, 1) for role in self.context.loops.kept if role not in access.roles}
        access = Access(access.base, {**access.strides, **unmoved}, access.digits, access.rows_go_on)
        code, dtype = self.code, access.base.dtype
        layout = layout_for(access, self.context.tile, loads=False)
        value = code.expanded(code.convert(code.lanes(value, dtype), dtype), layout.axes)
        self.stores.append(self._transfer(code.spread(value) if layout.form == "blocks" else value, access))

    def add_outputs(self, stores: Sequence[Store]) -> None:
        c = self.context
        values, pairs = self.values([store.formula for store in stores], True), pairs_of(self.code, stores)
        for number, (_, view, sizes) in enumerate(stores):
            if number in pairs.values():
                continue
            value, access = (
                values[number],
                access_of(c.outputs[view.tensor], view, sizes, c.loops, c.fields, c.tile),
            )
            if number in pairs:
                value, access = paired(self.code, value, values[pairs[number]], access)
            self.store(value, access)

    def accumulate(self, reduction: Formula, value: Operand) -> None:
        """Reduces a tile, and joins that to the running result."""
        running = self._total(reduction)
        self._running[running] = reduction
        self.updates.append(
            (self.code.binary(join_of(reduction), self._reduced(reduction, value), running), reduction)
        )

    def _reduced(self, reduction: Formula, value: Operand) -> Value:
        code, dtype = self.code, accumulated(reduction.dtype)
        assert self.context.loops.reduced
        return code.reduced(
            join_of(reduction), code.convert(code.lanes(value, dtype), dtype), self.context.loops.reduced
        )

    def _scanned(self, formula: Formula, terms: Operand) -> Value:
        code, dtype, start = self.code, accumulated(formula.dtype), formula.args[1]
        assert self.context.loops.reduced
        scan = Scan(code, self.context.loops.reduced, start.attrs["reverse"])
        sums = scan.summed(code.convert(code.lanes(terms, dtype), dtype), formula.attrs["exclusive"])
        if not self.context.streams:
            return sums
        if start not in self._carried:
            self._carried[start] = self._total(start)
            self._roles[self._carried[start].step] = frozenset(self.context.loops.roles)
            self.carries.append(
                (code.binary("Add", self._reduced(start, terms), self._carried[start]), start)
            )
        return code.binary("Add", sums, self._carried[start])

    def values(self, roots: Sequence[Formula], are_outputs: bool = False) -> list[Operand]:
        formulas = ordered(roots, lambda formula: () if formula in self._values else _operands(formula))
        last = set(roots if are_outputs else ()) - {arg for formula in formulas for arg in formula.args}
        for formula in formulas:
            if formula not in self._values:
                self._values[formula] = self._value(formula, formula in last)
        return [self._values[root] for root in roots]

    def _loaded(self, formula: Formula) -> Value:
        """A lookup has the load of its indices as its operand."""
        c = self.context
        own, *indices = (
            access_of(c.inputs[each.view.tensor], each.view, self.sizes, c.loops, c.fields, c.tile)
            for each in (formula, *formula.args)
            if each.view
        )
        if not indices:
            return self.load(own)
        rows, pitch = (c.sizes.canonical(formula.attrs[name]) for name in ("rows", "pitch"))
        lookup = Lookup(
            indices[0], c.fields.holding("tableRows", rows), c.fields.holding("tablePitch", pitch)
        )
        return self.load(lookup.unevenly(own), lookup)

    def _value(self, formula: Formula, last: bool) -> Operand:
        if formula.view:
            return self._loaded(formula)
        c, code, args = self.context, self.code, [self._values[arg] for arg in _operands(formula)]
        if formula.op == "const":
            return formula.attrs["value"]  # type: ignore[no-any-return]
        if formula.op == "param":
            return field(formula.attrs["name"])
        if formula.op == "size":
            size = c.sizes.canonical(formula.attrs["size"])
            return (
                rounded(size, FLOAT32)
                if isinstance(size, int)
                else c.fields.holding("divisor", size, "float")
            )
        if formula.extents:
            return self._reduced(formula, args[0])
        if formula.op == "cumsum":
            return self._scanned(formula, args[0])
        function = FUNCTIONS[formula.op]
        if not any(isinstance(arg, Value) for arg in args):
            args[0] = code.lanes(args[0], FLOAT16 if formula.args[0].dtype == BOOL else formula.args[0].dtype)
        raw, data = args[: function.unconverted], args[function.unconverted :]
        if data:
            types = [arg.dtype for arg in formula.args[function.unconverted :]]
            dtype = _working_type(function, data, min(types, key=lambda each: each.itemsize), last)
            data = [code.convert(arg, dtype) if isinstance(arg, Value) else arg for arg in data]
        assert function.lower
        params = {name: field(x.attrs["name"]) for name, x in formula.attrs.items() if isinstance(x, Node)}
        return function.lower(code, *raw, *data, **{**formula.attrs, **params})

    # What stays the same from pass to pass

    @property
    def _results(self) -> list[Value]:
        return [value for value, _ in (*self.updates, *self.carries)] + [store.value for store in self.stores]

    def steps(self, results: Sequence[Value] | None = None) -> list[Step]:
        """Those of every pass, or those that lead to `results`; with the values that they start from."""
        known = {value.step for value in self._kept if results is None or value not in results}
        return self.code.schedule(self._results if results is None else results, known)

    def invariants(self, roles: frozenset[str]) -> dict[Value, frozenset[str]]:
        """The values that vary along these roles at most, and are read by steps that vary along more."""
        code, steps, found = self.code, self.steps(), dict[Value, frozenset[str]]()
        results = {value.step for value in self._results}
        at_hand = {
            value.step for value in (*self._kept, *self._totals, *self._running, *self._carried.values())
        }
        for step in steps:
            index = step.result.step
            if index not in self._roles:
                self._roles[index] = step.result.layout.axes.union(
                    *(self._roles[i] for i in code.sources(step))
                )
            if index not in at_hand and (index in results or not self._roles[index] <= roles):
                sources = (i for i in code.sources(step) if i not in at_hand and i not in results)
                found |= {code.steps[i].result: self._roles[i] for i in sources if self._roles[i] <= roles}
        buffered = [value for value in found if not code.is_scalar(value)]
        return {value: found[value] for value in found if value not in buffered[KEPT_VALUES:]}

    def keep(self, roles: frozenset[str]) -> "Kept":
        """Takes the invariants out of the pass."""
        values = list(self.invariants(roles))
        steps = {step.result.step for step in self.steps(values)} - {value.step for value in self._kept}
        self._kept |= dict.fromkeys(values)
        loads = [load for load in self.loads if load.value.step in steps]
        self.occasional_loads += loads
        return Kept(values, loads)

    @property
    def regular_loads(self) -> list[Transfer]:
        needed = {step.result.step for step in self.steps()} - {value.step for value in self._kept}
        return [load for load in self.loads if load.value.step in needed]

    @property
    def only_copies(self) -> bool:
        return (
            not self.updates
            and not self._kept
            and all(not step.name for step in self.steps())
            and not self._totals
        )

    def needs(self, transfers: Sequence[Transfer]) -> list[Need]:
        return [Need(each.access.base.base.name, self.code.size(each.value)) for each in transfers]

    def effort(self) -> Effort:
        whole = self.context.tile.axes
        moved = [
            [each for each in side if each.value.layout.axes == whole]
            for side in (self.regular_loads, self.stores)
        ]
        steps = [step for step in self.steps() if step.name and step.result not in self._kept]
        cycles = by_rows = 0
        for step in steps:
            by_rows += self.code.goes_by_rows(step) + (step.name == "FoldColumns")
            if any(x.layout.axes == whole for x in (step.result, *step.args) if isinstance(x, Value)):
                rate = INSTRUCTIONS[step.name].per_cycle if step.name in INSTRUCTIONS else None
                cycles += REPEAT_LANES // (rate or REPEAT_LANES)
        loaded, stored = (sum(each.access.base.dtype.itemsize for each in side) for side in moved)
        folds = 6 * sum(step.name == "FoldRows" for step in steps)
        copies, others = (len(moved[0]), len(moved[1])), len(steps) + folds - by_rows
        return Effort(self.sizes, copies, (loaded, stored), cycles, others, by_rows)

    # Writing

    def _queue(self, each: Transfer, buffer: Buffer) -> Queue:
        return Queue(self.context.k, buffer, each.name, each.value.dtype)

    def _copier(self, each: Transfer, loads: bool) -> partial[None]:
        c, arguments = self.context, (each.access, each.value.layout, self.context.tile)
        if not each.lookup:
            return partial(transfer, c.k, *arguments, loads=loads)
        dtype = each.lookup.indices.base.dtype
        if (size := c.tile.size(each.lookup.layout(c.tile), 8 * dtype.itemsize)) not in c.index_buffers:
            c.index_buffers[size] = c.k.buffer(f"indices{len(c.index_buffers)}", size, dtype)
        return partial(each.lookup.load, c.k, *arguments, c.index_buffers[size].view(dtype))

    def _given(self, memory: "Memory") -> dict[Value, Source | None]:
        totals = {value: memory.totals[reduction] for value, reduction in self._totals.items()}
        totals |= {value: memory.carried[start] for start, value in self._carried.items()}
        return {**totals, **{value: memory.running[reduction] for value, reduction in self._running.items()}}

    def _shared(self, loads: Sequence[Transfer], memory: "Memory") -> dict[Value, Source | None]:
        return {
            each.value: partial(self._queue(each, memory.inward.shared).loaded, self._copier(each, True))
            for each in loads
        }

    def write_kept(self, kept: "Kept", memory: "Memory") -> None:
        """Works out the invariants, into buffers that are theirs until `release`."""
        earlier = list(self._kept)[: list(self._kept).index(kept.values[0])]
        for value in kept.values:
            if not self.code.is_scalar(value):
                self._kept[value] = memory.temporaries.take("kept", self.code.size(value), value.dtype)
        given = (
            self._given(memory)
            | self._shared(kept.loads, memory)
            | {value: self._kept[value] for value in earlier}
        )
        self.code.emit_all(memory.temporaries, [(value, self._kept[value]) for value in kept.values], given)

    def release(self, memory: "Memory") -> None:
        for value, ref in self._kept.items():
            if ref:
                memory.temporaries.give_back(self.code.size(value), ref)

    def write(self, memory: "Memory") -> None:
        if memory.bound:
            sources = {load.value.step: load for load in self.loads}
            for store in self.stores:
                copiers = self._copier(sources[store.value.step], True), self._copier(store, False)
                self._queue(store, memory.bound).copy_through(*copiers)
            return
        k, loads = self.context.k, self.regular_loads
        inward = list(zip(loads, memory.inward.of(self.needs(loads)), strict=True))
        queued = [(load, self._queue(load, buffer)) for load, buffer in inward if buffer]
        outward = list(zip(self.stores, memory.outward.of(self.needs(self.stores)), strict=True))
        if queued:
            with k.stage("CopyIn"):
                for load, queue in queued:
                    queue.load(self._copier(load, True))
        with k.stage("Compute"), ExitStack() as held:
            given = self._given(memory) | self._shared(
                [load for load, buffer in inward if not buffer], memory
            )
            given |= {load.value: held.enter_context(queue.taken()) for load, queue in queued}
            results: list[tuple[Value, Source | None]] = [(v, memory.running[r]) for v, r in self.updates]
            for store, buffer in outward:
                queue = self._queue(store, buffer or memory.outward.shared)
                place = (
                    held.enter_context(queue.filled())
                    if buffer
                    else partial(queue.stored, self._copier(store, False))
                )
                results.append((store.value, place))
            # These come last, since the other results read the buffers that they overwrite.
            results += [(value, memory.carried[start]) for value, start in self.carries]
            self.code.emit_all(memory.temporaries, results, {**given, **self._kept})
        if any(buffer for _, buffer in outward):
            with k.stage("CopyOut"):
                for store, buffer in outward:
                    if buffer:
                        self._queue(store, buffer).store(self._copier(store, False))


class Kept(NamedTuple):
    values: list[Value]
    loads: list[Transfer]


class Memory(NamedTuple):
    """A kernel's buffers. One that only copies has a single bound queue."""

    inward: Queues
    outward: Queues
    bound: Buffer | None
    temporaries: Temporaries
    totals: Mapping[Formula, Ref]
    running: Mapping[Formula, Ref]  # where the passes accumulate; a sum moves on from there in batches
    carried: Mapping[Formula, Ref]  # what a cumulative sum has reached
