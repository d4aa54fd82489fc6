"""Races between cores, found from a log of accesses and compared with a count of single bytes."""

import random

import platform_profiles
from tiling.simulator import traffic

SIZE = 200


def covered(access):
    _, _, start, length, rows, pitch, *_ = access
    return {start + row * pitch + i for row in range(rows) for i in range(length)} & {*range(SIZE)}


def test_the_first_read_that_meets_another_cores_store_is_named():
    draw, outcomes = random.Random(0), set()
    for _ in range(500):
        accesses = []
        for number in range(draw.randrange(1, 14)):
            length, core, phase = draw.randint(1, 12), draw.choice([0, 1, 2, 5, 47]), draw.randrange(3)
            place = draw.randrange(-10, SIZE + 10), length, draw.randint(1, 3), length + draw.choice([0, 9])
            accesses.append((0, draw.randrange(2), *place, core, number, phase, 0))
        reads, stores = ([each for each in accesses if each[1] == writes] for writes in (0, 1))
        racing = [
            (phase, core, number)
            for read in reads
            for store in stores
            for core, number, phase in [read[6:9]]
            if store[6] != core and store[8] == phase and covered(read) & covered(store)
        ]
        region = traffic.Region("y", "inout", SIZE, 1)
        found = traffic.findings(traffic.as_log(accesses), [region], platform_profiles.get())
        races = [(each.core, each.loop) for each in found if each.code == "race"]
        assert races == [each[1:] for each in sorted(racing)[:1]]
        outcomes.add(bool(races))
    assert outcomes == {False, True}
