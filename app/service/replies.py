"""The reply models. Each describes a result's `to_dict()`."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class Reply(BaseModel):
    """A key that the model does not name goes through."""

    model_config = ConfigDict(extra="allow")


class Context(Reply):
    unsupported: bool = Field(
        description="The request is sound, but cannot be served: a compiler may fall back."
    )


class Problem(Reply):
    type: str
    loc: list[str | int] = Field(description="The path to the value at fault.")
    msg: str = Field(description="The argument, the cause and what would be accepted.")
    ctx: Context | None = None


class Refusal(Reply):
    detail: list[Problem]


class Tensor(Reply):
    shape: list[int]
    dtype: str


class PlatformSummary(Reply):
    name: str
    cores: int
    ub_bytes: int = Field(description="As the platform query reports it.")


class Finding(Reply):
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


Ok = Annotated[bool, Field(description="False if any finding is an error.")]


class Share(Reply):
    """One core's work: `loops - 1` whole tiles, then `tail`."""

    elements: int
    loops: int
    tail: int


class Partition(Reply):
    big_cores: int = Field(description="This many cores, the first ones, take the big share.")
    tile: int
    big: Share
    small: Share
    unit: str | None = Field(None, description="What is counted, if not elements.")


class Run(Reply):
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


class Mark(Reply):
    code: Literal["gap", "overlap", "past_end"]
    start: int
    end: int = Field(description="Exclusive.")
    elements: int = Field(description="How many in that range have the fault; fewer than all if scattered.")


class Coverage(Reply):
    """Where the kernel really takes each core, in the partition's unit."""

    elements: int = Field(description="What there is to cover.")
    end: int = Field(description="How far the cores reach.")
    runs: list[Run]
    marks: list[Mark] = Field(description="At most 128 for a code; beyond that, neighbours are joined.")


class Axis(Reply):
    name: str = Field(description='Such as "rows" or "columns". Axes of the tensors may be merged into one.')
    size: int
    tile: int = Field(description="How much of it a pass takes.")


class Work(Reply):
    passes: int
    elements: int = Field(description="At most, since the tiles at the edges are smaller.")


class Schedule(Reply):
    """How a plan that is not flat cuts its tensors."""

    axes: list[Axis]
    unit: str = Field(description="What the partition counts.")
    big: Work
    small: Work
    reduced: str | None = Field(None, description="The name of the axis that is reduced.")
    reduction: str | None = Field(None, description='Such as "row in UB", "streamed" or "across cores".')


class Buffer(Reply):
    name: str
    count: int
    bytes: int = Field(description="Of one buffer.")


class CubeMemory(Reply):
    memory: str = Field(description="L1, L0A, L0B, L0C or bias table.")
    capacity: int
    used: int
    buffers: list[Buffer]


class Cube(Reply):
    """How a matrix product is cut. Core i has the piece in row i % grid[0] and column i / grid[0]."""

    result: list[int] = Field(description="The rows and columns of one result.")
    batches: int
    cores: int
    groups: int = Field(description="The results that are worked on at a time, each by a grid of cores.")
    grid: list[int] = Field(description="The pieces along M and along N.")
    piece: list[int]
    block: list[int] = Field(description="baseM, baseN and baseK.")
    budget: list[CubeMemory]


class PlanReply(Reply):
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
    schedule: Schedule | None = None
    coverage: Coverage
    ub: list[Buffer]
    cube: Cube | None = None
    findings: list[Finding]
    ok: Ok


class Failure(Reply):
    error: Problem


class BatchReply(Reply):
    results: list[PlanReply | Failure] = Field(description="One for each request, in order.")


class EstimateReply(Reply):
    time_us: float
    low_us: float
    high_us: float
    bound: str = Field(description="The largest of `parts_us`.")
    calibrated: bool = Field(description="Whether such a kernel has published timings on such a chip.")
    note: str = Field(description="What the range rests on.")
    l2: str
    parts_us: dict[str, float] = Field(description="The time of each resource by itself.")
    work: dict[str, int] = Field(description="Copies, bursts, bytes and instructions, over all cores.")


class Comparison(Reply):
    """A checked TCubeTiling against the planner's own, by estimate."""

    time_us: float
    our_time_us: float
    ratio: float
    reasons: list[str] = Field(description="Why it is slower; empty if it is within 2%.")
    our_fields: dict[str, int]


class CheckReply(Tensor):
    platform: PlatformSummary
    block_dim: int
    fields: dict[str, int] = Field(description="The fields of the split, as they were read.")
    coverage: Coverage | None = Field(
        description="Null if `block_dim` is outside 1 to 65,535, and for matmul."
    )
    vocabulary: str = Field(description="The set of field names that was recognised.")
    assumes: str = Field(description="The kernel that was assumed.")
    unchecked: list[str] = Field(description="The codes that could not be judged from what was given.")
    cube: Cube | None = None
    estimate: EstimateReply | None = None
    comparison: Comparison | None = None
    findings: list[Finding]
    ok: Ok


class DecodedField(Reply):
    name: str
    value: Any
    meaning: str | None = Field(description="The known name that it stands for.")


class KnownField(Reply):
    name: str
    meaning: str


class Vocabulary(Reply):
    name: str
    fields: list[KnownField]


class DecodeReply(Reply):
    fields: list[DecodedField]
    vocabulary: str | None = Field(description="The nearest one; null if no name is known.")
    missing: list[str] = Field(description="The known names that a check still needs.")
    vocabularies: list[Vocabulary] = Field(description="What `names` may map a field to.")


class Platform(PlatformSummary):
    family: str
    arch: int
    block_bytes: int
    l2_bytes: int | None
    memory_bytes: int | None
    freq_mhz: int | None
    has_datacopypad: bool
    supports_bf16: bool
    cube_cores: int | None
    l1_bytes: int | None
    l0a_bytes: int | None
    l0b_bytes: int | None
    l0c_bytes: int | None
    bias_table_bytes: int | None
    system_workspace_bytes: int


class Platforms(Reply):
    platforms: list[Platform]


class Attribute(Reply):
    name: str
    type: str
    required: bool
    default: Any
    description: str


class Operator(Reply):
    name: str
    summary: str
    aliases: list[str]
    min_inputs: int
    max_inputs: int
    dtypes: list[str]
    attrs: list[Attribute]
    strategies: list[str]


class Operators(Reply):
    ops: list[Operator]


class GenerateReply(Reply):
    files: dict[str, str]


class Health(Reply):
    status: Literal["ok"]
