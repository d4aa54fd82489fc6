"""A tiling struct as C++."""

import re
from collections.abc import Container

from tiling.codegen.lines import indented
from tiling.codegen.names import unused_name
from tiling.core.errors import TilingError, show
from tiling.structs.layout import Struct


def definition(name: str, struct: Struct, outer: Container[str] = ()) -> list[str]:
    """With the layout that the planner packs. The structs that it holds are defined inside it."""
    lines: list[str] = []
    inner: dict[Struct, str] = {}
    for field in struct.fields:
        if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", field.name):
            raise TilingError("struct", f"the field {show(field.name)} has no name that C++ would take")
        if isinstance(field.type, Struct):
            if field.type not in inner:
                stem = field.name[0].upper() + field.name[1:] + "Struct"
                inner[field.type] = unused_name(stem, inner.values(), struct.offsets, (name,), outer)
                lines += definition(inner[field.type], field.type, (name,))
            ctype = "alignas(8) " * struct.macro + inner[field.type]
        else:
            ctype = "uint16_t" if field.type == "half" else field.type
        note = " // the bits of a half" * (field.type == "half")
        lines.append(f"{ctype} {field.name}{''.join(f'[{size}]' for size in field.dims)};{note}")
    lines = [f"struct {'alignas(8) ' * struct.macro}{name} {{", *indented(lines), "};"]
    is_packed = struct.max_align != 8 or bool(outer)
    return [f"#pragma pack(push, {struct.max_align})", *lines, "#pragma pack(pop)"] if is_packed else lines
