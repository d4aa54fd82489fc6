"""Arithmetic, selection and conversion on lanes, by whatever route the chip has instructions for."""

import math
import struct

from tiling.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT16, INT32, UINT8, DType
from tiling.kernel.lanes import Code, Operand, Value

_SCALAR_FORMS = {"Add": "Adds", "Mul": "Muls", "Max": "Maxs", "Min": "Mins"}
_MIRRORED = {"LT": "GT", "GT": "LT", "LE": "GE", "GE": "LE", "EQ": "EQ"}


def rounded(number: float, dtype: DType) -> float:
    """A constant as the nearest value of a float type."""
    code = "<e" if dtype == FLOAT16 else "<f"
    try:
        data = struct.pack(code, float(number))
    except OverflowError:
        return math.inf if number > 0 else -math.inf
    if dtype == BFLOAT16:
        bits = int.from_bytes(data, "little")
        data = ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16 << 16).to_bytes(4, "little")
    return float(struct.unpack(code, data)[0])


class Arithmetic(Code):
    """Where the chip has no route, the plainest one is written, and the planner refuses it by name."""

    def lanes(self, operand: Operand, dtype: DType) -> Value:
        return operand if isinstance(operand, Value) else self.step("Duplicate", dtype, operand)

    def unary(self, name: str, x: Value) -> Value:
        return self.step(name, x.dtype, x)

    def binary(self, name: str, a: Operand, b: Operand) -> Value:
        """Add, Sub, Mul, Div, Max or Min; one operand may be a scalar."""
        if not isinstance(a, Value) and name in _SCALAR_FORMS:
            a, b = b, a
        dtype = next(operand.dtype for operand in (a, b) if isinstance(operand, Value))
        if isinstance(b, int | float):
            if name == "Sub" and (dtype.is_float or -b in dtype.values):
                name, b = "Add", -b
            elif (
                name == "Div"
                and dtype.is_float
                and 2**-14 <= abs(b) <= 2**14
                and abs(math.frexp(b)[0]) == 0.5
            ):
                name, b = "Mul", 1 / b
        if not isinstance(b, Value) and name in _SCALAR_FORMS and self.has(_SCALAR_FORMS[name], dtype):
            return self.step(_SCALAR_FORMS[name], dtype, a, b)
        return self.step(name, dtype, self.lanes(a, dtype), self.lanes(b, dtype))

    def clamp(self, x: Value, low: Operand, high: Operand) -> Value:
        return self.binary("Min", self.binary("Max", x, low), high)

    def test(self, mode: str, a: Operand, b: Operand) -> Value:
        """A mask of LT, GT, LE, GE or EQ. NE is `Not` of EQ, since the chip's own is false for NaN."""
        if not isinstance(a, Value):
            a, b, mode = b, a, _MIRRORED[mode]
        assert isinstance(a, Value)
        if a.dtype.is_float or self.has("Compare", a.dtype, mode):
            return self.compare(mode, a, b)
        if a.dtype == INT16:
            return self.compare(
                mode, self.convert(a, FLOAT32), self.convert(b, FLOAT32) if isinstance(b, Value) else b
            )
        if mode == "EQ":
            # A wrapped difference is zero only for equal values, and stays nonzero as a float.
            return self.compare("EQ", self.convert(self.binary("Sub", a, b), FLOAT32), 0)
        holds = self.test("EQ", self.binary("Max" if mode in ("GE", "LT") else "Min", a, b), a)
        return holds if mode in ("GE", "LE") else self.bitwise("Not", holds)

    def select(self, mask: Value, yes: Operand, no: Operand, dtype: DType) -> Value:
        if dtype.is_float:
            return self.step("Select", dtype, mask, self.lanes(yes, dtype), no)
        # Select only moves bits, so integers pass as the float of their width.
        carrier = FLOAT16 if dtype.itemsize == 2 else FLOAT32
        yes, no = (self.lanes(operand, dtype).view(carrier) for operand in (yes, no))
        return self.step("Select", carrier, mask, yes, no).view(dtype)

    def nonzero(self, x: Value) -> Value:
        if x.is_mask:
            return x
        x = self.convert(x, FLOAT16 if x.dtype == FLOAT16 or x.dtype.itemsize == 1 else FLOAT32)
        return self.bitwise("Not", self.compare("EQ", x, 0))

    def convert(self, x: Value, to: DType, to_integer: str = "TRUNC") -> Value:
        """The same number in another type: floats round to nearest even, and integers saturate."""
        if x.is_mask:
            x = self.select(x, 1, 0, FLOAT16 if to.itemsize == 1 or to == FLOAT16 else FLOAT32)
        # float16 is exact for every 8-bit integer, so a fraction must be gone before that step.
        route = [FLOAT16] * (x.dtype.itemsize == 1) + [FLOAT32] + [INT32] * (to == INT16)
        route += [FLOAT16] * (to.itemsize == 1) + [to]
        while x.dtype != to:
            route = route[route[0] == x.dtype :]
            modes = [self._cast_mode(x.dtype, hop, to_integer) for hop in route]
            far = max((place for place, mode in enumerate(modes) if mode), default=0)
            x, route = self.step("Cast", route[far], x, mode=modes[far] or "NONE"), route[far + 1 :]
        return x

    def _cast_mode(self, source: DType, target: DType, to_integer: str) -> str | None:
        modes = (to_integer,) if source.is_float and target.is_int else ("NONE", "RINT")
        return next(
            (mode for mode in modes if source != target and self.has("Cast", source, mode, target)), None
        )

    def whole(self, x: Value, mode: str) -> Value:
        """A float32 rounded to a whole number, as far as int32 reaches; NaN becomes 0."""
        return self.convert(self.convert(x, INT32, mode), FLOAT32)

    def integral(self, x: Value, mode: str) -> Value:
        """Any float32 rounded to a whole number. A zero takes the sign of `x`, which Cast does not keep."""
        if self.has("Cast", FLOAT32, mode, FLOAT32):
            whole = self.step("Cast", FLOAT32, x, mode=mode)
        else:
            whole = self.select(
                self.test("LT", self.unary("Abs", x), 2.0**23), self.whole(x, mode), x, FLOAT32
            )
        return self.bitwise("Or", whole, self.bitwise("And", x, self.lanes(-(2**31), INT32)))

    def to_odd(self, x: Value) -> Value:
        """An integer as float32, its last bit set if digits were lost, so that it can round again."""
        down, up, inward = (self.step("Cast", FLOAT32, x, mode=mode) for mode in ("FLOOR", "CEIL", "TRUNC"))
        return self.bitwise(
            "Or", inward, self.bitwise("And", self.bitwise("Or", down, up), self.lanes(1, INT32))
        )

    def wrap(self, x: Value, to: DType) -> Value:
        """The low bits of an integer, where Cast would saturate."""
        while x.dtype.itemsize > max(to.itemsize, 2):
            half = INT32 if x.dtype.itemsize == 8 else INT16
            x = self.step("GatherMask", half, x.view(half), mode="counter")
        if x.dtype.itemsize > to.itemsize:
            x = self.convert(self.convert(self.bitwise("And", x, self.lanes(0xFF, INT16)), FLOAT16), UINT8)
        return x.view(to)
