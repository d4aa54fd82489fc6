"""The reductions and Softmax, simulated, against plain NumPy."""

import math
import re

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tiling
from tests.compiler import (
    needs_compiler,
    private_cache,  # noqa: F401
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TINY = {"cores": 3, "ub_bytes": 4096}
CHIPS = [
    TINY,
    {"cores": 3, "ub_bytes": 2048},
    {"cores": 7, "ub_bytes": 8192, "base": "ascend950"},
    "Ascend910B2",
    "Ascend310B4",
    "ascend950",
]
FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32]
NUMPY = {"reduce_sum": np.sum, "reduce_mean": np.mean, "reduce_max": np.max, "reduce_min": np.min}

fewer = settings(max_examples=settings().max_examples // 3)  # each example is a whole simulation
sizes = st.sampled_from([1, 2, 3, 5, 8, 16, 17, 33]) | st.integers(1, 700)
shapes = st.lists(sizes, min_size=1, max_size=6).filter(
    lambda shape: math.prod(filter(None, shape)) <= 12_000
)


def run(op, x, platform=TINY, pins=None, engine="numpy", **attrs):
    plan = tiling.plan(op, inputs=[x], attrs=attrs, platform=platform, **pins or {})
    result = tiling.simulate(plan, [x], engine=engine)
    assert plan.findings == result.findings == []
    return result.outputs[0]


def whole_numbers(shape, dtype=np.float32):
    """None is 0 and float32 adds them exactly, so one element lost or counted twice shows."""
    return np.random.default_rng(0).choice([-9, -4, -2, -1, 1, 2, 3, 5, 7], shape).astype(dtype)


def logits(shape, dtype=np.float32):
    return np.random.default_rng(0).normal(0, 3, shape).astype(dtype)


def check_reduction(op, x, axes, keepdims=1, **options):
    expected = NUMPY[op](x.astype(np.float64), tuple(axes), keepdims=bool(keepdims))
    actual = run(op, x, axes=axes, keepdims=keepdims, **options)
    np.testing.assert_array_equal(actual, expected.astype(np.float32).astype(x.dtype), strict=True)


def check_softmax(x, axis, **options):
    powers = np.exp(x.astype(np.float64) - x.astype(np.float64).max(axis, keepdims=True))
    actual, info = run("softmax", x, axis=axis, **options), ml_dtypes.finfo(x.dtype)
    assert actual.dtype == x.dtype
    expected, rtol = powers / powers.sum(axis, keepdims=True), max(float(info.eps), 1e-5)
    np.testing.assert_allclose(actual.astype(np.float64), expected, rtol, float(info.smallest_subnormal))


@fewer
@given(st.data(), st.sampled_from(list(NUMPY)), shapes, st.sampled_from(CHIPS), st.booleans())
def test_reductions_match_numpy(data, op, shape, chip, keepdims):
    dtype = data.draw(st.sampled_from(FLOATS + [np.int32] * (op != "reduce_mean")))
    axes = data.draw(st.lists(st.integers(-len(shape), -1), min_size=1, unique=True))
    x = (logits if op in ("reduce_max", "reduce_min") else whole_numbers)(shape, dtype)
    check_reduction(op, x, axes, keepdims, platform=chip)


@fewer
@given(st.data(), shapes, st.sampled_from(FLOATS), st.sampled_from(CHIPS), st.sampled_from([1, 2]))
def test_softmax_matches_numpy(data, shape, dtype, chip, buffering):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    check_softmax(logits(shape, dtype), axis, platform=chip, pins={"buffering": buffering})


@pytest.mark.parametrize("chip", [TINY, "Ascend910B2"], ids=str)
@pytest.mark.parametrize("axes", [[0, 2, 4, 6], [1, 3, 5], [0, 1, 3, 6]], ids=str)
def test_alternating_axes(axes, chip):
    check_reduction("reduce_sum", whole_numbers([3, 4, 5, 3, 2, 7, 3]), axes, platform=chip)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        # No dtype here is one byte wide, so 30 and 34 B stand for 31 and 33.
        *(pytest.param([40, n], {}, id=f"rows of {2 * n} B") for n in (15, 16, 17)),
        *(
            pytest.param([n, 2], {"platform": "Ascend910B2"}, id=f"count of {n}")
            for n in (255, 256, 4095, 4096, 65536)
        ),
        pytest.param([9, 300], {"pins": {"cores": 1}}, id="one core"),
        pytest.param([4, 100], {}, id="cores + 1 rows"),
        pytest.param([192, 64], {"pins": {"tile": 64}}, id="exact-fit tail"),
    ],
)
def test_boundaries(shape, options, axis):
    check_reduction("reduce_sum", whole_numbers(shape, np.float16), [axis], **options)
    check_softmax(logits(shape, np.float16), axis, **options)


