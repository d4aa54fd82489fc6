"""Loads whose rows are chosen by indices. The scalar unit reads each index, and one copy fetches that row."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from tiling.kernel.builder import Builder
from tiling.kernel.expr import Scalar, maximum, minimum, select
from tiling.kernel.instructions import BLOCK_BYTES
from tiling.kernel.lanes import Layout
from tiling.kernel.program import Ref
from tiling.lower.tile import TileShape
from tiling.lower.transfers import Access, Digit, layout_for, transfer

OUT_OF_RANGE = "an index is outside the rows of its table"


class Lookup(NamedTuple):
    indices: Access
    rows: Scalar  # of the table
    pitch: Scalar  # in elements, from one of them to the next

    def unevenly(self, table: Access) -> Access:
        """Along the roles of the indices, no copy can take more than one place of the table."""
        roles = self.indices.roles
        digits = {role: table.digits.get(role, ()) for role in sorted(roles | set(table.digits))}
        digits |= {
            role: [Digit(1, None, own.elements)] for role, own in table.strides.items() if role in roles
        }
        strides = {role: own for role, own in table.strides.items() if role not in roles}
        return replace(table, strides=strides, digits=digits, rows_go_on=False)

    def layout(self, tile: TileShape) -> Layout:
        """Of the indices. Several planes' rows of them would not start on blocks, so each then takes one."""
        layout = layout_for(self.indices, tile, loads=True)
        in_block = BLOCK_BYTES // self.indices.base.dtype.itemsize
        return layout._replace(step=in_block) if len(layout.axes) > 1 else layout

    def load(self, k: Builder, table: Access, layout: Layout, tile: TileShape, held: Ref, local: Ref) -> None:
        """`held` is a buffer for the tile's indices. One out of range is reported, and then clamped."""
        k.sync("MTE2", "MTE2")  # after the last load into that buffer
        transfer(k, self.indices, self.layout(tile), tile, held, loads=True)
        pitches = tile.pitches(self.layout(tile), held.dtype.itemsize)

        def offset(places: Mapping[str, Scalar]) -> Scalar:
            place = sum(places[role] * pitch for role, pitch in pitches.items())
            index = k.get_value(f"{local.base.name}Index", held[place])
            k.require((index >= 0 - self.rows) & (index < self.rows), "past_end", OUT_OF_RANGE)
            row = select(index < 0, maximum(index + self.rows, 0), minimum(self.rows - 1, index))
            start: Scalar = k.let(f"{local.base.name}Row", row) * self.pitch
            return start

        transfer(k, table, layout, tile, local, loads=True, shift=offset)
