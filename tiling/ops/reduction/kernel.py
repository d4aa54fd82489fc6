"""What the kernels of this family share: walking boxes and passes, Gather tables, and folding rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from platform_profiles import Platform
from tiling.core.dtypes import FLOAT32, INT32, UINT16, UINT32, DType
from tiling.core.integers import round_up
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Expr, Scalar, equal, field, select
from tiling.kernel.program import Ref
from tiling.ops.reduction.boxes import LANES
from tiling.ops.shares import Shares

TILE, PARTS = field("tileDataNum"), field("partNum")
BOXES = Shares("box")


class Layout(NamedTuple):
    """All that a program knows of a cut."""

    outer: int  # the pairs of axes that loops run over
    inner: int  # the pairs that lie whole in a pass
    strided: bool
    streamed: bool  # a group does not take exactly one pass
    parted: bool

    def fields(self) -> dict[str, int]:
        """The length of each field that `Kernel` reads; 0 for a scalar."""
        names = [*BOXES.names, "tileDataNum", "runLength", "runTail", "rowNum", "ubPitch"]
        names += ["gmPitch"] * self.strided + ["rowTail", "passNum"] * self.streamed
        names += ["partNum", "resultNum"] * self.parted
        names += ["resultLength", "resultTail", "resultPitch", "foldSteps", "foldRows", "foldSplit"]
        names += ["mergeSteps", "mergeRows", "mergeSplit"] * self.parted
        fields = dict.fromkeys(names, 0)
        for kind in ["group"] + ["pass"] * self.streamed:
            fields |= dict.fromkeys((f"{kind}Count", f"{kind}Period", f"{kind}Stride"), self.outer)
        if self.inner:
            fields |= dict.fromkeys(("orderPeriod", "orderWeight"), 2 + 2 * self.inner)
        return fields


class Box(NamedTuple):
    """Where a box starts in the tensor, and which passes and results are its own."""

    offset: Scalar
    run: Scalar
    part: Scalar
    first_pass: Scalar
    passes: Scalar
    first_result: Scalar
    results: Scalar


class Pass(NamedTuple):
    step: Scalar
    offset: Scalar
    run: Scalar
    rows: Scalar
    lanes: Scalar


class Kernel:
    """Data is widened to 32 bits on its way in. `out_itemsize` is that of the widest thing stored."""

    def __init__(
        self, dtype: DType, layout: Layout, platform: Platform, buffering: int, out_itemsize: int
    ) -> None:
        self.dtype, self.layout, self.wide = dtype, layout, FLOAT32 if dtype.is_float else dtype
        self.k = k = Builder(platform)
        self.x, self.y = k.tensor("x", "input", dtype), k.tensor("y", "output", dtype)
        if layout.parted:
            self.workspace = k.tensor("partials", "workspace", self.wide)
        self.inbound = k.queue("inQueueX", "VECIN", buffering, TILE * dtype.itemsize)
        self.outbound = k.queue("outQueueY", "VECOUT", buffering, TILE * out_itemsize)
        self.values, self.spare = self.buffer("values"), self.buffer("spare")
        if layout.inner:
            self.order = self.table("order", 2 + 2 * layout.inner, field("rowNum") * field("runLength"))

    def buffer(self, name: str) -> Ref:
        return self.k.buffer(name, TILE * 4, self.wide)

    def table(self, name: str, digits: int, count: Scalar) -> Ref:
        """Gather's byte offsets, from the fields that `boxes.digits` gives.

        The chip has no integer division. Lanes count from 0.5, so no quotient is near a whole number.
        """
        k, table = self.k, self.k.buffer(f"{name}Offsets", TILE * 4, INT32)
        lane, term = self.values.view(FLOAT32), self.spare.view(FLOAT32)
        whole = term.view(INT32)
        with k.stage(f"Index{name.title()}"):
            k.call("CreateVecIndex", lane, 0.5, count=count)
            k.call("Duplicate", table, 0, count=count)
            with k.loop(f"{name}Axis", digits) as axis:
                k.call("Duplicate", term, field(f"{name}Period", axis), count=count)
                k.call("Div", term, lane, term, count=count)
                k.call("Cast", whole, term, count=count, mode="FLOOR")
                k.call("Muls", whole, whole, field(f"{name}Weight", axis) * 4, count=count)
                k.call("Add", table, table, whole, count=count)
        return table.view(UINT32)

    # Boxes and passes

    def _place(self, kind: str, number: Scalar) -> tuple[Scalar, Expr]:
        """The offset of a group or of a pass in it, and whether it is the last along its innermost axis."""
        indices = [
            number // (field(f"{kind}Period", axis) if axis else 1) % field(f"{kind}Count", axis)
            for axis in range(self.layout.outer)
        ]
        indices[0] = self.k.let(f"{kind}Index", indices[0])
        offset = sum(index * field(f"{kind}Stride", axis) for axis, index in enumerate(indices))
        return offset, equal(indices[0], field(f"{kind}Count", 0) - 1)

    @contextmanager
    def boxes(self, prefix: str = "") -> Iterator[Box]:
        """The loop over this core's boxes."""
        k, layout = self.k, self.layout
        with BOXES.loop(k, prefix) as box:
            group = k.let("group", box // PARTS) if layout.parted else box
            offset, last = self._place("group", group)
            part: Scalar = 0
            first: Scalar = 0
            passes: Scalar = field("passNum") if layout.streamed else 1
            if layout.parted:
                part = k.let("part", box % PARTS)
                first = k.let("firstPass", part * passes // PARTS)
                passes = k.let("passes", (part + 1) * passes // PARTS - first)
            across = field("groupCount", 0)
            result = group // across * field("resultPitch") + group % across * field("resultLength")
            yield Box(
                k.let("boxOffset", offset),
                k.let("run", select(last, field("runTail"), field("runLength"))),
                part,
                first,
                passes,
                k.let("firstResult", result),
                k.let("results", select(last, field("resultTail"), field("resultLength"))),
            )

    @contextmanager
    def passes(self, box: Box, name: str = "step") -> Iterator[Pass]:
        k = self.k

        def sized(step: Scalar, offset: Scalar, rows: Scalar) -> Pass:
            return Pass(step, offset, box.run, rows, k.let("count", (rows - 1) * field("ubPitch") + box.run))

        if not self.layout.streamed:
            yield sized(0, box.offset, field("rowNum"))
            return
        with k.loop(name, box.passes) as step:
            offset, last = self._place("pass", box.first_pass + step)
            rows = k.let("rows", select(last, field("rowTail"), field("rowNum")))
            yield sized(step, k.let("offset", box.offset + offset), rows)

    # Copies

    def extent(self, at: Pass) -> tuple[Scalar, ...]:
        """The arguments of `Builder.copy` that follow its addresses."""
        return (at.run, at.rows, field("gmPitch"), field("ubPitch")) if self.layout.strided else (at.lanes,)

    def load(self, stage: str, source: Ref, *extent: Scalar) -> None:
        with self.k.stage(stage):
            local = self.k.alloc(self.inbound, "xLocal", source.dtype)
            self.k.copy(local, source, *extent)  # type: ignore[arg-type]
            self.k.enque(local)

    @contextmanager
    def loaded(self, dtype: DType) -> Iterator[Ref]:
        local = self.k.deque(self.inbound, "xLocal", dtype)
        yield local
        self.k.free(local)

    def send(self, source: Ref, dtype: DType, count: Scalar) -> None:
        """Queues results for `store`."""
        local = self.k.alloc(self.outbound, "yLocal", dtype)
        self.move(local, source, count)
        self.k.enque(local)

    def store(self, stage: str, target: Ref, *extent: Scalar) -> None:
        with self.k.stage(stage):
            local = self.k.deque(self.outbound, "yLocal", target.dtype)
            self.k.copy(target, local, *extent)  # type: ignore[arg-type]
            self.k.free(local)

    # Vector steps

    @property
    def full(self) -> Expr:
        """The lanes of a whole pass."""
        lanes: Expr = field("rowNum") * field("ubPitch")
        return lanes

    def move(self, dst: Ref, src: Ref, count: Scalar) -> None:
        """A Cast, or between equal types a copy."""
        if dst.dtype == src.dtype:
            words = src.view(UINT16)
            self.k.call("Or", dst.view(UINT16), words, words, count=count * (src.dtype.itemsize // 2))
        else:
            self.k.call("Cast", dst, src, count=count, mode="NONE" if dst.dtype == FLOAT32 else "RINT")

    def widened(self, local: Ref, room: Ref, count: Scalar) -> Ref:
        if local.dtype == self.wide:
            return local
        self.move(room, local, count)
        return room

    def arrange(self, dst: Ref, src: Ref, count: Scalar) -> None:
        """Copies a pass so that each row of `dst` has one element for every result."""
        if self.layout.inner:
            self.k.call("Gather", dst, src, self.order, count=field("rowNum") * field("runLength"))
        else:
            self.move(dst, src, count)

    def fold(self, op: str, data: Ref, scratch: Ref, name: str = "fold") -> None:
        """Reduces an arranged pass to its first row."""
        width = field("resultLength" if self.layout.inner else "ubPitch")
        self._halve(op, data, scratch, width, "fold", name)

    def merge(self, op: str, data: Ref, pitch: Scalar, name: str = "merge") -> None:
        """Reduces the partial results of all parts to their first row."""
        self._halve(op, data, None, pitch, "merge", name)

    def _halve(self, op: str, data: Ref, scratch: Ref | None, width: Scalar, fields: str, name: str) -> None:
        """Combines the later rows with the earlier ones, until one is left: a binary tree.

        An operand must start on a block. Unless `width` is whole blocks, there is a `scratch`, and the last
        three steps may have to move their operand there.
        """
        k = self.k
        rows, split = (
            k.let(f"{name}Left", field(f"{fields}Rows")),
            k.let(f"{name}At", field(f"{fields}Split")),
        )
        with k.loop(f"{name}Step", field(f"{fields}Steps")):
            start, count = k.let("upper", split * width), k.let("upperCount", (rows - split) * width)
            if scratch is None:
                k.call(op, data, data, data[start], count=count)
            else:
                with k.when(equal(start % LANES, 0)):
                    k.call(op, data, data, data[start], count=count)
                with k.otherwise():
                    offsets, moved = scratch.view(INT32), scratch[round_up(count, LANES)]
                    k.call("CreateVecIndex", offsets, start, count=count)
                    k.call("Muls", offsets, offsets, 4, count=count)
                    k.call("Gather", moved, data, offsets.view(UINT32), count=count)
                    k.call(op, data, data, moved, count=count)
            k.assign(rows, split)
            k.assign(split, split // 2)
