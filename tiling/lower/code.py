"""Vector code over the values of a tile, which broadcasts and reduces by the chip's fast instructions.

A value is computed only along the axes on which it varies, so one that is the same for a row is computed
once for the row. It is broadcast by the instruction that reads it, with a stride of 0.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from tiling.core.dtypes import FLOAT16, FLOAT32, INT16, INT32, INT64, UINT8, UINT16, UINT32, DType
from tiling.core.integers import ceil_div
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Expr, Scalar, var
from tiling.kernel.hardware import gather_reach
from tiling.kernel.instructions import BLOCK_BYTES, INSTRUCTIONS, MAX_REPEATS, REPEAT_BLOCKS, REPEAT_BYTES
from tiling.kernel.integers import Halves, Integers
from tiling.kernel.lanes import Layout, Operand, Source, Step, Temporaries, Value, count_of
from tiling.kernel.program import Ref
from tiling.lower import repeats
from tiling.lower.repeats import RowCalls, Rows
from tiling.lower.tile import BRCB_LANES, TileShape
from tiling.schedule.loops import COLUMN, PLANE, ROW

Axes = frozenset[str]
_BY_ROWS = ("Add", "Sub", "Mul", "Div", "Max", "Min")
_SCALAR = Layout(form="plain", step=0)  # of a value that is a variable of the scalar unit
GATHERED_LANES = MAX_REPEATS * REPEAT_BYTES // 4


class NeedsOnePlane(Exception):
    """The values of several planes' rows would not start on blocks."""


def _words(x: Value) -> Value:
    """Instructions that only move data take few types, so the others pass as unsigned integers."""
    return (
        x if x.dtype in (FLOAT16, FLOAT32) else x.view({2: UINT16, 4: UINT32}.get(x.dtype.itemsize, x.dtype))
    )


def neutral(instruction: str, dtype: DType) -> int | float:
    """What a reduction by Add, Max or Min starts from."""
    if instruction == "Add":
        return 0
    low, high = (-math.inf, math.inf) if dtype.is_float else (dtype.values[0], dtype.values[-1])
    return low if instruction == "Max" else high


