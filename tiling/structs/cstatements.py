"""The C++ statements around and inside a struct: declarators, aliases, constants, enums and functions."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Any

from tiling.core.errors import TilingError, show
from tiling.structs.cscope import INTEGER_WORDS, Meaning, Scope, Type
from tiling.structs.ctokens import Token, error, spell, split
from tiling.structs.layout import SCALAR_BYTES, Struct, convert

_AFTER_PARAMETERS = ("const", "noexcept", "override", "{", "=", "->", ":")
UNSUPPORTED = {
    ":": "bit-fields are not supported; use a whole integer",
    "*": "pointers are not supported; store an offset",
    "&": "references are not supported; store the value",
    "union": "unions are not supported; keep one member",
    "virtual": "virtual functions are not supported",
    "template": "templates are not supported; write the struct out",
    "alignas": "alignas is not supported; add padding fields",
    "__attribute__": "__attribute__ is not supported; use #pragma pack or padding fields",
}


def texts(tokens: Sequence[Token]) -> list[str]:
    return [token.text for token in tokens]


def not_understood(tokens: Sequence[Token]) -> TilingError:
    culprit = next((t for t in tokens if t.problem or t.text in UNSUPPORTED), tokens[0])
    return error(culprit, UNSUPPORTED.get(culprit.text) or f"cannot read {spell(tokens)}")


def split_statements(tokens: Sequence[Token]) -> Iterator[list[Token]]:
    """Split at semicolons, and after what needs none: bodies, labels, directives and calls of macros."""
    statement: list[Token] = []
    called = arrow = False
    for token in tokens:
        previous = statement[-1].text if statement else ""
        if token.text == ":" and len(statement) == 1 and previous in ("public", "protected", "private"):
            statement = []
            continue
        if token.text != ";":
            statement.append(token)
        first = statement[0].text if statement else ""
        arrow = arrow or token.text == "->"
        if token.text == "{":
            ends = called and (arrow or previous in ("(", "{", "const", "noexcept", "override"))
            ends = ends or first == "extern" or "namespace" in texts(statement[:2])
        elif token.text == "(":
            called = called or previous not in UNSUPPORTED
            ends = len(statement) == 2 and first.isupper() and "_" in first.strip("_")
        else:
            ends = token.text in (";", "END_TILING_DATA_DEF") or first[:1] == "#" or first == "}"
        if ends:
            if statement:
                yield statement
            statement, called, arrow = [], False, False
    if statement:
        yield statement


def is_function(tokens: list[Token], *constructors: str) -> bool:
    """Whether this surely declares a function. The call of a macro may declare fields, so it is none."""
    words = texts(tokens)
    if "(" not in words:
        return False
    at = words.index("(")
    if ":" not in words[at:] and "{" in words[at:-1]:
        return False  # the end of its body was missed, and a field may follow
    if "operator" in words[:at]:
        return True
    if at == 0 or tokens[at - 1].problem or texts(tokens[at].inner[:1]) in (["*"], ["&"]):
        return False
    if any(word in ("=", "{", ",", "[") or word[0] == "#" for word in words[:at]) and words[0] != "template":
        return False
    name = words[at - 1]
    reserved = name in INTEGER_WORDS or name in SCALAR_BYTES or name in UNSUPPORTED
    plausible = at > 1 and name.isidentifier() and not name.isupper() and not reserved
    return (plausible or name in constructors) and (
        at + 1 == len(words) or words[at + 1] in _AFTER_PARAMETERS
    )


def declarator(tokens: list[Token], base: Type, scope: Scope) -> tuple[Token, Type, list[Token]]:
    """The name, type and initialiser in `name[2][3] = value`."""
    name = tokens[0]
    lengths = [token.inner for token in takewhile(lambda token: token.text == "[", tokens[1:])]
    rest = tokens[1 + len(lengths) :]
    if not name.text.isidentifier() or name.problem or (rest and rest[0].text not in ("=", "{")):
        raise not_understood(tokens)
    return name, scope.array(base, lengths, name), rest[1:] if rest and rest[0].text == "=" else rest


def initial_value(tokens: list[Token], ctype: Type, scope: Scope, where: Token) -> Any:
    value = scope.initialiser(tokens, where)
    if isinstance(ctype.base, Struct) or ctype.dims:
        # The extra braces that std::array allows would otherwise fill one element alone.
        doubled = isinstance(value, tuple) and len(value) == 1 and isinstance(value[0], tuple)
        return value[0] if doubled and isinstance(ctype.base, str) and len(ctype.dims) == 1 else value
    while isinstance(value, tuple):
        value = value[0] if value else 0
    return convert(ctype.base, value)


def declare_names(tokens: list[Token], scope: Scope, alias: bool) -> None:
    """Define the aliases of a typedef, or constants."""
    parts = deque(split(tokens))
    try:
        base, at = (None, 1) if texts(tokens[:1]) in ([], ["auto"]) else scope.type(tokens)
        parts = deque(split(tokens[at:]))
        while parts and parts[0]:
            name, ctype, initialiser = declarator(parts[0], base or Type("double"), scope)
            if alias:
                scope.define(name, ctype)
            elif base is None:
                scope.define(name, scope.number(initialiser, name))
            elif isinstance(ctype.base, str) and not ctype.dims:
                scope.define(name, initial_value(initialiser, ctype, scope, name))
            parts.popleft()
    except TilingError as problem:
        for name in _likely_names(parts):
            scope.define(name, problem)


def _likely_names(parts: Iterable[list[Token]]) -> Iterator[Token]:
    """What declarators that were not understood seem to declare. Template arguments declare nothing."""
    depth = 0
    for part in parts:
        head = list(takewhile(lambda token: token.text not in ("=", "{", "[", "__attribute__"), part))
        words = texts(head)
        depth += words.count("<") - words.count(">") - 2 * words.count(">>")
        if head and not depth and words[-1].isidentifier() and words[-2:-1] != ["::"]:
            yield head[-1]


def declare_enum(name: Token, base: list[Token], body: Token, scope: Scope, scoped: bool) -> None:
    inner = scope.child(name)
    value: Meaning = -1
    fits = True
    for part in filter(None, split(body.inner)):
        try:
            if not part[0].text.isidentifier() or texts(part[1:2]) not in ([], ["="]):
                raise not_understood(part)
            if part[1:]:
                value = inner.number(part[2:], part[0])
            elif isinstance(value, int):
                value += 1
        except TilingError as problem:
            value = problem
        fits = fits and isinstance(value, int) and -(2**31) <= value < 2**31
        for home in (inner,) if scoped else (inner, scope):
            home.define(part[0], value)
    try:
        if not (base or scoped or fits):
            raise error(name, f"enum {show(name.text)} may be wider than int; give it a base type")
        scope.define(name, scope.type(base)[0] if base else Type("int32_t"))
    except TilingError as problem:
        scope.define(name, problem)
