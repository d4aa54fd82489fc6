"""The functions that reduce along axes. A reduced axis stays, with size 1."""

from collections.abc import Callable, Sequence
from typing import Any

from tiling.core.axes import axes_of, axis_attr, integers_attr
from tiling.core.dtypes import FLOAT32, FLOATS, INT32, DType
from tiling.graph.graph import Attrs, Function, Graph, Node, Term, tensor
from tiling.graph.sizes import product

# The reductions that a kernel carries out itself, each with the pointwise function that joins two parts.
JOINS = {"reduce_sum": "add", "reduce_max": "max", "reduce_min": "min"}
Axes = tuple[int, ...]
_AXES = integers_attr("axes", "the axes to reduce; all of them if none is given", "axis", "dim")


def from_the_end(g: Graph, x: Node, axes: Sequence[int], argument: str = "attrs.axis") -> Axes:
    """Axes are counted from the end, so that they stay the same when a tensor is broadcast."""
    return tuple(axis - len(x.shape) for axis in axes_of(axes, tuple(g.sizes.shape(x.shape)), argument))


def _reduce(g: Graph, function: Function, terms: Sequence[Term], attrs: Attrs) -> Node:
    x = tensor(terms[0], function.dtypes)
    axes = from_the_end(g, x, range(len(x.shape)) if attrs["axes"] is None else attrs["axes"], "attrs.axes")
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape, -len(x.shape)))
    g.check_limit(shape, "it reduces")
    return g.node(function.name, (x,), x.dtype, shape, axes=tuple(sorted(axes)))


def _along_one_axis(g: Graph, function: Function, terms: Sequence[Term], attrs: Attrs) -> Node:
    """A scalar is one row of one element."""
    x, axis = tensor(terms[0], function.dtypes), attrs["axis"]
    axes = from_the_end(g, x, [axis]) if x.shape or axis not in (0, -1) else ()
    return g.node(function.name, (x,), x.dtype, x.shape, axes=axes)


def _mean(g: Graph, x: Node, axes: Axes) -> Any:
    count = g.node("size", (), FLOAT32, (), size=product([x.shape[axis] for axis in axes]))
    return g.call("div", g.call("reduce_sum", x, axes=axes), count)


def _softmax(g: Graph, x: Node, axes: Axes) -> Any:
    powers = g.call("exp", g.call("sub", x, g.call("reduce_max", x, axes=axes)))
    # The sum is 1 or more, so its reciprocal is safe, and Mul is twice as fast as Div.
    return g.call("mul", powers, g.call("reciprocal", g.call("reduce_sum", powers, axes=axes)))


def _softmax_meaning(f: Any, x: Any, axes: Axes) -> Any:
    powers = f.exp(x - f.reduce_max(x, axes))
    return f.div(powers, f.reduce_sum(powers, axes))


def _reduction(
    name: str,
    what: str,
    meaning: Callable[..., Any],
    dtypes: tuple[DType, ...] = (*FLOATS, INT32),
    **more: Any,
) -> Function:
    summary = f"The {what} over any set of axes"
    return Function(name, summary, dtypes, meaning, build=_reduce, attrs=(_AXES,), pointwise=False, **more)


REDUCTIONS = (
    _reduction("reduce_sum", "sum", lambda f, x, axes: f.reduce_sum(x, axes)),
    _reduction(
        "reduce_mean",
        "mean",
        lambda f, x, axes: f.div(f.reduce_sum(x, axes), f.count(x, axes)),
        FLOATS,
        expand=_mean,
    ),
    _reduction("reduce_max", "maximum", lambda f, x, axes: f.reduce_max(x, axes), rounds="never"),
    _reduction("reduce_min", "minimum", lambda f, x, axes: f.reduce_min(x, axes), rounds="never"),
    Function(
        "softmax",
        "exp(x) over its sum along one axis",
        FLOATS,
        _softmax_meaning,
        expand=_softmax,
        build=_along_one_axis,
        attrs=(axis_attr("the axis along which the results add up to 1", -1, "axes", "dim"),),
        aliases=("SoftmaxV2",),
        pointwise=False,
    ),
)
