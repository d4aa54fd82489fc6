"""An operator's project: its definition, shape inference, tiling function, kernels and build files."""

import json
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import count
from typing import NamedTuple

from platform_profiles import chips
from tiling.codegen.classes import Slot
from tiling.codegen.entries import Entry, kernel_files, signature
from tiling.codegen.host import (
    Attribute,
    HostCode,
    Target,
    attribute_list,
    has_pattern,
    listed,
    pattern,
    title_name,
)
from tiling.codegen.kernel_class import KernelClass
from tiling.codegen.kernels import entry_tensors
from tiling.codegen.lines import braces, plain, render
from tiling.codegen.names import parameter_names, pascal, tag, vendor_type
from tiling.codegen.structs import definition
from tiling.codegen.traces import Trace, other_traces
from tiling.core.dtypes import DType
from tiling.core.frozen import thaw
from tiling.kernel import hardware
from tiling.kernel.expr import Expr
from tiling.kernel.program import Tensor
from tiling.ops.flat import FlatVariant
from tiling.ops.traced import Candidate
from tiling.ops.user_struct import planned_fields
from tiling.plans import Plan, Spelling, Variant

LAYOUTS = ("ops-math", "msopgen")
Printer = Callable[[Variant, Plan], KernelClass]


class Argument(NamedTuple):
    name: str
    tensor: Tensor
    dtypes: tuple[DType, ...]  # in each combination that the operator takes


def _tensors(variant: Variant) -> list[Tensor]:
    return [tensor for tensor in entry_tensors(variant.program) if tensor.role != "workspace"]


def _dtypes(trace: Trace) -> tuple[DType, ...]:
    """Of each of the entry's tensors."""
    sides = {"input": trace.host.dtypes, "output": [dtype for _, dtype in trace.host.outputs]}
    return tuple(sides[each.role][each.index] for each in _tensors(trace.host.candidates[0].variant))


def _chip(family: str) -> str:
    return re.sub("[^a-z0-9_]", "_", family.lower())


def _types(dtypes: Sequence[DType]) -> str:
    return listed("Types", [f"ge::{vendor_type(dtype)}" for dtype in dtypes])


def kinship(plan: Plan, trace: Trace) -> tuple[object, ...]:
    """Plans can share a project if this is equal. The settings are text, since 0.0 and -0.0 are equal."""
    tensors = [(each.name, each.role, bool(each.parts)) for each in _tensors(plan.variant)]
    return repr(plan.settings), plan.spelling, *tensors, *trace.host.attributes


