"""The kernels of Gather and GatherND. The output is planes of rows, and an index picks each row's source."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tiling.core.dtypes import FLOAT16, FLOAT32
from tiling.core.integers import ceil_div, round_up
from tiling.core.shapes import TensorSpec
from tiling.graph.sizes import Dims
from tiling.kernel.expr import Scalar, differ, equal, field, maximum, minimum, select
from tiling.kernel.program import Ref
from tiling.lower import walker
from tiling.lower.queues import Queue
from tiling.ops.flat import same_bits
from tiling.ops.movement.tables import TILE_UNIT, Offsets, Table
from tiling.ops.steps import TILE, Stepped, axis_named, pitch_of
from tiling.ops.traced import Host
from tiling.plans import Plan, Verdict
from tiling.schedule.grid import Grid
from tiling.schedule.keys import GATHERED, step_key
from tiling.schedule.loops import COLUMN, PLANE, ROW, Method

AXES = axis_named(PLANE), axis_named(ROW), axis_named(COLUMN)
ROWS, COLUMNS, TILE_ROWS = field("rowNum"), field("columnNum"), field("tileRowNum")
SOURCE, BATCH_ROWS = field("sourceDataNum"), field("batchRowNum")
AXIS = field("axisLength", 0)
OUT_OF_RANGE = "an index is outside -n to n - 1, where n is the length of its axis"


class Gathering(Stepped):
    """Each row has one index for each of `lengths`. With `batched`, a run of rows has a source of its own."""

    grid, axes = Grid(AXES[::-1]), AXES

    def __init__(self, host: Host, lengths: Dims, batched: bool, in_ub: bool) -> None:
        own = [SOURCE] * in_ub + [BATCH_ROWS] * batched
        super().__init__(host, host.settings.buffering or 2, *own)
        self.fields.given("axisLength", tuple(lengths))
        (self.dtype, self.index_dtype), self.depth, self.batched = host.dtypes, len(lengths), batched
        self.title, k = "inside UB" if in_ub else "by rows", self.k
        self.block = k.platform.block_bytes // self.dtype.itemsize
        self.x, self.indices = (
            k.tensor("x", "input", self.dtype),
            k.tensor("indices", "input", self.index_dtype),
        )
        self.y = k.tensor("y", "output", self.dtype)
        (self._in_ub if in_ub else self._by_rows)()
        method, form = GATHERED if in_ub else Method.TILES.value, self.depth + 50 * batched
        units = {"tileDataNum": self.block, "tileRowNum": k.platform.block_bytes // self.index_dtype.itemsize}
        if in_ub:
            units = {"tileDataNum": TILE_UNIT, "tileRowNum": 8, "sourceDataNum": self.block}
        self.finish(step_key(method, self.buffering, form, host.dtypes, self.dtype), units)

    def _index_queue(self, indices: Scalar) -> Queue:
        buffer = self.k.queue("inQueueIndices", "VECIN", 1, indices * self.index_dtype.itemsize)
        return Queue(self.k, buffer, "indexLocal", self.index_dtype)

    def _source_row(self, indices: Ref, start: Scalar) -> Scalar:
        """The scalar unit reads a row's indices, and checks, wraps and clamps each."""
        k = self.k
        for axis in range(self.depth):
            length, index = field("axisLength", axis), k.get_value("index", indices[axis])
            k.require((index >= 0 - length) & (index < length), "past_end", OUT_OF_RANGE)
            place = select(index < 0, maximum(index + length, 0), minimum(length - 1, index))
            start = k.let("sourceRow", start * length + place)
        return start

    def _by_rows(self) -> None:
        """One copy fetches a row for all the planes of the tile."""
        k, dtype, depth = self.k, self.dtype, self.depth
        index_queue = self._index_queue(TILE_ROWS * depth)
        queue = Queue(k, k.queue("ioQueue", "BIND", self.buffering, TILE * dtype.itemsize), "local", dtype)
        with walker.tiles(k, self.grid) as spans:
            (plane, planes), (first, rows), (column, columns) = (spans[axis.name] for axis in AXES)
            pitch = k.let("pitch", round_up(columns, self.block))

            def load(local: Ref) -> None:
                copy = partial(k.copy, src=self.indices[first * depth], count=rows * depth)
                with index_queue.loaded(copy) as indices, k.loop("i", rows) as i:
                    row = self._source_row(
                        indices[i * depth], (first + i) // BATCH_ROWS if self.batched else plane
                    )
                    x_pitch = pitch_of(planes, AXIS * COLUMNS, columns)
                    k.copy(
                        local[i * pitch],
                        self.x[row * COLUMNS + column],
                        columns,
                        planes,
                        x_pitch,
                        rows * pitch,
                    )

            def store(local: Ref) -> None:
                # A tile that has all the rows is evenly spaced in y, and one copy stores it.
                stores = k.let("stores", select(equal(rows, ROWS), 1, planes))
                pieces = k.let("pieces", planes * rows // stores)
                with k.loop("store", stores) as each:
                    target = self.y[((plane + each) * ROWS + first) * COLUMNS + column]
                    y_pitch = pitch_of(pieces, COLUMNS, columns)
                    k.copy(target, local[each * pieces * pitch], columns, pieces, y_pitch)

            queue.copy_through(load, store)

    def _in_ub(self) -> None:
        """The planes' sources lie whole in UB. They and the table are kept while tiles share them."""
        k, dtype = self.k, self.dtype
        source = k.buffer("xKept", SOURCE * dtype.itemsize, dtype)
        wide = k.buffer("xWide", SOURCE * 2, FLOAT16) if dtype.itemsize == 1 else None
        queue = Queue(
            k, k.queue("outQueueY", "VECOUT", self.buffering, TILE * dtype.itemsize), "yLocal", dtype
        )
        table, places = Table(k, dtype), k.buffer("places", TILE_ROWS * 4, FLOAT32)
        kept_plane, kept_row = k.let("keptPlane", -1), k.let("keptRow", -1)
        with walker.tiles(k, self.grid) as spans:
            (plane, planes), (first, rows) = spans[PLANE], spans[ROW]
            with k.when(differ(first, kept_row)):
                with k.stage("ReadIndices"):
                    self._places(table, places, first, rows)
                with k.stage("BuildOffsets"):
                    self._offsets(table, places, rows)
                k.assign(kept_row, first)
            with k.when(differ(plane, kept_plane)):
                with k.stage("CopyIn"):
                    k.sync("V", "MTE2")
                    k.copy(source, self.x[plane * AXIS * COLUMNS], planes * AXIS * COLUMNS)
                    k.sync("MTE2", "V")
                    words = table.widened(source, wide, planes * AXIS * COLUMNS)
                k.assign(kept_plane, plane)
            length = k.let("length", planes * rows * COLUMNS)
            with k.stage("Compute"), queue.filled() as local:
                table.gather(local, words, length)
            with k.stage("CopyOut"):
                queue.store(partial(k.copy, self.y[(plane * ROWS + first) * COLUMNS], count=length))

    def _places(self, table: Table, places: Ref, first: Scalar, count: Scalar) -> None:
        """The indices, checked, clamped and wrapped. float32 keeps a valid one exact, and a bad one bad."""
        k, code = self.k, Offsets(self.k)
        queue = self._index_queue(table.piece)
        excess = k.buffer("excess", table.piece * 4, FLOAT32)
        k.call("Duplicate", excess, 0, count=table.piece)
        with table.pieces("read", count) as (start, length):
            raw, so_far = code.given(self.index_dtype), code.given(FLOAT32)
            index = code.convert(raw, FLOAT32)
            valid = code.clamp(index, 0 - AXIS, AXIS - 1)
            worst = code.binary("Max", so_far, code.unary("Abs", code.binary("Sub", index, valid)))
            place = code.scaled(valid, code.clamp(valid, -1, 0), 0 - AXIS)
            with queue.loaded(partial(k.copy, src=self.indices[first + start], count=length)) as local:
                code.emit(table.temporaries, worst, excess, length, {raw: local, so_far: excess})
                code.emit(table.temporaries, place, places[start], length, {raw: local})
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

    def _offsets(self, table: Table, places: Ref, count: Scalar) -> None:
        code, row_words = Offsets(self.k), COLUMNS * table.words
        with table.pieces("lane", field("tilePlaneNum") * count * row_words) as (first, length):
            row, column = code.divmod(code.step("CreateVecIndex", FLOAT32, first), row_words)
            plane, index = code.divmod(row, count)
            array = code.given(FLOAT32)
            word = code.scaled(column, code.scaled(code.lookup(array, index), plane, AXIS), row_words)
            offset = code.in_bytes(word, table.word)
            code.emit(table.temporaries, offset, table.offsets[first], length, {array: places})

    def sample(self, plan: Plan, draw: Callable[[TensorSpec], Any]) -> list[Any]:
        import numpy as np

        x, indices = map(draw, plan.inputs)
        # The drawn integers are few, so they only seed indices that span their axes.
        rng, sizes = np.random.default_rng(np.abs(indices.flat[:8])), np.maximum(plan.values["axisLength"], 1)
        drawn = rng.integers(-sizes, sizes, (indices.size // self.depth, self.depth))
        return [x, drawn.astype(indices.dtype).reshape(indices.shape)]

    def verdicts(self, plan: Plan, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Verdict]:
        """An index out of range has a finding of its own, so here it is clamped."""
        import numpy as np

        (x, indices), (y,) = inputs, outputs
        if not y.size:
            return same_bits(y, y)
        if plan.op == "gather":
            axis = plan.attrs["axis"] % len(plan.inputs[0].shape)
            return same_bits(
                np.take(x, indices.astype(np.int64).clip(-x.shape[axis], x.shape[axis] - 1), axis), y
            )
        batches = plan.attrs["batch_dims"]
        sizes = np.array(x.shape[batches : batches + indices.shape[-1]])
        picks = np.moveaxis(indices.clip(-sizes, sizes - 1), -1, 0)
        return same_bits(x[(*np.indices(indices.shape[:-1])[:batches], *picks)], y)
