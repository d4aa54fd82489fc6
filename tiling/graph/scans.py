"""The cumulative sum along one axis."""

from collections.abc import Sequence
from dataclasses import replace

from tiling.core.axes import axis_attr, flag_attr
from tiling.core.dtypes import FLOATS, INT32, INT64
from tiling.graph.graph import Attrs, Function, Graph, Node, Term, tensor
from tiling.graph.reductions import from_the_end
from tiling.graph.repetition import expanded
from tiling.kernel.integers import Halves


def _cumsum(g: Graph, function: Function, terms: Sequence[Term], attrs: Attrs) -> Node:
    x = tensor(terms[0], function.dtypes)
    (axis,) = from_the_end(g, x, [attrs["axis"]])
    if x.shape[axis] == 1:
        return expanded(g, g.typed(0, x.dtype), x.shape) if attrs["exclusive"] else x
    return g.node("cumsum_int64" if x.dtype == INT64 else "cumsum", (x,), x.dtype, **{**attrs, "axis": axis})


def _in_halves(g: Graph, x: Node, exclusive: int, **way: int) -> Term:
    """The lower halves' sum has carried wherever it is less than its last term, as unsigned numbers."""
    terms = g.call("cast", x, to=INT32)
    low = g.call("cumsum", terms, **way)
    carries = g.call("less", *(g.call("add", each, -(2**31)) for each in (low, terms)))
    high = g.call("cumsum", g.call("add", g.node("upper_half", (x,), INT32), carries), **way)
    sums = g.node("from_halves", (low, high), INT64)
    return g.apply(g.functions["sub"], [sums, x]) if exclusive else sums


CUMSUM = Function(
    "cumsum",
    "The running sum along one axis",
    (*FLOATS, INT32, INT64),
    lambda f, x, **attrs: f.cumsum(x, **attrs),
    build=_cumsum,
    attrs=(
        axis_attr("the axis along which the sum runs", 0, "dim"),
        flag_attr("exclusive", "whether an element is left out of its own sum", 0),
        flag_attr("reverse", "whether the sum runs from the end", 0),
    ),
    aliases=("CumsumD",),
    pointwise=False,
)
# What a sum of int64 is written with. An expression cannot name these.
PARTS = (
    replace(CUMSUM, name="cumsum_int64", aliases=(), expand=_in_halves),
    Function(
        "upper_half",
        "The upper 32 bits",
        (INT64,),
        lambda f, x: x >> 32,
        lambda code, x: code.halves(x).high,
    ),
    Function(
        "from_halves",
        "An int64 from its lower and its upper 32 bits",
        (INT32,),
        lambda f, low, high: high << 32 | low & 2**32 - 1,
        lambda code, low, high: code.joined(Halves(low, high)),
        inputs=(2, 2),
    ),
)
