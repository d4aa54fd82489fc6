"""Tiling keys: those that a kernel has branches for, and the template arguments that a key stands for."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, product
from typing import NamedTuple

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


NO_INSTANCE = "::standin::no_instance"
_MOST_KEYS = 4096  # that are listed


class _Field(NamedTuple):
    """Some bits of a key. They hold an index into `values`, or without those the value itself."""

    name: str
    bits: int
    values: list[int] | None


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


def _listed(numbers: list[int]) -> list[int]:
    form, *rest = numbers
    if form == _LIST:
        return rest
    count, *rest = rest
    ranges = (
        range(low, high + 1) for low, high in zip(rest[: 2 * count : 2], rest[1 : 2 * count : 2], strict=True)
    )
    return list(islice(chain(*ranges, [] if form == _RANGES else rest[2 * count :]), 2**16))


def _text(code: str, kind: str) -> str:
    found = re.search(rf'"standin {kind} "\s*"(.*?)"', code)
    return found[1] if found else ""


def _groups(text: str) -> Iterator[tuple[bool, str, list[int]]]:
    for kind, name, rest in re.findall(r"\[(index|value), *(\w+) *,([^\]]*)\]", text):
        yield kind == "index", name, [_integer(word) for word in rest.split(",") if word.strip()]


def _fields(code: str) -> list[_Field]:
    """Lowest bits first. There are none unless the source declares its key in plain numbers."""
    with suppress(ValueError):
        return [
            _Field(name, bits, _listed(rest) if indexed else None)
            for indexed, name, (bits, *rest) in _groups(_text(code, "key"))
        ]
    return []


def _selections(code: str) -> list[dict[str, list[int]]]:
    """The values by name of each ASCENDC_TPL_ARGS_SEL, unless they depend on a tensor."""
    with suppress(ValueError):
        return [
            {name: _listed(numbers) if indexed else numbers for indexed, name, numbers in _groups(text)}
            for text in re.findall(r"\{(.*?)\}", _text(code, "selection"))
        ]
    return []


def selected_keys(code: str) -> set[int]:
    """The keys of a templated entry that the vendor's build makes a kernel for."""
    fields, found = _fields(code), set[int]()
    for selection in _selections(code) if fields else ():
        shift, choices = 0, []
        for name, bits, values in fields:
            chosen = selection.get(name, [])
            choices.append(
                [
                    i << shift
                    for i in (chosen if values is None else [values.index(v) for v in chosen if v in values])
                ]
            )
            shift += bits
        found.update(map(sum, islice(product(*choices), max(_MOST_KEYS - len(found), 0))))
    return found


def instance(entry: Entry, code: str, key: int) -> str:
    """The entry with the template arguments that ASCENDC_TPL_ARGS_DECL packs into a key."""
    if not (fields := _fields(code)):
        raise TilingError("entry", f"{entry.name} is a template; give its arguments, such as {entry.name}<0>")
    chosen = {}
    for name, bits, values in fields:
        key, value = divmod(key, 2**bits)
        if values is not None and value >= len(values):
            return NO_INSTANCE
        chosen[name] = value if values is None else values[value]
    selections = _selections(code)
    is_selected = any(
        all(chosen.get(name, values[0]) in values for name, values in each.items() if values)
        for each in selections
    )
    pairs = list(zip(entry.template, chosen.values(), strict=False))
    if (
        key
        or (selections and not is_selected)
        or any(is_type and value not in _CTYPES for is_type, value in pairs)
    ):
        return NO_INSTANCE
    arguments = (_CTYPES[value] if is_type else f"::standin::KeyField{{{value}}}" for is_type, value in pairs)
    return f"{entry.qualified}<{', '.join(arguments)}>"
