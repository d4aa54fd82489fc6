"""The vendor's rows for the layers of a language model, real profiles, and the tables of its unit tests."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest

import tiling
from tests.app.test_cli import run
from tests.workloads.test_cases import ACLNN, DETAILS, as_csv, kernel_row, profile_row
from tests.workloads.test_model import floats
from tiling.workloads.cases.formulas import FORMULAS

X, Y, Z = (floats(2, 3, 4, seed=seed) for seed in range(3))
G, B, C, ONE = floats(4, seed=3), floats(4, seed=4), floats(3, seed=5), floats(1, seed=6)
AXIS, ODD = np.zeros(1, np.int32), np.array([np.nan, np.inf, 0, -np.inf], np.float32)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axes):
    return np.exp(x) / np.exp(x).sum(axes, keepdims=True)


def standardized(x, epsilon):
    mean, rstd = x.mean(-1, keepdims=True), 1 / np.sqrt(x.var(-1, keepdims=True) + epsilon)
    return [(x - mean) * rstd * G + B, mean, rstd]


RSTD = 1 / np.sqrt(((X + Y) ** 2).mean(-1, keepdims=True) + 1e-6)
HALF = X.astype(np.float16)
SWAPPED = np.stack([-X[..., 1::2], X[..., ::2]], -1).reshape(X.shape)
CASES = [
    ("softmax_v2", [X], {"axes": [1], "half_to_float": False}, [softmax(X, 1)]),
    ("softmax_v2", [HALF], {"axes": [1], "half_to_float": True}, [softmax(HALF.astype(np.float32), 1)]),
    ("log_softmax_v2", [X], {"axes": [1, 2]}, [np.log(softmax(X, (1, 2)))]),
    ("pad", [X, AXIS], {"paddings": [[0, 1], [2, 0], [1, 3]]}, [np.pad(X, [[0, 1], [2, 0], [1, 3]])]),
    (
        "pad_v3",
        [X, AXIS, ONE],
        {"paddings": [[0, 1, 0], [2, 0, 1]], "paddings_contiguous": False, "constant_values": 9},
        [np.pad(X, [[0, 2], [1, 0], [0, 1]], constant_values=ONE[0])],
    ),
    ("tile", [G, AXIS], {"multiples": [2, 3]}, [np.tile(G, (2, 3))]),
    ("broadcast_to", [G, AXIS], {}, [np.broadcast_to(G, X.shape)]),
    ("arg_min", [X, AXIS], {"dimension": 1}, [X.argmin(1)]),
    ("cumsum", [X, AXIS], {"axis": 1, "reverse": True}, [X[:, ::-1].cumsum(1)[:, ::-1]]),
    ("reduce_log_sum_exp", [X, AXIS], {"axes": [1]}, [np.log(np.exp(X).sum(1))]),
    ("prelu", [X, C], {}, [np.where(X < 0, X * C[:, None], X)]),
    ("hard_sigmoid", [X], {}, [np.clip(X / 6 + 0.5, 0, 1)]),
    ("pow", [abs(X), G], {}, [abs(X) ** G]),
    ("swi_glu", [X], {"dim": 0}, [X[:1] * sigmoid(X[:1]) * X[1:]]),
    ("rotary_mul", [X, Y, Z], {}, [X * Y + np.concatenate([-X[..., 2:], X[..., :2]], -1) * Z]),
    ("rotary_position_embedding", [X, Y[:1], Z[:1]], {"mode": 1}, [X * Y[:1] + SWAPPED * Z[:1]]),
    ("add_layer_norm", [X, Y, G, B], {"additional_output": True}, [*standardized(X + Y, 1e-5), X + Y]),
    ("add_rms_norm_cast", [X, Y, G], {}, [(X + Y) * RSTD * G] * 2 + [RSTD, X + Y]),
    ("batch_norm", [X, G, B, B, abs(G)], {"is_training": False}, [(X - B) / np.sqrt(abs(G) + 1e-4) * G + B]),
    ("batch_mat_mul_v3", [X, Y], {"adj_x2": True, "#enable_pad": 1}, [X @ Y.swapaxes(1, 2)]),
    ("addcdiv", [X, Y, Z, ONE], {}, [X + Y / Z * ONE]),
    ("addcmul", [X, Y, Z, ONE], {}, [X + Y * Z * ONE]),
    ("axpy_v2", [X, Y, ONE], {}, [X + Y * ONE]),
    ("div_no_nan", [G, G * (G > 0)], {}, [(G > 0).astype(np.float32)]),
    ("fast_gelu", [X], {}, [X * sigmoid(1.702 * X)]),
    ("fused_mul_add_n", [X, Y, ONE], {}, [X * ONE + Y]),
    ("is_finite", [ODD], {}, [np.isfinite(ODD)]),
    ("is_inf", [ODD], {}, [np.isinf(ODD)]),
    ("is_nan", [ODD], {}, [np.isnan(ODD)]),
    ("l2_loss", [X], {}, [(X * X).sum() / 2]),
    ("lerp", [X, Y, G], {}, [X * (1 - G) + Y * G]),
    ("log_sigmoid", [X], {}, [np.log(sigmoid(X))]),
    ("masked_fill", [X, Y > 0, ONE], {}, [np.where(Y > 0, ONE, X)]),
    ("relu_grad", [X, Y], {}, [X * (Y > 0)]),
    ("sigmoid_grad", [X, Y], {"complex_conj": False}, [X * (1 - X) * Y]),
    ("square_sum_all", [X, Y], {}, [(X * X).sum(), (Y * Y).sum()]),
    ("tanh_grad", [X, Y], {}, [Y - X * X * Y]),
    ("threshold_v2", [X, ONE, -ONE], {}, [np.where(X > ONE, X, -ONE)]),
]


@pytest.mark.parametrize(("op", "inputs", "attrs", "expected"), CASES, ids=[case[0] for case in CASES])
def test_a_row_computes_what_the_vendor_means(write, op, inputs, attrs, expected):
    given, recorded = (([x.shape for x in side], [str(x.dtype) for x in side]) for side in (inputs, expected))
    row = kernel_row(write, op, *given, attrs, *recorded)
    assert row.skipped is None
    arrays = [
        x.reshape(spec.shape)
        for x, spec in zip([x for x in inputs if x is not AXIS], row.plan.inputs, strict=True)
    ]
    for actual, wanted in zip(tiling.simulate(row.plan, arrays).outputs, expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-5)


def test_every_formula_is_tried():
    elsewhere = {"adds", "axpy", "muls", "square", "squareddifference"}
    assert set(FORMULAS) - {case[0].replace("_", "") for case in CASES} <= elsewhere


def test_an_attribute_that_asks_for_more_is_named(write):
    row = kernel_row(write, "fused_mat_mul", ((4, 4), (4, 4)), "float16", {"fused_op_type": "relu"})
    assert row.skipped == "attrs.fused_op_type: only '' is planned, not 'relu'"


def test_a_framework_call_lists_no_output(write):
    (row,) = tiling.plan_cases(
        write([ACLNN, ["torch.mm", "((8, 3), (3, 5))", "('float16',)", "{}", ""]])
    ).rows
    assert row.plan.outputs == [((8, 5), "float16")]


@pytest.mark.parametrize(
    ("cells", "attrs"),
    [
        (("MatMulV2", "8,16;32,16", "FLOAT;FLOAT", "8,32"), {"transA": 0, "transB": 1}),
        (("BatchMatMul", "2,16,8;2,16,4", "FLOAT;FLOAT", "2,8,4"), {"transA": 1, "transB": 0}),
        (("ArgMaxV2", "8,1,99;", "FLOAT;INT32", "8,1", "INT32"), {"axis": 2, "keepdims": 0}),
        (("SwiGlu", "8,6", "FLOAT", "4,6"), {"axis": 0}),
        (("Tile", "3,4;3", "FLOAT;INT64", "2,3,8"), {"repeats": (2, 1, 2)}),
        (
            ("GroupNormV2", "2,6,5;6;6", "FLOAT;FLOAT;FLOAT", "2,6,5;2,3;2,3", "FLOAT;FLOAT;FLOAT"),
            {"num_groups": 3},
        ),
        (("BNInfer", "2,5,6;6;6;6;6", ";".join(["FLOAT"] * 5), "2,5,6"), {"axis": -1}),
        (("GatherNd", "9,4;5,1", "FLOAT;INT64", "5,4"), {}),
        (("DynamicQuant", "8,64;", "FLOAT16;DT_UNDEFINED", "8,64;8", "INT8;FLOAT"), {}),
    ],
)
def test_what_a_profile_shows_is_inferred(write, cells, attrs):
    row = profile_row(write, *cells)
    assert row.skipped is None
    assert {name: row.plan.attrs[name] for name in attrs} == attrs


def test_rows_in_a_profilers_forms():
    rows = tiling.plan_cases(Path(__file__).parents[1] / "vectors/profile.csv").rows
    skipped = {row.name: row.skipped for row in rows if row.skipped}
    assert list(skipped) == ["cut", "odd", "blank"]
    for reason, words in zip(
        skipped.values(), ("starts: is not recorded", "'123456'", "no shapes"), strict=True
    ):
        assert words in reason


def timed(write, *durations):
    rows = [["n", "Abs", "AI_CORE", "7", '"8"', "FLOAT", '"8"', "FLOAT", each] for each in durations]
    return write(as_csv([[*DETAILS, "Duration(us)"], *rows], delimiter=";"))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12.5\t", "1,234.5", "1.2E+03", "N/A"], [12.5, 1234.5, 1200, None]),
        (["12,5", "1,234", "1.234,5"], [12.5, 1.234, 1234.5]),
        (["\uff11\uff12\uff0e5", "1,234"], [12.5, 1234]),
        (["1,234", "7", "soon"], [None, 7, None]),
    ],
)
def test_durations_as_spreadsheets_write_them(write, cells, expected):
    rows = tiling.plan_cases(timed(write, *cells)).rows
    assert [row.measured_us for row in rows] == expected
    assert [bool(row.notes) for row in rows] == [
        t is None and c != "N/A" for t, c in zip(expected, cells, strict=True)
    ]


def test_the_measured_time_stands_beside_the_estimate(write):
    path, ours = timed(write, "12.5", "3"), tiling.estimate(tiling.plan("abs", [8], "float32")).time_us
    result = tiling.plan_cases(path)
    assert result.to_dict()["times"] == {"rows": 2, "measured_us": 15.5, "estimated_us": 2 * ours}
    first = next(csv.DictReader(io.StringIO(result.to_csv())))
    assert (first["measured_us"], first["estimated_us"]) == ("12.5", str(round(ours, 2)))
    header, row, *_, total = run("cases", path)[1].splitlines()
    assert (header.split()[-2:], row.split()[-2:]) == (
        ["measured_us", "estimated_us"],
        ["12.5", f"{ours:.1f}"],
    )
    assert "15.5 us measured" in total


def test_a_table_of_unit_tests(write):
    table = [["caseName", "x1Shape", "x1Dtype", "x2Shape", "x2Dtype", "yShape", "yDtype", "transposeX2"]]
    table += [["a", "8 16", "DT_FLOAT", "4 16", "DT_FLOAT", "8 4", "DT_FLOAT", "true"], ["b"]]
    first, second = tiling.plan_cases(write(table, "test_mat_mul_v3_tiling.csv")).rows
    assert (first.op, first.plan.attrs["transB"], "no shape" in second.skipped) == ("mat_mul_v3", 1, True)
    assert "'conv3d' is not among" in tiling.plan_cases(write(table, "test_conv3d.csv")).rows[0].skipped
