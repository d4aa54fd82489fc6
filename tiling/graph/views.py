"""The functions that only rearrange elements. A kernel carries them out as it loads and stores."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tiling.core import dtypes, limits
from tiling.core.attrs import Attr
from tiling.core.axes import axes_of, axis_attr, integers, integers_attr
from tiling.core.errors import TilingError
from tiling.core.integers import ceil_div
from tiling.core.shapes import Shape
from tiling.graph.graph import ANY_COUNT, Attrs, Function, Graph, Mistake, Node, Term, tensor
from tiling.graph.pointwise import CASTABLE
from tiling.graph.reductions import from_the_end
from tiling.graph.sizes import Dims, Size
from tiling.kernel.expr import maximum, minimum

MAX_PARTS = 64  # of a split inside an expression


class Window(NamedTuple):
    """`length` places along an axis, from `start` on and `step` apart."""

    start: Size
    length: Size
    step: int = 1


def permutation(perm: Sequence[int] | None, shape: Shape, argument: str) -> tuple[int, ...]:
    """With none given, the axes are reversed."""
    if perm is None:
        return tuple(reversed(range(len(shape))))
    if len(perm) != len(shape):
        raise TilingError(argument, f"the permutation {list(perm)} must name each axis of {list(shape)} once")
    return axes_of(perm, shape, argument)


def _transpose(g: Graph, function: Function, terms: Sequence[Term], attrs: Attrs) -> Node:
    x = tensor(terms[0], dtypes.ALL)
    perm = permutation(attrs["perm"], tuple(g.sizes.shape(x.shape)), "attrs.perm")
    return g.node("transpose", (x,), x.dtype, tuple(x.shape[axis] for axis in perm), perm=perm)


def _resized(shape: Dims, axis: int, size: Size) -> Dims:
    return tuple(size if each == axis else own for each, own in enumerate(shape, -len(shape)))


def _window(size: Size, part: slice) -> Window:
    """What a Python slice takes of an axis. No place is negative, so that C++ divides as Python does."""
    step = max(min(part.step or 1, limits.ELEMENTS), -limits.ELEMENTS)

    def edge(index: int | None, default: Size) -> Any:
        """Going backwards, an edge is counted from just behind its element."""
        if index is None:
            return default
        if abs(index) > limits.ELEMENTS:
            return size if index > 0 else 0
        if index < 0:
            return maximum(size - (-index - (step < 0)), 0) if index + (step < 0) else size
        return minimum(index + (step < 0), size) if index + (step < 0) else 0

    low, high = (
        (edge(part.start, 0), edge(part.stop, size))
        if step > 0
        else (edge(part.stop, 0), edge(part.start, size))
    )
    length = ceil_div(high if low == 0 else maximum(high - low, 0), abs(step))
    return Window(low if step > 0 else high - 1, length, step)


def sliced(g: Graph, x: Node, axis: int, part: slice) -> Node:
    """`axis` is counted from the end."""
    window, g.pointwise = _window(x.shape[axis], part), False
    if window == (0, x.shape[axis], 1):
        return x
    window = window._replace(length=g.sizes.derived(window.length))
    shape = _resized(x.shape, axis, window.length)
    return g.node(
        "slice", (x,), x.dtype, shape, axis=axis, part=(part.start, part.stop, part.step), window=window
    )


def _split(g: Graph, function: Function, terms: Sequence[Term], attrs: Attrs) -> list[Node]:
    x, parts = tensor(terms[0], dtypes.ALL), attrs["parts"]
    (axis,) = from_the_end(g, x, [attrs["axis"]])
    size, where = x.shape[axis], f"axis {attrs['axis']} of {g.sizes.shape(x.shape)}"
    if isinstance(parts, tuple):
        if not parts or min(parts) < 0 or not g.sizes.equate(size, sum(parts)):
            raise Mistake(f"needs sizes of 0 or more that add up to {where}, not {list(parts)}")
        windows = [Window(sum(parts[:i]), length) for i, length in enumerate(parts)]
    else:
        if not 1 <= parts <= MAX_PARTS:
            raise Mistake(f"makes 1 to {MAX_PARTS} parts, not {parts}")
        length = size // parts
        if not g.sizes.holds(size % parts < 1):
            raise Mistake(f"cannot cut {where} into {parts} equal parts; give a list of their sizes")
        windows = [Window(length * i, g.sizes.derived(length)) for i in range(parts)]
    return [
        g.node(
            "split",
            (x,),
            x.dtype,
            _resized(x.shape, axis, w.length),
            axis=axis,
            parts=parts,
            part=i,
            window=w,
        )
        for i, w in enumerate(windows)
    ]


def _parts(value: Any, argument: str) -> int | tuple[int, ...]:
    sizes = integers(value, argument, MAX_PARTS)
    return sizes if isinstance(value, list | tuple) else sizes[0]


def _one_part(np: Any, x: Any, axis: int, parts: int | tuple[int, ...], part: int) -> Any:
    return np.split(x, np.cumsum(parts)[:-1] if isinstance(parts, tuple) else parts, axis)[part]


def _concat(g: Graph, function: Function, terms: Sequence[Term], attrs: Attrs) -> Node:
    parts = [tensor(term, dtypes.ALL) for term in terms]
    if len({part.dtype for part in parts}) > 1:
        dtype = g.common(parts, CASTABLE)
        parts = [g.typed(part, dtype) for part in parts]
    first = parts[0]
    (axis,) = from_the_end(g, first, [attrs["axis"]])
    for part in parts:
        pairs = zip(_resized(first.shape, axis, 1), _resized(part.shape, axis, 1), strict=False)
        if len(part.shape) != len(first.shape) or not all(g.sizes.equate(*pair) for pair in pairs):
            shapes = " and ".join(str(g.sizes.shape(each.shape)) for each in (first, part))
            raise Mistake(f"joins shapes that differ along axis {attrs['axis']} only, not {shapes}")
    shape = _resized(first.shape, axis, g.sizes.derived(sum(part.shape[axis] for part in parts)))
    g.check_limit(shape, "they join")
    return g.node("concat", parts, first.dtype, shape, axis=axis)


def _view(name: str, summary: str, rearrange: Callable[..., Any], **more: Any) -> Function:
    """`rearrange(np, *arrays, **attrs)` is the reference, so it is not given the kernel's window."""

    def meaning(f: Any, *xs: Any, window: Window | None = None, **attrs: Any) -> Any:
        return f.rearrange(lambda np, *arrays: rearrange(np, *arrays, **attrs), *xs)

    return Function(name, summary, dtypes.ALL, meaning, rounds="never", pointwise=False, **more)


VIEWS = (
    _view(
        "transpose",
        "The axes in another order",
        lambda np, x, perm: x.transpose(perm),
        build=_transpose,
        attrs=(integers_attr("perm", "the input axis behind each output axis; reversed if not given"),),
        aliases=("TransposeD", "permute"),
    ),
    _view(
        "split",
        "Equal parts along an axis, or parts of given sizes",
        _one_part,
        build=_split,
        attrs=(
            Attr("parts", "integer", _parts, "the number of equal parts, or a list of sizes", required=True),
            axis_attr("the axis along which the tensor is cut", 0, "dim"),
        ),
    ),
    _view(
        "concat",
        "Tensors joined along an axis",
        lambda np, *xs, axis: np.concatenate(xs, axis),
        build=_concat,
        inputs=ANY_COUNT,
        attrs=(axis_attr("the axis along which the tensors are joined", None, "dim"),),
        aliases=("cat", "concatenate"),
    ),
)
# An expression writes this one as a subscript.
SLICE = _view(
    "slice", "A part of an axis", lambda np, x, axis, part: x[(..., slice(*part), *[slice(None)] * ~axis)]
)
