"""A request, the variant of an operator that serves it, and the plan: the numbers for that variant."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from platform_profiles import Platform
from tiling.core.findings import Finding, all_ok
from tiling.core.frozen import FrozenDict, thaw
from tiling.core.integers import Math, Number
from tiling.core.shapes import TensorSpec
from tiling.cube.drawing import Drawing
from tiling.flat.chart import chart, end_to_end, plain_chart
from tiling.flat.coverage import Coverage
from tiling.flat.partition import Partition
from tiling.flat.rules import launch_findings
from tiling.kernel.expr import Scalar, evaluate
from tiling.kernel.findings import Inspector
from tiling.kernel.hardware import Allocator, allocator
from tiling.kernel.program import Program
from tiling.structs.layout import Struct

# Of `Plan.to_dict` and of a pickled plan. Raise it only together with a reader for the older forms.
FORMAT_VERSION = 1


class Settings(NamedTuple):
    """All of a request but its tensors. Variants are cached by this, so that a new shape is arithmetic."""

    op: str
    attrs: FrozenDict
    platform: Platform
    strategy: str = "exact"
    cores: int | None = None
    tile: int | None = None
    buffering: int | None = None

    @property
    def core_limit(self) -> int:
        return min(self.cores or self.platform.cores, self.platform.cores)


class Spelling(NamedTuple):
    """The user's own struct, their names for known fields, and the values of its other fields."""

    struct: Struct
    names: tuple[tuple[str, str], ...]
    extra: FrozenDict
    roles: FrozenDict  # the field that plays each role of the split


class Verdict(NamedTuple):
    """One output against its reference: the expected array, and a mask of the elements that are wrong."""

    expected: Any
    wrong: Any


class Variant(ABC):
    """One kernel program, and all that can be said of a plan for it."""

    key: int
    buffering: int
    unit: str | None = None  # what the partition counts, if not elements
    host: Any = None  # the host function that chose it, if it was traced
    title = ""  # sets it apart from the host function's other kernels, such as "row in UB"
    workspace: Scalar = 0  # the kernel's own part, in bytes, over the fields
    cores_field = ""  # a field that holds the number of blocks, so that a launch follows it
    has_timings = False  # whether the estimate was fitted to published timings of kernels of this kind

    @property
    @abstractmethod
    def program(self) -> Program: ...

    def findings(self, plan: Plan) -> list[Finding]:
        """By default, the rules of the chip that the program breaks with this plan's fields and blocks."""
        if (inspector := self._inspectors.get(plan.platform)) is None:
            inspector = self._inspectors[plan.platform] = Inspector(self.program, plan.platform)
        return [
            *launch_findings(plan.block_dim, plan.platform),
            *inspector.findings(plan.values, plan.block_dim),
        ]

    def launch_findings(self, plan: Plan, fields: Mapping[str, int], block_dim: int) -> list[Finding]:
        """What is wrong with a launch that a simulation cannot see by running it."""
        return list(launch_findings(block_dim, plan.platform))

    @cached_property
    def _inspectors(self) -> dict[Platform, Inspector]:
        return {}

    @abstractmethod
    def locate(self, plan: Plan, index: int) -> tuple[int, int, int] | None:
        """The first core, loop and offset that write a flat index of the output; None if none does."""

    @abstractmethod
    def verdicts(self, plan: Plan, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Verdict]:
        """Judges arrays by a NumPy reference that shares no code with the program."""

    def workspace_size(self, plan: Plan) -> int:
        return int(evaluate(self.workspace, plan.values))

    def schedule(self, plan: Plan) -> dict[str, Any] | None:
        """For a plan that is not flat: its axes and their tiles, and what a big and a small core do."""
        return None

    def cube(self, plan: Plan) -> Drawing | None:
        return None

    def plainly_sound(self, plan: Plan) -> bool:
        """Whether a quick proof shows that the split covers its tensor exactly, and breaks no rule."""
        return False

    def coverage(self, plan: Plan) -> Coverage:
        return end_to_end(plan.split)

    def sample(self, plan: Plan, draw: Callable[[TensorSpec], Any]) -> list[Any]:
        """Random inputs, made with `draw`, on which the operator is defined."""
        return [draw(spec) for spec in plan.inputs]

    @cached_property
    def _allocate(self) -> Allocator:
        return allocator(self.program)

    def ub(self, plan: Plan) -> list[dict[str, Any]]:
        sized = self._allocate(plan.values, plan.platform.block_bytes)
        return [{"name": buffer.name, "count": buffer.count, "bytes": size} for buffer, size in sized]


class AnySize(Variant):
    """A variant whose tiling follows from the element count alone."""

    @abstractmethod
    def solve(self, m: Math, elements: Number, cores: Number) -> tuple[Partition, FrozenDict]:
        """The split and the struct's fields, with no branch on a size: on integers, arrays or symbols."""

    def serves(self, elements: Number) -> Number:
        """Whether the planner takes this variant at that size; False if more than the size decides."""
        return True


