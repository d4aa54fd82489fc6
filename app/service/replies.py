"""The replies, for OpenAPI. Each describes a result's `to_dict()`; later releases may add keys."""

from typing import Any, Literal

from pydantic import BaseModel, Field


class Problem(BaseModel):
    type: str
    loc: list[str | int] = Field(description="The path to the value at fault.")
    msg: str = Field(description="The argument, the cause and what would be accepted.")


class Refusal(BaseModel):
    detail: list[Problem]


class Tensor(BaseModel):
    shape: list[int]
    dtype: str


class PlatformSummary(BaseModel):
    name: str
    cores: int
    ub_bytes: int = Field(description="As the platform query reports it.")


class Finding(BaseModel):
    """One fault. A key that does not apply is left out."""

    code: str
    severity: Literal["error", "warning"]
    message: str
    field: str | None = Field(None, description="The tiling field at fault.")
    expected: int | None = Field(None, description="The value of that field that would be right.")
    core: int | None = None
    loop: int | None = None
    bytes: int | None = None
    elements: int | None = None
    index: int | None = Field(None, description="The first flat index affected.")
    fix: dict[str, int] | None = Field(None, description="Every field to change for a sound tiling.")
    instruction: str | None = None
    count: int | None = None


class Judged(BaseModel):
    findings: list[Finding]
    ok: bool = Field(description="False if any finding is an error.")


class Share(BaseModel):
    """One core's work: `loops - 1` whole tiles, then `tail`."""

    elements: int
    loops: int
    tail: int


class Partition(BaseModel):
    big_cores: int = Field(description="This many cores, the first ones, take the big share.")
    tile: int
    big: Share
    small: Share
    unit: str | None = Field(None, description="What is counted, if not elements.")


class Run(BaseModel):
    """The cores of one kind. Each moves `tiles` whole tiles and then `tail`, from its own start."""

    kind: Literal["big", "small"]
    first_core: int
    cores: int
    start: int = Field(description="Of the first of these cores.")
    stride: int = Field(description="From one core's start to the next one's.")
    span: int = Field(description="From a core's start to the end of what it moves.")
    tiles: int
    tile: int
    tail: int = Field(description="As moved: DataCopy rounds it down to whole blocks.")
    dropped: int = Field(description="What DataCopy leaves out of each whole tile.")


class Mark(BaseModel):
    code: Literal["gap", "overlap", "past_end"]
    start: int
    end: int = Field(description="Exclusive.")
    elements: int = Field(description="How many in that range have the fault; fewer than all if scattered.")


class Coverage(BaseModel):
    """Where the kernel really takes each core, in the partition's unit."""

    elements: int = Field(description="What there is to cover.")
    end: int = Field(description="How far the cores reach.")
    runs: list[Run]
    marks: list[Mark] = Field(description="At most 128 for a code; beyond that, neighbours are joined.")


class Buffer(BaseModel):
    name: str
    count: int
    bytes: int = Field(description="Of one buffer.")


class PlanReply(Judged):
    format_version: int
    op: str
    strategy: str
    platform: PlatformSummary
    inputs: list[Tensor]
    outputs: list[Tensor]
    attrs: dict[str, Any]
    block_dim: int = Field(ge=1)
    tiling_key: int
    workspace_size: int
    buffering: int
    fields: dict[str, Any] = Field(description="The tiling struct, in declaration order.")
    tiling_data: str = Field(description="The struct's bytes, as hex.")
    partition: Partition
    coverage: Coverage
    ub: list[Buffer]


class Failure(BaseModel):
    error: Problem


class BatchReply(BaseModel):
    results: list[PlanReply | Failure] = Field(description="One for each request, in order.")


class CheckReply(Judged, Tensor):
    platform: PlatformSummary
    block_dim: int
    fields: dict[str, int] = Field(description="The fields of the split, as they were read.")
    coverage: Coverage | None = Field(description="Null if `block_dim` is outside 1 to 65,535.")
    unchecked: list[str] = Field(description="The codes that could not be judged from what was given.")


class Platform(PlatformSummary):
    family: str
    arch: int
    block_bytes: int
    l2_bytes: int | None
    memory_bytes: int | None
    freq_mhz: int | None
    has_datacopypad: bool
    supports_bf16: bool
    system_workspace_bytes: int


class Platforms(BaseModel):
    platforms: list[Platform]


class Attribute(BaseModel):
    name: str
    type: str
    required: bool
    default: Any
    description: str


class Operator(BaseModel):
    name: str
    summary: str
    aliases: list[str]
    min_inputs: int
    max_inputs: int
    dtypes: list[str]
    attrs: list[Attribute]
    strategies: list[str]


class Operators(BaseModel):
    ops: list[Operator]


class GenerateReply(BaseModel):
    files: dict[str, str]


class Health(BaseModel):
    status: Literal["ok"]
