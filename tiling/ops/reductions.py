"""ONNX's Reduce operators, and Softmax."""

from collections.abc import Sequence

from tiling.core.axes import axes_of, flag_attr
from tiling.core.frozen import FrozenDict
from tiling.core.shapes import shape_of
from tiling.graph.functions import FUNCTIONS
from tiling.graph.graph import Function, Graph, Node
from tiling.graph.statistics import COMPOSED_REDUCTIONS
from tiling.ops.graph_variants import Output
from tiling.ops.graphs import planner
from tiling.ops.operator import Operator
from tiling.ops.refusals import check_dtype

_FLAGS = (
    flag_attr("keepdims", "whether a reduced axis stays, with size 1", 1, "keep_dims", "keepdim"),
    flag_attr("noop_with_empty_axes", "whether no axes means none, not all", 0),
)


def _reduction(function: Function) -> Operator:
    def describe(g: Graph, attrs: FrozenDict) -> Sequence[Output]:
        (x,) = g.inputs
        check_dtype(function.name, x.dtype, function.dtypes)
        shape = tuple(g.sizes.shape(x.shape))
        everything = () if attrs["noop_with_empty_axes"] else range(len(shape))
        axes = axes_of(attrs["axes"] or everything, shape)
        shape_of([size for axis, size in enumerate(shape) if axis not in axes], "attrs.axes")
        y = g.call(function.name, x, axes=axes)
        return [
            Output(y, tuple(n for axis, n in enumerate(y.shape) if attrs["keepdims"] or axis not in axes))
        ]

    f = function
    aliases = (f"{f.name}_d", *f.aliases)
    return Operator(
        f.name, f.summary, planner(describe), f.dtypes, attrs=(*f.attrs, *_FLAGS), aliases=aliases
    )


def _along_an_axis(function: Function) -> Operator:
    def describe(g: Graph, attrs: FrozenDict) -> Sequence[Node]:
        (x,) = g.inputs
        check_dtype(function.name, x.dtype, function.dtypes)
        return [g.call(function.name, x, **attrs)]

    f = function
    return Operator(f.name, f.summary, planner(describe), f.dtypes, attrs=f.attrs, aliases=f.aliases)


OPERATORS = (
    *(_reduction(FUNCTIONS[f"reduce_{what}"]) for what in ("sum", "mean", "max", "min")),
    *map(_reduction, COMPOSED_REDUCTIONS),
    _along_an_axis(FUNCTIONS["softmax"]),
    _along_an_axis(FUNCTIONS["cumsum"]),
)
