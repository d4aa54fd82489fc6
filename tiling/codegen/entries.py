"""Entries: the `__global__` functions, each with a kernel class for every tiling key that it serves."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from tiling.codegen.classes import Slot, Use, classes_for
from tiling.codegen.kernel_class import KernelClass
from tiling.codegen.kernels import print_kernel
from tiling.codegen.lines import plain, render
from tiling.codegen.names import pascal, unused_name, vendor_type
from tiling.codegen.structs import definition
from tiling.plans import Plan
from tiling.structs.layout import Struct


class Branch(NamedTuple):
    key: int
    kernel: KernelClass
    use: Use
    struct: str
    guard: str = ""  # a condition for the preprocessor, where kernels for several dtypes have one key


class Entry:
    def __init__(self, name: str, slots: Sequence[Slot]) -> None:
        self.name, self.type = name, pascal(name)  # the second is the operator's name in its definition
        self.structs: dict[Struct, str] = {}
        for slot in slots:
            if slot.kernel.struct not in self.structs:
                stem = f"{self.type}{slot.title * bool(self.structs)}TilingData"
                self.structs[slot.kernel.struct] = unused_name(stem, self.structs.values())
        self.classes, uses = classes_for(slots, self.structs)
        self.branches: dict[int, list[Branch]] = {}
        for key in sorted({slot.key for slot in slots}):
            rivals = [slot for slot in slots if slot.key == key]
            kernels = {slot.kernel.digest: slot.kernel for slot in rivals}
            self.branches[key] = [
                Branch(key, kernel, uses[digest], self.structs[kernel.struct], _guard(kernel, rivals))
                for digest, kernel in kernels.items()
            ]

    def struct_name(self, struct: Struct) -> str:
        return self.structs[replace(struct, name="")]

    @property
    def definitions(self) -> list[list[str]]:
        return [definition(name, struct) for struct, name in self.structs.items()]

    @property
    def helpers(self) -> list[str]:
        return [helper for each in self.classes for helper in each.kernel.helpers]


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
