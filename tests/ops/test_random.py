"""RandomUniform, RandomUniformLike and Dropout: exact streams, bounds, statistics and refusals."""

import pickle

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
from tiling.ops.random.reference import threefry

TINY = {"cores": 3, "ub_bytes": 4096}
CHIPS = [TINY, {"cores": 3, "ub_bytes": 2048}, "Ascend910B2", "Ascend950PR_9599", "Ascend310B4"]


def run(op, inputs=None, engine="numpy", **request):
    result = tiling.simulate(tiling.plan(op, inputs=inputs, **request), inputs, engine=engine)
    assert result.findings == []
    return result.outputs


def uniform(count, dtype="float32", platform="Ascend910B2", pins=None, **attrs):
    return run("RandomUniform", shape=[count], dtype=dtype, platform=platform, attrs=attrs, **pins or {})[0]


# Random123's known answers for Threefry-2x32-13. The first word of each is the low one here.
KNOWN = [
    (0, 0, (0x9D1C5EC6, 0x8BD50731)),
    (2**64 - 1, 2**64 - 1, (0xFD36D048, 0x2D17272C)),
    (0x03707344_13198A2E, 0x85A308D3_243F6A88, (0xBA3E4725, 0xF27D669E)),
]


@pytest.mark.parametrize(("key", "counter", "words"), KNOWN)
def test_the_reference_gives_the_published_answers(key, counter, words):
    assert tuple(int(word[0]) for word in threefry(key, np.array([counter], np.uint64))) == words


@pytest.mark.parametrize("offset", [0, 2**31 - 70, 2**32 - 70, 5 * 2**32 - 1, 2**62])
@pytest.mark.parametrize("seed", [0, 2**64 - 1, 0x03707344_13198A2E])
def test_the_kernel_is_threefry_also_across_2_to_the_32(seed, offset):
    words = threefry(seed, np.arange(300, dtype=np.uint64) + np.uint64(offset))[1]
    assert np.array_equal(uniform(300, platform=TINY, seed=seed, offset=offset), (words >> 8) / 2**24)


@pytest.mark.parametrize("dtype", FLOATS)
def test_one_seed_gives_one_result_under_any_tiling(dtype):
    attrs = {"seed": 1.5, "low": -2, "high": 7}
    results = [uniform(3301, dtype, chip, **attrs) for chip in CHIPS]
    results += [
        uniform(3301, dtype, pins=pins, **attrs) for pins in ({"cores": 1}, {"tile": 208, "buffering": 1})
    ]
    results += run("RandomUniformLike", [np.zeros(3301, np.int64)], attrs=attrs | {"dtype": dtype})
    assert len({result.tobytes() for result in results}) == 1


@settings(max_examples=40)
@given(
    st.lists(st.integers(0, 9), max_size=3),
    st.sampled_from(FLOATS),
    st.sampled_from(CHIPS),
    st.floats(-1000, 1000),
    st.floats(8, 1000),
    st.floats(allow_nan=False, allow_infinity=False),
)
def test_uniform_values_lie_in_the_range(shape, dtype, chip, low, span, seed):
    attrs = {"low": low, "high": low + span, "seed": seed}
    (y,) = run("random_uniform", shape=shape, dtype=dtype, platform=chip, attrs=attrs)
    assert (list(y.shape), y.dtype.name) == (shape, dtype)
    assert ((low <= y.astype(float)) & (y.astype(float) < low + span)).all()


@pytest.mark.parametrize(
    ("dtype", "low", "high", "values"),
    [
        ("float16", 2047, 2052, [2047, 2048, 2050]),
        ("float16", -(2**-24), 2**-24, [-(2**-24), 0]),
        ("float16", -(2**-23), 0, [-(2**-23), -(2**-24)]),
        ("bfloat16", 254.5, 260, [255, 256, 258]),
        ("float32", 1, 1 + 2**-22, [1, 1 + 2**-23]),
    ],
)
def test_rounding_never_reaches_high(dtype, low, high, values):
    assert np.unique(uniform(2000, dtype, low=low, high=high).astype(float)).tolist() == values


def test_a_span_beyond_float32():
    y = uniform(2000, low=-3e38, high=3e38).astype(float)
    assert y.min() < -2.9e38 < 2.9e38 < y.max()


def chi_square(cells, size):
    """In standard deviations from what equally likely cells give."""
    counts = np.bincount(cells.astype(int), minlength=size)
    return abs(((counts - counts.mean()) ** 2).sum() / counts.mean() - (size - 1)) / (2 * (size - 1)) ** 0.5


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_distribution_is_flat(dtype):
    y = uniform(200_000, dtype, pins={"cores": 2}, seed=3).astype(float)
    assert chi_square(y * 128, 128) < 4


