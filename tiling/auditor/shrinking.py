"""Makes a failing case smaller."""

import math
from collections.abc import Callable, Sequence

from tiling.auditor.patterns import Point

# A fault often depends on a remainder, so a size is lowered in steps that keep it, the coarsest first.
_STEPS = (4096, 256, 16, 1)


def shrink(point: Point, least: Point, units: Sequence[int], fails: Callable[[Point], bool]) -> Point:
    """A point that fails, and from which no single step down does."""
    while True:
        before = point
        for axis, unit in enumerate(units):
            for step in sorted({max(step // unit, 1) * unit for step in _STEPS}, reverse=True):
                point = _lowered(point, axis, least[axis], step, fails)
        if point == before:
            return point


def along_one_axis(point: Point, least: Point, units: Sequence[int]) -> list[Point]:
    """As many elements or fewer, with every size but one at its least. Shrinking can go on from there."""
    total, base = math.prod(point), math.prod(least)
    return [
        (*least[:axis], max(total * least[axis] // base // unit * unit, least[axis]), *least[axis + 1 :])
        for axis, unit in enumerate(units)
    ]


def _lowered(point: Point, axis: int, least: int, step: int, fails: Callable[[Point], bool]) -> Point:
    def down(steps: int) -> Point:
        return (*point[:axis], point[axis] - steps * step, *point[axis + 1 :])

    most = (point[axis] - least) // step
    if most <= 0:
        return point
    if fails(down(most)):
        return down(most)
    failing, passing = 0, 1
    while passing < most and fails(down(passing)):
        failing, passing = passing, min(passing * 8, most)
    while passing - failing > 1:
        middle = (failing + passing) // 2
        failing, passing = (middle, passing) if fails(down(middle)) else (failing, middle)
    return down(failing)
