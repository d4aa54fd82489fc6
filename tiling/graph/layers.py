"""The other layers of a language model: the gate, the rotary embedding and the quantization of each token."""

from tiling.core.attrs import Attr, count_attr, number_attr
from tiling.core.axes import axis_attr, axis_of, flag_attr
from tiling.core.dtypes import FLOAT32, FLOATS, INT8, INT32, INT64, DType, dtype_of
from tiling.core.errors import TilingError, Unsupported, show
from tiling.graph.composed import composed, shape_of, spread_over
from tiling.graph.graph import Graph, Node, Term, tensor
from tiling.graph.lookup import looked_up
from tiling.graph.reshapes import reshaped
from tiling.graph.sizes import Dims
from tiling.graph.views import sliced

_VENDOR_INT8 = 2  # ge::DT_INT8


def _swiglu(g: Graph, gate: Node, value: Term | None = None, *, axis: int, alpha: Term) -> Node:
    """Given one input, as the vendor's operator is, the gate is its first half."""
    if value is None:
        if not g.sizes.holds(gate.shape[axis_of(axis, shape_of(g, gate))] % 2 < 1):
            raise TilingError(
                "inputs", f"axis {axis} of {list(shape_of(g, gate))} is odd, so it has no halves"
            )
        gate, value = g.call("split", gate, parts=2, axis=axis)
    assert value is not None
    y: Node = g.call("mul", g.apply(g.functions["swish"], [gate], alpha=alpha), value)
    return y


