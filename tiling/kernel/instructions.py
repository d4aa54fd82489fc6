"""The instruction table: what each vector instruction takes, on which chips, and what it computes.

Types and limits follow the vendor's API pages (asc-devkit 0da921b91, docs/zh/api/SIMD-API), one page for
each name here, and special values follow the boundary-value appendix there. A `meaning` is handed the
NumPy module, so this file does not import it.

`c` is the C expression for element `i` of the result. The operands are `a`, `b` and `c`: floats as float,
integers as int64_t or uint64_t, and data that is only moved as its bits. `{load}` reads from a "pairs" or
"source" operand, whose elements take `{size}` bytes. The result is rounded or wrapped when it is stored.

`ascendc` is the call. `{lanes}` and `{repeats}` measure the source, `{last}` is TENSOR or SCALAR for the last
operand, and `{kept}` is a variable for a count that the call returns. In the mask and repeat form `{count}`
is the mask, and `{times}`, `{strides}` and `{block_strides}` come from the call's `Repeat`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from tiling.core.dtypes import DType, dtype_of

ARCHS = (1001, 2002, 2201, 3002, 3510)  # those with an Ascend C API; the tables have no entry for the rest
BLOCK_BYTES = 32
REPEAT_BLOCKS = 8
REPEAT_BYTES = 256
MAX_REPEATS = 255
TRANSPOSED_ROWS = 16
RECORD_BYTES = 8  # a score, and behind it a uint32 index
SORT_RUN = 32
MAX_RUN = 4095  # records in one source of MrgSort

# lanes: one element for each of `count`. scalar: one value. bits: one bit for each, the lowest first.
# pairs: two elements for each. source: any element of the buffer. offsets: a uint32 byte offset for each.
# records: a score and an index for each. length: the number of records in a run.
Operand = Literal["lanes", "scalar", "bits", "pairs", "source", "offsets", "records", "length"]
# per_block, per_repeat: one element for each of those. spread: a block for each element. transposed: a row
# for each column of 16 blocks.
Result = Literal["lanes", "bits", "records", "per_block", "per_repeat", "spread", "transposed"]
# One text; or one for floats and one for integers; or one for each mode.
Spelling = str | tuple[str, str] | Mapping[str, str]


@dataclass(frozen=True)
class RepeatForm:
    """An instruction's mask and repeat form, which programs use for types of 16 and 32 bits."""

    ascendc: str
    max_stride: int = 255
    max_block_stride: int = 65535
    cycles: Mapping[int, int] = field(default_factory=dict)  # of a repeat, by itemsize, if not by `per_cycle`
    scratch: tuple[int, ...] = (3510,)  # the archs on which this form alone uses the framework's scratch
    lacking: tuple[int, ...] = ()  # the archs that have the instruction, but not as `ascendc` spells it


@dataclass(frozen=True)
class Instruction:
    name: str
    operands: tuple[Operand, ...]
    dtypes: Mapping[int, frozenset[DType]]
    meaning: Callable[..., Any]  # (np, call, *operands); `call` has the mode, the count and the result dtype
    c: Spelling
    ascendc: Spelling = "{name}({dst}, {operands}, {count})"  # empty if it has no count form
    result: Result = "lanes"
    moves: bool = False  # it only moves its data, so unwritten elements move with it
    in_place: bool = True  # the result may lie exactly on an operand
    whole_repeats: tuple[str | None, ...] = ()  # the modes in which the rest of a repeat is dropped
    max_repeats: Mapping[int, int] = field(default_factory=dict)  # by arch, where the count form has a limit
    scratch: tuple[int, ...] = ()  # the archs on which it uses the framework's scratch in UB
    # Elements a cycle on Atlas A2 and A3, from the vendor's appendix on the theoretical performance of
    # vector instructions. None is the usual rate: one repeat of the widest operand.
    per_cycle: int | None = None
    repeat: RepeatForm | None = None
    ufunc: str | None = None  # the NumPy function that is its whole meaning, or that a reduction folds with


def spelling(forms: Spelling, mode: str | None, dtype: DType) -> str:
    if isinstance(forms, tuple):
        return forms[not dtype.is_float]
    return forms if isinstance(forms, str) else forms[mode or ""]


def types(names: str) -> frozenset[DType]:
    return frozenset(map(dtype_of, names.split()))