class Project:
    """Plans that differ in their inputs alone."""

    def __init__(self, name: str, first: Plan, trace: Trace, printer: Printer) -> None:
        self.name, self.first, self._printer = name, first, printer
        tensors, given = _tensors(first.variant), list(trace.host.input_names)
        given = given[: sum(each.role == "input" for each in tensors)]
        outputs = [each.name for each in tensors if each.role == "output"]
        if {name.lower() for name in given} & {*outputs}:
            outputs = [name.replace("y", "out", 1) for name in outputs]
        wanted = given + [each.name for each in tensors if each.role == "input"][len(given) :] + outputs
        self._names = parameter_names(wanted, trace.host.attributes)
        self._planned: dict[int, tuple[Trace, Plan]] = {}
        self._slots: dict[tuple[int, tuple[DType, ...]], tuple[KernelClass, Variant, Plan]] = {}

    def takes(self, plan: Plan, trace: Trace) -> bool:
        """Adds a plan, unless its key already means another kernel."""
        if not plan.spelling:
            variant = trace.chosen(plan).variant
            if not self._claims(plan.tiling_key, _dtypes(trace), variant, plan):
                return False
        self._planned.setdefault(id(trace.host), (trace, plan))
        return True

    def _claims(self, key: int, dtypes: tuple[DType, ...], variant: Variant, plan: Plan) -> bool:
        kernel = self._printer(variant, plan)
        return self._slots.setdefault((key, dtypes), (kernel, variant, plan))[0].digest == kernel.digest

    def _traces(self) -> list[tuple[Trace, Plan]]:
        """In the order in which the tiling function tries them: the most special first."""
        found = dict(self._planned)
        for first, plan in self._planned.values():
            for trace in other_traces(plan, first):
                is_flat = all(isinstance(each.variant, FlatVariant) for each in trace.host.candidates)
                if is_flat or not plan.spelling:
                    found.setdefault(id(trace.host), (trace, plan))

        def place(trace: Trace) -> tuple[bool, int]:
            inputs = trace.host.sizes.inputs
            ones = sum(size == 1 for dims in inputs for size in dims)
            return trace.lead is None, -ones if trace.lead is None else inputs.count(())

        return sorted(found.values(), key=lambda pair: place(pair[0]))

    def _key(self, trace: Trace, variant: Variant, plan: Plan) -> int:
        """The planner's, unless that is taken by a kernel for other sizes. Then a digit goes before it."""
        keys = (int(f"{digit}{variant.key}") for digit in count())
        return next(key for key in keys if self._claims(key, _dtypes(trace), variant, plan))

    def _entry(self, many_dtypes: bool) -> Entry:
        slots, titles = [], {variant.title for _, variant, _ in self._slots.values()}
        renamed = {kernel.digest: kernel for kernel, _, _ in self._slots.values()}
        renamed = {digest: kernel.renamed(self._names) for digest, kernel in renamed.items()}
        for (key, dtypes), (kernel, variant, plan) in self._slots.items():
            title = variant.title * (len(titles) > 1)
            about, name = signature(plan) + plain(f": {title}") * bool(title), title_name(title)
            stem = tag(dtypes[0]).title() * many_dtypes + name
            slots.append(Slot(key, dtypes, renamed[kernel.digest], about, stem, name))
        return Entry(self.name, sorted(slots, key=lambda slot: slot.key))

    def files(self, layout: str) -> dict[str, str]:
        found, spelling, platform = self._traces(), self.first.spelling, self.first.platform
        traces = [trace for trace, _ in found]
        combinations = list(dict.fromkeys(map(_dtypes, traces)))
        keys = {
            id(each.variant): each.variant.key if spelling else self._key(trace, each.variant, plan)
            for trace, plan in found
            for each in trace.host.candidates
        }
        entry = self._entry(len(combinations) > 1)

        def target(trace: Trace, candidate: Candidate) -> Target:
            key, struct = keys[id(candidate.variant)], candidate.variant.program.struct
            if spelling:
                return Target(
                    candidate, key, "TilingData", spelling.struct, self._respelled(trace, candidate, spelling)
                )
            return Target(candidate, key, entry.struct_name(struct), struct, candidate.values)

        code = HostCode()
        choices = {
            trace: code.choice(
                trace,
                [target(trace, each) for each in trace.host.candidates],
                tag(_dtypes(trace)[0]).title() * (len(combinations) > 1),
            )
            for trace in traces
        }
        families = {chip.family for chip in chips.table().values() if chip.arch == platform.arch}
        tensors = zip(self._names, _tensors(self.first.variant), zip(*combinations, strict=True), strict=True)
        arguments = [Argument(*each) for each in tensors]
        attributes = attribute_list([trace.host.attributes for trace in traces])
        values = {
            "entry": entry,
            "code": code,
            "tilings": list(_dispatch(code, choices)),
            "inferences": dict.fromkeys((code.serves(trace), code.outputs(trace)) for trace in traces),
            "guesses": _with_unknown_sizes(traces),
            "typed": {_types(t.host.dtypes): _types([dtype for _, dtype in t.host.outputs]) for t in traces},
            "served": _patterns([trace for trace, _ in self._planned.values()]),
            "arguments": arguments,
            "attributes": attributes,
            "chips": sorted({_chip(name) for name in (platform.family, *families)}),
            "most_cores": self.first.settings.cores,
            "own_struct": spelling and (spelling.struct, definition("TilingData", spelling.struct)),
            "input_count": len(self.first.inputs),
            "listed_outputs": any(each.tensor.parts and each.tensor.role == "output" for each in arguments)
            and len(self.first.outputs),
            "struct_bytes": spelling.struct.size if spelling else max(each.size for each in entry.structs),
            "registers_size": platform.arch in hardware.NO_TILING_MACROS and not spelling,
            "reads_tiling_itself": any(
                not (kernel.has_tiling_macros and kernel.copies_tiling)
                for kernel, _, _ in self._slots.values()
            ),
            "vendor_type": vendor_type,
        }
        files = {} if spelling else kernel_files(entry)
        if layout == "msopgen":
            files[f"{self.name}.json"] = _prototype(entry.type, arguments, attributes)
            return files | {f"op_host/{self.name}.cpp": render("op_host.cpp", **values)}
        suffixes = "_def.cpp", "_shapes.h", "_infershape.cpp", "_tiling.cpp"
        return files | {f"op_host/{self.name}{each}": render(f"op{each}", **values) for each in suffixes}

    def _respelled(self, trace: Trace, candidate: Candidate, spelling: Spelling) -> dict[str, object]:
        """The planned fields of the user's struct, with the host's values for those of the split."""
        fields: dict[str, object] = thaw(self.first.fields)
        _, known = planned_fields(
            trace.host.math, spelling.struct, spelling.names, candidate.split, candidate.values
        )
        for path, value in known.items():
            *outer, name = path.split(".")
            reduce(operator.getitem, outer, fields)[name] = value  # type: ignore[arg-type]
        return fields


