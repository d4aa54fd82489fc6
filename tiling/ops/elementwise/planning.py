"""Plans an expression: flat if every operand lies as the output does or is one element, else in boxes."""

import math
from functools import lru_cache
from typing import NamedTuple

from tiling.core.dtypes import INT16, INT32, UINT8
from tiling.core.errors import TilingError
from tiling.core.integers import INTS, ceil_div, round_up
from tiling.core.shapes import Shape, TensorSpec
from tiling.flat.partition import owner
from tiling.ops.elementwise.boxes import PITCH, Boxes, Load, Stream, choose
from tiling.ops.elementwise.formula import Formula
from tiling.ops.elementwise.layout import SHARES, Layout, Mode, box_fields, operand_fields
from tiling.ops.elementwise.variants import Alike, Elementwise, Flat
from tiling.ops.elementwise.views import Operands, View, broadcast, merge
from tiling.ops.operator import Tensors
from tiling.ops.shares import deal, fields_of
from tiling.plans import Plan, Settings

WEIGHED_INPUTS = 16  # the boxes are chosen for this many; any box serves the rest


class Boxed(Elementwise):
    unit = "box"

    def last_runs(self, plan: Plan) -> list[int]:
        values, names = plan.values, self.formula.names
        runs = [
            values[f"{names[twin]}Span"][1]
            if mode.gathers
            else 1
            if mode == Mode.SINGLE
            else values["runTail"]
            for twin, mode in zip(self.layout.twins, self.layout.modes, strict=True)
        ]
        return [values["runTail"], *runs]

    def locate(self, plan: Plan, index: int) -> tuple[int, int, int] | None:
        words = plan.outputs[0].dtype.itemsize // self.output.itemsize
        views = _in_words(_operands(self.formula, tuple(plan.inputs))[1], words)
        box, offset = _cut(self.settings, self.formula, views).boxes.box_of(index * words)
        return *owner(plan.split, box), offset // words


class Cut(NamedTuple):
    boxes: Boxes
    variant: Boxed
    tile: int
    loads: list[Load | None]  # for each operand that is gathered


@lru_cache(maxsize=256)
def flat_variant(settings: Settings, formula: Formula, modes: tuple[Mode, ...]) -> Flat:
    plain = isinstance(formula.viewer, Operands) and not formula.more
    flat = (Alike if plain else Flat)(settings, formula, Layout(modes))
    flat.refuse_if_unfit()
    return flat


_boxed = lru_cache(maxsize=256)(Boxed)


