"""What an engine is given, and what it gives back. A kernel sees nothing of a plan but this."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from platform_profiles import Platform
from tiling.core.errors import TilingError
from tiling.core.findings import Finding
from tiling.core.shapes import TensorSpec
from tiling.cost.estimating import Estimate
from tiling.structs.layout import Struct

# Unwritten memory holds this in every byte: NaN as any float, -1 as any signed integer.
POISON = 0xFF


@dataclass(frozen=True)
class Launch:
    platform: Platform
    block_dim: int
    tiling_key: int
    tiling_data: bytes
    struct: Struct
    inputs: list[Any]  # contiguous arrays
    input_specs: list[TensorSpec]
    output_specs: list[TensorSpec]
    workspace_bytes: int
    time_limit: float | None = None  # seconds
    trace: int | None = None  # the core whose instructions to list
    auto_sync: bool = True  # the compiler orders pipe V with itself, and the scalar unit with every pipe
    lists: tuple[str, ...] = ()  # the parameters that are known to be tensor lists, even of one tensor


@dataclass(frozen=True)
class Outcome:
    outputs: list[Any]
    findings: list[Finding]
    stats: dict[str, int]
    trace: list[str] = field(default_factory=list)
    estimate: Estimate | None = None
    # The fields of a finding that say where an element of an output was last written.
    writer: Callable[[int, int], dict[str, Any]] = lambda output, element: {}


class KernelStopped(TilingError):
    """A kernel crashed, trapped, failed an assert or ran out of time. `finding` says where."""

    def __init__(self, argument: str, reason: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(argument, reason)
        self.finding = Finding("raised", "error", reason, file=file, line=line)
