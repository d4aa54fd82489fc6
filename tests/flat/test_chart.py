"""The `coverage` key, against a count of every element that each pass moves."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tiling

COUNTS = st.integers(0, 40)
SHARE = st.tuples(COUNTS, st.integers(0, 4), COUNTS)


def fields(big_cores, tile, big, small):
    names = ["bigCoreDataNum", "finalBigTileNum", "bigTailDataNum"]
    names += ["smallCoreDataNum", "finalSmallTileNum", "smallTailDataNum"]
    return dict(zip(names, big + small, strict=True), tailBlockNum=big_cores, tileDataNum=tile)


@given(st.integers(0, 200), st.integers(1, 6), st.integers(0, 6), COUNTS, SHARE, SHARE, st.booleans())
def test_marks_lie_where_the_faults_are(size, cores, big_cores, tile, big, small, padded):
    copy, block = ("DataCopyPad", 1) if padded else ("DataCopy", 4)
    report = tiling.check(fields(big_cores, tile, big, small), [size], "int64", block_dim=cores, copy=copy)
    writes, starts = Counter(), [0]
    for core in range(cores):
        share, loops, tail = big if core < big_cores else small
        for loop in range(loops):
            first, length = starts[-1] + loop * tile, tile if loop < loops - 1 else tail
            writes.update(range(first, first + length // block * block))
        starts.append(starts[-1] + share)

    runs, marks = report.coverage["runs"], report.coverage["marks"]
    assert [run["start"] + n * run["stride"] for run in runs for n in range(run["cores"])] == starts[:-1]
    assert report.coverage["end"] == max(writes, default=-1) + 1
    counted = {f.code: f.elements for f in report.findings if f.code in ("gap", "overlap", "past_end")}
    assert sum((Counter({mark["code"]: mark["elements"]}) for mark in marks), Counter()) == counted
    if tile % block and "overlap" in counted:
        return  # the checker leaves dropped elements to `misaligned` there
    for mark in marks:
        inside = [writes[index] for index in range(mark["start"], mark["end"])]
        faulty = {"gap": inside.count(0), "overlap": sum(n > 1 for n in inside), "past_end": len(inside)}
        assert faulty[mark["code"]] == mark["elements"]


def test_the_vendors_real_starts_every_core_at_zero():
    coverage = tiling.plan("real", [96, 1024], "complex64", strategy="cann").coverage
    assert [(run["cores"], run["start"], run["stride"]) for run in coverage["runs"]] == [(48, 0, 0)]
    assert [tuple(mark.values()) for mark in coverage["marks"]] == [
        ("gap", 2048, 98304, 96256),
        ("overlap", 0, 2048, 2048),
    ]


@pytest.mark.parametrize("shape", [[0, 3], [7, 5], [3001, 777], [3, 500_001]])
@pytest.mark.parametrize("op", ["real", "add", "softmax", "reduce_sum", "transpose", "dropout"])
def test_an_exact_plan_covers_all_and_has_no_marks(op, shape):
    plan = tiling.plan(op, shape, "float32")
    coverage = plan.to_dict()["coverage"]
    assert (coverage["marks"], coverage["end"]) == ([], coverage["elements"])
    assert sum(run["cores"] for run in coverage["runs"]) == plan.block_dim


def test_many_marks_are_joined_and_none_is_lost():
    short = fields(0, 16, (0, 0, 0), (32, 1, 16))
    marks = tiling.check(short, [65535 * 32], "fp16", block_dim=65535).coverage["marks"]
    assert (len(marks), marks[0]["start"], marks[-1]["end"]) == (128, 16, 65535 * 32)
    assert sum(mark["elements"] for mark in marks) == 65535 * 16
    assert tiling.check(short, [64], "fp16", block_dim=2**40).coverage is None
