"""CumSum by every kernel that the host can choose, against NumPy."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tiling
from tests.oracles.elementwise import TOLERANCE, array, wide
from tests.schedule.candidates import candidates

SMALL = {"cores": 5, "ub_bytes": 12288}
sizes = st.sampled_from([1, 2, 3, 7, 8, 9, 33, 100, 700, 2500])
shapes = st.lists(sizes, min_size=1, max_size=3).filter(lambda shape: math.prod(shape) < 20_000)


def running(x, axis, exclusive=0, reverse=0):
    x = np.flip(x, axis) if reverse else x
    sums = np.cumsum(x, axis, x.dtype) - (x if exclusive else 0)
    return np.flip(sums, axis) if reverse else sums


@settings(max_examples=25)
@given(
    shapes,
    st.sampled_from(["float16", "float32", "int32", "int64"]),
    st.sampled_from([SMALL, SMALL, "Ascend910B2", "Ascend310B1", "Ascend950PR_9599"]),
    st.fixed_dictionaries({"axis": st.integers(0, 2), "exclusive": st.booleans(), "reverse": st.booleans()}),
)
def test_every_method_agrees_with_numpy(shape, dtype, chip, attrs):
    attrs["axis"] %= len(shape)
    x = array(shape, dtype, special=dtype.startswith("int"))
    expected = running(wide(x), **attrs)
    for plan, _ in candidates(tiling.plan("CumSum", inputs=[x], attrs=attrs, platform=chip)):
        result = tiling.simulate(plan, [x])
        assert plan.findings + result.findings == []
        if dtype in TOLERANCE:
            np.testing.assert_allclose(wide(result.outputs[0]), expected, TOLERANCE[dtype], 1e-3)
        else:
            np.testing.assert_array_equal(result.outputs[0], expected)


def test_a_nan_spoils_only_the_sums_that_hold_it():
    x = np.array([[1, 2, np.nan, 4], [1, np.inf, 1, 1]], np.float32)
    plan = tiling.plan("cumsum", inputs=[x], attrs={"axis": 1, "exclusive": 1})
    expected = [[0, 1, 3, np.nan], [0, 1, np.inf, np.inf]]
    np.testing.assert_array_equal(tiling.simulate(plan, [x]).outputs[0], expected)


def test_one_long_row_takes_all_cores():
    plan = tiling.plan("cumsum", [3_000_001], "float32")
    assert (plan.block_dim, plan.to_dict()["schedule"]["reduction"]) == (48, "across cores")


def test_in_an_expression():
    x = abs(array([2, 3000], "float32", special=False))
    expr = "c = cumsum(x0, -1); cumsum(c / reduce_max(c, -1), -1), c"
    for plan, _ in candidates(tiling.plan("fused", inputs=[x], attrs={"expr": expr}, platform=SMALL)):
        result, sums = tiling.simulate(plan, [x]), np.cumsum(wide(x), -1)
        assert result.findings == []
        np.testing.assert_allclose(result.outputs[0], np.cumsum(sums / sums[:, -1:], -1), 1e-5)
        np.testing.assert_allclose(result.outputs[1], sums, 1e-5)


@pytest.mark.parametrize(
    "expr",
    [
        "cumsum(x0, 1)[:, 2:]",
        "cumsum(concat([x0, x0], 1), 1)",
        "cumsum(x0, 1) + cumsum(x0, 1, reverse=1)",
        "cumsum(cumsum(x0, 0), 1)",
        "reduce_sum(cumsum(x0[:1], 1) * x0, [0, 1])",
    ],
)
def test_what_needs_two_kernels_is_refused(expr):
    with pytest.raises(tiling.Unsupported, match="two expressions"):
        tiling.plan("fused", [4, 6], "float32", attrs={"expr": expr})


@pytest.mark.parametrize("shape", [[], [4, 8]])
def test_a_missing_axis_is_blamed_on_its_attribute(shape):
    with pytest.raises(tiling.TilingError, match=r"^attrs\.axis: axis -?\d is out of range"):
        tiling.plan("cumsum", shape, "float32", attrs={"axis": len(shape)})
