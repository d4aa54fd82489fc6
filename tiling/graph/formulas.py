"""The functions that the chip has no one instruction for, as sequences of those that it has.

A bool is a compare mask or a 0 and 1, whichever its source gave.
"""

import math
from collections.abc import Sequence

from tiling.core.dtypes import BFLOAT16, BOOL, FLOAT16, FLOAT32, INT16, INT32, INT64, DType
from tiling.kernel.arithmetic import Arithmetic, rounded
from tiling.kernel.expr import Expr, Scalar
from tiling.kernel.lanes import Operand, Value

# x * P(x^2) / Q(x^2), lowest power first: minimax fits of relative error, within 4e-7 in float32.
# From the limit on, the quotient is above 1, so both functions reach exactly 1.
TANH = (
    8.95,
    (1.0, 0.13413246, 0.00353402644, 2.12510386e-05, 1.42692222e-08),
    (1.0, 0.467465699, 0.026022749, 0.000334886427, 8.14512077e-07),
)
ERF = (
    3.96,
    (1.12837911, 0.187899917, 0.0524799898, 0.00367402239, 0.00028567636, 2.10825738e-06),
    (1.0, 0.499854833, 0.113129869, 0.0147850784, 0.00114552223, 3.87317668e-05),
)

# Both forms of gelu are x / (1 + exp(x * P(x^2))), which does not cancel for negative x. For the tanh form
# that is an identity. For the other, P is a minimax fit up to the limit, within 2e-7 of x in float32.
_GELU_LIMIT = 5.5
_GELU = {
    "tanh": (-2 * math.sqrt(2 / math.pi), -2 * math.sqrt(2 / math.pi) * 0.044715),
    "none": (
        -1.59576786,
        -0.0726727471,
        7.07783111e-05,
        1.08821165e-04,
        -7.6881206e-06,
        2.51287304e-07,
        -3.27780825e-09,
    ),
}

# A larger exponent overflows with any base but -1, 0 and 1, and each further bit would take 50 instructions.
INT64_EXPONENT_BITS = 6


def times(code: Arithmetic, x: Value, factor: Scalar) -> Value:
    return x if factor == 1 else code.binary("Mul", x, factor)


def polynomial(code: Arithmetic, coefficients: Sequence[float], x: Value) -> Value:
    total = code.binary("Add", code.binary("Mul", x, coefficients[-1]), coefficients[-2])
    for coefficient in coefficients[-3::-1]:
        total = code.binary("Add", code.binary("Mul", total, x), coefficient)
    return total


def rational(
    code: Arithmetic, x: Value, limit: float, above: Sequence[float], below: Sequence[float]
) -> Value:
    x = code.clamp(x, -limit, limit)
    square = code.binary("Mul", x, x)
    numerator = code.binary("Mul", x, polynomial(code, above, square))
    return code.clamp(code.binary("Div", numerator, polynomial(code, below, square)), -1, 1)


def over_one_plus_exp(code: Arithmetic, numerator: Operand, exponent: Value) -> Value:
    return code.binary("Div", numerator, code.binary("Add", code.unary("Exp", exponent), 1))


def sigmoid(code: Arithmetic, x: Value) -> Value:
    return over_one_plus_exp(code, 1, code.binary("Mul", x, -1))


def gelu(code: Arithmetic, x: Value, approximate: str) -> Value:
    square = code.binary("Mul", x, x)
    if approximate == "none":
        square = code.binary("Min", square, _GELU_LIMIT**2)
    return over_one_plus_exp(code, x, code.binary("Mul", x, polynomial(code, _GELU[approximate], square)))


def absolute(code: Arithmetic, x: Value) -> Value:
    if x.dtype.is_float or code.has("Abs", x.dtype):
        return code.unary("Abs", x)
    return x if x.dtype.kind == "u" else code.binary("Max", x, negative(code, x))


def negative(code: Arithmetic, x: Value) -> Value:
    return code.binary("Sub", 0, x) if x.dtype == INT64 else code.binary("Mul", x, -1)


