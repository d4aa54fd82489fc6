"""Tiling keys: those that a kernel has branches for, and the template arguments that a key stands for."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from tiling.core.dtypes import ALL
from tiling.core.errors import TilingError
from tiling.simulator.cpp.entries import Entry

_RANGES, _LIST = 0, 1  # how ASCENDC_TPL_UINT_DECL gives its values; a mix has ranges and then a list
_TYPE_NUMBERS = {
    0: "float32",
    1: "float16",
    2: "int8",
    3: "int32",
    4: "uint8",
    6: "int16",
    7: "uint16",
    8: "uint32",
}
_TYPE_NUMBERS |= {
    9: "int64",
    10: "uint64",
    11: "float64",
    12: "bool",
    16: "complex64",
    27: "bfloat16",
    33: "complex32",
}
_CTYPES = {number: dtype.ctype for number, name in _TYPE_NUMBERS.items() for dtype in ALL if dtype == name}


class NoSuchKey(Exception):
    """The key stands for no instance of a templated entry."""


def _integer(text: str) -> int:
    """A literal, as the preprocessor leaves a macro."""
    digits = text.strip("() \n").rstrip("uUlL")
    if digits in ("true", "false"):
        return digits == "true"
    return int(digits, 8 if re.fullmatch("0[0-7]+", digits) else 0)


def tested_keys(code: str) -> set[int]:
    return {
        _integer(text)
        for text in re.findall(
            r"tiling_key_is\(\s*\(?\s*((?:0[xX][\da-fA-F]+|[1-9]\d*|0[0-7]*)[uUlL]*)\s*\)", code
        )
    }


def _declared_values(numbers: list[int]) -> Iterator[int]:
    form, *rest = numbers
    if form == _LIST:
        return iter(rest)
    count, *rest = rest
    ranges = (
        range(low, high + 1) for low, high in zip(rest[: 2 * count : 2], rest[1 : 2 * count : 2], strict=True)
    )
    return chain(*ranges, [] if form == _RANGES else rest[2 * count :])


def instance(entry: Entry, code: str, key: int) -> str:
    """The entry with the template arguments that ASCENDC_TPL_ARGS_DECL packs into a key."""
    declared = re.search(r'"standin key "\s*"(.*?)"', code)
    fields = re.findall(r"\[(index|value),([^\]]*)\]", declared[1]) if declared else []
    advice = f"{entry.name} is a template; give its arguments, such as {entry.name}<0>"
    if not fields:
        raise TilingError("entry", advice)
    arguments = []
    for is_type, (kind, text) in zip(entry.template, fields, strict=False):
        try:
            width, *numbers = map(_integer, filter(str.strip, text.split(",")))
            key, value = divmod(key, 2**width)
            chosen = next(islice(_declared_values(numbers), value, None), None) if kind == "index" else value
        except ValueError:
            raise TilingError("entry", f"{advice}, since its key is not declared in plain numbers") from None
        if chosen is None or (is_type and chosen not in _CTYPES):
            raise NoSuchKey
        arguments.append(_CTYPES[chosen] if is_type else f"::standin::KeyField{{{chosen}}}")
    if key and len(arguments) == len(fields):
        raise NoSuchKey
    return f"{entry.qualified}<{', '.join(arguments)}>"
