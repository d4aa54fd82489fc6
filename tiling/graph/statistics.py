"""The functions that are written with the plain reductions."""

from collections.abc import Callable, Sequence

from tiling.core.axes import axis_attr, axis_of, integers_attr
from tiling.core.dtypes import FLOAT32, FLOATS, INT32, DType
from tiling.core.errors import TilingError
from tiling.graph.composed import composed, shape_of
from tiling.graph.graph import Function, Graph, Node

Axes = Sequence[int] | None
_LARGEST = (2 - 2.0**-23) * 2.0**127  # of float32


def _sum_square(g: Graph, x: Node, axes: Axes) -> Node:
    total: Node = g.call("reduce_sum", g.call("mul", x, x), axes=axes)
    return total


def _l2(g: Graph, x: Node, axes: Axes) -> Node:
    norm: Node = g.call("sqrt", _sum_square(g, x, axes))
    return norm


def _log_sum_exp(g: Graph, x: Node, axes: Axes) -> Node:
    """The maximum is taken out, so that exp does not overflow. An infinite one would leave NaN."""
    shift = g.call("clip", g.typed(g.call("reduce_max", x, axes=axes), FLOAT32), -_LARGEST, _LARGEST)
    total = g.call("reduce_sum", g.call("exp", g.call("sub", x, shift)), axes=axes)
    return g.typed(g.call("add", g.call("log", total), shift), x.dtype)


def _log_softmax(g: Graph, x: Node, axis: int) -> Node:
    """The 1 that a row's maximum adds to the sum is kept apart, or it would swallow a small rest.

    A scalar is one row of one element.
    """
    axes = [axis_of(axis, shape_of(g, x))] if x.shape or axis not in (0, -1) else []
    shifted = g.call("sub", x, g.call("reduce_max", x, axes=axes))
    is_top = g.call("equal", shifted, 0)
    rest = g.call("reduce_sum", g.call("where", is_top, 0, g.call("exp", shifted)), axes=axes)
    ties = g.call("sub", g.call("reduce_sum", g.typed(is_top, x.dtype), axes=axes), 1)
    y: Node = g.call("sub", shifted, g.call("log1p", g.call("add", rest, ties)))
    return y


def _global_average_pool(g: Graph, x: Node) -> Node:
    if len(x.shape) < 2:
        raise TilingError("inputs", f"the input is [batch, channels, ...], not {list(shape_of(g, x))}")
    mean: Node = g.call("reduce_mean", x, axes=range(2, len(x.shape)))
    return mean


def _reduction(
    name: str, what: str, define: Callable[..., Node], *aliases: str, dtypes: tuple[DType, ...] = FLOATS
) -> Function:
    axes = integers_attr("axes", "the axes to reduce; all of them if none is given", "axis", "dim")
    return composed(name, f"The {what} over any set of axes", define, axes, aliases=aliases, dtypes=dtypes)


COMPOSED_REDUCTIONS = (
    _reduction("reduce_sum_square", "sum of squares", _sum_square, "SquareSumV1", dtypes=(*FLOATS, INT32)),
    _reduction("reduce_l2", "root of the sum of squares", _l2, "EuclideanNorm"),
    _reduction("reduce_log_sum_exp", "logarithm of the sum of exp(x)", _log_sum_exp, "logsumexp"),
)
STATISTICS = (
    composed(
        "log_softmax",
        "The logarithm of softmax, which stays finite where softmax is 0",
        _log_softmax,
        axis_attr("as for softmax", -1, "axes", "dim"),
        aliases=("LogSoftmaxV2",),
    ),
    composed("global_average_pool", "The mean over all axes after the first two", _global_average_pool),
)
