"""An entry of a source, the choice of one, and what a plan's launch gives each of its parameters."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

from tiling.core.errors import TilingError, nearest, show
from tiling.core.findings import Finding, plural
from tiling.simulator.arguments import Argument, Binding
from tiling.simulator.cpp.sources import dtype_macros, users_path
from tiling.simulator.launch import Launch

_NAME = re.compile(r"(?:\w+::)*(\w+)\s*(<[\w\s,:<>*+-]*>)?", re.ASCII)
# The operator's definition names its tensors, and an entry may call them otherwise.
_USUAL_MACRO = re.compile(r"\bDTYPE_(?:[XYZ]\d*|SELF|OUT|(?:IN|OUT)PUT\w*)\b")


class Entry(NamedTuple):
    name: str
    parameters: tuple[str, ...]
    by_value: tuple[str, ...]  # the parameters that are no addresses
    template: tuple[bool, ...]  # for each template parameter, whether it is a type
    qualified: str
    file: str
    line: int
    is_vector_only: bool

    @property
    def is_template(self) -> bool:
        return bool(self.template)

    def placed(self, finding: Finding) -> Finding:
        """A finding that no line causes belongs to the entry's."""
        return finding if finding.line else replace(finding, file=users_path(self.file), line=self.line)


class _Span(NamedTuple):
    """`size` tensors from `first` on, among inputs, outputs and the workspace. The tiling data has size 0."""

    name: str
    first: int
    size: int


def choose(entries: list[Entry], wanted: Any) -> tuple[Entry, str | None]:
    """The entry that `wanted` names, or the only one; and how C++ spells it, unless the key decides that."""
    named = {entry.name: entry for entry in entries}
    if wanted is None:
        if len(named) > 1:
            raise TilingError(
                "entry", f"the source has {len(named)} entries; name one: {', '.join(named):.300}"
            )
        wanted = entries[0].name
    if not isinstance(wanted, str) or not (match := _NAME.fullmatch(wanted.strip())):
        raise TilingError("entry", f'must be a name such as "add" or "sqrt<0>", not {show(wanted)}')
    if (entry := named.get(match[1])) is None:
        raise TilingError("entry", f"the source has no entry {show(match[1])}; {nearest(match[1], named)}")
    if match[2] and not entry.is_template:
        raise TilingError("entry", f"{entry.name} is no template")
    return entry, None if entry.is_template and not match[2] else entry.qualified + (match[2] or "")


def _spans(entry: Entry, launch: Launch) -> list[_Span]:
    """Inputs, outputs, workspace, tiling. The last two may be absent, and a list may stand for a group."""
    inputs, outputs, names = len(launch.input_specs), len(launch.output_specs), list(entry.parameters)
    if extra := [name for name in entry.by_value if name != names[-1]]:
        reason = f"{entry.name} takes {extra[0]} by value"
        raise TilingError("entry", f"{reason}; with a plan only the last parameter may be, so use `run`")
    tail: list[_Span] = []
    if names and (entry.by_value or "tiling" in names[-1].lower()):
        tail.insert(0, _Span(names.pop(), 0, 0))
    if names and re.search("work|^ws", names[-1].lower()):
        tail.insert(0, _Span(names.pop(), inputs + outputs, 1))
    if not tail and len(names) == inputs + outputs + 2:
        tail = [_Span(names.pop(-2), inputs + outputs, 1), _Span(names.pop(), 0, 0)]

    for sizes in (
        [1] * (inputs + outputs),
        [inputs] + [1] * outputs,
        [1] * inputs + [outputs],
        [inputs, outputs],
    ):
        if len(sizes) == len(names) and all(sizes):
            return [_Span(name, sum(sizes[:i]), sizes[i]) for i, name in enumerate(names)] + tail
    reason = f"{entry.name} takes {plural(len(names), 'tensor')} ({', '.join(names):.200})"
    given = f"there are {plural(inputs, 'input')} and {plural(outputs, 'output')}"
    raise TilingError("entry", f"{reason}, but {given}; state them as `inputs` and `outputs`")


def bind_launch(entry: Entry, launch: Launch) -> Binding:
    spans, binding = _spans(entry, launch), Binding()
    names = {
        first + i: name if size == 1 else f"{name}[{i}]" for name, first, size in spans for i in range(size)
    }
    for spec, values in zip(launch.input_specs, launch.inputs, strict=True):
        binding.add(names[len(binding.tensors)], "input", spec, values)
    for spec in launch.output_specs:
        binding.add(names[len(binding.tensors)], "output", spec)
    binding.workspace = binding.user_workspace = binding.add_workspace("workspace", launch.workspace_bytes)
    tiling = binding.add_bytes("tiling", launch.tiling_data)
    for name, first, size in spans:
        binding.arguments.append(
            Argument(
                name,
                "list" if size > 1 or name in launch.lists else "tensor",
                tuple(range(first, first + size)) or (tiling,),
            )
        )
    return binding


def default_macros(binding: Binding, code: str) -> dict[str, str]:
    """DTYPE_X for a parameter x, and DTYPE_IN_X too for inX."""
    dtypes = {
        index: t.spec.dtype
        for index, t in enumerate(binding.tensors)
        if t.role not in ("workspace", "tiling")
    }
    macros: dict[str, str] = {}
    if len(set(dtypes.values())) == 1:
        for name in sorted(set(_USUAL_MACRO.findall(code))):
            macros |= dtype_macros(name, next(iter(dtypes.values())))
    for name, _, tensors, *_ in binding.arguments:
        if tensors and tensors[0] in dtypes and name.isidentifier():
            for spelled in (name, re.sub("(?<=[a-z])(?=[A-Z])", "_", name)):
                macros |= dtype_macros(f"DTYPE_{spelled.upper()}", dtypes[tensors[0]])
    # A source may use such a name for a template parameter or an alias of its own.
    declared = re.findall(r"\b(?:typename|class|using)\s+(DTYPE_\w+)", code)
    return {name: value for name, value in macros.items() if name not in declared}
