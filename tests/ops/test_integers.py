"""Integer arithmetic over each type's whole range, against Python's own integers."""

import operator

import numpy as np
import pytest

import tiling
from tests.oracles.elementwise import array

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TINY = {"cores": 3, "ub_bytes": 32768}
WORDS = [0, 1, 0xFFFF, 0x10000, 2**31 - 1, 2**31, 2**31 + 1, 2**32 - 1]
CASES = [("int8", "A2"), ("uint8", "A2"), ("int64", "A2"), ("int8", "ascend950"), ("int64", "ascend950")]


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "max": max, "min": min}
TESTS = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_or_equal": operator.le,
    "greater": operator.gt,
    "greater_or_equal": operator.ge,
}


def run(op, *inputs, platform="A2", **attrs):
    result = tiling.simulate(tiling.plan(op, inputs=inputs, attrs=attrs, platform=platform), inputs)
    assert result.findings == []
    return result.outputs[0]


def values(dtype):
    """All of an 8-bit type. Of a wider one, those at which a half carries, and random ones of every size."""
    if np.dtype(dtype).itemsize == 1:
        return np.arange(256).astype(dtype)
    edges = np.array([high << 32 | low for high in WORDS for low in WORDS], np.uint64).astype(dtype)
    return np.concatenate([edges, array([90], dtype, special=False)])


def exactly(function, dtype, *operands):
    """`function` of Python integers, wrapped to the type."""
    results = np.frompyfunc(function, len(operands), 1)(*(x.astype(object) for x in operands))
    return results.astype(bool) if dtype == "bool" else (results % 2**64).astype(np.uint64).astype(dtype)


@pytest.mark.parametrize(("dtype", "chip"), CASES)
def test_every_pair(dtype, chip):
    a, b = values(dtype)[:, None], values(dtype)
    for op, function in (ARITHMETIC | TESTS).items():
        expected = exactly(function, "bool" if op in TESTS else dtype, a, b)
        np.testing.assert_array_equal(run(op, a, b, platform=chip), expected, op, strict=True)
    for op, function in {"neg": operator.neg, "abs": abs, "sign": lambda x: (x > 0) - (x < 0)}.items():
        np.testing.assert_array_equal(run(op, b, platform=chip), exactly(function, dtype, b), op, strict=True)
    condition = array([len(a), 1], "bool")
    np.testing.assert_array_equal(run("where", condition, a, b, platform=chip), np.where(condition, a, b))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64"])
def test_division_rounds_toward_zero(dtype):
    a, b = np.broadcast_arrays(values(dtype)[:, None], values(dtype))
    defined = (b != 0) & ((b != -1) | (a != np.iinfo(dtype).min))
    a, b = a[defined], b[defined]
    # A multiple of the divisor, and its neighbours, are where an estimate is most easily off by one.
    multiples = exactly(lambda a, b: quotient(a, b) * b, dtype, a, b)[b != -1]
    a, b = np.concatenate([a, multiples, multiples - 1]), np.concatenate([b, *[b[b != -1]] * 2])
    np.testing.assert_array_equal(run("div", a, b), exactly(quotient, dtype, a, b), strict=True)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64"])
def test_powers_wrap(dtype):
    def power(x, n):
        return pow(x, n, 2**64) if n >= 0 else x ** (n % 2) if abs(x) == 1 else 0

    exponents = np.arange(-3, 64) if dtype == "int64" else values(dtype)
    base = np.concatenate([values(dtype)[::5], np.arange(-3, 4).astype(dtype)])[:, None]
    np.testing.assert_array_equal(run("pow", base, exponents), exactly(power, dtype, base, exponents))


@pytest.mark.parametrize("chip", [TINY, "310B4"], ids=str)
def test_an_int64_expression_with_constants_views_and_broadcasts(chip):
    x, column, one = array([37, 26], "int64"), array([13, 1], "int64", 1), np.array(-(2**40) - 5)
    expr = "t = transpose(x0[:, ::2]); clip(where(t < x1, t * 3 - 2**62, x2 + n), -2**61, 2**63 - 1)"
    t = x[:, ::2].T
    expected = np.maximum(np.where(t < column, t * 3 - 2**62, one + 7), -(2**61))
    found = run("fused", x, column, one, platform=chip, expr=expr, params={"n": 7})
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("chip", [TINY, "310B4", "ascend950"], ids=str)
def test_a_column_of_int64_is_stored_between_other_elements(chip):
    x = array([70, 6], "int64")
    found = run(
        "fused",
        x,
        platform=chip,
        expr="pad(concat([x0[:, ::2], x0[:, :1] * 3], 1), pads=[0, 1, 0, 0], value=-2**40)",
    )
    np.testing.assert_array_equal(found, np.hstack([np.full((70, 1), -(2**40)), x[:, ::2], x[:, :1] * 3]))


def test_signed_and_unsigned_bytes_meet_in_int16():
    a, b = values("int8"), values("uint8")[::-1].copy()
    np.testing.assert_array_equal(run("sub", a, b), a.astype(np.int16) - b, strict=True)
