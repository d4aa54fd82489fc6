"""Finds a kernel's tiling struct, or declares the one that the vendor's build would."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from tiling.core.errors import TilingError, nearest
from tiling.simulator.arguments import Argument
from tiling.simulator.cpp.compiler import INCLUDE_DIR
from tiling.simulator.cpp.syntax import Record, Syntax
from tiling.simulator.cpp.tables import render
from tiling.structs.layout import Field, Struct


def needs_default(code: str) -> bool:
    """Whether the kernel calls GET_TILING_DATA without registering a struct."""
    return (
        bool(re.search(r"tiling_at<\s*standin_tiling_type", code)) and "using standin_tiling_type" not in code
    )


def declarations(structs: Sequence[Struct], code: str) -> str:
    """The prelude that declares `structs`, as far as the code uses them without defining them.

    The first is the one that GET_TILING_DATA reads.
    """
    default = structs[0].name if structs and needs_default(code) else None
    used = [
        each for each in structs if each.name == default or re.search(rf"\b{re.escape(each.name)}\b", code)
    ]
    undefined = {inner.name: inner for each in used for inner in _undefined(each, code)}
    return render("prelude.h", structs=undefined.values(), default_struct=default) if used else ""


def _undefined(struct: Struct, code: str) -> Iterator[Struct]:
    """Inner ones first."""
    name = re.escape(struct.name)
    is_defined = re.search(rf"\b(struct|class|using)\b[^;{{}}=]*\b{name}\s*[:{{=]|\}}\s*{name}\s*;", code)
    if not is_defined and struct.name not in _api_tilings():
        for field in struct.fields:
            if isinstance(field.type, Struct):
                yield from _undefined(field.type, code)
        yield struct


@cache
def _api_tilings() -> frozenset[str]:
    """The tiling structs of the high-level functions, which the stand-in's headers define."""
    headers = "".join(path.read_text() for path in (INCLUDE_DIR / "standin").glob("*.h"))
    return frozenset(re.findall(r"^struct (\w+Tiling)\b", headers, re.MULTILINE))


def macro_structs(texts: Iterable[str], code: str) -> list[Struct]:
    """Of those that BEGIN_TILING_DATA_DEF defines, that of GET_TILING_DATA and any that the code names."""
    begin = r"(?<!#define )BEGIN_TILING_DATA_DEF\s*\(\s*(\w+)"
    homes = {name: text for text in texts for name in re.findall(begin, text)}
    registered = re.findall(r"REGISTER_TILING_DATA_CLASS\s*\(\s*(\w+)\s*,\s*(\w+)", "".join(homes.values()))
    # A nested struct is registered as NameOp, and that of one key as Operator_123.
    own = [name for op, name in registered if not re.search(r"(Op|_\d+)$", op)]
    own += [name for _, name in registered] + list(reversed(homes))
    names = [name for name in own if name in homes][:1] if needs_default(code) else []
    names += [name for name in homes if re.search(rf"\b{name}\b", code)]
    return [Struct.parse(_with_api_tilings(homes[name]), name) for name in dict.fromkeys(names)]


def _with_api_tilings(header: str) -> str:
    """The compiler lays the structs out, so the reader needs no more than the names of these."""
    form = "BEGIN_TILING_DATA_DEF({}) TILING_DATA_FIELD_DEF(uint64_t, opaque); END_TILING_DATA_DEF;\n"
    nested = set(re.findall(r"DEF_STRUCT\s*\(\s*(\w+)", header)) & _api_tilings()
    return "".join(map(form.format, sorted(nested))) + header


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
