"""Expand, Tile and Pad: the views that make a tensor larger."""

import math
from collections.abc import Sequence
from dataclasses import replace

from tiling.core import dtypes, limits
from tiling.core.attrs import Attr, real_number
from tiling.core.axes import axes_of, integers, integers_attr
from tiling.core.errors import TilingError, Unsupported, choice, show
from tiling.graph.composed import composed, shape_of
from tiling.graph.graph import Attrs, Function, Graph, Node, Term, is_tensor, tensor
from tiling.graph.pointwise import CASTABLE
from tiling.graph.reshapes import reshaped
from tiling.graph.sizes import Dims, Size
from tiling.graph.views import sliced

MAX_PIECES = 64  # of one value, each with a formula of its own
PADDED_AXES = 8  # each cuts the output in three


def expanded(g: Graph, x: Node, shape: Dims) -> Node:
    """`x` broadcast against a shape."""
    shape, g.pointwise = g.broadcast([x.shape, shape]), False
    g.check_limit(shape, "it expands")
    if shape == x.shape:
        return x
    return g.node("expand", (x,), x.dtype, shape, sizes=tuple(g.sizes.shape(shape)))


def _expand(g: Graph, function: Function, terms: Sequence[Term], attrs: Attrs) -> Node:
    """The vendor, like PyTorch, writes -1 for a size that stays."""
    if min(attrs["shape"], default=0) < -1:
        raise TilingError("attrs.shape", f"a size is 0 or more, or -1 to keep it; not {list(attrs['shape'])}")
    return expanded(g, tensor(terms[0], dtypes.ALL), tuple(map(abs, attrs["shape"])))


def _tile(g: Graph, x: Node, repeats: Sequence[int]) -> Node:
    """Each axis gets one in front of it, along which it is broadcast. The shorter list gets leading 1s."""
    if min(repeats, default=0) < 0:
        raise TilingError("attrs.repeats", f"must be 0 or more, not {list(repeats)}")
    rank = max(len(repeats), len(x.shape))
    pairs = (
        list(zip((*[1] * rank, *repeats)[-rank:], (*[1] * rank, *x.shape)[-rank:], strict=True))
        if rank
        else []
    )
    apart = reshaped(g, x, tuple(n for count, size in pairs for n in (1, size)[count == 1 :]))
    copies = expanded(g, apart, tuple(n for count, size in pairs for n in (count, size)[count == 1 :]))
    tiled = reshaped(g, copies, tuple(count * size for count, size in pairs))
    joins = {axis: count for axis, (count, size) in enumerate(pairs, -rank) if count != 1 and size != 1}
    if not joins or not 0 < math.prod(joins.values()) <= MAX_PIECES:
        return tiled
    # Only a store can join an axis to its copies. For any other reader they are the parts of a concat.
    for axis, count in joins.items():
        x = g.call("concat", *[x] * count, axis=axis)
    return replace(tiled, expansion=expanded(g, x, tiled.shape))


def _filler(g: Graph, x: Node, operand: Term | None, attribute: float | str | None) -> Node:
    if operand is not None and attribute is not None:
        raise TilingError("attrs.constant_value", "is given twice, as an input and as an attribute")
    if not isinstance(operand, Node) or not is_tensor(operand):
        number = float(attribute) if isinstance(attribute, str) else attribute or 0
        return g.typed(number if operand is None else operand, x.dtype)
    if any(size != 1 for size in operand.shape):
        raise TilingError("inputs", f"constant_value is one element, not {list(shape_of(g, operand))}")
    return reshaped(g, tensor(operand, (x.dtype,), " as its constant_value"), ())


