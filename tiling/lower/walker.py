"""The loop over a core's share of the work."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from tiling.core.integers import ceil_div
from tiling.kernel.builder import Builder
from tiling.kernel.expr import CORE, Expr, Scalar, field, minimum, select
from tiling.schedule.grid import Axis, Grid
from tiling.structs.user_fields import SPELLING_A


class Span(NamedTuple):
    """A tile's part of one axis."""

    start: Scalar
    length: Scalar


def span(k: Builder, axis: Axis, number: Scalar) -> Span:
    """The tile with this number along the axis, in variables named for the axis."""
    start = k.let(f"{axis.name}Start", number * axis.tile)
    return Span(start, 1 if axis.tile == 1 else k.let(f"{axis.name}s", minimum(axis.tile, axis.size - start)))


@contextmanager
def tiles(k: Builder, grid: Grid) -> Iterator[dict[str, Span]]:
    """The loop over this core's tiles. Yields a tile's span along each axis."""
    small, big, big_cores = map(field, grid.share_fields)
    counts = [k.let(f"{axis.name}Tiles", ceil_div(axis.size, axis.tile)) for axis in grid.axes[1:]]
    first = k.let("firstTile", CORE * small + minimum(CORE, big_cores))
    with k.loop("loop", k.let("loops", select(big_cores > CORE, big, small))) as loop:
        rest, spans = k.let("tile", first + loop), {}
        for axis, count in reversed(list(zip(grid.axes, [None, *counts], strict=False))):
            spans[axis.name] = span(k, axis, rest if count is None else rest % count)
            rest = rest if count is None else rest // count
        yield spans


@contextmanager
def passes(
    k: Builder, names: Mapping[str, str] = SPELLING_A, start: Scalar | None = None
) -> Iterator[tuple[Expr, Expr]]:
    """The same for the vendor's flat split, in which a share counts elements and ends in a tail.

    Yields each pass's first element and its length.
    """
    f = {role: field(name) for role, name in names.items()}
    big = f["big_cores"] > CORE
    if start is None:
        before = minimum(CORE, f["big_cores"])
        start = before * f["big_elements"] + (CORE - before) * f["small_elements"]
    first = k.let("start", start)
    loops = k.let("loops", select(big, f["big_loops"], f["small_loops"]))
    tail = k.let("tail", select(big, f["big_tail"], f["small_tail"]))
    with k.loop("loop", loops) as loop:
        yield (
            k.let("offset", first + loop * f["tile"]),
            k.let("count", select(loop < loops - 1, f["tile"], tail)),
        )
