"""A tiling struct: where its fields lie, and their values as little-endian bytes."""

from __future__ import annotations

import math
import struct
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tiling.core.errors import TilingError, nearest, show
from tiling.structs import dumps

STRUCT_BYTES = 2**20
STRUCT_DEPTH = 32  # levels of structs and array dimensions together

_INTEGERS = {
    "int8_t": "b",
    "uint8_t": "B",
    "int16_t": "h",
    "uint16_t": "H",
    "int32_t": "i",
    "uint32_t": "I",
    "int64_t": "q",
    "uint64_t": "Q",
}
_CODES = {**_INTEGERS, "bool": "?", "half": "e", "float": "f", "double": "d"}
_LARGEST = {"half": "65504", "float": "3.4e38", "double": "1.8e308"}
SCALAR_BYTES = {name: struct.calcsize("<" + code) for name, code in _CODES.items()}
_RANGES = {
    name: range(2 ** (8 * size)) if name[0] == "u" else range(-(2 ** (8 * size - 1)), 2 ** (8 * size - 1))
    for name, size in SCALAR_BYTES.items()
    if name in _INTEGERS
}


def int_range(ctype: str | Struct) -> range | None:
    """The values of an integer type; None for any other type, bool included."""
    return _RANGES.get(ctype) if isinstance(ctype, str) else None


@dataclass(frozen=True)
class Field:
    """One member. A `default` in braces is a tuple, which may be short or flat, as in C++."""

    name: str
    type: str | Struct
    dims: tuple[int, ...] = ()
    default: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.type, Struct) and self.type not in _CODES:
            known = nearest(self.type, _CODES)
            raise TilingError("struct", f"{show(self.name)} has the unknown type {show(self.type)}; {known}")
        if any(length < 1 for length in self.dims):
            raise TilingError("struct", f"array {show(self.name)} needs a length of at least 1")
        if isinstance(self.type, Struct) and not self.type.size:
            raise TilingError("struct", f"{show(self.name)} is a nested struct with no fields")

    @property
    def size(self) -> int:
        element = self.type.size if isinstance(self.type, Struct) else SCALAR_BYTES[self.type]
        return element * math.prod(self.dims)


@dataclass(frozen=True)
class Struct:
    """A C++ struct, or with `macro` one from BEGIN_TILING_DATA_DEF. `max_align` is its `#pragma pack`."""

    name: str
    fields: tuple[Field, ...]
    macro: bool = False
    max_align: int = 8

    def __post_init__(self) -> None:
        if self._depth > STRUCT_DEPTH:
            raise TilingError(
                "struct", f"{show(self.name)} nests structs and arrays over {STRUCT_DEPTH} deep"
            )
        if self.size > STRUCT_BYTES:
            raise TilingError("struct", f"{show(self.name)} is over the size limit of {STRUCT_BYTES:,} B")

    def __hash__(self) -> int:
        # Hashing the fields would visit a shared nested struct once for every path to it.
        return hash((self.name, self.size))

    def __reduce__(self) -> tuple[Any, ...]:
        # The cached codec cannot be pickled.
        return Struct, (self.name, self.fields, self.macro, self.max_align)

    @staticmethod
    def parse(header_text: str, name: str | None = None) -> Struct:
        """Read the struct called `name`, or the only likely one, from the text of a C++ header."""
        from tiling.structs.header import read  # the reader builds on this module

        return read(header_text, name)

    @cached_property
    def offsets(self) -> Mapping[str, int]:
        """Each field's offset in bytes."""
        offsets: dict[str, int] = {}
        end = 0
        for field in self.fields:
            if field.name in offsets:
                raise TilingError("struct", f"{show(self.name)} has two fields named {show(field.name)}")
            offsets[field.name] = _round_up(end, self._field_align(field))
            end = offsets[field.name] + field.size
        return offsets

    @cached_property
    def size(self) -> int:
        """The size in bytes, padding included."""
        if not self.fields:
            return 0 if self.macro else 1  # C++ gives every object an address of its own
        last = self.fields[-1]
        return _round_up(self.offsets[last.name] + last.size, self._align)

    def pack(self, fields: Mapping[str, Any]) -> bytes:
        """The struct's bytes. Nested structs are mappings, and arrays are sequences."""
        if self._flat and type(fields) is dict and len(fields) == len(self.fields):
            try:
                return self._codec.pack(*[fields[name] for name in self.offsets])
            except (KeyError, TypeError, OverflowError, struct.error):
                pass  # the walk below names the field at fault
        return self._codec.pack(*_flatten(self, (), fields, ""))

    def pack_hex(self, fields: Mapping[str, Any]) -> str:
        """The struct's bytes as hex."""
        return self.pack(fields).hex()

    def pack_words(self, fields: Mapping[str, Any]) -> str:
        """The struct as the int64 words of the vendor's unit tests."""
        return dumps.to_words(self.pack(fields))

    def unpack(self, data: bytes | bytearray | memoryview | str) -> dict[str, Any]:
        """The fields in declaration order, from bytes, hex, a listing or int64 words."""
        values = self._codec.unpack_from(dumps.to_bytes(data, self.name, self._codec))
        fields: dict[str, Any] = _nest(self, (), iter(values))
        return fields

    def unpack_tiling(self, data: bytes | bytearray | memoryview | str) -> dict[str, object]:
        """As `unpack`, but refuses hex that is likelier in another byte order. Not a public method."""
        raw = dumps.to_bytes(data, self.name, self._codec)
        if isinstance(data, str):
            dumps.refuse_joined_numbers(data, raw, self._codec)
        return self.unpack(raw)

    def _field_align(self, field: Field) -> int:
        if isinstance(field.type, Struct):
            return 8 if self.macro else min(field.type._align, self.max_align)
        return min(SCALAR_BYTES[field.type], self.max_align)

    @cached_property
    def _align(self) -> int:
        return 8 if self.macro else max(map(self._field_align, self.fields), default=1)

    @cached_property
    def _depth(self) -> int:
        inner = (len(f.dims) + (f.type._depth if isinstance(f.type, Struct) else 0) for f in self.fields)
        return 1 + max(inner, default=0)

    @cached_property
    def _flat(self) -> bool:
        """Whether the codec checks every value by itself. It takes anything at all for a bool."""
        return all(isinstance(f.type, str) and f.type != "bool" and not f.dims for f in self.fields)

    @cached_property
    def _format(self) -> str:
        parts, end = [], 0
        for field in self.fields:
            count, offset = math.prod(field.dims), self.offsets[field.name]
            parts.append("x" * (offset - end))
            parts.append(
                count * (field.type._format if isinstance(field.type, Struct) else _CODES[field.type])
            )
            end = offset + field.size
        return "".join(parts) + "x" * (self.size - end)

    @cached_property
    def _codec(self) -> struct.Struct:
        return struct.Struct("<" + self._format)