def _pad(
    g: Graph,
    x: Node,
    operand: Term | None = None,
    *,
    pads: Sequence[int],
    constant_value: float | str | None,
    axes: Sequence[int] | None,
    mode: str,
) -> Node:
    """A negative pad takes elements away."""
    shape, filler = shape_of(g, x), _filler(g, x, operand, constant_value)
    places = axes_of(range(len(shape)) if axes is None else axes, shape)
    if len(pads) != 2 * len(places):
        wanted = f"{2 * len(places)} values, first those before each axis and then those after"
        raise TilingError("attrs.pads", f"needs {wanted}, not {list(pads)}")
    widened = sum(max(pair) > 0 for pair in zip(pads, pads[len(places) :], strict=False))
    if widened > PADDED_AXES:
        raise Unsupported("attrs.pads", f"widens {widened} axes, above the limit of {PADDED_AXES}")
    for place, before, after in zip(places, pads, pads[len(places) :], strict=False):
        if not g.sizes.holds(x.shape[place] + before + after >= 0):
            raise TilingError(
                "attrs.pads", f"{list(pads)} takes more from axis {place} than {list(shape)} has"
            )
        x = _padded(g, x, filler, place, before, after)
    return x


def _padded(g: Graph, x: Node, filler: Node, place: int, before: int, after: int) -> Node:
    def margin(length: Size) -> Node:
        return expanded(g, filler, (*x.shape[:place], length, *x.shape[place + 1 :]))

    axis, size = place - len(x.shape), x.shape[place]
    if g.sizes.holds(size + min(before, 0) + min(after, 0) < 1):
        return margin(g.sizes.derived(size + before + after))
    kept = sliced(g, x, axis, slice(max(-before, 0), min(after, 0) or None))
    front, back = ([margin(length)] if length > 0 else [] for length in (before, after))
    padded: Node = g.call("concat", *front, kept, *back, axis=axis) if front or back else kept
    return padded


def _pads(value: object, argument: str) -> tuple[int, ...]:
    """The vendor's form, a pair for each axis, is put into ONNX's order."""
    rows = value.tolist() if hasattr(value, "tolist") else value
    if (
        isinstance(rows, list | tuple)
        and rows
        and all(isinstance(r, list | tuple) and len(r) == 2 for r in rows)
    ):
        rows = [row[side] for side in (0, 1) for row in rows]
    return integers(rows, argument, 2 * limits.RANK)


def _constant(value: object, argument: str) -> float | str:
    """Text stands for the numbers that JSON lacks, and for -0.0, which would be taken for 0.0."""
    number = value.item() if getattr(value, "size", None) == 1 and hasattr(value, "item") else value
    if isinstance(number, float | str) and str(number) in ("inf", "-inf", "nan", "-0.0"):
        return str(number)
    return int(number) if isinstance(number, bool) else real_number(number, argument)


def _mode(value: object, argument: str) -> str:
    if (
        choice(value, argument, ("constant", "reflect", "edge", "wrap", "symmetric", "circular"))
        != "constant"
    ):
        raise Unsupported(argument, f"only constant padding is supported, not {show(value)}")
    return "constant"


EXPAND = Function(
    "expand",
    "x broadcast against a shape",
    dtypes.ALL,
    lambda f, x, sizes: f.rearrange(lambda np, array: np.broadcast_to(array, sizes), x),
    build=_expand,
    attrs=(integers_attr("shape", "the sizes to broadcast against", "size", required=True),),
    aliases=("BroadcastTo", "BroadcastToD", "ExpandD"),
    rounds="never",
    pointwise=False,
)
REPETITIONS = (
    EXPAND,
    composed(
        "tile",
        "Copies of x, side by side along each axis",
        _tile,
        integers_attr("repeats", "the number of copies along each axis", "multiples", required=True),
        aliases=("TileD",),
        dtypes=dtypes.ALL,
    ),
    composed(
        "pad",
        "x with a constant around it",
        _pad,
        Attr(
            "pads",
            "integers",
            _pads,
            "before each axis, then after each; or a pair for each",
            None,
            True,
            ("paddings",),
        ),
        Attr(
            "constant_value",
            "number",
            _constant,
            'a number, "inf", "-inf" or "nan"; 0 if no input gives it',
            aliases=("value", "constant_values"),
        ),
        integers_attr("axes", "the axes that `pads` is for; all if not given"),
        Attr("mode", "constant", _mode, "only constant", "constant"),
        inputs=(1, 2),
        aliases=("PadD", "PadV2", "PadV3"),
        dtypes=CASTABLE,
    ),
)
