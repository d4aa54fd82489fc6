"""`generate`: source files for plans, and a manifest of which kernel serves each plan."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from tiling.codegen.bundles import Bundle, Member, balanced, content_names
from tiling.codegen.functions import HEADER, c_header, c_unit, print_function
from tiling.codegen.kernel_class import KernelClass
from tiling.codegen.kernels import print_kernel
from tiling.codegen.manifest import MANIFEST, with_manifest
from tiling.codegen.names import checked_name, unused_name
from tiling.codegen.projects import LAYOUTS, Project, build_files, kinship
from tiling.codegen.traces import trace_of
from tiling.core import limits
from tiling.core.errors import TilingError, choice, known_keywords, show, whole
from tiling.plans import Plan, Variant, Workload

TARGETS = ("ascendc", "c")


class _Sources(NamedTuple):
    files: dict[str, str]
    kernels: list[str]  # for each plan
    units: dict[str, list[str]]  # the kernels in each translation unit
    more: Sequence[Mapping[str, str]] = ()  # for each plan's row of the manifest


@known_keywords
def generate(
    plans: Plan | Iterable[Plan] | Workload,
    target: str = "ascendc",
    units: int | None = None,
    name: str | None = None,
    layout: str = "ops-math",
) -> dict[str, str]:
    """Source for one plan, many or a model's, as {relative path: text}, with a manifest.json.

    `target` is "ascendc" or "c". `units` merges the kernels into that many translation units.
    `name` replaces the operator's in the names of kernels and files. `layout` is that of an operator's
    project: "ops-math" or "msopgen".
    """
    target = choice(target, "target", TARGETS)
    units = None if units is None else whole(units, "units", 1, limits.UNITS)
    name = None if name is None else checked_name(name)
    layout = choice(layout, "layout", LAYOUTS)
    if layout != LAYOUTS[0] and (units or target == "c" or isinstance(plans, Workload)):
        raise TilingError("layout", "is that of an operator's project, so it goes with no bundle and no C")
    if isinstance(plans, Workload):
        return _model(plans, target, units or 1, name)
    given = _plans(plans)
    if target == "c":
        sources = _c(given, units, name)
    else:
        sources = _projects(given, name, layout) if units is None else _bundle(given, units, name)
    unit_of = {kernel: unit for unit, kernels in sources.units.items() for kernel in kernels}
    manifest = {
        "target": target,
        "files": sorted(sources.files),
        "units": list(sources.units),
        "kernels": [
            _row(plan, kernel, unit_of.get(kernel)) | dict(more)
            for plan, kernel, more in zip(
                given, sources.kernels, sources.more or [{}] * len(given), strict=True
            )
        ],
    }
    return with_manifest(sources.files, manifest)


def _model(model: Workload, target: str, units: int, name: str | None) -> dict[str, str]:
    """A bundle, whose manifest also says how the kernels are connected."""
    if not (plans := [plan for _, plan in model.launches]):
        return with_manifest(
            {}, {"target": target, "files": [], "units": [], "kernels": []} | model.manifest([])
        )
    files = generate(plans, target, units, name)
    manifest = json.loads(files.pop(MANIFEST))
    return with_manifest(files, manifest | model.manifest(manifest["kernels"]))


def _plans(plans: object) -> list[Plan]:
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


def _row(plan: Plan, kernel: str, unit: str | None) -> dict[str, object]:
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


@contextmanager
def _blaming(index: int, plans: Sequence[Plan]) -> Iterator[None]:
    """Says which plan a refusal is about."""
    try:
        yield
    except TilingError as error:
        raise (type(error)(f"plans[{index}]", str(error)) if len(plans) > 1 else error) from None


class _Kernels(dict[Variant, KernelClass]):
    def printed(self, variant: Variant, plan: Plan) -> KernelClass:
        if variant not in self:
            self[variant] = print_kernel(variant.program, plan.platform)
        return self[variant]


def _stems(plans: Sequence[Plan], name: str | None) -> list[str]:
    return [name or f"{plan.op}_{(plan.inputs or plan.outputs)[0].dtype}" for plan in plans]


def _projects(plans: Sequence[Plan], name: str | None, layout: str) -> _Sources:
    """Plans share a project if they differ in their tensors alone, and no key would need two kernels."""
    related: dict[object, list[Project]] = {}
    projects: dict[str, Project] = {}
    kernels, names = _Kernels(), []
    for index, plan in enumerate(plans):
        with _blaming(index, plans):
            trace = trace_of(plan)
            others = related.setdefault(kinship(plan, trace), [])
            if not (project := next((each for each in others if each.takes(plan, trace)), None)):
                project = Project(
                    unused_name(name or f"{plan.op}_op", projects), plan, trace, kernels.printed
                )
                project.takes(plan, trace)
                others.append(projects.setdefault(project.name, project))
        names.append(project.name)
    files = build_files(list(projects.values()), layout)
    for project in projects.values():
        files |= project.files(layout)
    units = {f"op_kernel/{each}.cpp": [each] for each in projects}
    return _Sources(files, names, {path: own for path, own in units.items() if path in files})


def _bundle(plans: Sequence[Plan], units: int, name: str | None) -> _Sources:
    kernels, members = _Kernels(), []
    for index, plan in enumerate(plans):
        with _blaming(index, plans):
            if plan.spelling:
                reason = "is for a kernel of your own, while a bundled one comes with its struct"
                raise TilingError("struct", f"{reason}; plan without it, or leave out `units`")
            trace = trace_of(plan)
            members.append(Member(plan, trace, kernels.printed(trace.chosen(plan).variant, plan)))
    bundle = Bundle(members, _stems(plans, name), units, f"{name}_kernels" if name else "ascend_kernels")
    more = [
        {"launch_function": f"launch_{kernel}", "tiling_function": function}
        for kernel, function in zip(bundle.kernels, bundle.tiling_functions, strict=True)
    ]
    return _Sources(bundle.files(), bundle.kernels, bundle.units, more)


def _c(plans: Sequence[Plan], units: int | None, name: str | None) -> _Sources:
    known = {}
    for index, plan in enumerate(plans):
        with _blaming(index, plans):
            if (plan.variant, plan) not in known:
                known[plan.variant, plan] = print_function(plan)
    printed = [known[plan.variant, plan] for plan in plans]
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
