"""Plan, check and simulate tilings of Ascend NPU operators, with no NPU and no CANN."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tiling import ops
from tiling.checker.checking import Report, check
from tiling.checker.locating import Location, locate
from tiling.checker.sweeping import SweepReport, sweep, sweep_sizes
from tiling.core import moved
from tiling.core.errors import TilingError, Unsupported
from tiling.core.findings import Finding
from tiling.core.shapes import TensorSpec
from tiling.cost import Estimate, estimate
from tiling.planner import plan, plan_many
from tiling.plans import Plan
from tiling.structs.layout import Struct

if TYPE_CHECKING:
    from tiling.auditor import AuditFinding, AuditReport, HostTiling, audit, load_operator
    from tiling.codegen import generate
    from tiling.simulator import InOut, Output, Simulation, Workspace, run, simulate
    from tiling.workloads.cases import Case, CasePlans, plan_cases
    from tiling.workloads.models import ModelPlan, ModelSimulation, plan_model, simulate_model

__all__ = [
    "AuditFinding",
    "AuditReport",
    "Case",
    "CasePlans",
    "Estimate",
    "Finding",
    "HostTiling",
    "InOut",
    "Location",
    "ModelPlan",
    "ModelSimulation",
    "Output",
    "Plan",
    "Report",
    "Simulation",
    "Struct",
    "SweepReport",
    "TensorSpec",
    "TilingError",
    "Unsupported",
    "Workspace",
    "audit",
    "check",
    "estimate",
    "generate",
    "load_operator",
    "locate",
    "ops",
    "plan",
    "plan_cases",
    "plan_many",
    "plan_model",
    "run",
    "simulate",
    "simulate_model",
    "sweep",
    "sweep_sizes",
]

# These need more than the standard library, so they load on first use.
_LAZY = {"generate": "codegen"}
_LAZY |= dict.fromkeys(("InOut", "Output", "Simulation", "Workspace", "run", "simulate"), "simulator")
_LAZY |= dict.fromkeys(("AuditFinding", "AuditReport", "HostTiling", "audit", "load_operator"), "auditor")
_LAZY |= dict.fromkeys(("Case", "CasePlans", "plan_cases"), "workloads.cases")
_LAZY |= dict.fromkeys(("ModelPlan", "ModelSimulation", "plan_model", "simulate_model"), "workloads.models")


if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelled name

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'tiling' has no attribute {name!r}")
        return getattr(import_module(f"tiling.{_LAZY[name]}"), name)


moved.install()
