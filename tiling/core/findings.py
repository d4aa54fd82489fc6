"""What is wrong with a tiling or a kernel. The checker and the simulator share these codes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from tiling.core.frozen import FrozenDict, thaw

Severity = Literal["error", "warning"]

CODES = {
    "gap": "elements are never processed",
    "overlap": "elements are processed twice",
    "past_end": "an access goes beyond a tensor",
    "tile_overflow": "a pass is larger than its buffer",
    "ub_overflow": "the buffers are larger than UB",
    "bad_count": "a count is negative, or zero where a core has work",
    "misaligned": "an address or length breaks the rule of the instruction that takes it",
    "block_dim": "the launch has no blocks, too many, or more than there are cores",
    "int_overflow": "a value does not fit its C type, or offsets need more than 31 bits",
    "instruction_limit": "a parameter of an instruction is out of range",
    "unsupported": "the chip lacks the instruction or the dtype",
    "uninitialized": "unwritten memory reaches an output, or a variable is read before it is set",
    "queue": "a queue is misused or a buffer leaks",
    "race": "two pipes or cores touch the same memory with nothing to order them",
    "mismatch": "the result differs from the reference",
    "raised": "the tiling function raised an exception, or host or kernel code crashed",
    "aliasing": "operands overlap, or scratch holds live data, where the instruction forbids it",
    "tiling_key": "the host sets a key for which the kernel has no branch",
    "state": "the kernel ends with atomics or a mask mode left on",
    "l0_overflow": "a MatMul's blocks do not fit L0",
    "l1_overflow": "a MatMul's blocks do not fit L1",
    "ambiguous": "the request is served, but probably means something else",
}


@dataclass(frozen=True)
class Finding:
    """One fault. The first line of `message` says what happens; later lines give the cause and the fix."""

    code: str
    severity: Severity
    message: str
    field: str | None = None  # the tiling field at fault, as its author spells it
    expected: int | None = None  # the value of that field that would be right
    core: int | None = None  # where it first happens
    loop: int | None = None
    bytes: int | None = None  # how much is affected in all
    elements: int | None = None
    index: int | None = None  # the first flat index affected
    fix: FrozenDict | None = None  # every field to change, when replaying with those values is sound
    instruction: str | None = None  # simulation: the instruction, and how often it met this fault
    count: int | None = None
    size: int | None = None  # sweep: the smallest element count that shows it, and for what
    dtype: str | None = None
    platform: str | None = None
    file: str | None = None  # in the user's own source
    line: int | None = None

    def to_dict(self) -> dict[str, Any]:
        return {name: thaw(value) for name, value in vars(self).items() if value is not None}

    def __str__(self) -> str:
        return f"{self.severity}[{self.code}]: " + self.message.replace("\n", "\n  ")


def all_ok(findings: Iterable[Finding]) -> bool:
    return all(finding.severity != "error" for finding in findings)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
