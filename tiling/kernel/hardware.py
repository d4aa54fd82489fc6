"""The limits of copies, queues and UB, and whether a chip can run a program at all.

Figures follow the vendor's pages on DataCopy, DataCopyPad, TPipe and TQue (asc-devkit 0da921b91).
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from platform_profiles import Platform
from tiling.core import limits
from tiling.core.dtypes import (
    BFLOAT16,
    BOOL,
    COMPLEX32,
    COMPLEX64,
    FLOAT16,
    FLOAT32,
    UINT8,
    UINT16,
    UINT32,
    DType,
)
from tiling.core.integers import Constant, round_up
from tiling.kernel.expr import evaluator
from tiling.kernel.instructions import INSTRUCTIONS, has, types
from tiling.kernel.program import Buffer, Call, Copy, Program, Statement

MAX_BUFFERS = 64
MAX_ROWS = Constant(4095, "MAX_COPY_ROWS")  # the blockCount of a copy
# The stack has 32 KiB. It holds the kernel object, with a GlobalTensor for each input, and the tiling struct.
MAX_COPIED_STRUCT_BYTES, MAX_SEPARATE_INPUTS = 16384, 256
MAX_PADDING_BYTES = 32
SCRATCH_BYTES = 8192
# InitBuffer does not avoid the framework's scratch (kernel_utils_constants.h, TMP_UB_OFFSET).
SCRATCH_ADDRESS = {1001: 253952, 2002: 253952, 2201: 188416, 3002: 253952, 3510: 253952}
NO_FLAG_PAIRS = (3002,)
# These have no mode that keeps inf and NaN (torch_npu's page on INF_NAN_MODE_ENABLE). The boundary-value
# appendix describes saturation for float16 alone.
SATURATING = (1001, 2002, 3002)
NO_LIST_DESCRIPTOR = (1001, 3002)  # ListTensorDesc
NO_PADDED_BFLOAT16 = (3002,)  # DataCopyPad calls copy_gm_to_ubuf_align, which has no form for it
NO_TILING_MACROS = (1001,)  # REGISTER_TILING_DEFAULT and GET_TILING_DATA
# These have vector cores of their own, a task type to choose them, and SyncAll with no workspace.
SPLIT_CORES = (2201, 3510)

_PLAIN = types("i8 u8 i16 u16 i32 u32 f16 f32")
_WIDE = types("i64 u64 f64")


class Fault(NamedTuple):
    """A broken rule. Faults of one code and instruction about one `subject` make one finding."""

    code: str
    subject: str
    text: str
    size: int | None = None
    elements: int = 0


def saturates(call: Call, arch: int) -> bool:
    """Whether a result of inf becomes the largest finite number, and one of NaN becomes 0."""
    computes = not INSTRUCTIONS[call.name].moves and call.name != "Duplicate"
    return arch in SATURATING and call.dst.dtype == FLOAT16 and computes


def saturating(program: Program, platform: Platform) -> bool:
    return any(isinstance(each, Call) and saturates(each, platform.arch) for each in program.statements())


def gather_reach(arch: int, itemsize: int) -> int:
    """The bytes of its source that Gather can address. Some archs have 16-bit indices for narrow types."""
    return 2**16 * itemsize if arch in (3002, 3510) and itemsize <= 2 else 2**32


def queue_buffers(arch: int) -> int:
    """How many buffers all the queues of one position share: each needs an event id."""
    return 4 if arch == 1001 else 8


class CopyLimits(NamedTuple):
    length_bytes: int
    gm_gap_bytes: int
    ub_gap_blocks: int


def copy_limits(platform: Platform, padded: bool) -> CopyLimits:
    if not padded:
        return CopyLimits(65535 * platform.block_bytes, 65535 * platform.block_bytes, 65535)
    if platform.arch == 3510:
        return CopyLimits(limits.COPY_BYTES, 2**40 - 1, 65535)
    return CopyLimits(limits.COPY_BYTES, 2**32 - 1, 2**32 - 1)


def copy_types(platform: Platform, padded: bool) -> frozenset[DType]:
    if padded and not platform.has_datacopypad:
        return frozenset()
    found = _PLAIN if padded and platform.arch == 3002 else _PLAIN | _WIDE
    if platform.arch in (2201, 3002, 3510):
        found |= {BFLOAT16}
    return found | {BOOL, COMPLEX32, COMPLEX64} if platform.arch == 3510 else found


def storage(dtype: DType, platform: Platform) -> DType:
    """The type that a tensor is moved as: its own if the chip's copies take that, else words of it."""
    dtype = {BOOL: UINT8, COMPLEX32: FLOAT16, COMPLEX64: FLOAT32}.get(dtype, dtype)
    if dtype in copy_types(platform, platform.has_datacopypad):
        return dtype
    return UINT16 if dtype.itemsize == 2 else UINT32


def lacks(statement: Statement, platform: Platform) -> str | None:
    """What the chip lacks to run this statement."""
    if isinstance(statement, Copy) and statement.src.dtype not in copy_types(platform, statement.padded):
        return f"{statement.name} for {statement.src.dtype}"
    if isinstance(statement, Call):
        name, dtype, mode, result = statement.name, statement.dtype, statement.mode, statement.dst.dtype
        if not has(platform.arch, name, dtype, mode, result, statement.repeat is not None):
            return f"Cast from {dtype} to {result}" if name == "Cast" else f"{name} for {dtype}"
    return None


def missing(program: Program, platform: Platform) -> list[str]:
    """Everything that the chip lacks to run this program, each once."""
    return list(
        dict.fromkeys(filter(None, (lacks(statement, platform) for statement in program.statements())))
    )


def uses_scratch(call: Call, arch: int) -> bool:
    entry = INSTRUCTIONS[call.name]
    return arch in entry.scratch or bool(call.repeat and entry.repeat and arch in entry.repeat.scratch)


def usable_ub(program: Program, platform: Platform) -> int:
    """The UB that a program's buffers may fill: all of it, unless an instruction uses the scratch."""
    for statement in program.statements():
        if isinstance(statement, Call) and uses_scratch(statement, platform.arch):
            return min(platform.ub_bytes, SCRATCH_ADDRESS[platform.arch])
    return platform.ub_bytes


Allocator = Callable[[Mapping[str, Any], int], Iterator[tuple[Buffer, int]]]


def allocator(program: Program) -> Allocator:
    """`allocations` for one program, with its expressions prepared once."""
    buffers = [(buffer, evaluator(buffer.when), evaluator(buffer.bytes)) for buffer in program.buffers]

    def allocate(fields: Mapping[str, Any], block: int) -> Iterator[tuple[Buffer, int]]:
        scope = {"tiling": fields}
        for buffer, when, size in buffers:
            if when(scope):
                yield buffer, round_up(size(scope), block)

    return allocate


def allocations(program: Program, fields: Mapping[str, Any], block: int) -> Iterator[tuple[Buffer, int]]:
    """The buffers that these tiling fields call for, each with the bytes that one of its kind takes."""
    return allocator(program)(fields, block)
