"""The fields of a pasted log or dump and what each is taken to mean, whether or not `check` knows them."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from tiling.core.errors import TilingError, known_keywords
from tiling.structs.layout import Struct
from tiling.structs.reading import number, pairs_of, renames_of, struct_of
from tiling.structs.vocabularies import UNUSED, VOCABULARIES, Vocabulary, closest


class DecodedField(NamedTuple):
    name: str
    value: object
    meaning: str | None  # the known name that it stands for


@dataclass(frozen=True)
class Decoded:
    """`vocabulary` is the nearest, and `missing` the names that it still needs."""

    fields: list[DecodedField]
    vocabulary: str | None
    missing: list[str]

    def to_dict(self) -> dict[str, object]:
        return {
            "fields": [field._asdict() for field in self.fields],
            "vocabulary": self.vocabulary,
            "missing": list(self.missing),
            "vocabularies": [{"name": name, "fields": _menu(each)} for name, each in VOCABULARIES.items()],
        }


@known_keywords
def decode(
    fields: Mapping[str, object] | str | bytes,
    struct: str | Struct | None = None,
    struct_name: str | None = None,
    names: Mapping[str, str] | None = None,
) -> Decoded:
    """Reads the arguments as `check` does, and judges nothing."""
    pairs = pairs_of(fields, None if struct is None else struct_of(struct, struct_name))
    match = closest(tuple(dict(pairs)), renames_of(names))
    decoded = []
    for name, value in pairs:
        meaning = match.spellings[name]
        role = match.vocabulary.role(meaning)
        if role and match.known:  # the spelling that the menu offers
            meaning = role if role == "block_dim" else match.vocabulary.roles[role].spellings[0]
        decoded.append(DecodedField(name, _plain(value), meaning))
    if not match.known:
        return Decoded(decoded, None, [])
    missing = [match.vocabulary.roles[role].spellings[0] for role in match.missing]
    return Decoded(decoded, match.vocabulary.name, missing)


def _menu(vocabulary: Vocabulary) -> list[dict[str, str]]:
    meanings = {role.spellings[0]: role.meaning for role in vocabulary.roles.values()}
    meanings |= {UNUSED: "No part of the split", "block_dim": "The blocks launched"}
    return [{"name": name, "meaning": meaning} for name, meaning in meanings.items()]


def _plain(value: object, depth: int = 0) -> object:
    """A value that JSON can hold."""
    if isinstance(value, list | tuple):
        return [_plain(item, depth + 1) for item in value] if depth < 32 else "..."
    if isinstance(value, bool) or (isinstance(value, float) and math.isfinite(value)):
        return value
    with suppress(TilingError):
        return number(value, "")
    return "too large" if isinstance(value, int) else str(value)
