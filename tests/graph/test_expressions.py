"""Expressions with reductions, views, several outputs and parameters, against plain NumPy."""

import pickle
import random
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

import tiling
from tests.oracles.expressions import RandomExpression, evaluate
from tests.samples import ROW_WISE, row_wise_shapes
from tiling.graph.functions import FUNCTIONS

TINY = {"cores": 3, "ub_bytes": 16384}
FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32]


def arrays(shapes, dtype=np.float32, seed=0):
    return [np.random.default_rng([seed, i]).normal(size=s).astype(dtype) for i, s in enumerate(shapes)]


def fused(expr, inputs, platform=TINY, pins=None, **attrs):
    return tiling.plan("fused", inputs=inputs, attrs={"expr": expr, **attrs}, platform=platform, **pins or {})


def check(expr, inputs, platform=TINY, pins=None, **attrs):
    plan = fused(expr, inputs, platform, pins, **attrs)
    result = tiling.simulate(plan, inputs)
    assert plan.findings == result.findings == []
    for actual, wanted in zip(result.outputs, evaluate(expr, inputs, **attrs), strict=True):
        assert actual.shape == wanted.shape
        slack = float(ml_dtypes.finfo(actual.dtype).eps) + 1e-5
        scale = np.abs(wanted).max(initial=1)
        np.testing.assert_allclose(actual.astype(np.float64), wanted, rtol=slack, atol=1e-5 * scale)
    return plan


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ROW_WISE)
def test_the_blocks_of_a_language_model_are_one_kernel_each(name, dtype):
    # Shapes with the same sizes of 1 share their kernels, so those with any are tried in one type.
    shapes = [(300, 5), (7, 1000), (3, 70001), *[(1, 1), (9, 1), (1, 70001)] * (dtype is np.float16)]
    for rows, columns in shapes:
        inputs = arrays(row_wise_shapes(name, rows, columns), dtype)
        check(inputs=inputs, platform="Ascend910B2", **ROW_WISE[name])


@pytest.mark.parametrize(
    ("shape", "axis", "reduction"),
    [
        ([500, 20], 1, "row in UB"),
        ([20, 500], 0, "row in UB"),
        ([6, 9000], 1, "streamed"),
        ([900, 200], 0, "streamed"),
        ([1, 30000], 1, "across cores"),
        ([9000, 5], 0, "across cores"),
    ],
    ids=str,
)
def test_each_way_to_reduce(shape, axis, reduction):
    expr = f"d = x0 - reduce_mean(x0, {axis}); v = reduce_mean(d * d, {axis}); d * rsqrt(v), v"
    assert check(expr, arrays([shape])).to_dict()["schedule"]["reduction"] == reduction


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs(seed):
    rng = random.Random(seed)
    made = RandomExpression(rng, sizes=(1, 2, 3, 7, 16, 33, 70), most=3000)
    base = rng.choice(["Ascend910B2", "Ascend910B2", "Ascend950PR_9599", "Ascend310B1"])
    platform = {"cores": rng.choice([1, 3, 8]), "ub_bytes": rng.choice([16384, 190_000]), "base": base}
    pins = {"tile": rng.choice([None, None, 512]), "buffering": rng.choice([None, None, 1])}
    check(made.text, arrays(made.shapes, rng.choice(FLOATS), seed), platform, pins)


@pytest.mark.parametrize(
    ("expr", "shapes"),
    [
        ("concat([-x0[..., 24:], x0[..., :24]], -1) * x1 + x0", [[2, 9, 4, 48], [9, 1, 48]]),
        ("a, b, c = split(softmax(x0, -1), [3, 8], -1); a + 1, b, c", None),
        ("concat([x0, x1], 0)[1:-1:3] * 2", [[7, 5], [9, 5]]),
        ("concat([x0, x1], 1) + concat([x1, x0], 1)", [[6, 5], [6, 30]]),
        ("concat([x0, x0 * 2], -1)", [[50, 1]]),
        ("x0 / reduce_sum(abs(x0[:, :5]), -1)", [[40, 33]]),
        ("transpose(x0 + x1) * 2", [[40, 33], [33]]),
        ("x0 - reduce_mean(x0, [1, 2]) * x1", [[6, 5, 40], [5, 1]]),
        ("x0 + 1, x1 * 2", [[3, 4], [50]]),
        (", ".join(f"x0 + {n}" for n in range(6)), [[9000]]),
        ("x0, x0, -x0", [[40, 3]]),
        ("x0 * tile(x1, [1, 2])", [[3, 9, 48], [9, 24]]),
        ("softmax(tile(x0 + 1, [2, 4, 2, 3]), -1), tile(x0, [2])", [[1, 5, 7]]),
    ],
)
def test_views_and_outputs(expr, shapes):
    if shapes is None:  # NumPy gives the edges of the parts, and ONNX their sizes
        (x,), sizes = arrays([[30, 20]]), expr.replace("[3, 8]", "[3, 5, 12]")
        for actual, wanted in zip(
            tiling.simulate(fused(sizes, [x]), [x]).outputs, evaluate(expr, [x]), strict=True
        ):
            np.testing.assert_allclose(actual, wanted, rtol=1e-5)
    else:
        check(expr, arrays(shapes))


