"""Entries: the `__global__` functions, each with a kernel class for every tiling key that it serves."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tiling.codegen.kernels import KernelClass, print_kernel
from tiling.codegen.lines import plain, render
from tiling.codegen.names import pascal, tag, unused_name
from tiling.plans import Plan
from tiling.structs.layout import Field


class Branch(NamedTuple):
    key: int
    kernel: KernelClass
    name: str  # of the class
    struct: str
    about: str


class Entry(NamedTuple):
    name: str
    branches: list[Branch]

    @property
    def type(self) -> str:
        """The operator's name in its definition."""
        return pascal(self.name)

    @property
    def structs(self) -> dict[str, tuple[Field, ...]]:
        return {branch.struct: branch.kernel.fields for branch in self.branches}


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


def entry_for(name: str, by_key: Mapping[int, tuple[KernelClass, Plan]]) -> Entry:
    branches: list[Branch] = []
    structs: dict[tuple[Field, ...], str] = {}
    for key, (kernel, plan) in sorted(by_key.items()):
        if kernel.fields not in structs:
            structs[kernel.fields] = unused_name(f"{pascal(name)}TilingData", structs.values())
        stem = f"Kernel{tag((plan.inputs or plan.outputs)[0].dtype).title()}" if len(by_key) > 1 else "Kernel"
        if any(branch.name == stem for branch in branches):
            stem += f"Key{key}"
        branches.append(Branch(key, kernel, stem, structs[kernel.fields], signature(plan)))
    return Entry(name, branches)


def kernel_files(entry: Entry) -> dict[str, str]:
    return {
        f"op_kernel/{entry.name}{suffix}": render(f"op{suffix}", entry=entry)
        for suffix in (".cpp", ".h", "_tiling_data.h")
    }


def kernel_source(plan: Plan) -> dict[str, str]:
    """One plan's op_kernel/ alone, which reads the program's own struct."""
    kernel = print_kernel(plan.variant.program, plan.platform)
    return kernel_files(entry_for(f"{plan.op}_op", {plan.tiling_key: (kernel, plan)}))
