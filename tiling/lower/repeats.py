"""Instructions over the rows of a tile, in the mask and repeat form and within its limits."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from tiling.core.integers import ceil_div
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Scalar, maximum, minimum, select
from tiling.kernel.instructions import REPEAT_BYTES
from tiling.kernel.program import Ref
from tiling.lower.tile import BLOCK_BYTES, BRCB_LANES

MAX_REPEATS = MAX_STRIDE = 255
REPEAT_BLOCKS = REPEAT_BYTES // BLOCK_BYTES
TRANSPOSED_SIDE = 16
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
    with k.loop("batch", ceil_div(total, most)) as batch:
        first = k.let("firstRepeat", batch * most)
        yield first, k.let("repeats", minimum(most, total - first))


def by_rows(k: Builder, name: str, operands: Sequence[Rows], rows: Scalar, columns: Scalar) -> None:
    """One instruction on `rows` by `columns` lanes. The first operand is the result.

    Where the rows are many and short, a call's repeats go down them; otherwise they go along one row.
    """
    itemsize = operands[0].ref.dtype.itemsize
    lanes, block = REPEAT_BYTES // itemsize, BLOCK_BYTES // itemsize
    down: Scalar = False
    if rows != 1:
        down = columns < rows * lanes
        for pitch in dict.fromkeys(operand.pitch for operand in operands):
            down = down & (pitch <= MAX_STRIDE * block)
        down = k.let("down", down)
    row_step, chunk_step = select(down, MAX_REPEATS, 1), select(down, 1, MAX_REPEATS)
    whole = k.let("wholeChunks", columns // lanes)
    calls = k.let("callsInRow", ceil_div(whole, chunk_step) + minimum(columns % lanes, 1))
    with k.loop("call", ceil_div(rows, row_step) * calls) as call:
        row = 0 if rows == 1 else k.let("row", call // calls * row_step)
        chunk = k.let("chunk", minimum((call if rows == 1 else call % calls) * chunk_step, whole))
        k.repeat(
            name,
            *(ref[row * pitch + chunk * (lanes * advances)] for ref, pitch, advances, _ in operands),
            mask=k.let("mask", minimum(lanes, columns - chunk * lanes)),
            times=k.let("repeats", minimum(MAX_REPEATS, select(down, rows - row, maximum(whole - chunk, 1)))),
            strides=tuple(
                select(down, each.pitch // block, REPEAT_BLOCKS * each.advances) for each in operands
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


def reduce_blocks(k: Builder, name: str, dst: Ref, src: Ref, repeats: Scalar) -> None:
    """Reduces each block of whole repeats to one lane."""
    lanes = REPEAT_BYTES // src.dtype.itemsize
    with batches(k, repeats) as (first, times):
        k.repeat(
            name,
            dst[first * REPEAT_BLOCKS],
            src[first * lanes],
            mask=lanes,
            times=times,
            strides=(1, REPEAT_BLOCKS),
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
            by_rows(k, name, operands, planes, half * pitch)


def transpose(k: Builder, dst: Ref, src: Ref, rows: Scalar, pitch: Scalar, height: Scalar) -> None:
    """From `pitch` lines of `height` elements, to `rows` lines of `pitch`.

    A repeat turns 16 lines of one block. The repeats of a call go along the longer side.
    """
    block = BLOCK_BYTES // dst.dtype.itemsize
    down, across = k.let("rowBlocks", ceil_div(rows, block)), k.let("columnGroups", pitch // TRANSPOSED_SIDE)
    tall = k.let("tall", down > across)
    with k.loop("call", select(tall, across, down)) as call:
        row, column = (
            k.let("row", select(tall, 0, call * block)),
            k.let("column", select(tall, call * TRANSPOSED_SIDE, 0)),
        )
        k.repeat(
            "TransDataTo5HD",
            dst[row * pitch + column],
            src[column * height + row],
            mask=TRANSPOSED_SIDE,
            times=select(tall, down, across),
            strides=(
                select(tall, pitch, TRANSPOSED_SIDE // block),
                select(tall, 1, TRANSPOSED_SIDE * height // block),
            ),
            block_strides=(pitch // block, height // block),
        )
