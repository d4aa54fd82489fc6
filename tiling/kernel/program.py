"""A kernel as data: its tensors, its UB buffers and its statements, written over its tiling fields."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from tiling.core.dtypes import DType
from tiling.kernel.expr import Expr, Scalar
from tiling.structs.layout import Struct

# BIND is TQueBind<VECIN, VECOUT>; VECCALC is a TBuf.
Position = Literal["VECIN", "VECOUT", "BIND", "VECCALC"]
Pipe = Literal["MTE2", "V", "MTE3", "S"]  # loads, vector instructions, stores and the scalar unit


@dataclass(frozen=True)
class Tensor:
    """A kernel argument in GM. The kernel sees it as `dtype`, which for complex data is its parts' type.

    With `parts` it is a tensor list (ListTensorDesc): that many inputs or outputs, from `index` on.
    """

    name: str
    role: Literal["input", "output", "workspace"]
    index: int
    dtype: DType
    parts: int | None = None


@dataclass(frozen=True)
class Buffer:
    """One InitBuffer call: `count` buffers of `bytes` each, made only if `when` holds."""

    name: str
    position: Position
    count: int
    bytes: Scalar
    when: Scalar = True


@dataclass(frozen=True)
class Local:
    """A LocalTensor: a TBuf's one buffer, or whichever buffer of a queue was last taken under this name."""

    name: str
    buffer: Buffer


@dataclass(frozen=True)
class Ref:
    """An address in GM or UB, `offset` elements of `dtype` into `base`."""

    base: Tensor | Local
    dtype: DType
    offset: Scalar = 0
    part: Scalar = 0  # which tensor of a list

    def of(self, part: Scalar) -> Ref:
        return replace(self, part=part)

    def __getitem__(self, offset: Scalar) -> Ref:
        return replace(self, offset=self.offset + offset)

    def view(self, dtype: DType) -> Ref:
        """The same address as another type: ReinterpretCast."""
        old, new = self.dtype.itemsize, dtype.itemsize
        offset = self.offset * (old // new) if old >= new else self.offset // (new // old)
        return replace(self, dtype=dtype, offset=offset)


@dataclass(frozen=True)
class Let:
    """Declares a scalar of a C type; with `declares` off, assigns to one."""

    name: str
    value: Scalar
    ctype: str = "int64_t"
    declares: bool = True


@dataclass(frozen=True)
class For:
    """`independent` promises that no pass touches a byte of UB that another pass writes."""

    name: str
    count: Scalar
    body: Block
    independent: bool = False


@dataclass(frozen=True)
class If:
    condition: Expr
    then: Block
    otherwise: Block = ()


@dataclass(frozen=True)
class Stage:
    """A named step, such as CopyIn. It holds no queue tensor when it starts or ends."""

    name: str
    body: Block


@dataclass(frozen=True)
class QueueOp:
    """`route` is given to compute inside a bound queue: the pipes that this EnQue or DeQue joins."""

    op: Literal["AllocTensor", "EnQue", "DeQue", "FreeTensor"]
    local: Local
    dtype: DType
    route: tuple[Pipe, Pipe] | None = None


@dataclass(frozen=True)
class Copy:
    """`rows` pieces of `count` elements between GM and UB, by DataCopyPad if `padded`, else by DataCopy.

    A gap runs from the end of one piece to the start of the next: elements in GM, blocks in UB.
    A padded load can put `left` and `right` elements of `fill` around each piece.
    """

    dst: Ref
    src: Ref
    count: Scalar
    padded: bool
    rows: Scalar = 1
    gm_gap: Scalar = 0
    ub_gap: Scalar = 0
    left: Scalar = 0
    right: Scalar = 0
    fill: Scalar | None = None

    @property
    def name(self) -> str:
        return "DataCopyPad" if self.padded else "DataCopy"

    @property
    def loads(self) -> bool:
        return isinstance(self.src.base, Tensor)

    @property
    def gm(self) -> Ref:
        return self.src if self.loads else self.dst

    @property
    def ub(self) -> Ref:
        return self.dst if self.loads else self.src


@dataclass(frozen=True)
class Repeat:
    """The mask and repeat form of a call: `times` repeats, each of at most 8 blocks of an operand.

    Both tuples hold a number for the result and then for each tensor operand. `strides` lead from one
    repeat to the next, and `block_strides` from one block of a repeat to the next. They count blocks,
    except that a reduction's result strides by the results of one repeat.
    """

    times: Scalar
    strides: tuple[Scalar, ...]
    block_strides: tuple[Scalar, ...]


@dataclass(frozen=True)
class Call:
    """An entry of the instruction table. With `repeat`, `count` is the mask: the lanes of each repeat."""

    name: str
    dst: Ref
    args: tuple[Ref | Scalar, ...]
    count: Scalar
    mode: str | None = None
    repeat: Repeat | None = None

    @property
    def dtype(self) -> DType:
        """The type that the instruction works on: that of its data, not of a mask or of offsets."""
        source = self.args[0]
        return (
            source.dtype
            if self.name in ("Cast", "Compare", "Compares") and isinstance(source, Ref)
            else self.dst.dtype
        )


@dataclass(frozen=True)
class GetValue:
    """Declares a scalar, read from UB."""

    name: str
    src: Ref


@dataclass(frozen=True)
class SetValue:
    dst: Ref
    value: Scalar


@dataclass(frozen=True)
class Sync:
    """`waiter` waits for all that `setter` has been given: a flag pair, or within one pipe a PipeBarrier."""

    setter: Pipe
    waiter: Pipe


@dataclass(frozen=True)
class Require:
    """Reports a finding if the user's data breaks `condition`. The kernel goes on, so it guards itself."""

    condition: Expr
    code: str
    text: str


@dataclass(frozen=True)
class MatMul:
    """One IterateAll of the vendor's Matmul object: `rows` x `columns` of C = A B + bias, all in GM.

    The object takes K, the pitches and its blocks from the TCubeTiling with which the struct starts.
    """

    c: Ref
    a: Ref
    b: Ref
    bias: Ref | None
    rows: Scalar
    columns: Scalar
    trans_a: bool
    trans_b: bool


Statement = Require | Let | For | If | Stage | QueueOp | Copy | Call | GetValue | SetValue | Sync | MatMul
Block = tuple[Statement, ...]


@dataclass(frozen=True)
class Program:
    """Every core runs the phases in turn, with a SyncAll between two."""

    name: str
    struct: Struct
    tensors: tuple[Tensor, ...]
    buffers: tuple[Buffer, ...]
    phases: tuple[Block, ...]

    def statements(self) -> Iterator[Statement]:
        for phase in self.phases:
            yield from walk(phase)


def walk(block: Iterable[Statement]) -> Iterator[Statement]:
    """Every statement, nested ones too, in the order written."""
    for statement in block:
        yield statement
        if isinstance(statement, For | Stage):
            yield from walk(statement.body)
        elif isinstance(statement, If):
            yield from walk(statement.then + statement.otherwise)
