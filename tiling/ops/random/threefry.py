"""Threefry-2x32 with 13 rounds, in the instructions of a vector core.

The generator is that of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
It only adds, rotates and xors; Philox needs the high half of a product, which arch 2201 cannot give.
"""

import struct

from tiling.core.dtypes import FLOAT32, INT32, UINT32
from tiling.core.integers import Number
from tiling.kernel.arithmetic import Arithmetic
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Expr, field, minimum
from tiling.kernel.lanes import Value
from tiling.structs.layout import Field

ROUNDS = 13
ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
PARITY = 0x1BD11BDA
INJECTIONS = ROUNDS // 4 + 1  # the key is added first, and after every fourth round
WORD = 2**32
FRACTION_BITS = 24  # as many as a float32 holds exactly

FIELDS = (Field("firstCounter", "int64_t"), Field("roundKey", "int32_t", (2 * INJECTIONS,)))


def _signed(value: Number) -> Number:
    """The low 32 bits of a value that is not negative, as an int32."""
    return (value + WORD // 2) % WORD - WORD // 2


def round_keys(seed: float) -> tuple[int, ...]:
    """A whole seed is the 64-bit key itself; any other gives its bits as a float64."""
    whole = seed == int(seed) and -(2**63) <= seed < 2**64
    high, low = divmod(
        int(seed) % 2**64 if whole else int.from_bytes(struct.pack("<d", seed), "little"), WORD
    )
    words = low, high, low ^ high ^ PARITY
    return tuple(_signed(key) for i in range(INJECTIONS) for key in (words[i % 3], words[(i + 1) % 3] + i))


def _xor(code: Arithmetic, a: Value, b: Value) -> Value:
    return code.binary("Sub", code.bitwise("Or", a, b), code.bitwise("And", a, b))


def _shift(code: Arithmetic, name: str, x: Value, bits: int) -> Value:
    return code.step(name, UINT32, x.view(UINT32), bits).view(INT32)


def _counters(k: Builder, code: Arithmetic, offset: Expr, count: Expr) -> tuple[Value, Value]:
    """The low and high words of each lane's counter. A pass may cross a multiple of 2^32."""
    counter = k.let("counter", field("firstCounter") + offset)
    low = k.let("counterLow", _signed(counter), "int32_t")
    high = k.let("counterHigh", counter // WORD, "int32_t")
    last = k.let("lastBeforeCarry", minimum(WORD - counter % WORD, count) - 1, "int32_t")
    lane = code.step("CreateVecIndex", INT32, 0)
    carry = _shift(code, "ShiftRight", code.binary("Sub", last, lane), 31)
    return code.binary("Add", lane, low), code.binary("Add", carry, high)


def fractions(k: Builder, code: Arithmetic, offset: Expr, count: Expr) -> Value:
    """A float32 in [0, 1) for each element of a pass: the top bits of the word that was mixed last."""

    def inject(words: tuple[Value, Value], number: int) -> tuple[Value, Value]:
        a, b = (code.binary("Add", word, field("roundKey", 2 * number + i)) for i, word in enumerate(words))
        return a, b

    a, b = inject(_counters(k, code, offset, count), 0)
    for done in range(ROUNDS):
        a, bits = code.binary("Add", a, b), ROTATIONS[done % 8]
        turned = code.bitwise(
            "Or", _shift(code, "ShiftLeft", b, bits), _shift(code, "ShiftRight", b, 32 - bits)
        )
        b = _xor(code, turned, a)
        if done % 4 == 3:
            a, b = inject((a, b), done // 4 + 1)
    top = code.convert(_shift(code, "ShiftRight", b, 32 - FRACTION_BITS), FLOAT32)
    return code.binary("Mul", top, 2.0**-FRACTION_BITS)
