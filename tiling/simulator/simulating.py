"""`simulate`: prepares a launch from a plan, has an engine run it, and compares the result."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tiling.core import limits
from tiling.core.attrs import finite_number
from tiling.core.errors import TilingError, choice, known_keywords, mapping, show, whole
from tiling.core.findings import Finding, all_ok
from tiling.core.frozen import thaw
from tiling.core.shapes import TensorSpec, tensors_of
from tiling.cost import Estimate, estimate
from tiling.kernel import hardware
from tiling.ops.refusals import check_chip
from tiling.ops.user_struct import own_fields
from tiling.plans import Plan
from tiling.simulator import data
from tiling.simulator.launch import Launch
from tiling.simulator.numpy import engine as numpy_engine
from tiling.structs.layout import convert, int_range
from tiling.structs.reading import number


@dataclass(frozen=True, eq=False)
class Simulation:
    """What a run gave. `compared` says whether its outputs were held against a reference."""

    inputs: list[Any] = field(repr=False)
    outputs: list[Any] = field(repr=False)
    findings: list[Finding]
    stats: dict[str, int]
    engine: str
    compared: bool
    trace: list[str] = field(repr=False)
    estimate: Estimate | None = field(default=None, repr=False)

    @property
    def ok(self) -> bool:
        return all_ok(self.findings)

    def to_dict(self) -> dict[str, Any]:
        return {
            "engine": self.engine,
            "compared": self.compared,
            "stats": dict(self.stats),
            **({"trace": list(self.trace)} if self.trace else {}),
            **({"estimate": self.estimate.to_dict()} if self.estimate and self.engine == "cpp" else {}),
            "findings": [finding.to_dict() for finding in self.findings],
            "ok": self.ok,
        }


@known_keywords
def simulate(
    plan: Plan,
    inputs: Sequence[Any] | None = None,
    seed: int = 0,
    fields: Mapping[str, Any] | None = None,
    compare: bool = True,
    engine: str = "numpy",
    source: Any = None,
    entry: str | None = None,
    defines: Mapping[str, Any] | None = None,
    include_dirs: Sequence[Any] | None = None,
    outputs: Sequence[Any] | None = None,
    expected: Sequence[Any] | None = None,
    *,
    tiling_key: int | None = None,
    workspace_size: int | None = None,
    trace: int | None = None,
    max_bytes: int = limits.SIMULATION_BYTES,
    time_limit: float | None = None,
) -> Simulation:
    """Run a plan's kernel on a CPU, tile by tile, and report what goes wrong.

    Without `inputs`, random ones are drawn from `seed`. `fields` overrides tiling fields, or "block_dim".
    `trace` names a core whose instructions to list. `expected` arrays replace the operator's reference.
    With `source`, `outputs`, `tiling_key` and `workspace_size` replace the plan's.
    """
    if not isinstance(plan, Plan):
        raise TilingError("plan", f"must be the result of tiling.plan(), not {show(plan)}")
    engine = choice(engine, "engine", ("numpy", "cpp"))
    own_kernel = {
        "source": source,
        "entry": entry,
        "defines": defines,
        "include_dirs": include_dirs,
        "outputs": outputs,
        "tiling_key": tiling_key,
        "workspace_size": workspace_size,
    }
    for name, value in own_kernel.items():
        if value is not None and (engine != "cpp" or source is None):
            raise TilingError(name, 'is for a kernel of your own, given as `source` with engine "cpp"')
    if source is None:
        check_chip(plan.variant.program, plan.platform, "this kernel", padded=False)

    output_specs = plan.outputs if outputs is None else list(tensors_of(outputs, "outputs"))
    input_specs = plan.inputs if source is None else _own_inputs(plan, inputs, outputs)
    total = sum(spec.nbytes for spec in (*input_specs, *output_specs))
    if total > whole(max_bytes, "max_bytes", 0):
        reason = f"the tensors take {total:,} B, above the limit of {max_bytes:,} B for a simulation"
        raise TilingError(
            "shape", f"{reason}; raise it with max_bytes, or use `check`, which needs no memory"
        )
    for spec in (*input_specs, *output_specs):
        if math.prod(filter(None, spec.shape)) > limits.ELEMENTS:
            raise TilingError("shape", f"{spec} is empty, but its other axes are too long for an array")
    time_limit = checked_time_limit(time_limit)
    block_dim, values, findings = _overridden(plan, {} if fields is None else mapping(fields, "fields"))
    if trace is not None:
        trace = whole(trace, "trace", 0, max(block_dim - 1, 0))
    if inputs is None:
        arrays = plan.variant.sample(plan, data.sampler(whole(seed, "seed", 0)))
    else:
        arrays = data.given_arrays(inputs, input_specs, "inputs")
    wanted = None if expected is None else data.given_arrays(expected, output_specs, "expected")

    findings += plan.variant.launch_findings(plan, values, block_dim)
    struct = plan.struct if source is not None else plan.variant.program.struct
    launch = Launch(
        plan.platform,
        block_dim if 1 <= block_dim <= limits.BLOCK_DIM else 0,
        plan.tiling_key if tiling_key is None else whole(tiling_key, "tiling_key", 0, 2**64 - 1),
        struct.pack(values if source is not None else own_fields(plan, values)),
        struct,
        arrays,
        input_specs,
        output_specs,
        plan.variant.workspace_size(plan)
        if workspace_size is None
        else _users_part(whole(workspace_size, "workspace_size", 0, max_bytes), plan),
        time_limit,
        trace,
        lists=tuple(each.name for each in plan.variant.program.tensors if each.parts and source is None),
    )
    if engine == "cpp":
        from tiling.codegen.entries import kernel_source
        from tiling.simulator import cpp

        outcome = cpp.run(
            launch, kernel_source(plan) if source is None else source, entry, defines, include_dirs
        )
    else:
        outcome = numpy_engine.run(plan.variant.program, launch)
    findings += outcome.findings

    # The reference of `custom` is a plain copy, which says nothing about a kernel of the user's own.
    has_reference = source is None or (plan.op != "custom" and output_specs == plan.outputs)
    compared = bool(compare) and (wanted is not None or has_reference)
    if compared:
        findings += _mismatches(plan, arrays, outcome.outputs, wanted, located=not fields and outputs is None)
    findings.sort(key=lambda finding: finding.severity)
    # The C++ engine counts the work of vector cores alone.
    is_counted = engine == "cpp" and (source is not None or not plan.cube)
    priced = outcome.estimate if is_counted or fields else estimate(plan)
    return Simulation(
        arrays, outcome.outputs, findings, outcome.stats, engine, compared, outcome.trace, priced
    )


def checked_time_limit(seconds: float | None) -> float | None:
    if seconds is not None and finite_number(seconds, "time_limit") <= 0:
        raise TilingError("time_limit", f"must be a positive number of seconds, not {seconds}")
    return seconds


def _users_part(size: int, plan: Plan) -> int:
    """A size that covers the framework's reserved part is one that a host asks for."""
    reserved = plan.platform.system_workspace_bytes
    return size - reserved if size >= reserved else size


