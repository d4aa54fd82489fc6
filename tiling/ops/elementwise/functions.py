"""The elementwise functions: their ONNX names, attributes and types, and the graph nodes that each makes."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from tiling.core import dtypes, limits
from tiling.core.attrs import Attr, choice_attr, dtype_attr, finite_number, number_attr, real_number
from tiling.core.dtypes import BOOL, FLOAT32, FLOATS, INT8, INT16, INT32, INT64, UINT8, DType
from tiling.core.errors import TilingError, show, whole
from tiling.kernel.arithmetic import rounded
from tiling.ops.elementwise.graph import NUMBERS, Graph, Mistake, Tensor, Term

Attrs = Mapping[str, Any]
Build = Callable[[Graph, Sequence[Term], Attrs], Term]

CASTABLE = (*FLOATS, INT8, UINT8, INT16, INT32, INT64, BOOL)
QUANTIZED = (INT8, UINT8, INT16)
ANY_COUNT = (1, limits.TENSORS)


@dataclass(frozen=True)
class Function:
    name: str
    summary: str
    build: Build
    dtypes: tuple[DType, ...]
    inputs: tuple[int, int] = (1, 1)
    attrs: tuple[Attr, ...] = ()
    aliases: tuple[str, ...] = ()


def _plain(name: str, summary: str, accepted: tuple[DType, ...], inputs: int, *aliases: str) -> Function:
    def build(g: Graph, terms: Sequence[Term], attrs: Attrs) -> Term:
        return g.apply(name, terms, accepted)

    return Function(name, summary, build, accepted, (inputs, inputs), (), aliases)


def _chain(op: str) -> Build:
    def build(g: Graph, terms: Sequence[Term], attrs: Attrs) -> Term:
        if any(isinstance(term, Tensor) for term in terms):
            g.common(terms, NUMBERS)
        return reduce(lambda a, b: g.apply(op, (a, b), NUMBERS), terms)

    return build


def _mean(g: Graph, terms: Sequence[Term], attrs: Attrs) -> Term:
    return g.apply("div", (_chain("add")(g, terms, attrs), len(terms)), FLOATS)


def _tensor(term: Term, accepted: Sequence[DType], what: str = "") -> Tensor:
    if not isinstance(term, Tensor):
        raise Mistake(f"takes a tensor{what}, not the number {term:g}")
    if term.dtype not in accepted:
        raise Mistake(f"takes {', '.join(accepted)}{what}, not {term.dtype}")
    return term


def _cast(g: Graph, terms: Sequence[Term], attrs: Attrs) -> Term:
    if attrs["to"] not in CASTABLE:
        raise Mistake(f"converts to {', '.join(CASTABLE)}, not to {attrs['to']}")
    return g.node("cast", (_tensor(terms[0], CASTABLE),), attrs["to"])


def _pow(g: Graph, terms: Sequence[Term], attrs: Attrs) -> Term:
    base, exponent = terms[0], attrs["exponent"]
    if isinstance(base, Tensor) and base.dtype.is_int and (exponent < 0 or exponent % 1 or exponent >= 2**31):
        raise Mistake(
            f"of {base.dtype} takes a whole exponent of 0 or more, not {exponent:g}; cast to a float first"
        )
    if (
        isinstance(base, Tensor)
        and not base.dtype.is_int
        and math.isinf(exponent := rounded(exponent, FLOAT32))
    ):
        raise Mistake("takes an exponent that float32 can hold")
    return g.apply("pow", terms, (*FLOATS, INT32), exponent)


def _bound(value: Any, argument: str) -> float | None:
    """An infinite bound on its own side is no bound."""
    number = real_number(value, argument)
    return (
        None
        if number == (-math.inf if argument.endswith("min") else math.inf)
        else finite_number(value, argument)
    )


def _clip(g: Graph, terms: Sequence[Term], attrs: Attrs) -> Term:
    x, bounds = terms[0], [*terms[1:], None, None]
    if isinstance(x, Tensor):
        _tensor(x, NUMBERS)
    for op, name, bound in zip(("max", "min"), ("min", "max"), bounds, strict=False):
        if bound is not None and attrs[name] is not None:
            raise Mistake(f"is given `{name}` twice, as an operand and as an attribute")
        if (bound := attrs[name] if bound is None else bound) is not None:
            if isinstance(x, Tensor) and x.dtype.is_int and not isinstance(bound, Tensor):
                bound = min(max(bound, x.dtype.values[0]), x.dtype.values[-1])
            x = g.apply(op, (x, bound), NUMBERS)
    return x


def _where(g: Graph, terms: Sequence[Term], attrs: Attrs) -> Term:
    condition, *branches = terms
    if not isinstance(condition, Tensor):
        return branches[not condition]
    dtype = g.common(branches, (*NUMBERS, BOOL))
    # Only a tensor's own type is a reason to round a number early.
    exact = any(isinstance(branch, Tensor) for branch in branches)
    args = (
        _tensor(condition, (BOOL,), " as its condition"),
        *(g.typed(term, dtype, exact) for term in branches),
    )
    return g.node("where", args, dtype)


def _quantize(g: Graph, terms: Sequence[Term], attrs: Attrs) -> Term:
    x, scale, zero = (*terms, 0)[:3]
    dtype = zero.dtype if isinstance(zero, Tensor) else attrs["output_dtype"] or UINT8
    if dtype not in QUANTIZED:
        raise Mistake(f"yields {', '.join(QUANTIZED)}, not {dtype}")
    if attrs["output_dtype"] not in (None, dtype):
        raise Mistake(f"has a zero point of {dtype}, so output_dtype cannot be {attrs['output_dtype']}")
    if _tensor(x, (*FLOATS, INT32)).dtype == INT32:
        x = g.typed(x, FLOAT32)
    precision = g.common((x, scale), FLOATS)
    return g.node("quantize", (g.typed(x, precision), g.typed(scale, precision), g.typed(zero, dtype)), dtype)


def _dequantize(g: Graph, terms: Sequence[Term], attrs: Attrs) -> Term:
    x, scale = _tensor(terms[0], (*QUANTIZED, INT32)), terms[1]
    dtype = attrs["output_dtype"] or (scale.dtype if isinstance(scale, Tensor) else FLOAT32)
    if dtype not in FLOATS:
        raise Mistake(f"yields {', '.join(FLOATS)}, not {dtype}")
    value: Term = g.typed(x, FLOAT32)
    for zero in terms[2:]:
        if isinstance(zero, Tensor):
            zero = g.typed(_tensor(zero, (x.dtype,), " as its zero point"), FLOAT32)
        value = g.apply("sub", (value, zero), FLOATS)
    return g.typed(g.apply("mul", (value, scale), FLOATS), dtype)


def _no_blocks(value: Any, argument: str) -> int:
    if whole(value, argument, 0):
        raise TilingError(argument, f"blocked quantization is not supported; must be 0, not {show(value)}")
    return 0


_QUANTIZATION = (
    Attr(
        "axis", "integer", lambda v, at: whole(v, at, -limits.RANK, limits.RANK), "the axis of a 1-D scale", 1
    ),
    dtype_attr("output_dtype", "the result's type, where no input settles it"),
    Attr("block_size", "integer", _no_blocks, "only 0", 0),
)

_ALL = (
    _plain("abs", "|x|", NUMBERS, 1),
    _plain("neg", "-x", NUMBERS, 1, "negative"),
    _plain("exp", "e to the x", FLOATS, 1),
    _plain("log", "The natural logarithm", FLOATS, 1, "ln"),
    _plain("sqrt", "The square root", FLOATS, 1),
    Function(
        "rsqrt",
        "1 / sqrt(x)",
        lambda g, t, _: g.apply("div", (1, g.apply("sqrt", t, FLOATS)), FLOATS),
        FLOATS,
    ),
    Function("reciprocal", "1 / x", lambda g, t, _: g.apply("div", (1, *t), FLOATS), FLOATS),
    _plain("relu", "max(x, 0)", NUMBERS, 1),
    Function(
        "leaky_relu",
        "x, times alpha where it is negative",
        lambda g, t, attrs: g.apply("leaky_relu", t, FLOATS, rounded(attrs["alpha"], FLOAT32)),
        FLOATS,
        attrs=(number_attr("alpha", "the slope below 0", 0.01, "negative_slope"),),
    ),
    _plain("sigmoid", "1 / (1 + exp(-x))", FLOATS, 1),
    _plain("tanh", "The hyperbolic tangent", FLOATS, 1),
    _plain("erf", "The error function", FLOATS, 1),
    Function(
        "gelu",
        "x times the normal distribution's CDF",
        lambda g, t, attrs: g.apply("gelu", t, FLOATS, attrs["approximate"]),
        FLOATS,
        attrs=(choice_attr("approximate", "the form by erf, or by tanh", "none", "tanh"),),
        aliases=("GeluV2",),
    ),
    Function(
        "clip",
        "x kept between two bounds, given as attributes or as inputs",
        _clip,
        NUMBERS,
        (1, 3),
        (Attr("min", "number", _bound, "the lower bound"), Attr("max", "number", _bound, "the upper bound")),
        ("clamp", "ClipByValue", "ClipByValueV2"),
    ),
    Function(
        "cast", "x in another type", _cast, CASTABLE, attrs=(dtype_attr("to", "the result's type", True),)
    ),
    Function("identity", "A copy", lambda g, t, _: t[0], dtypes.ALL, aliases=("TensorMove",)),
    _plain("add", "a + b", NUMBERS, 2, "AddV2"),
    _plain("sub", "a - b", NUMBERS, 2, "subtract"),
    _plain("mul", "a * b", NUMBERS, 2, "multiply"),
    _plain("div", "a / b; integers round toward zero", NUMBERS, 2, "RealDiv", "divide"),
    Function("max", "The largest of the inputs", _chain("max"), NUMBERS, ANY_COUNT, aliases=("Maximum",)),
    Function("min", "The smallest of the inputs", _chain("min"), NUMBERS, ANY_COUNT, aliases=("Minimum",)),
    Function(
        "pow",
        "x to a constant power",
        _pow,
        (*FLOATS, INT32),
        attrs=(number_attr("exponent", "the constant power", None, "Y", "y", "power"),),
        aliases=("Pows", "power"),
    ),
    Function("sum", "The sum of the inputs", _chain("add"), NUMBERS, ANY_COUNT, aliases=("AddN",)),
    Function("mean", "The mean of the inputs", _mean, FLOATS, ANY_COUNT),
    _plain("equal", "a == b", (*NUMBERS, BOOL), 2),
    Function(
        "not_equal",
        "a != b",
        lambda g, t, _: g.apply("not", (g.apply("equal", t, (*NUMBERS, BOOL)),), (BOOL,)),
        (*NUMBERS, BOOL),
        (2, 2),
    ),
    _plain("less", "a < b", NUMBERS, 2),
    _plain("less_or_equal", "a <= b", NUMBERS, 2, "LessEqual"),
    _plain("greater", "a > b", NUMBERS, 2),
    _plain("greater_or_equal", "a >= b", NUMBERS, 2, "GreaterEqual"),
    Function(
        "where",
        "a where the condition holds, else b",
        _where,
        (*NUMBERS, BOOL),
        (3, 3),
        (),
        ("Select", "SelectV2"),
    ),
    _plain("not", "Logical not", (BOOL,), 1, "LogicalNot"),
    _plain("and", "Logical and", (BOOL,), 2, "LogicalAnd"),
    _plain("or", "Logical or", (BOOL,), 2, "LogicalOr"),
    _plain("xor", "Logical exclusive or", (BOOL,), 2, "LogicalXor"),
    Function(
        "quantize_linear",
        "round(x / scale) + zero point, saturated",
        _quantize,
        (*FLOATS, INT32),
        (2, 3),
        _QUANTIZATION,
    ),
    Function(
        "dequantize_linear",
        "(x - zero point) * scale",
        _dequantize,
        (*QUANTIZED, INT32),
        (2, 3),
        _QUANTIZATION,
    ),
)
FUNCTIONS = {function.name: function for function in _ALL}
