"""ReduceSum, ReduceMean, ReduceMax and ReduceMin over any set of axes."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

from tiling.core.axes import axes_of, flag_attr, integers_attr
from tiling.core.dtypes import FLOAT32, FLOATS, INT32, DType
from tiling.core.integers import ceil_div, round_up
from tiling.core.shapes import TensorSpec, shape_of
from tiling.flat.partition import owner
from tiling.kernel.arithmetic import rounded
from tiling.kernel.program import Program
from tiling.ops import shares
from tiling.ops.operator import Operator, Tensors
from tiling.ops.reduction import boxes
from tiling.ops.reduction.boxes import LANES, Cut, Pairs
from tiling.ops.reduction.kernel import Layout
from tiling.ops.reduction.reduce_kernel import STRIPS, ReduceKernel
from tiling.ops.reduction.variant import Folding, Work, layout_of
from tiling.ops.refusals import check_dtype
from tiling.plans import Plan, Settings, Verdict

# The tile of this layout fits every other, so the largest pin does not depend on the shape.
HUNGRIEST = Layout(1, 1, strided=True, streamed=True, parted=True)


def _axes(settings: Settings, x: TensorSpec) -> tuple[int, ...]:
    if settings.attrs["axes"]:
        return axes_of(settings.attrs["axes"], x.shape)
    return () if settings.attrs["noop_with_empty_axes"] else tuple(range(len(x.shape)))


class Reduction(Folding):
    @cached_property
    def program(self) -> Program:
        settings = self.settings
        return ReduceKernel(settings.op, self.dtype, self.layout, settings.platform, self.buffering).program()

    def locate(self, plan: Plan, index: int) -> tuple[int, int, int]:
        values = plan.values
        if self.layout.parted:
            unit, offset = divmod(index, values["stripLength"])
            dealt = shares.deal_among(ceil_div(values["resultNum"], values["stripLength"]), plan.block_dim)
        else:
            outer, within = divmod(index, values["resultPitch"])
            step, offset = divmod(within, values["resultLength"])
            unit, dealt = outer * values["groupCount"][0] + step, plan.split
        return *owner(dealt, unit), offset

    def verdicts(self, plan: Plan, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Verdict]:
        from tiling.ops.reduction import reference

        return [reference.reduction(plan.op, inputs[0], _axes(plan.settings, plan.inputs[0]), outputs[0])]


_variant = lru_cache(maxsize=256)(Reduction)


def _work(cut: Cut, itemsize: int, elements: int) -> Work:
    partials = 2 * cut.parts * (cut.parts > 1)
    return Work(
        cut.groups * cut.passes + cut.boxes + (cut.parts > 1) * 2,
        cut.bursts + cut.boxes + partials,
        (elements + cut.results) * itemsize + 4 * partials * cut.results,
        cut.boxes * (1024 + cut.lanes * (2 if cut.inside else 0.5)),
    )


@lru_cache(maxsize=64)
def _cut(pairs: Pairs, itemsize: int, tile: int, cores: int) -> Cut:
    reduced, kept = map(math.prod, zip(*pairs, strict=True))
    if not reduced * kept:
        return Cut(pairs, 0, 1, min(ceil_div(kept, cores), tile) or 1)
    # The second phase takes any strip of results, so it only needs room for a block of each part.
    found = (cut for cut in boxes.cuts(pairs, tile, cores) if cut.parts * LANES * 4 <= tile * itemsize)
    least = (reduced + 1) * kept * itemsize
    return min(found, key=lambda cut: _work(cut, itemsize, reduced * kept).cost(cut, cores, least))


def _dtypes(op: str) -> tuple[DType, ...]:
    return FLOATS if op == "reduce_mean" else (*FLOATS, INT32)


def plan(settings: Settings, inputs: Tensors) -> Plan:
    (x,) = inputs
    check_dtype(settings.op, x.dtype, _dtypes(settings.op))
    axes, keep = _axes(settings, x), settings.attrs["keepdims"]
    shape = tuple(
        1 if axis in axes else size for axis, size in enumerate(x.shape) if keep or axis not in axes
    )
    y, hungriest = TensorSpec(shape_of(shape, "attrs.axes"), x.dtype), _variant(settings, x.dtype, HUNGRIEST)
    tile, cores = hungriest.room[0], hungriest.cores_for(x, y)
    cut = _cut(boxes.merge(x.shape, axes), x.dtype.itemsize, tile, cores)
    strip = min(tile * x.dtype.itemsize // 4 // cut.parts // LANES * LANES, round_up(cut.results or 1, LANES))
    own = {
        "tileDataNum": tile,
        "batchPassNum": math.isqrt(cut.passes // cut.parts) + 8,
        "stripLength": strip,
        **STRIPS.fields(shares.deal_among(ceil_div(cut.results, strip), min(cores, cut.boxes or 1))),
        "divisor": rounded(x.elements // max(y.elements, 1), FLOAT32),
    }
    return _variant(settings, x.dtype, layout_of(cut)).planned(x, y, cut, cores, own)


_ATTRS = (
    integers_attr("axes", "the axes to reduce; all of them if none is given", "axis", "dim"),
    flag_attr("keepdims", "whether a reduced axis stays, with size 1", 1, "keep_dims", "keepdim"),
    flag_attr("noop_with_empty_axes", "whether no axes means none, not all", 0),
)
OPERATORS = tuple(
    Operator(op, f"The {what} over any set of axes", plan, _dtypes(op), attrs=_ATTRS, aliases=(f"{op}_d",))
    for op, what in (
        ("reduce_sum", "sum"),
        ("reduce_mean", "mean"),
        ("reduce_max", "maximum"),
        ("reduce_min", "minimum"),
    )
)