def _round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def _nest(ctype: str | Struct, dims: tuple[int, ...], values: Iterator[Any]) -> Any:
    if dims:
        return [_nest(ctype, dims[1:], values) for _ in range(dims[0])]
    if isinstance(ctype, Struct):
        return {field.name: _nest(field.type, field.dims, values) for field in ctype.fields}
    return next(values)


def _flatten(ctype: str | Struct, dims: tuple[int, ...], value: Any, path: str) -> Iterator[Any]:
    """The checked scalars of a user's value, in the codec's order."""
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars, without importing it
        value = value.tolist()
    if dims:
        if isinstance(value, str) or not isinstance(value, Sequence):
            raise TilingError("fields", f"{path} takes a list of {dims[0]:,} values, not {show(value)}")
        if isinstance(value, range) and value[STRUCT_BYTES:]:  # it may be too long for len()
            raise TilingError("fields", f"{path} takes {dims[0]:,} values, not {show(value)}")
        if len(value) != dims[0]:
            raise TilingError("fields", f"{path} takes {dims[0]:,} values, not {len(value):,}")
        for index, item in enumerate(value):
            yield from _flatten(ctype, dims[1:], item, f"{path}[{index}]")
    elif isinstance(ctype, Struct):
        yield from _members(ctype, value, path)
    else:
        yield _scalar(ctype, value, path)


def _members(owner: Struct, values: Any, path: str) -> Iterator[Any]:
    where = path or owner.name
    if not isinstance(values, Mapping):
        raise TilingError("fields", f"{where} takes a mapping of field names to values, not {show(values)}")
    for name in values:
        if name not in owner.offsets:
            raise TilingError("fields", f"{where} has no field {show(name)}; {nearest(name, owner.offsets)}")
    for field in owner.fields:
        inner = f"{path}.{field.name}" if path else field.name
        if field.name in values:
            value = values[field.name]
        elif field.default is not None:
            value = _initial(field.type, field.dims, deque([field.default]))
        elif isinstance(field.type, Struct):
            value = {}  # its own members may have defaults
            for length in reversed(field.dims):
                value = [value] * length
        else:
            raise TilingError("fields", f"{inner} is missing, and {owner.name} gives it no default")
        yield from _flatten(field.type, field.dims, value, inner)


def _initial(ctype: str | Struct, dims: tuple[int, ...], items: deque[Any]) -> Any:
    """C++ aggregate initialisation: inner braces are optional, and what is left out is zero."""
    if items and isinstance(items[0], tuple):
        items = deque(items.popleft())
    if dims:
        return [_initial(ctype, dims[1:], items) for _ in range(dims[0])]
    if isinstance(ctype, Struct):
        return {
            field.name: _initial(field.type, field.dims, items or deque([field.default or ()]))
            for field in ctype.fields
        }
    return convert(ctype, items.popleft() if items else 0)


def convert(ctype: str, value: float) -> float:
    """A number as C++ stores it in a scalar type: -1 becomes the largest unsigned value."""
    if span := int_range(ctype):
        return (int(value) - span.start) % (span.stop - span.start) + span.start
    return bool(value) if ctype == "bool" else float(value)


def _scalar(ctype: str, value: Any, path: str) -> Any:
    number = isinstance(value, int | float)
    if span := int_range(ctype):
        if number and span.start <= value < span.stop and value == int(value):
            return int(value)
        holds = f"whole numbers from {span.start:,} to {span.stop - 1:,}"
    elif ctype == "bool":
        if number and value in (0, 1):
            return value
        holds = "true or false, 1 or 0"
    else:
        try:
            struct.pack("<" + _CODES[ctype], value)
        except (OverflowError, struct.error):
            holds = f"numbers from -{_LARGEST[ctype]} to {_LARGEST[ctype]}"
        else:
            return value
    raise TilingError("fields", f"{path} is {show(value)}, but {ctype} holds {holds}")


def scalars(struct: Struct, path: str = "") -> Iterator[tuple[str, Field]]:
    """Each field that is no array, those of nested structs too, under its dotted path."""
    for field in struct.fields:
        if isinstance(field.type, Struct) and not field.dims:
            yield from scalars(field.type, f"{path}{field.name}.")
        elif not field.dims:
            yield path + field.name, field
