"""`plan_many`, and the compiled short way of `plan`, against the long way."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import platform_profiles
import tiling

SINGLE = {
    "ub_bytes_per_element": 12,
    "ub_bytes_per_element_single": 6,
    "core_rule": "grain_down",
    "grain": 999,
}
REQUESTS = [
    *({"op": "real", "dtype": d, "strategy": s} for d in ("complex32", "float32") for s in ("exact", "cann")),
    {"op": "real", "dtype": "complex64", "tile": 512, "cores": 7},
    *({"op": "custom", "dtype": "int8", "attrs": SINGLE, "strategy": s} for s in ("exact", "cann")),
    {"op": "custom", "dtype": "float16", "attrs": {"ub_bytes_per_element": 6, "unused_big": "zero"}},
    {"op": "add", "dtype": "float16"},
    {"op": "cast", "dtype": "float16", "attrs": {"to": "int8"}, "buffering": 1},
    {"op": "fused", "dtype": "float32", "attrs": {"expr": "exp(x0) * x1"}},
]
sizes = st.lists(
    st.integers(1, 20_000) | st.integers(1, 10**7) | st.integers(1, 2**48), min_size=3, max_size=12
)
chips = st.sampled_from([name for name in platform_profiles.names() if not name.startswith("Ascend03")])


@given(st.sampled_from(REQUESTS), sizes, chips)
def test_three_ways_one_plan(request, sizes, chip):
    sizes += [0] * (request.get("strategy") != "cann")
    many = tiling.plan_many(sizes=sizes, platform=chip, **request)
    for index, size in enumerate(sizes):
        short = tiling.plan(shape=[size], platform=chip, **request)
        long = tiling.plan(shape=[size], platform={"base": chip}, **request)  # a mapping has no shortcut
        assert (short, short.to_dict()) == (long, long.to_dict())
        assert {name: column[index] for name, column in many.items()} == {
            "block_dim": long.block_dim,
            **long.fields,
        }


def test_more_sizes_than_a_chunk_with_two_variants():
    sizes = np.random.default_rng(0).integers(0, 3_000_000, (200, 200))
    many = tiling.plan_many("custom", sizes, "int8", attrs=SINGLE)
    assert len(np.unique(many["tileDataNum"])) == 2
    for at in zip(range(200), range(199, -1, -1), strict=True):
        assert (
            many["smallTailDataNum"][at]
            == tiling.plan("custom", [sizes[at]], "int8", attrs=SINGLE).fields["smallTailDataNum"]
        )


def test_no_sizes():
    assert tiling.plan_many("add", [], "float16")["block_dim"].shape == (0,)


@pytest.mark.parametrize(
    ("op", "sizes", "more", "words"),
    [
        ("real", [8, -1], {}, "-1 is outside"),
        ("real", [2**48 + 1], {}, r"limit of 2\^48"),
        ("real", [1.5], {}, "whole numbers"),
        ("real", [8, True], {}, "whole numbers"),
        ("real", [8, 0], {"strategy": "cann"}, "refuses an empty tensor"),
        ("softmax", [8], {}, "call `plan` for each shape"),
        ("transpose", [8], {}, "call `plan` for each shape"),
    ],
)
def test_refusals(op, sizes, more, words):
    with pytest.raises(tiling.TilingError, match=words):
        tiling.plan_many(op, sizes, "float32", **more)


def test_a_shortcut_changes_no_answer():
    for _ in range(3):
        tiling.plan("abs", [8], "float32", cores=1)
        tiling.plan("transpose", [1, 8], "float32")
        tiling.plan("quantize_linear", [], "float32")
    assert tiling.plan("transpose", [2, 8], "float32").outputs[0].shape == (8, 2)
    assert tiling.plan("quantize_linear", [9], "float32").inputs[1].shape == ()
    for bad in ({"shape": [8], "cores": True}, {"shape": [True], "cores": 1}, {"shape": None, "cores": 1}):
        with pytest.raises(tiling.TilingError):
            tiling.plan("abs", dtype="float32", **bad)