def _on(common: str, **special: str | None) -> dict[int, frozenset[DType]]:
    """Types by arch. `a3510="+ i8"` adds to the common ones, a plain list replaces them, None removes all."""
    table = {}
    for arch in ARCHS:
        names = special.get(f"a{arch}", common)
        if names is not None:
            table[arch] = types(names.replace("+", common))
    return table


_FLOAT = "f16 f32"
_NUMBER = "f16 f32 i16 i32"
_WORDS = "f16 f32 i16 u16 i32 u32"
_INTEGERS = "i8 u8 i16 u16 i32 u32 i64 u64"
_BINARY = _on(_NUMBER, a1001="f16 f32 i32", a3510=f"+ bf16 {_INTEGERS}")
_BOUND = _on(_NUMBER, a1001=None, a3510="+ bf16 i8 u8 i64 u64")
_BITWISE = _on("i16 u16", a3510=_INTEGERS)
_SHIFT = _on("i16 u16 i32 u32", a1001=None, a2002=None, a3510=_INTEGERS)
_SORTS = _on(_FLOAT, a1001=None, a2002=None)

COMPARE_MODES = ("LT", "GT", "EQ", "LE", "GE", "NE")


def _compare(np: Any, call: Any, a: Any, b: Any) -> Any:
    if call.mode == "NE":
        return (a < b) | (a > b)  # unlike IEEE 754, the chip finds NaN unequal to nothing
    tests = {"LT": np.less, "GT": np.greater, "EQ": np.equal, "LE": np.less_equal, "GE": np.greater_equal}
    return tests[call.mode](a, b)


def _divide(np: Any, call: Any, a: Any, b: Any) -> Any:
    return (a - np.fmod(a, b)) // b if call.dtype.is_int else a / b


def _to_integer(np: Any, values: Any, mode: str) -> Any:
    if mode == "ROUND":
        return np.trunc(values + np.copysign(0.5, values))
    return {"FLOOR": np.floor, "CEIL": np.ceil, "TRUNC": np.trunc}.get(mode, np.rint)(values)


def _cast(np: Any, call: Any, source: Any) -> Any:
    """Integer results saturate, and NaN becomes 0."""
    target, mode = call.result, call.mode
    if call.dtype.is_float and target == source.dtype:
        return _to_integer(np, source.astype(np.float64), mode) + 0.0
    if target.kind in "iu":
        limits = np.iinfo(target)
        if call.dtype.is_int:
            own = np.iinfo(source.dtype)
            return np.clip(source, max(limits.min, own.min), min(limits.max, own.max))
        whole = np.nan_to_num(_to_integer(np, source.astype(np.float64), mode))
        return np.where(whole >= limits.max, limits.max, np.maximum(whole, limits.min).astype(target))
    nearest = source.astype(target)
    if mode in ("NONE", "RINT"):
        return nearest
    # The other modes choose between the two neighbours, which differ by one in their bits.
    exact, bits = source.astype(np.longdouble), np.dtype(f"u{target.itemsize}")
    size = np.abs(exact)
    inner = nearest.view(bits) - (np.abs(nearest.astype(np.float64)) > size)
    low, high = (np.abs((inner + step).view(target).astype(np.float64)) for step in (0, 1))
    outward = {
        "TRUNC": False,
        "FLOOR": exact < 0,
        "CEIL": exact > 0,
        "ODD": inner % 2 == 0,
        "ROUND": (size - low >= high - size) | np.isinf(nearest),
    }[mode]
    return np.where(low < size, (inner + outward).astype(bits).view(target), nearest)


def _descending(np: Any, records: Any, run: int) -> Any:
    """Each `run` records in order, as words. Equal scores keep their order, and NaN comes first."""
    records = records.view(np.uint64).reshape(-1, run)
    scores = records.view(np.float32)[:, ::2]
    order = np.lexsort((-scores, scores == scores))
    return np.take_along_axis(records, order, 1).reshape(-1).view(np.uint32)


def _sort32(np: Any, call: Any, scores: Any, indices: Any) -> Any:
    return _descending(np, np.stack([scores.view(np.uint32), indices], 1), SORT_RUN)


def _merge(np: Any, call: Any, *runs: Any) -> Any:
    return _descending(np, np.concatenate(runs), call.count if call.mode == "two" else 4 * call.length)


