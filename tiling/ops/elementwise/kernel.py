"""The kernel program of an expression: how each operand reaches UB, flat or box by box."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

from platform_profiles import Platform
from tiling.core.dtypes import BOOL, FLOAT16, FLOAT32, INT16, INT32, UINT8, UINT32, DType
from tiling.core.integers import round_up
from tiling.kernel import hardware
from tiling.kernel.arithmetic import Arithmetic
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Expr, Scalar, differ, equal, field, select, var
from tiling.kernel.lanes import Temporaries, Value
from tiling.kernel.program import Buffer, Program, Ref
from tiling.ops.elementwise.boxes import PITCH
from tiling.ops.elementwise.formula import Formula
from tiling.ops.elementwise.layout import SHARES, Layout, Mode
from tiling.ops.elementwise.lower import Lowering
from tiling.ops.flat import SPLIT_STRUCT, copy_through, passes

TILE = field("tileDataNum")
EDGE = var("edge")


class Window(NamedTuple):
    """One tensor's part of a pass, in elements."""

    offset: Scalar
    run: Scalar
    rows: Scalar = 1
    gm_pitch: Scalar | None = None
    ub_pitch: Scalar | None = None

    @property
    def lanes(self) -> Scalar:
        return self.run if self.ub_pitch is None else (self.rows - 1) * self.ub_pitch + self.run


ROW_PITCH = round_up(field("runLength"), PITCH)
WHOLE_BOX = Window(0, field("runLength"), field("rowNum"), None, ROW_PITCH)


def _in_ub(dtype: DType) -> DType:
    return UINT8 if dtype == BOOL else dtype


def _words(ref: Ref) -> Ref:
    return ref.view({2: INT16, 4: INT32}.get(ref.dtype.itemsize, ref.dtype))


