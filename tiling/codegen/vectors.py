"""An instruction as a C function over bytes of UB, from its spelling in the instruction table."""

from typing import NamedTuple

from tiling.codegen.names import tag
from tiling.codegen.statements import scalar_type
from tiling.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT64, DType, dtype_of
from tiling.kernel.instructions import INSTRUCTIONS, REPEAT_BYTES, spelling
from tiling.kernel.program import Call, Ref

_WHOLE = {"FLOOR": "floor", "CEIL": "ceil", "TRUNC": "trunc", "ROUND": "round"}
# The significant bits, the least normal exponent as frexp counts it, and the largest number.
_FORMATS = {
    FLOAT16: "11, -13, 0x1.ffcp15f",
    BFLOAT16: "8, -125, 0x1.fep127f",
    FLOAT32: "24, -125, 0x1.fffffep127f",
}


class Routine(NamedTuple):
    name: str
    parameters: str
    body: tuple[str, ...]


def _converted(source: DType, target: DType, mode: str | None) -> str:
    """`a` as Cast gives it. The store that follows rounds to the nearest even."""
    whole = _WHOLE.get(mode or "", "rint")
    if target.is_float:
        if source == target:
            return f"{whole}(a) + 0.0"
        if mode in ("NONE", "RINT"):
            return "a"
        return f"Narrowed(a, {'RoundToOdd' if mode == 'ODD' else whole + 'l'}, {_FORMATS[target]})"
    low, high = ("INT64_MIN", "INT64_MAX") if target == INT64 else (target.values[0], target.values[-1])
    if source.is_float:
        return f"Saturated({whole}(a), {low}, {high})"
    return "a" if target == INT64 else f"MinOf(MaxOf(a, {low}), {high})"


def _sorting(call: Call) -> Routine:
    given = [
        f"const unsigned char *{letter}" if isinstance(arg, Ref) else f"int64_t {letter}"
        for letter, arg in zip("abc", call.args, strict=False)
    ]
    name = "_".join(filter(None, (call.name, tag(call.dtype), call.mode)))
    body = f"{spelling(INSTRUCTIONS[call.name].c, call.mode, call.dtype)};"
    return Routine(name, ", ".join(["unsigned char *dst", *given, "int64_t count"]), (body,))


def routine(call: Call) -> Routine:
    entry, dtype = INSTRUCTIONS[call.name], call.dtype
    if entry.result == "records":
        return _sorting(call)
    # Data that is only moved goes as its bits, so that a NaN keeps them.
    bits = dtype_of(f"u{8 * dtype.itemsize}") if entry.moves else None
    parameters, before, loads = ["unsigned char *dst"], [], []
    for letter, arg, kind in zip("abc", call.args, entry.operands, strict=False):
        own = arg.dtype if isinstance(arg, Ref) else dtype
        seen = own if kind in ("bits", "offsets") else bits or own
        declared = f"const {scalar_type(seen)} {letter}"
        if not isinstance(arg, Ref):
            parameters.append(f"{scalar_type(own)} {letter}Given")
            before += [
                f"unsigned char {letter}Held[{own.itemsize}];",
                f"Store_{tag(own)}({letter}Held, 0, {letter}Given);",
                f"{declared} = Load_{tag(seen)}({letter}Held, 0);",
            ]
        elif kind in ("pairs", "source"):
            parameters.append(f"const unsigned char *{letter}")
        else:
            parameters.append(f"const unsigned char *{letter}Data")
            loads.append(f"{declared} = Load_{'bit' if kind == 'bits' else tag(seen)}({letter}Data, i);")
    if call.mode in entry.whole_repeats:
        before.append(
            f"count -= count % {REPEAT_BYTES // dtype.itemsize // (1 + ('pairs' in entry.operands))};"
        )
    value = spelling(entry.c, call.mode, dtype).format(
        load=f"Load_{tag(bits or dtype)}",
        size=dtype.itemsize,
        convert=_converted(dtype, call.dst.dtype, call.mode),
    )
    store = f"Store_{'bit' if entry.result == 'bits' else tag(bits or call.dst.dtype)}(dst, i, {value});"
    body = (
        *before,
        "for (int64_t i = 0; i < count; ++i) {",
        *(f"    {line}" for line in (*loads, store)),
        "}",
    )
    kinds = [tag(dtype), *[tag(call.dst.dtype)] * (entry.result != "bits" and call.dst.dtype != dtype)]
    kinds += [call.mode.lower()] if call.mode else []
    kinds += ["scalar"] * (entry.operands[-1] == "lanes" and not isinstance(call.args[-1], Ref))
    return Routine("_".join([call.name, *kinds]), ", ".join([*parameters, "int64_t count"]), body)
