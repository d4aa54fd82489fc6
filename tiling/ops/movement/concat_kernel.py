"""The kernels of Concat and Split. The whole is rows by columns, and a part is some columns of every row."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from platform_profiles import Platform
from tiling.core.dtypes import FLOAT16, FLOAT32, DType
from tiling.core.integers import round_up
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Expr, Scalar, differ, field, maximum, minimum, select
from tiling.kernel.program import Program, Ref
from tiling.ops.movement.grid import TILE, boxes, grid_fields, pitch_of
from tiling.ops.movement.tables import Offsets, Table
from tiling.ops.shares import struct_of

AXES = ("row", "column")
CAPACITIES = (8, 64, 512, 4096)  # the parts that a struct has room for
COLUMNS, BOX_ROWS, PARTS = field("columnNum"), field("boxRowNum"), field("partNum")


def capacity_for(parts: int) -> int:
    return next(capacity for capacity in CAPACITIES if capacity >= parts)


class Group(NamedTuple):
    """The parts of a packed box.

    In UB the whole's rows lie `pitch` apart. The parts lie one after another, each with boxRowNum rows.
    """

    first: Expr
    parts: Expr
    left: Expr
    width: Expr
    pitch: Expr


class Writer:
    """Concat if `joins`, else Split: the same copies, the other way round."""

    def __init__(self, joins: bool, dtype: DType, parts: int, platform: Platform, buffering: int) -> None:
        self.joins, self.dtype, self.buffering = joins, dtype, buffering
        self.k = k = Builder(platform)
        x = k.tensor("x", "input", dtype, parts if joins else None)
        y = k.tensor("y", "output", dtype, None if joins else parts)
        self.parts, self.whole = (x, y) if joins else (y, x)
        self.fields = grid_fields(AXES) | {
            "partNum": 0,
            "searchSteps": 0,
            "partStart": capacity_for(parts) + 1,
        }

    def _program(self) -> Program:
        name = "Concat" if self.joins else "Split"
        return self.k.program(name, struct_of(f"{name}TilingData", self.fields))

    @contextmanager
    def _each_part(
        self, name: str, first: Scalar, count: Scalar, backwards: bool = False
    ) -> Iterator[tuple[Expr, Expr, Expr]]:
        """Yields the number, first column and width of each part that is not empty."""
        k = self.k
        with k.loop(f"{name}Step", count) as step:
            part = k.let(name, first + (count - 1 - step if backwards else step))
            start = k.let(f"{name}Column", field("partStart", part))
            width = k.let(f"{name}Width", field("partStart", part + 1) - start)
            with k.when(width > 0):
                yield part, start, width

    def _part_at(self, name: str, column: Expr) -> Expr:
        """By bisection, the last part that starts at or before `column`."""
        k = self.k
        low, high = k.let(name, 0), k.let(f"{name}Bound", PARTS)
        with k.loop(f"{name}Step", field("searchSteps")):
            middle = k.let(f"{name}Probe", (low + high) // 2)
            with k.when(field("partStart", middle) <= column):
                k.assign(low, middle)
            with k.otherwise():
                k.assign(high, middle)
        return low

    def strided(self) -> Program:
        """Each part's share of a box passes through UB by itself, and the copies do the rearranging."""
        k, dtype = self.k, self.dtype
        queue = k.queue("ioQueue", "BIND", self.buffering, TILE * dtype.itemsize)
        with boxes(k, AXES) as ((row, rows), (column, columns)):
            end = k.let("columnEnd", column + columns)
            first, last = self._part_at("firstPart", column), self._part_at("lastPart", end - 1)
            with self._each_part("part", first, last - first + 1) as (part, start, width):
                left = k.let("left", maximum(column, start))
                count = k.let("count", minimum(end, start + width) - left)
                sides = [
                    (self.parts.of(part)[row * width + left - start], width),
                    (self.whole[row * COLUMNS + left], COLUMNS),
                ]
                (x, x_pitch), (y, y_pitch) = sides if self.joins else reversed(sides)
                with k.stage("CopyIn"):
                    local = k.alloc(queue, "xLocal", dtype)
                    k.copy(local, x, count, rows, pitch_of(rows, x_pitch, count))
                    k.enque(local)
                with k.stage("CopyOut"):
                    local = k.deque(queue, "yLocal", dtype)
                    k.copy(y, local, count, rows, pitch_of(rows, y_pitch, count))
                    k.free(local)
        return self._program()

    def packed(self) -> Program:
        """A box holds whole parts, so each of them is one burst, and Gather does the rearranging."""
        k, dtype = self.k, self.dtype
        inward = k.queue("inQueueX", "VECIN", self.buffering, TILE * dtype.itemsize)
        outward = k.queue("outQueueY", "VECOUT", self.buffering, TILE * dtype.itemsize)
        wide = k.buffer("xWide", TILE * 2, FLOAT16) if dtype.itemsize == 1 else None
        table, kept = Table(k, dtype), k.let("keptColumn", -1)
        with boxes(k, AXES) as ((row, rows), (column, columns)):
            group = self._group(column, k.let("columnEnd", column + columns))
            with k.when(differ(column, kept)):
                with k.stage("BuildOffsets"):
                    (self._joining_offsets if self.joins else self._splitting_offsets)(table, group)
                k.assign(kept, column)
            with k.stage("CopyIn"):
                local = k.alloc(inward, "xLocal", dtype)
                self._move(local, group, row, rows, loads=True)
                k.enque(local)
            with k.stage("Compute"):
                source, result = k.deque(inward, "xLocal", dtype), k.alloc(outward, "yLocal", dtype)
                read, written = (group.width, group.pitch) if self.joins else (group.pitch, group.width)
                table.gather(result, table.widened(source, wide, BOX_ROWS * read), BOX_ROWS * written)
                k.enque(result)
                k.free(source)
            with k.stage("CopyOut"):
                local = k.deque(outward, "yLocal", dtype)
                self._move(local, group, row, rows, loads=False)
                k.free(local)
        return self._program()

    def _group(self, column: Expr, end: Expr) -> Group:
        """The parts that end in these columns."""
        k, block = self.k, self.k.platform.block_bytes // self.dtype.itemsize
        first, following = self._part_at("firstPart", column), self._part_at("nextPart", end)
        count = k.let("partCount", select(end < COLUMNS, following, PARTS) - first)
        left = k.let("left", field("partStart", first))
        width = k.let("width", field("partStart", first + count) - left)
        pitch = k.let("pitch", select(width < COLUMNS, round_up(width, block), width))
        return Group(first, count, left, width, pitch)

    def _move(self, local: Ref, group: Group, row: Expr, rows: Expr, loads: bool) -> None:
        k = self.k

        def copy(ub: Ref, gm: Ref, count: Scalar, bursts: Scalar = 1, pitch: Scalar | None = None) -> None:
            k.copy(ub if loads else gm, gm if loads else ub, count, bursts, pitch)

        if loads == self.joins:
            with self._each_part("part", group.first, group.parts) as (part, start, width):
                copy(local[BOX_ROWS * (start - group.left)], self.parts.of(part)[row * width], rows * width)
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
            k.call("Duplicate", shifts, (BOX_ROWS - 1) * before, count=before + width * words)
            k.call("Duplicate", widths, width * words, count=before + width * words)
        with table.pieces("lane", BOX_ROWS * group.pitch * words) as (first, count):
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
            with table.pieces("lane", BOX_ROWS * width * words) as (first, count):
                row, column = code.divmod(code.step("CreateVecIndex", FLOAT32, first), width * words)
                place = code.scaled(code.binary("Add", column, before), row, group.pitch * words)
                dst = table.offsets[BOX_ROWS * before + first]
                code.emit(table.temporaries, code.in_bytes(place, table.word), dst, count, {})
