"""C++ text as a tree of tokens, after as much preprocessing as one header by itself allows."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tiling.core.errors import TilingError, show

NESTING = 64
_EXPANSION = 4096  # characters from one use of a macro
_EXPANSIONS = 2**19  # and from all of them

_TOKEN = re.compile(
    r"""(?P<skip>[^\S\n]+|\ufeff|\\[ \t]*\n|//(?:\\\n|[^\n])*|/\*.*?\*/)
    |/\*.*
    |R"(?P<fence>[^\s()\\]{0,16})\((?:.*?\)(?P=fence)"|.*)
    |"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?
    |\.?[0-9](?:[eE][+-]|'?\w|\.)*|\w+|::|<<|>>|->|.""",
    re.DOTALL | re.VERBOSE,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    """A word or a sign. An opening bracket holds what it encloses, and a directive leaves its name."""

    text: str
    line: int
    inner: Sequence[Token] = ()
    problem: str = ""  # why this token's meaning is unknown
    max_align: int = 8  # the `#pragma pack` in force; minus the line of one that is not understood


def error(token: Token, reason: str) -> TilingError:
    """The error for a token's line. What is already known against the token explains it best."""
    return TilingError("struct", f"line {token.line}: {token.problem or reason}")


def spell(tokens: Sequence[Token]) -> str:
    """Tokens for a message."""
    words = (t.text + "..." + _CLOSERS[t.text] if t.text in _CLOSERS else t.text for t in tokens[:40])
    return show(re.sub(" ?:: ?", "::", " ".join(words)))


def split(tokens: Sequence[Token]) -> list[list[Token]]:
    """The parts between commas. A comma at the end starts none."""
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token.text == ",":
            parts.append([])
        else:
            parts[-1].append(token)
    return parts if parts[-1] else parts[:-1]


def tokenize(text: str) -> list[Token]:
    """The header's outermost tokens."""
    levels: list[list[Token]] = [[]]

    def close(problem: str = "") -> None:
        inner = levels.pop()
        levels[-1][-1] = levels[-1][-1]._replace(inner=inner, problem=problem)

    for token in _Preprocessor().run(text):
        if len(levels) > 1 and token.text == _CLOSERS[levels[-2][-1].text]:
            close()
            continue
        levels[-1].append(token)
        if token.text in _CLOSERS:
            levels.append([])
            if len(levels) > NESTING:
                raise error(token, f"brackets nest over {NESTING} deep")
    while len(levels) > 1:
        close(f"this {show(levels[-2][-1].text)} is never closed")
    return levels[0]


def _lines(text: str) -> Iterator[list[Token]]:
    """The tokens of each logical line that has any."""
    line = 1
    tokens: list[Token] = []
    for match in _TOKEN.finditer(re.sub(r"\r\n?", "\n", text) + "\n"):
        word = match[0]
        if word == "\n":
            if tokens:
                yield tokens
            tokens = []
        elif not match["skip"]:
            if word.startswith("/*"):
                raise error(Token(word, line), "this comment is never closed")
            # Only a bracket that touches the name makes a macro take arguments.
            if word == "(" and len(tokens) == 3 and (tokens[0].text, tokens[1].text) == ("#", "define"):
                word = "#(" if match.string.endswith(tokens[2].text, 0, match.start()) else word
            tokens.append(Token(word, line))
        line += word.count("\n")


@dataclass
class _Condition:
    """An open #if. `live` and `taken` are None where the build's own macros decide."""

    line: int
    live: bool | None
    taken: bool | None
    packing: tuple[int, ...]
    changed: list[str] = field(default_factory=list)


class _Preprocessor:
    """Reads every branch that may be live, and marks as unknown what such a branch leaves behind."""

    def __init__(self) -> None:
        self.macros: dict[str, list[Token]] = {"__cplusplus": [Token("1", 0)]}
        self.conditions: list[_Condition] = []
        self.uncertain: list[_Condition] = []
        self.packing: tuple[int, ...] = (8,)
        self.budget = _EXPANSIONS

    def run(self, text: str) -> Iterator[Token]:
        lines = list(_lines(text))
        for tokens, following in zip(lines, [*lines[1:], []], strict=False):
            first = tokens[0]
            if first.text != "#":
                for token in tokens if self._live() else ():
                    yield from self._expand(token)
                continue
            name, *words = [token.text for token in tokens[1:]] or [""]
            if name in ("if", "ifdef", "ifndef", "elif", "else", "endif"):
                self._branch(first, name, self._test(name, words, following))
            elif not self._live():
                continue
            elif name in ("define", "undef") and words:
                self._define(name, tokens[2:])
                continue
            elif name == "pragma" and words[:1] == ["pack"]:
                self._pack(first.line, [word for word in words[1:] if word not in ("(", ",", ")")])
            yield Token("#" + name, first.line, problem=f"#{name[:20]} inside a declaration is not supported")

    def _live(self) -> bool:
        return not self.conditions or self.conditions[-1].live is not False

    def _test(self, name: str, words: list[str], following: list[Token]) -> bool | None:
        words = [word for word in words if word not in ("(", ")")]
        words = {"ifdef": ["defined"], "ifndef": ["!", "defined"]}.get(name, []) + words
        match words:
            case ["0" | "1" as number]:
                return number == "1"
            case ["defined", macro] | ["!", "defined", macro] if macro in self.macros:
                return None if any(t.problem for t in self.macros[macro][:1]) else words[0] != "!"
            case ["!", "defined", macro] if [t.text for t in following[:3]] == ["#", "define", macro]:
                return True  # an include guard, or a default
        return True if name == "else" else None

    def _branch(self, token: Token, name: str, test: bool | None) -> None:
        taken: bool | None = not self._live()
        if not name.startswith("if"):
            if not self.conditions:
                raise error(token, f"#{name} has no #if")
            taken = self._leave().taken
        if name != "endif":
            live = False if taken or test is False else (test if taken is False else None)
            taken = taken or test or (None if None in (taken, test) else False)
            self.conditions.append(_Condition(token.line, live, taken, self.packing))
            if live is None:
                self.uncertain.append(self.conditions[-1])

    def _leave(self) -> _Condition:
        condition = self.conditions.pop()
        if condition.live is None:
            self.uncertain.pop()
            for name in condition.changed:
                problem = f"{show(name)} depends on the condition in line {condition.line}"
                self.macros[name] = [Token(name, 0, problem=problem)]
            if self.packing != condition.packing:
                self.packing = (-condition.line,)
        return condition

    def _define(self, directive: str, tokens: list[Token]) -> None:
        name, body = tokens[0].text, tokens[1:]
        if directive == "undef":
            self.macros.pop(name, None)
        elif body and body[0].text == "#(":
            self.macros[name] = [Token(name, 0, problem=f"macro {show(name)} takes arguments; write it out")]
        else:
            self.macros[name] = body
        if self.uncertain:
            self.uncertain[-1].changed.append(name)

    def _pack(self, line: int, words: list[str]) -> None:
        saved, current = self.packing[:-1], self.packing[-1]
        if words[:1] == ["pop"] and len(words) == 1:
            self.packing = saved or (min(current, 0) or 8,)
            return
        if words[:1] == ["push"]:
            saved, words = self.packing, words[1:]
        elif not words:
            current = 8
        if words:
            current = min(int(words[0]), 8) if " ".join(words) in ("1", "2", "4", "8", "16") else -line
        self.packing = (*saved, current) if len(saved) < NESTING else (-line,)

    def _expand(self, use: Token) -> list[Token]:
        done: list[Token] = []
        pending = [use]
        left = min(self.budget, _EXPANSION)
        while pending:
            token = pending.pop()
            if token.problem or token.text not in self.macros:
                if token.text in ("_Pragma", "__pragma"):
                    self.packing = (-use.line,)
                done.append(Token(token.text, use.line, (), token.problem, self.packing[-1]))
                continue
            body = self.macros[token.text]
            cost = sum(len(part.text) for part in body[: left + 1])
            left -= cost
            self.budget = max(self.budget - cost, 0)
            if left < 0:
                return [use._replace(problem=f"macro {show(use.text)} expands to too much text")]
            pending += reversed(body)
        return done
