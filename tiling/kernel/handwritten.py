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
    per_cycle: int = 0  # elements, where the vendor's table of rates has fewer than one repeat
    steps: int = 1  # about how many vector instructions a high-level function takes; assumed, not measured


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

_INTEGERS = "i8 u8 i16 u16 i32 u32 i64 u64"
_FUSED = _on((2002, 2201, 3002, 3510), _FLOAT)
_ANY_3510 = _on((3510,), f"{_FLOAT} bf16 bool {_INTEGERS}")


def _each(names: str, rules: Rules) -> dict[str, Rules]:
    return dict.fromkeys(names.split(), rules)


HANDWRITTEN = {
    "Axpy": Rules(_EVERYWHERE),
    "MulAddDst": Rules(_FUSED, per_cycle=32),
    **_each("FusedMulAdd MulAddRelu FusedMulAddRelu MulCast", Rules(_FUSED)),
    **_each("AddRelu SubRelu AddReluCast SubReluCast", Rules(_on((2002, 2201, 3002, 3510), f"{_FLOAT} i16"))),
    "ShiftRightRounded": Rules(_on((2201, 3002, 3510), "i16 u16 i32 u32")),
    **_each("Neg Subs Divs Ands Ors AbsSub FusedAbsSub ExpSub FusedExpSub Prelu Fma Clamp", Rules(_ANY_3510)),
    **_each("BitwiseNot BitwiseAnd BitwiseOr BitwiseXor IsFinite IsInf IsNan Hypot Rint", Rules(_ANY_3510)),
    **_each("LogicalNot LogicalAnd LogicalOr LogicalXor", Rules(_ANY_3510)),
    "Copy": Rules(_on((2201, 3002), f"{_WORDS} bf16") | _ANY_3510),
    "Broadcast": Rules(_on((2002, 2201), "f16 f32 i8 u8") | _ANY_3510, in_place=False),
    "Gatherb": Rules(_on((2201, 3002), f"{_WORDS} bf16") | _ALL_3510, in_place=False),
    "Scatter": Rules(_on((2002, 3002), _WORDS) | _ALL_3510, in_place=False, per_cycle=5),
    "ReduceSum": Rules(_EVERYWHERE | _on((1001,), "f16") | _on((3510,), f"{_FLOAT} i64 u64")),
    **_each("ReduceMax ReduceMin", Rules(_EXTREME)),
    "PairReduceSum": Rules(_PARTS),
    "Transpose": Rules(_on((1001, 2002, 2201, 3002, 3510), "f16 i16 u16")),
    "Sort": Rules(_SORTS, in_place=False),
    "Extract": Rules(_SORTS),
    # The pages list fewer types, but the code fills with Duplicate, which takes bfloat16.
    "Fill": Rules(_on((2002,), _WORDS) | _on((2201,), f"{_WORDS} bf16") | _ANY_3510),
    "SetAtomicAdd": Rules(
        _ATOMIC | _on((1001,), "f32") | _on((2002,), "i16 f16 f32") | _on((3002,), "i16 i32 f16 f32")
    ),
    **_each("SetAtomicMax SetAtomicMin", Rules(_ATOMIC)),
    "Log": Rules(_LIBRARY, in_place=False),
    "Ceil": Rules(_LIBRARY, in_place=False),
    "Floor": Rules(_LIBRARY | _on((3002,), _FLOAT), in_place=False),
    **_each("Round Trunc ClampMax ClampMin", Rules(_LIBRARY)),
    **_each("Log2 Log10 Frac", Rules(_LIBRARY, in_place=False, steps=3)),
    **_each("Silu Swish", Rules(_LIBRARY, in_place=False, steps=7)),
    "Xor": Rules(_on((2002, 2201, 3002, 3510), "i16 u16"), False, temporary=True, steps=4),
    "Sign": Rules(_LIBRARY | _on((3510,), f"{_FLOAT} i64"), False, (2201,), temporary=True, steps=6),
    "Sigmoid": Rules(_LIBRARY | _on((1001,), _FLOAT), in_place=False, temporary=True, steps=7),
    "Power": Rules(_on((2002, 2201), f"{_FLOAT} i32") | _ANY_3510, False, (2201,), temporary=True, steps=30),
    **_each(
        "Tanh Sinh Cosh Asinh Acosh Atanh Fmod ReGlu SwiGLU", Rules(_LIBRARY, False, temporary=True, steps=10)
    ),
    **_each("Gelu FasterGelu FasterGeluV2 GeGLU", Rules(_LIBRARY, temporary=True, steps=12)),
    **_each("Sin Cos Tan Asin Acos Atan Erf Erfc", Rules(_LIBRARY, False, temporary=True, steps=25)),
    **_each("Digamma Lgamma", Rules(_LIBRARY, False, (2201,), temporary=True, steps=80)),
}
