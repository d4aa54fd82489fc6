"""The closed form against an element-by-element replay, on arbitrary and mostly faulty fields."""

from hypothesis import given, settings
from hypothesis import strategies as st

import tiling
from tests.oracles import replay

small = st.integers(0, 24)
few = st.integers(0, 4)
ops_math = st.fixed_dictionaries(
    {
        "smallCoreDataNum": small,
        "bigCoreDataNum": small,
        "ubPartDataNum": st.integers(0, 12),
        "smallCoreTailDataNum": st.integers(0, 12),
        "bigCoreTailDataNum": st.integers(0, 12),
        "smallCoreLoopNum": few,
        "bigCoreLoopNum": few,
        "tailBlockNum": st.integers(0, 6),
    }
)
guide = st.fixed_dictionaries(
    {"formerNum": few, "tailNum": few}
    | {
        kind + name: values
        for kind in ("former", "tail")
        for name, values in {
            "Length": small,
            "TileNum": few,
            "TileLength": small,
            "LastTileLength": small,
        }.items()
    }
)
many = settings(max_examples=settings().max_examples * 5)


def assert_agrees(report, writers, elements, holes=False):
    found = {finding.code: finding for finding in report.findings}
    never = [index for index in range(elements) if index not in writers]
    twice = [index for index in range(elements) if len(writers.get(index, ())) > 1]
    beyond = max(writers, default=-1) + 1 - elements
    if holes:
        assert "misaligned" in found
    # Where cores overlap and DataCopy also drops part of each tile, the holes are left to `misaligned`.
    if not (holes and "overlap" in found):
        for code, indices in (("gap", never), ("overlap", twice)):
            got = (found[code].elements, found[code].index) if code in found else None
            assert got == ((len(indices), indices[0]) if indices else None), code
        for index in range(elements):
            at = tiling.locate(report, index)
            assert (at.core, at.loop, at.offset) == min(writers.get(index, [(None, None, None)]))
    assert (found["past_end"].elements if "past_end" in found else 0) == max(beyond, 0)
    if not holes:
        if beyond > 0:
            first = min(at for index, ats in writers.items() if index >= elements for at in ats)
            assert (found["past_end"].core, found["past_end"].loop) == first[:2]
        if twice:
            assert (found["overlap"].core, found["overlap"].loop) in [at[:2] for at in writers[twice[0]]]


def assert_fix_works(report, fields, block_dim, run, elements, block, buffer_unit=1):
    for finding in report.findings:
        assert finding.fix or finding.severity == "warning" or finding.code == "past_end"
        if finding.fix:
            fixed = {**fields, "block_dim": block_dim, **finding.fix}
            writers = replay.writers(run(fixed, fixed["block_dim"]), block)
            assert all(len(writers.get(index, ())) == 1 for index in range(elements))
            assert finding.fix.get(finding.field) == finding.expected
            tile = -(-fixed.get("ubPartDataNum", 2**64) // buffer_unit) * buffer_unit
            assert all(n <= tile and n % block == 0 for *_, n in run(fixed, fixed["block_dim"]))


@many
@given(ops_math, st.integers(1, 6), st.integers(0, 100), st.sampled_from([1, 4]))
def test_ops_math_fields(fields, block_dim, elements, block):
    copy = "DataCopy" if block > 1 else "DataCopyPad"
    report = tiling.check(fields, [elements], "int64", block_dim=block_dim, copy=copy)
    all_passes = list(replay.passes(fields, block_dim))
    last = {core: loop for core, loop, *_ in all_passes}
    holes = any(length % block and loop < last[core] for core, loop, _, length in all_passes)
    assert_agrees(report, replay.writers(all_passes, block), elements, holes)
    assert_fix_works(report, fields, block_dim, replay.passes, elements, block)
    codes = {finding.code for finding in report.findings}
    assert ("tile_overflow" in codes) == any(length > fields["ubPartDataNum"] for *_, length in all_passes)
    assert ("misaligned" in codes) == any(length % block for *_, length in all_passes)


@many
@given(guide, st.integers(1, 6), st.integers(0, 100))
def test_guide_fields(fields, block_dim, elements):
    report = tiling.check(fields, [elements], "float32", block_dim=block_dim, copy="DataCopyPad")
    assert_agrees(report, replay.writers(replay.guide_passes(fields, block_dim)), elements)
    assert_fix_works(report, fields, block_dim, replay.guide_passes, elements, 1)


@many
@given(ops_math, st.integers(1, 6), st.integers(0, 100))
def test_the_offset_rule_of_real(fields, block_dim, elements):
    def run(fields, block_dim):
        return replay.passes(fields, block_dim, real=True)

    report = tiling.check(fields, [elements], "float32", block_dim=block_dim, op="real")
    assert_agrees(report, replay.writers(run(fields, block_dim)), elements)
    assert_fix_works(report, fields, block_dim, run, elements, 1, buffer_unit=8)


@given(ops_math, st.data(), st.integers(-3, 70_000), st.integers(0, 2**48))
def test_wild_values_are_findings_not_crashes(fields, data, block_dim, elements):
    name = data.draw(st.sampled_from(list(fields)))
    fields[name] = data.draw(st.integers(-(2**64), -1))
    fields["tailBlockNum"] = min(fields["tailBlockNum"], 0) or 1
    report = tiling.check(fields, [elements], "float16", block_dim=max(block_dim, 2), ub_bytes_per_element=4)
    assert name in {finding.field for finding in report.findings if finding.code == "bad_count"}
