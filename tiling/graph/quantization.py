"""QuantizeLinear and DequantizeLinear."""

from collections.abc import Sequence
from typing import Any

from tiling.core import limits
from tiling.core.attrs import Attr, dtype_attr
from tiling.core.dtypes import FLOAT32, FLOATS, INT8, INT16, INT32, UINT8, DType
from tiling.core.errors import TilingError, show, whole
from tiling.graph import formulas
from tiling.graph.graph import Attrs, Function, Graph, Mistake, Node, Term, is_tensor, tensor

QUANTIZED = (INT8, UINT8, INT16)


def _quantize(g: Graph, function: Function, terms: Sequence[Term], attrs: Attrs) -> Term:
    x, scale, zero = (*terms, 0)[:3]
    dtype = zero.dtype if isinstance(zero, Node) and is_tensor(zero) else attrs["output_dtype"] or UINT8
    if dtype not in QUANTIZED:
        raise Mistake(f"yields {', '.join(QUANTIZED)}, not {dtype}")
    if attrs["output_dtype"] not in (None, dtype):
        raise Mistake(f"has a zero point of {dtype}, so output_dtype cannot be {attrs['output_dtype']}")
    if tensor(x, function.dtypes).dtype == INT32:
        x = g.typed(x, FLOAT32)
    precision = g.common((x, scale), FLOATS)
    args = g.typed(x, precision), g.typed(scale, precision), g.typed(zero, dtype)
    return g.node(function.name, args, dtype, precision=precision, to=dtype)


def _quantized(f: Any, x: Any, scale: Any, zero: Any, precision: DType, to: DType) -> Any:
    quotient = f.rint(f.cast(f.div(x, scale), precision))
    return f.cast(f.where(f.equal(quotient, quotient), quotient, 0.0) + zero, to)


def _dequantize(g: Graph, function: Function, terms: Sequence[Term], attrs: Attrs) -> Term:
    x, scale = tensor(terms[0], function.dtypes), terms[1]
    dtype = attrs["output_dtype"] or (scale.dtype if isinstance(scale, Node) else FLOAT32)
    if dtype not in FLOATS:
        raise Mistake(f"yields {', '.join(FLOATS)}, not {dtype}")
    zeros = [
        tensor(zero, (x.dtype,), " as its zero point") if is_tensor(zero) else zero for zero in terms[2:]
    ]
    x = g.typed(x, FLOAT32)
    args = [g.typed(term, g.common((x, term), FLOATS), exact=False) for term in (scale, *_floats(g, zeros))]
    return g.node(function.name, (x, *args), dtype, to=dtype)


def _floats(g: Graph, terms: Sequence[Term]) -> list[Node]:
    return [g.typed(term, FLOAT32) for term in terms]


def _no_blocks(value: Any, argument: str) -> int:
    if whole(value, argument, 0):
        raise TilingError(argument, f"blocked quantization is not supported; must be 0, not {show(value)}")
    return 0


_ATTRS = (
    Attr(
        "axis", "integer", lambda v, at: whole(v, at, -limits.RANK, limits.RANK), "the axis of a 1-D scale", 1
    ),
    dtype_attr("output_dtype", "the result's type, where no input settles it"),
    Attr("block_size", "integer", _no_blocks, "only 0", 0),
)

QUANTIZATION = (
    Function(
        "quantize_linear",
        "round(x / scale) + zero point, saturated",
        (*FLOATS, INT32),
        _quantized,
        formulas.quantize,
        build=_quantize,
        inputs=(2, 3),
        attrs=_ATTRS,
        unconverted=3,
    ),
    Function(
        "dequantize_linear",
        "(x - zero point) * scale",
        (*QUANTIZED, INT32),
        lambda f, x, scale, zero=0.0, *, to: f.cast((x - zero) * scale, to),
        expand=lambda g, x, scale, *zero, to: g.call("mul", g.call("sub", x, *zero) if zero else x, scale),
        build=_dequantize,
        inputs=(2, 3),
        attrs=_ATTRS,
    ),
)
