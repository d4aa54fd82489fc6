"""Cumulative sums within a tile. Each step adds a copy that is shifted twice as far as the one before."""

from tiling.core.dtypes import FLOAT32, INT32, UINT16, UINT32
from tiling.kernel.expr import Scalar
from tiling.kernel.instructions import BLOCK_BYTES
from tiling.kernel.lanes import Layout, Value
from tiling.kernel.program import Ref
from tiling.lower.code import GATHERED_LANES, TileCode
from tiling.lower.repeats import RowCalls, Rows
from tiling.schedule.loops import COLUMN, PLANE, ROW

BLOCK_LANES = BLOCK_BYTES // 4
DOUBLINGS = 12  # enough for the most rows of a tile, and for the most blocks of a row


class Scan:
    """Along a tile's rows or its columns, of 32-bit lanes."""

    def __init__(self, code: TileCode, role: str, reverse: bool) -> None:
        self.code, self.k, self.tile, self.role, self.reverse = code, code.k, code.tile, role, reverse

    def summed(self, x: Value, exclusive: bool) -> Value:
        code = self.code
        x = code.expanded(x, self.tile.axes)
        if exclusive:
            x = self._gathered(x, 1) if self.role == COLUMN else self._next_row(x)
        if self.role == COLUMN:
            for distance in (1, 2, 4):
                x = code.binary("Add", x, self._gathered(x, distance))

        def double(dst: Ref, src: Ref, spare: Ref) -> None:
            self._copy(dst, src)
            distance = self.k.let("distance", BLOCK_LANES if self.role == COLUMN else self.tile.pitch)
            with self.k.loop("doubling", DOUBLINGS), self.k.when(distance < self._length):
                self._copy(spare, dst)
                self._add_shifted(dst, spare, distance)
                self.k.assign(distance, 2 * distance)

        return code.record("Scan", x.dtype, (x, code.scratch(x, x.layout)), x.layout, action=double)

    def _gathered(self, x: Value, distance: int) -> Value:
        """Each lane's neighbour in its row, or 0. An operand starts on a block, so less takes Gather."""
        code, tile = self.code, self.tile
        tile.limits.most_lanes = min(tile.limits.most_lanes, GATHERED_LANES)
        places = code.record("CreateVecIndex", INT32, (0,), x.layout)
        places = code.binary("Add", places, distance if self.reverse else -distance)
        offsets = code.binary("Mul", code.clamp(places, 0, tile.lanes(x.layout) - 1), 4)
        neighbours = code.record("Gather", x.dtype, (x, offsets.view(UINT32)), x.layout)

        line = code.record("CreateVecIndex", INT32, (0,), Layout(frozenset({COLUMN})))
        if self.reverse:
            line = code.binary("Add", code.binary("Mul", line, -1), tile.count(COLUMN) - 1)
        before = code.expanded(code.convert(line, FLOAT32), tile.axes)
        return code.select(code.test("GE", before, distance), neighbours, 0, x.dtype)

    def _next_row(self, x: Value) -> Value:
        def shift(dst: Ref, src: Ref) -> None:
            self.k.call("Duplicate", dst, 0, count=self.tile.lanes(x.layout))
            self._add_shifted(dst, src, self.tile.pitch)

        return self.code.record("ShiftRows", x.dtype, (x,), x.layout, action=shift)

    @property
    def _length(self) -> Scalar:
        """The lanes that one sum runs over: a row, or a plane."""
        return self.tile.count(COLUMN) if self.role == COLUMN else self.tile.count(ROW) * self.tile.pitch

    def _copy(self, dst: Ref, src: Ref) -> None:
        count = 2 * self.tile.lanes(Layout(self.tile.axes))
        self.k.call("Or", *(ref.view(UINT16) for ref in (dst, src, src)), count=count)

    def _add_shifted(self, dst: Ref, src: Ref, distance: Scalar) -> None:
        tile, lines, pitch = self.tile, self.tile.count(PLANE), self._length
        if self.role == COLUMN:
            lines, pitch = lines * tile.count(ROW), tile.pitch
        dst, src = (dst, src[distance]) if self.reverse else (dst[distance], src)
        operands = [Rows(ref, pitch) for ref in (dst, dst, src)]
        RowCalls(self.k, operands, lines, self._length - distance).write("Add", operands)
        self.code.forget_calls()
