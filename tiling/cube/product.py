"""A matrix product, and the part of a `TCubeTiling` that says how it is cut."""

from collections.abc import Mapping
from typing import NamedTuple

from platform_profiles import Platform
from tiling.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT8, INT32, DType
from tiling.core.errors import Unsupported
from tiling.core.integers import Number, ceil_div, round_up
from tiling.structs.cube import CUBE_FIELDS

# The cube unit works on fractals: 16 rows of 32 bytes.
FRACTAL_ROWS, FRACTAL_ROW_BYTES = 16, 32
FRACTAL_BYTES = FRACTAL_ROWS * FRACTAL_ROW_BYTES
SUM_BYTES = 4  # L0C and the bias table hold float32 or int32
MOST_CUBE_CORES = {2201: 24, 3510: 36}  # for each architecture on which products are planned
# For each dtype of the operands, those of the result; the first is the default.
RESULTS = {FLOAT16: (FLOAT16, FLOAT32), BFLOAT16: (BFLOAT16, FLOAT32), FLOAT32: (FLOAT32,), INT8: (INT32,)}


def bias_types(dtype: DType, arch: int) -> tuple[DType, ...]:
    """From the table of types on the vendor's page on `Matmul`."""
    if dtype == INT8:
        return (INT32,)
    return (FLOAT32, *[FLOAT16] * (dtype != BFLOAT16), *[BFLOAT16] * (arch == 3510))


class Form(NamedTuple):
    """What a kernel is compiled for. A transposed A lies as [K, M], and a transposed B as [N, K]."""

    dtype: DType
    result: DType
    bias: DType | None
    trans_a: bool
    trans_b: bool

    @property
    def c0(self) -> int:
        """The elements in a row of a fractal."""
        return FRACTAL_ROW_BYTES // self.dtype.itemsize


class Product(NamedTuple):
    """`batches` times C[m, n] = A[m, k] B[k, n]. An operand that is broadcast has fewer matrices."""

    form: Form
    m: Number
    n: Number
    k: Number
    batches: Number = 1
    a_matrices: Number = 1
    b_matrices: Number = 1


class Memories(NamedTuple):
    """The bytes of one cube core."""

    l1: int
    l0a: int
    l0b: int
    l0c: int
    bias_table: int

    @staticmethod
    def of(platform: Platform) -> "Memories":
        p = platform
        if p.arch not in MOST_CUBE_CORES:
            raise Unsupported("platform", f"matmul serves Atlas A2, Atlas A3 and Ascend 950, not {p.name}")
        if not (p.cube_cores and p.l1_bytes and p.l0a_bytes and p.l0b_bytes and p.l0c_bytes):
            reason = "give cube_cores, l1_bytes, l0a_bytes, l0b_bytes, l0c_bytes and bias_table_bytes"
            raise Unsupported("platform", f"the cube unit of {p.name} is not described; {reason}")
        return Memories(p.l1_bytes, p.l0a_bytes, p.l0b_bytes, p.l0c_bytes, p.bias_table_bytes or 0)


class Cut(NamedTuple):
    """The fields of `TCubeTiling` that are a matter of choice, under their own names.

    Each core takes a piece of C, and works through it in base blocks. One load brings `stepM` x `stepKa`
    blocks of A into L1, which has room for `depthA1` of them; likewise for B.
    """

    usedCoreNum: Number
    singleCoreM: Number
    singleCoreN: Number
    baseM: Number
    baseN: Number
    baseK: Number
    depthA1: Number
    depthB1: Number
    stepM: Number
    stepN: Number
    stepKa: Number
    stepKb: Number
    iterateOrder: Number  # 0 goes down M first, 1 along N
    dbL0A: Number
    dbL0B: Number
    dbL0C: Number

    @staticmethod
    def of(fields: Mapping[str, Number]) -> "Cut":
        return Cut(*(fields[name] for name in Cut._fields))


def grid(product: Product, cut: Cut) -> tuple[Number, Number]:
    """The pieces of one result along M and along N. Core i has piece (i % rows, i / rows % columns)."""
    return ceil_div(product.m, cut.singleCoreM), ceil_div(product.n, cut.singleCoreN)


def l1_blocks(form: Form, base_m: Number, base_n: Number, base_k: Number) -> tuple[Number, Number]:
    """The bytes of a base block of A and of B in L1, where the last axis takes whole fractals."""
    c0, size = form.c0, form.dtype.itemsize
    if c0 <= FRACTAL_ROWS:  # a legal block has them
        return base_m * base_k * size, base_n * base_k * size
    a = round_up(base_m, c0) * base_k if form.trans_a else base_m * round_up(base_k, c0)
    b = base_n * round_up(base_k, c0) if form.trans_b else round_up(base_n, c0) * base_k
    return a * size, b * size


class Buffers(NamedTuple):
    """`count` blocks of `bytes` each, in one of the `Memories`."""

    memory: str
    name: str
    count: Number
    bytes: Number


def buffers(form: Form, cut: Cut) -> list[Buffers]:
    a, b = l1_blocks(form, cut.baseM, cut.baseN, cut.baseK)
    size = form.dtype.itemsize
    return [
        Buffers("l1", "A", cut.depthA1, a),
        Buffers("l1", "B", cut.depthB1, b),
        *([Buffers("l1", "bias", 1, cut.baseN * form.bias.itemsize)] if form.bias else []),
        Buffers("l0a", "A", cut.dbL0A, cut.baseM * cut.baseK * size),
        Buffers("l0b", "B", cut.dbL0B, cut.baseN * cut.baseK * size),
        Buffers("l0c", "C", cut.dbL0C, cut.baseM * cut.baseN * SUM_BYTES),
        *([Buffers("bias_table", "bias", 1, cut.baseN * SUM_BYTES)] if form.bias else []),
    ]


def cube_fields(product: Product, cut: Cut) -> dict[str, Number]:
    """All of `TCubeTiling`. Of the reserved fields, those that the vendor's library sets are set alike."""
    taken = buffers(product.form, cut)
    return {
        **dict.fromkeys(CUBE_FIELDS, 0),
        **dict.fromkeys(("batchM", "batchN", "singleBatchM", "singleBatchN"), 1),
        **dict.fromkeys(("Ka", "Kb", "singleCoreK"), product.k),
        **cut._asdict(),
        "M": product.m,
        "N": product.n,
        "isBias": int(product.form.bias is not None),
        "shareL1Size": sum(each.count * each.bytes for each in taken if each.memory == "l1"),
        "shareL0CSize": sum(each.count * each.bytes for each in taken if each.memory == "l0c"),
    }