@pytest.mark.parametrize(("shape", "axes"), [([1001], [0]), ([37, 203], [0]), ([37, 5], [1])], ids=str)
def test_padding_never_enters(shape, axes):
    x = 1 + np.abs(logits(shape))
    check_reduction("reduce_min", x, axes)
    check_reduction("reduce_max", -x, axes)


@pytest.mark.parametrize("op", NUMPY)
@pytest.mark.parametrize("length", [5, 2001])
def test_inf_and_nan(op, length):
    x = whole_numbers([5, length])
    x[0, 1], x[1, -1], x[2, 2], x[3, :2], x[4] = np.inf, -np.inf, np.nan, (np.inf, -np.inf), -np.inf
    check_reduction(op, x, [1])


def test_long_sums_stay_accurate():
    x = np.full(3_000_017, 0.1, np.float32)
    total = run("reduce_sum", x, "Ascend310B4", {"tile": 512})
    assert total == pytest.approx(x.sum(dtype=np.float64), rel=2e-6)
    assert run("reduce_mean", np.full(100_000, 60_000, np.float16), "Ascend910B2") == 60_000


def test_int32_is_exact_and_wraps():
    x = np.random.default_rng(0).integers(-(2**31), 2**31, 3001, np.int32)
    assert run("reduce_sum", x) == x.sum(dtype=np.int32)
    assert (run("reduce_max", x), run("reduce_min", x)) == (x.max(), x.min())


@pytest.mark.parametrize(
    ("op", "dtype", "value"),
    [
        ("reduce_sum", np.float16, 0),
        ("reduce_mean", np.float32, np.nan),
        ("reduce_max", np.float16, -np.inf),
        ("reduce_min", np.float32, np.inf),
        ("reduce_max", np.int32, -(2**31)),
        ("reduce_min", np.int32, 2**31 - 1),
    ],
)
def test_empty_sets(op, dtype, value):
    x = np.zeros([2, 0, 301], dtype)
    np.testing.assert_array_equal(run(op, x, axes=[1]), np.full([2, 1, 301], value, dtype), strict=True)
    assert run(op, x, axes=[0], keepdims=0).shape == (0, 301)


def test_scalars_defaults_and_vendor_names():
    x, scalar = whole_numbers([6, 70]), np.array(2.5, np.float32)
    assert (run("reduce_mean", scalar), run("softmax", scalar)) == (2.5, 1)
    assert run("softmax", np.zeros([3, 0], np.float16)).shape == (3, 0)
    assert run("ReduceSum", x).tolist() == run("ReduceSum", x, axes=[]).tolist() == [[x.sum()]]
    np.testing.assert_array_equal(run("ReduceSum", x, noop_with_empty_axes=1), x)
    np.testing.assert_array_equal(run("ReduceMaxD", x, axes=np.array([1]), keep_dims=False), x.max(1))
    np.testing.assert_array_equal(run("SoftmaxV2", x), run("softmax", x, axes=[1]))


@pytest.mark.parametrize(
    ("shape", "axis"), [([6, 9], 1), ([6, 3001], 1), ([6, 700], 1), ([301, 6], 0)], ids=str
)
@pytest.mark.parametrize("chip", [TINY, "Ascend910B2"], ids=str)
def test_softmax_of_masked_and_extreme_rows(shape, axis, chip):
    x = logits(shape)
    rows = np.moveaxis(x, axis, -1)
    rows[0, :-2], rows[1], rows[2, 3], rows[3, 1] = -np.inf, -np.inf, np.inf, np.nan
    rows[4] += 10_000
    rows[5] = np.finfo(np.float32).min
    check_softmax(x, axis, platform=chip)


@pytest.mark.parametrize(("rows", "pins"), [(1, {}), (3, {}), (2, {"cores": 1})], ids=str)
def test_softmax_of_a_row_larger_than_ub(rows, pins):
    check_softmax(logits([rows, 151_936]), -1, platform="Ascend910B2", pins=pins)


