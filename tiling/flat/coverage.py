"""Which elements a split touches, and how often, in closed form: no loop over cores, passes or elements."""

from typing import NamedTuple


class Run(NamedTuple):
    """What the cores of one kind do. Each moves `tiles` whole tiles and then `tail` from its own start."""

    kind: str
    first_core: int
    cores: int
    start: int
    stride: int
    tiles: int
    tile: int
    tail: int  # as moved: DataCopy has already rounded it down
    dropped: int  # what DataCopy leaves out of each whole tile

    @property
    def span(self) -> int:
        """From a core's start to the end of the last element that it moves."""
        if self.tail or not self.tiles:
            return self.tiles * self.tile + self.tail
        return self.tiles * self.tile - self.dropped if self.dropped < self.tile else 0

    @property
    def end(self) -> int:
        return self.start + (self.cores - 1) * self.stride + self.span if self.cores and self.span else 0

    def first_past(self, index: int) -> int | None:
        """The first of these cores, counted from 0, that moves anything at or beyond `index`."""
        if self.end <= index:
            return None
        return max((index - self.start - self.span) // self.stride + 1, 0) if self.stride else 0

    def position(self, nth: int, index: int) -> tuple[int, int, int]:
        """The core, loop and offset at which the `nth` of these cores reaches `index`."""
        offset = max(index - self.start - nth * self.stride, 0)
        loop = min(offset // self.tile, self.tiles) if self.tile else self.tiles
        return self.first_core + nth, loop, offset - loop * self.tile

    def holes_below(self, index: int) -> int:
        """Elements dropped from inside spans, given that no two spans overlap."""
        if not (self.dropped and self.cores) or index <= self.start:
            return 0

        def within(length: int) -> int:
            tiles, rest = divmod(min(length, self.span, self.tiles * self.tile), self.tile)
            return tiles * self.dropped + max(rest - (self.tile - self.dropped), 0)

        nth = min((index - self.start) // self.stride, self.cores - 1) if self.stride else 0
        return nth * within(self.stride) + within(index - self.start - nth * self.stride)


def _comb(start: int, stride: int, length: int, count: int, low: int, high: int) -> int:
    """How much of [low, high) lies in any of `count` intervals of `length`, `stride` apart."""
    if count <= 0 or length <= 0 or high <= low:
        return 0
    if length >= stride:
        return max(min(high, start + (count - 1) * stride + length) - max(low, start), 0)

    def below(index: int) -> int:
        teeth, rest = divmod(max(index - start, 0), stride)
        return min(teeth * length + min(rest, length), count * length)

    return below(high) - below(low)


class Coverage:
    """The big cores come first, so past the first small core they cover one unbroken stretch at most."""

    def __init__(self, big: Run, small: Run, elements: int) -> None:
        self.big, self.small, self.elements = big, small, elements
        self.end = max(big.end, small.end)
        self.past_end = max(self.end - elements, 0)
        self.overlap = self._twice_below(elements)
        self.gap = self._never_below(elements)

    def _twice_below(self, index: int) -> int:
        big, small = self.big, self.small
        reach = big.end
        reach_twice = reach - big.stride if big.cores > 1 else 0
        return (
            _comb(big.start + big.stride, big.stride, big.span - big.stride, big.cores - 1, 0, index)
            + _comb(small.start, small.stride, small.span, small.cores, reach_twice, min(reach, index))
            + _comb(
                small.start + small.stride,
                small.stride,
                small.span - small.stride,
                small.cores - 1,
                reach,
                index,
            )
        )

    def _never_below(self, index: int) -> int:
        big, small = self.big, self.small
        once = _comb(big.start, big.stride, big.span, big.cores, 0, index)
        once += _comb(small.start, small.stride, small.span, small.cores, big.end, index)
        # Where cores overlap, one may fill another's holes. Those are then left to `misaligned`.
        return index - once + (0 if self.overlap else big.holes_below(index) + small.holes_below(index))

    def first_gap(self) -> int:
        big, small = self.big, self.small
        straddling = max(big.end - small.start, 0) // small.stride * small.stride if small.stride else 0
        edges = {0, small.start + straddling + small.span}
        for run in (big, small):
            edges |= {run.start + run.span, run.end, run.start + run.tile - run.dropped}
        return min(at for at in edges if self._never_below(at + 1) > self._never_below(at))

    def first_overlap(self) -> int:
        starts = (self.big.start + self.big.stride, self.small.start, self.small.start + self.small.stride)
        return min(at for at in starts if self._twice_below(at + 1) > self._twice_below(at))

    def writer(self, index: int) -> tuple[int, int, int] | None:
        """The first core, loop and offset that move `index`."""
        for run in (self.big, self.small):
            nth = run.first_past(index)
            if nth is not None and run.start + nth * run.stride <= index:
                _, loop, offset = at = run.position(nth, index)
                if loop == run.tiles or offset < run.tile - run.dropped:
                    return at
        return None
