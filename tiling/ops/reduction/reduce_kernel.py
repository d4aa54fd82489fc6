"""The kernel of a reduction: passes are combined lane by lane, and each box is folded once."""

import math

from platform_profiles import Platform
from tiling.core.dtypes import DType
from tiling.kernel.expr import Scalar, equal, field, minimum
from tiling.kernel.program import Program, Ref
from tiling.ops import shares
from tiling.ops.reduction.kernel import PARTS, Box, Kernel, Layout
from tiling.structs.layout import Field, Struct

STRIPS = shares.Shares("strip", first=False)
COMBINE = {"reduce_sum": "Add", "reduce_mean": "Add", "reduce_max": "Max", "reduce_min": "Min"}


def _identity(instruction: str, dtype: DType) -> float:
    low, high = (-math.inf, math.inf) if dtype.is_float else (dtype.values[0], dtype.values[-1])
    return {"Add": 0, "Max": low, "Min": high}[instruction]


class ReduceKernel(Kernel):
    def __init__(self, op: str, dtype: DType, layout: Layout, platform: Platform, buffering: int) -> None:
        super().__init__(dtype, layout, platform, buffering, 4 if layout.parted else dtype.itemsize)
        self.op, self.combine, self.mean = op, COMBINE[op], op == "reduce_mean"
        # Rounding errors grow with the length of a chain of additions, so long sums are made in batches.
        self.batched = layout.streamed and self.combine == "Add" and dtype.is_float

    def struct(self) -> Struct:
        names = ["batchPassNum"] * self.batched + [*STRIPS.names, "stripLength"] * self.layout.parted
        struct = shares.struct_of("ReduceTilingData", self.layout.fields() | dict.fromkeys(names, 0))
        return Struct(struct.name, struct.fields + (Field("divisor", "float"),) * self.mean)

    def program(self) -> Program:
        k = self.k
        with self.boxes() as box:
            if self.layout.streamed:
                self._accumulate(box)
            else:
                self._single_pass(box)
            if self.layout.parted:
                target = self.workspace[box.part * field("resultNum") + box.first_result]
                self.store("CopyOutPartials", target, box.results)
            else:
                self.store("CopyOut", self.y[box.first_result], box.results)
        if self.layout.parted:
            k.sync_all()
            self._merge_parts()
        return k.program(self.op.title().replace("_", ""), self.struct())

    def _single_pass(self, box: Box) -> None:
        with self.passes(box) as at:
            self.load("CopyIn", self.x[at.offset], *self.extent(at))
            with self.k.stage("Compute"):
                with self.loaded(self.dtype) as local:
                    if self.layout.inner:
                        self.arrange(self.values, self.widened(local, self.spare, at.lanes), at.lanes)
                    else:
                        self.move(self.values, local, at.lanes)
                self.fold(self.combine, self.values, self.spare)
                self._finish(self.values, self.spare, box.results)

    def _accumulate(self, box: Box) -> None:
        """Lanes that a short pass leaves out keep the identity, and padding lies in no result's column."""
        k, values, spare, full = self.k, self.values, self.spare, self.full
        running = self.buffer("batch") if self.batched else values
        with k.stage("Clear"):
            for buffer in dict.fromkeys((values, running)):
                k.call("Duplicate", buffer, _identity(self.combine, self.wide), count=full)
        with self.passes(box) as at:
            self.load("CopyIn", self.x[at.offset], *self.extent(at))
            with k.stage("Compute"):
                with self.loaded(self.dtype) as local:
                    k.call(
                        self.combine, running, running, self.widened(local, spare, at.lanes), count=at.lanes
                    )
                if self.batched:
                    with k.when(equal((at.step + 1) % field("batchPassNum"), 0)):
                        k.call("Add", values, values, running, count=full)
                        k.call("Duplicate", running, 0, count=full)
        with k.stage("Fold"):
            if self.batched:
                k.call("Add", values, values, running, count=full)
            if self.layout.inner:
                self.arrange(spare, values, full)
                values, spare = spare, values
            self.fold(self.combine, values, spare)
            if self.layout.parted:
                self.send(values, self.wide, box.results)
            else:
                self._finish(values, spare, box.results)

    def _merge_parts(self) -> None:
        k, length, total = self.k, field("stripLength"), field("resultNum")
        with STRIPS.loop(k) as strip:
            offset = k.let("offset", strip * length)
            count = k.let("count", minimum(length, total - offset))
            self.load("CopyInPartials", self.workspace[offset], count, PARTS, total, length)
            with k.stage("Merge"), self.loaded(self.wide) as local:
                self.merge(self.combine, local, length)
                self._finish(local, self.spare, count)
            self.store("CopyOut", self.y[offset], count)

    def _finish(self, results: Ref, scratch: Ref, count: Scalar) -> None:
        if self.mean:
            self.k.call("Duplicate", scratch, field("divisor"), count=count)
            self.k.call("Div", results, results, scratch, count=count)
        self.send(results, self.dtype, count)
