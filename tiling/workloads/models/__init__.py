"""`plan_model` and `simulate_model`. They load onnx, an optional dependency, when they are called."""

import os
from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import platform_profiles
from platform_profiles import DEFAULT, PlatformLike
from tiling.core import limits
from tiling.core.errors import TilingError, choice, known_keywords, mapping, show, whole
from tiling.workloads.models.results import ModelPlan, ModelSimulation, Progress

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["ModelPlan", "ModelSimulation", "plan_model", "simulate_model"]


@known_keywords
def plan_model(
    model: "str | os.PathLike[str] | ModelProto",
    platform: PlatformLike | None = DEFAULT,
    dims: Mapping[str, int] | None = None,
    fuse: bool = True,
    *,
    strategy: str | None = "exact",
    cores: int | None = None,
    progress: Progress | None = None,
) -> ModelPlan:
    """Plan every node of an ONNX model that has an operator here, and list the others with a reason.

    `dims` binds symbolic dimensions. `strategy` and `cores` are those of `plan`, for every kernel.
    `progress` is called with the nodes done and their total.
    """
    if find_spec("onnx") is None:
        raise TilingError("model", "reading it needs the onnx package: pip install 'ascend-tiling[onnx]'")
    from tiling.workloads.models import loading, planning

    if not isinstance(fuse, bool):
        raise TilingError("fuse", f"must be True or False, not {show(fuse)}")
    strategy = choice("exact" if strategy is None else strategy, "strategy", ("exact", "tuned"))
    cores = None if cores is None else whole(cores, "cores", 1)
    chip = platform_profiles.get(DEFAULT if platform is None else platform)
    sizes = {
        name: whole(size, f"dims.{name}", 0, limits.ELEMENTS)
        for name, size in mapping({} if dims is None else dims, "dims").items()
    }
    report = progress or (lambda done, total: None)
    return planning.plan(loading.load(model), chip, sizes, fuse, strategy, cores, report)


@known_keywords
def simulate_model(
    model_plan: ModelPlan,
    feeds: Mapping[str, Any],
    *,
    compare: bool = True,
    max_bytes: int = limits.SIMULATION_BYTES,
) -> ModelSimulation:
    """Run the planned kernels in the simulator, and the skipped nodes in ONNX's reference evaluator.

    `feeds` has an array for each input, by name. `compare` and `max_bytes` go to `simulate`, for each kernel.
    """
    if not isinstance(model_plan, ModelPlan):
        raise TilingError("model_plan", f"must be the result of tiling.plan_model(), not {show(model_plan)}")
    from tiling.workloads.models import running

    return running.run(model_plan, feeds, compare, whole(max_bytes, "max_bytes", 0))
