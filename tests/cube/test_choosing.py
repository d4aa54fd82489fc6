"""The planner's tilings: legal, and as fast as the vendor's by the estimate and by a plain count."""

import random
from functools import cache
from statistics import geometric_mean

import pytest

import platform_profiles
import tiling
from benchmarks.fit_matmul import fit, timings
from tests.cube.products import BIAS, VENDOR, request, rows
from tests.oracles.cube import broken, plain_cycles
from tiling.core.dtypes import dtype_of
from tiling.core.integers import INTS
from tiling.cube.choosing import choose
from tiling.cube.cycles import batch_groups, cycles
from tiling.cube.product import RESULTS, Cut, Form, Product, cube_fields
from tiling.cube.rates import GROUPS, Rates, calibrations
from tiling.cube.repair import findings


def chosen(row, chip, batches=1, cores=None):
    """By the host function on plain integers, which spares a trace for each pattern."""
    dtype, bias = dtype_of(row["dtype"]), dtype_of(BIAS[row["dtype"]]) if row["bias"] else None
    form = Form(dtype, RESULTS[dtype][0], bias, row["trans_a"], row["trans_b"])
    product, rates = Product(form, row["m"], row["n"], row["k"], *[batches] * 3), Rates.of(chip, dtype)
    cut = choose(INTS, product, chip, cores or chip.cube_cores, rates)
    fields, groups = cube_fields(product, cut), batch_groups(INTS, product, cut)
    assert not broken(fields, dtype, *form[3:], bias.itemsize if bias else 0, chip, groups), (row, fields)
    assert groups <= batches
    return product, rates, fields


@cache
def ours():
    return [chosen(row, platform_profiles.get(row["platform"])) for row in VENDOR]


def test_no_plan_is_slower_than_the_vendors_by_estimate():
    for row, (product, rates, fields) in zip(VENDOR, ours(), strict=True):
        own, theirs = (cycles(INTS, product, Cut.of(each), rates).total for each in (fields, row["fields"]))
        assert own <= 1.02 * theirs, row


@pytest.mark.parametrize("reuse", [False, True])
def test_plans_hold_up_by_a_plain_count(reuse):
    ratios = [
        plain_cycles(fields, row["dtype"], reuse) / plain_cycles(row["fields"], row["dtype"], reuse)
        for row, (_, _, fields) in zip(VENDOR, ours(), strict=True)
    ]
    assert geometric_mean(ratios) <= 1
    assert sum(ratio > 1.15 for ratio in ratios) <= 0.05 * len(ratios)


def test_the_vendors_tilings_pass_but_for_an_irregular_depth():
    for row, (product, _, fields) in zip(VENDOR, ours(), strict=True):
        given = dict.fromkeys(fields, 0) | row["fields"]
        found = findings(product, given, platform_profiles.get(row["platform"]), True, Cut.of(fields))
        is_irregular = "depth_b1_not_a_step_multiple" in row["departs_from_docs"]
        assert [finding.field for finding in found] == ["depthB1"] * is_irregular, row


def test_the_compiled_host_function_agrees_with_plain_integers():
    for row, (_, _, fields) in list(zip(VENDOR, ours(), strict=True))[::75]:
        assert tiling.plan("matmul", **request(row)).fields == fields


def test_any_product_gets_a_legal_tiling_on_any_chip():
    rng = random.Random(0)
    small = {"cube_cores": 5, "l1_bytes": 20000, "l0a_bytes": 4096, "l0b_bytes": 9000, "l0c_bytes": 8192}
    chips = [platform_profiles.get(each) for each in ("910B4", "A3", "A5", "950PR_950z", small)]
    for _ in range(500):
        row = {name: int(2 ** rng.uniform(0, rng.choice([7, 12, 18]))) for name in "mnk"}
        row |= {name: rng.random() < 0.5 for name in ("trans_a", "trans_b", "bias")}
        chip = rng.choice(chips)
        cores = rng.choice([chip.cube_cores, rng.randint(1, chip.cube_cores)])
        *_, fields = chosen(
            row | {"dtype": rng.choice(list(BIAS))}, chip, rng.choice([1, 1, 3, 25, 96]), cores
        )
        assert fields["usedCoreNum"] <= cores


def test_the_estimate_orders_the_published_tilings():
    published = [row for row in rows("matmul-times.jsonl") if "fields" in row]
    times = {}
    for row in published:
        asked = {name: row[name] for name in ("inputs", "attrs", "platform", "template")}
        report = tiling.check(row["fields"], op="matmul", **asked)
        times[row["time_us"]] = tiling.estimate(report).time_us
        assert times[row["time_us"]] == pytest.approx(row["time_us"], rel=0.2)
    assert times[5039.86] > 1.1 * times[4156.76]


def test_the_saved_constants_are_those_that_the_times_give():
    for arch, group in GROUPS.items():
        own = [row for row in timings() if row.platform.arch == arch]
        dtypes = sorted({str(row.product.form.dtype) for row in own})
        assert (fit(own), dtypes, len(own)) == calibrations()[group][:3]


@pytest.mark.parametrize(
    ("dtype", "platform", "words"),
    [("float16", "A3", "median error"), ("float32", "A3", "none of float32"), ("float16", "A5", "too few")],
)
def test_an_estimate_is_calibrated_only_where_there_are_times(dtype, platform, words):
    found = tiling.estimate(tiling.plan("matmul", [64, 64], dtype, platform))
    assert (words in found.note, found.calibrated) == (True, words == "median error")
