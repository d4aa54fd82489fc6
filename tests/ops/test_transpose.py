"""Transpose, Slice, and a transpose inside an expression, against NumPy."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tiling
from tests.oracles.elementwise import FLOATS, array, assert_close, saturates, wide

TINY = {"cores": 3, "ub_bytes": 4096}
chips = st.sampled_from(
    [TINY, TINY, TINY | {"ub_bytes": 2048}, "Ascend910B2", "Ascend310B1", "Ascend950PR_9599"]
)
dtypes = st.sampled_from(["bool", "int8", "float16", "bfloat16", "float32", "int64"])
sizes = st.one_of(st.integers(1, 7), st.sampled_from([0, 16, 31, 33, 100, 257]))
shapes = st.lists(sizes, max_size=8).filter(lambda shape: math.prod(filter(None, shape)) <= 12_000)


def moved(op, x, chip, **attrs):
    result = tiling.simulate(tiling.plan(op, inputs=[x], attrs=attrs, platform=chip), [x])
    assert result.findings == []
    return result.outputs[0]


def assert_same(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert actual.tobytes() == expected.tobytes()


@given(shapes, dtypes, chips, st.data())
def test_transpose(shape, dtype, chip, data):
    x, perm = array(shape, dtype), data.draw(st.permutations(range(len(shape))))
    assert_same(moved("transpose", x, chip, perm=perm), x.transpose(perm))


@given(shapes, dtypes, chips, st.data())
def test_slice(shape, dtype, chip, data):
    x, parts = array(shape, dtype), []
    for size in shape:
        step = data.draw(st.sampled_from([1, 1, 1, -1, 2, -3, 40]))
        low, high = data.draw(st.integers(0, size // 3)), size - data.draw(st.integers(0, size // 3))
        parts.append(
            slice(low - size * (low > 0), high, step) if step > 0 else slice(high - 1, low - size - 1, step)
        )
    attrs = {
        name + "s": [getattr(part, own) for part in parts]
        for name, own in [("start",) * 2, ("end", "stop"), ("step",) * 2]
    }
    assert_same(moved("slice", x, chip, **attrs), x[(*parts, ...)])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(
    shapes, st.sampled_from(FLOATS), chips.filter(lambda chip: chip != TINY | {"ub_bytes": 2048}), st.data()
)
def test_a_transpose_inside_an_expression(shape, dtype, chip, data):
    perm = data.draw(st.permutations(range(len(shape))))
    special = not saturates(dtype, chip)
    a = array([size if data.draw(st.integers(0, 3)) else 1 for size in shape], dtype, 1, special)
    b = array([shape[axis] for axis in perm][data.draw(st.integers(0, 1)) :], dtype, 2, special)
    plan = tiling.plan(
        "fused", inputs=[a, b], attrs={"expr": f"relu(transpose(x0, {perm}) - x1)"}, platform=chip
    )
    result = tiling.simulate(plan, [a, b])
    assert result.findings == []
    assert_close(result.outputs[0], np.maximum(wide(a).transpose(perm) - wide(b), 0), dtype)


def test_one_input_seen_two_ways():
    x = array([70, 70], "float32", special=False)
    assert_close(moved("fused", x, TINY, expr="x0 - transpose(x0)"), x - x.T, "float32")
    assert_same(moved("fused", x.astype(np.int64), TINY, expr="transpose(x0, (1, -2))"), x.astype(np.int64).T)


@pytest.mark.parametrize("dtype", ["complex32", "complex64", "complex128"])
def test_complex_data_moves_whole(dtype):
    result = tiling.simulate(tiling.plan("transpose", [37, 5], dtype, TINY))
    assert result.findings == []
    assert_same(result.outputs[0], result.inputs[0].swapaxes(0, 1))


@pytest.mark.parametrize("row", [31, 32, 33])
@pytest.mark.parametrize("rows", [1, 49, 255, 256, 4095, 4096, 65_536], ids=lambda n: f"{n} rows")
def test_rows_of_31_32_and_33_bytes(rows, row):
    x = array([rows, row], "int8")
    assert_same(moved("transpose", x, "Ascend910B2"), x.T)
    assert_same(moved("slice", x, {"cores": 1}, starts=[1], ends=[2**63 - 1], axes=[-1]), x[:, 1:])


@pytest.mark.parametrize("count", [255, 256, 4095, 4096, 65536])
def test_counts_at_instruction_limits_on_one_core(count):
    x, chip = np.arange(3 * count, dtype=np.int32).reshape(count, 3), {"cores": 1, "ub_bytes": 196352}
    assert_same(moved("transpose", x, chip), x.T)
    assert_same(moved("slice", x, chip, starts=[1], ends=[3], axes=[1]), x[:, 1:])


def test_a_refusal_names_no_dtype_that_the_user_did_not_give():
    with pytest.raises(tiling.TilingError, match=r"no Gather.*which transpose needs"):
        tiling.plan("transpose", [40, 32], "float32", "Ascend910A")


def test_slice_clamps_as_onnx_does():
    x = np.arange(10, dtype=np.int32)
    assert moved("slice", x, TINY, starts=[100], ends=[-100], steps=[-3]).tolist() == [9, 6, 3, 0]
    assert moved("slice", x, TINY, starts=[-100], ends=[-100], steps=[-1]).tolist() == [0]
    assert moved("slice", x, TINY, starts=[1000], ends=[1000]).tolist() == []
    assert moved("slice", x, TINY, starts=[4], ends=[9], steps=[2**62]).tolist() == [4]


@pytest.mark.parametrize("dtype", ["int8", "float64"])
@pytest.mark.parametrize("shape", [[2**20, 2**20], [3, 2**33], [2**33, 3], [2**11 + 1] * 4])
def test_huge_tensors_fit_the_fields_of_a_copy(shape, dtype):
    reverse = {"starts": [-1] * len(shape), "ends": [0] * len(shape), "steps": [-2] * len(shape)}
    for plan in (tiling.plan("transpose", shape, dtype), tiling.plan("slice", shape, dtype, attrs=reverse)):
        assert (plan.findings, plan.block_dim) == ([], 48)


def test_locate():
    plan = tiling.plan("transpose", [40, 50], "int64", TINY)
    places = {
        tuple(tiling.locate(plan, index).to_dict()[key] for key in ("core", "loop", "offset"))
        for index in range(2000)
    }
    assert len(places) == 2000


@pytest.mark.parametrize(
    ("op", "shape", "attrs"),
    [
        ("transpose", [1537, 1531], {}),
        ("transpose", [6, 3, 350, 350], {"perm": [0, 2, 3, 1]}),
        ("transpose", [8, 197, 24, 64], {"perm": [0, 2, 1, 3]}),
        ("fused", [1537, 1531], {"expr": "transpose(x0) * 2"}),
        ("slice", [3000, 1531], {"starts": [3, -1], "ends": [2999, 100], "steps": [2, -1]}),
    ],
)
def test_large_tensors_move_once_and_in_long_pieces(op, shape, attrs):
    plan = tiling.plan(op, shape, "float32", attrs=attrs)
    result = tiling.simulate(plan)
    stats, traffic = result.stats, result.stats["bytes_in"] + result.stats["bytes_out"]
    assert (result.findings, stats["scalar_accesses"]) == ([], 0)
    assert stats["cores"] >= 40
    assert traffic <= 1.25 * 2 * plan.outputs[0].nbytes
    assert traffic / stats["copies"] >= 2048
    assert traffic / stats["bursts"] >= 128


@pytest.mark.parametrize(
    ("op", "attrs", "words"),
    [
        ("transpose", {"perm": [0, 1]}, r"\[0, 1\] must name each axis of \[2, 3, 4\]"),
        ("transpose", {"perm": [0, 1, 1]}, "axis 1 .* twice"),
        ("transpose", {"perm": [0, 1, 3]}, "axis 3 is out of range"),
        ("slice", {"starts": [0, 1], "ends": [1]}, r"\[1\] must be as long as starts"),
        ("slice", {"starts": [0], "ends": [1], "steps": [0]}, "a step cannot be 0"),
        ("slice", {"starts": [0] * 4, "ends": [1] * 4}, "starts: .* more values than the shape"),
        ("slice", {"ends": [1]}, r"attrs\.starts"),
        ("fused", {"expr": "transpose(x0, [1, 0])"}, "must name each axis"),
        ("fused", {"expr": "x0 + [1]"}, "column 6"),
    ],
)
def test_refusals(op, attrs, words):
    with pytest.raises(tiling.TilingError, match=words):
        tiling.plan(op, [2, 3, 4], "float32", attrs=attrs)
