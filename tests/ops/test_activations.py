"""Activations, sines, rounding and powers against NumPy in float64, on sweeps and on edge values."""

import numpy as np
import pytest

import tiling
from tests.oracles.elementwise import array, assert_close, wide

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

LARGEST = np.finfo(np.float32).max
SIZES = [
    0,
    1e-45,
    1e-38,
    0.49999997,
    0.5,
    1,
    1.5,
    2.5,
    2**23 - 0.5,
    2**23 + 1,
    2**31,
    LARGEST,
    np.inf,
    np.nan,
]
EDGES = np.array([sign * size for size in SIZES for sign in (1.0, -1.0)], np.float32)
POWERS_OF_TEN = np.logspace(-30, 30, 601)
SWEEP = np.concatenate([EDGES, np.linspace(-80, 80, 8001), POWERS_OF_TEN, -POWERS_OF_TEN]).astype(np.float32)


def elu(x, alpha):
    return np.where(x < 0, alpha * np.expm1(x), x)


SMOOTH = [
    ("swish", {}, lambda x: x / (1 + np.exp(-x))),
    ("swish", {"scale": 0.5}, lambda x: x / (1 + np.exp(-x / 2))),
    ("elu", {"alpha": 2}, lambda x: elu(x, 2)),
    ("elu", {"scale": 3, "input_scale": 0.5}, lambda x: 3 * np.where(x < 0, np.expm1(x / 2), x)),
    ("selu", {}, lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772)),
    ("softplus", {}, lambda x: np.logaddexp(x, 0)),
    ("softplus", {"beta": 0.5, "threshold": 1}, lambda x: np.where(x > 2, x, 2 * np.logaddexp(x / 2, 0))),
    ("mish", {}, lambda x: x * np.tanh(np.logaddexp(x, 0))),
    ("log1p", {}, np.log1p),
]


def run(op, *inputs, platform="A2", **attrs):
    result = tiling.simulate(tiling.plan(op, inputs=inputs, attrs=attrs, platform=platform), inputs)
    assert result.ok, result.findings
    return result.outputs[0]


@pytest.mark.parametrize(("op", "attrs", "oracle"), SMOOTH)
def test_smooth_functions_keep_their_relative_accuracy(op, attrs, oracle):
    np.testing.assert_allclose(run(op, SWEEP, **attrs), oracle(wide(SWEEP)).astype("f4"), 5e-7, 1e-35)
    for dtype in ("float16", "bfloat16"):
        x = array([300], dtype)
        assert_close(run(op, x, **attrs), oracle(wide(x)), dtype)


def test_piecewise_linear_functions():
    x, slope = wide(SWEEP), np.float32([0.25])
    assert_close(run("HardSigmoid", SWEEP), np.clip(0.2 * x + 0.5, 0, 1), "float32", 1e-7)
    assert_close(run("HardSwish", SWEEP), x * np.clip(x / 6 + 0.5, 0, 1), "float32", 3e-7)
    assert_close(run("PRelu", SWEEP, slope), np.where(x < 0, x / 4, x), "float32")
    np.testing.assert_array_equal(run("Sign", SWEEP), np.sign(SWEEP))


@pytest.mark.parametrize("chip", ["A2", "310P3"])
@pytest.mark.parametrize("op", ["floor", "ceil", "rint"])
def test_rounding_is_exact_and_keeps_the_sign_of_zero(op, chip):
    found, expected = run(op, SWEEP, platform=chip), getattr(np, op)(SWEEP)
    np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected))[SWEEP == SWEEP].all()


@pytest.mark.parametrize("chip", ["A2", "Ascend910A"])
@pytest.mark.parametrize("op", ["sin", "cos"])
def test_sines_hold_at_large_angles(op, chip):
    positions = np.arange(131_072, 0, -7)
    near_zeros = np.arange(1, 83_000, 5) * (np.pi / 2)
    huge = np.random.default_rng(0).uniform(-(2**24), 2**24, 10_000)
    for angles, error in ((np.concatenate([positions, positions * -0.7499, near_zeros]), 2e-7), (huge, 3e-7)):
        x = angles.astype(np.float32)
        assert abs(run(op, x, platform=chip) - getattr(np, op)(wide(x))).max() <= error
    found, expected = run(op, EDGES, platform=chip), getattr(np, op)(EDGES)
    assert found[:4].tobytes() == expected[:4].tobytes()
    assert (np.isnan(found) == np.isnan(expected)).all()
    assert np.nanmax(abs(found)) <= 1


def test_a_tensor_exponent_has_the_special_cases_of_c():
    base = EDGES[abs(EDGES) != LARGEST, None]  # whose first power is within the error of overflowing
    exponent = np.concatenate([EDGES, np.float32([2, -2, 3, -3, 2**24 - 1])])
    expected = np.power(*np.broadcast_arrays(wide(base), wide(exponent))).astype("f4")
    found = run("Pow", base, exponent)
    np.testing.assert_allclose(found, expected, 2e-5, 1e-44)
    assert (np.signbit(found) == np.signbit(expected))[expected == expected].all()


def test_a_power_has_the_type_of_its_base():
    x, exponents = array([200], "float16"), np.arange(200) % 7 - 3
    assert_close(run("pow", x, exponents), wide(x) ** exponents, "float16")
    assert_close(run("fused", x, expr="2 ** x0"), 2 ** wide(x), "float16")


def test_a_float_attribute_is_a_field_of_the_tiling_data():
    plans = [tiling.plan("leaky_relu", [64], "float16", attrs={"alpha": alpha}) for alpha in (0.5, 0.25)]
    assert [plan.fields["alpha"] for plan in plans] == [0.5, 0.25]
    assert plans[0].variant.program == plans[1].variant.program
    assert tiling.plan_many("leaky_relu", [9], "float16", attrs={"alpha": 0.5})["alpha"].tolist() == [0.5]
    split = " ".join(f"int64_t {name};" for name in plans[0].fields if name != "alpha")
    header = f"struct Own {{ {split} float alpha; }};"
    own = tiling.plan("leaky_relu", [64], "float16", struct=header, attrs={"extra": {"alpha": 2.0}})
    assert own.fields["alpha"] == 2