@pytest.mark.parametrize(
    ("op", "shape", "dtype", "axes"),
    [
        ("reduce_max", [3_000_017], "float32", [0]),
        ("reduce_sum", [700_000, 3], "float32", [0]),
        ("reduce_sum", [700_000, 3], "float32", [1]),
        ("reduce_min", [1024, 2048], "float32", [0]),
        ("reduce_min", [1024, 2048], "float32", [1]),
        ("reduce_mean", [32, 64, 56, 56], "float16", [0, 2, 3]),
        ("softmax", [12_000, 197], "float32", [1]),
        ("softmax", [700_000, 3], "float32", [0]),
    ],
    ids=str,
)
def test_large_tensors_use_the_chip_well(op, shape, dtype, axes):
    plan = tiling.plan(op, shape, dtype, attrs={"axes": axes})
    copy = tiling.estimate(tiling.plan("identity", shape, dtype))
    assert (plan.findings, plan.block_dim >= 40) == ([], True)
    # Rows of 3 are padded to a block, and take a repeat each where they are reduced.
    assert tiling.estimate(plan).time_us <= (6 if shape[-1] == 3 else 1.5) * copy.time_us


@pytest.mark.parametrize("op", ["reduce_sum", "softmax"])
@pytest.mark.parametrize(
    "shape", [[2**40], [5, 2**33], [2**33, 5], [2**17, 2**17], [9, 2**31 + 1, 3]], ids=str
)
def test_huge_tensors_fit_the_fields_of_a_copy(op, shape):
    for axis in range(len(shape)):
        plan = tiling.plan(op, shape, "float32", attrs={"axes": [axis]})
        assert (plan.findings, plan.block_dim >= 40) == ([], True)


@pytest.mark.parametrize(
    ("op", "shape", "axis"),
    [
        ("reduce_sum", [90, 5], 1),
        ("reduce_sum", [900, 5], 0),
        ("softmax", [9, 5, 3], 1),
        ("softmax", [2, 401], 1),
        ("softmax", [3, 20, 50], 1),
    ],
    ids=str,
)
def test_locate_names_the_core_and_loop_that_write(op, shape, axis):
    plan = tiling.plan(op, shape, "float32", TINY, attrs={"axes": [axis]})
    writers = {}
    for core in range(plan.block_dim):
        for line in tiling.simulate(plan, trace=core).trace:
            if match := re.match(r"# \w*[lL]oop (\d+)", line):
                loop = int(match[1])
            elif match := re.match(r"DataCopyPad y\[(\d+)\] <- \S+ (\d+) B", line):
                start = int(match[1])
                writers |= {start + i: (core, loop, i) for i in range(int(match[2]) // 4)}
    assert len(writers) > 4
    for index, writer in writers.items():
        at = tiling.locate(plan, index)
        assert (at.core, at.loop, at.offset) == writer


@pytest.mark.parametrize("op", ["reduce_sum", "softmax"])
def test_a_wrong_result_is_a_mismatch(op):
    plan = tiling.plan(op, [4, 3000], "float32", "Ascend310B4", attrs={"axes": [1]})
    result = tiling.simulate(plan, fields={"columnNum": 2999})
    assert "mismatch" in [finding.code for finding in result.findings]


@pytest.mark.parametrize("op", ["reduce_sum", "softmax"])
def test_a_tile_is_moved_to_the_nearest_that_works(op):
    tiles = {}
    for pin in (1, 1000, 10**6, 10**7):
        plan = tiling.plan(op, [7, 90_000], "float16", cores=1, tile=pin)
        tiles[pin] = plan.fields["tileDataNum"]
        assert plan.findings == []
    assert (tiles[1], tiles[1000]) == (16, 992)
    assert 10_000 < tiles[10**6] == tiles[10**7] < 10**5


@pytest.mark.parametrize(
    ("op", "request_", "message"),
    [
        ("reduce_sum", {"attrs": {"axes": [2]}}, r"axis 2 is out of range for the shape \[4, 5\]"),
        ("reduce_max", {"attrs": {"axes": [1, -1]}}, "twice"),
        ("reduce_min", {"attrs": {"keepdims": 2}}, "0 or 1"),
        ("softmax", {"attrs": {"axis": -3}}, "use -2 to 1"),
        ("softmax", {"shape": [], "attrs": {"axis": 2}}, r"shape \[\]; a scalar"),
        ("reduce_mean", {"dtype": "int32"}, "float16, bfloat16, float32, not int32"),
        ("softmax", {"platform": "Ascend310P3"}, "has no DataCopyPad"),
        ("reduce_sum", {"platform": {"cores": 1, "ub_bytes": 256}}, "too small"),
    ],
)
def test_refusals(op, request_, message):
    with pytest.raises(tiling.TilingError, match=message):
        tiling.plan(op, **{"shape": [4, 5], "dtype": "float32"} | request_)


@needs_compiler
def test_the_compiled_kernels_agree():
    check_reduction("reduce_mean", whole_numbers([90, 2, 5], np.float16), [0, 2], engine="cpp")
    check_softmax(logits([2, 1401], np.float16), 1, engine="cpp")
