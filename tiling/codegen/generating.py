"""`generate`: source files for plans, and a manifest of which kernel serves each plan."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from tiling.codegen.bundles import balanced, content_names
from tiling.codegen.entries import Entry, entry_for, kernel_files, signature
from tiling.codegen.functions import HEADER, c_header, c_unit, print_function
from tiling.codegen.host import host_files
from tiling.codegen.kernels import KernelClass, print_kernel
from tiling.codegen.lines import render
from tiling.codegen.manifest import MANIFEST, with_manifest
from tiling.codegen.names import checked_name, unused_name
from tiling.core import limits
from tiling.core.errors import TilingError, choice, known_keywords, show, whole
from tiling.plans import Plan, Workload

TARGETS = ("ascendc", "c")
Printed = TypeVar("Printed")


class _Sources(NamedTuple):
    files: dict[str, str]
    kernels: list[str]  # for each plan
    units: dict[str, list[str]]  # the kernels in each translation unit


@dataclass
class _Operator:
    """The plans that share an entry."""

    name: str
    plans: list[Plan] = field(default_factory=list)
    by_key: dict[int, tuple[KernelClass, Plan]] = field(default_factory=dict)


@known_keywords
def generate(
    plans: Plan | Iterable[Plan] | Workload,
    target: str = "ascendc",
    units: int | None = None,
    name: str | None = None,
) -> dict[str, str]:
    """Source for one plan, many or a model's, as {relative path: text}, with a manifest.json.

    `target` is "ascendc" or "c". `units` merges the kernels into that many translation units.
    `name` replaces the operator's in the names of kernels and files.
    """
    target = choice(target, "target", TARGETS)
    units = None if units is None else whole(units, "units", 1, limits.UNITS)
    name = None if name is None else checked_name(name)
    if isinstance(plans, Workload):
        return _model(plans, target, units or 1, name)
    given = _plans(plans)
    if target == "c":
        sources = _c(given, units, name)
    else:
        sources = _operators(given, name) if units is None else _bundle(given, units, name)
    unit_of = {kernel: unit for unit, kernels in sources.units.items() for kernel in kernels}
    manifest = {
        "target": target,
        "files": sorted(sources.files),
        "units": list(sources.units),
        "kernels": [
            _row(plan, kernel, unit_of[kernel]) for plan, kernel in zip(given, sources.kernels, strict=True)
        ],
    }
    return with_manifest(sources.files, manifest)


def _model(model: Workload, target: str, units: int, name: str | None) -> dict[str, str]:
    """A bundle, whose manifest also says how the kernels are connected."""
    files: dict[str, str] = {}
    manifest: dict[str, Any] = {"target": target, "files": [], "units": [], "kernels": []}
    if plans := [plan for _, plan in model.launches]:
        files = generate(plans, target, units, name)
        manifest = json.loads(files.pop(MANIFEST))
    return with_manifest(files, manifest | model.manifest(manifest["kernels"]))


def _plans(plans: Any) -> list[Plan]:
    wanted = "the result of tiling.plan()"
    if isinstance(plans, Plan):
        return [plans]
    if isinstance(plans, str | bytes | Mapping | set | frozenset | range) or not isinstance(plans, Iterable):
        raise TilingError("plans", f"must be {wanted}, or a list of them, not {show(plans)}")
    if not (given := list(plans)):
        raise TilingError("plans", "the list is empty; give at least one")
    for index, plan in enumerate(given):
        if not isinstance(plan, Plan):
            raise TilingError(f"plans[{index}]", f"must be {wanted}, not {show(plan)}")
    return given


def _row(plan: Plan, kernel: str, unit: str) -> dict[str, Any]:
    return {
        "kernel": kernel,
        "unit": unit,
        "key": plan.tiling_key,
        "block_dim": plan.block_dim,
        "tiling_data": plan.tiling_data.hex(),
        "workspace_size": plan.workspace_size,
        "op": plan.op,
        "platform": plan.platform.summary(),
        "inputs": [spec.to_dict() for spec in plan.inputs],
        "outputs": [spec.to_dict() for spec in plan.outputs],
    }


def _each(
    plans: Sequence[Plan], same: Callable[[Plan], Any], printer: Callable[[Plan], Printed]
) -> list[Printed]:
    """Prints once for plans that `same` cannot tell apart, and says which plan a refusal is about."""
    printed: dict[Any, Printed] = {}
    for index, plan in enumerate(plans):
        try:
            if same(plan) not in printed:
                printed[same(plan)] = printer(plan)
        except TilingError as error:
            raise (type(error)(f"plans[{index}]", str(error)) if len(plans) > 1 else error) from None
    return [printed[same(plan)] for plan in plans]


def _kernels(plans: Sequence[Plan]) -> list[KernelClass]:
    def printer(plan: Plan) -> KernelClass:
        if plan.spelling:
            reason = "is for a kernel of your own, while a generated one comes with its struct"
            raise TilingError("struct", f"{reason}; plan without it")
        return print_kernel(plan.variant.program, plan.platform)

    return _each(plans, lambda plan: (id(plan.variant), plan.spelling is None), printer)


def _stems(plans: Sequence[Plan], name: str | None) -> list[str]:
    return [name or f"{plan.op}_{(plan.inputs or plan.outputs)[0].dtype}" for plan in plans]


def _operators(plans: Sequence[Plan], name: str | None) -> _Sources:
    """Plans share an entry if they differ in their tensors alone, and no key would need two kernels."""
    alike: dict[Any, list[_Operator]] = {}
    operators: dict[str, _Operator] = {}
    names = []
    for plan, kernel in zip(plans, _kernels(plans), strict=True):
        tensors = [
            (t.name, t.role, bool(t.parts)) for t in plan.variant.program.tensors if t.role != "workspace"
        ]
        # By repr, since the attributes 0.0 and -0.0 are equal.
        candidates = alike.setdefault((repr(plan.settings), plan.buffering, *tensors), [])
        for operator in candidates:
            if operator.by_key.get(plan.tiling_key, (kernel,))[0].digest == kernel.digest:
                break
        else:
            operator = _Operator(unused_name(name or f"{plan.op}_op", operators))
            operators[operator.name] = operator
            candidates.append(operator)
        operator.by_key.setdefault(plan.tiling_key, (kernel, plan))
        operator.plans.append(plan)
        names.append(operator.name)
    files: dict[str, str] = {}
    for operator in operators.values():
        entry = entry_for(operator.name, operator.by_key)
        files |= kernel_files(entry) | host_files(entry, operator.plans)
    return _Sources(files, names, {f"op_kernel/{each}.cpp": [each] for each in operators})


def _bundle(plans: Sequence[Plan], units: int, name: str | None) -> _Sources:
    """Every kernel has an entry of its own, so that the units can be even."""
    kernels = _kernels(plans)
    contents = [(signature(p), p.tiling_key, kernel.digest) for p, kernel in zip(plans, kernels, strict=True)]
    names = content_names(_stems(plans, name), contents)
    entries: dict[str, Entry] = {}
    for each, (kernel, plan) in dict(zip(names, zip(kernels, plans, strict=True), strict=True)).items():
        entry = entry_for(each, {plan.tiling_key: (kernel, plan)})
        entries[each] = Entry(each, [entry.branches[0]._replace(name=entry.type)])
    sizes = {each: len(render("unit.cpp", entries=[entry])) for each, entry in entries.items()}
    dealt = {f"op_kernel/kernels_{i}.cpp": members for i, members in enumerate(balanced(sizes, units))}
    files = {
        path: render("unit.cpp", entries=[entries[m] for m in members]) for path, members in dealt.items()
    }
    return _Sources(files, names, dealt)


def _c(plans: Sequence[Plan], units: int | None, name: str | None) -> _Sources:
    printed = _each(plans, lambda plan: (id(plan.variant), plan), print_function)
    names = content_names(_stems(plans, name), printed)
    if units is None:
        # A few functions are called by hand, so they are numbered instead.
        numbered: dict[str, str] = {}
        for each, plan in dict(zip(names, plans, strict=True)).items():
            numbered[each] = unused_name(name or f"{plan.op}_op", set(numbered.values()))
        names = [numbered[each] for each in names]
    functions = dict(sorted(dict(zip(names, printed, strict=True)).items()))
    sizes = {each: len(repr(function[:-1])) for each, function in functions.items()}
    dealt = {f"kernels_{i}.c": members for i, members in enumerate(balanced(sizes, units or 1))}
    files = {path: c_unit({each: functions[each] for each in members}) for path, members in dealt.items()}
    return _Sources(files | {HEADER: c_header(functions, name or "ascend_tiling")}, names, dealt)
