"""The kernels of Gather, from x[outer, axis, inner] to y[outer, index, inner]."""

from platform_profiles import Platform
from tiling.core.dtypes import FLOAT16, FLOAT32, DType
from tiling.core.integers import ceil_div, round_up
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Expr, Scalar, differ, equal, field, maximum, minimum, select
from tiling.kernel.program import Buffer, Program, Ref
from tiling.ops.movement.grid import TILE, boxes, grid_fields, pitch_of
from tiling.ops.movement.tables import Offsets, Table
from tiling.ops.shares import struct_of

AXES = ("outer", "index", "inner")
AXIS, INDICES, INNER = field("axisNum"), field("indexNum"), field("innerNum")
BOX_INDICES, SOURCE = field("boxIndexNum"), field("sourceDataNum")
OUT_OF_RANGE = "an index is outside -axisNum to axisNum - 1, where axisNum is the length of the axis"


class Writer:
    def __init__(self, dtype: DType, index_dtype: DType, platform: Platform, buffering: int) -> None:
        self.dtype, self.index_dtype, self.buffering = dtype, index_dtype, buffering
        self.k = k = Builder(platform)
        self.x, self.indices = k.tensor("x", "input", dtype), k.tensor("indices", "input", index_dtype)
        self.y = k.tensor("y", "output", dtype)

    def _program(self, *fields: str) -> Program:
        lengths = grid_fields(AXES) | dict.fromkeys(("axisNum", *fields), 0)
        return self.k.program("Gather", struct_of("GatherTilingData", lengths))

    def _load_indices(self, queue: Buffer, first: Scalar, count: Scalar) -> Ref:
        local = self.k.alloc(queue, "indexLocal", self.index_dtype)
        self.k.copy(local, self.indices[first], count)
        self.k.enque(local)
        return self.k.deque(queue, "indexLocal", self.index_dtype)

    def by_rows(self) -> Program:
        """The scalar unit reads each index, and one copy fetches that row for all the outers of the box."""
        k, dtype = self.k, self.dtype
        index_queue = k.queue("inQueueIndices", "VECIN", 1, BOX_INDICES * self.index_dtype.itemsize)
        queue = k.queue("ioQueue", "BIND", self.buffering, TILE * dtype.itemsize)
        with boxes(k, AXES) as ((outer, outers), (first, count), (inner, length)):
            pitch = k.let("pitch", round_up(length, k.platform.block_bytes // dtype.itemsize))
            with k.stage("CopyIn"):
                indices = self._load_indices(index_queue, first, count)
                local = k.alloc(queue, "xLocal", dtype)
                with k.loop("i", count) as i:
                    index = k.get_value("index", indices[i])
                    k.require((index >= 0 - AXIS) & (index < AXIS), "past_end", OUT_OF_RANGE)
                    row = k.let("row", select(index < 0, maximum(index + AXIS, 0), minimum(AXIS - 1, index)))
                    source = self.x[(outer * AXIS + row) * INNER + inner]
                    x_pitch = pitch_of(outers, AXIS * INNER, length)
                    k.copy(local[i * pitch], source, length, outers, x_pitch, count * pitch)
                k.enque(local)
                k.free(indices)
            with k.stage("CopyOut"):
                local = k.deque(queue, "yLocal", dtype)
                # A box that has all the indices is evenly spaced in y, and one copy stores it.
                stores = k.let("stores", select(equal(count, INDICES), 1, outers))
                rows = k.let("rows", outers * count // stores)
                with k.loop("store", stores) as store:
                    target = self.y[((outer + store) * INDICES + first) * INNER + inner]
                    k.copy(target, local[store * rows * pitch], length, rows, pitch_of(rows, INNER, length))
                k.free(local)
        return self._program()

    def in_ub(self) -> Program:
        """The box's outers lie whole in UB. They and the table are kept for as long as boxes share them."""
        k, dtype = self.k, self.dtype
        source = k.buffer("xKept", SOURCE * dtype.itemsize, dtype)
        wide = k.buffer("xWide", SOURCE * 2, FLOAT16) if dtype.itemsize == 1 else None
        queue = k.queue("outQueueY", "VECOUT", self.buffering, TILE * dtype.itemsize)
        table, places = Table(k, dtype), k.buffer("places", BOX_INDICES * 4, FLOAT32)
        kept_outer, kept_index = k.let("keptOuter", -1), k.let("keptIndex", -1)
        with boxes(k, AXES[:2]) as ((outer, outers), (first, count)):
            with k.when(differ(first, kept_index)):
                with k.stage("ReadIndices"):
                    self._places(table, places, first, count)
                with k.stage("BuildOffsets"):
                    self._offsets(table, places, count)
                k.assign(kept_index, first)
            with k.when(differ(outer, kept_outer)):
                with k.stage("CopyIn"):
                    k.sync("V", "MTE2")
                    k.copy(source, self.x[outer * AXIS * INNER], outers * AXIS * INNER)
                    k.sync("MTE2", "V")
                    words = table.widened(source, wide, outers * AXIS * INNER)
                k.assign(kept_outer, outer)
            length = k.let("length", outers * count * INNER)
            with k.stage("Compute"):
                local = k.alloc(queue, "yLocal", dtype)
                table.gather(local, words, length)
                k.enque(local)
            with k.stage("CopyOut"):
                local = k.deque(queue, "yLocal", dtype)
                k.copy(self.y[(outer * INDICES + first) * INNER], local, length)
                k.free(local)
        return self._program("sourceDataNum")

    def _places(self, table: Table, places: Ref, first: Expr, count: Expr) -> None:
        """The indices, checked, clamped and wrapped. float32 keeps a valid one exact, and a bad one bad."""
        k, code = self.k, Offsets(self.k)
        queue = k.queue("inQueueIndices", "VECIN", 1, table.piece * self.index_dtype.itemsize)
        excess = k.buffer("excess", table.piece * 4, FLOAT32)
        k.call("Duplicate", excess, 0, count=table.piece)
        with table.pieces("read", count) as (start, length):
            local = self._load_indices(queue, first + start, length)
            raw, so_far = code.given(self.index_dtype), code.given(FLOAT32)
            index = code.convert(raw, FLOAT32)
            valid = code.clamp(index, 0 - AXIS, AXIS - 1)
            worst = code.binary("Max", so_far, code.unary("Abs", code.binary("Sub", index, valid)))
            place = code.scaled(valid, code.clamp(valid, -1, 0), 0 - AXIS)
            code.emit(table.temporaries, worst, excess, length, {raw: local, so_far: excess})
            code.emit(table.temporaries, place, places[start], length, {raw: local})
            k.free(local)
        self._require_zeros(excess, table.piece)

    def _require_zeros(self, excess: Ref, count: Scalar) -> None:
        """Folds the upper half onto the lower until one block is left, which the scalar unit reads."""
        k, lanes = self.k, self.k.platform.block_bytes // 4
        left = k.let("lanesLeft", count)
        # The longest piece has 510 blocks.
        with k.loop("fold", 9), k.when(left > lanes):
            half = k.let("lowerHalf", ceil_div(left, 2 * lanes) * lanes)
            k.call("Max", excess, excess, excess[half], count=left - half)
            k.assign(left, half)
        with k.loop("lane", lanes) as lane:
            k.require(k.get_value("laneExcess", excess[lane]) < 1, "past_end", OUT_OF_RANGE)

    def _offsets(self, table: Table, places: Ref, count: Expr) -> None:
        code, row_words = Offsets(self.k), INNER * table.words
        with table.pieces("lane", field("boxOuterNum") * count * row_words) as (first, length):
            row, column = code.divmod(code.step("CreateVecIndex", FLOAT32, first), row_words)
            outer, index = code.divmod(row, count)
            array = code.given(FLOAT32)
            word = code.scaled(column, code.scaled(code.lookup(array, index), outer, AXIS), row_words)
            offset = code.in_bytes(word, table.word)
            code.emit(table.temporaries, offset, table.offsets[first], length, {array: places})
