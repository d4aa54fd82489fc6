"""Plan and check tilings of Ascend NPU operators, with no NPU and no CANN."""

from tiling import ops
from tiling.checking import Report, check
from tiling.core.errors import TilingError
from tiling.core.findings import Finding
from tiling.core.layout import Struct
from tiling.core.shapes import TensorSpec
from tiling.locator import Location, locate
from tiling.planner import plan
from tiling.plans import Plan
from tiling.sweeper import SweepReport, sweep, sweep_sizes

__all__ = [
    "Finding",
    "Location",
    "Plan",
    "Report",
    "Struct",
    "SweepReport",
    "TensorSpec",
    "TilingError",
    "check",
    "locate",
    "ops",
    "plan",
    "sweep",
    "sweep_sizes",
]
