"""Reads the structs of a C++ header.

Every declaration is read once, in order. One that is not understood keeps its error for whatever
uses it, so it stops only the structs whose layout depends on it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from tiling.core import limits
from tiling.core.errors import TilingError, nearest, show
from tiling.structs.cscope import Meaning, Scope, Type
from tiling.structs.cstatements import (
    UNSUPPORTED,
    declarator,
    declare_enum,
    declare_names,
    initial_value,
    is_function,
    not_understood,
    split_statements,
    texts,
)
from tiling.structs.ctokens import Token, error, spell, split, tokenize
from tiling.structs.cube import CUBE_TILING
from tiling.structs.layout import Field, Struct

_KEYS = ("struct", "class", "union", "enum")
_STORAGE = ("static", "constexpr", "inline", "extern", "const")
_MACRO_FIELDS = {
    "TILING_DATA_FIELD_DEF": ("type", "name"),
    "TILING_DATA_FIELD_DEF_ARR": ("type", "length", "name"),
    "TILING_DATA_FIELD_DEF_STRUCT": ("type", "name"),
}


def read(text: str, name: str | None = None) -> Struct:
    """The struct called `name`, or without one the header's only likely tiling struct."""
    if not isinstance(text, str):
        raise TilingError("struct", f"expected the text of a header, not {show(text)}")
    if len(text) > limits.HEADER_BYTES or len(text.encode(errors="replace")) > limits.HEADER_BYTES:
        raise TilingError("struct", f"the header is over the limit of {limits.HEADER_BYTES:,} B (1 MiB)")
    reader = _Reader()
    reader.namespace(tokenize(text), Scope())
    if not reader.records:
        where = "the header" if "\n" in text else f"{show(text)}; give a header's text, not its path"
        raise TilingError("struct", f"no struct or BEGIN_TILING_DATA_DEF in {where}")
    record = _likely(reader.records) if name is None else _named(reader.records, name)
    found = record.outer.names[record.name.text]
    if isinstance(found, TilingError):
        raise found
    assert isinstance(found, Type)
    assert isinstance(found.base, Struct)
    return found.base


@dataclass
class _Record:
    """A struct as it is read. Reading goes on past a problem, to learn what it contains."""

    name: Token
    outer: Scope
    aliases: list[str] = field(default_factory=list)
    fields: dict[str, Field] = field(default_factory=dict)
    mentions: set[str] = field(default_factory=set)
    problem: TilingError | None = None
    has_methods: bool = False
    lost_default: bool = False

    @property
    def path(self) -> str:
        return "::".join((*self.outer.path, self.name.text))

    def add(self, name: Token, ctype: Type, default: Any = None) -> None:
        if name.text in self.fields:
            raise error(name, f"a second field is named {show(name.text)}")
        try:
            self.fields[name.text] = Field(name.text, *ctype, default)
        except TilingError as problem:
            raise error(name, problem.reason) from None


def _named(records: list[_Record], name: str) -> _Record:
    found = [r for r in records if name == r.path]
    found = found or [r for r in records if name in r.aliases or r.path.endswith(f"::{name}")]
    if not found:
        raise TilingError(
            "struct", f"no struct {show(name)}; {nearest(name, (r.name.text for r in records))}"
        )
    return _only(found)


def _likely(records: list[_Record]) -> _Record:
    # The host's tiling class often holds the struct as a member, and is no rival to it.
    data = [r for r in records if not r.has_methods or "TilingData" in r.name.text] or records
    contained = {name for r in data for name in r.mentions - {r.name.text, *r.aliases}}
    roots = [r for r in data if contained.isdisjoint([r.name.text, *r.aliases])] or data
    return _only([r for r in roots if "TilingData" in r.name.text] or roots)


def _only(records: list[_Record]) -> _Record:
    paths = list(dict.fromkeys(record.path for record in records))
    if len(paths) > 1:
        names = ", ".join(map(show, paths[:20])) + (" and more" if len(paths) > 20 else "")
        raise TilingError("struct", f"the header has several structs; name one of {names}")
    return records[0]