class Writer:
    def __init__(self, formula: Formula, layout: Layout, platform: Platform, buffering: int) -> None:
        self.layout, self.platform, self.names = layout, platform, formula.names
        self.k = k = Builder(platform)
        tensors = [k.tensor(f"x{i}", "input", _in_ub(dtype)) for i, dtype in enumerate(formula.dtypes)]
        self.xs = [tensors[source] for source in formula.sources]
        self.y = k.tensor("y", "output", _in_ub(formula.nodes[-1].dtype))
        self.code, modes = Lowering(platform.arch), layout.modes
        # Gather and Duplicate move 16 or 32 bits, so 8-bit operands are widened before them.
        self.values = {
            i: self.code.given(
                FLOAT16 if x.dtype.itemsize == 1 and (mode.gathers or mode == Mode.SINGLE) else x.dtype
            )
            for i, (x, mode) in enumerate(zip(self.xs, modes, strict=True))
        }
        self.result = self.code.result(formula.nodes, self.values)
        needed = {step.result for step in self.code.schedule(self.result)}
        used = [i for i, value in self.values.items() if value in needed]

        # Operands that the position's event ids leave without a queue share one, and are moved out of it.
        plain = [i for i in used if modes[i] in (Mode.WHOLE, Mode.STRIDED)]
        room = hardware.queue_buffers(platform.arch) // buffering
        self.queues = {
            i: k.queue(f"inQueue{self._title(i)}", "VECIN", buffering, TILE * self.xs[i].dtype.itemsize)
            for i in (plain if len(plain) == len(used) <= room else plain[: room - 1])
        }
        self.staged = [i for i in used if i not in self.queues]
        if self.staged:
            widest = max(
                (self.xs[i].dtype.itemsize for i in self.staged if modes[i] != Mode.SINGLE), default=0
            )
            count, size = (buffering, TILE * widest) if widest else (1, platform.block_bytes)
            self.staging = k.queue("inQueue", "VECIN", count, size)
        self.out = k.queue("outQueueY", "VECOUT", buffering, TILE * self.y.dtype.itemsize)
        resident = {i: self.values[i].dtype for i in layout.resident() if i in used}
        self.kept = {
            i: k.buffer(f"{self.names[i]}Kept", TILE * dtype.itemsize, dtype)
            for i, dtype in resident.items()
            if modes[i].repeats
        }
        self.tables = {
            i: k.buffer(f"{self.names[i]}Offsets", TILE * 4, UINT32)
            for i in resident
            if modes[i].gathers and layout.twin(i) == i
        }
        self.temporaries = Temporaries(k, TILE)

    def _title(self, i: int) -> str:
        return "X" + self.names[i][1:]

    def _field(self, i: int, suffix: str, index: Scalar | None = None) -> Expr:
        return field(self.names[self.layout.twin(i)] + suffix, index)

    def program(self, name: str) -> Program:
        k, modes = self.k, self.layout.modes
        for i, table in self.tables.items():
            with k.stage(f"Index{self._title(i)}"):
                self._offsets(i, table)
        for i, buffer in self.kept.items():
            if modes[i] == Mode.SINGLE:
                with k.stage(f"Keep{self._title(i)}"):
                    self._fetch(i, Window(0, 1), buffer)
        kept_at = {i: k.let(f"{self.names[i]}KeptOffset", -1) for i in self.kept if modes[i] != Mode.SINGLE}
        with self._boxes() if self.layout.loops else self._flat() as (output, windows):
            for i, offset in kept_at.items():
                with k.when(differ(windows[i].offset, offset)):
                    with k.stage(f"Keep{self._title(i)}"):
                        self._fetch(i, windows[i], self.kept[i])
                    k.assign(offset, windows[i].offset)
            if self.queues:
                with k.stage("CopyIn"):
                    for i, queue in self.queues.items():
                        self._load(i, queue, windows[i])
            with k.stage("Compute"):
                self._compute(output.lanes, windows)
            with k.stage("CopyOut"):
                result = k.deque(self.out, "yLocal", self.y.dtype)
                k.copy(self.y[output.offset], result, *output[1:], whole_blocks=True)
                k.free(result)
        return k.program(name, self.layout.struct(self.names))

    @contextmanager
    def _flat(self) -> Iterator[tuple[Window, list[Window]]]:
        with passes(self.k) as (offset, count):
            whole = Window(offset, count)
            yield whole, [whole if mode == Mode.WHOLE else Window(0, 1) for mode in self.layout.modes]

    @contextmanager
    def _boxes(self) -> Iterator[tuple[Window, list[Window]]]:
        k, layout = self.k, self.layout
        # Without DataCopyPad a box has one row, and an operand's part is one piece.
        strided = self.platform.has_datacopypad
        with SHARES.loop(k) as box:
            names = ["runIndex", "rowIndex", *(f"outerIndex{axis}" for axis in range(layout.loops - 2))]
            indices = [
                k.let(n, box // field("boxPeriod", a) % field("boxCount", a)) for a, n in enumerate(names)
            ]
            last_run, last_rows = (equal(indices[axis], field("boxCount", axis) - 1) for axis in (0, 1))
            run = k.let("run", select(last_run, field("runTail"), field("runLength")))
            rows = k.let("rows", select(last_rows, field("rowTail"), field("rowNum"))) if strided else 1
            if layout.inner:
                k.let("edge", select(last_run, 1, 0) + select(last_rows, 2, 0))

            def window(name: str, start: Scalar, gathers: bool) -> Window:
                steps = (at * field(f"{name}Stride", axis) for axis, at in enumerate(indices))
                offset, stride = k.let(f"{name}Offset", sum(steps, start)), field(f"{name}RowStride")
                if gathers:
                    span, pieces = field(f"{name}Span", EDGE), field(f"{name}Rows", EDGE)
                    return (
                        Window(offset, span, pieces, stride, field(f"{name}Pitch"))
                        if strided
                        else Window(offset, span)
                    )
                return Window(offset, run, rows, stride, ROW_PITCH) if strided else Window(offset, run)

            output = window("y", 0, False)
            windows: list[Window] = []
            for i, (name, mode) in enumerate(zip(self.names, layout.modes, strict=True)):
                if mode <= Mode.SINGLE:
                    windows.append(output if mode == Mode.WHOLE else Window(0, 1))
                elif layout.twin(i) < i:
                    windows.append(windows[layout.twin(i)])
                else:
                    windows.append(
                        window(name, self._field(i, "Start", EDGE if mode.gathers else None), mode.gathers)
                    )
            yield output, windows

    def _load(self, i: int, queue: Buffer, window: Window) -> None:
        k = self.k
        target = local = k.alloc(queue, f"{self.names[i]}Local", self.xs[i].dtype)
        source = self.xs[i][window.offset]
        with ExitStack() as loops:
            for depth in range(self.layout.copy_loops * self.layout.modes[i].gathers):
                at = loops.enter_context(
                    k.loop(f"copy{depth}", self._field(i, "CopyCount", EDGE + 4 * depth))
                )
                source, target = (
                    source[at * self._field(i, "CopyStride", depth)],
                    target[at * self._field(i, "CopyPitch", depth)],
                )
            k.copy(target, source, *window[1:], whole_blocks=True)
        k.enque(local)

    def _compute(self, count: Scalar, windows: list[Window]) -> None:
        k = self.k
        if self.layout.loops and self.result not in [
            self.values[i] for i in self.staged if i not in self.kept
        ]:
            count = k.let("count", count)
        held = {
            i: k.deque(queue, f"{self.names[i]}Local", self.xs[i].dtype) for i, queue in self.queues.items()
        }
        result = k.alloc(self.out, "yLocal", self.y.dtype)
        given: dict[Value, Ref | Callable[[Ref], None]] = {
            self.values[i]: partial(self._fetch, i, windows[i]) for i in self.staged
        }
        given |= {self.values[i]: ref for i, ref in (held | self.kept).items()}
        self.code.emit(k, self.temporaries, self.result, result, count, given)
        k.enque(result)
        for local in held.values():
            k.free(local)

    def _fetch(self, i: int, window: Window, dst: Ref) -> None:
        """Brings an operand's part of the pass through the shared queue, and lays it out as the output is."""
        k, mode, dtype = self.k, self.layout.modes[i], self.xs[i].dtype
        self._load(i, self.staging, window)
        source = local = k.deque(self.staging, f"{self.names[i]}Local", dtype)
        if self.values[i].dtype != dtype:
            source = self.temporaries.take(16, FLOAT16)
            k.call("Cast", source, local, count=self._field(i, "Lanes") if mode.gathers else 1, mode="NONE")
        if mode == Mode.SINGLE:
            k.call("Duplicate", _words(dst), k.get_value(f"{self.names[i]}Bits", _words(source)), count=TILE)
        elif mode.gathers:
            self._gather(i, _words(dst), _words(source))
        else:
            code = Arithmetic(self.platform.arch)
            value = code.given(dtype)
            code.emit(k, self.temporaries, value, dst, window.lanes, {value: local})
        if source is not local:
            self.temporaries.give_back(16, source)
        k.free(local)

    def _gather(self, i: int, dst: Ref, source: Ref) -> None:
        table = self.tables.get(self.layout.twin(i))
        if own := table is None or self.layout.reverses:
            known, table = table, self.temporaries.take(32, UINT32)
            if known is None:
                self._offsets(i, table)
            if self.layout.reverses:
                # A reversed axis starts at the far end of the part, which is nearer in the last box.
                code = Arithmetic(self.platform.arch)
                places = code.given(INT32)
                offsets = self._in_bytes(code, i, code.binary("Add", places, self._field(i, "Base", EDGE)))
                code.emit(self.k, self.temporaries, offsets, table, WHOLE_BOX.lanes, {places: known or table})
        assert table is not None
        self.k.call("Gather", dst, source, table, count=WHOLE_BOX.lanes)
        if own:
            self.temporaries.give_back(32, table)

    def _offsets(self, i: int, table: Ref) -> None:
        """For each lane of a box, where its element lies in the operand's part.

        The chip has no integer division. Lanes count from 0.5, so no quotient is near a whole number.
        """
        code = Arithmetic(self.platform.arch)
        lane = code.step("CreateVecIndex", FLOAT32, 0.5)
        row = code.convert(code.binary("Div", lane, ROW_PITCH), INT32, "FLOOR")
        column = code.binary("Sub", lane, code.binary("Mul", code.convert(row, FLOAT32), ROW_PITCH))
        place = code.binary("Mul", row, self._field(i, "RowWeight"))
        for axis in range(self.layout.inner):
            quotient = code.convert(code.binary("Div", column, field("innerPeriod", axis)), INT32, "FLOOR")
            place = code.binary(
                "Add", place, code.binary("Mul", quotient, self._field(i, "InnerWeight", axis))
            )
        result = place if self.layout.reverses else self._in_bytes(code, i, place)
        code.emit(self.k, self.temporaries, result, table, WHOLE_BOX.lanes, {})

    def _in_bytes(self, code: Arithmetic, i: int, place: Value) -> Value:
        """The lanes between two rows are never stored, but must still point into the buffer."""
        inside = (
            code.clamp(place, 0, TILE - 1) if self.layout.reverses else code.binary("Min", place, TILE - 1)
        )
        return code.binary("Mul", inside, self.values[i].dtype.itemsize)


def copy_program(name: str, formula: Formula, platform: Platform, buffering: int) -> Program:
    """An expression that is just one of its inputs needs no vector instruction."""
    k, source = Builder(platform), formula.sources[formula.used[0]]
    xs = [k.tensor(f"x{i}", "input", dtype) for i, dtype in enumerate(formula.dtypes)]
    dtype = formula.dtypes[source]
    y, queue = k.tensor("y", "output", dtype), k.queue("ioQueue", "BIND", buffering, TILE * dtype.itemsize)
    with passes(k) as (offset, count):
        copy_through(k, queue, y[offset], xs[source][offset], count, dtype, whole_blocks=True)
    return k.program(name, SPLIT_STRUCT)