def _lanewise(
    name: str, operands: str, dtypes: Any, function: Callable[..., Any] | str, c: Spelling, **more: Any
) -> Instruction:
    """`function` is the name of a NumPy ufunc, or takes the module and then the operands."""

    def meaning(np: Any, call: Any, *args: Any) -> Any:
        return getattr(np, function)(*args) if isinstance(function, str) else function(np, *args)

    kinds: dict[str, Operand] = {"t": "lanes", "s": "scalar"}
    strides = {"s": "{}", "tt": "BinaryRepeatParams({})"}.get(operands, "UnaryRepeatParams({})")
    form = RepeatForm(
        "{name}({dst}, {operands}, {count}, {times}, " + strides.format("{block_strides}, {strides}") + ")",
        max_block_stride=255 if operands == "tt" else 65535,
        scratch=() if name in ("Not", "And", "Or", "ShiftLeft", "ShiftRight", "Duplicate") else (3510,),
    )
    more |= {"repeat": form, "ufunc": function if isinstance(function, str) else None}
    return Instruction(name, tuple(kinds[letter] for letter in operands), dtypes, meaning, c, **more)


def _reductions(kind: str, ufunc: str, c: Spelling) -> list[Instruction]:
    """BlockReduce and WholeReduce, by the older names, which every toolkit has."""

    def meaning(np: Any, call: Any, groups: Any) -> Any:
        """Folds each row as the chip does: neighbours first, as a binary tree."""
        values, fold = groups.reshape(-1), getattr(np, ufunc)
        while len(values) > len(groups):
            values = fold(values[::2], values[1::2])
            if call.saturates and kind == "Sum":
                values = np.nan_to_num(values)
        return values

    def entry(name: str, dtypes: Any, result: Result, form: RepeatForm) -> Instruction:
        return Instruction(name + kind, ("lanes",), dtypes, meaning, c, "", result, repeat=form, ufunc=ufunc)

    strides = "{strides[0]}, {block_strides[1]}, {strides[1]}"
    order = "" if kind == "Sum" else ", ReduceOrder::ORDER_ONLY_VALUE"
    block = RepeatForm("{name}({dst}, {operands}, {times}, {count}, " + strides + ")", 65535, cycles={2: 7})
    whole = RepeatForm(
        "{name}({dst}, {operands}, {count}, {times}, " + strides + order + ")",
        65535,
        cycles={2: 7, 4: 7},
        lacking=(1001, 2002) if order else (),  # they always write an index beside the value
    )
    return [
        entry("BlockReduce", _on(_FLOAT, a1001="f16"), "per_block", block),
        entry("WholeReduce", _on(_FLOAT, a1001="f16", a3510=_WORDS), "per_repeat", whole),
    ]


def _wrapping(op: str) -> Spelling:
    """In C only unsigned integers may wrap."""
    return f"a {op} b", f"(uint64_t)a {op} (uint64_t)b"


def _extreme(op: str) -> Spelling:
    return f"a {op} b || isnan(a) ? a : b", f"a {op} b ? a : b"


_C_COMPARE = {
    "LT": "a < b",
    "GT": "a > b",
    "EQ": "a == b",
    "LE": "a <= b",
    "GE": "a >= b",
    "NE": "a < b || a > b",
}
_C_DIVIDE = "a / b", "b == 0 ? 0 : b < 0 && b == -1 ? -(uint64_t)a : (uint64_t)(a / b)"
_C_SHIFT_RIGHT = "(uint64_t)b > 63 ? -(a < 0) : a < 0 ? ~(~a >> b) : a >> b"

