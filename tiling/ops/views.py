"""Transpose and Slice: a strided view of the input, copied tile by tile."""

from collections.abc import Sequence

from tiling.core import dtypes
from tiling.core.axes import axes_of, integers_attr
from tiling.core.errors import TilingError
from tiling.core.frozen import FrozenDict
from tiling.graph.functions import FUNCTIONS
from tiling.graph.graph import Graph, Node
from tiling.graph.views import sliced
from tiling.ops.graphs import planner
from tiling.ops.operator import Operator


def _slice(g: Graph, attrs: FrozenDict) -> Sequence[Node]:
    (x,), starts = g.inputs, attrs["starts"]
    shape, count = tuple(g.sizes.shape(x.shape)), len(starts)
    axes = range(count) if attrs["axes"] is None else attrs["axes"]
    steps = (1,) * count if attrs["steps"] is None else attrs["steps"]
    for name, values in (("ends", attrs["ends"]), ("axes", axes), ("steps", steps)):
        if len(values) != count:
            raise TilingError(f"attrs.{name}", f"{list(values)} must be as long as starts, {list(starts)}")
    if count > len(shape):
        raise TilingError(
            "attrs.starts", f"{list(starts)} has more values than the shape {list(shape)} has axes"
        )
    if 0 in steps:
        raise TilingError("attrs.steps", f"a step cannot be 0, as in {list(steps)}")
    for axis, start, end, step in zip(axes_of(axes, shape), starts, attrs["ends"], steps, strict=True):
        # ONNX clamps a start before the front to 0 in both directions, Python only going forward.
        if step < 0 and start < 0 and g.sizes.holds(x.shape[axis] < -start):
            start = 0
        x = sliced(g, x, axis - len(shape), slice(start, end, step))
    return [x]


_TRANSPOSE = FUNCTIONS["transpose"]
OPERATORS = (
    Operator(
        "transpose",
        _TRANSPOSE.summary,
        planner(lambda g, attrs: [g.call("transpose", g.inputs[0], **attrs)]),
        dtypes.ALL,
        attrs=_TRANSPOSE.attrs,
        aliases=_TRANSPOSE.aliases,
    ),
    Operator(
        "slice",
        "A part of a tensor, with any steps",
        planner(_slice),
        dtypes.ALL,
        attrs=(
            integers_attr("starts", "the first index along each axis", required=True),
            integers_attr("ends", "the index to stop before", required=True),
            integers_attr("axes", "the axes sliced; the first ones if not given"),
            integers_attr("steps", "1 if not given; a negative one goes backwards"),
        ),
    ),
)
