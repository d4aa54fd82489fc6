"""`Unsupported` marks a sound request that cannot be served, and never bad input."""

import pytest

import tiling

TINY = {"ub_bytes": 32}


@pytest.mark.parametrize(
    ("op", "dtype", "options"),
    [
        *((op, "float64", {}) for op in ("add", "exp", "softmax", "reduce_sum", "real")),
        ("fused", "float64", {"attrs": {"expr": "exp(x0)"}}),
        ("topk", "float64", {"attrs": {"k": 2}}),
        ("real", "complex128", {}),
        ("relu", "float8_e4m3fn", {}),
        ("relu", "bfloat16", {"platform": "Ascend310P3"}),
        *((op, "float32", {"platform": TINY}) for op in ("relu", "softmax", "real")),
    ],
)
def test_a_sound_request_that_is_not_served(op, dtype, options):
    with pytest.raises(tiling.Unsupported):
        tiling.plan(op, [8, 8], dtype, **options)


@pytest.mark.parametrize(
    ("op", "dtype", "options"),
    [
        ("add", "float17", {}),
        ("add", "float32", {"tile": 2**30}),
        ("softmax", "float32", {"attrs": {"axis": 2}}),
        ("fused", "float32", {"attrs": {"expr": "epx(x0)"}}),
    ],
)
def test_bad_input(op, dtype, options):
    with pytest.raises(tiling.TilingError) as raised:
        tiling.plan(op, [8, 8], dtype, **options)
    assert not isinstance(raised.value, tiling.Unsupported)
