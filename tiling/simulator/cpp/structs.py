"""Finds a kernel's tiling struct, or declares the one that the vendor's build would."""

import re
from collections.abc import Iterable, Iterator

from tiling.core.errors import TilingError, nearest
from tiling.simulator.arguments import Argument
from tiling.simulator.cpp.syntax import Record, Syntax
from tiling.simulator.cpp.tables import render
from tiling.structs.layout import Field, Struct


def needs_default(code: str) -> bool:
    """Whether the kernel calls GET_TILING_DATA without registering a struct."""
    return (
        bool(re.search(r"tiling_at<\s*standin_tiling_type", code)) and "using standin_tiling_type" not in code
    )


def declarations(struct: Struct | None, code: str) -> str:
    """The prelude that declares `struct`, as far as the code uses it without defining it."""
    if struct is None or not (needs_default(code) or re.search(rf"\b{re.escape(struct.name)}\b", code)):
        return ""
    structs = dict.fromkeys(_undefined(struct, code))
    return render("prelude.h", structs=structs, default_struct=needs_default(code) and struct.name)


def _undefined(struct: Struct, code: str) -> Iterator[Struct]:
    """Inner ones first."""
    name = re.escape(struct.name)
    if not re.search(rf"\b(struct|class|using)\b[^;{{}}=]*\b{name}\s*[:{{=]|\}}\s*{name}\s*;", code):
        for field in struct.fields:
            if isinstance(field.type, Struct):
                yield from _undefined(field.type, code)
        yield struct


def macro_struct(texts: Iterable[str]) -> Struct | None:
    """The struct that one of these headers defines with BEGIN_TILING_DATA_DEF, and registers first."""
    for text in texts:
        if re.search(r"(?<!#define )BEGIN_TILING_DATA_DEF\s*\(", text):
            registered = re.search(r"REGISTER_TILING_DATA_CLASS\s*\(\s*\w+\s*,\s*(\w+)", text)
            return Struct.parse(text, registered[1] if registered else None)
    return None


def guessed_struct(mapping: Argument) -> Struct:
    """For a source that defines none. Most hosts choose uint32_t."""
    fields = []
    for path, value in zip(mapping.fields or (), mapping.numbers, strict=True):
        if len(path) > 1:
            raise TilingError("source", "defines no tiling struct; include the header that has it")
        ctype = "float" if isinstance(value, float) else "uint32_t" if 0 <= value < 2**32 else "int64_t"
        fields.append(Field(str(path[0]), ctype))
    return Struct("GuessedTilingData", tuple(fields))


def record_for(mapping: Argument, syntax: Syntax, hint: str) -> Record | None:
    """The struct that has the mapping's fields. Of several, one that `hint` or a tiling macro names."""
    given = {str(path[0]) for path in mapping.fields or ()}
    code = syntax.view.decode(errors="replace")
    read = set(
        re.findall(r"\w+", " ".join([hint, *re.findall(r"tiling_at<[^>]*|standin_tiling_type =[^;]*", code)]))
    )

    def fit(record: Record) -> tuple[bool, bool, int, int]:
        is_read, fields = record.name.rpartition("::")[2] in read, set(record.fields)
        return is_read and given <= fields, is_read, len(given & fields), -len(fields)

    best = max(syntax.records(), key=fit, default=None)
    if best is None or not any(fit(best)[:3]):
        return None
    name = best.name.removeprefix("::")
    for field in sorted(given - set(best.fields)):
        raise TilingError("args", f"{name} has no field {field}; {nearest(field, best.fields)}")
    if missing := [field for field in best.required if field not in given]:
        raise TilingError(
            "args", f"{mapping.name} lacks {', '.join(missing):.300}, which {name} has no default for"
        )
    return best