def _heads_apart(g: Graph, x: Node, num_heads: int) -> Node:
    """`x` with an axis for the heads."""
    if len(x.shape) == 4:
        return x
    if len(x.shape) != 3:
        wanted = "[batch, heads, sequence, head size] or [batch, sequence, hidden size]"
        raise TilingError("inputs", f"the first input is {wanted}, not {list(shape_of(g, x))}")
    batch, sequence, hidden = x.shape
    if not num_heads or not g.sizes.holds(hidden % num_heads < 1):
        reason = (
            f"a 3-D input needs a number of heads that divides {g.sizes.value(hidden):,}, not {num_heads}"
        )
        raise TilingError("attrs.num_heads", reason)
    head = g.sizes.derived(hidden // num_heads)
    return reshaped(g, x, (batch, sequence, num_heads, head))


def _for_each_token(g: Graph, x: Node, cache: Term, positions: Term | None, row: Dims) -> Node:
    """The cosines or the sines: a `row` for each token, with an axis of size 1 for the heads."""
    cache = tensor(cache, FLOATS, " as its cosines and sines")
    if len(cache.shape) != (3 if positions is None else 2) or not g.sizes.equate(cache.shape[-1], row[0]):
        wanted = f"[{'batch, sequence' if positions is None else 'positions'}, {g.sizes.value(row[0])}]"
        raise TilingError(
            "inputs", f"the cosines and sines are {wanted} here, not {list(shape_of(g, cache))}"
        )
    ids = None if positions is None else tensor(positions, (INT32, INT64), " as position_ids")
    tokens, wanted_tokens = ids.shape if ids else cache.shape[:2], (x.shape[0], x.shape[-2])
    pairs = zip(tokens, wanted_tokens, strict=False)
    if len(tokens) != 2 or not all(own == 1 or g.sizes.equate(own, size) for own, size in pairs):
        what = "position_ids" if ids else "the first two axes of the cosines and sines"
        sizes = f"{g.sizes.shape(wanted_tokens)}, the batch and the sequence, not {g.sizes.shape(tokens)}"
        raise TilingError("inputs", f"{what} must be {sizes}")
    tokens = (tokens[0], 1, tokens[1]) if len(x.shape) == 4 else (*tokens, 1)
    if ids is None:
        return reshaped(g, cache, (*tokens, *row))
    table = reshaped(g, cache, (cache.shape[0], *row))
    return looked_up(g, table, reshaped(g, ids, (*tokens, *[1] * len(row))), "position_ids")


def _rotary_embedding(
    g: Graph,
    x: Node,
    cos: Term,
    sin: Term,
    positions: Term | None = None,
    *,
    interleaved: int,
    rotary_embedding_dim: int,
    num_heads: int,
) -> Node:
    heads = _heads_apart(g, x, num_heads)
    head = heads.shape[-1]
    width = rotary_embedding_dim or head
    if not g.sizes.holds((width % 2 < 1) & (width <= head)):
        size, given = g.sizes.shape((head, width))
        reason = f"an even number of a head's {size:,} elements is rotated, not {given:,}"
        raise TilingError("attrs.rotary_embedding_dim" if rotary_embedding_dim else "inputs", reason)
    half, whole = g.sizes.derived(width // 2), g.sizes.equate(width, head)
    rotated = heads if whole else sliced(g, heads, -1, slice(rotary_embedding_dim))
    cos, sin = (
        _for_each_token(g, x, each, positions, (half, 1) if interleaved else (half,)) for each in (cos, sin)
    )
    pairs = reshaped(g, rotated, (*rotated.shape[:-1], half, 2)) if interleaved else rotated
    a, b = g.call("split", pairs, parts=2, axis=-1)
    real = g.call("sub", g.call("mul", a, cos), g.call("mul", b, sin))
    imaginary = g.call("add", g.call("mul", a, sin), g.call("mul", b, cos))
    parts = [g.typed(part, x.dtype) for part in (real, imaginary)]
    if interleaved:
        parts = [g.call("concat", *parts, axis=-1)]
    if not whole:
        rest = sliced(g, heads, -1, slice(rotary_embedding_dim, None))
        if interleaved and not g.sizes.holds(head % 2 < 1):
            raise TilingError("inputs", f"a head has an even number of elements, not {g.sizes.value(head):,}")
        left = g.sizes.derived(rest.shape[-1] // 2)
        parts.append(reshaped(g, rest, (*rest.shape[:-1], left, 2)) if interleaved else rest)
    return reshaped(g, g.call("concat", *parts, axis=-2 if interleaved else -1), x.shape)


def _dynamic_quant(
    g: Graph, x: Node, smooth_scales: Term | None = None, group_index: Term | None = None, *, dst_type: DType
) -> list[Node]:
    """A row of zeros has the scale 0, and stays zeros."""
    if group_index is not None:
        raise Unsupported(
            "inputs", "group_index, which gives each expert its own smoothing, is not supported"
        )
    axis_of(-1, shape_of(g, x), "inputs")
    if smooth_scales is not None:
        x = g.call("mul", x, spread_over(g, x, smooth_scales, "smooth_scales"))
    largest, limit = g.typed(g.call("reduce_max", g.call("abs", x), axes=-1), FLOAT32), dst_type.values[-1]
    y = g.call("quantize_linear", g.call("mul", x, g.call("div", limit, largest)), 1.0, output_dtype=dst_type)
    return [y, reshaped(g, g.call("div", largest, limit), x.shape[:-1])]


def _only_int8(value: object, argument: str) -> DType:
    if value != _VENDOR_INT8 and (isinstance(value, int) or dtype_of(value, argument) != INT8):
        raise Unsupported(
            argument, f"only int8 is supported, which the vendor writes as 2; not {show(value)}"
        )
    return INT8


LAYERS = (
    composed(
        "swiglu",
        "swish(a) * b, of two inputs or of the two halves of one",
        _swiglu,
        axis_attr("the axis along which one input is halved", -1, "dim"),
        number_attr("alpha", "as for swish", 1.0),
        inputs=(1, 2),
    ),
    composed(
        "rotary_embedding",
        "Rotates pairs of each head's elements by the angles of its token",
        _rotary_embedding,
        flag_attr("interleaved", "whether a pair is two neighbours, not one element of each half", 0),
        count_attr("rotary_embedding_dim", "how many of a head's elements are rotated; 0 means all", 0, 0),
        count_attr("num_heads", "needed for a 3-D input", 0, 0),
        inputs=(3, 4),
    ),
    composed(
        "dynamic_quant",
        "Each row as int8, and its scale: the largest magnitude over 127",
        _dynamic_quant,
        Attr("dst_type", "dtype", _only_int8, "only int8", INT8),
        inputs=(1, 3),
    ),
)
