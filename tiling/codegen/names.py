"""Identifiers: the user's, checked, and those that are made up."""

import re
from collections.abc import Container, Iterable, Sequence
from itertools import count

from tiling.core.dtypes import DType
from tiling.core.errors import TilingError, show
from tiling.kernel.handwritten import HANDWRITTEN
from tiling.kernel.instructions import INSTRUCTIONS
from tiling.structs.keywords import KEYWORDS

NAME_CHARS = 64


# An entry has C linkage, so it would clash with a function of the C library, also one that is not included.
_MATH = """acos acosh asin asinh atan atan2 atanh cabs carg cbrt ceil cexp cimag clog conj copysign cos
    cosh cpow creal csqrt drem erf erfc exp exp10 exp2 expm1 fabs fdim finite floor fma fmax fmin fmod
    frexp gamma hypot ilogb isinf isnan j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb
    lrint lround modf nan nearbyint nextafter nexttoward pow remainder remquo rint round roundeven scalb
    scalbln scalbn significand sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn"""
_LIBRARY = re.compile(
    rf"""({"|".join(_MATH.split())})[fl]? | \w+_t | l*(abs|div) | ato(f|i|l+) | (m|c|re|aligned_)alloc
    | alloca | mem(chr|cmp|c?cpy|move|set)
    | str(n?(cat|cmp|cpy|dup|len)|r?chr|c?spn|coll|error|pbrk|str|to\w+|xfrm|ftime)
    | v?(f|s|sn)?(print|scan)f | f?(get|put)[cs] | (get|put)char | f?(open|close|read|write)
    | f(flush|seek|tell) | is(alnum|alpha|digit|finite|greater|less|lower|normal|space|upper)
    | to(lower|upper) | s?rand(om)? | abort | assert | atexit | bcopy | bsearch | bzero | clock
    | complex(32|64)? | errno | exit | ffs | fpclassify | free | getenv | r?index | linux | (un)?likely
    | main | max | min | offsetof | perror | qsort | raise | remove | rename | select | signal | signbit
    | sleep | std(in|out|err)? | sync | system | time | unix | block_(idx|num) | ge | gert | ops | optiling
    | pipe | pipe_barrier | (set|wait)_flag | standin | trap""",
    re.VERBOSE,
)
_ENTRY_WORDS = (
    "workspace",
    "tiling",
    "tilingData",
    "pipe",
    "kernel",
    "stream",
    "blockDim",
    "TPipe",
    "AscendC",
)
# What may be a macro, a type or a namespace.
_RISKY = re.compile(r"[A-Z][A-Z0-9_]{2,}|\w+_t|errno|linux|unix|std(in|out|err)|block_(idx|num)|Ns[A-Z]\w*")
ASCENDC = frozenset((*INSTRUCTIONS, *HANDWRITTEN, "CompareScalar", "DataCopy", "DataCopyPad", "SyncAll"))


def pascal(name: str) -> str:
    return "".join(part[:1].upper() + part[1:] for part in name.split("_"))


def checked_name(name: object) -> str:
    """The user's name as an entry's: `MyAdd` and `my_add` both give `my_add`."""
    pattern = "[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*"
    if not isinstance(name, str) or len(name) > NAME_CHARS or not re.fullmatch(pattern, name):
        rule = f"up to {NAME_CHARS} ASCII letters, digits and single inner underscores, from a letter on"
        raise TilingError("name", f"{show(name)} is no identifier; use {rule}, such as my_add")
    snake = re.sub("(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()
    for clashes, what in (
        (snake in KEYWORDS, "a keyword of C or C++"),
        (_LIBRARY.fullmatch(snake), "taken by the C library or the toolkit"),
        (pascal(snake) in (*ASCENDC, "Input", "Output", "OpDef"), "taken by Ascend C"),
    ):
        if clashes:
            raise TilingError("name", f"{snake} is {what}; use another, such as {snake}_op")
    return snake


def unused_name(stem: str, *taken: Container[str]) -> str:
    """The stem, or the first of stem2, stem3, ... that is free."""
    names = (stem if number == 1 else f"{stem}{number}" for number in count(1))
    return next(name for name in names if not any(name in group for group in taken))


def parameter_names(wanted: Sequence[str], taken: Iterable[str]) -> list[str]:
    """For an operator's tensors. The vendor's build makes macros of them, so case does not set them apart."""
    used, names = {name.lower() for name in (*taken, *_ENTRY_WORDS)}, []
    for name in wanted:
        stem = f"{name}Tensor" if name.lower() in used or _RISKY.fullmatch(name) else name
        options = (stem if number == 1 else f"{stem}{number}" for number in count(1))
        names.append(next(each for each in options if each.lower() not in used))
        used.add(names[-1].lower())
    return names


def vendor_type(dtype: DType) -> str:
    """DT_FLOAT, DT_INT32."""
    return "DT_" + {"float32": "FLOAT", "float64": "DOUBLE", "bfloat16": "BF16"}.get(dtype, dtype.upper())


def tag(dtype: DType) -> str:
    """f16, bf16, i32, u8."""
    return f"{'bf' if dtype == 'bfloat16' else dtype.kind.replace('b', 'u')}{8 * dtype.itemsize}"
