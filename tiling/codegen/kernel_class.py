"""A printed kernel: the members and methods of its Ascend C class."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from tiling.codegen.lines import substituted, words
from tiling.codegen.names import pascal
from tiling.kernel import hardware
from tiling.structs.layout import Struct

_OF_A_TENSOR = re.compile(r"(inQueue|outQueue|CopyIn|CopyOut|Compute|)([xXyY]\d*)((?:Gm|Local)\w*|List|)")


class Method(NamedTuple):
    name: str
    parameters: str
    body: list[str]


@dataclass(frozen=True)
class KernelClass:
    """All of a kernel class but its name and that of its struct."""

    struct: Struct
    arguments: list[str]  # the entry's tensors
    used: list[str]  # those that Init takes, with the workspace if it does
    parameters: list[str]  # Init's own names for them
    init: list[str]
    process: list[str]
    methods: list[Method]
    members: list[str]
    helpers: list[str]
    shared: list[Method]  # functions outside the class, each named by its content
    task_type: str | None
    has_tiling_macros: bool

    @property
    def copies_tiling(self) -> bool:
        """A struct that is too large for the stack is read where it lies, in GM."""
        return self.struct.size < hardware.MAX_COPIED_STRUCT_BYTES

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()

    def renamed(self, names: Sequence[str]) -> "KernelClass":
        """With other names for its tensors, and for their views and queues where those names are free."""
        code = [*self.init, *self.process, *self.members]
        code += [line for method in self.methods for line in (method.parameters, *method.body)]
        tensors, known = dict(zip(self.arguments, names, strict=True)), words(code)
        swaps: dict[str, str] = {}
        for word in sorted(known):
            if (match := _OF_A_TENSOR.fullmatch(word)) and (old := match[2].lower()) in tensors:
                new = match[1] + (pascal(tensors[old]) if match[1] else tensors[old]) + match[3]
                swaps[word] = word if new in known or new in swaps.values() else new

        def swapped(lines: Sequence[str]) -> list[str]:
            return [substituted(line, swaps) for line in lines]

        methods = [
            Method(swaps.get(m.name, m.name), substituted(m.parameters, swaps), swapped(m.body))
            for m in self.methods
        ]
        lists = {name: swapped(getattr(self, name)) for name in ("parameters", "init", "process", "members")}
        used = [tensors.get(name, name) for name in self.used]
        return replace(self, arguments=list(names), used=used, methods=methods, **lists)  # type: ignore[arg-type]
