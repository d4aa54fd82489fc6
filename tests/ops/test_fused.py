"""The expression language, and what fusing saves."""

import numpy as np
import pytest

import tiling
from tests.oracles.elementwise import array, assert_close


def plan(expr, dtype="float32", shape=(5000,)):
    return tiling.plan("fused", shape, dtype, attrs={"expr": expr})


@pytest.mark.parametrize(
    ("expr", "function"),
    [
        ("relu(x0 + x1) * 0.5", lambda a, b: np.maximum(a + b, 0) * 0.5),
        ("  x0 /\n sqrt(2) - -x1 ** 2", lambda a, b: a / 2**0.5 + b**2),
        ("x0 if 0 < x1 <= 2 else -1", lambda a, b: np.where((b > 0) & (b <= 2), a, -1)),
        ("Where(not (x0 > x1 or x0 == 1), pi, x1)", lambda a, b: np.where(a > b, b, np.pi)),
        ("clip(x0, max=1) + LeakyRelu(x1, 0.5)", lambda a, b: np.minimum(a, 1) + np.maximum(b, b / 2)),
        ("(x0 > 0) * x1 + mean(x0, x1, 3)", lambda a, b: (a > 0) * b + (a + b + 3) / 3),
        ("cast(cast(x0, int16), 'fp32') + pow(x1, 1 + 2)", lambda a, b: np.trunc(a) + b**3),
        ("x1", lambda a, b: b),
        ("x0" + " + x1" * 500, lambda a, b: a + 500 * b),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_forms(expr, function):
    a, b = (array([5000], "float32", seed, special=False) for seed in (1, 2))
    result = tiling.simulate(plan(expr), [a, b])
    assert result.findings == []
    assert_close(
        result.outputs[0],
        function(a.astype(float), b.astype(float)),
        "float32",
        0.05 if len(expr) > 99 else 1e-5,
    )


@pytest.mark.parametrize(
    ("expr", "column", "words"),
    [
        ("x0 + rleu(x1)", 6, "did you mean relu"),
        ("  x0 + y", 8, "'y' is no input"),
        ("x0 + (x1", 6, "never closed"),
        ("x0 // 2", 1, "not allowed"),
        ("x0 + x0.T", 6, "not allowed"),
        ("x0[0]", 4, "only slices"),
        ("__import__('os').system('true')", 1, "not allowed"),
        ("abs(x0) + (lambda: 1)()", 11, "not allowed"),
        ("abs(*x0)", 5, "not allowed"),
        ("leaky_relu(x0, x1)", 1, "alpha of leaky_relu must be a constant"),
        ("1 + exp(x0, x1)", 5, "exp takes 1 operand, not 2"),
        ("x0 + 1 / 0", 6, "has no value"),
        ("x0 + 9 ** 9 ** 9", 6, "has no value"),
        ("x0 & x1", 1, "takes bool, not float32"),
        ("x0 + 2j", 6, "not a real number"),
        ("gelu(x0, aproximate='tanh')", 1, "did you mean approximate"),
        ("x0 \uff0b x1", 4, "has no meaning"),
        ("x0 # + x1", 4, "has no meaning"),
        ("2 * 3", 1, "the result is a constant"),
    ],
)
def test_a_mistake_is_shown_at_its_column(expr, column, words):
    with pytest.raises(tiling.TilingError, match=f"attrs.expr: column {column}: .*{words}") as error:
        plan(expr)
    assert str(error.value).splitlines()[-1] == " " * (column + 1) + "^"


@pytest.mark.parametrize(
    "expr", ["x0" + " " * 8191, "-" * 8000 + "x0 +", "(" * 4000 + "x0" + ")" * 4000, "", 5]
)
def test_unreadable_text_is_refused(expr):
    with pytest.raises(tiling.TilingError, match=r"attrs\.expr"):
        plan(expr)


def test_an_input_that_is_not_there():
    with pytest.raises(tiling.TilingError, match="column 6: there is no x1: the last input is x0"):
        tiling.plan("fused", inputs=[np.zeros(3, np.float32)], attrs={"expr": "x0 + x1"})


def test_one_pass_over_memory_and_each_subexpression_once():
    result = tiling.simulate(plan("exp(x0 + x1) / (1 + exp(x1 + x0)) * x0", shape=[512]), trace=0)
    assert (result.stats["bytes_in"], result.stats["bytes_out"]) == (4096, 2048)
    vector = [line.split()[0] for line in result.trace if line.endswith("float32")]
    assert vector == ["Add", "Exp", "Adds", "Div", "Mul"]


def test_temporaries_are_reused():
    nested = "x0"
    for i in range(60):
        nested = f"exp(x0 * {i + 2}) + ({nested})"
    assert sum(buffer["name"].startswith("tmp") for buffer in plan(nested).ub) == 2


def test_a_single_operator_is_the_one_node_case():
    fused, single = plan("x0 - x1", "bfloat16"), tiling.plan("sub", [5000], "bfloat16")
    assert (fused.fields, fused.ub) == (single.fields, single.ub)


def test_buffers_stay_below_the_scratch_of_select():
    for ub_bytes, limit in ((196_352, 188_416), (262_144, 188_416), (100_000, 100_000)):
        budget = tiling.plan("where", [10**6], "float32", {"cores": 48, "ub_bytes": ub_bytes}).ub
        assert 0.8 * limit < sum(buffer["count"] * buffer["bytes"] for buffer in budget) <= limit


@pytest.mark.parametrize("elements", [1, 1023, 2048, 49_153, 1_000_003, 2**48])
def test_flat_splits_start_on_lines_and_are_worth_a_core(elements):
    planned = tiling.plan("add", [elements], "float32")
    split = planned.partition
    assert planned.findings == []
    assert planned.block_dim == 1 or 4 * elements // planned.block_dim >= 4096
    assert (
        planned.block_dim == 1
        or (split["big"] if split["big_cores"] else split["small"])["elements"] % 128 == 0
    )


@pytest.mark.parametrize(
    "shapes",
    [
        ([120_000, 20], [120_000, 1]),
        ([700_000, 3], [3]),
        ([2048, 1], [1, 1024]),
        ([1, 52, 14_077], [3, 1, 14_077]),
        ([8, 64, 65, 65], [64, 1, 1]),
        ([2, 1_100_000], [1_100_000]),
    ],
    ids=str,
)
def test_large_broadcasts_move_little_and_in_long_pieces(shapes):
    planned = tiling.plan("add", inputs=[{"shape": shape, "dtype": "float32"} for shape in shapes])
    result = tiling.simulate(planned)
    stats, least = result.stats, sum(tensor.nbytes for tensor in planned.inputs + planned.outputs)
    moved = stats["bytes_in"] + stats["bytes_out"]
    assert (result.findings, stats["scalar_accesses"]) == ([], 0)
    assert stats["cores"] >= 40
    assert moved <= 1.25 * least
    assert moved / stats["copies"] >= 2048
    assert moved / stats["bursts"] >= 128


@pytest.mark.parametrize(
    ("expr", "dtype", "x", "expected"),
    [
        ("x0 < 100000", "float16", [1, 6e4], [True, True]),
        ("cast(x0, float32) * where(x0 > 1, 0.25, 1e5)", "float16", [1, 2], [1e5, 0.5]),
        ("x0 + where(x0 > 1, 16777217, 0)", "int32", [1, 2], [1, 16777219]),
        ("x0 / -1", "int16", [-32768, 5], [32767, -5]),
        ("cast(x0, bfloat16)", "int32", [16842753, -16842752], [16908288, -16777216]),
        ("cast(x0, bfloat16)", "int64", [2**40 + 2**32 + 1, 3], [2**40 + 2**33, 3]),
    ],
)
def test_numbers_at_the_edge_of_a_type(expr, dtype, x, expected):
    result = tiling.simulate(plan(expr, dtype, [2]), [x])
    assert (result.findings, result.outputs[0].tolist()) == ([], expected)


@pytest.mark.parametrize("expr", ["x0 + (6 & 3)", "x0 + ~1", "x0 * (2 or 3)"])
def test_logic_on_numbers_is_refused(expr):
    with pytest.raises(tiling.TilingError, match="takes conditions, not numbers"):
        plan(expr)


def test_operands_that_lie_alike_share_their_fields():
    pair = [{"shape": shape, "dtype": "float16"} for shape in ([100, 1], [1, 30])]
    assert tiling.plan("sum", inputs=pair * 50).fields.keys() == tiling.plan("sum", inputs=pair).fields.keys()


def test_an_output_beside_a_reduction_that_does_not_go_along_its_axes():
    x, other = (array(shape, "float32", 1, special=False) for shape in ([3, 6, 8], [5, 7]))
    both = tiling.plan("fused", inputs=[x, other], attrs={"expr": "reduce_sum(x0, 0), -x1"})
    result = tiling.simulate(both, [x, other])
    assert result.findings == []
    np.testing.assert_array_equal(result.outputs[1], -other)
