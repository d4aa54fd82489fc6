"""Compiled Ascend C and compiled C against the NumPy engine, for every operator and dtype."""

from functools import cache

import pytest

import tiling
from tests.codegen.compiled import OPTIMISED, SANITISED, AscendC, C, assert_same, with_extremes
from tests.compiler import (
    needs_compiler,
    private_cache,  # noqa: F401
)
from tests.samples import FAMILIES, is_redundant
from tiling.graph.pointwise import POINTWISE
from tiling.graph.statistics import COMPOSED_REDUCTIONS
from tiling.ops import layers

pytestmark = needs_compiler


@cache
def plans_of(family):
    return FAMILIES[family]()


@cache
def runs_of(family):
    runs = []
    for plan in plans_of(family):
        run = tiling.simulate(plan, compare=False)
        if plan.op in POINTWISE:
            run = tiling.simulate(plan, list(map(with_extremes, run.inputs)), compare=False)
        assert run.ok, plan
        runs.append(run)
    return runs


def test_every_operator_and_dtype_has_a_sample():
    plans = [plan for family in FAMILIES for plan in plans_of(family)]
    sampled = {(plan.op, spec.dtype) for plan in plans for spec in plan.inputs + plan.outputs}
    wanted = {(op, dtype) for op in tiling.ops.names() for dtype in tiling.ops.get(op).dtypes}
    # One does not read its input, and the others are made of the functions.
    exempt = {
        "shape",
        "fused",
        *(op.name for op in layers.OPERATORS),
        *(f.name for f in COMPOSED_REDUCTIONS),
    }
    assert {
        (op, dtype) for op, dtype in wanted - sampled if op not in exempt and not is_redundant(op, dtype)
    } == set()


@pytest.mark.parametrize("family", FAMILIES)
def test_ascend_c(family):
    built = AscendC(plans_of(family))
    for index, (plan, expected) in enumerate(zip(built.plans, runs_of(family), strict=True)):
        outcome = built.run(index, expected.inputs)
        assert [f.code for f in outcome.findings] == [f.code for f in expected.findings], plan
        assert outcome.stats == expected.stats, plan
        assert_same(outcome.outputs, expected.outputs, plan)


# Optimising takes several times as long, so it gets a part of the plans.
@pytest.mark.parametrize(("flags", "step"), [(SANITISED, 1), (OPTIMISED, 5)], ids=["sanitised", "optimised"])
@pytest.mark.parametrize("family", FAMILIES)
def test_c(family, flags, step, tmp_path, capfd):
    built = C(plans_of(family)[::step], tmp_path, flags)
    for index, (plan, expected) in enumerate(zip(built.plans, runs_of(family)[::step], strict=True)):
        status, outputs = built.run(index, expected.inputs)
        assert status == 0, plan
        assert_same(outputs, expected.outputs, plan)
    assert capfd.readouterr().err == ""  # where the sanitiser reports


def test_simulate_builds_the_generated_kernel():
    result = tiling.simulate(tiling.plan("gelu", [8, 1001], "float16"), engine="cpp")
    assert (result.engine, result.compared, result.findings) == ("cpp", True, [])


def test_both_engines_see_a_fault_of_the_vendors_tiling():
    plan = tiling.plan("real", [96, 1024], "complex64", strategy="cann")
    found = [sorted(f.code for f in tiling.simulate(plan, engine=name).findings) for name in ("numpy", "cpp")]
    assert found[0] == found[1]
    assert "gap" in found[0]
