"""The cost model against the simulator's counts and the published timings, and the strategy `tuned`."""

import json
import pickle
from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

import tiling
from app.cli.main import app as cli
from app.main import app
from benchmarks import fit
from benchmarks.timings import timings
from tiling import TilingError, estimate, plan
from tiling.cost.calibration import calibrations, group_for
from tiling.kernel import sampling


def request(op, *shapes, dtype="float32", **attrs):
    return {"op": op, "inputs": [{"shape": shape, "dtype": dtype} for shape in shapes], "attrs": attrs}


def gather(shape, count, axis):
    inputs = [{"shape": shape, "dtype": "float16"}, {"shape": [count], "dtype": "int32"}]
    return {"op": "gather", "inputs": inputs, "attrs": {"axis": axis}}


SMALL = {"cores": 12, "ub_bytes": 32768}  # so that modest tensors take many passes
FLAT = {
    "real": request("real", [300001], dtype="complex64"),
    "custom": request("custom", [300001], ub_bytes_per_element=24),
    "gelu": request("gelu", [300001], dtype="float16"),
    "scalar operand": request("mul", [300001], []),
    "empty": request("add", [0], [0]),
    "dropout": request("dropout", [100001], seed=1, ratio=0.3, training_mode=True),
    "random_uniform": request("random_uniform", shape=[100001], seed=1),
}
BOXED = {
    "column": request("add", [9000, 50], [9000, 1]),
    "row": request("add", [70, 9001], [9001]),
    "transpose": request("transpose", [700, 900], perm=[1, 0]),
    "slice": request("slice", [900, 700], starts=[3, 5], ends=[890, 600]),
    "concat": request("concat", [9000, 30], [9000, 41], axis=1),
    "split": request("split", [300, 2000], axis=1, split=[700, 1300]),
    "gather rows": gather([500, 300], 2000, 0),
    "gather in UB": gather([2000, 100], 211, 1),
    "constant": request("constant_of_shape", shape=[900001], value=1),
    "shape": request("shape", [3, 4]),
    "reduce columns": request("reduce_sum", [700, 901], axes=[0]),
    "reduce all": request("reduce_max", [900001]),
    "softmax": request("softmax", [3000, 100]),
    "long softmax": request("softmax", [3, 100001]),
    "topk": request("topk", [400, 300], k=10),
    "long topk": request("topk", [2, 100001], k=20),
}
EVERY = FLAT | BOXED


def time_of(*args, l2="cold", **keywords):
    return estimate(plan(*args, **keywords), l2).time_us


@pytest.mark.parametrize("name", EVERY)
def test_counts_agree_with_the_simulator(name):
    planned = plan(**EVERY[name], platform=SMALL)
    counted, stats = dict(estimate(planned).work), tiling.simulate(planned, compare=False).stats
    counted["copies"] = counted["loads"] + counted["stores"]
    counted["bursts"] = counted["bursts_in"] + counted["bursts_out"]
    for key in ("copies", "bursts", "bytes_in", "bytes_out", "vector_instructions", "scalar_accesses"):
        assert counted[key] == pytest.approx(stats[key], rel=0 if name in FLAT else 0.15), key


def test_vector_cycles_follow_the_vendors_table():
    def cycles(op, dtype):
        return estimate(plan(op, [8192], dtype, cores=1)).work["vector_cycles"]

    assert [cycles("add", "float16"), cycles("add", "float32"), cycles("exp", "float16")] == [64, 128, 256]
    assert cycles("real", "complex64") == 256


@pytest.mark.parametrize("op", ["abs", "transpose", "softmax", "reduce_sum"])
def test_counting_does_not_grow_with_the_tensor(op, monkeypatch):
    runs, samples = [], sampling.samples
    monkeypatch.setattr(sampling, "samples", lambda *args: runs.extend(found := samples(*args)) or found)

    def iterations(rows):
        runs.clear()
        estimate(plan(op, [rows, 4096], "float32"))
        return len(runs)

    assert 0 < iterations(2**35) <= 1.2 * iterations(2**20)


@pytest.fixture(scope="module")
def published():
    rows = timings()
    return {group: [r for r in rows if group_for(r.plan.platform) == group] for group in calibrations()}


@pytest.mark.parametrize("group", ["A2/A3", "950"])
def test_the_shipped_constants_have_their_stated_error(published, group):
    rows, stated = published[group], calibrations()[group]
    found = [(estimate(row.plan, row.l2), row.time_us) for row in rows]
    median, p90 = np.percentile([abs(e.time_us / measured - 1) for e, measured in found], [50, 90])
    assert len(rows) == stated.rows
    assert median == pytest.approx(stated.median_error, abs=0.015), "run `make fit`"
    # The stated errors are cross-validated, while the shipped constants have seen these rows.
    assert 0.9 * stated.p90_error <= p90 <= stated.p90_error + 0.01, "run `make fit`"
    assert 0.85 <= np.mean([e.low_us <= measured <= e.high_us for e, measured in found]) <= 0.95
    assert all(e.calibrated for e, _ in found)


def test_the_shipped_constants_are_what_the_script_fits(published):
    stated = calibrations()["A2/A3"]
    assert fit.fit(published["A2/A3"]) == pytest.approx(stated.constants, rel=0.05), "run `make fit`"
    assert stated.median_error <= 0.12
    assert stated.p90_error <= 0.35