def plan(settings: Settings, formula: Formula, inputs: Tensors) -> Plan:
    shape, views = _operands(formula, inputs)
    elements, outputs = math.prod(shape), (TensorSpec(shape, formula.nodes[-1].dtype),)
    modes = tuple(_mode(view) if elements else Mode.WHOLE for view in views)
    if max(modes) <= Mode.SINGLE:
        flat = flat_variant(settings, formula, modes)
        return Plan(settings, inputs, outputs, flat, *flat.solve(INTS, elements, settings.core_limit))

    if len(formula.nodes) == 1:
        formula = _as_words(formula)
        views = _in_words(views, outputs[0].dtype.itemsize // formula.nodes[0].dtype.itemsize)
    boxes, boxed, tile, loads = _cut(settings, formula, views)
    dealt = deal(boxes.total, boxed.cores_for(INTS, math.prod(boxes.dims), settings.core_limit))
    values = SHARES.fields(dealt) | {"tileDataNum": tile} | box_fields(boxes)
    for i, name in enumerate(formula.names):
        if modes[i] > Mode.SINGLE and boxed.layout.twin(i) == i:
            own = operand_fields(boxes, views[i], loads[i], boxed.layout.copy_loops)
            values |= {name + suffix: value for suffix, value in own.items()}
    return Plan(settings, inputs, outputs, boxed, dealt, fields_of(boxed.program.struct, values))


def _operands(formula: Formula, inputs: Tensors) -> tuple[Shape, tuple[View, ...]]:
    """The output's shape, and each operand over its merged axes. An unused one counts as whole."""
    views, used = formula.viewer.views(inputs), set(formula.used)
    shape = broadcast([views[i].shape for i in sorted(used)])
    whole = View.dense(shape)
    return shape, merge([view if i in used else whole for i, view in enumerate(views)], shape)


def _as_words(formula: Formula) -> Formula:
    """Data that is only moved goes as the integers that Gather takes."""
    node, source = formula.nodes[0], formula.sources[formula.used[0]]
    word = {1: UINT8, 2: INT16}.get(node.dtype.itemsize, INT32)
    dtypes = tuple(word if i == source else dtype for i, dtype in enumerate(formula.dtypes))
    return formula._replace(nodes=(node._replace(dtype=word),), dtypes=dtypes)


def _in_words(views: tuple[View, ...], words: int) -> tuple[View, ...]:
    wide = [View((*v.shape, words), (*(words * s for s in v.strides), 1), words * v.start) for v in views]
    return merge(wide, wide[0].shape)


def _mode(view: View, direct: bool = False) -> Mode:
    if view == View.dense(view.shape):
        return Mode.WHOLE
    if 0 not in view.strides:
        return Mode.STRIDED if direct else Mode.PERMUTED
    return Mode.SINGLE if not any(view.strides) else Mode.REPEATED if direct else Mode.SPREAD


@lru_cache(maxsize=16)
def _cut(settings: Settings, formula: Formula, views: tuple[View, ...]) -> Cut:
    platform, dims = settings.platform, views[0].shape
    reverses = any(stride < 0 for view in views for stride in view.strides)
    first: dict[tuple[View, int], int] = {}
    sized = zip(views, formula.operand_dtypes, strict=True)
    twins = tuple(first.setdefault((view, dtype.itemsize), i) for i, (view, dtype) in enumerate(sized))
    # The variant depends on the boxes, and they on its tile; so start from the hungriest variant.
    hungriest = _boxed(settings, formula, Layout(tuple(map(_mode, views)), 2, 2, 0, reverses, twins))
    kept = [i for i in hungriest.layout.resident() if hungriest.layout.modes[i].repeats]
    streams = [
        Stream(view.strides, dtype.itemsize, i in kept)
        for i, (view, dtype) in enumerate(zip(views, formula.operand_dtypes, strict=True))
    ]
    weighed = [i for n, i in enumerate(formula.used) if n < WEIGHED_INPUTS or i >= len(formula.dtypes)]
    output = Stream(View.dense(dims).strides, hungriest.output.itemsize)
    chosen = [output, *(streams[i] for i in weighed if any(views[i].strides))]
    cores = hungriest.cores_for(INTS, math.prod(dims), settings.core_limit)
    step = None if platform.has_datacopypad else max(platform.block_bytes // output.itemsize, 1)

    tile = hungriest.tile
    while True:
        share = min(tile, round_up(ceil_div(math.prod(dims), cores), PITCH))
        boxes = choose(dims, chosen, share, tile, cores, step) or choose(
            dims, chosen, tile, tile, cores, step
        )
        if boxes is None:
            reason = f"rows of {dims[-1]:,} elements cannot be moved in whole {platform.block_bytes} B blocks"
            raise TilingError("platform", f"{platform.name} has no DataCopyPad, and these {reason}")
        modes = tuple(_mode(view, boxes.direct(stream)) for view, stream in zip(views, streams, strict=True))
        loads = [
            boxes.load(stream, tile, step is not None) if mode.gathers else None
            for stream, mode in zip(streams, modes, strict=True)
        ]
        layout = Layout(modes, boxes.split + 1 + (boxes.row_axis is None), twins=twins)
        if any(loads):
            copy_loops = max(len(load.looped) for load in loads if load)
            layout = layout._replace(inner=len(dims) - boxes.split, copy_loops=copy_loops, reverses=reverses)
        boxed = _boxed(settings, formula, layout)
        boxed.refuse_if_unfit()
        if boxed.largest >= tile:
            return Cut(boxes, boxed, tile, loads)
        tile = boxed.tile
