"""Element types, and the ways people spell them."""

import re
from functools import lru_cache
from typing import Any

from tiling.core.errors import TilingError, Unsupported, nearest, show


class DType(str):
    """A dtype is its NumPy name, and also knows its size in bytes."""

    itemsize: int
    kind: str  # NumPy's letters: f, i, u, b or c
    ctype: str  # in Ascend C

    def __reduce__(self) -> tuple[Any, ...]:
        return dtype_of, (str(self),)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a dtype is immutable")

    @property
    def is_float(self) -> bool:
        return self.kind == "f"

    @property
    def is_int(self) -> bool:
        return self.kind in "iu"

    @property
    def values(self) -> range:
        """Every value of an integer type or bool."""
        span = 2 if self.kind == "b" else 2 ** (8 * self.itemsize)
        return range(-span // 2, span // 2) if self.kind == "i" else range(span)


_SPELLINGS: dict[str, DType] = {}
_ONNX: dict[int, DType] = {}


def _define(name: str, itemsize: int, kind: str, ctype: str, onnx: int | None, *aliases: str) -> DType:
    dtype = DType(name)
    dtype.__dict__.update(itemsize=itemsize, kind=kind, ctype=ctype)
    _SPELLINGS.update(dict.fromkeys((name, *aliases), dtype))
    if onnx is not None:
        _ONNX[onnx] = dtype
    return dtype


FLOAT16 = _define("float16", 2, "f", "half", 10, "half", "fp16", "f16")
BFLOAT16 = _define("bfloat16", 2, "f", "bfloat16_t", 16, "bf16")
# "float" has 32 bits in C, torch and CANN, though 64 in NumPy.
FLOAT32 = _define("float32", 4, "f", "float", 1, "float", "fp32", "f32", "single")
FLOAT64 = _define("float64", 8, "f", "double", 11, "double", "fp64", "f64")
INT8 = _define("int8", 1, "i", "int8_t", 3, "i8", "s8")
INT16 = _define("int16", 2, "i", "int16_t", 5, "i16", "s16", "short")
INT32 = _define("int32", 4, "i", "int32_t", 6, "i32", "s32", "int")
INT64 = _define("int64", 8, "i", "int64_t", 7, "i64", "s64", "long")
UINT8 = _define("uint8", 1, "u", "uint8_t", 2, "u8")
UINT16 = _define("uint16", 2, "u", "uint16_t", 4, "u16")
UINT32 = _define("uint32", 4, "u", "uint32_t", 12, "u32")
UINT64 = _define("uint64", 8, "u", "uint64_t", 13, "u64")
BOOL = _define("bool", 1, "b", "bool", 9, "bool_")
COMPLEX32 = _define("complex32", 4, "c", "complex32", None, "c32", "chalf")
COMPLEX64 = _define("complex64", 8, "c", "complex64", 14, "c64", "cfloat")
COMPLEX128 = _define("complex128", 16, "c", "complex128", 15, "c128", "cdouble")

ALL = tuple(dict.fromkeys(_SPELLINGS.values()))
FLOATS = (FLOAT16, BFLOAT16, FLOAT32)

_NARROW = "is a packed or 8-bit float type, which is not supported"
_REFUSED = {
    "u?int[124]|hifloat8|hif8|(float|fp?)[468](_.*|e[0-9].*)?": _NARROW,
    "undefined": "marks an absent input; leave that input out",
    "numbertype|realnumbertype|quantizedtype|basictype|indexnumbertype|all": (
        "is a group of types; name one of them"
    ),
}


@lru_cache(maxsize=256)
def _spelled(text: str) -> DType | str:
    """The dtype, or why there is none."""
    prefixes = r"^(torch\.|np\.|numpy\.|ml_dtypes\.|(ge::)?dt_|acl_|std::)|_t$"
    name = re.sub(prefixes, "", text.strip().strip("'\"").lower())
    if name in _SPELLINGS:
        return _SPELLINGS[name]
    for pattern, reason in _REFUSED.items():
        if re.fullmatch(pattern, name):
            return f"{show(text)} {reason}"
    return f"unknown dtype {show(text)}; {nearest(name, ALL)}"


def dtype_of(value: object, argument: str = "dtype") -> DType:
    """The dtype for a name, or for a NumPy or torch dtype object."""
    if isinstance(value, str):
        text = value
    elif isinstance(value, type):
        text = value.__name__
    elif value is None or isinstance(value, int | float | list | tuple | dict):
        # A number is no dtype: 1 means float16 to ACL and to GE, but float32 to ONNX.
        raise TilingError(argument, f'must be a name such as "float16", not {show(value)}')
    else:
        text = str(getattr(value, "name", value))
    found = _spelled(text[:200])
    if not isinstance(found, DType):
        raise (Unsupported if found.endswith(_NARROW) else TilingError)(argument, found)
    return found


def onnx_dtype(value: object, argument: str) -> DType:
    """The dtype for an attribute that ONNX gives as a `TensorProto` number. A name works too."""
    if type(value) is not int:
        return dtype_of(value, argument)
    if value not in _ONNX:
        raise TilingError(
            argument, f"ONNX data type {show(value)} is not supported; accepted: {', '.join(ALL)}"
        )
    return _ONNX[value]
