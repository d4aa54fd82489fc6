"""Softmax along any one axis."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from tiling.core.axes import axis_attr, axis_of
from tiling.core.dtypes import FLOATS
from tiling.core.integers import ceil_div, round_up
from tiling.core.shapes import Shape, TensorSpec
from tiling.flat.partition import owner
from tiling.kernel.program import Program
from tiling.ops.operator import Operator, Tensors
from tiling.ops.reduction import boxes
from tiling.ops.reduction.boxes import LANES, UNIT, Cut, Pairs
from tiling.ops.reduction.kernel import Layout
from tiling.ops.reduction.softmax_kernel import SoftmaxKernel
from tiling.ops.reduction.variant import Folding, Work, layout_of
from tiling.ops.refusals import check_dtype
from tiling.plans import Plan, Settings, Verdict

# A streamed layout has as many buffers, and a cache in whatever they leave of UB.
HUNGRIEST = Layout(1, 1, strided=False, streamed=False, parted=False)
SHORT_TILE_BYTES = 2304  # the smallest tile tried: copies still average 2 KiB, and the cache is largest


def _axis(settings: Settings, shape: Shape) -> int:
    """A scalar is one row of one element."""
    axis = settings.attrs["axis"]
    return 0 if not shape and axis in (0, -1) else axis_of(axis, shape)


class Softmax(Folding):
    @cached_property
    def program(self) -> Program:
        return SoftmaxKernel(self.dtype, self.layout, self.settings.platform, self.buffering).program()

    def workspace_size(self, plan: Plan) -> int:
        return 2 * super().workspace_size(plan)

    def locate(self, plan: Plan, index: int) -> tuple[int, int, int]:
        """The offset counts the elements of the pass."""
        cut = _choice(plan.settings, plan.inputs[0])[0].cut
        box, offset = cut.box_of(index)
        return *owner(plan.split, box), offset

    def verdicts(self, plan: Plan, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Verdict]:
        from tiling.ops.reduction import reference

        return [reference.softmax(inputs[0], plan.attrs["axis"], outputs[0])]


_variant = lru_cache(maxsize=256)(Softmax)


class Choice(NamedTuple):
    cut: Cut
    tile: int
    cached: int = 0  # the passes of a box that stay in UB between their two visits

    def work(self, itemsize: int, elements: int, cores: int) -> Work:
        cut, parted = self.cut, self.cut.parts > 1
        saved = self.cached * (min(cores, cut.boxes) if parted else cut.boxes) / (cut.groups * cut.passes)
        visits = 2 if cut.passes == 1 else 3 - min(saved, 1)
        return Work(
            visits * cut.groups * cut.passes + parted * 4 * cut.boxes,
            visits * cut.bursts + parted * 2 * cut.boxes * (1 + (cut.parts if cut.groups > 1 else 1)),
            visits * elements * itemsize + parted * 8 * cut.parts * (1 + cut.parts) * cut.results,
            cut.boxes * (2048 + 4 * cut.lanes) + (cut.passes > 1) * 5 * elements,
        )


def _choices(settings: Settings, pairs: Pairs, hungriest: Softmax, cores: int) -> Iterator[Choice]:
    (largest, element_bytes), itemsize = hungriest.room, hungriest.dtype.itemsize
    short = min(SHORT_TILE_BYTES // itemsize, largest)
    for most in dict.fromkeys([largest] if settings.tile else [largest, min(2 * short, largest), short]):
        for cut in boxes.cuts(pairs, most, cores):
            # All parts' maxima, and then their sums, come in through the queue as float32.
            merged = (cut.parts > 1) * cut.parts * round_up(cut.kept, LANES) * 4 // itemsize
            tile = settings.tile or round_up(max(cut.lanes, merged), UNIT)
            if merged <= most:
                cached = (settings.platform.ub_bytes - tile * element_bytes) // (tile * itemsize)
                yield Choice(cut, tile, min(cached, ceil_div(cut.passes, cut.parts)))


@lru_cache(maxsize=64)
def _choice(settings: Settings, x: TensorSpec) -> tuple[Choice, int]:
    """The cheapest choice, and the cores that it is for."""
    axis, hungriest = _axis(settings, x.shape), _variant(settings, x.dtype, HUNGRIEST)
    cores, elements = hungriest.cores_for(x, x), x.elements
    if not elements:
        return Choice(Cut(((1, 0),), 0, 1, 1), settings.tile or UNIT), cores
    found = _choices(settings, boxes.merge(x.shape, [axis]), hungriest, cores)
    return min(
        found, key=lambda c: c.work(x.dtype.itemsize, elements, cores).cost(c.cut, cores, 2 * x.nbytes)
    ), cores


def plan(settings: Settings, inputs: Tensors) -> Plan:
    (x,) = inputs
    check_dtype(settings.op, x.dtype, FLOATS)
    (cut, tile, cached), cores = _choice(settings, x)
    # A lane's row is given by its place along the axes before and after the one of the softmax.
    before, along, after = (cut.length, *cut.inside[0]) if cut.inside else (1, cut.rows, cut.pitch)
    periods, weights = boxes.digits((before, along, after), (after, 0, 1))
    own = {"tileDataNum": tile, "cachedPassNum": cached, "spreadPeriod": periods, "spreadWeight": weights}
    return _variant(settings, x.dtype, layout_of(cut)).planned(x, x, cut, cores, own)


OPERATOR = Operator(
    "softmax",
    "exp(x) over its sum along one axis",
    plan,
    FLOATS,
    attrs=(axis_attr("the axis along which the results add up to 1", -1, "axes", "dim"),),
    aliases=("SoftmaxV2",),
)
