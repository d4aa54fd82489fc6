"""MatMul and Gemm in models, and what is folded into them."""

import ml_dtypes
import numpy as np
import pytest

import tiling
from tests.workloads.test_model import floats, groups, model_of, reasons, run

FEEDS = {"x": floats(2, 4, 3, 8), "k": floats(2, 4, 5, 8, seed=1), "g": floats(2, 2, 1, 5, 8, seed=2)}
CONSTANTS = {"w": floats(8, 5, seed=3), "b": floats(5, seed=4), "column": floats(3, 1, seed=5)}
CONSTANTS |= {"twice": [1, 1, 2, 1, 1], "heads": [2, 4, 5, 8], "other": [2, 4, 5, 3]}
TURN = "Transpose<perm = [0, 1, 3, 2]>"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("m = MatMul(x, w)  y = Add(b, m)", ["MatMul Add"]),
        ("m = MatMul(x, w)  y = Add(m, column)", ["MatMul", "Add"]),
        ("m = MatMul(x, w)  a = Add(m, b)  y = Mul(a, m)", ["MatMul", "Add Mul"]),
        (f"t = {TURN}(k)  y = MatMul(x, t)", ["Transpose MatMul"]),
        (f"t = {TURN}(x)  y = MatMul(t, x)", ["Transpose MatMul"]),
        (f"t = {TURN}(k)  m = MatMul(x, t)  y = MatMul(t, k)", ["Transpose", "MatMul", "MatMul"]),
        ("t = Transpose<perm = [0, 2, 1, 3]>(k)  y = MatMul(t, w)", ["Transpose", "MatMul"]),
        (
            f"e = Expand(g, twice)  r = Reshape(e, heads)  t = {TURN}(r)  m = MatMul(x, t)  y = Add(m, b)",
            ["Expand Reshape Transpose MatMul Add"],
        ),
    ],
)
def test_what_a_product_takes_in(body, expected):
    signature = "(float[2, 4, 3, 8] x, float[2, 4, 5, 8] k, float[2, 2, 1, 5, 8] g) => (float[] y)"
    planned = run(model_of(signature, body, **CONSTANTS), FEEDS)
    assert [" ".join(kernel.ops) for kernel in planned.kernels] == expected


@pytest.mark.parametrize(
    ("call", "ops"),
    [
        ("Gemm(x, w, b)", ["matmul"]),
        ("Gemm<transA = 1>(x, column, one)", ["matmul"]),
        ("Gemm<beta = 0.5>(x, w, b)", ["matmul"]),
        ("Gemm<alpha = 0.5>(x, w, column)", ["matmul", "fused"]),
    ],
)
def test_gemm(call, ops):
    model = model_of("(float[3, 8] x) => (float[] y)", f"y = {call}", **CONSTANTS, one=floats(1))
    planned = run(model, {"x": floats(3, 8)})
    assert ([kernel.plan.op for kernel in planned.kernels], groups(planned)) == (ops, [["Gemm_0"]] * len(ops))


def test_a_bias_of_bfloat16_is_widened():
    x, w, b = (array.astype(ml_dtypes.bfloat16) for array in (floats(3, 8), CONSTANTS["w"], CONSTANTS["b"]))
    model = model_of("(bfloat16[3, 8] x) => (bfloat16[3, 5] y)", "m = MatMul(x, w)  y = Add(m, b)", w=w, b=b)
    planned = tiling.plan_model(model)
    assert groups(planned) == [["MatMul_0", "Add_1"]]
    (y,) = tiling.simulate_model(planned, {"x": x}).outputs
    np.testing.assert_allclose(y.astype(float), x.astype(float) @ w.astype(float) + b.astype(float), 2**-8)


def test_integers():
    x, w = (np.random.default_rng(0).integers(-128, 128, shape, np.int8) for shape in ((3, 40), (40, 5)))
    model = model_of("(int8[3, 40] x) => (int32[] y)", "y = MatMulInteger(x, w, zero)", w=w, zero=np.int8(0))
    assert not run(model, {"x": x}).skipped


def test_on_a_chip_whose_cube_is_not_planned_the_rest_still_is():
    model = model_of("(float[8, 8] x) => (float[] y)", "g = Gemm(x, w, b)  y = Relu(g)", **CONSTANTS)
    planned = run(model, {"x": floats(8, 8)}, platform="Ascend310P3")
    assert (groups(planned), "not Ascend310P3" in reasons(planned)["Gemm_0"]) == ([["Relu_1"]], True)
