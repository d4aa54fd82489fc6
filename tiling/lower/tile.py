"""The shape of a tile in UB, and the room that a value of each layout takes."""

import math
from collections.abc import Container
from dataclasses import dataclass

from tiling.core.integers import Number, round_up
from tiling.kernel.expr import Scalar, field, var
from tiling.kernel.instructions import BLOCK_BYTES, REPEAT_BYTES
from tiling.kernel.lanes import Layout
from tiling.schedule.loops import COLUMN, PLANE, ROW
from tiling.schedule.tiles import TILE_FIELDS, Limits

BRCB_LANES = 8
PITCH = var("pitch")


@dataclass
class TileShape:
    """A plane's rows lie `pitch` apart, which is their length in whole blocks. Planes follow without a gap.

    A value with no columns has one lane for each row.
    """

    axes: frozenset[str]
    limits: Limits
    flat: bool = False
    # The axes and widths of the values that are compared. Compare reads whole repeats, so they fill those.
    compared: Container[tuple[frozenset[str], int]] = ()

    def count(self, role: str) -> Scalar:
        """In the tile at hand."""
        return 1 if role not in self.axes else var("count" if self.flat else f"{role}s")

    @property
    def pitch(self) -> Scalar:
        return self.count(COLUMN) if self.flat else PITCH

    @property
    def height(self) -> Number:
        """The pitch of a transposed value."""
        return round_up(self.count(ROW), self.limits.row_unit)

    def pitches(self, layout: Layout, itemsize: int) -> dict[str, Scalar]:
        """The elements from one place to the next along each of a layout's axes, the outermost first."""
        order = (PLANE, COLUMN, ROW) if layout.form == "transposed" else (PLANE, ROW, COLUMN)
        extent = {ROW: self.height if layout.form == "transposed" else self.count(ROW), COLUMN: self.pitch}
        pitch: Scalar = {"blocks": BLOCK_BYTES, "repeats": REPEAT_BYTES}.get(
            layout.form, itemsize
        ) // itemsize
        pitch, found = pitch * layout.step, {}
        for role in reversed(order):
            if role in layout.axes:
                found[role], pitch = pitch, pitch * extent.get(role, 1)
        return dict(reversed(found.items()))

    def lanes(self, layout: Layout) -> Scalar:
        """The elements of a value, with the padding of its rows."""
        extent = {PLANE: self.count(PLANE), ROW: self.count(ROW), COLUMN: self.pitch}
        if layout.form == "transposed":
            extent[ROW] = self.height
        if layout.axes == {COLUMN}:
            extent[COLUMN] = self.pitch if self.limits.in_order else self.count(COLUMN)
        return math.prod(extent[role] for role in extent if role in layout.axes)

    def size(self, layout: Layout, width: int) -> Number:
        """The bytes of a buffer for any tile's value, of `width` bits an element."""
        compared = (layout.axes, width) in self.compared
        if not layout.axes:
            return REPEAT_BYTES if compared or layout.form != "plain" else BLOCK_BYTES
        if self.flat:
            return field("tileDataNum") // 8 if width == 1 else field("tileDataNum") * (width // 8)
        units = self.limits.units
        most = (
            round_up(field(name), units[name]) for role, name in TILE_FIELDS.items() if role in layout.axes
        )
        lanes: Scalar = math.prod(most)
        if layout.form == "blocks":
            return round_up(lanes, BRCB_LANES) * BLOCK_BYTES
        if layout.form == "repeats":
            return lanes * REPEAT_BYTES
        if width == 1:
            return round_up(lanes, REPEAT_BYTES) // 8
        size = lanes * (layout.step * width // 8)
        return round_up(size, REPEAT_BYTES) if compared else size
