"""The extents of a tile, for each method. This is integer arithmetic with no branch on a size."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from tiling.core import limits
from tiling.core.integers import Math, Number, ceil_div, round_up
from tiling.graph.sizes import Size, product
from tiling.kernel.hardware import MAX_ROWS
from tiling.schedule.fit import Fit
from tiling.schedule.grid import evened
from tiling.schedule.loops import COLUMN, LAYER, PLANE, ROW, Loops, Method

TILE_FIELDS = {PLANE: "tilePlaneNum", ROW: "tileRowNum", COLUMN: "tileColumnNum"}
# The side of a square tile: rows this long are good bursts in both directions.
TRANSPOSED_ROWS = 128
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
    most_columns: int = limits.COPY_BYTES // 16
    most_lanes: int = limits.COPY_BYTES // 16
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
        return m.select(reduce(m.maximum, pitches) > self.reach, 1, usual) if pitches else usual


class Tile(NamedTuple):
    planes: Number
    rows: Number
    columns: Number
    parts: Number  # the cores that share the reduced axes
    fits: Number


def largest(m: Math, sizes: Iterable[Size]) -> Number:
    return reduce(m.maximum, dict.fromkeys(sizes))


def cut(
    m: Math,
    loops: Loops,
    method: Method,
    limits: Limits,
    fit: Fit,
    ub: Number,
    cores: Number,
    target: int | None,
) -> Tile:
    """The largest tile that fits, then shrunk so that the cores are evenly loaded.

    With a `target`, the tile is as near to that many lanes as it can be.
    """
    size = {
        role: m.named(f"{role}s", m.maximum(largest(m, (loops.size(s.sizes, role) for s in loops.sweeps)), 1))
        for role in (PLANE, ROW, COLUMN, LAYER)
    }
    lanes = min(target or limits.most_lanes, limits.most_lanes)
    row_unit, column_unit = limits.row_unit, limits.column_unit
    row_limit, column_limit = limits.most(m, ROW), limits.most(m, COLUMN)

    def room(role: str, planes: Number = 1, rows: Number = 1, columns: Number = 1) -> Number:
        return fit.largest(
            m, ub, TILE_FIELDS[role], dict(zip(TILE_FIELDS.values(), (planes, rows, columns), strict=True))
        )

    def most_rows(columns: Number) -> Number:
        if ROW not in loops.roles:
            return 1
        wanted = m.minimum(lanes // round_up(columns, column_unit), limits.most_rows) // row_unit * row_unit
        return m.minimum(m.maximum(m.minimum(room(ROW, columns=columns), wanted), row_unit), row_limit)

    def even(role: str, most: Number, others: Number, shared: Number) -> Number:
        unit = {PLANE: 1, ROW: row_unit, COLUMN: column_unit}[role]
        return m.minimum(most, size[role]) if target else evened(m, size[role], most, unit, others, shared)

    # The columns get what is left beside the rows that a tile should have in any case.
    whole_rows = method == Method.ROW_IN_UB and loops.reduced == ROW
    rows: Number = 1
    if whole_rows:
        rows = m.minimum(size[ROW], MAX_ROWS + 1)
    elif row_unit > 1 or limits.shares_rows or loops.reduced == ROW:
        wished = TRANSPOSED_ROWS if row_unit > 1 else SHARING_ROWS
        rows = m.minimum(m.minimum(size[ROW], wished), most_rows(1))
    fitting = room(COLUMN, rows=rows)
    wanted = m.minimum(lanes // round_up(rows, row_unit), limits.most_columns) // column_unit * column_unit
    if method == Method.ACROSS_CORES and loops.reduced == ROW:
        wanted = m.minimum(wanted, SHARED_COLUMNS)
    most_columns = m.minimum(m.maximum(m.minimum(fitting, wanted), column_unit), column_limit)
    columns = even(COLUMN, m.named("mostColumns", most_columns), 1, 1)
    whole_columns = columns >= size[COLUMN]
    most = m.named("mostRows", most_rows(columns))
    if limits.in_order:
        most = m.select(whole_columns, most, 1)
    fits = fitting > 0
    if method == Method.ROW_IN_UB:
        fits &= most >= size[ROW] if whole_rows else whole_columns

    # The kept axes are shared out, from the outermost on.
    shared = 1 if method == Method.ACROSS_CORES else cores
    planes, rows = 1, m.minimum(most, size[ROW])
    if limits.batches:
        each = round_up(rows, row_unit) * round_up(columns, column_unit)
        most_planes = m.minimum(
            m.minimum(room(PLANE, 1, rows, columns), lanes // each),
            m.minimum(row_limit, limits.most(m, PLANE)) // rows,
        )
        planes = even(
            PLANE, m.select(whole_columns & (rows >= size[ROW]), m.maximum(most_planes, 1), 1), 1, shared
        )
    tiles = ceil_div(size[PLANE], planes)
    if ROW in loops.kept:
        across = 1 if loops.reduced else ceil_div(size[COLUMN], columns)
        rows = m.select(planes > 1, rows, even(ROW, most, tiles * across, shared))
        tiles = tiles * ceil_div(size[ROW], rows)
    if COLUMN in loops.kept:
        narrowed = even(COLUMN, most_columns, tiles, shared)
        columns = m.select((planes > 1) | (rows > 1), columns, narrowed) if limits.in_order else narrowed
        tiles = tiles * ceil_div(size[COLUMN], columns)

    parts = 1
    if method == Method.ACROSS_CORES:
        parts = m.maximum(cores // tiles, 1)
        fits &= parts > 1
        if loops.reduced == COLUMN:
            columns = even(COLUMN, columns if target else round_up(columns, column_unit), size[LAYER], parts)
            columns = m.minimum(columns, column_limit)
    if loops.reduced == ROW and not whole_rows:
        rows = even(ROW, most_rows(columns), size[LAYER], parts)
    return Tile(planes, rows, columns, parts, fits)


def elements(m: Math, loops: Loops) -> Number:
    """Over all nests, of the longest sweep of each."""
    return sum(largest(m, (product(sweep.sizes) for sweep in nest.sweeps)) for nest in loops.nests)
