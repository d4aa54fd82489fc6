"""Activations, sines and rounding: pointwise functions that no one instruction computes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from tiling.core.attrs import Attr, finite_number, number_attr
from tiling.core.axes import one_integer
from tiling.core.dtypes import FLOAT32, FLOATS, INT32
from tiling.core.errors import TilingError, Unsupported, show
from tiling.graph.formulas import over_one_plus_exp, polynomial, times
from tiling.graph.graph import NUMBERS, Attrs, Function, Graph, Node, Term
from tiling.kernel.arithmetic import Arithmetic, rounded
from tiling.kernel.expr import Scalar
from tiling.kernel.lanes import Operand, Value

# Minimax fits of relative error, lowest power first.
_SINE = (1.0, -0.166666597, 0.00833306462, -0.000198094232, 2.60536081e-06)  # sin(x) / x in x^2, to pi / 2
_ATANH = (1.0, 0.333332081, 0.200107637, 0.140009019, 0.140059974)  # atanh(x) / x in x^2, to 1 / 3
_EXPM1 = (1.0, 0.499999865, 0.166662888, 0.0416320483, 0.00819329508, 0.00112592238)  # over x, from -0.5 to 0

# The first two parts of pi have 12 bits each, so that their products with 12-bit numbers are exact.
_PI = (3216 / 2**10, 4058 / 2**22, math.pi - 3216 / 2**10 - 4058 / 2**22)
# A float32 of this size has no fraction, so adding it rounds to the nearest whole number.
_ROUNDER = 1.5 * 2**23


def _sine(code: Arithmetic, x: Value, half_turns: float) -> Value:
    """sin(x + half_turns * pi), after Cody and Waite's reduction to less than a quarter turn.

    The chip has no fused multiply-add, so the multiple of pi is taken away in two parts of 12 bits each.
    """

    def less(angle: Value, multiple: Value) -> Value:
        for part in _PI[:2]:
            angle = code.binary("Sub", angle, code.binary("Mul", multiple, part))
        return angle

    coarse = code.binary("Add", code.binary("Mul", x, 1 / math.pi), _ROUNDER * 2**12)
    coarse = code.binary("Sub", coarse, _ROUNDER * 2**12)
    x, left_over = less(x, coarse), code.binary("Mul", coarse, _PI[2])
    turns = code.binary("Mul", code.binary("Sub", x, left_over), 1 / math.pi)
    whole = code.binary("Add", code.binary("Add", turns, half_turns) if half_turns else turns, _ROUNDER)
    fine = code.binary("Sub", whole, _ROUNDER)
    fine = code.binary("Sub", fine, half_turns) if half_turns else fine
    x = code.binary("Sub", less(x, fine), code.binary("Add", left_over, code.binary("Mul", fine, _PI[2])))
    sine = code.clamp(code.binary("Mul", x, polynomial(code, _SINE, code.binary("Mul", x, x))), -1, 1)
    # An odd multiple of pi flips the sign: the last bit of `whole` is moved to the top, and added there.
    return code.binary("Add", sine.view(INT32), code.binary("Mul", whole.view(INT32), -(2**31))).view(FLOAT32)


def _sign(code: Arithmetic, x: Value) -> Value:
    if x.dtype.is_float:
        # Two factors, since no float32 lifts the least subnormal number to 1.
        x = code.binary("Mul", code.binary("Mul", x, 2.0**75), 2.0**75)
    return code.binary("Min", x, 1) if x.dtype.kind == "u" else code.clamp(x, -1, 1)


def _rounding(name: str, summary: str, mode: str, primitive: str, **more: Any) -> Function:
    return Function(
        name,
        summary,
        NUMBERS,
        lambda f, x: getattr(f, primitive)(x),
        lambda code, x: code.integral(x, mode) if x.dtype.is_float else x,
        **more,
    )


def _no_decimals(value: Any, argument: str) -> int:
    if one_integer(value, argument):
        raise Unsupported(
            argument, f"only rounding to whole numbers is supported; must be 0, not {show(value)}"
        )
    return 0


def _hard_sigmoid_meaning(f: Any, x: Any, alpha: float, beta: float) -> Any:
    return f.min(f.max(x * alpha + beta, 0.0), 1.0)


def _hard_sigmoid(code: Arithmetic, x: Value, alpha: Scalar, beta: Scalar) -> Value:
    return code.clamp(code.binary("Add", times(code, x, alpha), beta), 0, 1)


def _elu_meaning(f: Any, x: Any, alpha: float, scale: float, input_scale: float = 1.0) -> Any:
    return f.where(x < 0, f.expm1(x * input_scale) * alpha, x) * scale


def _elu(code: Arithmetic, x: Value, alpha: Scalar, scale: Scalar, input_scale: Scalar = 1.0) -> Value:
    """Near 0, exp(x) - 1 would cancel."""
    power = times(code, x, input_scale)
    near = code.binary("Mul", power, polynomial(code, _EXPM1, power))
    far = code.binary("Add", code.unary("Exp", power), -1)
    below = code.select(code.test("GT", power, -0.5), near, far, FLOAT32)
    return code.select(
        code.test("LT", x, 0), times(code, below, alpha * scale), times(code, x, scale), FLOAT32
    )


def _positive(value: Any, argument: str) -> float:
    if rounded(number := finite_number(value, argument), FLOAT32) <= 0:
        raise TilingError(argument, f"must be above 0 in float32, not {number:g}")
    return number


def _softplus_meaning(f: Any, x: Any, beta: float = 1.0, threshold: float | None = None) -> Any:
    smooth = f.max(x, 0.0) + f.div(f.log1p(f.exp(-f.abs(x * beta))), beta)
    return smooth if threshold is None else f.where(x * beta > threshold, x, smooth)


def _softplus(code: Arithmetic, x: Value, beta: Scalar, threshold: Scalar | None) -> Value:
    """log(1 + u) is 2 * atanh(u / (2 + u)), which keeps the digits of a small u."""
    scaled = times(code, x, beta)
    small = code.unary("Exp", code.binary("Mul", code.unary("Abs", scaled), -1))
    ratio = code.binary("Div", small, code.binary("Add", small, 2))
    doubled = [2 * coefficient for coefficient in _ATANH]
    excess = code.binary("Mul", ratio, polynomial(code, doubled, code.binary("Mul", ratio, ratio)))
    smooth = code.binary(
        "Add", code.binary("Max", x, 0), excess if beta == 1 else code.binary("Div", excess, beta)
    )
    return (
        smooth if threshold is None else code.select(code.test("GT", scaled, threshold), x, smooth, FLOAT32)
    )


def _log1p(code: Arithmetic, x: Value) -> Value:
    """What 1 + x loses of a small x is added to the logarithm, times its slope."""
    small = code.clamp(x, -0.5, 1)
    total = code.binary("Add", small, 1)
    lost = code.binary("Sub", small, code.binary("Add", total, -1))
    return code.binary("Add", code.unary("Ln", code.binary("Add", x, 1)), code.binary("Div", lost, total))


def _mish(code: Arithmetic, x: Value) -> Value:
    """tanh(log(1 + p)) is n / (n + 2) for n = p * (p + 2), and from p = e^20 on it is 1."""
    power = code.unary("Exp", code.binary("Min", x, 20))
    grown = code.binary("Mul", power, code.binary("Add", power, 2))
    return code.binary("Mul", x, code.binary("Div", grown, code.binary("Add", grown, 2)))


def _prelu(g: Graph, x: Node, slope: Node) -> Any:
    return g.call("where", g.call("less", x, 0), g.call("mul", x, slope), x)


def _without_attrs(g: Graph, function: Function, terms: Sequence[Term], attrs: Attrs) -> Term:
    return g.apply(function, terms)


def _float(
    name: str,
    summary: str,
    meaning: Callable[..., Any],
    lower: Callable[..., Operand],
    *attrs: Attr,
    **more: Any,
) -> Function:
    return Function(name, summary, FLOATS, meaning, lower, attrs=attrs, **more)


ACTIVATIONS = (
    _float("sin", "The sine", lambda f, x: f.sin(x), lambda code, x: _sine(code, x, 0)),
    _float("cos", "The cosine", lambda f, x: f.cos(x), lambda code, x: _sine(code, x, 0.5)),
    _float("log1p", "log(1 + x), accurate for a small x", lambda f, x: f.log1p(x), _log1p),
    _rounding("floor", "The next whole number downward", "FLOOR", "floor"),
    _rounding("ceil", "The next whole number upward", "CEIL", "ceil"),
    _rounding(
        "round",
        "The nearest whole number; of two, the even one",
        "RINT",
        "rint",
        build=_without_attrs,
        attrs=(Attr("decimals", "integer", _no_decimals, "only 0", 0),),
        aliases=("Rint",),
    ),
    Function("sign", "-1, 0 or 1", NUMBERS, lambda f, x: f.sign(x), _sign),
    _float(
        "swish",
        "x * sigmoid(alpha * x)",
        lambda f, x, alpha: f.div(x, 1 + f.exp(x * -alpha)),
        lambda code, x, alpha: over_one_plus_exp(code, x, times(code, x, alpha * -1)),
        number_attr("alpha", "the factor inside the sigmoid", 1.0, "scale"),
        aliases=("silu",),
    ),
    _float(
        "hard_sigmoid",
        "alpha * x + beta, kept between 0 and 1",
        _hard_sigmoid_meaning,
        _hard_sigmoid,
        number_attr("alpha", "the slope", 0.2),
        number_attr("beta", "the value at 0", 0.5),
    ),
    _float(
        "hard_swish",
        "x * hard_sigmoid(x, 1 / 6, 0.5)",
        lambda f, x: x * _hard_sigmoid_meaning(f, x, 1 / 6, 0.5),
        lambda code, x: code.binary("Mul", x, _hard_sigmoid(code, x, 1 / 6, 0.5)),
        aliases=("HardSwishV2",),
    ),
    _float(
        "elu",
        "x, or alpha * (exp(x) - 1) where it is negative",
        _elu_meaning,
        _elu,
        number_attr("alpha", "the size of the lower limit", 1.0),
        number_attr("scale", "a factor for the result", 1.0),
        Attr("input_scale", "number", _positive, "a factor for x inside exp", 1.0),
    ),
    _float(
        "selu",
        "gamma * elu(x, alpha)",
        lambda f, x, alpha, gamma: _elu_meaning(f, x, alpha, gamma),
        lambda code, x, alpha, gamma: _elu(code, x, alpha, gamma),
        number_attr("alpha", "as for elu", 1.67326319217681884765625),
        number_attr("gamma", "a factor for the result", 1.05070102214813232421875),
    ),
    _float(
        "softplus",
        "log(1 + exp(x))",
        _softplus_meaning,
        _softplus,
        Attr("beta", "number", _positive, "x is multiplied by this, and the result divided", 1.0),
        Attr("threshold", "number", finite_number, "where beta * x is above this, the result is x"),
        aliases=("SoftplusV2",),
    ),
    _float("mish", "x * tanh(softplus(x))", lambda f, x: x * f.tanh(_softplus_meaning(f, x)), _mish),
    Function(
        "prelu",
        "x, times the second input where it is negative",
        NUMBERS,
        lambda f, x, slope: f.where(x < 0, x * slope, x),
        expand=_prelu,
        inputs=(2, 2),
    ),
)
