"""Entries: the `__global__` functions, each with a kernel class for every tiling key that it serves."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from tiling.codegen.kernels import KernelClass, print_kernel
from tiling.codegen.lines import plain, render
from tiling.codegen.names import pascal, unused_name, vendor_type
from tiling.codegen.structs import definition
from tiling.core.dtypes import DType
from tiling.plans import Plan
from tiling.structs.layout import Struct

_BUFFER_COUNT = re.compile(r"(?<=InitBuffer\()(\w+), (\d+),")


class Slot(NamedTuple):
    """The kernel for one key, where the entry's tensors have these dtypes."""

    key: int
    dtypes: tuple[DType, ...]
    kernel: KernelClass
    about: str
    stem: str = ""  # sets its class apart from the others
    title: str = ""  # the same for its struct


class Class(NamedTuple):
    name: str
    about: str
    struct: str
    kernel: KernelClass
    is_template: bool = False  # over the buffers of its queues


class Branch(NamedTuple):
    key: int
    kernel: KernelClass
    type: str
    struct: str
    guard: str = ""  # a condition for the preprocessor, where kernels for several dtypes have one key


class Entry:
    def __init__(self, name: str, slots: Sequence[Slot]) -> None:
        self.name, self.type = name, pascal(name)  # the second is the operator's name in its definition
        self.structs: dict[Struct, str] = {}
        self.classes: list[Class] = []
        for slot in slots:
            if slot.kernel.struct not in self.structs:
                stem = f"{self.type}{slot.title * bool(self.structs)}TilingData"
                self.structs[slot.kernel.struct] = unused_name(stem, self.structs.values())
        types = self._classes(slots)
        self.branches: dict[int, list[Branch]] = {}
        for key in sorted({slot.key for slot in slots}):
            rivals = [slot for slot in slots if slot.key == key]
            kernels = {slot.kernel.digest: slot.kernel for slot in rivals}
            self.branches[key] = [
                Branch(key, kernel, types[digest], self.structs[kernel.struct], _guard(kernel, rivals))
                for digest, kernel in kernels.items()
            ]

    def _classes(self, slots: Sequence[Slot]) -> dict[str, str]:
        """The C++ type for each kernel's digest. Two that differ only in buffering share a template."""
        twins: dict[str, dict[str, Slot]] = {}
        for slot in slots:
            uncounted = replace(
                slot.kernel, init=[_BUFFER_COUNT.sub(r"\1,", line) for line in slot.kernel.init]
            )
            twins.setdefault(uncounted.digest, {}).setdefault(slot.kernel.digest, slot)
        types = {}
        for alike in (list(each.values()) for each in twins.values()):
            template = _template(alike[0].kernel, alike[1].kernel) if len(alike) == 2 else None
            for slot in alike[:1] if template else alike:
                name = unused_name(f"Kernel{slot.stem}", [each.name for each in self.classes])
                kernel, struct = template[0] if template else slot.kernel, self.structs[slot.kernel.struct]
                self.classes.append(Class(name, slot.about, struct, kernel, bool(template)))
                types[slot.kernel.digest] = name
            if template:
                types |= {
                    slot.kernel.digest: f"{name}<{n}>" for slot, n in zip(alike, template[1], strict=True)
                }
        return types

    def struct_name(self, struct: Struct) -> str:
        return self.structs[replace(struct, name="")]

    @property
    def definitions(self) -> list[list[str]]:
        return [definition(name, struct) for struct, name in self.structs.items()]

    @property
    def helpers(self) -> list[str]:
        return [helper for each in self.classes for helper in each.kernel.helpers]


def _template(one: KernelClass, other: KernelClass) -> tuple[KernelClass, tuple[str, ...]] | None:
    """The kernel with a parameter where the two differ, and the value that each gives it."""
    pairs = list(zip(one.init, other.init, strict=True))
    counts = {
        tuple(_BUFFER_COUNT.findall(line)[0][1] for line in pair) for pair in pairs if pair[0] != pair[1]
    }
    init = [a if a == b else _BUFFER_COUNT.sub(r"\1, BUFFER_NUM,", a) for a, b in pairs]
    return (replace(one, init=init), counts.pop()) if len(counts) == 1 else None


def _guard(kernel: KernelClass, rivals: Sequence[Slot]) -> str:
    """The vendor's build compiles an entry once for each choice of dtypes, and names them in macros."""
    own = [slot.dtypes for slot in rivals if slot.kernel.digest == kernel.digest]
    if len(own) == len(rivals):
        return ""
    columns = list(zip(*(slot.dtypes for slot in rivals), strict=True))
    telling = sorted({columns.index(column) for column in columns if len(set(column)) > 1})
    tests = (
        " && ".join(f"ORIG_DTYPE_{kernel.arguments[i].upper()} == {vendor_type(dtypes[i])}" for i in telling)
        for dtypes in own
    )
    return " || ".join(f"({test})" if len(own) > 1 < len(telling) else test for test in tests)


def _listed(names: Iterable[str]) -> str:
    first, *rest = names
    return ", ".join([first, *rest[:3], *["..."] * (len(rest) > 3)])


def signature(plan: Plan, shapes: bool = False) -> str:
    """For a comment, such as `add(float16, float16) -> float16`."""
    inputs, outputs = (
        _listed([str(spec) if shapes else spec.dtype for spec in specs] or [""])
        for specs in (plan.inputs, plan.outputs)
    )
    return plain(f"{plan.op}({inputs}) -> {outputs}")


def render_kernels(template: str, entries: Sequence[Entry], **values: object) -> str:
    """The functions that the kernels share are printed once, and are numbered in place of their digests."""
    shared = {each.name: each for entry in entries for own in entry.classes for each in own.kernel.shared}
    names: dict[str, str] = {}
    for name in shared:
        names[name] = unused_name(name.partition("_")[0], set(names.values()))
    return render(template, names, shared=shared.values(), entries=entries, **values)


def kernel_files(entry: Entry) -> dict[str, str]:
    return {
        f"op_kernel/{entry.name}{suffix}": render_kernels(f"op{suffix}", [entry], entry=entry)
        for suffix in (".cpp", ".h", "_tiling_data.h")
    }


def kernel_source(plan: Plan) -> dict[str, str]:
    """One plan's op_kernel/ alone, which reads the program's own struct."""
    kernel = print_kernel(plan.variant.program, plan.platform)
    return kernel_files(Entry(f"{plan.op}_op", [Slot(plan.tiling_key, (), kernel, signature(plan))]))
