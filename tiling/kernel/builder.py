"""Writes a program statement by statement, in the order and nesting of the Python that calls it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any, Literal

from platform_profiles import Platform
from tiling.core.dtypes import DType
from tiling.core.integers import ceil_div, round_up
from tiling.kernel.expr import Expr, Scalar, var
from tiling.kernel.hardware import storage
from tiling.kernel.program import (
    Block,
    Buffer,
    Call,
    Copy,
    For,
    GetValue,
    If,
    Let,
    Local,
    Pipe,
    Position,
    Program,
    QueueOp,
    Ref,
    Repeat,
    Require,
    SetValue,
    Stage,
    Statement,
    Sync,
    Tensor,
)
from tiling.kernel.verifier import InvalidProgram, verify
from tiling.structs.layout import Struct

Route = tuple[Pipe, Pipe] | None


class Builder:
    def __init__(self, platform: Platform) -> None:
        self.platform = platform
        self._tensors: dict[str, list[Tensor]] = {"input": [], "output": [], "workspace": []}
        self._buffers: list[Buffer] = []
        self._phases: list[Block] = []
        self._block: list[Statement] = []
        self._depth = 0  # of the loops, branches and stages that are open

    def program(self, name: str, struct: Struct) -> Program:
        tensors = tuple(tensor for group in self._tensors.values() for tensor in group)
        program = Program(name, struct, tensors, tuple(self._buffers), (*self._phases, self._phase()))
        verify(program)
        return program

    def _phase(self) -> Block:
        if self._depth:
            raise InvalidProgram("a phase cannot end inside a loop, a branch or a stage")
        return tuple(self._block)

    def emit(self, *statements: Statement) -> None:
        self._block.extend(statements)

    # Memory

    def tensor(
        self, name: str, role: Literal["input", "output", "workspace"], dtype: DType, parts: int | None = None
    ) -> Ref:
        """The next kernel argument of this role, or a list of `parts` tensors. `copy` counts in `dtype`."""
        earlier = self._tensors[role]
        index = earlier[-1].index + (earlier[-1].parts or 1) if earlier else 0
        tensor = Tensor(name, role, index, storage(dtype, self.platform), parts)
        self._tensors[role].append(tensor)
        return Ref(tensor, dtype)

    def queue(self, name: str, position: Position, count: int, size: Scalar, when: Scalar = True) -> Buffer:
        self._buffers.append(Buffer(name, position, count, size, when))
        return self._buffers[-1]

    def buffer(self, name: str, size: Scalar, dtype: DType) -> Ref:
        """A TBuf of `size` bytes."""
        return Ref(Local(name, self.queue(f"{name}Buf", "VECCALC", 1, size)), dtype)

    # Scalars and control

    def let(self, name: str, value: Scalar, ctype: str = "int64_t") -> Expr:
        self.emit(Let(name, value, ctype))
        return var(name)

    def assign(self, variable: Expr, value: Scalar, ctype: str = "int64_t") -> None:
        self.emit(Let(variable.args[0], value, ctype, declares=False))

    @contextmanager
    def _nested(self, close: Callable[[Block], Statement], value: Any = None) -> Iterator[Any]:
        outer, self._block = self._block, []
        self._depth += 1
        yield value
        self._depth -= 1
        body, self._block = tuple(self._block), outer
        self.emit(close(body))

    def loop(self, name: str, count: Scalar, independent: bool = False) -> AbstractContextManager[Expr]:
        return self._nested(lambda body: For(name, count, body, independent), var(name))

    def when(self, condition: Expr) -> AbstractContextManager[None]:
        return self._nested(lambda body: If(condition, body))

    def otherwise(self) -> AbstractContextManager[None]:
        """The else branch of the `when` just closed."""
        last = self._block.pop() if self._block else None
        if not isinstance(last, If) or last.otherwise:
            raise InvalidProgram("`otherwise` must directly follow a `when`")
        return self._nested(lambda body: replace(last, otherwise=body))

    def stage(self, name: str) -> AbstractContextManager[None]:
        return self._nested(lambda body: Stage(name, body))

    def require(self, condition: Expr, code: str, text: str) -> None:
        self.emit(Require(condition, code, text))

    def sync_all(self) -> None:
        """Ends a phase."""
        self._phases.append(self._phase())
        self._block = []

    def sync(self, setter: Pipe, waiter: Pipe) -> None:
        self.emit(Sync(setter, waiter))

    # Queues

    def alloc(self, queue: Buffer, name: str, dtype: DType) -> Ref:
        self.emit(QueueOp("AllocTensor", Local(name, queue), storage(dtype, self.platform)))
        return Ref(Local(name, queue), dtype)

    def deque(self, queue: Buffer, name: str, dtype: DType, route: Route = None) -> Ref:
        self.emit(QueueOp("DeQue", Local(name, queue), storage(dtype, self.platform), route))
        return Ref(Local(name, queue), dtype)

    def enque(self, local: Ref, route: Route = None) -> None:
        assert isinstance(local.base, Local)
        self.emit(QueueOp("EnQue", local.base, storage(local.dtype, self.platform), route))

    def free(self, local: Ref) -> None:
        assert isinstance(local.base, Local)
        self.emit(QueueOp("FreeTensor", local.base, storage(local.dtype, self.platform)))

    # Instructions

    def copy(
        self,
        dst: Ref,
        src: Ref,
        count: Scalar,
        rows: Scalar = 1,
        gm_pitch: Scalar | None = None,
        ub_pitch: Scalar | None = None,
        whole_blocks: bool = False,
    ) -> None:
        """A load or a store, by DataCopyPad where the chip has it. Pitches run from start to start.

        Elsewhere DataCopy rounds `count` down; `whole_blocks` rounds it up first.
        """
        gm = src if isinstance(src.base, Tensor) else dst
        assert isinstance(gm.base, Tensor)
        dtype, padded = gm.base.dtype, self.platform.has_datacopypad
        words, block = gm.dtype.itemsize // dtype.itemsize, self.platform.block_bytes // dtype.itemsize
        count = count * words
        if whole_blocks and not padded:
            count = round_up(count, block)
        gm_gap = 0 if gm_pitch is None else gm_pitch * words - count
        ub_gap = 0 if ub_pitch is None else ub_pitch * words // block - ceil_div(count, block)
        self.emit(Copy(dst.view(dtype), src.view(dtype), count, padded, rows, gm_gap, ub_gap))

    def call(self, name: str, dst: Ref, *args: Ref | Scalar, count: Scalar, mode: str | None = None) -> None:
        self.emit(Call(name, dst, args, count, mode))

    def repeat(
        self,
        name: str,
        dst: Ref,
        *args: Ref | Scalar,
        mask: Scalar,
        times: Scalar,
        strides: tuple[Scalar, ...],
        block_strides: tuple[Scalar, ...] | None = None,
        mode: str | None = None,
    ) -> None:
        """A call in the mask and repeat form; see `Repeat`. By default a repeat's blocks are contiguous."""
        self.emit(
            Call(name, dst, args, mask, mode, Repeat(times, strides, block_strides or (1,) * len(strides)))
        )

    def get_value(self, name: str, src: Ref) -> Expr:
        self.emit(GetValue(name, src))
        return var(name)

    def set_value(self, dst: Ref, value: Scalar) -> None:
        self.emit(SetValue(dst, value))
