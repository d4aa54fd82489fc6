"""Rules for the calls that only hand-written kernels make. They have no NumPy meaning.

Types follow the vendor's page for each name (asc-devkit 0da921b91, docs/zh/api/SIMD-API). An entry of the
instruction table takes the place of one here.
"""

from collections.abc import Mapping
from typing import NamedTuple

from tiling.core.dtypes import DType
from tiling.kernel.instructions import types


class Rules(NamedTuple):
    dtypes: Mapping[int, frozenset[DType]]
    in_place: bool = True
    scratch: tuple[int, ...] = ()  # the archs on which it uses the framework's scratch in UB
    temporary: bool = False  # it needs a temporary buffer, or UB that is left unallocated


def _on(archs: tuple[int, ...], names: str) -> dict[int, frozenset[DType]]:
    return dict.fromkeys(archs, types(names))


_FLOAT = "f16 f32"
_WORDS = "f16 f32 i16 u16 i32 u32"
_LIBRARY = _on((2002, 2201, 3510), _FLOAT)
_EVERYWHERE = _on((1001, 2002, 2201, 3002, 3510), _FLOAT)
_ALL_3510 = _on((3510,), f"{_WORDS} bf16 i8 u8 i64 u64")
_ATOMIC = _on((2201, 3510), "i8 i16 i32 f16 bf16 f32")
_EXTREME = _EVERYWHERE | _on((1001,), "f16") | _on((3510,), f"{_WORDS} i64 u64")
_PARTS = _EVERYWHERE | _on((1001,), "f16")
# Arch 2002 sorts records of another form, which the stand-in lacks.
_SORTS = _on((2201, 3510), _FLOAT)

HANDWRITTEN = {
    "Axpy": Rules(_EVERYWHERE),
    "MulAddDst": Rules(_on((2002, 2201, 3002, 3510), _FLOAT)),
    "Copy": Rules(_on((2201, 3002), f"{_WORDS} bf16") | _ALL_3510),
    "Brcb": Rules(_on((2002,), _WORDS) | _on((2201,), f"{_WORDS} bf16") | _ALL_3510, False, (2002,)),
    "Broadcast": Rules(_on((2002, 2201), "f16 f32 i8 u8") | _ALL_3510, in_place=False),
    "ReduceSum": Rules(_EVERYWHERE | _on((1001,), "f16") | _on((3510,), f"{_FLOAT} i64 u64")),
    "ReduceMax": Rules(_EXTREME),
    "ReduceMin": Rules(_EXTREME),
    **dict.fromkeys(
        ("WholeReduceSum", "WholeReduceMax", "WholeReduceMin"), Rules(_PARTS | _on((3510,), _WORDS))
    ),
    **dict.fromkeys(("BlockReduceSum", "BlockReduceMax", "BlockReduceMin", "PairReduceSum"), Rules(_PARTS)),
    "Transpose": Rules(_on((1001, 2002, 2201, 3002, 3510), "f16 i16 u16")),
    "TransDataTo5HD": Rules(
        _on((1001,), "i8 u8 i16 u16 f16")
        | _on((2002, 2201, 3002), f"{_WORDS} i8 u8")
        | _on((3510,), f"{_WORDS} i8 u8 bf16")
    ),
    "Sort": Rules(_SORTS, in_place=False),
    "Extract": Rules(_SORTS),
    "Fill": Rules(_on((2002, 2201), _WORDS) | _ALL_3510),
    "SetAtomicAdd": Rules(
        _ATOMIC | _on((1001,), "f32") | _on((2002,), "i16 f16 f32") | _on((3002,), "i16 i32 f16 f32")
    ),
    "SetAtomicMax": Rules(_ATOMIC),
    "SetAtomicMin": Rules(_ATOMIC),
    "Log": Rules(_LIBRARY, in_place=False),
    "Ceil": Rules(_LIBRARY, in_place=False),
    "Floor": Rules(_LIBRARY | _on((3002,), _FLOAT), in_place=False),
    "Round": Rules(_LIBRARY),
    "Trunc": Rules(_LIBRARY),
    "Sign": Rules(_LIBRARY | _on((3510,), f"{_FLOAT} i64"), False, (2201,), temporary=True),
    "Sigmoid": Rules(_LIBRARY | _on((1001,), _FLOAT), in_place=False, temporary=True),
    **dict.fromkeys(("Atan", "Cos", "Erf", "Sin", "Tan", "Tanh"), Rules(_LIBRARY, False, temporary=True)),
}
