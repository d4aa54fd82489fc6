"""What the variants of this family share: their keys, their tile, and the choice among cuts."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from tiling.core.dtypes import FLOATS, INT32, DType
from tiling.core.integers import ceil_div
from tiling.core.shapes import TensorSpec
from tiling.ops import shares
from tiling.ops.elementwise.boxes import BURST_COST, COPY_COST
from tiling.ops.flat import choose_tile, largest_tile
from tiling.ops.reduction.boxes import UNIT, Cut, fold_fields
from tiling.ops.reduction.kernel import BOXES, Layout
from tiling.ops.refusals import check_chip
from tiling.ops.sizing import CORE_BYTES, SHORT_BURST_BYTES, SHORT_COPY_BYTES, cores_for, most_gathered
from tiling.plans import Plan, Settings, Variant

SYNC_COST = 4096  # of a SyncAll, in bytes that could have moved instead


def layout_of(cut: Cut) -> Layout:
    return Layout(cut.level + 1, len(cut.inside), cut.strided, cut.passes != 1, cut.parts > 1)


class Work(NamedTuple):
    """What all cores together move, and a price in bytes for their vector work."""

    copies: float
    bursts: float
    bytes: float
    vector: float

    def cost(self, cut: Cut, cores: int, least_bytes: int) -> float:
        """The load of the busiest core, marked up for idle cores, spare traffic, and short copies."""
        total = self.bytes + self.copies * COPY_COST + self.bursts * BURST_COST + self.vector
        busiest = ceil_div(cut.boxes, cores) * ceil_div(cut.passes, cut.parts) / (cut.groups * cut.passes)
        misses = (
            6 * cut.boxes < 5 * cores,
            self.bytes > 1.24 * least_bytes,
            self.bytes < SHORT_COPY_BYTES * self.copies,
            self.bytes < SHORT_BURST_BYTES * self.bursts,
        )
        return float(total * busiest + SYNC_COST * (cut.parts > 1)) * 2.0 ** sum(misses)


class Folding(Variant):
    unit = "box"

    def __init__(self, settings: Settings, dtype: DType, layout: Layout) -> None:
        self.settings, self.dtype, self.layout = settings, dtype, layout
        self.buffering = settings.buffering or 2
        flags = f"{layout.strided:d}{layout.streamed:d}{layout.parted:d}"
        self.key = int(f"{layout.outer}{layout.inner:02}{flags}{(*FLOATS, INT32).index(dtype) + 1}")

    @cached_property
    def room(self) -> tuple[int, int]:
        """The tile, and the bytes of UB that each of its elements takes. Refuses a chip that falls short."""
        settings, platform = self.settings, self.settings.platform
        check_chip(self.program, platform, f"{settings.op} of {self.dtype}")
        largest, unit_bytes = largest_tile(self.program, platform, UNIT, most_gathered())
        return choose_tile(settings, largest, largest, UNIT, unit_bytes), unit_bytes // UNIT

    def cores_for(self, x: TensorSpec, y: TensorSpec) -> int:
        share = min(CORE_BYTES, self.room[0] * self.dtype.itemsize)
        return cores_for(self.settings, max(x.nbytes, y.nbytes), share)

    def planned(self, x: TensorSpec, y: TensorSpec, cut: Cut, cores: int, own: Mapping[str, Any]) -> Plan:
        dealt = shares.deal(cut.boxes, cores)
        values = {**BOXES.fields(dealt), **cut.fields(), **fold_fields("merge", cut.parts), **own}
        return Plan(self.settings, (x,), (y,), self, dealt, shares.fields_of(self.program.struct, values))

    def workspace_size(self, plan: Plan) -> int:
        return int(4 * plan.values["partNum"] * plan.values["resultNum"]) if self.layout.parted else 0
