"""What the names in a C++ header stand for: types, constants, and arithmetic on them."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tiling.core.errors import TilingError, show
from tiling.structs.ctokens import NESTING, Token, error, spell, split
from tiling.structs.cube import CUBE_TILING
from tiling.structs.layout import SCALAR_BYTES, STRUCT_DEPTH, Field, Struct, convert

INTEGER_WORDS = {"signed", "unsigned", "char", "short", "int", "long"}
_PATH_CHARS = 512
_QUALIFIERS = {"const", "volatile", "mutable", "struct", "class", "enum", "union"}
# Hosts and devices are all LP64.
_BUILT_IN = {name: name for name in SCALAR_BYTES} | {
    "size_t": "uint64_t",
    "uintptr_t": "uint64_t",
    "ssize_t": "int64_t",
    "intptr_t": "int64_t",
    "ptrdiff_t": "int64_t",
    "float16_t": "half",
    "float32_t": "float",
}
_INTEGER = re.compile(r"(0x[0-9a-f]{1,16}|0b[01]{1,64}|0[0-7]{0,22}|[1-9][0-9]{0,19})[ulz]{0,3}")
_REAL = re.compile(r"((?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=e))(?:e[+-]?[0-9]+)?)[fl]?")
_OPERATORS: dict[str, tuple[int, Callable[[Any, Any], float]]] = {
    "|": (1, operator.or_),
    "^": (2, operator.xor),
    "&": (3, operator.and_),
    "<<": (4, lambda a, b: a << min(b, 65)),
    ">>": (4, operator.rshift),
    "+": (5, operator.add),
    "-": (5, operator.sub),
    "*": (6, operator.mul),
    "/": (6, lambda a, b: a // b if isinstance(a + b, int) else a / b),
    "%": (6, operator.mod),
}


class Type(NamedTuple):
    base: str | Struct
    dims: tuple[int, ...] = ()


# A declaration that was not understood stands for its error, which is raised only if the name is used.
Meaning = Type | float | TilingError


class Scope:
    """A namespace, a struct or an enum."""

    def __init__(self, name: str = "", parent: Scope | None = None) -> None:
        self.path: tuple[str, ...] = (*parent.path, name) if parent else ()
        self.parent = parent
        self.names: dict[str, Meaning] = {}
        self.children: dict[str, Scope] = {}
        self.used: list[Scope] = []

    def child(self, name: Token) -> Scope:
        if len(self.path) >= NESTING:
            raise error(name, f"namespaces nest over {NESTING} deep")
        if sum(map(len, self.path)) + len(name.text) > _PATH_CHARS:
            raise error(name, f"a qualified name is over {_PATH_CHARS:,} characters")
        return self.children.setdefault(name.text, Scope(name.text, self))

    def define(self, name: Token, meaning: Meaning) -> None:
        if self.names.setdefault(name.text, meaning) != meaning:
            self.names[name.text] = error(name, f"{show(name.text)} has two definitions; keep one")

    def use(self, path: Sequence[Token]) -> None:
        """Follow `using namespace`. Their number is bounded, since every look-up visits them."""
        found = self._find([token.text for token in path if token.text != "::"])
        if found and found not in self.used and sum(1 for _ in self._visible()) < 2 * NESTING:
            self.used.append(found)

    def import_name(self, path: Sequence[Token]) -> None:
        """Follow `using a::b`."""
        source = self._find([token.text for token in path[:-1] if token.text != "::"])
        if source and path[-1].text in source.names:
            self.define(path[-1], source.names[path[-1].text])

    def type(self, tokens: Sequence[Token], at: int = 0, depth: int = 0) -> tuple[Type, int]:
        """The type that starts at an index, and the index after it."""
        start, words = at, []
        while (word := _text(tokens, at)) in _QUALIFIERS or word in INTEGER_WORDS:
            words += [word] if word in INTEGER_WORDS else []
            at += 1
        if words and word != "double":
            bits = 8 if "char" in words else 16 if "short" in words else 64 if "long" in words else 32
            return Type(f"{'u' if 'unsigned' in words else ''}int{bits}_t"), at
        found, end = self._name(tokens, at)
        if found is None and _text(tokens, end - 1) == "array" and _text(tokens, end) == "<":
            return self._std_array(tokens, end, depth)
        if words or not isinstance(found, Type):
            name = spell(tokens[start : max(end, at + 1)])
            raise error(
                tokens[start], f"unknown type {name}; use a fixed-width type, or paste its definition"
            )
        return found, end + (_text(tokens, end) == "const")

    def array(self, element: Type, lengths: Sequence[Sequence[Token]], where: Token) -> Type:
        """An array type, from the tokens of each length."""
        if len(lengths) + len(element.dims) > STRUCT_DEPTH:
            raise error(where, f"arrays nest over {STRUCT_DEPTH} deep")
        dims = [self.number(length, where) if length else 0 for length in lengths]
        if not all(isinstance(length, int) and length > 0 for length in dims):
            raise error(where, "an array needs a whole length of at least 1")
        return Type(element.base, (*map(int, dims), *element.dims))

    def number(self, tokens: Sequence[Token], where: Token) -> float:
        """The value of a constant expression."""
        value, at = self._expression(tokens, 0, 0, where)
        if at < len(tokens):
            raise error(tokens[at], f"cannot work out {spell(tokens)}")
        return value

    def _visible(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            yield from scope.used
            scope = scope.parent

    def _find(self, path: Sequence[str]) -> Scope | None:
        found = next((s for s in self._visible() if path and path[0] in s.children), None)
        for name in path:
            found = found and found.children.get(name)
        return found

    def _name(self, tokens: Sequence[Token], at: int) -> tuple[Type | float | None, int]:
        """What a name such as `a::b` stands for, and the index after it."""
        rooted = _text(tokens, at) == "::"
        at += rooted
        path = []
        while _text(tokens, at + 1) == "::":
            path.append(tokens[at].text)
            at += 2
        name = _text(tokens, at)
        if name and tokens[at].problem:
            raise error(tokens[at], "")
        start = self
        while rooted and start.parent:
            start = start.parent
        scopes = [start._find(path)] if path else start._visible()
        found = next((scope.names[name] for scope in scopes if scope and name in scope.names), None)
        if isinstance(found, TilingError):
            raise TilingError(found.argument, found.reason)
        if found is None and name in _BUILT_IN and path in ([], ["std"]):
            found = Type(_BUILT_IN[name])
        if found is None and name == CUBE_TILING.name:
            found = Type(CUBE_TILING)
        return found, at + 1

    def _std_array(self, tokens: Sequence[Token], at: int, depth: int) -> tuple[Type, int]:
        if depth < STRUCT_DEPTH and at + 1 < len(tokens):
            element, comma = self.type(tokens, at + 1, depth + 1)
            end = next((i for i in range(comma, len(tokens)) if tokens[i].text == ">"), 0)
            if end and tokens[comma].text == ",":
                return self.array(element, [tokens[comma + 1 : end]], tokens[at]), end + 1
        raise error(tokens[at], "cannot read this std::array; write a plain array")

    def _expression(self, tokens: Sequence[Token], at: int, above: int, where: Token) -> tuple[float, int]:
        sign = 1
        while _text(tokens, at) in ("+", "-"):
            sign *= -1 if tokens[at].text == "-" else 1
            at += 1
        if at >= len(tokens):
            raise error(where, "a value is missing")
        value, at = self._operand(tokens, at)
        value *= sign
        while (symbol := _text(tokens, at)) in _OPERATORS and _OPERATORS[symbol][0] > above:
            precedence, apply = _OPERATORS[symbol]
            right, at = self._expression(tokens, at + 1, precedence, where)
            # On negative numbers these depend on signedness, which is not tracked.
            if symbol in ("/", "%", ">>") and isinstance(value + right, int) and min(value, right) < 0:
                raise error(where, f"{spell(tokens)} divides a negative number; write the result")
            try:
                value = apply(value, right)
            except (ArithmeticError, TypeError, ValueError):
                value = math.inf
            if not abs(value) < 2**64:
                raise error(where, f"{spell(tokens)} has no value within 64 bits")
        return value, at

    def _operand(self, tokens: Sequence[Token], at: int) -> tuple[float, int]:
        token = tokens[at]
        if (literal := _literal(token.text)) is not None:
            return literal, at + 1
        if token.text == "(":
            return self.number(token.inner, token), at + 1
        if token.text == "sizeof" and _text(tokens, at + 1) == "(" and (inner := tokens[at + 1].inner):
            found, end = self.type(inner)
            if end == len(inner):
                return Field("sizeof", *found).size, at + 2
        if token.text == "static_cast" and _text(tokens, at + 1) == "<" and at + 2 < len(tokens):
            found, end = self.type(tokens, at + 2)
            if isinstance(found.base, str) and (_text(tokens, end), _text(tokens, end + 1)) == (">", "("):
                return convert(found.base, self.number(tokens[end + 1].inner, token)), end + 2
        value, end = self._name(tokens, at)
        if not isinstance(value, int | float):
            name = spell(tokens[at:end])
            raise error(token, f"unknown constant {name}; write the number, or paste its definition")
        return value, end

    def initialiser(self, tokens: Sequence[Token], where: Token) -> Any:
        """A number, or a tuple for braces."""
        if len(tokens) == 1 and tokens[0].text == "{":
            return tuple(self.initialiser(part, where) for part in split(tokens[0].inner))
        return self.number(tokens, where)


def _text(tokens: Sequence[Token], at: int) -> str:
    return tokens[at].text if at < len(tokens) else ""


def _literal(text: str) -> float | None:
    if text in ("true", "false"):
        return text == "true"
    text = text.lower().replace("'", "") if text[0] != "'" else ""
    if match := _INTEGER.fullmatch(text):
        return int(match[1], 8 if match[1].isdigit() and text[0] == "0" else 0)
    match = _REAL.fullmatch(text)
    return float(match[1]) if match and math.isfinite(float(match[1])) else None
