"""Instructions over the rows of a tile, in the mask and repeat form and within its limits."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce
from operator import and_
from typing import Any, NamedTuple

from tiling.core.integers import ceil_div
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Expr, Scalar, maximum, minimum, select
from tiling.kernel.instructions import BLOCK_BYTES, MAX_REPEATS, REPEAT_BLOCKS, REPEAT_BYTES, TRANSPOSED_ROWS
from tiling.kernel.program import Ref
from tiling.lower.tile import BRCB_LANES

MAX_STRIDE = 255
FOLDS = 12  # halvings that bring the most rows of a tile down to one


class Rows(NamedTuple):
    """An operand whose rows lie `pitch` elements apart; 0 makes one row serve them all.

    Unless it `advances`, a row's one repeat serves all its columns, and with `block_stride` 0 its one block.
    """

    ref: Ref
    pitch: Scalar
    advances: bool = True
    block_stride: int = 1


@contextmanager
def batches(k: Builder, total: Scalar, most: int = MAX_REPEATS) -> Iterator[tuple[Scalar, Scalar]]:
    """Cuts repeats into calls. Yields the first repeat of each, and how many it has."""
    if total == 1:
        yield 0, 1
        return
    with k.loop("batch", ceil_div(total, most), independent=True) as batch:
        first = k.let("firstRepeat", batch * most)
        yield first, k.let("repeats", minimum(most, total - first))


class RowCalls:
    """Writes instructions on so many rows and columns, of lanes as wide as these operands'.

    Where the rows are many and short, a call's repeats go down them; otherwise they go along one row.
    The variables that say so are declared once, and serve until other calls are prepared.
    """

    def __init__(self, k: Builder, operands: Sequence[Rows], rows: Scalar, columns: Scalar) -> None:
        self.k, self.shape = k, self.shape_of(operands, rows, columns)
        self.rows, self.columns, itemsize, *pitches = self.shape
        self.lanes, self.block = REPEAT_BYTES // itemsize, BLOCK_BYTES // itemsize
        self.down: Scalar = False
        self.row_step: Scalar = 1
        self.chunk_step: Scalar = MAX_REPEATS
        if rows != 1:
            near = (pitch <= MAX_STRIDE * self.block for pitch in pitches)
            self.down = k.let("down", reduce(and_, near, columns < rows * self.lanes), "bool")
            self.row_step = k.let("rowsInCall", select(self.down, MAX_REPEATS, 1))
            self.chunk_step = k.let("chunksInCall", select(self.down, 1, MAX_REPEATS))
        self.whole = k.let("wholeChunks", columns // self.lanes)
        tails = minimum(columns % self.lanes, 1)
        self.calls = k.let("callsInRow", ceil_div(self.whole, self.chunk_step) + tails)

    @staticmethod
    def shape_of(operands: Sequence[Rows], rows: Scalar, columns: Scalar) -> tuple[Any, ...]:
        """All that the variables depend on. A constant pitch is always short."""
        pitches = dict.fromkeys(operand.pitch for operand in operands if isinstance(operand.pitch, Expr))
        return rows, columns, operands[0].ref.dtype.itemsize, *pitches

    def write(self, name: str, operands: Sequence[Rows]) -> None:
        """The first operand is the result."""
        k, down, lanes = self.k, self.down, self.lanes
        with ExitStack() as loops:
            row: Scalar = 0
            if self.rows != 1:
                band = loops.enter_context(
                    k.loop("band", ceil_div(self.rows, self.row_step), independent=True)
                )
                row = k.let("row", band * self.row_step)
            # A result that does not advance is accumulated, call after call.
            call = loops.enter_context(k.loop("call", self.calls, independent=operands[0].advances))
            chunk = k.let("chunk", minimum(call * self.chunk_step, self.whole))
            wanted = select(down, self.rows - row, maximum(self.whole - chunk, 1))
            k.repeat(
                name,
                *(ref[row * pitch + chunk * (lanes * advances)] for ref, pitch, advances, _ in operands),
                mask=k.let("mask", minimum(lanes, self.columns - chunk * lanes)),
                times=k.let("repeats", minimum(MAX_REPEATS, wanted)),
                strides=tuple(
                    select(down, each.pitch // self.block, REPEAT_BLOCKS * each.advances) for each in operands
                ),
                block_strides=tuple(operand.block_stride for operand in operands),
            )


def spread(k: Builder, dst: Ref, src: Ref, lanes: Scalar) -> None:
    """Fills a block with each lane."""
    block = BLOCK_BYTES // dst.dtype.itemsize
    # A call's source starts on a block, and for 16-bit lanes that takes an even number of repeats.
    with batches(k, ceil_div(lanes, BRCB_LANES), MAX_REPEATS - 1) as (first, times):
        k.repeat(
            "Brcb",
            dst[first * BRCB_LANES * block],
            src[first * BRCB_LANES],
            mask=BRCB_LANES,
            times=times,
            strides=(REPEAT_BLOCKS,),
        )


def reduce_blocks(k: Builder, name: str, dst: Ref, src: Rows, rows: Scalar, columns: Scalar) -> None:
    """Reduces each block to one lane, in rows of at most a repeat. A row's results take a block."""
    strides = 1, src.pitch // (BLOCK_BYTES // dst.dtype.itemsize)
    with batches(k, rows) as (first, times):
        k.repeat(
            name,
            dst[first * REPEAT_BLOCKS],
            src.ref[first * src.pitch],
            mask=columns,
            times=times,
            strides=strides,
        )


def fold_rows(k: Builder, name: str, x: Ref, planes: Scalar, rows: Scalar, pitch: Scalar) -> None:
    """Reduces each plane to its first row, by halves, which keeps the error of a sum small."""
    left = k.let("rowsLeft", rows)
    with k.loop("fold", FOLDS), k.when(left > 1):
        half = k.let("half", left // 2)
        k.assign(left, left - half)
        if planes == 1:
            k.call(name, x, x, x[left * pitch], count=half * pitch)
        else:
            operands = [Rows(ref, rows * pitch) for ref in (x, x, x[left * pitch])]
            RowCalls(k, operands, planes, half * pitch).write(name, operands)


def transpose(k: Builder, dst: Ref, src: Ref, rows: Scalar, pitch: Scalar, height: Scalar) -> None:
    """From `pitch` lines of `height` elements, to `rows` lines of `pitch`.

    A repeat turns 16 lines of one block. The repeats of a call go along the longer side.
    """
    block = BLOCK_BYTES // dst.dtype.itemsize
    down, across = k.let("rowBlocks", ceil_div(rows, block)), k.let("columnGroups", pitch // TRANSPOSED_ROWS)
    tall = k.let("tall", down > across)
    with k.loop("call", select(tall, across, down), independent=True) as call:
        row, column = (
            k.let("row", select(tall, 0, call * block)),
            k.let("column", select(tall, call * TRANSPOSED_ROWS, 0)),
        )
        k.repeat(
            "TransDataTo5HD",
            dst[row * pitch + column],
            src[column * height + row],
            mask=TRANSPOSED_ROWS,
            times=select(tall, down, across),
            strides=(
                select(tall, pitch, TRANSPOSED_ROWS // block),
                select(tall, 1, TRANSPOSED_ROWS * height // block),
            ),
            block_strides=(pitch // block, height // block),
        )