def leaky_relu(code: Arithmetic, x: Value, alpha: Scalar) -> Value:
    return code.step("LeakyRelu", x.dtype, x, alpha if isinstance(alpha, Expr) else rounded(alpha, FLOAT32))


def relu(code: Arithmetic, x: Value) -> Value:
    return code.unary("Relu", x) if code.has("Relu", x.dtype) else code.binary("Max", x, 0)


def power(
    code: Arithmetic, x: Operand, y: Operand = 0, exponent: float = 1, to: DType | None = None
) -> Value:
    """With `to`, the result's type, the exponent is `y`."""
    if to and to.is_int:
        return _integer_power(code, code.convert(code.lanes(x, to), to), code.lanes(y, INT32))
    if to:
        return _float_power(code, *(code.convert(code.lanes(each, FLOAT32), FLOAT32) for each in (x, y)))
    assert isinstance(x, Value)
    return _constant_power(code, x if x.dtype.is_int else code.convert(x, FLOAT32), exponent)


def _constant_power(code: Arithmetic, x: Value, exponent: float) -> Value:
    if exponent == 0:
        return code.lanes(1, x.dtype)
    if exponent == 0.5:
        return code.unary("Sqrt", x)
    if exponent % 1:
        # pow(-inf, c) is pow(inf, c), while any other negative base gives NaN.
        x = code.select(code.test("EQ", x, -math.inf), math.inf, x, x.dtype)
        return code.unary("Exp", code.binary("Mul", code.unary("Ln", x), exponent))
    result = x = code.binary("Div", 1, x) if exponent < 0 else x
    for bit in f"{abs(int(exponent)):b}"[1:]:
        result = code.binary("Mul", result, result)
        result = code.binary("Mul", result, x) if bit == "1" else result
    return result


def _float_power(code: Arithmetic, x: Value, y: Value) -> Value:
    """exp(y * log|x|), with the signs and the special cases of C's pow."""
    size = code.unary("Abs", x)
    is_one = code.bitwise("Or", code.test("EQ", y, 0), code.test("EQ", size, 1))
    power = code.unary("Exp", code.binary("Mul", y, code.unary("Ln", size)))
    power = code.select(code.bitwise("Not", is_one), power, 1, FLOAT32)
    # From 2^24 on, every float32 is even. An odd power has the top bit of its base.
    bounded = code.clamp(y, -(2.0**24), 2.0**24)
    whole = code.convert(bounded, INT32)
    fractional = code.bitwise("Not", code.test("EQ", code.convert(whole, FLOAT32), bounded))
    sign = code.bitwise("And", x, code.binary("Mul", whole, -(2**31)))
    negative = code.bitwise("And", code.test("LT", x, 0), code.test("GT", x, -math.inf))
    root = code.select(negative, code.unary("Sqrt", x), power, FLOAT32)
    return code.select(fractional, root, code.bitwise("Or", power, sign), FLOAT32)


def _integer_power(code: Arithmetic, x: Value, y: Value) -> Value:
    """By squaring, from the exponent's lowest bit on. A negative power is rounded toward zero.

    A result wraps. Modulo 2^n, the powers of an odd base repeat after 2^(n - 2), and those of an even one
    are 0 from the nth on. So the exponent's higher bits only matter together.
    """
    dtype, bits = x.dtype, 8 * x.dtype.itemsize
    work = INT64 if dtype == INT64 else INT32
    x, y = code.convert(x, work), code.convert(y, INT64 if y.dtype == INT64 else INT32)
    exponent, counted = code.wrap(y, INT32), INT64_EXPONENT_BITS if dtype == INT64 else bits - 2

    def is_set(word: Value, bit: int) -> Value:
        return code.test(
            "LT", code.convert(code.binary("Mul", word, 2 ** (31 - bit) if bit else -(2**31)), FLOAT32), 0
        )

    result, square = code.select(is_set(exponent, 0), x, 1, work), x
    for bit in range(1, counted):
        square = code.binary("Mul", square, square)
        result = code.select(is_set(exponent, bit), code.binary("Mul", result, square), result, work)
    even = code.bitwise("Not", is_set(code.wrap(x, INT32), 0))
    vanishes = code.bitwise("And", even, code.test("GE", y, bits))
    unit = code.bitwise("Or", code.test("EQ", x, 1), code.test("EQ", x, -1))
    fraction = code.bitwise("And", code.test("LT", y, 0), code.bitwise("Not", unit))
    return code.wrap(code.select(code.bitwise("Or", vanishes, fraction), 0, result, work), dtype)


