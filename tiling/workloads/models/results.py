"""What became of each node of a model, and what a run of it gave."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from platform_profiles import Platform
from tiling.core import limits
from tiling.core.errors import TilingError, nearest, show, whole
from tiling.core.findings import Finding, all_ok
from tiling.core.frozen import thaw
from tiling.core.shapes import TensorSpec
from tiling.plans import Plan, Workload

if TYPE_CHECKING:
    from tiling.workloads.models.values import Values

FORMAT_VERSION = 1  # of `ModelPlan.to_dict`

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Kernel:
    """One launch. `inputs` and `outputs` name the model's tensors, in the order of the plan's."""

    nodes: list[str]
    ops: list[str]
    inputs: list[str]
    outputs: list[str]
    plan: Plan

    def to_dict(self) -> dict[str, Any]:
        lists = {name: list(getattr(self, name)) for name in ("nodes", "ops", "inputs", "outputs")}
        return lists | {"plan": self.plan.to_dict()}


@dataclass(frozen=True)
class Skipped:
    """A node that something else has to run. `inputs` include what its subgraphs capture."""

    node: str
    op: str
    reason: str
    inputs: list[str]
    outputs: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class View:
    """A node whose output is the bytes of its first input. A second is a shape or axes given at run time."""

    node: str
    op: str
    inputs: list[str]
    outputs: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Folded:
    """A node whose outputs do not depend on what the model is fed."""

    node: str
    op: str
    outputs: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


Step = Kernel | Skipped | View


@dataclass(frozen=True, eq=False, repr=False)
class ModelPlan(Workload):
    """Every node is in exactly one of `kernels`, `skipped`, `views` and `folded`.

    `steps` holds the first three together, in the order in which they run.
    """

    platform: Platform
    dims: dict[str, int]
    inputs: list[str]
    outputs: list[str]
    steps: list[Step]
    kernels: list[Kernel]
    skipped: list[Skipped]
    views: list[View]
    folded: list[Folded]
    _values: "Values"
    strategy: str = "exact"
    cores: int | None = None

    @property
    def ok(self) -> bool:
        return all(kernel.plan.ok for kernel in self.kernels)

    @property
    def totals(self) -> dict[str, int]:
        # A node that is planned as several counts once, by the last of these lists that has a part of it.
        fates = dict.fromkeys((each.node for each in self.folded), "folded")
        fates |= dict.fromkeys((each.node for each in self.views), "views")
        fates |= dict.fromkeys((node for kernel in self.kernels for node in kernel.nodes), "planned")
        counts = Counter((fates | dict.fromkeys((each.node for each in self.skipped), "skipped")).values())
        plans = [kernel.plan for kernel in self.kernels]
        return {
            "nodes": counts.total(),
            **{fate: counts[fate] for fate in ("planned", "views", "folded", "skipped")},
            "kernels": len(plans),
            "distinct_plans": len(set(plans)),
            "workspace_size": max((plan.workspace_size for plan in plans), default=0),
        }

    @property
    def tensors(self) -> dict[str, TensorSpec]:
        """Every tensor whose shape is known and whose dtype is supported, by name."""
        return self._values.specs()

    def tensor(self, name: str) -> TensorSpec:
        """The shape and dtype of one tensor. If it has none, the error says why."""
        if not isinstance(name, str) or name not in self._values.types:
            hint = nearest(str(name), self._values.types)
            raise TilingError("name", f"the model has no tensor {show(name)}; {hint}")
        return self._values.lookup(name)

    def constant(self, name: str, max_bytes: int = limits.SIMULATION_BYTES) -> Any:
        """The array of an initializer or of a folded node's output, read or computed now."""
        if not isinstance(name, str) or not self._values.is_constant(name):
            raise TilingError("name", f"{show(name)} is no initializer, and no output of a folded node")
        return self._values.array(name, {}, whole(max_bytes, "max_bytes", 0)).copy()

    @property
    def launches(self) -> list[tuple[str, Plan]]:
        return [(kernel.nodes[-1], kernel.plan) for kernel in self.kernels]

    @property
    def left_out(self) -> int:
        return self.totals["skipped"]

    def manifest(self, rows: Sequence[Mapping[str, object]]) -> dict[str, object]:
        def named(names: list[str], specs: list[TensorSpec]) -> list[dict[str, object]]:
            return [{"name": name} | spec.to_dict() for name, spec in zip(names, specs, strict=True)]

        kernels = [
            {**row, "nodes": k.nodes}
            | {"inputs": named(k.inputs, k.plan.inputs), "outputs": named(k.outputs, k.plan.outputs)}
            for row, k in zip(rows, self.kernels, strict=True)
        ]
        places = iter(range(len(kernels)))
        steps = [
            {"kind": "kernel", "index": next(places)}
            if isinstance(step, Kernel)
            else {"kind": "view" if isinstance(step, View) else "skipped"} | step.to_dict()
            for step in self.steps
        ]
        graph = {"dims": self.dims, "inputs": self.inputs, "outputs": self.outputs}
        return {"kernels": kernels, **graph, "steps": steps, "tensors": self._tensors_in_memory()}

    def _tensors_in_memory(self) -> dict[str, dict[str, object]]:
        """Those that exist at run time, and where each comes from."""
        values = self._values
        stored = {tensor.name for tensor in values.source.proto.graph.initializer}
        names = [*self.inputs, *(name for step in self.steps for name in (*step.inputs, *step.outputs))]
        sources = dict.fromkeys(self.inputs, "input")
        tensors: dict[str, dict[str, object]] = {}
        for name in dict.fromkeys(names + self.outputs):
            if values.is_constant(name):
                sources[name] = "initializer" if name in stored else "folded"
            shape, source = thaw(values.shape(name)), sources.get(name, "step")
            tensors[name] = {"shape": shape, "dtype": values.dtype_name(name), "source": source}
        return tensors

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "platform": self.platform.summary(),
            "dims": dict(self.dims),
            "strategy": self.strategy,
            "cores": self.cores,
            "inputs": list(self.inputs),
            "outputs": list(self.outputs),
            "totals": self.totals,
            "kernels": [kernel.to_dict() for kernel in self.kernels],
            "skipped": [skipped.to_dict() for skipped in self.skipped],
            "views": [view.to_dict() for view in self.views],
            "folded": [folded.to_dict() for folded in self.folded],
            "tensors": self._tensors_in_memory(),
            "ok": self.ok,
        }

    def __repr__(self) -> str:
        return (
            f"<ModelPlan on {self.platform.name}: kernels {len(self.kernels)}, skipped {len(self.skipped)}>"
        )


@dataclass(frozen=True, eq=False)
class ModelSimulation:
    """`ran` maps each node to "simulator", "reference", "view" or "folded". `stats` sums the kernels'."""

    outputs: list[Any] = field(repr=False)
    ran: dict[str, str] = field(repr=False)
    findings: list[Finding]
    stats: dict[str, int]

    @property
    def ok(self) -> bool:
        return all_ok(self.findings)

    def to_dict(self) -> dict[str, Any]:
        return {
            "ran": dict(self.ran),
            "stats": dict(self.stats),
            "findings": [finding.to_dict() for finding in self.findings],
            "ok": self.ok,
        }
