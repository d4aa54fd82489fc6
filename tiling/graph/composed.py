"""Functions that are written with other functions, and leave no node of their own in the graph."""

from collections.abc import Callable, Sequence
from typing import NoReturn

from tiling.core.attrs import Attr
from tiling.core.axes import axis_of
from tiling.core.dtypes import FLOATS, DType
from tiling.core.errors import TilingError
from tiling.core.shapes import Shape
from tiling.graph.graph import Attrs, Function, Graph, Node, Term, tensor

Definition = Callable[..., Node | list[Node]]


def _no_meaning(*operands: object) -> NoReturn:
    raise AssertionError("the reference follows the functions that this one is written with")


def composed(
    name: str,
    summary: str,
    define: Definition,
    *attrs: Attr,
    inputs: tuple[int, int] = (1, 1),
    aliases: tuple[str, ...] = (),
    dtypes: tuple[DType, ...] = FLOATS,
) -> Function:
    """`define(g, *operands, **attrs)` gives the output, or a list of them. `dtypes` are for the first."""

    def build(g: Graph, function: Function, terms: Sequence[Term], given: Attrs) -> Node | list[Node]:
        outputs = define(g, tensor(terms[0], dtypes), *terms[1:], **given)
        return outputs[0] if isinstance(outputs, list) and len(outputs) == 1 else outputs

    return Function(
        name,
        summary,
        dtypes,
        _no_meaning,
        build=build,
        inputs=inputs,
        attrs=attrs,
        aliases=aliases,
        pointwise=False,
    )


def shape_of(g: Graph, x: Node) -> Shape:
    """In the request at hand."""
    return tuple(g.sizes.shape(x.shape))


def axes_from(g: Graph, x: Node, axis: int, argument: str = "attrs.axis") -> range:
    return range(axis_of(axis, shape_of(g, x), argument), len(x.shape))


def spread_over(g: Graph, x: Node, term: Term, role: str) -> Term:
    """An operand of floats that must broadcast to the shape of `x`, and not widen it."""
    if isinstance(term, Node):
        pairs = zip(tensor(term, FLOATS, f" as its {role}").shape[::-1], x.shape[::-1], strict=False)
        if len(term.shape) > len(x.shape) or not all(own == 1 or g.sizes.equate(own, n) for own, n in pairs):
            own, wanted = (list(shape_of(g, each)) for each in (term, x))
            raise TilingError(
                "inputs", f"the {role} has the shape {own}, which does not broadcast to {wanted}"
            )
    return term