def _widened(code: Arithmetic, *operands: Operand) -> list[Operand]:
    return [code.convert(x, FLOAT32) if isinstance(x, Value) else x for x in operands]


def _flag(code: Arithmetic, condition: Operand) -> Value:
    return code.convert(code.lanes(condition, FLOAT16), FLOAT16)


def _is_mask(operand: Operand) -> bool:
    return isinstance(operand, Value) and operand.is_mask


def where(code: Arithmetic, condition: Operand, yes: Operand, no: Operand, to: DType) -> Value:
    mask = condition if _is_mask(condition) else code.test("GT", _flag(code, condition), 0)
    assert isinstance(mask, Value)
    branches = [branch.dtype for branch in (yes, no) if isinstance(branch, Value)]
    if not branches:
        exact = all(isinstance(x, int | float) and rounded(x, FLOAT16) == x for x in (yes, no))
        halves = to in (BOOL, FLOAT16) and exact
        branches = [FLOAT16 if halves else FLOAT32 if to.is_float else to]
    return code.select(mask, yes, no, branches[0])


def logic(code: Arithmetic, op: str, *args: Operand) -> Value:
    """`op` is Not, And, Or or Xor."""
    masks = [arg for arg in args if isinstance(arg, Value) and arg.is_mask]
    if len(masks) == len(args):
        if op != "Xor":
            return code.bitwise(op, *masks)
        return code.bitwise(
            "And", code.bitwise("Or", *masks), code.bitwise("Not", code.bitwise("And", *masks))
        )
    flags = [_flag(code, arg) for arg in args]
    if op == "Not":
        return polynomial(code, (1, -1), flags[0])
    if op == "Xor":
        return code.unary("Abs", code.binary("Sub", *flags))
    return code.binary("Min" if op == "And" else "Max", *flags)


def cast(code: Arithmetic, x: Value, to: DType, source: DType) -> Value:
    """A float loses its fraction and saturates; an integer loses its high bits, as in ONNX."""
    if to == BOOL:
        return x if source == BOOL else code.nonzero(x)
    if source.is_int and to.is_int:
        held = to.values.start <= source.values.start and source.values.stop <= to.values.stop
        return code.convert(x, to) if held else code.wrap(code.convert(x, source), to)
    if source.is_int and source.itemsize > 2 and to == BFLOAT16:
        x = code.to_odd(x)
    if source.is_float and to.itemsize == 1 and x.dtype != FLOAT16:
        x = code.whole(code.convert(x, FLOAT32), "TRUNC")
    return code.convert(x, to)


def quantize(
    code: Arithmetic, x: Operand, scale: Operand, zero: Operand, precision: DType, to: DType
) -> Value:
    x, scale, zero = _widened(code, x, scale, zero)
    # ONNX divides in the scale's own precision.
    quotient = x if isinstance(x, Value) and scale == 1 else code.binary("Div", x, scale)
    quotient = code.convert(code.convert(quotient, precision), FLOAT32)
    if zero == 0 and code.has("Cast", FLOAT32, "RINT", INT16):
        # float16 rounds only those of int16's values that 8 bits cannot hold anyway.
        short = code.convert(quotient, INT16, "RINT")
        return short if to == INT16 else code.convert(code.convert(short, FLOAT16), to)
    whole = code.whole(quotient, "RINT")
    return code.convert(whole if zero == 0 else code.binary("Add", whole, zero), to)
