"""Looks for the smallest size that shows each kind of fault, within a fixed number of tries."""

from collections.abc import Callable, Iterable

from platform_profiles import Platform
from tiling.checker.sizes import boundary_sizes, scattered_sizes, tile_sizes, units

Kind = tuple[str, str]  # code and severity
# What one size shows: its kinds of fault, and the tiles that the function chose.
Probe = Callable[[int], tuple[set[Kind], set[int]]]

# Counts, not seconds, so that the result is the same on every machine.
TRIES = 6000
SMALL_SIZES = 256
SCATTERED_SIZES = 400
TILES = 6
WINDOW = 128


class Search:
    """A fault is rarely monotone in the size, but it recurs with a period: a unit, or a unit on each core."""

    def __init__(self, probe: Probe, itemsize: int, platform: Platform, allowed: range) -> None:
        self.probe, self.itemsize, self.platform, self.allowed = probe, itemsize, platform, allowed
        self.seen: dict[int, set[Kind]] = {}
        self.smallest: dict[Kind, int] = {}
        self.tiles: dict[int, None] = {}  # in the order met

    def run(self) -> dict[Kind, int]:
        self._try_all(boundary_sizes(self.itemsize, self.platform) | {self.allowed[0], self.allowed[-1]})
        self._try_all(self.allowed[:SMALL_SIZES])
        self._try_all(scattered_sizes(self.itemsize, self.platform, SCATTERED_SIZES))
        explored: set[int] = set()
        while len(explored) < TILES and (tiles := [tile for tile in self.tiles if tile not in explored]):
            # Small tensors may get a tile of their own size, so begin with the largest.
            explored.add(max(tiles))
            self._try_all(tile_sizes(max(tiles), self.itemsize, self.platform))

        grains = {*units(self.itemsize), *explored}
        periods = sorted(
            {grain * count for grain in grains for count in (1, self.platform.cores)}, reverse=True
        )
        settled: dict[Kind, int] = {}
        while unsettled := sorted(kind for kind, size in self.smallest.items() if settled.get(kind) != size):
            settled = dict(self.smallest)
            for kind in unsettled:
                for period in periods:
                    self._descend(kind, period)
            for kind in unsettled:
                if self.smallest[kind] == settled[kind]:
                    self._look_below(kind)
        return self.smallest

    def _shows(self, size: int) -> set[Kind]:
        if size not in self.seen:
            if size not in self.allowed or len(self.seen) >= TRIES:
                return set()
            self.seen[size], tiles = self.probe(size)
            self.tiles |= dict.fromkeys(tile for tile in sorted(tiles) if tile > 0)
            for kind in self.seen[size]:
                self.smallest[kind] = min(size, self.smallest.get(kind, size))
        return self.seen[size]

    def _try_all(self, sizes: Iterable[int]) -> None:
        for size in sorted(sizes):
            self._shows(size)

    def _descend(self, kind: Kind, period: int) -> None:
        """Bisects among the sizes that lie whole periods below the smallest so far."""
        start = self.smallest[kind]
        if kind not in self._shows(start - period):
            return
        failing, sound = 1, (start - self.allowed[0]) // period + 1
        while sound - failing > 1:
            middle = (failing + sound) // 2
            if kind in self._shows(start - middle * period):
                failing = middle
            else:
                sound = middle

    def _look_below(self, kind: Kind) -> None:
        """For a fault with another period: the sizes just below, the blocks just below, and the fractions."""
        size, block = self.smallest[kind], max(self.platform.block_bytes // self.itemsize, 1)
        self._try_all(size - step for step in range(1, WINDOW // 2))
        self._try_all(size - step * block for step in range(1, WINDOW))
        self._try_all(size // divisor + step for divisor in range(2, 8) for step in (-1, 0, 1))