def test_neighbours_seeds_and_low_bits_are_independent():
    y, *others = (uniform(2**17, pins={"cores": 1}, seed=seed).astype(float) for seed in (0, 1, 2**32, 0.5))
    for a, b in [(y[:-lag], y[lag:]) for lag in (1, 2, 64, 4096)] + [(y, other) for other in others]:
        assert chi_square(np.floor(a * 32) * 32 + np.floor(b * 32), 1024) < 4
    assert chi_square(y * 2**24 % 1024, 1024) < 4


@settings(max_examples=40)
@given(
    st.lists(st.integers(0, 9), max_size=3),
    st.sampled_from(FLOATS),
    st.sampled_from(CHIPS),
    st.floats(0, 0.99),
    st.booleans(),
)
def test_dropout_scales_what_its_mask_keeps(shape, dtype, chip, ratio, training):
    x = np.asarray(np.random.default_rng(1).normal(size=shape), dtype)
    attrs = {"ratio": ratio, "training_mode": training, "seed": 4}
    y, mask = run("Dropout", [x], platform=chip, attrs=attrs | {"return_mask": True})
    assert mask.dtype == bool
    assert y.tobytes() == run("Dropout", [x], attrs=attrs)[0].tobytes()
    assert np.array_equal(mask.ravel(), uniform(x.size, seed=4).astype(float) >= ratio * training)
    expected = mask * x.astype(float) / (1 - ratio * training)
    np.testing.assert_allclose(y.astype(float), expected, 2**-8 if training else 0, 2**-24)


@pytest.mark.parametrize("count", [31, 32, 33, 255, 256, 4095, 4096, 65536])
def test_dropout_at_boundary_counts_zeroes_even_infinities(count):
    attrs = {"ratio": 0.25, "training_mode": 1, "mask": 1}
    y, mask = run("dropout", [np.full(count, np.inf, np.float16)], attrs=attrs, cores=3)
    assert np.array_equal(y, np.where(mask, np.inf, 0))
    assert abs(mask.mean() - 0.75) < 2 / count**0.5


@needs_compiler
def test_the_compiled_kernels_agree():
    stream = {"seed": -7.25, "offset": 2**32 - 700}
    for op, inputs, attrs in [
        ("random_uniform", None, {"shape": [3301], "dtype": "bfloat16", "low": -3, "high": 0.7}),
        ("dropout", [np.arange(3301, dtype=np.float16)], {"ratio": 0.3, "training_mode": 1, "mask": 1}),
    ]:
        ours, compiled = (
            run(op, inputs, engine, attrs=attrs | stream, platform=TINY) for engine in ("numpy", "cpp")
        )
        assert [y.tobytes() for y in ours] == [y.tobytes() for y in compiled]


def test_8_mib_meet_the_targets():
    plan = tiling.plan("dropout", [2**21 + 5], "float32", attrs={"training_mode": 1, "mask": 1})
    result = tiling.simulate(plan)
    stats, moved = result.stats, (2**21 + 5) * 9
    assert result.findings == []
    assert (stats["bytes_in"] + stats["bytes_out"], stats["scalar_accesses"]) == (moved, 0)
    assert stats["cores"] >= 40
    assert moved / stats["bursts"] >= 2048


def test_a_huge_tensor_plans_and_pickles():
    plan = tiling.plan("random_uniform", [2**20 + 1, 2**14 + 1], attrs={"dtype": np.int64(10), "seed": 2})
    assert (plan.findings, plan.outputs[0].dtype) == ([], "float16")
    assert pickle.loads(pickle.dumps(plan)).tiling_data == plan.tiling_data
    assert tiling.locate(plan, 2**34 + 2**20).core == 47


@pytest.mark.parametrize(
    ("op", "change", "message"),
    [
        ("random_uniform", {"attrs": {"low": 2, "high": 1}}, "above low, which is 2, not 1"),
        ("random_uniform", {"attrs": {"low": 2049, "high": 2050}}, "no float16 value"),
        ("random_uniform", {"attrs": {"high": 1e5}}, "beyond float16"),
        ("random_uniform", {"attrs": {"seed": float("nan")}}, "attrs.seed"),
        ("random_uniform", {"shape": None}, "attrs.shape"),
        ("random_uniform", {"platform": "Ascend310P3"}, "has no DataCopyPad"),
        ("random_uniform", {"tile": 2**20}, "the largest that fits is"),
        ("random_uniform_like", {"dtype": "int32"}, "input is int32, so the output needs a dtype"),
        ("dropout", {"dtype": "int32"}, "float32, not int32"),
        ("dropout", {"attrs": {"ratio": 1}}, "below 1, not 1"),
        ("dropout", {"attrs": {"training_mode": 1}, "platform": {"cores": 1, "ub_bytes": 512}}, "too small"),
    ],
)
def test_refusals(op, change, message):
    with pytest.raises(tiling.TilingError, match=message):
        tiling.plan(op, **{"shape": [8], "dtype": "float16"} | change)
