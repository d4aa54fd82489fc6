"""Plan and check tilings of Ascend NPU operators, with no NPU and no CANN."""

from tiling import ops
from tiling.checking import Report, check
from tiling.core.errors import TilingError
from tiling.core.findings import Finding
from tiling.core.layout import Struct
from tiling.core.shapes import TensorSpec
from tiling.planner import plan
from tiling.plans import Plan

__all__ = ["Finding", "Plan", "Report", "Struct", "TensorSpec", "TilingError", "check", "ops", "plan"]
