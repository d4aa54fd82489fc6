"""The extents of a tile, for each method. This is integer arithmetic with no branch on a size."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from tiling.core import limits
from tiling.core.integers import Constant, Math, Number, ceil_div, round_up
from tiling.graph.sizes import Size, product
from tiling.kernel.hardware import MAX_ROWS
from tiling.schedule.fit import Fit
from tiling.schedule.grid import evened
from tiling.schedule.loops import COLUMN, LAYER, PLANE, ROW, Loops, Method

TILE_FIELDS = {PLANE: "tilePlaneNum", ROW: "tileRowNum", COLUMN: "tileColumnNum"}
MAX_LANES = Constant(limits.COPY_BYTES // 16, "MAX_TILE_ELEMENTS")  # so that one copy can take a tile
# The side of a square tile: rows this long are good bursts in both directions.
SQUARE_ROWS = 128
# Where every pass loads or updates one line for all its rows, this many make that a small part of it.
SHARING_ROWS = 16
# Cores that share a reduction along the rows each merge all parts' results, so those are kept narrow.
SHARED_COLUMNS = 256


@dataclass
class Limits:
    """What a kernel's instructions ask of its tiles, beside room in UB."""

    reach: int  # the longest gap, in bytes, between the pieces of one copy
    row_unit: int = 1
    column_unit: int = 1
    most_rows: int = MAX_ROWS
    most_columns: int = MAX_LANES
    most_lanes: int = MAX_LANES
    batches: bool = False  # whether a tile may have several planes
    shares_rows: bool = False  # whether every pass loads a line that all its rows share
    in_order: bool = False  # whether each tile must be one stretch of the output
    # For each axis of the tile, the bytes from place to place in the tensors whose copies take it in pieces.
    pitches: dict[str, set[Size]] = field(default_factory=lambda: {role: set() for role in TILE_FIELDS})

    @property
    def units(self) -> dict[str, int]:
        return dict(zip(TILE_FIELDS.values(), (1, self.row_unit, self.column_unit), strict=True))

    def most(self, m: Math, role: str) -> Number:
        usual = self.most_columns if role == COLUMN else self.most_rows
        pitches = sorted(self.pitches[role], key=repr)
        return (
            m.select(reduce(m.maximum, pitches) > Constant(self.reach, "MAX_COPY_GAP_BYTES"), 1, usual)
            if pitches
            else usual
        )


class Tile(NamedTuple):
    planes: Number
    rows: Number
    columns: Number
    parts: Number  # the cores that share the reduced axes
    fits: Number


def largest(m: Math, sizes: Iterable[Size]) -> Number:
    return reduce(m.maximum, dict.fromkeys(sizes))