class Plan:
    """How one operator call is split. Immutable; its findings and bytes are worked out on first use."""

    __slots__ = (
        "_fields",
        "_findings",
        "_inputs",
        "_outputs",
        "_plain",
        "_settings",
        "_spelling",
        "_split",
        "_values",
        "_variant",
    )

    def __init__(
        self,
        settings: Settings,
        inputs: tuple[TensorSpec, ...],
        outputs: tuple[TensorSpec, ...],
        variant: Variant,
        split: Partition,
        values: FrozenDict,
        spelling: Spelling | None = None,
        fields: FrozenDict | None = None,
    ) -> None:
        self._settings, self._inputs, self._outputs, self._variant = settings, inputs, outputs, variant
        self._split, self._values, self._spelling = split, values, spelling
        self._fields = values if fields is None else fields
        self._findings: list[Finding] | None = None
        self._plain: bool | None = None

    @property
    def op(self) -> str:
        return self._settings.op

    @property
    def strategy(self) -> str:
        return self._settings.strategy

    @property
    def platform(self) -> Platform:
        return self._settings.platform

    @property
    def attrs(self) -> Mapping[str, Any]:
        return self._settings.attrs

    @property
    def inputs(self) -> list[TensorSpec]:
        return list(self._inputs)

    @property
    def outputs(self) -> list[TensorSpec]:
        return list(self._outputs)

    @property
    def block_dim(self) -> int:
        return int(self._split.block_dim)

    @property
    def tiling_key(self) -> int:
        return self._variant.key

    @property
    def workspace_size(self) -> int:
        """The framework keeps the start of a workspace for itself, and hands the kernel what follows."""
        is_used = self._variant.program.tensors[-1].role == "workspace"
        return self._variant.workspace_size(self) + self.platform.system_workspace_bytes * is_used

    @property
    def buffering(self) -> int:
        return self._variant.buffering

    @property
    def struct(self) -> Struct:
        return self._spelling.struct if self._spelling else self._variant.program.struct

    @property
    def fields(self) -> Mapping[str, Any]:
        """The tiling struct, in declaration order."""
        return self._fields

    @property
    def tiling_data(self) -> bytes:
        return self.struct.pack(dict(self._fields))

    @property
    def partition(self) -> dict[str, Any]:
        unit = self._variant.unit
        return self._split.to_dict() | ({"unit": unit} if unit else {})

    @property
    def coverage(self) -> dict[str, Any]:
        """Where the kernel really takes each kind of core, and the gaps, overlaps and overrun."""
        return plain_chart(self._split) if self.plainly_sound else chart(self._variant.coverage(self))

    @property
    def ub(self) -> list[dict[str, Any]]:
        """The UB budget: `count` buffers of `bytes` each, under every name."""
        return self._variant.ub(self)

    @property
    def cube(self) -> Drawing | None:
        """For a matrix product: the cores' grid over the result, and the budgets of L1 and each L0."""
        return self._variant.cube(self)

    @property
    def findings(self) -> list[Finding]:
        if self._findings is None:
            self._findings = self._variant.findings(self)
        return list(self._findings)

    @property
    def ok(self) -> bool:
        return all_ok(self.findings)

    # What the simulator and the generators read. These are not part of the public interface.

    def with_findings(self, more: Sequence[Finding]) -> Plan:
        """A copy that also reports these, which come from how the request was given."""
        tensors = self._inputs, self._outputs
        copy = Plan(
            self._settings, *tensors, self._variant, self._split, self._values, self._spelling, self._fields
        )
        copy._findings = [*self.findings, *more]
        return copy

    @property
    def plainly_sound(self) -> bool:
        if self._plain is None:
            self._plain = self._variant.plainly_sound(self)
        return self._plain

    @property
    def settings(self) -> Settings:
        return self._settings

    @property
    def variant(self) -> Variant:
        return self._variant

    @property
    def split(self) -> Partition:
        return self._split

    @property
    def spelling(self) -> Spelling | None:
        return self._spelling

    @property
    def values(self) -> FrozenDict:
        """The fields of the program's own struct, whatever struct the user asked for."""
        return self._values

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "op": self.op,
            "strategy": self.strategy,
            "platform": self.platform.summary(),
            "inputs": [tensor.to_dict() for tensor in self._inputs],
            "outputs": [tensor.to_dict() for tensor in self._outputs],
            "attrs": thaw(self.attrs),
            "block_dim": self.block_dim,
            "tiling_key": self.tiling_key,
            "workspace_size": self.workspace_size,
            "buffering": self.buffering,
            "fields": thaw(self._fields),
            "tiling_data": self.tiling_data.hex(),
            "partition": self.partition,
            **({"schedule": schedule} if (schedule := self._variant.schedule(self)) else {}),
            "coverage": self.coverage,
            "ub": self.ub,
            **({"cube": cube} if (cube := self.cube) else {}),
            "findings": [finding.to_dict() for finding in self.findings],
            "ok": self.ok,
        }

    def _identity(self) -> tuple[Any, ...]:
        return self._settings, self._inputs, self._outputs, self._spelling

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plan) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        tensors = ", ".join(map(str, self._inputs[:4])) + ", ..." * (len(self._inputs) > 4)
        return f"<Plan {self.op}({tensors}) on {self.platform.name}, block_dim {self.block_dim}>"


class Workload(ABC):
    """Plans that run one after another, as those of a model do. `estimate` and `generate` take one."""

    @property
    @abstractmethod
    def launches(self) -> list[tuple[str, Plan]]:
        """In order, each with a name."""

    @property
    @abstractmethod
    def left_out(self) -> int:
        """How many of its nodes have no plan."""

    @abstractmethod
    def manifest(self, rows: Sequence[Mapping[str, object]]) -> dict[str, object]:
        """What it adds to a generated manifest, which has one of these rows for each launch."""
