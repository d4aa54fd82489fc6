"""The kernel of TopK that sorts.

A tile is a few lines. Each gets a slot of `slotLanes` lanes, and all the slots of a tile are sorted at once.
A line that outgrows its slot comes in chunks, each of which is merged into the best so far.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from tiling.core.dtypes import FLOAT32, INT32, INT64, UINT16, UINT32, DType
from tiling.core.integers import ceil_div, round_up
from tiling.kernel.arithmetic import Arithmetic
from tiling.kernel.expr import Expr, Scalar, differ, equal, field, minimum, select
from tiling.kernel.instructions import RECORD_BYTES, SORT_RUN
from tiling.kernel.lanes import Temporaries, Value
from tiling.kernel.program import Position, Ref
from tiling.lower import walker
from tiling.lower.queues import Queue
from tiling.lower.repeats import RowCalls, Rows
from tiling.ops.steps import TILE, axis_named, pitch_of
from tiling.ops.topk.ranking import PARTS, Ranking, Task, narrowed
from tiling.ops.traced import Host
from tiling.schedule.grid import Axis, Grid
from tiling.schedule.keys import SORTED, SORTED_ACROSS_CORES, step_key
from tiling.schedule.loops import COLUMN, PLANE, ROW

WORDS, HALVES = RECORD_BYTES // 4, RECORD_BYTES // 2  # a record is a float32 score and a uint32 index
BLOCK_RECORDS = 32 // RECORD_BYTES

PLANES, COLUMNS = axis_named(PLANE), axis_named(COLUMN)
AXIS, CHUNK = field("axisLength"), field("chunkLength")  # the second is the positions of one load
TOP, KEPT = field("topNum"), field("keptNum")  # k, and the records that are kept of a sorted run
WIDTH, MERGES = field("slotLanes"), field("mergeNum")
RANKS = field("outRanks")  # in one store
PITCH = field("pitch")  # elements in UB from one position, or rank, to the next
ALIGNED = field("linesAligned")  # whether each line lies in UB as one run that starts on a block
RESULT_PITCH = field("resultPitch")  # records from one slot's result to the next
IN_LENGTH, OUT_LENGTH, BEST_LENGTH = map(field, ("inDataNum", "outDataNum", "bestDataNum"))
PART_MERGES, GROUP = field("partMergeNum"), field("partGroupNum")  # the second is 4 to the first
_FIELDS = (
    AXIS,
    CHUNK,
    TOP,
    KEPT,
    WIDTH,
    MERGES,
    RANKS,
    PITCH,
    RESULT_PITCH,
    IN_LENGTH,
    OUT_LENGTH,
    BEST_LENGTH,
)
SLOTS, INNER = PLANES.tile * COLUMNS.tile, COLUMNS.size

Spans = Mapping[str, walker.Span]


class Best(NamedTuple):
    """The best records so far: how many each slot has, and which half of their room holds them."""

    length: Expr
    side: Expr


class Sort(Ranking):
    """With `across`, cores share each line. Its parts' best go through the workspace."""

    axes = PLANES, Axis(ROW, TOP, TOP), COLUMNS

    def __init__(self, host: Host, task: Task, across: bool, buffering: int) -> None:
        self.task, self.grid = task, Grid((PLANES, COLUMNS, *[PARTS] * across))
        self.title = self.reduction = "across cores" if across else "streamed"
        super().__init__(host, buffering, *_FIELDS, ALIGNED, *[PART_MERGES, GROUP] * across)
        k, dtype = self.k, task.dtype
        self.x = k.tensor("x", "input", dtype)
        self.outputs = k.tensor("values", "output", dtype), k.tensor("indices", "output", INT64)
        # These come first: Sort32 needs its result on a multiple of 256 B, and its operands on one of 128 B.
        self.spare = k.buffer("spare", TILE * RECORD_BYTES, FLOAT32)
        self.positions = k.buffer("positions", TILE * 4, INT32)
        self.in_offsets = k.buffer("inOffsets", TILE * 4, UINT32)
        # Behind the tile's records lie two halves for the best so far.
        self.records = k.buffer("records", (TILE + 2 * BEST_LENGTH) * RECORD_BYTES, FLOAT32)
        self.out_offsets = k.buffer("outOffsets", OUT_LENGTH * 4, UINT32)
        self.scores = k.buffer("scores", (IN_LENGTH + 1) * 4, FLOAT32)
        self.inward = self._queue("x", "VECIN", IN_LENGTH, dtype)
        self.outward = [
            self._queue(each.base.name, "VECOUT", OUT_LENGTH, each.dtype) for each in self.outputs
        ]

        with k.stage("Index"):
            self._tables()
        (self._across_cores if across else self._streamed)()
        method = SORTED_ACROSS_CORES if across else SORTED
        units = {"tileDataNum": SORT_RUN, "inDataNum": 1, "outDataNum": 1, "bestDataNum": BLOCK_RECORDS}
        self.finish(step_key(method, buffering, task.largest, [dtype], dtype), units)

    def swept(self) -> Sequence[Axis]:
        return PLANES, Axis(ROW, AXIS, CHUNK), COLUMNS

    def _queue(self, tensor: str, position: Position, length: Scalar, dtype: DType) -> Queue:
        name = f"{'in' if position == 'VECIN' else 'out'}Queue{tensor.title()}"
        buffer = self.k.queue(name, position, self.buffering, length * dtype.itemsize)
        return Queue(self.k, buffer, f"{tensor}Local", dtype)

    def _tables(self) -> None:
        """For each lane its position in the chunk, and the byte offsets that Gather needs in and out."""
        k, code = self.k, Arithmetic(self.k)
        temporaries = Temporaries(k, TILE)
        for buffer in (self.records, self.spare):
            temporaries.give_back(TILE * 4, buffer)
            temporaries.give_back(TILE * 4, buffer[TILE])

        def quotient(value: Value, divisor: Scalar) -> Value:
            # The chip has no integer division. With a half added, no quotient is near a whole number.
            exact = code.binary("Div", code.binary("Add", code.convert(value, FLOAT32), 0.5), divisor)
            return code.convert(exact, INT32, "FLOOR")

        def plus(total: Value, value: Value, weight: Scalar) -> Value:
            return code.binary("Add", total, code.binary("Mul", value, weight))

        lane, position = code.step("CreateVecIndex", INT32, 0), code.given(INT32)
        slot = code.step("ShiftRight", INT32, lane, 2 * MERGES + (SORT_RUN.bit_length() - 1))
        code.emit(temporaries, plus(lane, slot, 0 - WIDTH), self.positions, SLOTS * WIDTH, {})

        # A lane beyond the chunk reads the element behind the tile, which is -inf.
        offset = plus(plus(slot, quotient(slot, COLUMNS.tile), CHUNK * PITCH - COLUMNS.tile), position, PITCH)
        offset = plus(offset, code.binary("Max", code.binary("Add", position, 1 - CHUNK), 0), IN_LENGTH)
        offset = code.binary("Mul", code.binary("Min", offset, IN_LENGTH), 4)
        with k.when(equal(ALIGNED, 0)):
            code.emit(temporaries, offset, self.in_offsets, SLOTS * WIDTH, {position: self.positions})

        # The lanes between two rows are never stored, but must still point into the buffer.
        row = quotient(lane, PITCH)
        offset = plus(row, code.binary("Min", plus(lane, row, 0 - PITCH), COLUMNS.tile - 1), RESULT_PITCH)
        offset = plus(offset, quotient(row, RANKS), COLUMNS.tile * RESULT_PITCH - RANKS)
        code.emit(temporaries, code.binary("Mul", offset, RECORD_BYTES), self.out_offsets, OUT_LENGTH, {})

    def _move(self, tensor: Ref, length: Scalar, spans: Spans, rows: walker.Span, local: Ref) -> None:
        """Loads some positions of a tile's lines, or stores some ranks. With all columns they are one run."""
        k, (plane, planes), (column, columns) = self.k, spans[PLANE], spans[COLUMN]
        gm = tensor[(plane * length + rows.start) * INNER + column]
        sides = (local, gm) if tensor is self.x else (gm, local)
        with k.when(differ(COLUMNS.tile, INNER)):
            k.copy(*sides, columns, rows.length, pitch_of(rows.length, INNER, columns), PITCH)
        with k.otherwise():
            k.copy(*sides, planes * rows.length * INNER)

    def _sort(self, spans: Spans, chunk: walker.Span) -> Expr:
        """Loads a chunk and puts each slot's best records in order. Returns how far apart the slots then lie.

        The sorts are stable and the padding comes last, so it stays behind a real -inf too.
        """
        k, task, spare = self.k, self.task, self.spare
        with k.stage("CopyIn"):
            self.inward.load(partial(self._move, self.x, AXIS, spans, chunk))
        lanes = k.let("lanes", SLOTS * WIDTH)
        with k.stage("SortRuns"):
            count = k.let("count", spans[PLANE].length * chunk.length * PITCH)
            k.call("Duplicate", self.scores, -math.inf, count=IN_LENGTH + 1)
            with self.inward.taken() as local:
                scores = local
                if task.dtype != FLOAT32:
                    k.call("Cast", scores := self.scores, local, count=count, mode="NONE")
                if scores is local or not task.largest:
                    k.call("Muls", self.scores, scores, 1 if task.largest else -1, count=count)
            with k.when(ALIGNED > 0):
                slots, lines = Rows(spare.view(UINT16), 2 * WIDTH), Rows(self.scores.view(UINT16), 2 * CHUNK)
                k.call("Duplicate", spare, -math.inf, count=lanes)
                RowCalls(k, (slots, lines), SLOTS, lines.pitch).write("Or", (slots, lines, lines))
            with k.otherwise():
                k.call("Gather", spare, self.scores, self.in_offsets, count=lanes)
            k.call("Adds", labels := spare[TILE].view(INT32), self.positions, chunk.start, count=lanes)
            k.call("Sort32", self.records, spare, labels.view(UINT32), count=lanes)
        return self._merge_runs(lanes // SORT_RUN, SORT_RUN, MERGES, "MergeRuns")

    def _merge_runs(self, count: Scalar, length: Scalar, rounds: Scalar, stage: str) -> Expr:
        """Merges each four runs into one, so many times. Before that, each is cut to what is kept."""
        k = self.k
        runs, run = k.let("runs", count), k.let("run", length)
        with k.stage(stage), k.loop("round", rounds):
            kept = k.let("kept", minimum(run, KEPT))
            cut, whole = (
                Rows(self.spare.view(UINT16), kept * HALVES),
                Rows(self.records.view(UINT16), run * HALVES),
            )
            RowCalls(k, (cut, whole), runs, cut.pitch).write("Or", (cut, whole, whole))
            k.call("MrgSort", self.records, self.spare, kept, count=runs * kept, mode="fours")
            k.assign(run, 4 * kept)
            k.assign(runs, runs // 4)
        return run

    def _half(self, side: Scalar, slot: Scalar = 0) -> Ref:
        return self.records[(TILE + side * BEST_LENGTH + slot * RESULT_PITCH) * WORDS]

    def _no_best(self) -> Best:
        return Best(self.k.let("bestLength", 0), self.k.let("bestSide", 0))

    def _absorb(self, best: Best, pitch: Scalar, length: Expr, stage: str) -> None:
        """Merges the first `length` records of each slot into its best. Of equals, the older leads."""
        k = self.k
        with k.stage(stage), k.loop("slot", SLOTS) as slot:
            new, merged = self.records[slot * pitch * WORDS], self._half(1 - best.side, slot)
            with k.when(equal(best.length, 0)):
                halves = new.view(UINT16)
                k.call("Or", merged.view(UINT16), halves, halves, count=length * HALVES)
            with k.otherwise():
                old = self._half(best.side, slot)
                k.call("MrgSort", merged, old, best.length, new, count=best.length + length, mode="two")
        k.assign(best.length, minimum(best.length + length, KEPT))
        k.assign(best.side, 1 - best.side)

    def _scan(self, spans: Spans, start: Scalar, length: Scalar) -> Best:
        """A whole line that fits its slot is left where it was sorted."""
        k, best = self.k, self._no_best()
        with k.loop("step", ceil_div(length, CHUNK)) as step:
            first = k.let("chunkStart", start + step * CHUNK)
            size = k.let("chunkSize", minimum(CHUNK, length - step * CHUNK))
            pitch = self._sort(spans, walker.Span(first, size))
            with k.when(CHUNK < AXIS):
                self._absorb(best, pitch, minimum(size, KEPT), "Merge")
        return best

    def _streamed(self) -> None:
        with walker.tiles(self.k, self.grid) as spans:
            best = self._scan(spans, 0, AXIS)
            self._store(spans, self.records[select(CHUNK < AXIS, self._half(best.side).offset, 0)])

    def _across_cores(self) -> None:
        """The workspace has the kept records of each part, slot and tile. No part is shorter than those."""
        k, parts = self.k, PARTS.size
        lists, pitch = k.tensor("lists", "workspace", FLOAT32), parts * KEPT * WORDS
        tiles = ceil_div(PLANES.size, PLANES.tile) * ceil_div(INNER, COLUMNS.tile)
        self.workspace = tiles * SLOTS * pitch * 4

        def list_of(spans: Spans, part: Scalar) -> Ref:
            tile = spans[PLANE].start * ceil_div(INNER, COLUMNS.tile) + spans[COLUMN].start // COLUMNS.tile
            return lists[tile * SLOTS * pitch + part * KEPT * WORDS]

        with walker.tiles(k, self.grid) as spans:
            part = spans[PARTS.name].start
            start = k.let("start", part * AXIS // parts)
            best = self._scan(spans, start, k.let("length", (part + 1) * AXIS // parts - start))
            with k.stage("Publish"):
                k.sync("V", "MTE3")
                k.copy(
                    list_of(spans, part),
                    self._half(best.side),
                    KEPT * WORDS,
                    SLOTS,
                    pitch,
                    RESULT_PITCH * WORDS,
                )
                k.sync("MTE3", "V")
        k.sync_all()
        # A slot takes the lists of a group of parts at once, or if a list outgrows it, a piece of one.
        piece = k.let("pieceLength", minimum(KEPT, CHUNK))
        run = k.let("pieceRoom", round_up(piece, BLOCK_RECORDS))
        with walker.tiles(k, self.grid) as spans, k.when(equal(spans[PARTS.name].start, 0)):
            best = self._no_best()
            with (
                k.loop("group", ceil_div(parts, GROUP)) as group,
                k.loop("piece", ceil_div(KEPT, piece)) as i,
            ):
                size = k.let("pieceSize", minimum(piece, KEPT - i * piece))
                with k.stage("Collect"):
                    k.call("Duplicate", self.records, -math.inf, count=SLOTS * GROUP * run * WORDS)
                    k.sync("V", "MTE2")
                    count = minimum(GROUP, parts - group * GROUP) * size * WORDS
                    source = list_of(spans, group * GROUP)[i * piece * WORDS]
                    k.copy(self.records, source, count, SLOTS, pitch, GROUP * run * WORDS)
                    k.sync("MTE2", "V")
                self._absorb(
                    best, self._merge_runs(SLOTS * GROUP, run, PART_MERGES, "MergeGroup"), size, "MergeParts"
                )
            self._store(spans, self._half(best.side))

    def _store(self, spans: Spans, records: Ref) -> None:
        """Takes the first k records of each slot apart, and lays them out as the outputs are."""
        k, task, code = self.k, self.task, Arithmetic(self.k)
        offsets, words, (values, indices) = self.spare.view(INT32), self.spare[TILE], self.outward
        with k.loop("rankStep", ceil_div(TOP, RANKS)) as step:
            ranks = walker.span(k, Axis("rank", TOP, RANKS), step)
            with k.stage("Unpack"):
                count = k.let("outCount", spans[PLANE].length * ranks.length * PITCH)
                first = ranks.start * RECORD_BYTES
                k.call("Adds", offsets, self.out_offsets.view(INT32), first + 4, count=count)
                k.call("Gather", words.view(INT32), records.view(INT32), offsets.view(UINT32), count=count)
                with indices.filled() as local:
                    k.call("Cast", local, words.view(INT32), count=count, mode="NONE")
                k.call("Adds", offsets, offsets, -4, count=count)
                with values.filled() as local:
                    scores = local if task.dtype == FLOAT32 else words
                    k.call("Gather", scores, records, offsets.view(UINT32), count=count)
                    if not task.largest:
                        k.call("Muls", scores, scores, -1, count=count)
                    if scores is not local:
                        wide, temporaries = code.given(FLOAT32), Temporaries(k, OUT_LENGTH)
                        temporaries.give_back(OUT_LENGTH * 4, offsets)
                        code.emit(temporaries, narrowed(code, wide, task.dtype), local, count, {wide: words})
            with k.stage("CopyOut"):
                for tensor, queue in zip(self.outputs, self.outward, strict=True):
                    queue.store(partial(self._move, tensor, TOP, spans, ranks))