def _patterns(traces: Sequence[Trace]) -> str:
    served = list(dict.fromkeys(pattern(trace, dtypes=True) for trace in traces))
    return "; ".join([*served[:4], *["and others"] * (len(served) > 4)])


def _dispatch(code: HostCode, choices: Mapping[Trace, str]) -> Iterator[tuple[str, str]]:
    """Each condition with its call. The planner's choice comes first, and then any kernel that is right."""
    for dtypes in dict.fromkeys(tuple(trace.host.dtypes) for trace in choices):
        own = [trace for trace in choices if tuple(trace.host.dtypes) == dtypes]
        rows = [(trace, True) for trace in own] + [(trace, False) for trace in own if trace.preferred]
        # A test that would only lead on to the same choice is left out.
        if len(rows) > len(own) and rows[len(own)][0] is own[-1]:
            del rows[len(own) - 1]
        for trace, as_planned in rows:
            tests = [f"types == {_types(dtypes)}", code.serves(trace), *code.suits(trace, as_planned)]
            yield " && ".join(tests), choices[trace]


def _with_unknown_sizes(traces: Sequence[Trace]) -> dict[str, str]:
    """While a graph is compiled a size may be -1. So is each size of an output that is no plain copy."""
    found = {}
    for test in dict.fromkeys(has_pattern(trace) for trace in traces if trace.lead is None):
        alike = [trace for trace in traces if trace.lead is None and has_pattern(trace) == test]
        sizes = {size: f"shapes[{index}][{axis}]" for size, (index, axis) in alike[0].places.items()}
        outputs = [
            [
                [sizes.get(n, "ANY") if isinstance(n, Expr) else str(n) for n in dims]
                for dims, _ in trace.host.outputs
            ]
            for trace in alike
        ]
        if len({tuple(map(len, shapes)) for shapes in outputs}) == 1:
            agreed = (
                [each[0] if len(set(each)) == 1 else "ANY" for each in zip(*shapes, strict=True)]
                for shapes in zip(*outputs, strict=True)
            )
            found[test] = listed("Shapes", ["Dims" + braces(dims) for dims in agreed])
    runs = [trace.host for trace in traces if trace.lead is not None]
    for index in range(len(runs[0].dtypes) if runs else 0):
        if all(host.sizes.inputs[index] for host in runs):
            return found | {
                f"shapes.size() == {len(runs[0].dtypes)}": f"Shapes({len(runs[0].outputs)}, shapes[{index}])"
            }
    return found


def _prototype(name: str, arguments: Sequence[Argument], attributes: Sequence[Attribute]) -> str:
    """The operator as `msopgen gen -i` reads it."""
    described: dict[str, object] = {"op": name}
    for role in ("input", "output"):
        described[f"{role}_desc"] = [
            {
                "name": each.name,
                "param_type": "dynamic" if each.tensor.parts else "required",
                "format": ["ND"] * len(each.dtypes),
                "type": [vendor_type(dtype).removeprefix("DT_").lower() for dtype in each.dtypes],
            }
            for each in arguments
            if each.tensor.role == role
        ]
    described["attr"] = [
        {
            "name": each.name,
            "param_type": "optional",
            "type": each.kind.lower(),
            "default_value": each.default,
        }
        for each in attributes
    ]
    return json.dumps([described], indent=4) + "\n"


def build_files(projects: Sequence[Project], layout: str) -> dict[str, str]:
    """None where a kernel is the user's, since the build is then theirs too."""
    if any(project.first.spelling for project in projects):
        return {}
    names = {project.name: pascal(project.name) for project in projects}
    if layout == "ops-math":
        return {"CMakeLists.txt": render("ops_math.txt", names=names)}
    values = {"names": names, "chips": sorted({_chip(each.first.platform.family) for each in projects})}
    folders = {"": "top", "op_host/": "host", "op_kernel/": "kernel"}
    return {
        f"{folder}CMakeLists.txt": render("msopgen.txt", part=part, **values)
        for folder, part in folders.items()
    }
