"""Finds the entries in preprocessed source, and decides what each of their parameters is given."""

import re
from typing import Any, NamedTuple

from tiling.core.errors import TilingError, nearest, show
from tiling.core.findings import plural
from tiling.simulator.cpp.sources import dtype_macros
from tiling.simulator.launch import Launch

# keywords.h spells __global__ as this attribute.
_DEFINITION = re.compile(r"__attribute__\(\(no_icf\)\)[^;{}]*?\bvoid\s+(\w+)\s*\(([^;{}]*)\)\s*\{")
_NAME = re.compile(r"(?:\w+::)*(\w+)\s*(<[\w\s,:<>+-]*>)?", re.ASCII)
# The operator's definition names its tensors, and an entry may call them otherwise.
_USUAL_MACRO = re.compile(r"\bDTYPE_(?:[XYZ]\d*|SELF|OUT|(?:IN|OUT)PUT\w*)\b")


class Entry(NamedTuple):
    name: str
    parameters: tuple[str, ...]
    by_value: tuple[str, ...]  # the parameters that are no addresses
    is_template: bool


class Argument(NamedTuple):
    """`size` tensors from `first` on, among inputs, outputs and the workspace. The tiling data has size 0."""

    name: str
    first: int
    size: int


def entries_in(code: str) -> list[Entry]:
    found = []
    for match in _DEFINITION.finditer(code):
        declared = [text for text in match[2].split(",") if text.strip() not in ("", "void")]
        names = tuple(re.findall(r"\w+", f"_ {text}")[-1] for text in declared)
        by_value = tuple(name for name, text in zip(names, declared, strict=True) if "*" not in text)
        before = re.split("[;{}]", code[max(match.start() - 2000, 0) : match.start()])[-1]
        found.append(Entry(match[1], names, by_value, bool(re.search(r"\btemplate\b", before))))
    return found


def choose(entries: list[Entry], wanted: Any) -> tuple[Entry, str]:
    """The entry that `wanted` names, or the only one; and how C++ spells it."""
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
    if entry.is_template != bool(match[2]):
        advice = (
            f"a template; give its arguments, such as {entry.name}<0>" if entry.is_template else "no template"
        )
        raise TilingError("entry", f"{entry.name} is {advice}")
    return entry, match[0]


def arguments_of(entry: Entry, launch: Launch) -> list[Argument]:
    """Inputs, outputs, workspace, tiling. The last two may be absent, and a list may stand for a group."""
    inputs, outputs, names = len(launch.input_specs), len(launch.output_specs), list(entry.parameters)
    if extra := [name for name in entry.by_value if name != names[-1]]:
        reason = f"{entry.name} takes {extra[0]} by value"
        raise TilingError("entry", f"{reason}; only the last parameter may be, and it gets the tiling data")
    tail: list[Argument] = []
    if names and (entry.by_value or "tiling" in names[-1].lower()):
        tail.insert(0, Argument(names.pop(), 0, 0))
    if names and re.search("work|^ws", names[-1].lower()):
        tail.insert(0, Argument(names.pop(), inputs + outputs, 1))
    if not tail and len(names) == inputs + outputs + 2:
        tail = [Argument(names.pop(-2), inputs + outputs, 1), Argument(names.pop(), 0, 0)]

    for sizes in (
        [1] * (inputs + outputs),
        [inputs] + [1] * outputs,
        [1] * inputs + [outputs],
        [inputs, outputs],
    ):
        if len(sizes) == len(names) and all(sizes):
            return [Argument(name, sum(sizes[:i]), sizes[i]) for i, name in enumerate(names)] + tail
    reason = f"{entry.name} takes {plural(len(names), 'tensor')} ({', '.join(names):.200})"
    given = f"there are {plural(inputs, 'input')} and {plural(outputs, 'output')}"
    raise TilingError("entry", f"{reason}, but {given}; state them as `inputs` and `outputs`")


def default_macros(entry: Entry, launch: Launch, code: str) -> dict[str, str]:
    specs = [*launch.input_specs, *launch.output_specs]
    macros: dict[str, str] = {}
    if len({spec.dtype for spec in specs}) == 1:
        for name in sorted(set(_USUAL_MACRO.findall(code))):
            macros |= dtype_macros(name, specs[0].dtype)
    for name, first, size in arguments_of(entry, launch):
        if size and first < len(specs):
            macros |= dtype_macros(f"DTYPE_{name.upper()}", specs[first].dtype)
    # A source may use such a name for a template parameter or an alias of its own.
    declared = re.findall(r"\b(?:typename|class|using)\s+(DTYPE_\w+)", code)
    return {name: value for name, value in macros.items() if name not in declared}
