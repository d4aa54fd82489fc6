"""TopK against a stable sort in NumPy, and ArgMax and ArgMin against its own."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tiling
from tests.compiler import (
    needs_compiler,
    private_cache,  # noqa: F401
)
from tests.oracles.elementwise import FLOATS

TINY, TINIER = {"cores": 3, "ub_bytes": 4096}, {"cores": 3, "ub_bytes": 2048}
CHIPS = [TINY, TINIER, "Ascend910B2", "Ascend950PR_9599", "Ascend310B4"]


def data(shape, dtype, levels=50):
    """Many ties, with both infinities and both zeros among them."""
    choices = np.r_[np.inf, -np.inf, -np.inf, -0.0, 0.0, np.linspace(-4, 4, levels)]
    return np.random.default_rng(0).choice(choices, shape).astype(dtype)


def check(x, k, axis=-1, largest=1, engine="numpy", **request):
    plan = tiling.plan("TopK", inputs=[x], attrs={"k": k, "axis": axis, "largest": largest}, **request)
    result = tiling.simulate(plan, [x], engine=engine)
    assert plan.findings + result.findings == []
    order = np.argsort(x.astype(float) * (-1 if largest else 1), axis, kind="stable").take(range(k), axis)
    values, indices = result.outputs
    assert indices.dtype == np.int64
    assert np.array_equal(indices, order)
    assert values.tobytes() == np.take_along_axis(x, order, axis).tobytes()
    return plan, result.stats


@settings(max_examples=60)
@given(
    st.lists(st.integers(0, 4), max_size=2),
    st.integers(1, 40) | st.integers(1, 200),
    st.sampled_from([[], [], [1], [2], [3], [0], [2, 3], [19]]),
    st.sampled_from(FLOATS),
    st.sampled_from(CHIPS),
    st.integers(1, 16),
    st.booleans(),
)
def test_any_axis_matches_a_stable_sort(before, length, after, dtype, chip, k, largest):
    check(data([*before, length, *after], dtype, 9), min(k, length), len(before), largest, platform=chip)


@pytest.mark.parametrize("length", [1, 15, 16, 17, 31, 32, 33, 255, 256, 2048, 2049, 4095])
def test_a_full_sort_keeps_padding_behind_real_infinities(length):
    check(data([3, length], "float16"), length, largest=length % 2)


@pytest.mark.parametrize(
    ("shape", "k", "axis", "pins"),
    [
        ([50257], 40, 0, {}),
        ([3, 50257], 1024, 1, {}),
        ([200_003], 1024, 0, {}),
        ([65536], 1, 0, {"cores": 1}),
        ([2, 70_001], 1, 1, {}),
        ([30_001, 3], 1, 0, {}),
        ([20_001, 2], 1023, 0, {"cores": 4}),
        ([49, 4096], 5, 1, {"buffering": 1}),
        ([3000, 21], 1024, 0, {}),
        ([2, 9001, 3], 40, 1, {}),
        ([7001], 40, 0, {"platform": TINY}),
        ([2001, 2], 8, 0, {"platform": TINY}),
        ([5000], 35, 0, {"tile": 32}),
        ([300, 70], 9, 1, {"tile": 416}),
    ],
    ids=str,
)
def test_long_lines(shape, k, axis, pins):
    check(data(shape, "float32", 3000), k, axis, **pins)


def test_one_long_row_is_shared_between_cores():
    plan, stats = check(data([50257], "float32", 3000), 40)
    assert stats["cores"] > 8
    assert (stats["scalar_accesses"], plan.workspace_size) == (0, 2**24 + stats["cores"] * 40 * 8)
    assert stats["bytes_in"] + stats["bytes_out"] < 1.25 * 4 * 50257


def test_many_short_rows_move_in_long_copies():
    _, stats = check(data([131_073, 16], "float32"), 2)
    moved = stats["bytes_in"] + stats["bytes_out"]
    assert (stats["cores"], stats["scalar_accesses"], moved) == (48, 0, 131_073 * (16 * 4 + 2 * 12))
    assert moved / stats["bursts"] >= 2048


@pytest.mark.parametrize(("largest", "rest"), [(1, [2, 0]), (0, [4, 0])])
def test_nan_comes_first_in_either_direction(largest, rest):
    x = np.array([1, np.nan, np.inf, np.nan, -np.inf], np.float32)
    result = tiling.simulate(tiling.plan("top_k", inputs=[x], attrs={"k": 4, "largest": largest}), [x])
    assert (result.findings, result.outputs[1].tolist()) == ([], [1, 3, *rest])


@pytest.mark.parametrize("chip", ["Ascend910B2", "Ascend310B4"])
@pytest.mark.parametrize("k", [1, 2])
def test_float16_keeps_its_special_values(k, chip):
    x = np.float16([[-0.0, 0.0, -1], [0.0, -0.0, -1], [1, np.inf, 2], [-np.inf] * 3, [1, np.inf, np.nan]])
    result = tiling.simulate(tiling.plan("topk", inputs=[x], attrs={"k": k}, platform=chip), [x])
    values, indices = (y[:, 0] for y in result.outputs)
    assert (result.findings, indices.tolist()) == ([], [0, 0, 1, 0, 2])
    assert (values[:4].tobytes(), np.isnan(values[4])) == (
        np.float16([-0.0, 0, np.inf, -np.inf]).tobytes(),
        True,
    )


def search(op, x, axis, last=0, keepdims=1, engine="numpy", **request):
    attrs = {"axis": axis, "select_last_index": last, "keepdims": keepdims}
    plan = tiling.plan(op, inputs=[x], attrs=attrs, **request)
    result = tiling.simulate(plan, [x], engine=engine)
    found = getattr(np, op.lower())(np.flip(x, axis) if last else x, axis, keepdims=bool(keepdims))
    assert plan.findings + result.findings == []
    np.testing.assert_array_equal(
        result.outputs[0], x.shape[axis] - 1 - found if last else found, strict=True
    )
    return plan


@settings(max_examples=60)
@given(
    st.sampled_from(["ArgMax", "ArgMin"]),
    st.lists(st.sampled_from([0, 1, 2, 3, 9, 40]), max_size=1),
    st.integers(1, 40) | st.integers(1, 900),
    st.sampled_from([[], [], [1], [3], [0], [2, 3], [35]]),
    st.sampled_from([*FLOATS, "int8", "uint8", "int16", "int32"]),
    st.sampled_from([{"cores": 3, "ub_bytes": 16384}, *CHIPS[2:]]),
    st.booleans(),
    st.booleans(),
)
def test_argmax_and_argmin(op, before, length, after, dtype, chip, last, keepdims):
    shape, rng = [*before, length, *after], np.random.default_rng(length)
    if dtype in FLOATS:
        x = np.where(rng.random(shape) < 0.5 / length, np.nan, data(shape, float, 9)).astype(dtype)
    else:  # neighbours at the ends of the range, which float32 would not tell apart
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        x = rng.choice([low, low + 1, low + 2, high - 2, high - 1, high], shape).astype(dtype)
    search(op, x, len(before), last, keepdims, platform=chip)


@pytest.mark.parametrize("last", [0, 1])
@pytest.mark.parametrize(
    ("shape", "axis", "dtype"), [([2, 90_001], 1, "float16"), ([2, 20_001, 3], 1, "int32")], ids=str
)
def test_cores_share_a_long_search(shape, axis, dtype, last):
    plan = search("ArgMin", np.random.default_rng(0).integers(0, 999, shape).astype(dtype), axis, last)
    assert plan.to_dict()["schedule"]["reduction"] == "across cores"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shape": [0, 2]}, r"axis 0 of \[0, 2\] is empty"),
        ({"shape": [2**31]}, "32-bit indices"),
        ({"dtype": "int64"}, "not int64"),
        ({"platform": "Ascend310P3"}, "no DataCopyPad"),
        ({"platform": {"cores": 1, "ub_bytes": 512}}, "too small"),
    ],
)
def test_argmax_refusals(change, message):
    with pytest.raises(tiling.TilingError, match=message):
        tiling.plan("ArgMaxV2", **{"shape": [2, 600], "dtype": "float16"} | change)


@needs_compiler
@pytest.mark.parametrize(
    ("shape", "dtype", "axis", "chip"),
    [([30, 197], "bfloat16", 1, "Ascend910B2"), ([2101, 2], "float16", 0, TINY)],
)
def test_the_compiled_kernel_agrees(shape, dtype, axis, chip):
    ours, compiled = (
        check(data(shape, dtype), 7, axis, 0, engine, platform=chip) for engine in ("numpy", "cpp")
    )
    assert ours == compiled


@pytest.mark.parametrize(
    ("fields", "code"), [({"slotLanes": 8192}, "instruction_limit"), ({"slotLanes": 0}, "bad_count")]
)
def test_the_limits_of_the_sorts_are_findings(fields, code):
    plan = tiling.plan("topk", [4, 8], "float32", attrs={"k": 2})
    found = tiling.simulate(plan, fields=fields).findings
    assert (code, "Sort32") in {(finding.code, finding.instruction) for finding in found}


def test_huge_tensors_plan_and_locate():
    plan = tiling.plan("topk", [2**17 + 1, 50257], "float16", attrs={"k": np.array([40])})
    assert tiling.locate(plan, 2**17 * 40 + 39).to_dict() == {
        "index": 5242919,
        "core": 47,
        "loop": 2729,
        "offset": 39,
    }
    wide = tiling.plan("topk", [3, 2**33], "float32", attrs={"k": 2, "axis": 0})
    assert (wide.ok, wide.fields["chunkLength"], wide.fields["outRanks"]) == (True, 1, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"attrs": {}}, "needs this attribute"),
        ({"attrs": {"k": 0}}, "not 0"),
        ({"attrs": {"k": 6001}}, r"at most 6000, the length of axis 1 of \[2, 6000\], not 6001"),
        ({"attrs": {"k": 4096}}, "the largest that fits is 4095"),
        ({"attrs": {"k": 1, "axis": 2}}, "axis 2 is out of range"),
        ({"shape": [2, 0]}, r"axis 1 of \[2, 0\] is empty"),
        ({"shape": []}, "a scalar has no axis"),
        ({"shape": [2**31]}, "32-bit indices"),
        ({"dtype": "int32"}, "not int32"),
        ({"platform": "Ascend310P3"}, "no DataCopyPad"),
        ({"platform": {"cores": 1, "ub_bytes": 512}}, "even with k = 1"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(tiling.TilingError, match=message):
        tiling.plan("topk", **{"shape": [2, 6000], "dtype": "float16", "attrs": {"k": 3}} | change)


def test_the_largest_k_that_fits_does():
    with pytest.raises(tiling.TilingError, match="the largest that fits is") as refusal:
        check(data([300], "float16"), 300, platform=TINY)
    largest = int(str(refusal.value).split()[-1])
    check(data([300], "float16"), largest, platform=TINY)
    with pytest.raises(tiling.TilingError):
        check(data([300], "float16"), largest + 1, platform=TINY)


@pytest.mark.parametrize(("target", "least", "most"), [(1, 32, 32), (600, 300, 608), (10**9, 2048, 8160)])
def test_a_tile_is_a_target(target, least, most):
    plan, _ = check(data([200, 100], "float16"), 3, tile=target, cores=1)
    assert least <= plan.fields["tileDataNum"] <= most
