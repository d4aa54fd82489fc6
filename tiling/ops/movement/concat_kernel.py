"""The kernels of Concat and Split. The whole is rows by columns, and a part is some columns of every row."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from tiling.core.dtypes import FLOAT16, FLOAT32
from tiling.core.integers import Number, round_up
from tiling.kernel.expr import Expr, Scalar, differ, evaluate, field, maximum, minimum, select
from tiling.kernel.program import Ref
from tiling.lower import walker
from tiling.lower.queues import Queue
from tiling.ops.flat import same_bits
from tiling.ops.movement.starts import Starts
from tiling.ops.movement.tables import TILE_UNIT, Offsets, Table
from tiling.ops.steps import TILE, Stepped, axis_named, pitch_of
from tiling.ops.traced import Host
from tiling.plans import Plan, Verdict
from tiling.schedule.grid import Grid, locate
from tiling.schedule.keys import GATHERED, step_key
from tiling.schedule.loops import COLUMN, ROW, Method

AXES = axis_named(ROW), axis_named(COLUMN)
COLUMNS, TILE_ROWS, PARTS, INNER = map(field, ("columnNum", "tileRowNum", "partNum", "innerNum"))


class Group(NamedTuple):
    """The parts of a packed tile.

    In UB the whole's rows lie `pitch` apart. The parts lie one after another, each with tileRowNum rows.
    """

    first: Expr
    parts: Expr
    left: Expr
    width: Expr
    pitch: Expr


class Parted(Stepped):
    """Concat or Split: the same copies, the other way round."""

    grid, axes = Grid(AXES[::-1]), AXES

    def __init__(self, host: Host, starts: Starts, packed: bool) -> None:
        super().__init__(host, host.settings.buffering or 2, INNER)
        self.joins, self.packed, self.starts = host.settings.op == "concat", packed, starts
        self.dtype, self.title = host.dtypes[0], "packed" if packed else "strided"
        k, dtype = self.k, self.dtype
        self.block = k.platform.block_bytes // dtype.itemsize
        x = k.tensor("x", "input", dtype, starts.parts if self.joins else None)
        y = k.tensor("y", "output", dtype, None if self.joins else starts.parts)
        self.parts, self.whole = (x, y) if self.joins else (y, x)
        self.fields.given("partNum", starts.parts)
        self.fields.given("searchSteps", (starts.parts - 1).bit_length())
        for name, (value, ctype) in starts.fields.items():
            self.fields.given(name, value, ctype)
        (self._packed if packed else self._strided)()
        key = step_key(
            GATHERED if packed else Method.TILES.value, self.buffering, starts.form, [dtype], dtype
        )
        self.finish(key, {"tileDataNum": TILE_UNIT if packed else self.block})

    def _start(self, part: Scalar) -> Number:
        """Its first column."""
        return self.starts.read(part) * INNER

    @contextmanager
    def _each_part(
        self, name: str, first: Scalar, count: Scalar, backwards: bool = False
    ) -> Iterator[tuple[Expr, Expr, Expr]]:
        """Yields the number, first column and width of each part that is not empty."""
        k = self.k
        with k.loop(f"{name}Step", count) as step:
            part = k.let(name, first + (count - 1 - step if backwards else step))
            start = k.let(f"{name}Column", self._start(part))
            width = k.let(f"{name}Width", self._start(part + 1) - start)
            with k.when(width > 0):
                yield part, start, width

    def _part_at(self, name: str, column: Scalar) -> Expr:
        """By bisection, the last part that starts at or before `column`."""
        k = self.k
        low, high = k.let(name, 0), k.let(f"{name}Bound", PARTS)
        with k.loop(f"{name}Step", field("searchSteps")):
            middle = k.let(f"{name}Probe", (low + high) // 2)
            with k.when(self._start(middle) <= column):
                k.assign(low, middle)
            with k.otherwise():
                k.assign(high, middle)
        return low

    def _strided(self) -> None:
        """Each part's share of a tile passes through UB by itself, and the copies do the rearranging."""
        k, dtype = self.k, self.dtype
        queue = Queue(k, k.queue("ioQueue", "BIND", self.buffering, TILE * dtype.itemsize), "local", dtype)
        with walker.tiles(k, self.grid) as spans:
            (row, rows), (column, columns) = spans[ROW], spans[COLUMN]
            end = k.let("columnEnd", column + columns)
            first, last = self._part_at("firstPart", column), self._part_at("lastPart", end - 1)
            with self._each_part("part", first, last - first + 1) as (part, start, width):
                left = k.let("left", maximum(column, start))
                count = k.let("count", minimum(end, start + width) - left)
                sides = [
                    (self.parts.of(part)[row * width + left - start], pitch_of(rows, width, count)),
                    (self.whole[row * COLUMNS + left], pitch_of(rows, COLUMNS, count)),
                ]
                (x, x_pitch), (y, y_pitch) = sides if self.joins else reversed(sides)
                queue.copy_through(
                    lambda local: k.copy(local, x, count, rows, x_pitch),
                    lambda local: k.copy(y, local, count, rows, y_pitch),
                )

    def _packed(self) -> None:
        """A tile holds whole parts, so each of them is one burst, and Gather does the rearranging."""
        k, dtype, size = self.k, self.dtype, TILE * self.dtype.itemsize
        inward = Queue(k, k.queue("inQueueX", "VECIN", self.buffering, size), "xLocal", dtype)
        outward = Queue(k, k.queue("outQueueY", "VECOUT", self.buffering, size), "yLocal", dtype)
        wide = k.buffer("xWide", TILE * 2, FLOAT16) if dtype.itemsize == 1 else None
        table, kept = Table(k, dtype), k.let("keptColumn", -1)
        with walker.tiles(k, self.grid) as spans:
            column, columns = spans[COLUMN]
            group = self._group(column, k.let("columnEnd", column + columns))
            with k.when(differ(column, kept)):
                with k.stage("BuildOffsets"):
                    (self._joining_offsets if self.joins else self._splitting_offsets)(table, group)
                k.assign(kept, column)
            with k.stage("CopyIn"):
                inward.load(partial(self._move, group, *spans[ROW], True))
            with k.stage("Compute"), inward.taken() as source, outward.filled() as result:
                read, written = (group.width, group.pitch) if self.joins else (group.pitch, group.width)
                table.gather(result, table.widened(source, wide, TILE_ROWS * read), TILE_ROWS * written)
            with k.stage("CopyOut"):
                outward.store(partial(self._move, group, *spans[ROW], False))

    def _group(self, column: Scalar, end: Expr) -> Group:
        """The parts that end in these columns."""
        k, block = self.k, self.block
        first, following = self._part_at("firstPart", column), self._part_at("nextPart", end)
        count = k.let("partCount", select(end < COLUMNS, following, PARTS) - first)
        left = k.let("left", self._start(first))
        width = k.let("width", self._start(first + count) - left)
        pitch = k.let("pitch", select(width < COLUMNS, round_up(width, block), width))
        return Group(first, count, left, width, pitch)

    def _move(self, group: Group, row: Scalar, rows: Scalar, loads: bool, local: Ref) -> None:
        k = self.k

        def copy(ub: Ref, gm: Ref, count: Scalar, bursts: Scalar = 1, pitch: Scalar | None = None) -> None:
            k.copy(ub if loads else gm, gm if loads else ub, count, bursts, pitch)

        if loads == self.joins:
            with self._each_part("part", group.first, group.parts) as (part, start, width):
                copy(local[TILE_ROWS * (start - group.left)], self.parts.of(part)[row * width], rows * width)
            return
        with k.when(group.width < COLUMNS):
            copy(local, self.whole[row * COLUMNS + group.left], group.width, rows, COLUMNS)
        with k.otherwise():
            copy(local, self.whole[row * COLUMNS], rows * COLUMNS)

    def _joining_offsets(self, table: Table, group: Group) -> None:
        """The word in row r and column c comes from c + shifts[c] + r * widths[c]."""
        k, words, code = self.k, table.words, Offsets(self.k)
        shifts, widths = (k.buffer(name, table.piece * 4, FLOAT32) for name in ("shifts", "widths"))
        # Duplicate starts on a block, so each part fills from column 0, and earlier parts overwrite it.
        with self._each_part("filled", group.first, group.parts, backwards=True) as (_, start, width):
            before = k.let("before", (start - group.left) * words)
            k.call("Duplicate", shifts, (TILE_ROWS - 1) * before, count=before + width * words)
            k.call("Duplicate", widths, width * words, count=before + width * words)
        with table.pieces("lane", TILE_ROWS * group.pitch * words) as (first, count):
            given = {code.given(FLOAT32): shifts, code.given(FLOAT32): widths}
            row, column = code.divmod(code.step("CreateVecIndex", FLOAT32, first), group.pitch * words)
            # The lanes between two rows are never stored, but must still point into the buffer.
            column = code.binary("Min", column, group.width * words - 1)
            shift, pitch = (code.lookup(array, column) for array in given)
            offset = code.in_bytes(code.scaled(code.binary("Add", column, shift), row, pitch), table.word)
            code.emit(table.temporaries, offset, table.offsets[first], count, given)

    def _splitting_offsets(self, table: Table, group: Group) -> None:
        k, words, code = self.k, table.words, Offsets(self.k)
        with self._each_part("indexed", group.first, group.parts) as (_, start, width):
            before = k.let("before", (start - group.left) * words)
            with table.pieces("lane", TILE_ROWS * width * words) as (first, count):
                row, column = code.divmod(code.step("CreateVecIndex", FLOAT32, first), width * words)
                place = code.scaled(code.binary("Add", column, before), row, group.pitch * words)
                dst = table.offsets[TILE_ROWS * before + first]
                code.emit(table.temporaries, code.in_bytes(place, table.word), dst, count, {})

    def locate(self, plan: Plan, index: int) -> tuple[int, int, int] | None:
        """For Split, `index` is one of the first output."""
        value = partial(evaluate, fields=plan.values)

        def start(part: int) -> int:
            return int(value(self._start(part)))

        def part_start(column: int) -> int:
            """Of the part that holds a column; past the last one, the end."""
            return start(bisect_right(range(self.starts.parts + 1), column, key=start) - 1)

        row, column = divmod(index, value(COLUMNS) if self.joins else start(1))
        if not self.packed:
            return locate(self.grid, plan.block_dim, AXES, value, {ROW: row, COLUMN: column})
        # A part belongs to the tile in which it ends.
        last = start(bisect_right(range(self.starts.parts + 1), column, key=start)) - 1
        core, loop, _ = locate(self.grid, plan.block_dim, (), value, {ROW: row, COLUMN: last})
        wide = plan.values["tileColumnNum"]
        left, right = (part_start((last // wide + edge) * wide) for edge in (0, 1))
        return core, loop, row % value(TILE_ROWS) * (right - left) + column - left

    def verdicts(self, plan: Plan, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Verdict]:
        import numpy as np

        axis = plan.attrs["axis"] % len(plan.inputs[0].shape)
        if self.joins:
            return same_bits(np.concatenate(inputs, axis), outputs[0])
        parts = np.split(inputs[0], np.cumsum([y.shape[axis] for y in outputs])[:-1], axis)
        return [same_bits(part, y)[0] for part, y in zip(parts, outputs, strict=True)]
