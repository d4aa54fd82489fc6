"""What an engine is given, and what it gives back. A kernel sees nothing of a plan but this."""

from dataclasses import dataclass, field
from typing import Any

from platform_profiles import Platform
from tiling.core.findings import Finding
from tiling.core.shapes import TensorSpec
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


@dataclass(frozen=True)
class Outcome:
    outputs: list[Any]
    findings: list[Finding]
    stats: dict[str, int]
    trace: list[str] = field(default_factory=list)