def _own_inputs(plan: Plan, inputs: Any, outputs: Any) -> list[TensorSpec]:
    """A `custom` plan splits one tensor, while the user's kernel may take several, each of its own kind."""
    if plan.op != "custom" or not isinstance(inputs, list | tuple) or (len(inputs) == 1 and outputs is None):
        return plan.inputs
    return list(tensors_of([each if hasattr(each, "dtype") else plan.inputs[0] for each in inputs], "inputs"))


def _overridden(plan: Plan, overrides: Mapping[str, Any]) -> tuple[int, dict[str, Any], list[Finding]]:
    """The launch's block_dim and fields. A value too wide for its field wraps, as it would on the host."""
    values, findings = thaw(plan.fields), []
    ctypes = {member.name: member.type for member in plan.struct.fields if not member.dims}
    mapping(overrides, "fields", [*values, "block_dim"])
    for name, value in overrides.items():
        ctype = ctypes.get(name, "")
        if isinstance(ctype, str) and int_range(ctype):
            given = number(value, name)
            if (value := convert(ctype, given)) != given:
                text = f"{name} is {given:,}, which does not fit its {ctype}: the kernel reads {value:,}"
                findings.append(Finding("int_overflow", "error", text, name))
        if name in values:
            values[name] = value
    block_dim = overrides.get("block_dim", values.get(plan.variant.cores_field, plan.block_dim))
    return number(block_dim, "block_dim"), values, findings


def _mismatches(
    plan: Plan, inputs: list[Any], outputs: list[Any], wanted: list[Any] | None, located: bool
) -> list[Finding]:
    with np.errstate(all="ignore"):
        if wanted is None:
            verdicts = plan.variant.verdicts(plan, inputs, outputs)
        else:
            verdicts = list(map(data.close, wanted, outputs))
        if wanted is None and hardware.saturating(plan.variant.program, plan.platform):
            verdicts = list(map(data.within_float16, verdicts, outputs))
    found = []
    for index, (verdict, actual) in enumerate(zip(verdicts, outputs, strict=True)):
        if np.any(verdict.wrong):
            at = (
                plan.variant.locate(plan, int(np.argmax(verdict.wrong)))
                if located and len(outputs) == 1
                else None
            )
            found.append(data.mismatch(verdict, actual, index, at))
    return found