def test_the_estimate_ranks_no_worse_than_the_plain_rule(published):
    rows = published["A2/A3"]
    ours, pairs = fit.ranking(rows, [estimate(row.plan, row.l2).time_us for row in rows])
    assert ours >= max(fit.ranking(rows, list(map(fit.plain_rule, rows)))[0], 0.95 * pairs)


@pytest.mark.parametrize(
    ("op", "elements", "pins", "l2", "bound"),
    [
        ("add", 8, {}, "cold", "launch"),
        ("add", 2**28, {}, "warm", "hbm"),
        ("abs", 2**23, {}, "warm", "l2"),
        ("abs", 2**24, {"tile": 256}, "cold", "load"),
        ("erf", 2**24, {}, "cold", "vector"),
    ],
)
def test_bound(op, elements, pins, l2, bound):
    found = estimate(plan(op, [elements], "float16", **pins), l2)
    assert found.bound == bound
    assert found.low_us < found.time_us < found.high_us
    assert found.time_us >= max(found.parts_us.values())


def test_each_knob_moves_the_time_the_right_way():
    add = "add", [2**22], "float16"
    assert time_of(*add, l2="warm") < time_of(*add) < time_of(*add, cores=4) < time_of(*add, cores=1)
    assert time_of(*add, cores=4, tile=4096) < time_of(*add, cores=4, tile=4096, buffering=1)
    assert time_of(*add, tile=4096) < time_of(*add, tile=256)


@pytest.mark.parametrize(
    ("op", "chip", "why"),
    [("abs", "Ascend310P3", "Ascend310P"), ("abs", "Ascend350_355e", "Ascend350"), ("softmax", "A2", "flat")],
)
def test_without_timings_it_says_so(op, chip, why):
    found, known = estimate(plan(op, [64, 640], "float16", chip)), estimate(plan("abs", [64], "float16"))
    assert not found.calibrated
    assert found.note.startswith("uncalibrated")
    assert why in found.note
    assert found.high_us / found.low_us > known.high_us / known.low_us


def test_bad_input():
    planned = plan("abs", [8], "float16")
    for argument, given in [("plan", {"plan": {}}), ("l2", {"l2": "hot"}), ("L2", {"L2": "warm"})]:
        with pytest.raises(TilingError, match=f"^{argument}: "):
            estimate(**{"plan": planned} | given)


def test_three_doors():
    body = {"op": "add", "shape": [70000], "dtype": "float16", "strategy": "tuned"}
    expected = estimate(plan(**body), "warm").to_dict()
    command = "estimate add --shape 70000 --dtype float16 --strategy tuned --l2 warm"
    assert json.loads(CliRunner().invoke(cli, f"{command} --json").stdout) == expected
    assert f"{expected['time_us']:.1f} us" in CliRunner().invoke(cli, command).stdout
    with TestClient(app) as client:
        assert client.post("/v1/estimate", json=body | {"l2": "warm"}).json() == expected
        assert client.post("/v1/estimate", json=body | {"l2": "hot"}).status_code == 422


@pytest.mark.parametrize("name", EVERY)
def test_a_tuned_plan_is_a_plan_like_any_other(name):
    exact, tuned = (plan(**EVERY[name], platform=SMALL, strategy=each) for each in ("exact", "tuned"))
    assert tuned.strategy == "tuned"
    assert estimate(tuned).time_us <= estimate(exact).time_us
    assert tuned.findings == tiling.simulate(tuned).findings == []
    restored = pickle.loads(pickle.dumps(tuned))
    assert (restored, hash(restored), restored.to_dict()) == (tuned, hash(tuned), tuned.to_dict())
    assert tiling.generate(tuned) == tiling.generate(restored)


@pytest.mark.parametrize("elements", [5000, 9000, 70001, 10**6, 10**8])
@pytest.mark.parametrize(("op", "dtype"), [("add", "float16"), ("tanh", "float32"), ("real", "complex64")])
def test_tuned_comes_near_the_best_of_a_grid(op, dtype, elements):
    times = []
    for cores, tile, buffering in product((1, 4, 8, 16, 32, 48), (None, 512, 2048, 8192), (1, 2)):
        with suppress(TilingError):
            times.append(time_of(op, [elements], dtype, cores=cores, tile=tile, buffering=buffering))
    assert time_of(op, [elements], dtype, strategy="tuned") <= 1.02 * min(times)


def test_tuned_keeps_pins_and_refusals():
    tuned = plan("add", [10**7], "float16", strategy="tuned", cores=5, tile=512, buffering=1)
    assert (tuned.block_dim, tuned.partition["tile"], tuned.buffering) == (5, 512, 1)
    with pytest.raises(TilingError, match="tile: too large"):
        plan("add", [10**7], "float16", strategy="tuned", tile=2**20)


def test_tuned_in_the_users_struct():
    add = {"op": "add", "shape": [100000], "dtype": "float16"}
    tuned = plan(**add, strategy="tuned")
    header = "struct T {" + "".join(f"uint32_t {name};" for name in tuned.fields) + "};"
    own = plan(**add, strategy="tuned", struct=header)
    assert own.block_dim == tuned.block_dim < plan(**add).block_dim
    assert pickle.loads(pickle.dumps(own)).tiling_data == own.tiling_data != tuned.tiling_data
