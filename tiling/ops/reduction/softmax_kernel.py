"""The kernel of Softmax. A row that exceeds one pass is summed online, and then visited again."""

from platform_profiles import Platform
from tiling.core.dtypes import DType
from tiling.core.integers import round_up
from tiling.kernel.expr import Expr, Scalar, equal, field, select, var
from tiling.kernel.program import Local, Program, Ref
from tiling.ops import shares
from tiling.ops.reduction.boxes import LANES
from tiling.ops.reduction.kernel import PARTS, TILE, Box, Kernel, Layout, Pass

# A running maximum starts here and not at -inf, so that x - maximum is never -inf - -inf.
LOWEST = -3.4028234663852886e38
CACHED = field("cachedPassNum")


class SoftmaxKernel(Kernel):
    def __init__(self, dtype: DType, layout: Layout, platform: Platform, buffering: int) -> None:
        super().__init__(dtype, layout, platform, buffering, dtype.itemsize)
        self.spread = self.table("spread", 3, self.full)
        self.sums = self.buffer("sums")
        if layout.streamed:
            self.maxima = self.buffer("maxima")
            room = self.k.queue("cacheBuf", "VECCALC", 1, CACHED * TILE * dtype.itemsize, when=CACHED > 0)
            self.cache = Ref(Local("cache", room), dtype)

    def program(self) -> Program:
        if not self.layout.streamed:
            with self.boxes() as box:
                self._single_pass(box)
        elif not self.layout.parted:
            with self.boxes() as box:
                self._summarise(box, CACHED)
                self._normalise(box, CACHED)
        else:
            self._in_two_phases()
        own = {"spreadPeriod": 3, "spreadWeight": 3} | ({"cachedPassNum": 0} if self.layout.streamed else {})
        return self.k.program("Softmax", shares.struct_of("SoftmaxTilingData", self.layout.fields() | own))

    def _spread(self, dst: Ref, results: Ref) -> None:
        """Gives every lane of a pass the result of its row."""
        self.k.call("Gather", dst, results, self.spread, count=self.full)

    def _exp_less(self, dst: Ref, x: Ref, top: Ref, count: Scalar) -> None:
        self.k.call("Sub", dst, x, top, count=count)
        self.k.call("Exp", dst, dst, count=count)

    def _single_pass(self, box: Box) -> None:
        values, spare, rows = self.values, self.spare, self.sums

        def over_rows(op: str, source: Ref, name: str) -> Ref:
            self.arrange(rows, source, at.lanes)
            self.fold(op, rows, spare, name)
            self._spread(spare, rows)
            return spare

        with self.passes(box) as at:
            self.load("CopyIn", self.x[at.offset], *self.extent(at))
            with self.k.stage("Compute"):
                with self.loaded(self.dtype) as local:
                    x = self.widened(local, values, at.lanes)
                    self._exp_less(values, x, over_rows("Max", x, "max"), at.lanes)
                self.k.call("Div", values, values, over_rows("Add", values, "sum"), count=at.lanes)
                self.send(values, self.dtype, at.lanes)
            self.store("CopyOut", self.y[at.offset], *self.extent(at))

    def _summarise(self, box: Box, cached: Expr) -> None:
        """Leaves each row's maximum in `values`, and its sum of exp(x - maximum) in `sums`.

        Every lane keeps a maximum and a sum of its own, and rescales the sum when the maximum grows.
        """
        k, values, spare, maxima, sums, full = (
            self.k,
            self.values,
            self.spare,
            self.maxima,
            self.sums,
            self.full,
        )
        with k.stage("Clear"):
            k.call("Duplicate", maxima, LOWEST, count=full)
            k.call("Duplicate", sums, 0, count=full)
        with self.passes(box) as at:
            self.load("CopyIn", self.x[at.offset], *self.extent(at))
            with k.stage("Summarise"), self.loaded(self.dtype) as local:
                with k.when(cached > at.step):
                    self.move(self.cache[at.step * TILE], local, at.lanes)
                x = self.widened(local, values, at.lanes)
                k.call("Max", spare, maxima, x, count=at.lanes)
                self._exp_less(maxima, maxima, spare, at.lanes)
                k.call("Mul", sums, sums, maxima, count=at.lanes)
                self._exp_less(values, x, spare, at.lanes)
                k.call("Add", sums, sums, values, count=at.lanes)
                self.move(maxima, spare, at.lanes)
        with k.stage("Fold"):
            self.move(values, maxima, full)
            self.fold("Max", values, spare, "max")
            self._spread(spare, values)
            self._exp_less(maxima, maxima, spare, full)
            k.call("Mul", sums, sums, maxima, count=full)
            self.fold("Add", sums, spare, "sum")

    def _normalise(self, box: Box, cached: Expr) -> None:
        k, totals = self.k, self.spare
        with k.stage("Spread"):
            self._spread(self.maxima, self.values)
            self._spread(totals, self.sums)

        def compute(source: Ref, at: Pass) -> None:
            self._exp_less(self.values, self.widened(source, self.values, at.lanes), self.maxima, at.lanes)
            k.call("Div", self.values, self.values, totals, count=at.lanes)
            self.send(self.values, self.dtype, at.lanes)

        with self.passes(box, "outStep") as at:
            with k.when(cached > at.step), k.stage("ComputeCached"):
                compute(self.cache[at.step * TILE], at)
            with k.otherwise():
                self.load("CopyInAgain", self.x[at.offset], *self.extent(at))
                with k.stage("Compute"), self.loaded(self.dtype) as local:
                    compute(local, at)
            self.store("CopyOut", self.y[at.offset], *self.extent(at))

    def _in_two_phases(self) -> None:
        """The workspace holds every part's maxima, and then every part's sums."""
        k, total = self.k, field("resultNum")
        values, maxima, sums = self.values, self.maxima, self.sums
        halves = {"Maxima": self.workspace, "Sums": self.workspace[PARTS * total]}

        def cached(loop: str) -> Expr:
            """The cache outlasts the SyncAll for one box of each core."""
            return k.let("cached", select(equal(var(loop), 0), CACHED, 0))

        with self.boxes() as box:
            self._summarise(box, cached("loop"))
            for (name, half), source in zip(halves.items(), (values, sums), strict=True):
                with k.stage(f"Send{name}"):
                    self.send(source, self.wide, box.results)
                self.store(f"CopyOut{name}", half[box.part * total + box.first_result], box.results)
        k.sync_all()
        with self.boxes("out") as box:
            pitch = k.let("partPitch", round_up(box.results, LANES))
            lanes = k.let("partLanes", PARTS * pitch)
            for (name, half), target in zip(halves.items(), (maxima, sums), strict=True):
                self.load(f"CopyIn{name}", half[box.first_result], box.results, PARTS, total, pitch)
                with k.stage(f"Take{name}"), self.loaded(self.wide) as local:
                    self.move(target, local, lanes)
            with k.stage("Merge"):
                self.move(values, maxima, lanes)
                self.merge("Max", values, pitch, "max")
                with k.loop("other", PARTS) as other:
                    k.call("Sub", maxima[other * pitch], maxima[other * pitch], values, count=pitch)
                k.call("Exp", maxima, maxima, count=lanes)
                k.call("Mul", sums, sums, maxima, count=lanes)
                self.merge("Add", sums, pitch, "sum")
            self._normalise(box, cached("outLoop"))
