"""Many kernels in a few translation units, for direct launch: each once, under a name from its content."""

import hashlib
import heapq
import re
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from tiling.codegen.classes import Slot
from tiling.codegen.cube import TASK_TYPE
from tiling.codegen.entries import Entry, render_kernels, signature
from tiling.codegen.host import Attribute, HostCode, Target, attribute_list, pattern
from tiling.codegen.kernel_class import KernelClass
from tiling.codegen.lines import render
from tiling.codegen.names import pascal, unused_name
from tiling.codegen.traces import Trace, parts
from tiling.ops.traced import CUBE_CORES
from tiling.plans import Plan

LAUNCHES, TILINGS = "include/kernels.h", "include/kernels_tiling.h"


class Member(NamedTuple):
    plan: Plan
    trace: Trace
    kernel: KernelClass


class TilingFunction(NamedTuple):
    name: str
    about: str
    attrs_type: str
    most_cores: int | None
    uses_cube: bool
    cases: dict[str, tuple[str, str]]  # for each test of the shapes, the code for the tiling and the outputs


class Bundle:
    """`kernels` and `tiling_functions` have a name for each member, and `units` the kernels of each file."""

    def __init__(self, members: Sequence[Member], stems: Sequence[str], units: int, name: str) -> None:
        contents = [(signature(plan), plan.tiling_key, kernel.digest) for plan, _, kernel in members]
        self.kernels = content_names(stems, contents)
        self._entries = {
            each: Entry(each, [Slot(plan.tiling_key, (), kernel, signature(plan), pascal(each))])
            for each, (plan, _, kernel) in sorted(dict(zip(self.kernels, members, strict=True)).items())
        }
        sizes = {each: len(self._unit([each])) for each in self._entries}
        on_cube = {
            each
            for each, (_, _, kernel) in zip(self.kernels, members, strict=True)
            if kernel.task_type == TASK_TYPE
        }
        self.units = {
            f"op_kernel/kernels_{i}.cpp": own for i, own in enumerate(_apart(sizes, on_cube, units))
        }

        self._code, self._name = HostCode(), name
        self._attributes: dict[tuple[Attribute, ...], str] = {}
        self._functions: dict[tuple[str, str], TilingFunction] = {}
        self._printed: set[tuple[str, int]] = set()
        self.tiling_functions = list(map(self._tiling_function, self.kernels, members))
        self._chip = re.sub(r"\W", "_", members[0].plan.platform.name, flags=re.ASCII)

    def _tiling_function(self, kernel: str, member: Member) -> str:
        """Plans with other attributes or pins can have one kernel, but each needs its own arithmetic."""
        plan, trace, code = member.plan, member.trace, self._code
        if (identity := (kernel, repr(plan.settings))) not in self._functions:
            name = f"tile_{kernel}"
            if others := sum(each == kernel for each, _ in self._functions):
                name += f"_{others + 1}"
            attrs_type = ""
            if attributes := tuple(attribute_list([trace.host.attributes])):
                stem = unused_name(f"{pascal(plan.op)}Attrs", self._attributes.values())
                attrs_type = self._attributes.setdefault(attributes, stem)
            about = f"{plan.op}({pattern(trace, dtypes=True)})"
            uses_cube = CUBE_CORES in parts([trace.chosen(plan).split.block_dim])
            self._functions[identity] = TilingFunction(
                name, about, attrs_type, plan.settings.cores, uses_cube, {}
            )
        function = self._functions[identity]
        if (function.name, id(trace.host)) not in self._printed:
            self._printed.add((function.name, id(trace.host)))
            candidate, code.attrs_type = trace.chosen(plan), function.attrs_type
            struct, entry = candidate.variant.program.struct, self._entries[kernel]
            target = Target(candidate, plan.tiling_key, entry.struct_name(struct), struct, candidate.values)
            test = " && ".join([code.serves(trace), *code.suits(trace, as_planned=False)])
            function.cases.setdefault(
                test, (code.tiling(trace, target, entry.type, False), code.outputs(trace))
            )
        return function.name

    def _unit(self, kernels: Sequence[str]) -> str:
        entries = [self._entries[each] for each in kernels]
        # The vendor's build gives every kernel of a file the first task type that it finds there.
        types = sorted(filter(None, (entry.classes[0].kernel.task_type for entry in entries)))
        return render_kernels("unit.cpp", entries, task_type=types[-1] if types else None)

    def files(self) -> dict[str, str]:
        values = {"name": self._name, "entries": list(self._entries.values())}
        functions = {
            "code": self._code,
            "functions": self._functions.values(),
            "attributes": self._attributes,
        }
        built = [path for path, kernels in self.units.items() if kernels]
        return {path: self._unit(kernels) for path, kernels in self.units.items()} | {
            LAUNCHES: render("launches.h", **values),
            TILINGS: render("tilings.h", **values, **functions),
            "CMakeLists.txt": render("bundle.txt", name=self._name, units=built, chip=self._chip),
        }


def content_names(stems: Sequence[str], contents: Sequence[object]) -> list[str]:
    """A name for each, the same for equal contents, whatever else is in the list."""
    keys = [
        (stem, hashlib.sha256(repr(content).encode()).hexdigest())
        for stem, content in zip(stems, contents, strict=True)
    ]
    names: dict[tuple[str, str], str] = {}
    taken: set[str] = set()
    for stem, digest in sorted(set(keys)):
        names[stem, digest] = name = unused_name(f"{stem}_{digest[:8]}", taken)
        taken.add(name)
    return [names[key] for key in keys]


def _apart(sizes: Mapping[str, int], on_cube: Set[str], units: int) -> list[list[str]]:
    """A file has one task type, so kernels for the cube and for the vector cores take at least two."""
    cube, vector = ({name: sizes[name] for name in names} for names in (on_cube, sizes.keys() - on_cube))
    if not (cube and vector):
        return balanced(sizes, units)
    of_cube = max(units * sum(cube.values()) // sum(sizes.values()), 1)
    return balanced(vector, max(units - of_cube, 1)) + balanced(cube, of_cube)


def balanced(sizes: Mapping[str, int], units: int) -> list[list[str]]:
    """The largest first, each into the unit that is smallest so far."""
    loads = [(0, unit) for unit in range(units)]
    members: list[list[str]] = [[] for _ in loads]
    for name in sorted(sizes, key=lambda name: (-sizes[name], name)):
        load, unit = loads[0]
        heapq.heapreplace(loads, (load + sizes[name], unit))
        members[unit].append(name)
    return [sorted(names) for names in members]