def test_a_parameter_is_a_field_and_not_a_literal():
    inputs = arrays([[40, 33]])
    attrs = {"args": ["x"], "params": {"scale": 0.125, "eps": 1e-6}}
    plan = check("softmax(x * scale, -1) + eps * 2", inputs, **attrs)
    assert (plan.fields["scale"], plan.fields["eps"]) == (0.125, np.float32(1e-6))
    other = tiling.simulate(plan, inputs, fields={"scale": 0.0}, compare=False).outputs[0]
    np.testing.assert_allclose(other, 1 / 33 + 2e-6, rtol=1e-6)
    assert pickle.loads(pickle.dumps(plan)).tiling_data == plan.tiling_data


def test_a_parameter_takes_the_type_that_it_meets():
    x = np.arange(100, dtype=np.int32) + 2**30
    plan = fused("x0 + step", [x], params={"step": 2**24 + 1})
    assert tiling.simulate(plan, [x]).outputs[0].tolist() == (x + 2**24 + 1).tolist()
    halves = np.full(9, 0.1, np.float16)
    assert tiling.simulate(fused("x0 == p", [halves], params={"p": 0.1}), [halves]).outputs[0].all()


@pytest.mark.parametrize(
    "text",
    [
        "h = x0 + 1; h * h",
        "\n  h = x0 + 1\r\n  h * h\n",
        "h = x0 +\n 1;; h\n * h;",
        "h = (x0\n + 1)\ny = h * h",
        "(x0 + 1) *\n(x0\n+ 1)",
    ],
)
def test_statements_as_people_lay_them_out(text):
    x = np.arange(5, dtype=np.float32)
    assert tiling.simulate(fused(text, [x]), [x]).outputs[0].tolist() == [1, 4, 9, 16, 25]


@pytest.mark.parametrize(
    ("expr", "warns"),
    [
        *((expr, True) for expr in ("x0 * rsqrt(mean(x0 * x0, -1))", "x0 / sum(x0)", "x0 - max(x0, -1)")),
        *((expr, False) for expr in ("max(x0, 0)", "max(x0, -1.0)", "sum(x0, x0)", "mean(x0, 0.5)")),
    ],
)
def test_a_call_that_looks_like_a_reduction_is_ambiguous(expr, warns):
    plan = tiling.plan("fused", [4, 8], "float32", attrs={"expr": expr})
    assert [(f.code, f.severity) for f in plan.findings] == [("ambiguous", "warning")] * warns


@pytest.mark.parametrize(
    ("attrs", "words"),
    [
        ({"expr": "reduce_sum(x0, 2)"}, r"column 1: .*axis 2 is out of range"),
        ({"expr": "a, b = split(x0, 3, -1); a"}, "cannot cut axis -1 of \\[4, 8\\] into 3 equal parts"),
        ({"expr": "a, b, c = split(x0, 2, -1); a"}, "3 names cannot take 2 values"),
        ({"expr": "split(x0, 2, -1) + 1"}, "a list of 2"),
        ({"expr": "concat([x0, x0[:2]], -1)"}, r"not \[4, 8\] and \[2, 8\]"),
        ({"expr": "x0 + 1; x0"}, "must give its value a name"),
        ({"expr": "x0[:, :, :]"}, "more slices than"),
        ({"expr": "x0[::0]"}, "step other than 0"),
        ({"expr": "x0, 2"}, "column 5: the result is a constant"),
        ({"expr": "x * gama", "args": ["x"]}, "'gama' is no input.*the names are x"),
        ({"expr": "x", "args": ["x", "x"]}, "twice"),
        ({"expr": "x0", "args": ["a; b"]}, "is no name"),
        ({"expr": "x0", "params": {"int": 1}}, "keyword"),
        ({"expr": "x0", "params": {"tileDataNum": 1}}, "a field of the kernel's own"),
        ({"expr": "x0", "params": {"eps": "small"}}, "attrs.params.eps: must be a number"),
    ],
)
def test_refusals(attrs, words):
    with pytest.raises(tiling.TilingError, match=words):
        tiling.plan("fused", [4, 8], "float32", attrs=attrs)


def test_two_sets_of_axes_are_unsupported():
    with pytest.raises(tiling.Unsupported, match="one set of axes"):
        tiling.plan("fused", [4, 8], "float32", attrs={"expr": "reduce_sum(x0, 0) * reduce_sum(x0, 1)"})


def test_a_chain_of_reductions_has_a_limit():
    def chain(count):
        expr = "x0 * reduce_max(" * count + "x0" + ", -1)" * count
        return tiling.plan("fused", [4, 8], "float32", attrs={"expr": expr})

    assert tiling.simulate(chain(16)).ok
    with pytest.raises(tiling.Unsupported, match="more than 16 reductions"):
        chain(17)


@pytest.mark.parametrize(
    ("name", "wrong", "expr"),
    [
        ("rsqrt", {"lower": lambda code, x: code.binary("Div", 7, code.unary("Exp", x))}, "rsqrt(abs(x0))"),
        ("mean", {"expand": lambda g, a, b: g.call("add", a, b)}, "mean(x0, x0)"),
        (
            "reduce_mean",
            {"expand": lambda g, x, axes: g.call("reduce_max", x, axes=axes)},
            "reduce_mean(x0, 1)",
        ),
    ],
)
def test_the_reference_sees_a_wrong_lowering(name, wrong, expr, monkeypatch):
    monkeypatch.setitem(FUNCTIONS, name, replace(FUNCTIONS[name], **wrong))
    plan = fused(expr, arrays([[9, 21]]), platform={"cores": 2, "ub_bytes": 16385})
    assert [finding.code for finding in tiling.simulate(plan).findings] == ["mismatch"]
