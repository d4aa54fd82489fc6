"""The host function: its cost against the estimate, its integers, and the goals for the kernels' times."""

import json
import math
from pathlib import Path

import pytest

import tiling
from tests.schedule.candidates import candidates
from tiling.graph.graph import ordered
from tiling.kernel.expr import Expr
from tiling.ops.traced import shapes_of

VECTORS = Path(__file__).parents[1] / "vectors"
RMS_NORM = {"expr": "x0 * rsqrt(reduce_mean(x0 * x0, -1) + 1e-6)"}
REQUESTS = [
    ("softmax", {}),
    ("reduce_sum", {"axes": [0]}),
    ("reduce_max", {"axes": [1]}),
    ("fused", RMS_NORM),
]
SHAPES = [[8, 1000], [100_000, 32], [4096, 896], [8192, 4096], [1024, 16384], [3, 151_936], [1000, 100]]


def rows(name):
    return [json.loads(line) for line in (VECTORS / name).read_text().splitlines()]


@pytest.mark.parametrize(("op", "attrs"), REQUESTS, ids=[op for op, _ in REQUESTS])
def test_the_cheap_cost_follows_the_estimate(op, attrs):
    for shape in SHAPES:
        plan = tiling.plan(op, shape, "float16", attrs=attrs)
        timed = [(tiling.estimate(each).time_us, cycles) for each, cycles in candidates(plan)]
        assert tiling.estimate(plan).time_us <= 1.25 * min(timed)[0], shape
        # The host leaves out the launch, which is the same for all its kernels.
        assert all(0.5 < (cycles / 1800 + 2.2) / time_us < 2 for time_us, cycles in timed), (shape, timed)


STEPS = [
    ("topk", {"k": 2, "axis": 0}),
    ("topk", {"k": 1}),
    ("argmax", {}),
    ("split", {"axis": 1, "num_outputs": 2}),
    ("gather", {}),
    ("dropout", {"training_mode": 1}),
]


@pytest.mark.parametrize(("op", "attrs"), [*REQUESTS, ("transpose", {}), *STEPS], ids=str)
@pytest.mark.parametrize("shape", [[2**24, 2**24], [2, 2**47], [2**47, 2]], ids=str)
def test_the_host_function_is_integers_that_fit_int64(op, attrs, shape):
    if op in ("topk", "argmax"):  # their axis ends at 2^31
        shape = [min(shape[0], 2**29), 2**48 // min(shape[0], 2**29)][:: -1 if attrs.get("k") == 1 else 1]
    plan = tiling.plan(op, shape, "float32", attrs=attrs)
    sizes, host = shapes_of(plan), plan.variant.host
    sizes.symbol("cores", 48)
    sizes.symbol("ubBytes", plan.platform.ub_bytes)
    roots = [*host.costs(), *(value for each in host.candidates for value in each.values.values())]
    parts = ordered(roots, lambda part: part.args if isinstance(part, Expr) and part.op != "var" else ())
    assert not any(isinstance(part, float) for part in parts if part not in roots)
    for part in parts:
        if isinstance(part, Expr):
            assert -(2**63) <= sizes.value(part) < 2**63
            assert part.op not in "/%" or min(sizes.shape(part.args)) >= 0


@pytest.mark.parametrize("goal", rows("kernel-times.jsonl"), ids=lambda goal: goal["request"]["op"])
def test_a_kernel_takes_at_most_so_many_times_a_copy(goal):
    request = goal["request"]
    copy = tiling.estimate(tiling.plan("identity", inputs=request["inputs"][:1]))
    assert tiling.estimate(tiling.plan(**request)).time_us <= goal["times_a_copy"] * copy.time_us


def test_softmax_is_estimated_below_the_vendors_measured_times():
    ratios = []
    for row in rows("vendor-times.jsonl"):
        rank = len(row["inputs"][0]["shape"])
        if row["kernel"] == "SoftmaxV2" and row["attrs"]["dim"] % rank == rank - 1:
            plan = tiling.plan("softmax", inputs=row["inputs"], platform=row["platform"])
            ratios.append(tiling.estimate(plan).time_us / row["time_us"])
    assert math.prod(ratios) ** (1 / len(ratios)) <= 0.9


def test_a_plan_does_not_depend_on_those_before_it():
    def planned(width, platform):
        return tiling.plan("fused", [9, width], "float32", platform, attrs={"expr": "x0[:, 3:] * 2"})

    first, second = ({"cores": 2, "ub_bytes": size} for size in (20_000, 20_001))
    wide, narrow = planned(40, first), planned(4, first)
    assert [planned(4, second).fields, planned(40, second).fields] == [narrow.fields, wide.fields]
