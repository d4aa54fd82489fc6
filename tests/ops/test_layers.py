"""The normalizations, the other layers, and Expand, Tile and Pad, simulated, against plain NumPy."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tiling
from tests.oracles import layers as oracle
from tests.oracles.elementwise import CASTABLE, array, assert_close, wide

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TINY = {"cores": 3, "ub_bytes": 16384}


def run(op, *inputs, platform=TINY, **attrs):
    result = tiling.simulate(tiling.plan(op, inputs=inputs, attrs=attrs, platform=platform), inputs)
    assert result.findings == []
    return result.outputs


def arrays(dtype, *shapes):
    return [array(shape, dtype, seed, special=False) for seed, shape in enumerate(shapes)]


def assert_all(actual, expected, *dtypes):
    for found, wanted, dtype in zip(actual, expected, dtypes, strict=True):
        assert_close(found, wanted, dtype, 2e-5)


@pytest.mark.parametrize(
    ("shape", "row", "dtype"),
    [([3, 11, 45], [45], "float16"), ([4, 5, 601], [5, 601], "bfloat16"), ([1, 9001], [9001], "float32")],
)
def test_layer_and_rms_normalization(shape, row, dtype):
    x, other, scale, bias = inputs = arrays(dtype, shape, shape, row, row)
    wide_x, wide_other, wide_scale, wide_bias = map(wide, inputs)
    y, mean, _, rstd = oracle.layer_norm(wide_x, wide_scale, wide_bias)
    found = run("LayerNormalization", x, scale, bias, axis=-len(row), num_outputs=3)
    assert_all(found, [y, mean, rstd], dtype, "float32", "float32")
    total = wide_x + wide_other
    found = run("AddRmsNorm", x, other, scale, epsilon=0.5)
    assert_all(found, [*oracle.rms_norm(total, wide_scale, 0.5), total], dtype, "float32", dtype)


def test_the_vendors_norms_have_their_own_outputs_and_defaults():
    x = array([7, 33], "float32", special=False) / 1000
    scale, bias = arrays("float32", [33], [33])
    sizes, f32 = np.array([33], np.int32), ["float32"] * 3
    y, mean, variance, _ = oracle.layer_norm(wide(x), scale, bias, 1e-7)
    assert_all(run("LayerNorm", x, scale, bias, begin_norm_axis=1), [y, mean, variance], *f32)
    y, mean, _, rstd = oracle.layer_norm(wide(x), scale, bias)
    assert_all(run("LayerNormV3", x, scale, bias), [y, mean, rstd], *f32)
    assert_all(run("LayerNormV4", x, sizes, scale, bias), [y, mean, rstd], *f32)
    assert_all(run("RmsNorm", x, scale), oracle.rms_norm(wide(x), scale, 1e-6), *f32[:2])
    assert_all(run("RMSNormalization", x, scale), oracle.rms_norm(wide(x), scale, 1e-5)[:1], "float32")


def test_statistics_neither_cancel_nor_overflow_float16():
    x, ones = np.array([[60000, 60032, 59968, 60064] * 9], np.float16), np.ones(36, np.float16)
    assert_all(run("layer_normalization", x, ones), oracle.layer_norm(wide(x), wide(ones))[:1], "float16")
    assert_all(run("rms_normalization", x, ones), oracle.rms_norm(wide(x), wide(ones), 1e-5)[:1], "float16")


@pytest.mark.parametrize(("shape", "groups"), [([2, 6, 5, 7], 3), ([3, 4], 1), ([1, 4, 3001], 4)])
def test_group_and_batch_normalization(shape, groups):
    x, *others = arrays("float32", shape, *[shape[1:2]] * 4)
    y, mean, _, rstd = oracle.group_norm(wide(x), *others[:2], groups, 1e-5)
    assert_all(run("GroupNormV2", x, *others[:2], num_groups=groups), [y, mean, rstd], *["float32"] * 3)
    others[3] = abs(others[3])
    assert_all(run("BatchNormalization", x, *others), [oracle.batch_norm(wide(x), *others)], "float32")


@settings(max_examples=25)
@given(
    st.tuples(*[st.sampled_from([1, 2, 5])] * 2, st.sampled_from([1, 3, 70])),
    st.sampled_from([(2, 2), (16, 16), (36, 36), (12, 4), (6, 2)]),
    st.lists(st.booleans(), min_size=4, max_size=4),
    st.sampled_from([TINY, "310B4", "ascend950"]),
)
def test_rotary_embedding(sizes, widths, flags, chip):
    (batch, heads, sequence), (head, rotated), (interleaved, looked_up, flat, shared) = sizes, widths, flags
    x, cos, sin = arrays("float16", [*sizes, head], *[[9, rotated // 2]] * 2)
    ids = np.random.default_rng(0).integers(-9, 9, (1 if shared else batch, sequence))
    expected = oracle.rotary(wide(x), wide(cos)[ids], wide(sin)[ids], interleaved)
    attrs = {"interleaved": interleaved, "rotary_embedding_dim": rotated % head}
    if flat:
        x, expected = (each.swapaxes(1, 2).reshape(batch, sequence, -1).copy() for each in (x, expected))
        attrs["num_heads"] = heads
    angles = (cos, sin, ids) if looked_up else (cos[ids], sin[ids])
    assert_all(run("RotaryEmbedding", x, *angles, platform=chip, **attrs), [expected], "float16")


def test_a_position_out_of_range_is_reported_and_never_read():
    inputs = [*arrays("float32", [1, 2, 3, 8], [5, 4], [5, 4]), np.array([[0, 5, 1]], np.int32)]
    plan = tiling.plan("rotary_embedding", inputs=inputs)
    (finding,) = tiling.simulate(plan, inputs).findings
    assert (finding.code, "outside the rows of its table" in finding.message) == ("past_end", True)
    assert tiling.simulate(plan).ok


def test_swiglu_takes_halves_or_two_inputs():
    a, b = arrays("bfloat16", [6, 51], [6, 51])
    expected = [wide(a) / (1 + np.exp(-wide(a))) * wide(b)]
    assert_all(run("SwiGLU", a, b), expected, "bfloat16")
    for dim in (0, -1):
        assert_all(run("SwiGlu", np.concatenate([a, b], dim), dim=dim), expected, "bfloat16")


@pytest.mark.parametrize(("shape", "dtype"), [([2, 9, 77], "float16"), ([3, 5001], "bfloat16")])
def test_dynamic_quant(shape, dtype):
    x, smooth = arrays(dtype, shape, shape[-1:])
    x[0] = 0
    for inputs, values in (([x], wide(x)), ([x, smooth], wide(x) * wide(smooth))):
        y, scale = run("DynamicQuant", *inputs, dst_type=2)
        assert_close(scale, abs(values).max(-1) / 127, "float32")
        assert y.dtype == np.int8
        assert not y[0].any()
        assert (abs(y - values / scale[..., None])[1:] <= 0.5001).all()


def test_logarithms_of_sums_keep_their_digits_and_their_infinities():
    inf = np.inf
    x = np.array([[0, -18, -18], [1e4, 1e4, -inf], [-1e30, 3, 2], [-inf] * 3, [inf, 1, 2], [np.nan, 1, 2]])
    total = oracle.log_sum_exp(x, 1)
    assert_close(run("ReduceLogSumExp", x.astype("f4"), axes=1)[0], total, "float32", 1e-7)
    expected = np.where(np.isfinite(total), x - total, np.nan)
    assert_close(run("LogSoftmax", x.astype("f4"))[0], expected, "float32")
    assert run("reduce_log_sum_exp", np.zeros((0, 2), "f4"), axes=0)[0].tolist() == [[-inf, -inf]]


def test_squares_and_pooling():
    x = array([2, 3, 5, 41], "float16", special=False) * np.float16(100)
    assert_all(run("ReduceL2", x, axes=[1, 3], keepdims=0), [np.sqrt((wide(x) ** 2).sum((1, 3)))], "float16")
    assert_all(run("GlobalAveragePool", x), [wide(x).mean((2, 3), keepdims=True)], "float16")
    whole = array([5, 41], "int32")
    assert_close(run("SquareSumV1", whole, axis=[1])[0], (whole * whole).sum(1, "i4", keepdims=True), "int32")


small_shapes = st.lists(st.sampled_from([1, 1, 2, 3, 37, 0]), max_size=4).filter(lambda s: s.count(37) < 3)


@settings(max_examples=30)
@given(small_shapes, st.sampled_from(CASTABLE), st.data())
def test_expand_tile_and_pad(shape, dtype, data):
    x, value = array(shape, dtype), array([], dtype, 5)
    counts = data.draw(st.tuples(*[st.sampled_from([1, 2, 3, 0])] * len(shape)))
    target = [2, *(count if size == 1 else 1 for count, size in zip(counts, shape, strict=True))]
    pads = [data.draw(st.tuples(*[st.sampled_from([0, 0, 1, 9, -(size // 2)])] * 2)) for size in shape]
    kept = x[tuple(slice(max(-before, 0), min(after, 0) or None) for before, after in pads)]
    padded = np.pad(kept, np.maximum(pads, 0), constant_values=value) if shape else x
    constant = ([x, value], {}) if data.draw(st.booleans()) else ([x], {"constant_value": value.item()})
    for (found,), expected in (
        (run("Expand", x, shape=target), np.broadcast_to(x, np.broadcast_shapes(x.shape, target))),
        (run("Tile", x, repeats=counts), np.tile(x, counts)),
        (run("Pad", *constant[0], pads=pads, **constant[1]), padded),
    ):
        assert (found.shape, found.dtype, found.tobytes()) == (expected.shape, x.dtype, expected.tobytes())


@pytest.mark.parametrize("dtype", ["bfloat16", "int16", "float32"])
def test_interleaving_keeps_every_bit_and_stores_whole_rows(dtype):
    x = array([9, 70, 2], dtype)
    plan = tiling.plan(
        "fused", inputs=[x], attrs={"expr": "concat([x0[..., 1:], x0[..., :1]], -1)"}, platform=TINY
    )
    result = tiling.simulate(plan, [x])
    assert (result.findings, result.outputs[0].tobytes()) == ([], x[..., ::-1].tobytes())
    assert tiling.estimate(plan).work["bursts_out"] < 10


def test_a_pad_value_that_json_lacks_is_kept_as_text():
    for value in (0.0, -0.0, -np.inf, np.nan):
        plan = tiling.plan("pad", [0], "float32", attrs={"pads": [1, 0], "constant_value": value})
        attrs = json.loads(json.dumps(plan.to_dict(), allow_nan=False))["attrs"]
        assert run("pad", np.zeros(0, "f4"), **attrs)[0].tobytes() == np.float32(value).tobytes()


def test_pad_around_many_axes():
    x = array([2, 3, 2, 3, 2], "float16")
    np.testing.assert_array_equal(run("pad", x, pads=[1] * 10)[0], np.pad(x, 1))


def test_layers_are_functions_of_an_expression():
    x, residual, scale = arrays("float32", [5, 40], [40], [40])
    expr = "y, rstd = rms_norm(x0 + expand(x1, [5, 40]), x2, epsilon=0.25); swiglu(y), rstd"
    y, rstd = oracle.rms_norm(wide(x) + residual, scale, 0.25)
    gate, value = np.split(y, 2, 1)
    found = run("fused", x, residual, scale, expr=expr)
    assert_all(found, [gate / (1 + np.exp(-gate)) * value, rstd], "float32", "float32")


@pytest.mark.parametrize(
    ("op", "shapes", "attrs", "words"),
    [
        ("layer_normalization", [[4, 8], [7]], {}, r"scale has the shape \[7\], which does not broadcast"),
        ("rms_normalization", [[4, 8], [8]], {"axis": 2}, "axis 2 is out of range"),
        ("group_normalization", [[2, 6, 3], [6], [6]], {"num_groups": 4}, "6 channels cannot be cut into 4"),
        ("batch_normalization", [[2, 6, 3], [6], [6], [3], [6]], {}, r"mean must have the shape \[6\]"),
        ("swiglu", [[4, 7]], {}, "is odd"),
        ("rotary_embedding", [[1, 3, 8], [1, 3, 2], [1, 3, 2]], {}, "needs a number of heads"),
        ("rotary_embedding", [[1, 2, 3, 8], [1, 3, 8], [1, 3, 8]], {}, r"are \[batch, sequence, 4\] here"),
        ("rotary_embedding", [[1, 2, 3, 8], [1, 2, 4], [1, 2, 4]], {}, r"must be \[1, 3\]"),
        ("dynamic_quant", [[4, 8]], {"dst_type": 29}, "only int8"),
        ("expand", [[4, 8]], {"shape": [3, 8]}, "do not broadcast"),
        ("tile", [[4, 8]], {"repeats": [2**30, 2**30]}, r"limit of 2\^48"),
        ("pad", [[2] * 9], {"pads": [1] * 18}, "9 axes, above the limit of 8"),
        ("pad", [[4, 8]], {"pads": [1, 1]}, "needs 4 values"),
        ("pad", [[4, 8]], {"pads": [-3, 0, -2, 0]}, "takes more from axis 0"),
        ("pad", [[4, 8]], {"pads": [1] * 4, "mode": "edge"}, "only constant"),
    ],
)
def test_refusals(op, shapes, attrs, words):
    with pytest.raises(tiling.TilingError, match=words):
        tiling.plan(op, inputs=[{"shape": shape, "dtype": "float32"} for shape in shapes], attrs=attrs)