class TileCode(Integers):
    def __init__(self, k: Builder, tile: TileShape) -> None:
        super().__init__(k)
        self.tile = tile
        self._variables: dict[Expr, int] = {}  # the step that reads each from UB
        self._prepared: RowCalls | None = None

    # Broadcasting

    def step(self, name: str, dtype: DType, *args: Operand, mode: str | None = None, width: int = 0) -> Value:
        values = [arg for arg in args if isinstance(arg, Value)]
        layouts = {value.layout for value in values} or {Layout()}
        if len(layouts) == 1:
            return self.record(name, dtype, args, layouts.pop(), mode, width)
        axes = frozenset().union(*(layout.axes for layout in layouts))
        strided = name in _BY_ROWS and dtype.itemsize in (2, 4) and COLUMN in axes
        args = tuple(self._aligned(arg, axes, strided) if isinstance(arg, Value) else arg for arg in args)
        return self.record(name, dtype, args, Layout(axes), mode, width)

    def binary(self, name: str, a: Operand, b: Operand) -> Value:
        dtype = next(x.dtype for x in (a, b) if isinstance(x, Value))
        if any(isinstance(x, Value) and x.layout.axes for x in (a, b)) and dtype.itemsize in (2, 4):
            if name == "Sub" and dtype.is_float and isinstance(b, Value) and not b.layout.axes:
                name, b = "Add", super().binary("Mul", b, -1)  # Add has a form with a scalar
            a, b = (self.scalar(x) if isinstance(x, Value) and not x.layout.axes else x for x in (a, b))
        return super().binary(name, a, b)

    def scalar(self, x: Value) -> Scalar:
        """A value that is one element, for the scalar unit."""
        source = self.steps[x.step]
        if source.name == "Duplicate" and source.result == x:
            assert not isinstance(source.args[0], Value)
            return source.args[0]
        read = self.record("GetValue", x.dtype, (x,), _SCALAR)
        variable = var(f"value{read.step}")
        self._variables[variable] = read.step
        return variable

    def _aligned(self, x: Value, axes: Axes, strided: bool) -> Value:
        """An operand for a step along these axes; with `strided`, one that the step can broadcast itself."""
        if strided and x.layout.axes:
            return x if COLUMN in x.layout.axes else self.spread(x)
        return self.expanded(x, axes)

    def expanded(self, x: Value, axes: Axes) -> Value:
        """The value written out along all these axes."""
        own, layout = x.layout.axes, Layout(axes)
        if own == axes:
            return x
        if x.is_mask:
            flags = self.expanded(self.convert(x.view(UINT8), FLOAT16), axes)
            return self.test("GT", flags, 0).view(x.dtype)
        if x.width != 8 * x.dtype.itemsize and COLUMN not in own:
            # It is seen as words of another width, and whole elements must be repeated.
            return self.expanded(x.view({8: UINT8, 32: INT32, 64: INT64}[x.width]), axes).view(x.dtype)
        if x.width == 64 and COLUMN not in own and self.in_halves(INT64):
            return self._by_halves(x, lambda half: self.expanded(half, axes))
        if x.width == 8 and COLUMN not in own:
            return self.convert(self.expanded(self.convert(x, FLOAT16), axes), x.dtype)
        if not own:
            source = self.steps[x.step]
            one = (
                source.result
                if source.name == "Duplicate"
                else x.view({2: INT16, 4: INT32}.get(x.dtype.itemsize, x.dtype))
            )
            return self.record("Duplicate", one.dtype, (self.scalar(one),), layout).view(x.dtype)
        if COLUMN not in axes:
            raise NeedsOnePlane
        words = (x if COLUMN in own else self.spread(x)).view(UINT16)
        return self.record("Or", UINT16, (words, words), layout, width=x.width).view(x.dtype)

    def spread(self, x: Value) -> Value:
        """Each element in a block of its own. One of 8 bits comes first in its block."""
        if x.layout.axes == {PLANE}:
            raise NeedsOnePlane
        if x.width == 8:
            return self.spread(self.convert(self.convert(x, FLOAT16), INT16)).view(x.dtype)
        if x.width == 64 and self.in_halves(INT64):
            # Each half fills blocks, and the odd lanes take the upper one. `odd` has all bits set in those.
            low, high = map(self.spread, self.halves(x.view(INT64)))
            lane = self.record("CreateVecIndex", INT32, (0,), low.layout)
            odd = self.step("ShiftRight", INT32, self.step("ShiftLeft", INT32, lane, 31), 31)
            both = self.binary("Add", low, self.bitwise("And", odd, self.binary("Sub", high, low)))
            return both.view(x.dtype)
        words, layout = _words(x), x.layout._replace(form="blocks")
        if self.has("Brcb", words.dtype):

            def action(dst: Ref, src: Ref) -> None:
                repeats.spread(self.k, dst, src, self.tile.lanes(x.layout))

            return self.record("Spread", words.dtype, (words,), layout, action=action).view(x.dtype)
        # The 310B lacks Brcb, and has no limit on Gather.
        in_block = BLOCK_BYTES // x.dtype.itemsize
        lane = self.record("CreateVecIndex", INT32, (0,), x.layout._replace(step=in_block))
        offsets = self.binary(
            "Mul", self.step("ShiftRight", INT32, lane, in_block.bit_length() - 1), x.dtype.itemsize
        )
        return self.record("Gather", words.dtype, (words, offsets.view(UINT32)), layout).view(x.dtype)

    # Rearranging what was loaded

    def _by_halves(self, x: Value, rearrange: Callable[[Value], Value]) -> Value:
        return self.joined(Halves(*map(rearrange, self.halves(x.view(INT64))))).view(x.dtype)

    def _as_words(self, x: Value, rearrange: Callable[[Value], Value]) -> Value:
        if x.width == 64 and self.in_halves(INT64):
            return self._by_halves(x, lambda half: self._as_words(half, rearrange))
        if x.width == 8:
            return self.convert(rearrange(_words(self.convert(x, FLOAT16))).view(FLOAT16), x.dtype)
        return rearrange(_words(x)).view(x.dtype)

    def transposed(self, x: Value) -> Value:
        """From the transposed form to the plain one."""
        layout, tile = Layout(x.layout.axes), self.tile

        def action(dst: Ref, src: Ref) -> None:
            with self._planes(layout) as plane:
                dst, src = dst[plane * tile.count(ROW) * tile.pitch], src[plane * tile.height * tile.pitch]
                repeats.transpose(self.k, dst, src, tile.count(ROW), tile.pitch, tile.height)

        return self._as_words(x, lambda w: self.record("Transpose", w.dtype, (w,), layout, action=action))

    def picked(self, x: Value, backwards: bool) -> Value:
        """From lanes that lie a step apart to the plain form. Gather is slow, and the last resort."""
        layout = Layout(x.layout.axes)
        if x.layout.step == 2 and not backwards and (x.width < 64 or self.in_halves(INT64)):
            return self._as_words(x, lambda w: self.record("GatherMask", w.dtype, (w,), layout, "counter"))
        inner = COLUMN if COLUMN in layout.axes else ROW
        itemsize, limits = max(x.dtype.itemsize, 2), self.tile.limits
        reached = gather_reach(self.k.platform.arch, itemsize) // (itemsize * x.layout.step)
        limits.most_lanes = min(limits.most_lanes, GATHERED_LANES, reached)
        places = self.record("CreateVecIndex", INT32, (0,), layout)
        if backwards:
            along = self.record("CreateVecIndex", INT32, (0,), Layout(frozenset({inner})))
            mirrored = self.binary("Add", self.binary("Mul", along, -2), self.tile.count(inner) - 1)
            places = self.binary("Max", self._padded_sum(places, mirrored), 0)

        def gather(source: Value) -> Value:
            offsets = self.binary("Mul", places, x.layout.step * source.dtype.itemsize)
            return self.record("Gather", source.dtype, (source, offsets.view(UINT32)), layout)

        return self._as_words(x, gather)

    def _padded_sum(self, places: Value, shift: Value) -> Value:
        """The lanes between two rows are never stored, but they too must point into the buffer."""
        if places.layout == shift.layout:
            return self.binary("Add", places, shift)

        def action(dst: Ref, src: Ref, row: Ref) -> None:
            self.k.call("Adds", dst, src, 0, count=self.tile.lanes(places.layout))
            self._by_rows("Add", [(dst, places.layout), (dst, places.layout), (row, shift.layout)], 32)

        return self.record("Mirror", INT32, (places, shift), places.layout, action=action)

    # Reducing

    def reduced(self, instruction: str, x: Value, role: str) -> Value:
        """`x` reduced by Add, Max or Min along the tile's rows or its columns."""
        x = self.expanded(x, self.tile.axes)
        along = self._along_columns if role == COLUMN else self._along_rows
        return along(instruction, x, Layout(self.tile.axes - {role}))

    def _along_columns(self, instruction: str, x: Value, layout: Layout) -> Value:
        """A row of several repeats is folded into one, that into one block, and that into one lane."""
        k, lines, folded = self.k, self.tile.lanes(layout), layout._replace(form="repeats")
        lanes, columns = REPEAT_BYTES // x.dtype.itemsize, self.tile.count(COLUMN)
        name, start = "BlockReduce" + instruction.replace("Add", "Sum"), neutral(instruction, x.dtype)

        def fold(dst: Ref, src: Ref) -> None:
            k.call("Duplicate", dst, start, count=lines * lanes)
            total = Rows(dst, lanes, advances=False)
            operands = total, Rows(src, self.tile.pitch), total
            self._calls(operands, lines, columns).write(instruction, operands)

        def to_blocks(dst: Ref, src: Ref, spare: Ref) -> None:
            with k.when(var(f"{COLUMN}s") > lanes):
                fold(spare, src)
                repeats.reduce_blocks(k, name, dst, Rows(spare, lanes), lines, lanes)
            with k.otherwise():
                k.call("Duplicate", dst, start, count=lines * REPEAT_BLOCKS)
                repeats.reduce_blocks(k, name, dst, Rows(src, self.tile.pitch), lines, columns)
            self.forget_calls()

        def to_lanes(dst: Ref, src: Ref) -> None:
            repeats.reduce_blocks(k, name, dst, Rows(src, lanes), ceil_div(lines, BRCB_LANES), lanes)

        if not x.dtype.is_float:
            value = self.record("FoldColumns", x.dtype, (x,), folded, instruction, action=fold)
            return self._integer_lanes(instruction, value, layout)
        args, blocks = (x, self.scratch(x, folded)), layout._replace(form="blocks")
        value = self.record("FoldColumns", x.dtype, args, blocks, instruction, action=to_blocks)
        return self.record("ReduceBlocks", x.dtype, (value,), layout, instruction, action=to_lanes)

    def _integer_lanes(self, instruction: str, folded: Value, layout: Layout) -> Value:
        """BlockReduce takes floats alone, so the lanes of each row's first block are gathered and joined."""
        lanes, block = REPEAT_BYTES // 4, BLOCK_BYTES // 4

        def halve(dst: Ref, src: Ref) -> None:
            for half in (lanes // 2, lanes // 4, block):
                operands = [Rows(ref, lanes) for ref in (dst, src, src[half])]
                self._calls(operands, self.tile.lanes(layout), half).write(instruction, operands)
                src = dst

        halved = self.record("HalveRepeats", INT32, (folded,), folded.layout, instruction, action=halve)
        starts = self.binary("Mul", self.record("CreateVecIndex", INT32, (0,), layout), REPEAT_BYTES)
        offsets = (self.binary("Add", starts, 4 * lane).view(UINT32) for lane in range(block))
        total, *others = (self.record("Gather", INT32, (halved, each), layout) for each in offsets)
        for other in others:
            total = self.binary(instruction, total, other)
        return total

    def _along_rows(self, instruction: str, x: Value, layout: Layout) -> Value:
        k, tile = self.k, self.tile
        planes, rows = tile.count(PLANE), tile.count(ROW)

        def fold(dst: Ref, src: Ref) -> None:
            if dst != src:
                k.call("Or", *(ref.view(UINT16) for ref in (dst, src, src)), count=2 * tile.lanes(x.layout))
            repeats.fold_rows(k, instruction, dst, planes, rows, tile.pitch)
            self.forget_calls()

        def first_rows(dst: Ref, src: Ref) -> None:
            result, source = (
                Rows(dst.view(UINT16), 2 * tile.pitch),
                Rows(src.view(UINT16), 2 * rows * tile.pitch),
            )
            if planes == 1:
                k.call("Or", result.ref, source.ref, source.ref, count=result.pitch)
            else:
                self._calls([result, source], planes, result.pitch).write("Or", [result, source, source])

        folded = self.record("FoldRows", x.dtype, (x,), x.layout, instruction, action=fold)
        return self.record("FirstRows", x.dtype, (folded,), layout, action=first_rows)

    def scratch(self, x: Value, layout: Layout) -> Value:
        """Room that a step on `x` may overwrite."""
        return self.record("Scratch", x.dtype, (x,), layout, action=lambda dst, src: None)

    # Emitting

    def sources(self, step: Step) -> list[int]:
        read = (self._variables[x] for x in step.args if isinstance(x, Expr) and x in self._variables)
        return [*super().sources(step), *read]

    def is_scalar(self, value: Value) -> bool:
        return value.layout == _SCALAR

    def size(self, value: Value) -> Scalar:
        return 0 if self.is_scalar(value) else self.tile.size(value.layout, value.width)

    def name(self, value: Value) -> str:
        if value.is_mask or self.tile.flat or value.layout.form != "plain":
            return super().name(value) if value.layout.form == "plain" else value.layout.form
        axes = value.layout.axes
        return "tile" if axes == self.tile.axes else "line" if COLUMN in axes else "perRow" if axes else "one"

    def in_place(self, step: Step) -> bool:
        return (
            INSTRUCTIONS[step.name].in_place
            if step.name in INSTRUCTIONS
            else step.name in ("FoldRows", "HalveRepeats")
        )

    def goes_by_rows(self, step: Step) -> bool:
        layouts = {arg.layout for arg in step.args if isinstance(arg, Value)}
        return step.name in (*_BY_ROWS, "Or") and layouts != {step.result.layout}

    def write(self, step: Step, dst: Ref, args: Sequence[Ref | Scalar]) -> None:
        layout = step.result.layout
        refs = [
            (ref, x.layout)
            for ref, x in zip(args, step.args, strict=True)
            if isinstance(x, Value) and isinstance(ref, Ref)
        ]
        if step.action:
            step.action(dst, *args)
        elif step.name == "GetValue":
            self.k.get_value(f"value{step.result.step}", refs[0][0])
        elif self.goes_by_rows(step):
            self._by_rows(step.name, [(dst, layout), *refs], step.result.width)
        else:
            in_lane = BLOCK_BYTES * 8 // step.result.width if layout.form == "blocks" else layout.step
            count = count_of(step, self.tile.lanes(layout) * in_lane)
            self.k.call(step.name, dst, *args, count=count, mode=step.mode)

    def emit_all(
        self,
        temporaries: Temporaries,
        results: Sequence[tuple[Value, Source | None]],
        given: Mapping[Value, Source | None],
    ) -> None:
        self.forget_calls()
        super().emit_all(temporaries, results, given)

    def forget_calls(self) -> None:
        """After other code has declared the variables of its own row calls."""
        self._prepared = None

    def _calls(self, operands: Sequence[Rows], rows: Scalar, columns: Scalar) -> RowCalls:
        if not self._prepared or self._prepared.shape != RowCalls.shape_of(operands, rows, columns):
            self._prepared = RowCalls(self.k, operands, rows, columns)
        return self._prepared

    @contextmanager
    def _planes(self, layout: Layout) -> Iterator[Scalar]:
        if PLANE in layout.axes:
            with self.k.loop("plane", self.tile.count(PLANE)) as plane:
                yield plane
        else:
            yield 0

    def _by_rows(self, name: str, operands: Sequence[tuple[Ref, Layout]], width: int) -> None:
        """The planes join the rows where every operand has both or neither, and are a loop otherwise."""
        tile, (dst, result) = self.tile, operands[0]
        word = 8 * dst.dtype.itemsize
        lines = [role for role in (PLANE, ROW) if role in result.axes]
        joined = all(len(layout.axes & set(lines)) in (0, len(lines)) for _, layout in operands)

        def in_words(elements: Scalar) -> Scalar:
            return ceil_div(elements, word // width) if width < word else elements * (width // word)

        def rows(ref: Ref, layout: Layout, plane: Scalar) -> Rows:
            pitches, advances = tile.pitches(layout, width // 8), COLUMN in layout.axes
            pitch = pitches.get(lines[-1], 0) if lines else 0
            return Rows(
                ref[plane * in_words(pitches.get(PLANE, 0))], in_words(pitch), advances, int(advances)
            )

        count = math.prod(map(tile.count, lines if joined else [ROW]))
        columns = in_words(tile.lanes(Layout(frozenset({COLUMN}))))
        calls = self._calls([rows(ref, layout, 0) for ref, layout in operands], count, columns)
        with self._planes(Layout() if joined else result) as plane:
            calls.write(name, [rows(ref, layout, plane) for ref, layout in operands])
