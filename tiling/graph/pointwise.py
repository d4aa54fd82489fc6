"""The pointwise functions, one record for each. Names and attributes are ONNX's."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from tiling.core import dtypes
from tiling.core.attrs import Attr, choice_attr, dtype_attr, finite_number, number_attr, real_number
from tiling.core.dtypes import BOOL, FLOAT32, FLOATS, DType
from tiling.core.errors import TilingError
from tiling.graph import formulas
from tiling.graph.activations import ACTIVATIONS
from tiling.graph.graph import (
    ANY_COUNT,
    NUMBERS,
    Attrs,
    Function,
    Graph,
    Mistake,
    Node,
    Term,
    is_tensor,
    tensor,
)
from tiling.graph.quantization import QUANTIZATION
from tiling.kernel.arithmetic import rounded

CASTABLE = (*NUMBERS, BOOL)
TWO = (2, 2)
Meaning = Callable[..., Any]


def _unary(name: str, summary: str, instruction: str, *aliases: str) -> Function:
    return Function(
        name,
        summary,
        FLOATS,
        lambda f, x: getattr(f, name)(x),
        lambda code, x: code.unary(instruction, x),
        aliases=aliases,
        rounds="once",
    )


def _binary(name: str, summary: str, meaning: Meaning, *aliases: str) -> Function:
    return Function(
        name,
        summary,
        NUMBERS,
        lambda f, a, b: meaning(a, b),
        lambda code, a, b: code.binary(name.title(), a, b),
        inputs=TWO,
        aliases=aliases,
        rounds="once",
    )


def _extreme(name: str, summary: str, alias: str) -> Function:
    return Function(
        name,
        summary,
        NUMBERS,
        lambda f, *xs: reduce(getattr(f, name), xs),
        lambda code, *xs: reduce(lambda a, b: code.binary(name.title(), a, b), _tensor_first(xs)),
        inputs=ANY_COUNT,
        aliases=(alias,),
        rounds="never",
    )


def _tensor_first(operands: Sequence[Any]) -> list[Any]:
    return sorted(operands, key=lambda operand: not hasattr(operand, "dtype"))


def _comparison(name: str, summary: str, mode: str, meaning: Meaning, *aliases: str) -> Function:
    return Function(
        name,
        summary,
        (*NUMBERS, BOOL) if mode == "EQ" else NUMBERS,
        meaning,
        lambda code, a, b: code.test(mode, a, b),
        inputs=TWO,
        aliases=aliases,
        rounds="never",
        result=BOOL,
    )


def _logical(name: str, summary: str, meaning: Meaning) -> Function:
    return Function(
        name,
        summary,
        (BOOL,),
        meaning,
        lambda code, *xs: formulas.logic(code, name.title(), *xs),
        inputs=(1, 1) if name == "not" else TWO,
        aliases=(f"Logical{name.title()}",),
        unconverted=2,
    )


def _added(g: Graph, *xs: Node) -> Node:
    dtype = g.common(xs, NUMBERS)
    return reduce(lambda a, b: g.node("add", (a, b), dtype), xs)


def _gelu(f: Any, x: Any, approximate: str) -> Any:
    if approximate == "tanh":
        return x * (1 + f.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))) * 0.5
    return x * (1 + f.erf(x * math.sqrt(0.5))) * 0.5


def _cast(g: Graph, function: Function, terms: Sequence[Term], attrs: Attrs) -> Term:
    if attrs["to"] not in CASTABLE:
        raise Mistake(f"converts to {', '.join(CASTABLE)}, not to {attrs['to']}")
    x = tensor(terms[0], CASTABLE)
    if x.op == "input" and x.dtype == attrs["to"]:
        return x
    return g.node("cast", (x,), attrs["to"], to=attrs["to"], source=x.dtype)


def _pow(g: Graph, function: Function, terms: Sequence[Term], attrs: Attrs) -> Term:
    base, *rest = terms
    if len(rest) + (attrs["exponent"] is not None) != 1:
        raise TilingError("attrs.exponent", "pow needs one exponent: this attribute, or a second input")
    exponent = rest[0] if rest else attrs["exponent"]
    if isinstance(exponent, Node):
        return _tensor_pow(g, base, tensor(exponent, NUMBERS, " as its exponent"))
    if isinstance(base, Node) and base.dtype.is_int:
        if exponent < 0 or exponent % 1 or exponent >= 2**31:
            wanted = f"of {base.dtype} takes a whole exponent of 0 or more"
            raise Mistake(f"{wanted}, not {exponent:g}; cast to a float first")
    elif isinstance(base, Node) and math.isinf(exponent := rounded(exponent, FLOAT32)):
        raise Mistake("takes an exponent that float32 can hold")
    return g.apply(function, [base], exponent=exponent)


def _tensor_pow(g: Graph, base: Term, exponent: Node) -> Node:
    """As in ONNX, the result has the type of the base."""
    dtype = g.common([base if is_tensor(base) else exponent], NUMBERS)
    if isinstance(base, float) and dtype.is_int:
        dtype = FLOAT32
    if dtype.is_int and exponent.dtype.is_float:
        raise Mistake(
            f"of {dtype} takes an exponent of an integer type, not {exponent.dtype}; cast one of them"
        )
    return g.node("pow", (g.typed(base, dtype, exact=False), exponent), dtype, to=dtype)


def _pow_meaning(f: Any, x: Any, y: Any = None, exponent: float = 1, to: DType | None = None) -> Any:
    return f.tensor_pow(x, y if to.is_int else y * 1.0, to) if to else f.pow(x, exponent)


def _bound(value: Any, argument: str) -> float | None:
    """An infinite bound on its own side is no bound."""
    own_side = -math.inf if argument.endswith("min") else math.inf
    return None if real_number(value, argument) == own_side else finite_number(value, argument)


def _clip(g: Graph, function: Function, terms: Sequence[Term], attrs: Attrs) -> Term:
    x, bounds = terms[0], {}
    if isinstance(x, Node):
        tensor(x, NUMBERS)
    for name, operand in zip(("min", "max"), [*terms[1:], None, None], strict=False):
        if operand is not None and attrs[name] is not None:
            raise Mistake(f"is given `{name}` twice, as an operand and as an attribute")
        if (bound := attrs[name] if operand is None else operand) is not None:
            if isinstance(x, Node) and x.dtype.is_int and not isinstance(bound, Node):
                bound = min(max(bound, x.dtype.values[0]), x.dtype.values[-1])
            bounds[name] = bound
    return g.apply(function, (x, *bounds.values()), bounds=tuple(bounds)) if bounds else x


def _clipped(f: Any, x: Any, *limits: Any, bounds: tuple[str, ...]) -> Any:
    for name, limit in zip(bounds, limits, strict=True):
        x = f.max(x, limit) if name == "min" else f.min(x, limit)
    return x


def _clip_by_extremes(g: Graph, x: Term, *limits: Node, bounds: tuple[str, ...]) -> Term:
    for name, limit in zip(bounds, limits, strict=True):
        x = g.call("max" if name == "min" else "min", x, limit)
    return x


def _where(g: Graph, function: Function, terms: Sequence[Term], attrs: Attrs) -> Term:
    condition, *branches = terms
    if not isinstance(condition, Node):
        return branches[not condition]
    dtype = g.common(branches, function.dtypes)
    # Only a tensor's own type is a reason to round a number early.
    exact = any(map(is_tensor, branches))
    args = tensor(condition, (BOOL,), " as its condition"), *(g.typed(x, dtype, exact) for x in branches)
    return g.node("where", args, dtype, to=dtype)


_RECORDS = (
    Function("abs", "|x|", NUMBERS, lambda f, x: f.abs(x), formulas.absolute, rounds="never"),
    Function(
        "neg",
        "-x",
        NUMBERS,
        lambda f, x: -x,
        formulas.negative,
        aliases=("negative",),
        rounds="never",
    ),
    _unary("exp", "e to the x", "Exp"),
    _unary("log", "The natural logarithm", "Ln", "ln"),
    _unary("sqrt", "The square root", "Sqrt"),
    # The chip's own Rsqrt and Reciprocal only approximate.
    Function(
        "rsqrt",
        "1 / sqrt(x)",
        FLOATS,
        lambda f, x: f.div(1.0, f.sqrt(x)),
        lambda code, x: code.binary("Div", 1, code.unary("Sqrt", x)),
    ),
    Function(
        "reciprocal",
        "1 / x",
        FLOATS,
        lambda f, x: f.div(1.0, x),
        lambda code, x: code.binary("Div", 1, x),
        rounds="once",
    ),
    Function("relu", "max(x, 0)", NUMBERS, lambda f, x: f.max(x, 0), formulas.relu, rounds="never"),
    Function(
        "leaky_relu",
        "x, times alpha where it is negative",
        FLOATS,
        lambda f, x, alpha: f.where(x < 0, x * alpha, x),
        formulas.leaky_relu,
        attrs=(number_attr("alpha", "the slope below 0", 0.01, "negative_slope"),),
    ),
    Function(
        "sigmoid", "1 / (1 + exp(-x))", FLOATS, lambda f, x: f.div(1.0, 1 + f.exp(-x)), formulas.sigmoid
    ),
    Function(
        "tanh",
        "The hyperbolic tangent",
        FLOATS,
        lambda f, x: f.tanh(x),
        lambda code, x: formulas.rational(code, x, *formulas.TANH),
    ),
    Function(
        "erf",
        "The error function",
        FLOATS,
        lambda f, x: f.erf(x),
        lambda code, x: formulas.rational(code, x, *formulas.ERF),
    ),
    Function(
        "gelu",
        "x times the normal distribution's CDF",
        FLOATS,
        _gelu,
        formulas.gelu,
        attrs=(choice_attr("approximate", "the form by erf, or by tanh", "none", "tanh"),),
        aliases=("GeluV2",),
    ),
    Function(
        "clip",
        "x kept between two bounds, given as attributes or as inputs",
        NUMBERS,
        _clipped,
        expand=_clip_by_extremes,
        build=_clip,
        inputs=(1, 3),
        attrs=(
            Attr("min", "number", _bound, "the lower bound"),
            Attr("max", "number", _bound, "the upper bound"),
        ),
        aliases=("clamp", "ClipByValue", "ClipByValueV2"),
        rounds="never",
    ),
    Function(
        "cast",
        "x in another type",
        CASTABLE,
        lambda f, x, to, source: f.cast(x, to),
        formulas.cast,
        build=_cast,
        attrs=(dtype_attr("to", "the result's type", True),),
        rounds="never",
        unconverted=1,
    ),
    Function(
        "identity",
        "A copy",
        dtypes.ALL,
        lambda f, x: x,
        build=lambda g, function, terms, attrs: terms[0],
        aliases=("TensorMove",),
    ),
    _binary("add", "a + b", operator.add, "AddV2"),
    _binary("sub", "a - b", operator.sub, "subtract"),
    _binary("mul", "a * b", operator.mul, "multiply"),
    Function(
        "div",
        "a / b; integers round toward zero",
        NUMBERS,
        lambda f, a, b: f.div(a, b),
        lambda code, a, b: code.binary("Div", a, b),
        inputs=TWO,
        aliases=("RealDiv", "divide"),
        rounds="once",
    ),
    _extreme("max", "The largest of the inputs", "Maximum"),
    _extreme("min", "The smallest of the inputs", "Minimum"),
    Function(
        "pow",
        "x to a power, which is a constant or a second input",
        NUMBERS,
        _pow_meaning,
        formulas.power,
        build=_pow,
        inputs=(1, 2),
        attrs=(Attr("exponent", "number", finite_number, "a constant power", aliases=("Y", "y", "power")),),
        unconverted=2,
        aliases=("Pows", "power"),
    ),
    Function(
        "sum",
        "The sum of the inputs",
        NUMBERS,
        lambda f, *xs: reduce(operator.add, xs),
        expand=_added,
        inputs=ANY_COUNT,
        aliases=("AddN",),
    ),
    Function(
        "mean",
        "The mean of the inputs",
        FLOATS,
        lambda f, *xs: f.div(reduce(operator.add, xs), float(len(xs))),
        expand=lambda g, *xs: g.call("div", _added(g, *xs), len(xs)),
        inputs=ANY_COUNT,
    ),
    _comparison("equal", "a == b", "EQ", lambda f, a, b: f.equal(a, b)),
    Function(
        "not_equal",
        "a != b",
        (*NUMBERS, BOOL),
        lambda f, a, b: f.equal(f.equal(a, b), False),
        lambda code, a, b: code.bitwise("Not", code.test("EQ", a, b)),
        inputs=TWO,
        rounds="never",
        result=BOOL,
    ),
    _comparison("less", "a < b", "LT", lambda f, a, b: a < b),
    _comparison("less_or_equal", "a <= b", "LE", lambda f, a, b: a <= b, "LessEqual"),
    _comparison("greater", "a > b", "GT", lambda f, a, b: a > b),
    _comparison("greater_or_equal", "a >= b", "GE", lambda f, a, b: a >= b, "GreaterEqual"),
    Function(
        "where",
        "a where the condition holds, else b",
        (*NUMBERS, BOOL),
        lambda f, condition, yes, no, to: f.where(condition, yes, no),
        formulas.where,
        build=_where,
        inputs=(3, 3),
        aliases=("Select", "SelectV2"),
        rounds="never",
        unconverted=1,
    ),
    _logical("not", "Logical not", lambda f, x: f.equal(x, False)),
    _logical("and", "Logical and", lambda f, a, b: f.min(a, b)),
    _logical("or", "Logical or", lambda f, a, b: f.max(a, b)),
    _logical("xor", "Logical exclusive or", lambda f, a, b: f.equal(f.equal(a, b), False)),
    *QUANTIZATION,
    *ACTIVATIONS,
)
POINTWISE = {function.name: function for function in _RECORDS}
