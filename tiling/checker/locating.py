"""`locate`: the core, loop and offset that write an element of the output."""

from dataclasses import asdict, dataclass
from typing import Any

from tiling.checker.checking import Report
from tiling.core.errors import TilingError, show, whole
from tiling.core.shapes import TensorSpec
from tiling.plans import Plan


@dataclass(frozen=True)
class Location:
    """`offset` counts from the start of the pass. All but `index` are None if no core writes the element."""

    index: int
    core: int | None = None
    loop: int | None = None
    offset: int | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        if self.core is None:
            return f"element {self.index:,} is never written"
        place = f"core {self.core:,}, loop {self.loop:,}, offset {self.offset:,}"
        return f"element {self.index:,} is written at {place}"


def output_of(plan: Plan | Report) -> TensorSpec:
    if not isinstance(plan, Plan | Report):
        raise TilingError("plan", f"must be a result of `plan` or of `check`, not {show(plan)}")
    return plan.outputs[0] if isinstance(plan, Plan) else plan.output


def locate(plan: Plan | Report, index: int) -> Location:
    """Who writes a flat index of the output, for a plan or a checked tiling. Of several cores, the first."""
    elements = output_of(plan).elements
    if not elements:
        raise TilingError("index", "the output is empty, so it has no element to locate")
    index = whole(index, "index", 0, elements - 1)
    found = plan.variant.locate(plan, index) if isinstance(plan, Plan) else plan.writer(index)
    return Location(index, *found or ())
