"""An instruction as a C function over bytes of UB, from its spelling in the instruction table."""

import math
from typing import NamedTuple

from tiling.codegen.names import tag
from tiling.codegen.statements import scalar_type
from tiling.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT64, DType, dtype_of
from tiling.kernel import hardware, repeats
from tiling.kernel.instructions import (
    BLOCK_BYTES,
    INSTRUCTIONS,
    REPEAT_BLOCKS,
    REPEAT_BYTES,
    TRANSPOSED_ROWS,
    spelling,
)
from tiling.kernel.program import Call, Ref

_WHOLE = {"FLOOR": "floor", "CEIL": "ceil", "TRUNC": "trunc", "ROUND": "round"}
# The significant bits, the least normal exponent as frexp counts it, and the largest number.
_FORMATS = {
    FLOAT16: "11, -13, 0x1.ffcp15f",
    BFLOAT16: "8, -125, 0x1.fep127f",
    FLOAT32: "24, -125, 0x1.fffffep127f",
}
_STEPS = "int64_t mask, int64_t times, const int64_t *strides, const int64_t *blockStrides"
_ONE_SOURCE = f"unsigned char *dst, const unsigned char *src, {_STEPS}"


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


def routines(call: Call, arch: int) -> list[Routine]:
    """The routine to call, and then any that it calls, whose names sort before its own."""
    result = INSTRUCTIONS[call.name].result
    if result == "records":
        return [_sorting(call)]
    if result in repeats.REDUCTIONS:
        return [_reducing(call, arch)]
    if result in ("spread", "transposed"):
        return [_rearranging(call)]
    counted = _lanewise(call, arch)
    return [_repeating(call, counted), counted] if call.repeat else [counted]


def _repeating(call: Call, counted: Routine) -> Routine:
    """The mask and repeat form is the count form, block by block."""
    lanes, tensors = BLOCK_BYTES // call.dtype.itemsize, 0
    parameters, arguments = counted.parameters.split(", ")[:-1], []
    for parameter in parameters:
        arguments.append(parameter.split()[-1].lstrip("*"))
        if "*" in parameter:
            arguments[-1] += f" + (r * strides[{tensors}] + j * blockStrides[{tensors}]) * {BLOCK_BYTES}"
            tensors += 1
    body = (
        "for (int64_t r = 0; r < times; ++r) {",
        f"    for (int64_t j = 0; j * {lanes} < mask; ++j) {{",
        f"        {counted.name}({', '.join(arguments)}, MinOf(mask - j * {lanes}, {lanes}));",
        "    }",
        "}",
    )
    return Routine(f"{counted.name}_repeats", ", ".join([*parameters, _STEPS]), body)


def _number(value: float) -> str:
    return "-" * (value < 0) + "INFINITY" if math.isinf(value) else str(value)


def _reducing(call: Call, arch: int) -> Routine:
    entry, dtype = INSTRUCTIONS[call.name], call.dtype
    load, store, ctype = f"Load_{tag(dtype)}", f"Store_{tag(dtype)}", scalar_type(dtype)
    lanes, block = REPEAT_BYTES // dtype.itemsize, BLOCK_BYTES // dtype.itemsize
    results = REPEAT_BLOCKS if entry.result == "per_block" else 1
    empty = repeats.empty_block_result(call, arch) if results > 1 else None
    source = f"src + (r * strides[1] + i / {block} * blockStrides[1]) * {BLOCK_BYTES}"
    neutral, place = _number(repeats.neutral(call.name, dtype)), f"dst, r * strides[0] * {results} + i"
    filling = ("    } else {", f"        {store}({place}, {_number(empty)});") if empty is not None else ()
    node, result = spelling(entry.c, None, dtype), f"{load}(tree, i)"
    if saturates := hardware.saturates(call, arch):
        node, result = f"FiniteHalf({node})" if entry.ufunc == "add" else node, f"FiniteHalf({result})"
    repeat = (
        f"unsigned char tree[{REPEAT_BYTES}];",
        f"for (int64_t i = 0; i < {lanes}; ++i) {{",
        f"    {store}(tree, i, i < mask ? {load}({source}, i % {block}) : {neutral});",
        "}",
        f"for (int64_t count = {lanes // 2}; count >= {results}; count /= 2) {{",
        "    for (int64_t i = 0; i < count; ++i) {",
        f"        const {ctype} a = {load}(tree, 2 * i), b = {load}(tree, 2 * i + 1);",
        f"        {store}(tree, i, {node});",
        "    }",
        "}",
        f"for (int64_t i = 0; i < {results}; ++i) {{",
        f"    if (i * {block} < mask) {{",
        f"        {store}({place}, {result});",
        *filling,
        "    }",
        "}",
    )
    body = ("for (int64_t r = 0; r < times && mask > 0; ++r) {", *(f"    {line}" for line in repeat), "}")
    return Routine(f"{call.name}_{tag(dtype)}" + f"_{arch}" * bool(filling or saturates), _ONE_SOURCE, body)


def _rearranging(call: Call) -> Routine:
    """A repeat is read whole before it is written, since a transpose may be in place."""
    entry, size = INSTRUCTIONS[call.name], call.dtype.itemsize
    block = BLOCK_BYTES // size
    pieces, lanes = (REPEAT_BLOCKS, block) if entry.result == "spread" else (block, TRANSPOSED_ROWS)
    source = spelling(entry.c, None, call.dtype).format(size=size)
    target = f"dst + (r * strides[0] + j * blockStrides[0]) * {BLOCK_BYTES}"
    body = (
        "(void)mask;",
        "for (int64_t r = 0; r < times; ++r) {",
        f"    unsigned char pieces[{pieces}][{lanes}][{size}];",
        f"    for (int64_t j = 0; j < {pieces}; ++j) {{",
        f"        for (int64_t i = 0; i < {lanes}; ++i) {{",
        f"            memcpy(pieces[j][i], src + {source}, {size});",
        "        }",
        "    }",
        f"    for (int64_t j = 0; j < {pieces}; ++j) {{",
        f"        memcpy({target}, pieces[j], sizeof pieces[j]);",
        "    }",
        "}",
    )
    return Routine(f"{call.name}_b{8 * size}", _ONE_SOURCE, body)


def _lanewise(call: Call, arch: int) -> Routine:
    entry, dtype = INSTRUCTIONS[call.name], call.dtype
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
    if saturates := hardware.saturates(call, arch):
        value = f"FiniteHalf({value})"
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
    kinds += ["finite"] * saturates
    return Routine("_".join([call.name, *kinds]), ", ".join([*parameters, "int64_t count"]), body)