class Cutter:
    """Finds the largest tile that fits, and then shrinks it so that the cores are evenly loaded.

    With a `target`, the tile is as near to that many lanes as it can be.
    """

    def __init__(
        self, m: Math, loops: Loops, method: Method, limits: Limits, fit: Fit, ub: Number, target: int | None
    ) -> None:
        self.m, self.loops, self.method, self.limits, self.fit, self.ub = m, loops, method, limits, fit, ub
        self.target, self.lanes = target, min(target or limits.most_lanes, limits.most_lanes)
        self.size = {
            role: m.named(f"{role}s", m.maximum(largest(m, self._sizes(role)), 1))
            for role in (PLANE, ROW, COLUMN, LAYER)
        }

    def cut(self, cores: Number) -> Tile:
        m, loops, size = self.m, self.loops, self.size
        most_columns, fits = self._most_columns()
        columns = self._even(COLUMN, most_columns, 1, 1)
        whole_columns = columns >= size[COLUMN]
        most_rows = m.named("mostRows", self._most_rows(columns))
        if self.limits.in_order:
            most_rows = m.select(whole_columns, most_rows, 1)
        if self.method == Method.ROW_IN_UB:
            assert loops.reduced
            fits &= most_rows >= size[ROW] if loops.reduced == ROW else whole_columns
            fits &= reduce(m.minimum, dict.fromkeys(self._sizes(loops.reduced))) > 0

        # The kept axes are shared out, from the outermost on.
        sharing = 1 if self.method == Method.ACROSS_CORES else cores
        planes, rows = 1, m.minimum(most_rows, size[ROW])
        if self.limits.batches:
            whole = whole_columns & (rows >= size[ROW])
            planes = self._even(PLANE, m.select(whole, self._most_planes(rows, columns), 1), 1, sharing)
        tiles = ceil_div(size[PLANE], planes)
        if ROW in loops.kept:
            across = 1 if loops.reduced else ceil_div(size[COLUMN], columns)
            rows = m.select(planes > 1, rows, self._even(ROW, most_rows, tiles * across, sharing))
            tiles = tiles * ceil_div(size[ROW], rows)
        if COLUMN in loops.kept:
            narrowed = self._even(COLUMN, most_columns, tiles, sharing)
            one_stretch = (planes > 1) | (rows > 1) if self.limits.in_order else False
            columns = m.select(one_stretch, columns, narrowed)
            tiles = tiles * ceil_div(size[COLUMN], columns)
        return self._along_reduced(Tile(planes, rows, columns, 1, fits), m.maximum(cores // tiles, 1))

    def _along_reduced(self, tile: Tile, spare_cores: Number) -> Tile:
        """Evens the tiles of a reduction that streams. Across cores, each spare core takes a part."""
        layers = self.size[LAYER]
        if self.method == Method.ACROSS_CORES:
            tile = tile._replace(parts=spare_cores, fits=tile.fits & (spare_cores > 1))
            if self.loops.reduced == COLUMN:
                most = tile.columns if self.target else round_up(tile.columns, self.limits.column_unit)
                columns = self._even(COLUMN, most, layers, tile.parts)
                tile = tile._replace(columns=self.m.minimum(columns, self.limits.most(self.m, COLUMN)))
        if self.loops.reduced == ROW and self.method != Method.ROW_IN_UB:
            tile = tile._replace(rows=self._even(ROW, self._most_rows(tile.columns), layers, tile.parts))
        return tile

    def _sizes(self, role: str) -> list[Size]:
        return [self.loops.size(sweep.sizes, role) for sweep in self.loops.sweeps]

    def _room(self, role: str, planes: Number = 1, rows: Number = 1, columns: Number = 1) -> Number:
        extents = dict(zip(TILE_FIELDS.values(), (planes, rows, columns), strict=True))
        return self.fit.largest(self.m, self.ub, TILE_FIELDS[role], extents)

    def _most_columns(self) -> tuple[Number, Number]:
        """What is left beside the rows that a tile should have in any case; and whether anything is."""
        m, limits, along_rows = self.m, self.limits, self.loops.reduced == ROW
        rows: Number = 1
        if along_rows and self.method == Method.ROW_IN_UB:
            rows = m.minimum(self.size[ROW], MAX_ROWS + 1)
        elif along_rows or limits.row_unit > 1 or limits.shares_rows:
            wished = SQUARE_ROWS if limits.row_unit > 1 else SHARING_ROWS
            rows = m.minimum(m.minimum(self.size[ROW], wished), self._most_rows(1))
        fitting, unit = m.named("fittingColumns", self._room(COLUMN, rows=rows)), limits.column_unit
        wanted = m.minimum(self.lanes // round_up(rows, limits.row_unit), limits.most_columns) // unit * unit
        if along_rows and self.method == Method.ACROSS_CORES:
            wanted = m.minimum(wanted, SHARED_COLUMNS)
        most = m.minimum(m.maximum(m.minimum(fitting, wanted), unit), limits.most(m, COLUMN))
        return m.named("mostColumns", most), fitting > 0

    def _most_rows(self, columns: Number) -> Number:
        if ROW not in self.loops.roles:
            return 1
        m, limits, unit = self.m, self.limits, self.limits.row_unit
        wanted = (
            m.minimum(self.lanes // round_up(columns, limits.column_unit), limits.most_rows) // unit * unit
        )
        return m.minimum(
            m.maximum(m.minimum(self._room(ROW, columns=columns), wanted), unit), limits.most(m, ROW)
        )

    def _most_planes(self, rows: Number, columns: Number) -> Number:
        m, limits = self.m, self.limits
        lanes = round_up(rows, limits.row_unit) * round_up(columns, limits.column_unit)
        fitting = m.minimum(self._room(PLANE, 1, rows, columns), self.lanes // lanes)
        copied = m.minimum(limits.most(m, ROW), limits.most(m, PLANE)) // rows
        return m.maximum(m.minimum(fitting, copied), 1)

    def _even(self, role: str, most: Number, others: Number, cores: Number) -> Number:
        if self.target:
            return self.m.minimum(most, self.size[role])
        unit = self.limits.units[TILE_FIELDS[role]]
        return self.m.named(
            f"even{role.title()}s", evened(self.m, self.size[role], most, unit, others, cores)
        )


def elements(m: Math, loops: Loops) -> Number:
    """Over all nests, of the longest sweep of each."""
    return sum(largest(m, (product(sweep.sizes) for sweep in nest.sweeps)) for nest in loops.nests)
