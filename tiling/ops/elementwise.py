"""An operator for each pointwise function."""

from collections.abc import Sequence

from tiling.core.axes import axis_of
from tiling.core.dtypes import BOOL, FLOAT32
from tiling.core.errors import TilingError
from tiling.core.frozen import FrozenDict
from tiling.core.shapes import TensorSpec
from tiling.graph.graph import ANY_COUNT, Function, Graph, Node
from tiling.graph.pointwise import POINTWISE
from tiling.ops.graphs import planner
from tiling.ops.operator import Operator, Tensors


def _along(g: Graph, axis: int) -> list[Node]:
    """A scale and its zero point are one element each, or 1-D along an axis of the first input."""
    x, *others = g.inputs
    if all(size == 1 for other in others for size in other.shape):
        return [x, *(g.reshaped(other, ()) for other in others)]
    shape = tuple(g.sizes.shape(x.shape))
    place = axis_of(axis, shape)
    for other in others:
        if len(other.shape) != 1 or not g.sizes.equate(other.shape[0], x.shape[place]):
            wanted = f"one element, or [{shape[place]}] for axis {axis} of {list(shape)}"
            raise TilingError(
                "inputs", f"a scale and its zero point have {wanted}, not {g.sizes.shape(other.shape)}"
            )
    return [x, *(g.reshaped(other, (*other.shape, *[1] * (len(shape) - 1 - place))) for other in others)]


def _operator(function: Function) -> Operator:
    def describe(g: Graph, attrs: FrozenDict) -> Sequence[Node]:
        # An exponent decides the instructions, and an integer's bound may not fit a field.
        at_run_time = g.inputs[0].dtype.is_float and function.name != "pow"
        given = g.attributes(attrs, [a.name for a in function.attrs if a.kind == "number" and at_run_time])
        result = g.called(function, _along(g, attrs["axis"]) if "axis" in attrs else g.inputs, given)
        assert isinstance(result, Node)
        return [result]

    def shorthand(tensor: TensorSpec, attrs: FrozenDict) -> Tensors:
        """A condition is bool, a scale is one float, and a variadic operator gets two inputs."""
        if function.name == "where":
            return tensor._replace(dtype=BOOL), tensor, tensor
        if "axis" in attrs:
            return tensor, TensorSpec((), tensor.dtype if tensor.dtype.is_float else FLOAT32)
        two = function.inputs == ANY_COUNT or (function.name == "pow" and attrs["exponent"] is None)
        return (tensor,) * (2 if two else function.inputs[0])

    f = function
    return Operator(
        f.name, f.summary, planner(describe), f.dtypes, f.inputs, f.attrs, f.aliases, shorthand=shorthand
    )


OPERATORS = tuple(map(_operator, POINTWISE.values()))
