"""The Python literals in a cell, read without Python's parser, which deep nesting can bring down."""

import re
import unicodedata
from contextlib import suppress
from typing import Any

from tiling.core.errors import TilingError, show

MAX_DEPTH = 8

_TOKEN = re.compile(r"""'[^'\\]*'|"[^"\\]*"|[\w.+-]+|\S""")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_WORDS = {"true": True, "false": False, "none": None, "null": None}
_CURLY_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def literal(text: str, column: str) -> Any:
    """Numbers, strings, tuples, lists and dicts. Tuples become lists, and a bare word is a string."""
    tokens = _TOKEN.findall(unicodedata.normalize("NFKC", text).translate(_CURLY_QUOTES))
    try:
        return _value([")", *reversed(tokens), "("], 0)
    except ValueError as error:
        raise TilingError(column, f"cannot read {show(text)}: {error}") from None


def _value(tokens: list[str], depth: int) -> Any:
    """Takes one value from the end of `tokens`."""
    opener = _next(tokens)
    if opener not in _CLOSERS:
        return _atom(opener)
    if depth > MAX_DEPTH:
        raise ValueError(f"brackets are nested deeper than the limit of {MAX_DEPTH}")
    items, comma = [], False
    while tokens[-1:] != [_CLOSERS[opener]]:
        items.append(_value(tokens, depth + 1))
        if opener == "{":
            _expect(tokens, ":")
            items.append(_value(tokens, depth + 1))
        if tokens[-1:] != [_CLOSERS[opener]]:
            _expect(tokens, ",")
            comma = True
    tokens.pop()
    if bool(tokens) != bool(depth):
        raise ValueError("its brackets do not match")
    if opener == "{":
        pairs = dict(zip(map(str, items[::2]), items[1::2], strict=True))
        if 2 * len(pairs) < len(items):
            raise ValueError("a key is given twice")
        return pairs
    return items[0] if opener == "(" and items and not comma else items


def _next(tokens: list[str]) -> str:
    if len(tokens) < 2:
        raise ValueError("it ends too soon")
    return tokens.pop()


def _expect(tokens: list[str], mark: str) -> None:
    if (token := _next(tokens)) != mark:
        raise ValueError(f"expected {show(mark)}, not {show(token)}")


def _atom(token: str) -> Any:
    if len(token) > 1 and token[0] in "'\"":
        return token[1:-1]
    if len(token) > 400 or not re.match(r"[\w.+-]", token):
        raise ValueError(f"unexpected {show(token)}")
    for number in (int, float):
        with suppress(ValueError):
            return number(token)
    return _WORDS.get(token.lower(), token)
