"""The kernel program of TopK.

The input is outer x axis x inner, and a line is what one (outer, inner) pair has along the axis. A box is a
few lines. Each gets a slot of `width` lanes, and all the slots of a box are sorted at once.
"""

import math
from enum import IntEnum
from typing import NamedTuple

from platform_profiles import Platform
from tiling.core.dtypes import FLOAT32, INT32, INT64, UINT16, UINT32, DType
from tiling.core.integers import ceil_div, round_up
from tiling.kernel.arithmetic import Arithmetic
from tiling.kernel.builder import Builder
from tiling.kernel.expr import CORE, Expr, Scalar, equal, field, maximum, minimum, select
from tiling.kernel.instructions import RECORD_BYTES, SORT_RUN
from tiling.kernel.lanes import Temporaries, Value
from tiling.kernel.program import Program, Ref
from tiling.ops.shares import Shares, struct_of

WIDTHS = (32, 128, 512, 2048)  # Sort32 gives runs of 32, and MrgSort repeats only over fours
WORDS = RECORD_BYTES // 4  # a record is a float32 score and a uint32 index

TILE, TOP = field("tileDataNum"), field("topNum")
OUTER, AXIS, INNER = field("outerNum"), field("axisLength"), field("innerNum")
BOX_OUTER, BOX_INNER, INNER_BOXES = field("boxOuter"), field("boxInner"), field("innerBoxNum")
CHUNK = field("chunkLength")  # positions of the axis in one load
RANKS = field("outRanks")  # ranks in one store
PITCH = field("pitch")  # elements in UB from one position, or rank, to the next
SEGMENTS, SEGMENT, BOXES = map(field, ("segmentNum", "segmentLength", "boxNum"))
SLOTS = BOX_OUTER * BOX_INNER
IN_LENGTH, OUT_LENGTH = BOX_OUTER * CHUNK * PITCH, BOX_OUTER * RANKS * PITCH
PIECE = minimum(TOP, CHUNK)  # the most records that a slot adds at a time
BEST_PITCH = round_up(TOP + PIECE, 32 // RECORD_BYTES)


class Reach(IntEnum):
    """How a line is worked through. The values are digits of the tiling key."""

    WHOLE = 1  # in one pass
    CHUNKED = 2  # chunk by chunk, each merged into the best so far
    SHARED = 3  # in segments on several cores, whose best are merged after a SyncAll


class Form(NamedTuple):
    """All that a program depends on. A `strided` box has only part of the inner extent."""

    dtype: DType
    largest: bool
    reach: Reach
    width: int
    strided: bool

    @property
    def shares(self) -> Shares:
        return Shares("segment" if self.reach == Reach.SHARED else "box")


class Box(NamedTuple):
    """Where a box starts, and its extent, before and after the axis."""

    outer: Expr
    outers: Expr
    inner: Scalar
    inners: Scalar


class Best(NamedTuple):
    """The best records so far: how many each slot has, and which half of the buffer holds them."""

    length: Expr
    side: Expr


class Writer:
    def __init__(self, form: Form, platform: Platform, buffering: int) -> None:
        self.form, self.k = form, (k := Builder(platform))
        dtype = form.dtype
        self.x = k.tensor("x", "input", dtype)
        self.values, self.indices = k.tensor("values", "output", dtype), k.tensor("indices", "output", INT64)
        # These come first: Sort32 needs its result on a multiple of 256 B, and its operands on one of 128 B.
        self.records = [k.buffer(name, TILE * RECORD_BYTES, FLOAT32) for name in ("records", "spare")]
        self.positions = k.buffer("positions", TILE * 4, INT32)
        self.in_offsets = k.buffer("inOffsets", TILE * 4, UINT32)
        self.out_offsets = k.buffer("outOffsets", OUT_LENGTH * 4, UINT32)
        self.work = k.buffer("work", maximum(IN_LENGTH + 1, 2 * round_up(OUT_LENGTH, 8)) * 4, FLOAT32)
        if form.reach != Reach.WHOLE:
            self.best = k.buffer("best", SLOTS * BEST_PITCH * (2 * RECORD_BYTES), FLOAT32)
        self.in_queue = k.queue("inQueueX", "VECIN", buffering, IN_LENGTH * dtype.itemsize)
        self.value_queue = k.queue("outQueueValues", "VECOUT", buffering, OUT_LENGTH * dtype.itemsize)
        self.index_queue = k.queue("outQueueIndices", "VECOUT", buffering, OUT_LENGTH * INT64.itemsize)

    def program(self) -> Program:
        k, form = self.k, self.form
        own = [TILE, OUTER, AXIS, INNER, TOP, BOX_OUTER, BOX_INNER, INNER_BOXES, CHUNK, RANKS, PITCH]
        with k.stage("Index"):
            self._tables()
        if form.reach == Reach.SHARED:
            own += [SEGMENTS, SEGMENT, BOXES]
            self._shared(k.tensor("lists", "workspace", FLOAT32))
        else:
            with form.shares.loop(k) as number:
                box = self._box(number)
                if form.reach == Reach.WHOLE:
                    self._store(box, self._sorted(box, 0, AXIS))
                else:
                    self._store(box, self._half(self._scan(box, 0, AXIS).side))
        names = [*form.shares.names, *(member.args[0] for member in own)]
        return k.program("TopK", struct_of("TopKTilingData", dict.fromkeys(names, 0)))

    def _tables(self) -> None:
        """For each lane its position in the chunk, and the byte offsets that Gather needs in and out."""
        k, code, width = self.k, Arithmetic(self.k), self.form.width
        temporaries = Temporaries(k, TILE)
        for buffer in self.records:
            temporaries.give_back(TILE * 4, buffer)
            temporaries.give_back(TILE * 4, buffer[TILE])

        def quotient(value: Value, divisor: Scalar) -> Value:
            # The chip has no integer division. With a half added, no quotient is near a whole number.
            exact = code.binary("Div", code.binary("Add", code.convert(value, FLOAT32), 0.5), divisor)
            return code.convert(exact, INT32, "FLOOR")

        def plus(total: Value, value: Value, weight: Scalar) -> Value:
            return code.binary("Add", total, code.binary("Mul", value, weight))

        lane, position = code.step("CreateVecIndex", INT32, 0), code.given(INT32)
        slot = code.step("ShiftRight", INT32, lane, width.bit_length() - 1)
        code.emit(temporaries, plus(lane, slot, -width), self.positions, SLOTS * width, {})

        # A lane beyond the chunk reads the element behind the box, which is -inf.
        offset = plus(plus(slot, quotient(slot, BOX_INNER), CHUNK * PITCH - BOX_INNER), position, PITCH)
        offset = plus(offset, code.binary("Max", code.binary("Add", position, 1 - CHUNK), 0), IN_LENGTH)
        offset = code.binary("Mul", code.binary("Min", offset, IN_LENGTH), 4)
        code.emit(temporaries, offset, self.in_offsets, SLOTS * width, {position: self.positions})

        # The lanes between two rows are never stored, but must still point into the buffer.
        slot_pitch = width if self.form.reach == Reach.WHOLE else BEST_PITCH
        row = quotient(lane, PITCH)
        offset = plus(row, code.binary("Min", plus(lane, row, 0 - PITCH), BOX_INNER - 1), slot_pitch)
        offset = plus(offset, quotient(row, RANKS), BOX_INNER * slot_pitch - RANKS)
        code.emit(temporaries, code.binary("Mul", offset, RECORD_BYTES), self.out_offsets, OUT_LENGTH, {})

    def _box(self, number: Expr) -> Box:
        k = self.k
        outer = k.let("outer", number // INNER_BOXES * BOX_OUTER)
        outers = k.let("outers", minimum(BOX_OUTER, OUTER - outer))
        if not self.form.strided:
            return Box(outer, outers, 0, INNER)
        inner = k.let("inner", number % INNER_BOXES * BOX_INNER)
        return Box(outer, outers, inner, k.let("inners", minimum(BOX_INNER, INNER - inner)))

    def _move(self, dst: Ref, src: Ref, box: Box, rows: Scalar) -> None:
        """Copies `rows` positions, or ranks, of every line of a box."""
        if self.form.strided:
            # Between single rows there is no gap, which could be too long for its field.
            self.k.copy(dst, src, box.inners, rows, select(rows > 1, INNER, box.inners), PITCH)
        else:
            self.k.copy(dst, src, box.outers * rows * INNER)

    def _sorted(self, box: Box, start: Scalar, length: Expr) -> Ref:
        """Loads `length` positions of a box, and returns its slots in order.

        The sorts are stable and the padding comes last, so it stays behind a real -inf too.
        """
        k, form, (records, spare) = self.k, self.form, self.records
        with k.stage("CopyIn"):
            local = k.alloc(self.in_queue, "xLocal", form.dtype)
            self._move(local, self.x[(box.outer * AXIS + start) * INNER + box.inner], box, length)
            k.enque(local)
        with k.stage("SortSlots"):
            lanes, count = k.let("lanes", SLOTS * form.width), k.let("count", box.outers * length * PITCH)
            scores = local = k.deque(self.in_queue, "xLocal", form.dtype)
            k.call("Duplicate", self.work, -math.inf, count=IN_LENGTH + 1)
            if form.dtype != FLOAT32:
                k.call("Cast", scores := self.work, local, count=count, mode="NONE")
            if scores is local or not form.largest:
                k.call("Muls", self.work, scores, 1 if form.largest else -1, count=count)
            k.free(local)
            k.call("Gather", spare, self.work, self.in_offsets, count=lanes)
            labels = self.positions
            if form.reach != Reach.WHOLE:
                k.call("Adds", labels := spare[TILE].view(INT32), self.positions, start, count=lanes)
            k.call("Sort32", records, spare, labels.view(UINT32), count=lanes)
            run = SORT_RUN
            while run < form.width:
                k.call("MrgSort", spare, records, run, count=lanes, mode="fours")
                records, spare, run = spare, records, 4 * run
        return records

    def _half(self, side: Scalar, slot: Scalar = 0) -> Ref:
        return self.best[(side * SLOTS + slot) * BEST_PITCH * WORDS]

    def _absorb(self, best: Best, records: Ref, length: Expr, stage: str) -> None:
        """Merges the first `length` records of each slot into its best. Of equals, the older leads."""
        k = self.k
        with k.stage(stage), k.loop("slot", SLOTS) as slot:
            new, merged = records[slot * (self.form.width * WORDS)], self._half(1 - best.side, slot)
            with k.when(equal(best.length, 0)):
                halves = new.view(UINT16)
                k.call("Or", merged.view(UINT16), halves, halves, count=length * (2 * WORDS))
            with k.otherwise():
                old = self._half(best.side, slot)
                k.call("MrgSort", merged, old, best.length, new, count=best.length + length, mode="two")
        k.assign(best.length, minimum(best.length + length, TOP))
        k.assign(best.side, 1 - best.side)

    def _scan(self, box: Box, start: Scalar, length: Expr) -> Best:
        k = self.k
        best = Best(k.let("bestLength", 0), k.let("bestSide", 0))
        with k.loop("chunk", ceil_div(length, CHUNK)) as chunk:
            first = k.let("chunkStart", start + chunk * CHUNK)
            size = k.let("chunkSize", minimum(CHUNK, length - chunk * CHUNK))
            self._absorb(best, self._sorted(box, first, size), minimum(size, TOP), "Merge")
        return best

    def _shared(self, lists: Ref) -> None:
        """The workspace has k records for each slot of each segment. There are fewer boxes than cores."""
        k, records, pitch = self.k, self.records[0], TOP * WORDS
        with self.form.shares.loop(k) as segment:
            box, start = (
                self._box(k.let("box", segment // SEGMENTS)),
                k.let("start", segment % SEGMENTS * SEGMENT),
            )
            best = self._scan(box, start, k.let("length", minimum(SEGMENT, AXIS - start)))
            with k.stage("Publish"):
                k.sync("V", "MTE3")
                own = lists[segment * SLOTS * pitch]
                k.copy(own, self._half(best.side), best.length * WORDS, SLOTS, pitch, BEST_PITCH * WORDS)
                k.sync("MTE3", "V")
        k.sync_all()
        with k.loop("finalLoop", select(BOXES > CORE, 1, 0)):
            best = Best(k.let("finalLength", 0), k.let("finalSide", 0))
            with k.loop("part", SEGMENTS) as part:
                length = k.let("partLength", minimum(TOP, minimum(SEGMENT, AXIS - part * SEGMENT)))
                with k.loop("piece", ceil_div(length, PIECE)) as piece:
                    size = k.let("pieceSize", minimum(PIECE, length - piece * PIECE))
                    with k.stage("Collect"):
                        k.sync("V", "MTE2")
                        own = lists[(CORE * SEGMENTS + part) * SLOTS * pitch + piece * PIECE * WORDS]
                        k.copy(records, own, size * WORDS, SLOTS, pitch, self.form.width * WORDS)
                        k.sync("MTE2", "V")
                    self._absorb(best, records, size, "MergeParts")
            self._store(self._box(CORE), self._half(best.side))

    def _store(self, box: Box, records: Ref) -> None:
        """Takes the first k records of each slot apart, and lays them out as the outputs are."""
        k, form = self.k, self.form
        offsets, words = self.work.view(INT32), self.work[round_up(OUT_LENGTH, 8)]
        with k.loop("step", ceil_div(TOP, RANKS)) as step:
            rank = k.let("rank", step * RANKS)
            ranks = k.let("ranks", minimum(RANKS, TOP - rank))
            with k.stage("Unpack"):
                count = k.let("outCount", box.outers * ranks * PITCH)
                values = k.alloc(self.value_queue, "valuesLocal", form.dtype)
                scores = values if form.dtype == FLOAT32 else words
                k.call("Adds", offsets, self.out_offsets.view(INT32), rank * RECORD_BYTES, count=count)
                k.call("Gather", scores, records, offsets.view(UINT32), count=count)
                if not form.largest:
                    k.call("Muls", scores, scores, -1, count=count)
                if scores is not values:
                    k.call("Cast", values, scores, count=count, mode="RINT")
                k.enque(values)
                indices = k.alloc(self.index_queue, "indicesLocal", INT64)
                k.call("Adds", offsets, offsets, 4, count=count)
                k.call("Gather", words.view(INT32), records.view(INT32), offsets.view(UINT32), count=count)
                k.call("Cast", indices, words.view(INT32), count=count, mode="NONE")
                k.enque(indices)
            with k.stage("CopyOut"):
                offset = k.let("outOffset", (box.outer * TOP + rank) * INNER + box.inner)
                for tensor, queue in ((self.values, self.value_queue), (self.indices, self.index_queue)):
                    local = k.deque(queue, f"{tensor.base.name}Local", tensor.dtype)
                    self._move(tensor[offset], local, box, ranks)
                    k.free(local)
