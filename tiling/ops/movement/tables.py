"""Rearranges a tile inside UB: the Gather instruction, and the table of offsets that steers it."""

from collections.abc import Iterator
from contextlib import contextmanager

from tiling.core.dtypes import FLOAT16, FLOAT32, INT32, UINT8, UINT16, UINT32, DType
from tiling.core.integers import ceil_div
from tiling.kernel.arithmetic import Arithmetic
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Scalar, minimum
from tiling.kernel.instructions import MAX_REPEATS, REPEAT_BYTES
from tiling.kernel.lanes import Temporaries, Value
from tiling.kernel.program import Ref
from tiling.ops.steps import TILE

PIECES = 8  # a table is worked out in this many pieces, so that its temporaries take little of UB
TILE_UNIT = 64  # a piece of float32 lanes is then whole blocks


def word_of(dtype: DType) -> DType:
    """Gather moves 16 or 32 bits: a byte travels as float16, which holds it exactly, and 8 B as two words."""
    return {1: FLOAT16, 2: UINT16}.get(dtype.itemsize, UINT32)


def most_gathered(dtype: DType) -> int:
    """The longest tile that Gather's count form takes."""
    return MAX_REPEATS * REPEAT_BYTES // max(dtype.itemsize, 2) // TILE_UNIT * TILE_UNIT


class Offsets(Arithmetic):
    """Whole numbers held as float32, since the chip has no integer division."""

    def divmod(self, x: Value, divisor: Scalar) -> tuple[Value, Value]:
        # The half keeps every quotient away from a whole number.
        quotient = self.whole(self.binary("Div", self.binary("Add", x, 0.5), divisor), "FLOOR")
        return quotient, self.binary("Sub", x, self.binary("Mul", quotient, divisor))

    def scaled(self, base: Value, x: Value, factor: Value | Scalar) -> Value:
        return self.binary("Add", base, self.binary("Mul", x, factor))

    def in_bytes(self, x: Value, dtype: DType) -> Value:
        return self.convert(self.binary("Mul", x, dtype.itemsize), INT32).view(UINT32)

    def lookup(self, array: Value, x: Value) -> Value:
        return self.step("Gather", FLOAT32, array, self.in_bytes(x, FLOAT32))


class Table:
    """For each word of a tile, the byte offset of its source."""

    def __init__(self, k: Builder, dtype: DType) -> None:
        self.k, self.dtype, self.word = k, dtype, word_of(dtype)
        self.words = ceil_div(dtype.itemsize, 4)  # of one element
        self.piece = TILE * self.words // PIECES
        self.offsets = k.buffer("offsets", TILE * (4 * self.words), UINT32)
        self.temporaries = Temporaries(k, self.piece)
        self._gathered = k.buffer("yWide", TILE * 2, FLOAT16) if dtype.itemsize == 1 else None

    @contextmanager
    def pieces(self, name: str, lanes: Scalar) -> Iterator[tuple[Scalar, Scalar]]:
        """Yields the first lane and the length of each piece."""
        with self.k.loop(f"{name}Piece", ceil_div(lanes, self.piece)) as piece:
            first = self.k.let(f"{name}First", piece * self.piece)
            yield first, self.k.let(f"{name}Length", minimum(self.piece, lanes - first))

    def widened(self, source: Ref, wide: Ref | None, count: Scalar) -> Ref:
        """`source` as words. Bytes need the buffer `wide` for that."""
        if wide is None:
            return source.view(self.word)
        self.k.call("Cast", wide, source.view(UINT8), count=count, mode="NONE")
        return wide

    def gather(self, dst: Ref, words: Ref, count: Scalar) -> None:
        self.k.call(
            "Gather", self._gathered or dst.view(self.word), words, self.offsets, count=count * self.words
        )
        if self._gathered:
            self.k.call("Cast", dst.view(UINT8), self._gathered, count=count, mode="RINT")