class _Reader:
    def __init__(self) -> None:
        self.records: list[_Record] = []
        self.lost_defaults: set[Struct] = set()  # structs with an initialiser that was not understood

    def namespace(self, tokens: Sequence[Token], scope: Scope) -> None:
        statements = split_statements(tokens)
        for statement in statements:
            match texts(statement):
                case ["BEGIN_TILING_DATA_DEF", "("] if statement[1].inner:
                    self._macro_struct(statement[1].inner[0], statements, scope)
                case ["inline", "namespace", *_, "{"] | ["extern", '"C"' | '"C++"', "{"]:
                    self.namespace(statement[-1].inner, scope)
                case ["namespace", *_, "{"]:
                    inner = scope
                    for name in statement[1:-1:2]:
                        inner = inner.child(name)
                    self.namespace(statement[-1].inner, inner)
                case ["using", "namespace", *_]:
                    scope.use(statement[2:])
                case _ if not is_function(statement):
                    self._declaration(statement, scope, None)

    def _macro_struct(self, name: Token, statements: Iterator[list[Token]], scope: Scope) -> None:
        record = _Record(name, scope)
        for statement in statements:
            if statement[0].text == "END_TILING_DATA_DEF":
                break
            record.mentions.update(t.text for group in statement for t in group.inner[:-1])
            try:
                _macro_field(statement, scope, record)
            except TilingError as problem:
                record.problem = record.problem or problem
        else:
            record.problem = error(name, f"{show(name.text)} has no END_TILING_DATA_DEF")
        self._finish(record, macro=True)

    def _finish(self, record: _Record, macro: bool, max_align: int = 8) -> None:
        meaning: Meaning
        try:
            struct = Struct(record.name.text, tuple(record.fields.values()), macro, max_align)
            meaning = record.problem or Type(struct)
            if record.lost_default and not record.problem:
                self.lost_defaults.add(struct)
        except TilingError as problem:
            meaning = record.problem or error(record.name, problem.reason)
        record.outer.define(record.name, meaning)
        self.records.append(record)

    def _declaration(self, tokens: list[Token], scope: Scope, owner: _Record | None) -> None:
        """Any statement but a function. In a struct, what declares no type or constant is a field."""
        words = texts(tokens)
        if "{" in words and any(word in _KEYS for word in words[: words.index("{")]):
            body = words.index("{")
            if "=" not in words[:body] or words[0] == "template":
                tokens = self._definition(tokens, body, scope, owner)
                words = texts(tokens)
        storage = set(takewhile(_STORAGE.__contains__, words))
        match words:
            case [] | ["struct" | "class" | "union" | "enum", _] | ["enum", "class", *_]:
                pass
            case ["typedef", "struct", tag, alias] if tag == alias:
                pass
            case ["friend" | "static_assert" | "template", *_]:
                pass
            case ["using", _, "=", _, *_]:
                end = next((i for i, word in enumerate(words) if word == "["), len(words))
                declare_names([*tokens[3:end], tokens[1], *tokens[end:]], scope, alias=True)
            case ["typedef", _, *_]:
                declare_names(tokens[1:], scope, alias=True)
            case ["using", *_]:
                scope.import_name(tokens[1:])
            case _ if owner and "static" not in storage:
                owner.mentions.update(word for word in words[:-1] if word.isidentifier())
                self._fields(tokens, scope, owner)
            case _ if storage & {"const", "constexpr"}:
                declare_names([t for t in tokens if t.text not in _STORAGE], scope, alias=False)

    def _definition(self, tokens: list[Token], body: int, scope: Scope, owner: _Record | None) -> list[Token]:
        """Define a struct or an enum. Returns the rest of the statement, with its name in its place."""
        words = texts(tokens[:body])
        colon = words.index(":") if ":" in words else body
        key = max((i for i in range(colon) if words[i] in _KEYS), default=0)
        head = [token for token in tokens[key + 1 : colon] if token.text != "final"]
        before, after = tokens[:key], tokens[body + 1 :]
        tag = [token for token in head if token.text.isidentifier() and token.text not in UNSUPPORTED][-1:]
        aliases = [t for t in after if t.text.isidentifier()] if words[0] == "typedef" else []
        name = tag[0] if tag else Token(f"(unnamed {len(self.records)}.{len(scope.names)})", tokens[key].line)
        if "enum" in words:
            scoped = words[key] != "enum"
            declare_enum(name, tokens[colon + 1 : body], tokens[body], scope, scoped)
            return [*before[: key - scoped], name, *after] if after else []
        # `typedef struct [tag] {...} Name;` is known by its last name.
        renamed = len(aliases) == len(after) == 1
        record = _Record(aliases[0] if renamed else name, scope, texts(tag + aliases))
        odd = [t for t in before if t.text not in ("typedef", *_STORAGE)] + [t for t in head if t not in tag]
        odd += [t for t in (tokens[key], *after) if t.text in ("union", "alignas", "__attribute__")]
        odd += after if len(after) == 1 and not owner and not aliases and after[0].text.isupper() else []
        max_align = tokens[body].max_align
        if odd or tokens[body].problem:
            record.problem = not_understood(odd or [tokens[body]])
        elif colon < body:
            record.problem = error(tokens[colon], "inheritance is not supported; make the base a first field")
            record.mentions.update(words[colon:])
        elif max_align < 0:
            record.problem = error(name, f"line {-max_align} leaves the #pragma pack in force unknown")
        self._members(tokens[body].inner, scope.child(record.name), record)
        self._finish(record, macro=False, max_align=max(max_align, 1))
        if renamed:
            scope.define(name, scope.names[record.name.text])
            return []
        if owner:
            owner.mentions.add(name.text)
            if not tag and not after:
                raise record.problem or error(name, "an unnamed struct needs a field name")
        return [*before, name, *after] if after else []

    def _members(self, tokens: Sequence[Token], scope: Scope, record: _Record) -> None:
        for statement in split_statements(tokens):
            words = texts(statement)
            try:
                if "virtual" in words:
                    record.has_methods = True
                    raise not_understood([statement[words.index("virtual")]])
                if is_function(statement, *record.aliases):
                    record.has_methods |= words[words.index("(") - 1] not in record.aliases
                else:
                    self._declaration(statement, scope, record)
            except TilingError as problem:
                record.problem = record.problem or problem

    def _fields(self, tokens: list[Token], scope: Scope, owner: _Record) -> None:
        if any(t.text in UNSUPPORTED or t.text == "(" for t in takewhile(lambda t: t.text != "=", tokens)):
            raise not_understood(tokens)
        if directive := next((t for t in tokens if t.text[0] == "#"), None):
            raise not_understood([directive])
        base, at = scope.type(tokens)
        parts = split(tokens[at:])
        if not parts or not all(parts):
            raise error(tokens[-1], f"a field name is missing in {spell(tokens)}")
        for part in parts:
            name, ctype, initialiser = declarator(part, base, scope)
            default = None
            try:
                default = initial_value(initialiser, ctype, scope, name) if initialiser else None
            except TilingError:
                # A default does not move anything, so the user can give the value instead.
                if isinstance(ctype.base, Struct):
                    raise
                owner.lost_default = True
            if ctype.base in self.lost_defaults:
                if default:
                    raise error(name, f"{show(name.text)} relies on defaults that cannot be worked out")
                default, owner.lost_default = None, True
            owner.add(name, ctype, default)


def _macro_field(statement: list[Token], scope: Scope, record: _Record) -> None:
    macro = statement[0]
    if macro.text not in _MACRO_FIELDS or texts(statement[1:]) != ["("]:
        raise not_understood(statement)
    parts, wanted = split(statement[1].inner), _MACRO_FIELDS[macro.text]
    if len(parts) != len(wanted) or not all(parts) or len(parts[-1]) != 1:
        raise error(macro, f"{macro.text} takes ({', '.join(wanted)})")
    ctype, end = scope.type(parts[0])
    if end < len(parts[0]):
        raise not_understood(parts[0])
    if ctype.base is CUBE_TILING:  # the vendor declares it in both ways
        ctype = Type(replace(CUBE_TILING, macro=True))
    if isinstance(ctype.base, Struct) and not ctype.base.macro:
        raise error(macro, f"{show(ctype.base.name)} is a plain struct; the macros nest only their own")
    name, ctype, _ = declarator(parts[-1], scope.array(ctype, parts[1:-1], macro), scope)
    record.add(name, ctype)
