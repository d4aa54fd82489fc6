"""A graph as vector instructions.

Floats are computed in float32 and rounded once, at the end or at a cast. float16 stays float16 only where
that gives the same result: in steps that never round, and in a last step that rounds once. A bool is a
compare mask or a 0 and 1, whichever its source gave.
"""

import math
from collections.abc import Mapping, Sequence

from tiling.core.dtypes import BFLOAT16, BOOL, FLOAT16, FLOAT32, INT16, UINT8, DType
from tiling.kernel.arithmetic import Arithmetic, rounded
from tiling.kernel.lanes import Operand, Value
from tiling.ops.elementwise.graph import COMPARISONS, EXACT, Node, Nodes

_BINARY = {"add": "Add", "sub": "Sub", "mul": "Mul", "div": "Div", "max": "Max", "min": "Min"}
_UNARY = {"exp": "Exp", "log": "Ln", "sqrt": "Sqrt"}
_MODES = dict(zip(COMPARISONS, ("EQ", "LT", "LE", "GT", "GE"), strict=True))

# x * P(x^2) / Q(x^2), lowest power first: minimax fits of relative error, within 4e-7 in float32.
# From the limit on, the quotient is above 1, so both functions reach exactly 1.
_RATIONAL = {
    "tanh": (
        8.95,
        (1.0, 0.13413246, 0.00353402644, 2.12510386e-05, 1.42692222e-08),
        (1.0, 0.467465699, 0.026022749, 0.000334886427, 8.14512077e-07),
    ),
    "erf": (
        3.96,
        (1.12837911, 0.187899917, 0.0524799898, 0.00367402239, 0.00028567636, 2.10825738e-06),
        (1.0, 0.499854833, 0.113129869, 0.0147850784, 0.00114552223, 3.87317668e-05),
    ),
}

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


