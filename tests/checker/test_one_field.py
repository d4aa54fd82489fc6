"""One wrong field gets a one-field fix that leaves no finding: for every field of every vocabulary."""

import random

import pytest
from hypothesis import settings

import tiling
from tests.checker.test_check import ELEMENTS, SOUND, guide, spelling_b
from tests.oracles import hosts, replay

CHIP = {"cores": 12, "ub_bytes": 16384}
ROUNDS = max(settings().max_examples // 8, 12)
BLOCK = 4  # elements of int64


def _shares(rng, unit):
    cores, small = rng.randint(1, 8), rng.randint(1, 12) * unit
    big_cores, big = rng.randint(0, cores), small + rng.choice([1, 1, 3]) * unit
    elements = big_cores * big + (cores - big_cores) * small
    return elements, cores, big_cores, big, small, rng.randint(1, 8) * unit


def ops_math(rng, unit):
    elements, cores, big_cores, big, small, tile = _shares(rng, unit)
    return elements, hosts.fields(cores, big_cores, tile, big, small)


def ops_math_b(rng, unit):
    elements, fields = ops_math(rng, unit)
    return elements, spelling_b(fields)


def former_and_tail(rng, unit):
    elements, cores, big_cores, big, small, tile = _shares(rng, unit)
    kinds = ((big_cores, big), (cores - big_cores, small))
    return elements, guide(
        *((n, each, each // tile, tile * (each >= tile), each % tile) for n, each in kinds)
    )


def former_and_tail_launched(rng, unit):
    elements, fields = former_and_tail(rng, unit)
    return elements, fields | {"block_dim": fields["formerNum"] + fields["tailNum"]}


def equal_shares(rng, unit):
    _, cores, _, _, share, tile = _shares(rng, unit)
    passes = {"tileNum": share // tile, "tileLength": tile, "lastTileLength": share % tile}
    return cores * share, {"block_dim": cores, "blockLength": share, **passes}


def course(rng, unit):
    cores, tiles = rng.randint(1, 8), rng.randint(1, 6)
    elements = cores * tiles * 2 * rng.randint(1, 4) * unit
    return elements, {"block_dim": cores, "totalLength": elements, "tileNum": tiles}


def last_core(rng, unit):
    _, cores, _, share, last, tile = _shares(rng, unit)
    fields = {"block_dim": cores, "blockLength": share, "lastBlockLength": last, "tileLength": tile}
    return (cores - 1) * share + last, fields


def remainder(rng, unit):
    elements, fields = last_core(rng, unit)
    del fields["lastBlockLength"]
    return elements, fields | {"totalLength": elements}


KERNELS = {
    ops_math: replay.passes,
    ops_math_b: replay.passes,
    former_and_tail: replay.guide_passes,
    former_and_tail_launched: replay.guide_passes,
    equal_shares: replay.equal_passes,
    course: replay.course_passes,
    last_core: replay.last_core_passes,
    remainder: replay.last_core_passes,
}


def written(host, fields, unit):
    block_dim = fields["block_dim"] if "block_dim" in fields else fields["formerNum"] + fields["tailNum"]
    return replay.writers(KERNELS[host](fields, block_dim), unit)


def slips(rng, value, unit):
    near = [value + step for step in (1, -1, unit, -unit, rng.randint(2, 40))]
    return rng.sample([*near, 0, value * 2, value // 2, -value - 1, 2**32 - unit, 70_000, 4096], 4)


@pytest.mark.parametrize("copy", ["DataCopy", "DataCopyPad"])
@pytest.mark.parametrize("host", KERNELS)
def test_one_wrong_field_gets_a_fix_of_one_field(host, copy):
    rng, unit, faulty = random.Random(0), BLOCK if copy == "DataCopy" else 1, set()

    def findings(fields):
        return tiling.check(fields, [elements], "int64", CHIP, copy=copy, ub_bytes_per_element=32).findings

    for _ in range(ROUNDS):
        elements, sound = host(rng, unit)
        assert findings(sound) == []
        for name, right in sound.items():
            for value in slips(rng, right, unit):
                wrong = sound | {name: value}
                if not (found := findings(wrong)):
                    continue
                faulty.add(name)
                fix = found[0].fix
                assert len(fix or ()) == 1, (elements, wrong, name)
                assert all({finding.field: finding.expected} == finding.fix == fix for finding in found)
                assert findings(wrong | fix) == []
                counts = {index: len(by) for index, by in written(host, wrong | fix, unit).items()}
                assert counts == dict.fromkeys(range(elements), 1)
    # A kernel that is told its launch does not read tailNum.
    assert faulty == set(sound) - ({"tailNum"} if host is former_and_tail_launched else set())


@pytest.mark.parametrize("host", [equal_shares, course, last_core, remainder])
def test_short_tilings_agree_with_a_replay_and_their_fixes_work(host):
    rng = random.Random(1)
    for _ in range(150):
        elements, fields = host(rng, 1)
        for name in rng.sample(list(fields), 2):
            fields[name] = max(fields[name] + rng.randint(-5, 5), 1)
        report = tiling.check(fields, [elements], "int64", CHIP, copy="DataCopyPad")
        writers = written(host, fields, 1)
        seen = {
            "gap": sum(index not in writers for index in range(elements)),
            "overlap": sum(len(writers.get(index, ())) > 1 for index in range(elements)),
            "past_end": max(max(writers, default=0) + 1 - elements, 0),
        }
        found = {finding.code: finding.elements for finding in report.findings if finding.code in seen}
        assert found == {code: count for code, count in seen.items() if count}
        at = tiling.locate(report, index := rng.randrange(elements))
        assert (at.core, at.loop, at.offset) == min(writers.get(index, [(None, None, None)]))
        if not report.ok:
            fixed = written(host, fields | report.findings[0].fix, 1)
            assert all(len(fixed.get(index, ())) == 1 for index in range(elements))


@pytest.mark.parametrize(("name", "value"), [("tileDataNum", 8192), ("smallCoreDataNum", 8208)])
def test_the_wrong_field_alone_is_blamed(name, value):
    found = tiling.check(SOUND | {name: value}, [ELEMENTS], "float16").findings
    assert {(finding.field, finding.expected) for finding in found} == {(name, SOUND[name])}


def test_a_wrong_field_is_found_in_a_tiling_that_also_rounds_up():
    (finding,) = tiling.check(SOUND | {"tailBlockNum": 8}, [ELEMENTS - 5], "float16").findings
    assert finding.fix == {"tailBlockNum": 3}
