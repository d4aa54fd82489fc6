import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tiling
from tests.checker.test_check_properties import ops_math
from tests.oracles import hosts, replay
from tiling.checker import mismatches as clusters
from tiling.checker.mismatches import cluster

# Three big cores of 2 x 16 + 8 elements, then five small ones of 2 x 16.
REPORT = tiling.check(hosts.fields(8, 3, 16, 40, 32), [280], "float32")


@pytest.mark.parametrize("strategy", ["exact", "cann"])
@pytest.mark.parametrize("elements", [1, 700, 768])
def test_locate_agrees_with_a_replay(elements, strategy):
    plan = tiling.plan("real", [elements], "complex64", strategy=strategy, cores=4, tile=64)
    writers = replay.writers(replay.passes(plan.fields, plan.block_dim, real=True))
    for index in range(elements):
        core, loop, offset = min(writers.get(index, [(None, None, None)]))
        assert tiling.locate(plan, index).to_dict() == {
            "index": index,
            "core": core,
            "loop": loop,
            "offset": offset,
        }


@pytest.mark.parametrize(
    ("plan", "index", "message"),
    [
        (REPORT, 280, "index: must be a whole number from 0 to 279"),
        (REPORT, -1, "index: must be"),
        (REPORT, 1.0, "index: must be"),
        (tiling.plan("real", [0], "float32"), 0, "empty"),
        ({}, 0, "plan: must be a result of"),
    ],
)
def test_refusals(plan, index, message):
    with pytest.raises(tiling.TilingError, match=message):
        tiling.locate(plan, index)


def spoiled(plan, elements, indices):
    actual = np.zeros(elements, "f4")
    actual[list(indices)] = 1
    return cluster(plan, np.zeros(elements, "f4"), actual)


@given(ops_math, st.integers(1, 6), st.sets(st.integers(0, 59), min_size=1))
def test_clusters_agree_with_a_replay(fields, block_dim, wrong):
    report = tiling.check(fields, [60], "float32", block_dim=block_dim, copy="DataCopyPad")
    writers = replay.writers(replay.passes(fields, block_dim))
    last = {core: loop for core, loop, _, length in replay.passes(fields, block_dim) if length}
    loops = {}
    for core, loop, _ in (min(writers[index]) for index in wrong if index in writers):
        loops.setdefault(core, []).append(loop)
    found = spoiled(report, 60, wrong)
    assert found.never_written == len(wrong - writers.keys())
    assert found.cores == [
        (c, len(at), at.count(last[c]), min(at), max(at)) for c, at in sorted(loops.items())
    ]


@pytest.mark.parametrize(
    ("indices", "summary"),
    [
        ([], "no element is wrong"),
        (range(270, 280), "all in core 7's last loop"),
        ([39, 79, 119, 151, 183, 215, 247, 279], "all in the last loop of every core"),
        ([0, 40, 80], "all in loop 0 of cores 0 to 2"),
        ([0, 100], "all in loops 0 to 1 of 2 of the 8 cores"),
    ],
)
def test_summaries(indices, summary, monkeypatch):
    monkeypatch.setattr(clusters, "CHUNK", 7)
    assert spoiled(REPORT, 280, indices).summary == summary


def test_never_written():
    plan = tiling.plan("real", [96, 1024], "complex64", strategy="cann")
    assert spoiled(plan, 98304, range(2048, 98304)).summary.startswith("all never written")
    assert spoiled(plan, 98304, [5, 9999]).summary == "1 never written, and the rest in core 0's last loop"


def test_a_plan_that_is_not_flat_is_asked_through_locate_alone(monkeypatch):
    class Interleaved:
        def locate(self, plan, index):
            return index % 4, index // 256, index // 4 % 64

    flat = tiling.plan("real", [1024], "float32", cores=4, tile=64)
    plan = tiling.Plan(flat.settings, flat.inputs, flat.outputs, Interleaved(), flat.split, flat.values)
    assert tiling.locate(plan, 261) == tiling.Location(261, 1, 1, 1)
    assert spoiled(plan, 1024, range(771, 1024, 4)).summary == "all in core 3's last loop"
    monkeypatch.setattr(clusters, "SAMPLE", 10)
    assert spoiled(plan, 1024, range(771, 1024, 4)).summary.endswith("last loop, in an even sample of 10")


def test_what_counts_as_wrong():
    def wrong(dtype, expected, actual, **tolerances):
        report = tiling.check(hosts.fields(1, 0, 64, 0, 4), [4], dtype, copy="DataCopyPad")
        return cluster(report, np.array(expected), np.array(actual), **tolerances).wrong

    special = [np.nan, np.inf, -np.inf, 1]
    assert wrong("float32", special, special) == 0
    assert wrong("float32", special, [0, -np.inf, np.nan, 1.001]) == 4
    assert wrong("float32", special, [np.nan, np.inf, -np.inf, 1.001], rtol=0.01) == 0
    assert wrong("int64", [2**60] * 4, [2**60 + 1] * 4) == 4
    assert wrong("complex32", [[0.0, 0]] * 4, [[1.0, 1], [0, 1], [0, 0], [0, 0]]) == 2
    with pytest.raises(tiling.TilingError, match="atol: must be a finite number"):
        wrong("float32", special, special, atol=-1)