class Lowering(Arithmetic):
    def result(self, nodes: Nodes, inputs: Mapping[int, Value]) -> Value:
        """The last node, in the type that it is stored as."""
        values: list[Operand] = []
        for node in nodes:
            args = [values[arg] for arg in node.args]
            if node.op in ("input", "const"):
                values.append(inputs[node.value] if node.op == "input" else node.value)
            else:
                sources = [nodes[arg].dtype for arg in node.args]
                values.append(self._node(node, args, sources, last=node is nodes[-1]))
        return self._as(values[-1], UINT8 if nodes[-1].dtype == BOOL else nodes[-1].dtype)

    def _as(self, operand: Operand, dtype: DType) -> Value:
        return self.convert(self.lanes(operand, dtype), dtype)

    def _node(self, node: Node, args: list[Operand], sources: list[DType], last: bool) -> Operand:
        op = node.op
        if op == "cast":
            return self._cast(self.lanes(args[0], sources[0]), sources[0], node.dtype)
        if op == "quantize":
            return self._quantize(args, sources[0], node.dtype)
        if op in ("not", "and", "or", "xor"):
            return self._logic(op, args)
        data = args[1:] if op == "where" else args
        dtype = _working_type(op, data, sources[-1], last)
        data = [self.convert(arg, dtype) if isinstance(arg, Value) else arg for arg in data]
        if op == "where":
            return self.select(self._mask(args[0]), data[0], data[1], dtype)
        if op in _MODES:
            return self.test(_MODES[op], *data)
        if op == "div" and dtype == INT16 and not self.has("Div", dtype):
            # float32 has the digits to tell any such quotient from the next whole number.
            wide = [self.convert(arg, FLOAT32) if isinstance(arg, Value) else arg for arg in data]
            return self.convert(self.binary("Div", *wide), INT16)
        if op in _BINARY:
            return self.binary(_BINARY[op], *data)
        return self._function(op, self.lanes(data[0], dtype), node)

    def _function(self, op: str, x: Value, node: Node) -> Value:
        if op in _UNARY:
            return self.unary(_UNARY[op], x)
        if op in _RATIONAL:
            return self._rational(op, x)
        if op == "neg":
            return self.binary("Mul", x, -1)
        if op == "abs":
            native = self.has("Abs", x.dtype)
            return (
                self.unary("Abs", x)
                if native or x.dtype.is_float
                else self.binary("Max", x, self.binary("Mul", x, -1))
            )
        if op == "relu":
            return self.unary("Relu", x) if self.has("Relu", x.dtype) else self.binary("Max", x, 0)
        if op == "leaky_relu":
            return self.step("LeakyRelu", x.dtype, x, node.value)
        if op == "pow":
            return self._power(x, node.value)
        if op == "sigmoid":
            return self._over_one_plus_exp(1, self.binary("Mul", x, -1))
        square = self.binary("Mul", x, x)
        if node.value == "none":
            square = self.binary("Min", square, _GELU_LIMIT**2)
        return self._over_one_plus_exp(x, self.binary("Mul", x, self._polynomial(_GELU[node.value], square)))

    def _over_one_plus_exp(self, numerator: Operand, exponent: Value) -> Value:
        return self.binary("Div", numerator, self.binary("Add", self.unary("Exp", exponent), 1))

    def _polynomial(self, coefficients: Sequence[float], x: Value) -> Value:
        total = self.binary("Add", self.binary("Mul", x, coefficients[-1]), coefficients[-2])
        for coefficient in coefficients[-3::-1]:
            total = self.binary("Add", self.binary("Mul", total, x), coefficient)
        return total

    def _rational(self, op: str, x: Value) -> Value:
        limit, above, below = _RATIONAL[op]
        x = self.clamp(x, -limit, limit)
        square = self.binary("Mul", x, x)
        numerator = self.binary("Mul", x, self._polynomial(above, square))
        return self.clamp(self.binary("Div", numerator, self._polynomial(below, square)), -1, 1)

    def _power(self, x: Value, exponent: float) -> Value:
        if exponent == 0:
            return self.lanes(1, x.dtype)
        if exponent == 0.5:
            return self.unary("Sqrt", x)
        if exponent % 1:
            # pow(-inf, c) is pow(inf, c), while any other negative base gives NaN.
            x = self.select(self.test("EQ", x, -math.inf), math.inf, x, x.dtype)
            return self.unary("Exp", self.binary("Mul", self.unary("Ln", x), exponent))
        result = x = self.binary("Div", 1, x) if exponent < 0 else x
        for bit in f"{abs(int(exponent)):b}"[1:]:
            result = self.binary("Mul", result, result)
            result = self.binary("Mul", result, x) if bit == "1" else result
        return result

    def _mask(self, condition: Operand) -> Value:
        if isinstance(condition, Value) and condition.is_mask:
            return condition
        return self.test("GT", self._as(condition, FLOAT16), 0)

    def _logic(self, op: str, args: list[Operand]) -> Value:
        masks = [arg for arg in args if isinstance(arg, Value) and arg.is_mask]
        if len(masks) == len(args):
            if op != "xor":
                return self.bitwise(op.title(), *masks)
            return self.bitwise(
                "And", self.bitwise("Or", *masks), self.bitwise("Not", self.bitwise("And", *masks))
            )
        flags = [self._as(arg, FLOAT16) for arg in args]
        if op == "not":
            return self._polynomial((1, -1), flags[0])
        if op == "xor":
            return self.unary("Abs", self.binary("Sub", *flags))
        return self.binary("Min" if op == "and" else "Max", *flags)

    def _cast(self, x: Value, source: DType, target: DType) -> Value:
        """A float loses its fraction and saturates; an integer loses its high bits, as in ONNX."""
        if target == BOOL:
            return x if source == BOOL else self.nonzero(x)
        if source.is_int and target.is_int:
            held = target.values.start <= source.values.start and source.values.stop <= target.values.stop
            return self.convert(x, target) if held else self.wrap(self.convert(x, source), target)
        if source.is_int and source.itemsize > 2 and target == BFLOAT16:
            x = self.to_odd(x)
        if source.is_float and target.itemsize == 1 and x.dtype != FLOAT16:
            x = self.whole(self.convert(x, FLOAT32), "TRUNC")
        return self.convert(x, target)

    def _quantize(self, args: list[Operand], precision: DType, target: DType) -> Value:
        x, scale, zero = [self.convert(arg, FLOAT32) if isinstance(arg, Value) else arg for arg in args]
        # ONNX divides in the scale's own precision.
        quotient = self.convert(self.convert(self.binary("Div", x, scale), precision), FLOAT32)
        whole = self.whole(quotient, "RINT")
        return self.convert(whole if zero == 0 else self.binary("Add", whole, zero), target)


def _working_type(op: str, operands: list[Operand], dtype: DType, last: bool) -> DType:
    if not dtype.is_float:
        return FLOAT16 if dtype == BOOL else dtype
    if dtype == FLOAT16 and (op in EXACT or (last and (op in _BINARY or op in _UNARY))):
        narrow = (
            arg.dtype == FLOAT16
            if isinstance(arg, Value)
            else isinstance(arg, float) and rounded(arg, FLOAT16) == arg
            for arg in operands
        )
        return FLOAT16 if all(narrow) else FLOAT32
    return FLOAT32
