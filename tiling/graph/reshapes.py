"""`reshape`: a value's elements in the same order, under another shape."""

from collections.abc import Sequence

from tiling.core import dtypes
from tiling.core.axes import integers_attr
from tiling.graph.graph import Attrs, Function, Graph, Mistake, Node, Term, tensor
from tiling.graph.sizes import Dims, Size, product


def reshaped(g: Graph, x: Node, shape: Dims) -> Node:
    """`shape` must have as many elements as `x`."""
    x, g.pointwise = x.args[0] if x.op == "reshape" else x, False
    if x.op == "input":
        return g.reshaped(x, shape)
    if x.shape == shape:
        return x
    return g.node("reshape", (x,), x.dtype, shape, sizes=tuple(g.sizes.shape(shape)))


def _reshape(g: Graph, function: Function, terms: Sequence[Term], attrs: Attrs) -> Node:
    """As in ONNX, 0 keeps the size of that axis, and one -1 takes what is left."""
    x, wanted = tensor(terms[0], dtypes.ALL), attrs["shape"]
    mistake = Mistake(f"cannot give {g.sizes.shape(x.shape)} the shape {list(wanted)}")
    if min(wanted, default=0) < -1 or wanted.count(-1) > 1 or 0 in wanted[len(x.shape) :]:
        raise mistake
    shape: list[Size] = [size or x.shape[axis] for axis, size in enumerate(wanted)]
    total = product(x.shape)
    if -1 in wanted:
        others = product([size for size in shape if size != -1])
        if not g.sizes.holds(others > 0) or not g.sizes.holds(total % others < 1):
            raise mistake
        shape[wanted.index(-1)] = g.sizes.derived(total // others)
    elif not g.sizes.equate(total, product(shape)):
        raise mistake
    return reshaped(g, x, tuple(shape))


RESHAPE = Function(
    "reshape",
    "The same elements under another shape",
    dtypes.ALL,
    lambda f, x, sizes: f.rearrange(lambda np, array: array.reshape(sizes), x),
    build=_reshape,
    attrs=(integers_attr("shape", "the new sizes; 0 keeps one, and -1 takes the rest", required=True),),
    rounds="never",
    pointwise=False,
)
