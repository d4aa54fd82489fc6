"""The kernel program of an expression: how each input reaches UB, flat or box by box."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import partial
from typing import NamedTuple

from platform_profiles import Platform
from tiling.core.dtypes import BOOL, FLOAT16, FLOAT32, INT16, INT32, UINT8, UINT32, DType
from tiling.core.layout import Field, Struct
from tiling.core.partition import round_up
from tiling.kernel import hardware
from tiling.kernel.arithmetic import Arithmetic
from tiling.kernel.builder import Builder
from tiling.kernel.expr import CORE, Expr, Scalar, differ, equal, field, maximum, minimum, select
from tiling.kernel.lanes import Temporaries, Value
from tiling.kernel.program import Buffer, Program, Ref
from tiling.ops.elementwise.boxes import PITCH
from tiling.ops.elementwise.graph import Nodes
from tiling.ops.elementwise.lower import Lowering
from tiling.ops.flat import SPLIT_STRUCT, copy_through, passes

RESIDENT_INPUTS = 4  # further broadcast inputs are fetched again for every pass
TILE = field("tileDataNum")


class Mode(IntEnum):
    """How an input reaches UB. The values are digits of the tiling key."""

    WHOLE = 0  # it has the output's shape
    SINGLE = 1  # it is one element
    REPEATED = 2  # it is broadcast from box to box only
    SPREAD = 3  # it is broadcast inside a box, by Gather


class Layout(NamedTuple):
    """`loops` counts the run axis, the row axis and the outer axes; it is 0 for a flat split."""

    modes: tuple[Mode, ...]
    loops: int = 0
    inner: int = 0  # the axes of a run

    def resident(self) -> list[int]:
        """The inputs that keep a buffer of their own from pass to pass."""
        return [i for i, mode in enumerate(self.modes) if mode != Mode.WHOLE][:RESIDENT_INPUTS]

    def struct(self) -> Struct:
        if not self.loops:
            return SPLIT_STRUCT
        scalars = "smallCoreBoxNum bigCoreBoxNum tailBlockNum tileDataNum"
        scalars += " runLength runTail rowNum rowTail yRowStride"
        fields = dict.fromkeys(scalars.split(), 0) | dict.fromkeys(
            ("boxCount", "boxPeriod", "yStride"), self.loops
        )
        if Mode.SPREAD in self.modes:
            fields["innerPeriod"] = self.inner
        for i, mode in enumerate(self.modes):
            if mode >= Mode.REPEATED:
                fields |= {f"x{i}Stride": self.loops, f"x{i}RowStride": 0}
            if mode == Mode.SPREAD:
                fields |= {f"x{i}RunLength": 0, f"x{i}RunTail": 0, f"x{i}InnerWeight": self.inner}
        return Struct(
            "BoxTilingData", tuple(Field(n, "int64_t", (size,) if size else ()) for n, size in fields.items())
        )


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


def _in_ub(dtype: DType) -> DType:
    return UINT8 if dtype == BOOL else dtype


def _spread_type(dtype: DType) -> DType:
    """Gather and Duplicate move 16 or 32 bits, so 8-bit inputs are widened before they are spread."""
    return FLOAT16 if dtype.itemsize == 1 else dtype


def _words(ref: Ref) -> Ref:
    return ref.view({2: INT16, 4: INT32}.get(ref.dtype.itemsize, ref.dtype))


class Writer:
    def __init__(
        self, nodes: Nodes, dtypes: tuple[DType, ...], layout: Layout, platform: Platform, buffering: int
    ):
        self.layout, self.platform = layout, platform
        self.k = k = Builder(platform)
        self.dtypes = [_in_ub(dtype) for dtype in dtypes]
        self.xs = [k.tensor(f"x{i}", "input", dtype) for i, dtype in enumerate(self.dtypes)]
        self.y = k.tensor("y", "output", _in_ub(nodes[-1].dtype))
        self.code, modes = Lowering(platform.arch), layout.modes
        spread = [
            _spread_type(d) if mode in (Mode.SINGLE, Mode.SPREAD) else d
            for d, mode in zip(self.dtypes, modes, strict=True)
        ]
        self.values = dict(enumerate(map(self.code.given, spread)))
        self.result = self.code.result(nodes, self.values)
        needed = {step.result for step in self.code.schedule(self.result)}
        used = [i for i, value in self.values.items() if value in needed]

        # Inputs that the position's event ids leave without a queue share one, and are moved out of it.
        whole, room = (
            [i for i in used if modes[i] == Mode.WHOLE],
            hardware.queue_buffers(platform.arch) // buffering,
        )
        queued = whole if len(whole) == len(used) <= room else whole[: room - 1]
        self.queues = {
            i: k.queue(f"inQueueX{i}", "VECIN", buffering, TILE * self.dtypes[i].itemsize) for i in queued
        }
        self.staged = [i for i in used if i not in self.queues]
        if self.staged:
            widest = max((self.dtypes[i].itemsize for i in self.staged if modes[i] != Mode.SINGLE), default=0)
            count, size = (buffering, TILE * widest) if widest else (1, platform.block_bytes)
            self.staging = k.queue("inQueue", "VECIN", count, size)
        self.out = k.queue("outQueueY", "VECOUT", buffering, TILE * self.y.dtype.itemsize)
        self.resident = {
            i: k.buffer(f"x{i}Kept", TILE * spread[i].itemsize, spread[i])
            for i in layout.resident()
            if i in used
        }
        self.tables = {
            i: k.buffer(f"x{i}Offsets", TILE * 4, UINT32) for i in self.resident if modes[i] == Mode.SPREAD
        }
        self.temporaries = Temporaries(k, TILE)

    def program(self, name: str) -> Program:
        k, modes = self.k, self.layout.modes
        for i, table in self.tables.items():
            with k.stage(f"IndexX{i}"):
                self._offsets(i, table)
        for i in self.resident:
            if modes[i] == Mode.SINGLE:
                with k.stage(f"KeepX{i}"):
                    self._fetch(i, Window(0, 1), self.resident[i])
        kept = {i: k.let(f"x{i}KeptOffset", -1) for i in self.resident if modes[i] != Mode.SINGLE}
        with self._boxes() if self.layout.loops else self._flat() as (output, windows):
            for i, offset in kept.items():
                with k.when(differ(windows[i].offset, offset)):
                    with k.stage(f"KeepX{i}"):
                        self._fetch(i, windows[i], self.resident[i])
                    k.assign(offset, windows[i].offset)
            if self.queues:
                with k.stage("CopyIn"):
                    for i, queue in self.queues.items():
                        self._load(i, queue, windows[i])
            with k.stage("Compute"):
                self._compute(
                    output.lanes if self.layout.loops == 0 else k.let("count", output.lanes), windows
                )
            with k.stage("CopyOut"):
                result = k.deque(self.out, "yLocal", self.y.dtype)
                k.copy(self.y[output.offset], result, *output[1:], whole_blocks=True)
                k.free(result)
        return k.program(name, self.layout.struct())

    @contextmanager
    def _flat(self) -> Iterator[tuple[Window, list[Window]]]:
        with passes(self.k) as (offset, count):
            whole = Window(offset, count)
            yield whole, [whole if mode == Mode.WHOLE else Window(0, 1) for mode in self.layout.modes]

    @contextmanager
    def _boxes(self) -> Iterator[tuple[Window, list[Window]]]:
        k, layout = self.k, self.layout
        big, small, big_cores = field("bigCoreBoxNum"), field("smallCoreBoxNum"), field("tailBlockNum")
        first = k.let("firstBox", minimum(CORE, big_cores) * (big - small) + CORE * small)
        with k.loop("loop", k.let("loops", select(big_cores > CORE, big, small))) as loop:
            box = k.let("box", first + loop)
            names = ["runIndex", "rowIndex", *(f"outerIndex{axis}" for axis in range(layout.loops - 2))]
            indices = [
                k.let(n, box // field("boxPeriod", a) % field("boxCount", a)) for a, n in enumerate(names)
            ]

            def sized(axis: int, full: str, tail: str) -> Expr:
                size: Expr = select(
                    equal(indices[axis], field("boxCount", axis) - 1), field(tail), field(full)
                )
                return size

            run = k.let("run", sized(0, "runLength", "runTail"))
            # Without DataCopyPad a box has one row.
            rows = k.let("rows", sized(1, "rowNum", "rowTail")) if self.platform.has_datacopypad else 1

            def window(name: str, mode: Mode) -> Window:
                offset = k.let(
                    f"{name}Offset", sum(at * field(f"{name}Stride", a) for a, at in enumerate(indices))
                )
                own, full, stride = run, field("runLength"), field(f"{name}RowStride")
                if mode == Mode.SPREAD:
                    own, full = (
                        k.let(f"{name}Run", sized(0, f"{name}RunLength", f"{name}RunTail")),
                        field(f"{name}RunLength"),
                    )
                if not isinstance(rows, Expr):
                    return Window(offset, own)
                if mode == Mode.SPREAD:
                    return Window(
                        offset, own, select(stride > 0, rows, 1), maximum(stride, own), round_up(full, PITCH)
                    )
                return Window(offset, own, rows, stride, round_up(full, PITCH))

            output = window("y", Mode.WHOLE)
            special = {Mode.WHOLE: output, Mode.SINGLE: Window(0, 1)}
            yield output, [special.get(mode) or window(f"x{i}", mode) for i, mode in enumerate(layout.modes)]

    def _load(self, i: int, queue: Buffer, window: Window) -> None:
        local = self.k.alloc(queue, f"x{i}Local", self.dtypes[i])
        self.k.copy(local, self.xs[i][window.offset], *window[1:], whole_blocks=True)
        self.k.enque(local)

    def _compute(self, count: Scalar, windows: list[Window]) -> None:
        k = self.k
        held = {i: k.deque(queue, f"x{i}Local", self.dtypes[i]) for i, queue in self.queues.items()}
        result = k.alloc(self.out, "yLocal", self.y.dtype)
        given: dict[Value, Ref | Callable[[Ref], None]] = {
            self.values[i]: partial(self._fetch, i, windows[i]) for i in self.staged
        }
        given |= {self.values[i]: ref for i, ref in (held | self.resident).items()}
        self.code.emit(k, self.temporaries, self.result, result, count, given)
        k.enque(result)
        for local in held.values():
            k.free(local)

    def _fetch(self, i: int, window: Window, dst: Ref) -> None:
        """Brings an input's part of the pass through the shared queue, and lays it out as the output is."""
        k, mode, dtype = self.k, self.layout.modes[i], self.dtypes[i]
        self._load(i, self.staging, window)
        source = local = k.deque(self.staging, f"x{i}Local", dtype)
        if mode in (Mode.WHOLE, Mode.REPEATED):
            code = Arithmetic(self.platform.arch)
            value = code.given(dtype)
            code.emit(k, self.temporaries, value, dst, window.lanes, {value: local})
            k.free(local)
            return
        if dtype.itemsize == 1:
            source = self.temporaries.take(16, FLOAT16)
            k.call("Cast", source, local, count=window.lanes, mode="NONE")
        if mode == Mode.SINGLE:
            k.call("Duplicate", _words(dst), k.get_value(f"x{i}Bits", _words(source)), count=TILE)
        else:
            table = self.tables.get(i) or self.temporaries.take(32, UINT32)
            if i not in self.tables:
                self._offsets(i, table)
            k.call("Gather", _words(dst), _words(source), table, count=self._box_lanes())
            if i not in self.tables:
                self.temporaries.give_back(32, table)
        if source is not local:
            self.temporaries.give_back(16, source)
        k.free(local)

    def _box_lanes(self) -> Scalar:
        run = field("runLength")
        return Window(0, run, field("rowNum"), None, round_up(run, PITCH)).lanes

    def _offsets(self, i: int, table: Ref) -> None:
        """For each lane of a box, the byte offset of its element in the input's part.

        The chip has no integer division. Lanes count from 0.5, so no quotient is near a whole number.
        """
        code = Arithmetic(self.platform.arch)
        pitch, own_pitch = (round_up(field(name), PITCH) for name in ("runLength", f"x{i}RunLength"))
        lane = code.step("CreateVecIndex", FLOAT32, 0.5)
        row = code.convert(code.binary("Div", lane, pitch), INT32, "FLOOR")
        column = code.binary("Sub", lane, code.binary("Mul", code.convert(row, FLOAT32), pitch))
        offset = code.binary("Mul", row, select(field(f"x{i}RowStride") > 0, own_pitch, 0))
        for axis in range(self.layout.inner):
            quotient = code.convert(code.binary("Div", column, field("innerPeriod", axis)), INT32, "FLOOR")
            offset = code.binary("Add", offset, code.binary("Mul", quotient, field(f"x{i}InnerWeight", axis)))
        # The lanes between two rows are never stored, but must still point into the buffer.
        offset = code.binary(
            "Mul", code.binary("Min", offset, TILE - 1), _spread_type(self.dtypes[i]).itemsize
        )
        code.emit(self.k, self.temporaries, offset, table, self._box_lanes(), {})


def copy_program(
    name: str, dtypes: tuple[DType, ...], source: int, platform: Platform, buffering: int
) -> Program:
    """An expression that is just one of its inputs needs no vector instruction."""
    k, dtype = Builder(platform), dtypes[source]
    xs = [k.tensor(f"x{i}", "input", own) for i, own in enumerate(dtypes)]
    y, queue = k.tensor("y", "output", dtype), k.queue("ioQueue", "BIND", buffering, TILE * dtype.itemsize)
    with passes(k) as (offset, count):
        copy_through(k, queue, y[offset], xs[source][offset], count, dtype, whole_blocks=True)
    return k.program(name, SPLIT_STRUCT)
