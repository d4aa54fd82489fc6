"""Attributes worked out from a recorded output. Answers that differ only in axes of size 1 count as one."""

import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import NoReturn

from tiling.core.errors import TilingError
from tiling.core.shapes import Shape


def _refuse(attr: str, x: Shape, y: Shape, several: bool) -> NoReturn:
    fits = f"{'several values fit' if several else 'no value fits'} {list(x)} -> {list(y)}"
    raise TilingError(f"attrs.{attr}", f"is not recorded, and {fits}")


def permutation(x: Shape, y: Shape) -> list[int]:
    sizes = [size for size in x if size != 1]
    if sorted(x) != sorted(y) or len(set(sizes)) < len(sizes):
        _refuse("perm", x, y, sorted(x) == sorted(y))
    ones = (axis for axis, size in enumerate(x) if size == 1)
    return [next(ones) if size == 1 else x.index(size) for size in y]


def reduced_axes(x: Shape, y: Shape) -> tuple[list[int], bool]:
    """The axes, and whether they are kept."""
    every = range(len(x))
    if math.prod(y) == 1:
        if len(y) in (0, len(x)) or 1 not in x:
            return list(every), len(y) == len(x)
    elif len(x) == len(y):
        return [axis for axis in every if x[axis] != y[axis]], True

    def dropped(axes: Iterable[int], sizes: Sequence[int]) -> list[int]:
        """The axes left over when each of `sizes` takes the first that fits it."""
        wanted, rest = list(sizes), []
        for axis in axes:
            if wanted[:1] == [x[axis]]:
                del wanted[0]
            else:
                rest.append(axis)
        if wanted:
            _refuse("axes", x, y, False)
        return rest

    # Every match lies between the leftmost and the rightmost.
    left, right = dropped(every, y), dropped(reversed(every), y[::-1])
    if any(x[axis] != 1 for axis in set(left) ^ set(right)):
        _refuse("axes", x, y, True)
    return left, False


def changed_axis(x: Shape, y: Shape) -> int:
    """The one axis along which two shapes differ."""
    axes = [axis for axis, (a, b) in enumerate(zip(x, y, strict=False)) if a != b] or range(len(x))
    if len(x) != len(y) or len(axes) != 1:
        _refuse("axis", x, y, x == y)
    return axes[0]


def joined_axis(parts: Sequence[Shape], whole: Shape) -> int:
    """The axis of a Concat or a Split. With one part, every axis gives the same copy."""
    other = next((part for part in parts if part != whole), None)
    return 0 if list(parts) == [whole] else changed_axis(whole if other is None else other, whole)


def repeats(x: Shape, y: Shape) -> list[int]:
    sizes = (1,) * (len(y) - len(x)) + x
    counts = [b // a if a else 1 for a, b in zip(sizes, y, strict=False)]
    if len(y) < len(x) or tuple(map(operator.mul, sizes, counts)) != y:
        _refuse("multiples", x, y, False)
    return counts


def transposes(a: Shape, b: Shape, y: Shape) -> list[tuple[int, int]]:
    """Each pair of transA and transB that gives a product this shape."""
    if min(map(len, (a, b, y))) < 2:
        return [(0, 0)]
    found = [
        (i, j)
        for i, j in itertools.product((0, 1), repeat=2)
        if (a[-2 + i], a[-1 - i], b[-1 - j]) == (y[-2], b[-2 + j], y[-1])
    ]
    if not found:
        raise TilingError(
            "attrs.transA", f"is not recorded, and no value fits {list(a)} @ {list(b)} -> {list(y)}"
        )
    return found


def gathered_axis(x: Shape, indices: Shape, y: Shape) -> int:
    axes = [axis for axis in range(len(x)) if (*x[:axis], *indices, *x[axis + 1 :]) == y]
    if len({(math.prod(x[:axis]), x[axis]) for axis in axes}) != 1:
        _refuse("axis", x, y, bool(axes))
    return axes[0]
