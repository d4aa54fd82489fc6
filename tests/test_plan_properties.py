"""Exact plans on every chip, judged by a plain replay of the kernel's loops."""

import pickle
import struct

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import platform_profiles
import tiling
from tests.oracles import replay

SIZES = {"bool": 1, "int8": 1, "float16": 2, "bfloat16": 2, "float32": 4, "int64": 8}
REAL = {"complex32": (4, 2), "complex64": (8, 4), "float16": (2, 2), "float32": (4, 4)}
WITH_GATHER_MASK = (2002, 2201, 3002, 3510)

sizes = st.one_of(
    st.integers(0, 300),
    st.integers(0, 70_000),
    st.integers(0, 3_000_000),
    st.builds(
        lambda a, b, c: max(a * b + c, 0),
        st.integers(1, 3000),
        st.sampled_from([32, 256, 1536]),
        st.integers(-1, 1),
    ),
)
made_up = st.fixed_dictionaries({"cores": st.integers(1, 100), "ub_bytes": st.integers(16384, 300_000)})
custom_attrs = st.fixed_dictionaries(
    {
        "ub_bytes_per_element": st.integers(1, 24),
        "ub_fixed_bytes": st.sampled_from([0, 1000]),
        "align_bytes": st.sampled_from([32, 128, 512]),
        "core_rule": st.sampled_from(["all", "one_if_fits", "one_if_half_ub", "grain_up", "grain_down"]),
        "grain": st.sampled_from([512, 1000]),
        "unused_big": st.sampled_from(["filled", "zero"]),
    },
    optional={"ub_bytes_per_element_single": st.integers(1, 12)},
)
pins = st.fixed_dictionaries(
    {}, optional={"cores": st.integers(1, 200), "buffering": st.sampled_from([1, 2])}
)


def up(value, unit):
    return -(-value // unit) * unit


def assert_sound(plan, elements, size, align, real=False):
    chip = plan.platform
    fields = dict(zip(plan.fields, struct.unpack(f"<{len(plan.fields)}q", plan.tiling_data), strict=True))
    assert fields == plan.fields
    assert 1 <= plan.block_dim <= chip.cores
    all_passes = list(replay.passes(fields, plan.block_dim, real))
    target = elements if chip.has_datacopypad else up(elements * size, 32) // size
    assert replay.covered(all_passes) == target
    assert all(
        start * size % align == 0 and length <= plan.partition["tile"] for _, _, start, length in all_passes
    )
    assert sum(buffer["count"] * buffer["bytes"] for buffer in plan.ub) <= chip.ub_bytes
    expected = [("past_end", "warning", (target - elements) * size)] if target > elements else []
    if plan.inputs[0].dtype.kind == "c" and chip.arch not in WITH_GATHER_MASK:
        expected.append(("unsupported", "error", None))
    assert [(finding.code, finding.severity, finding.bytes) for finding in plan.findings] == expected
    return all_passes


def assert_real(platform, elements, dtype, pins):
    plan = tiling.plan("real", shape=[elements], dtype=dtype, platform=platform, **pins)
    wide, size = REAL[dtype]
    all_passes = assert_sound(plan, elements, size, 32 if wide == size else 128, real=True)
    tile, separate = plan.fields["ubPartDataNum"], plan.fields["useNonInplace"]
    assert 2 * tile * (wide + size * separate) <= plan.platform.ub_bytes
    assert plan.block_dim <= pins.get("cores", plan.block_dim)
    if wide > size and not separate:
        assert all(length * wide % 256 == 0 for *_, length in all_passes)
    if elements:
        cann = tiling.plan("real", shape=[elements], dtype=dtype, platform=platform, strategy="cann", **pins)
        busiest = [max(p.fields["smallCoreDataNum"], p.fields["bigCoreDataNum"]) for p in (plan, cann)]
        assert (busiest[0] - busiest[1]) * wide <= 512
        assert cann.findings or cann.fields == plan.fields


def assert_custom(platform, elements, dtype, attrs, pins):
    plan = tiling.plan("custom", shape=[elements], dtype=dtype, platform=platform, attrs=attrs, **pins)
    assert_sound(plan, elements, SIZES[dtype], attrs["align_bytes"])
    budget = attrs.get("ub_bytes_per_element_single") if plan.buffering == 1 else None
    used = plan.fields["tileDataNum"] * (budget or attrs["ub_bytes_per_element"]) + attrs["ub_fixed_bytes"]
    assert used <= plan.platform.ub_bytes
    assert plan.buffering == pins.get("buffering", plan.buffering)
    assert pickle.loads(pickle.dumps(plan)).to_dict() == plan.to_dict()


@pytest.mark.parametrize("chip", platform_profiles.names())
@settings(max_examples=settings().max_examples // 8)
@given(sizes, st.sampled_from(list(REAL)), st.sampled_from(list(SIZES)), custom_attrs, pins)
def test_exact_on_every_chip(chip, elements, real_dtype, dtype, attrs, pins):
    assert_real(chip, elements, real_dtype, pins)
    assert_custom(chip, elements, dtype, attrs, pins)


@given(made_up, sizes, st.sampled_from(list(REAL)), st.sampled_from(list(SIZES)), custom_attrs, pins)
def test_exact_on_made_up_chips(platform, elements, real_dtype, dtype, attrs, pins):
    assert_real(platform, elements, real_dtype, pins)
    assert_custom(platform, elements, dtype, attrs, pins)


@given(sizes, st.sampled_from(list(REAL)), st.integers(1, 60_000), st.sampled_from([1, 2]))
def test_a_pinned_tile_is_honoured_or_refused_with_the_largest(elements, dtype, tile, buffering):
    request = {"shape": [elements], "dtype": dtype, "buffering": buffering}
    try:
        tiling.plan("real", tile=tile, **request)
    except tiling.TilingError as error:
        tile = int(str(error).split()[-1])
        with pytest.raises(tiling.TilingError, match="too large"):
            tiling.plan("real", tile=tile + 64, **request)
    assume(elements < 5000 * tile)
    assert tiling.plan("real", tile=tile, **request).partition["tile"] == tile
    assert_real("Ascend910B2", elements, dtype, {"tile": tile, "buffering": buffering})


@given(st.integers(2**31, 2**48), st.sampled_from(platform_profiles.names()), st.sampled_from(list(REAL)))
def test_huge_tensors_add_up(elements, chip, dtype):
    plan = tiling.plan("real", shape=[elements], dtype=dtype, platform=chip)
    split = plan.partition
    moved = {
        kind: (split[kind]["loops"] - 1) * split["tile"] + split[kind]["tail"] for kind in ("big", "small")
    }
    total = split["big_cores"] * moved["big"] + (plan.block_dim - split["big_cores"]) * moved["small"]
    assert total == (elements if plan.platform.has_datacopypad else up(elements, 32 // REAL[dtype][1]))
    assert plan.ok == (dtype.startswith("float") or plan.platform.arch in WITH_GATHER_MASK)