_TABLE = [
    _lanewise(
        "Abs",
        "t",
        _on(_FLOAT, a3002="+ i16", a3510="+ i8 i16 i32 i64"),
        "abs",
        ("fabs(a)", "a < 0 ? -(uint64_t)a : (uint64_t)a"),
    ),
    _lanewise("Exp", "t", _on(_FLOAT), "exp", "exp(a)", per_cycle=32),
    _lanewise("Ln", "t", _on(_FLOAT), "log", "log(a)", per_cycle=32),
    _lanewise("Sqrt", "t", _on(_FLOAT), "sqrt", "sqrt(a)", per_cycle=32),
    # The chip only approximates these two, so the operators use Div and Sqrt.
    _lanewise("Rsqrt", "t", _on(_FLOAT), lambda np, x: 1 / np.sqrt(x), "1 / sqrt(a)"),
    _lanewise("Reciprocal", "t", _on(_FLOAT, a3510="+ i64 u64"), "reciprocal", ("1 / a", "a ? 1 / a : 0")),
    _lanewise(
        "Relu",
        "t",
        _on("f16 f32 i32", a1001="f16", a3510="+ i64"),
        lambda np, x: np.maximum(x, 0),
        "a < 0 ? 0 : a",
    ),
    _lanewise(
        "LeakyRelu",
        "ts",
        _on(_FLOAT, a1001=None),
        lambda np, x, a: np.where(np.signbit(x), x * a, x),
        "signbit(a) ? a * b : a",
    ),
    _lanewise("Add", "tt", _BINARY, "add", _wrapping("+")),
    _lanewise("Sub", "tt", _BINARY, "subtract", _wrapping("-")),
    _lanewise(
        "Mul",
        "tt",
        _on(_NUMBER, a1001="f16 f32 i32", a3510="+ bf16 u16 u32 i64 u64"),
        "multiply",
        _wrapping("*"),
    ),
    Instruction(
        "Div",
        ("lanes", "lanes"),
        _on(_FLOAT, a3510="+ i16 u16 i32 u32 i64 u64"),
        _divide,
        _C_DIVIDE,
        per_cycle=32,
        repeat=RepeatForm(
            "Div({dst}, {operands}, {count}, {times}, BinaryRepeatParams({block_strides}, {strides}))",
            max_block_stride=255,
        ),
    ),
    _lanewise("Max", "tt", _BINARY, "maximum", _extreme(">")),
    _lanewise("Min", "tt", _BINARY, "minimum", _extreme("<")),
    _lanewise("Adds", "ts", _on(_NUMBER, a1001=_FLOAT, a3510="+ bf16 i8 u8 i64 u64"), "add", _wrapping("+")),
    _lanewise("Muls", "ts", _on(_NUMBER, a1001=_FLOAT, a3510="+ bf16 i64 u64"), "multiply", _wrapping("*")),
    _lanewise("Maxs", "ts", _BOUND, "maximum", _extreme(">")),
    _lanewise("Mins", "ts", _BOUND, "minimum", _extreme("<")),
    _lanewise("Not", "t", _BITWISE, "invert", "~a"),
    _lanewise("And", "tt", _BITWISE, "bitwise_and", "a & b"),
    _lanewise("Or", "tt", _BITWISE, "bitwise_or", "a | b"),
    _lanewise("ShiftLeft", "ts", _SHIFT, "left_shift", "(uint64_t)b < 64 ? (uint64_t)a << b : 0"),
    _lanewise("ShiftRight", "ts", _SHIFT, "right_shift", _C_SHIFT_RIGHT),
    _lanewise(
        "Duplicate", "s", _on(f"{_WORDS} bf16", a3510=f"+ bool {_INTEGERS}"), lambda np, value: value, "a"
    ),
    Instruction(
        "CreateVecIndex",
        ("scalar",),
        _on(_NUMBER, a1001=None, a3510="+ i8 i64"),
        lambda np, call, first: first + np.arange(call.count),
        ("(double)a + i", "(uint64_t)a + i"),
    ),
    # Its types are in CASTS. In C, `{convert}` rounds to the result's type.
    Instruction(
        "Cast", ("lanes",), {}, _cast, "{convert}", "Cast({dst}, {operands}, RoundMode::CAST_{mode}, {count})"
    ),
    Instruction(
        "Compare",
        ("lanes", "lanes"),
        _on(_FLOAT, a2201="+ i32", a3510=f"+ bf16 f64 {_INTEGERS}"),
        _compare,
        _C_COMPARE,
        "Compare({dst}, {operands}, CMPMODE::{mode}, {count})",
        result="bits",
        whole_repeats=COMPARE_MODES,
    ),
    Instruction(
        "Compares",
        ("lanes", "scalar"),
        _on(_FLOAT, a1001=None, a2201="+ i32", a3002=_WORDS, a3510=f"+ bf16 {_INTEGERS}"),
        _compare,
        _C_COMPARE,
        # Its older name, which the headers keep, so that older toolkits compile it too.
        "CompareScalar({dst}, {operands}, CMPMODE::{mode}, {count})",
        result="bits",
        whole_repeats=COMPARE_MODES,
    ),
    # Modes 1 and 2: the last operand is a scalar or a tensor. Arch 1001 has mode 0 alone.
    Instruction(
        "Select",
        ("bits", "lanes", "lanes"),
        _on(_FLOAT, a1001=None, a3510=f"+ bf16 {_INTEGERS}"),
        lambda np, call, mask, yes, no: np.where(mask, yes, no),
        "a ? b : c",
        "Select({dst}, {operands}, SELMODE::VSEL_TENSOR_{last}_MODE, {count})",
        moves=True,
        scratch=(2002, 2201),
    ),
    # Pattern 1, the even elements, in mode "normal" or "counter"; mode "odd" is pattern 2 in counter mode.
    # Its parameters hold the repeats in 16 bits, but the instruction of arch 2002 has 8.
    Instruction(
        "GatherMask",
        ("pairs",),
        _on(_WORDS, a1001=None, a2201="+ bf16", a3510="+ bf16 i8 u8"),
        lambda np, call, pairs: pairs[int(call.mode == "odd") :: 2],
        {"normal": "{load}(a, 2 * i)", "counter": "{load}(a, 2 * i)", "odd": "{load}(a, 2 * i + 1)"},
        {
            "normal": "GatherMask({dst}, {operands}, 1, false, 0, {{1, {repeats}, 8, 0}}, {kept})",
            "counter": "GatherMask({dst}, {operands}, 1, true, {lanes}, {{1, 1, 8, 0}}, {kept})",
            "odd": "GatherMask({dst}, {operands}, 2, true, {lanes}, {{1, 1, 8, 0}}, {kept})",
        },
        moves=True,
        whole_repeats=("normal",),
        max_repeats={2002: 255},
        scratch=(3510,),
    ),
    # The count form keeps its repeats in a uint8_t (kernel_operator_vec_gather_intf_impl.h).
    Instruction(
        "Gather",
        ("source", "offsets"),
        _on(_WORDS, a1001=None, a2201="+ bf16", a3002="+ i8 u8", a3510=f"+ bf16 {_INTEGERS}"),
        lambda np, call, source, offsets: source[offsets // source.itemsize],
        "{load}(a, b / {size})",
        "Gather({dst}, {operands}, 0, {count})",
        moves=True,
        in_place=False,
        max_repeats={2002: 255, 2201: 255},
        per_cycle=5,
    ),
    *_reductions("Sum", "add", _wrapping("+")),
    *_reductions("Max", "maximum", _extreme(">")),
    *_reductions("Min", "minimum", _extreme("<")),
    # The meanings of these two take and give arrays of repeats, pieces and lanes, and their C spellings are
    # the address of lane `i` of piece `j` of the result within the source's repeat.
    Instruction(
        "Brcb",
        ("lanes",),
        _on(_WORDS, a1001=None, a2201="+ bf16", a3002=None, a3510=f"+ bf16 {_INTEGERS}"),
        lambda np, call, elements: elements.swapaxes(-1, -2),
        "r * 8 * {size} + j * {size}",
        "",
        "spread",
        moves=True,
        in_place=False,
        scratch=(2002,),
        repeat=RepeatForm(
            "Brcb({dst}, {operands}, {times}, BrcbRepeatParams({block_strides}, {strides}))",
            65535,
            scratch=(),
        ),
    ),
    Instruction(
        "TransDataTo5HD",
        ("lanes",),
        _on(f"{_WORDS} i8 u8", a1001="i8 u8 i16 u16 f16", a3510="+ bf16"),
        lambda np, call, rows: rows.swapaxes(-1, -2),
        "(r * strides[1] + i * blockStrides[1]) * 32 + j * {size}",
        "",
        "transposed",
        moves=True,
        repeat=RepeatForm(
            "TransposeRows({dst}, {operands}, {times}, {strides}, {block_strides})",
            65535,
            2**31 - 1,  # the rows are a list of addresses
            cycles={2: 2, 4: 2},
            scratch=(),
        ),
    ),
    # The two sorts count records, and their C spelling is a whole call. Programs sort float32 alone; only the
    # C++ engine knows the records of float16.
    Instruction(
        "Sort32",
        ("lanes", "lanes"),
        _SORTS,
        _sort32,
        "SortRuns(dst, a, b, count)",
        "Sort32({dst}, {operands}, {runs})",
        result="records",
        in_place=False,
        per_cycle=2,
    ),
    # Mode "fours" merges each four runs of `length`, and has no last operand. Mode "two" merges a run of
    # `length` with one that has the rest of the count.
    Instruction(
        "MrgSort",
        ("records", "length", "records"),
        _SORTS,
        _merge,
        {
            "fours": "MergeFours(dst, a, b, count)",
            "two": "MergeRuns(dst, (struct Run[]){{a, b}, {c, count - b}}, 2, count)",
        },
        {"fours": "MergeFours({dst}, {operands}, {count})", "two": "MergeTwo({dst}, {operands}, {count})"},
        result="records",
        in_place=False,
        per_cycle=2,
    ),
]
INSTRUCTIONS = {instruction.name: instruction for instruction in _TABLE}

# Arch 2201 compares int32 for equality alone.
EQUALITY_ONLY = {2201: types("i32")}

_FIVE = "RINT FLOOR CEIL ROUND TRUNC"


def _casts(*rows: tuple[str, str, str]) -> dict[tuple[DType, DType], tuple[str, ...]]:
    """Round modes by source and target type. A later row replaces an earlier one."""
    return {(s, t): tuple(modes.split()) for src, dst, modes in rows for s in types(src) for t in types(dst)}


# The pages of 1001 and 2002 list f32 to i64, but their code has f32 to i32 instead.
_CASTS_1001 = (
    ("i8 u8 i16", "f16", "NONE"),
    ("f16 i32", "f32", "NONE"),
    ("f16", "i8 u8", "FLOOR CEIL ROUND TRUNC NONE"),
    ("f16 f32", "i32", _FIVE),
    ("f32", "f16", "ODD NONE"),
)
_CASTS_2201 = (
    ("i8 u8", "f16", "NONE"),
    ("i16 f16 bf16", "f32", "NONE"),
    ("i16", "f16", f"{_FIVE} NONE"),
    ("f16", "i8 u8", f"{_FIVE} NONE"),
    ("f16", "i16 i32", _FIVE),
    ("bf16", "i32", _FIVE),
    ("i32", "i16 i64", "NONE"),
    ("i32", "f32", f"{_FIVE} NONE"),
    ("f32", "i16 bf16 i32 f32 i64", _FIVE),
    ("f32", "f16", f"{_FIVE} ODD NONE"),
    ("i64", "i32", "NONE"),
    ("i64", "f32", _FIVE),
)
# i32 to f16 is left out where it is scaled by SetDeqScale.
CASTS = {
    1001: _casts(*_CASTS_1001),
    2002: _casts(*_CASTS_1001, ("f16", "i16", "RINT"), ("i32", "i16", "NONE")),
    2201: _casts(*_CASTS_2201),
    3002: _casts(*_CASTS_2201, ("i32", "f16", "NONE")),
    3510: _casts(
        *_CASTS_2201,
        ("i8", "i16 i32", "NONE"),
        ("u8", "u16 u32", "NONE"),
        ("i16", "u8 i32 u32", "NONE"),
        ("u16", "u8 u32", "NONE"),
        ("i32 u32", "u8 i16 u16", "NONE"),
        ("i16 bf16", "f16", _FIVE),
        ("f16", "i8 u8 bf16", _FIVE),
        ("i32", "f32", _FIVE),
    ),
}


def has(
    arch: int,
    name: str,
    dtype: DType,
    mode: str | None = None,
    result: DType | None = None,
    repeats: bool = False,
) -> bool:
    """Whether this arch has the instruction for `dtype`; for Cast, from `dtype` to `result` in `mode`.

    `repeats` asks for the mask and repeat form of an instruction that also has a count form.
    """
    entry = INSTRUCTIONS[name]
    if repeats or not entry.ascendc:
        widens = name == "WholeReduceSum" and dtype.is_int and dtype.itemsize == 2
        if entry.repeat is None or arch in entry.repeat.lacking or dtype.itemsize not in (2, 4) or widens:
            return False
    if name == "Cast":
        return result is not None and mode in CASTS.get(arch, {}).get((dtype, result), ())
    if mode in COMPARE_MODES and mode != "EQ" and dtype in EQUALITY_ONLY.get(arch, ()):
        return False
    return dtype in entry.dtypes.get(arch, ())
