"""A tiling as users have it: a mapping, JSON, a log line, or a struct's bytes."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import lru_cache

from tiling.core import limits
from tiling.core.errors import TilingError, mapping, show
from tiling.structs.dumps import without_colours
from tiling.structs.layout import Struct, scalars
from tiling.structs.user_fields import Tiling
from tiling.structs.vocabularies import (
    BLOCK_DIM,
    FORMER_AND_TAIL,
    KNOWN,
    SPELLED_OUT,
    closest,
    fold,
    not_known,
)

# A value runs on through whatever could change it, so that `number` reads all of it or refuses it.
_PAIR = re.compile(
    r"""(?<![\w.])([A-Za-z_][\w.]*)["']?(?:\s?[=:]|\sis\b:?|\s?(?=\[\d+\](?!\s?[=:])))\s?[\[("']?\s?
    ([-+]?\d(?:
        [eE][-+] | \w | [\u5343\u4e07\u4ebf]                  # digits, letters, Chinese thousands
        | [.,'\u2019](?=\d)                                   # a fraction, or groups of digits
        | \ (?=\d{3}(?![\w:/-]|\.\d))                         # groups with spaces between them
        | (?:,\ |\||\ ?//\ ?)                                 # a list, an OR or a floor division,
          (?=\d{1,30}(?:\ ?[\]),;\n]|\Z|\ [\w.]{1,80}\ ?[=:]))   # but no comment or column that follows
        | \ (?=[kKMG]i?B?\b(?!\ ?[=:\[]|\ is\b))             # a multiple
        | \)?\ ?(?:\*\*|<<|>>|->|x\ |[-+*/%^&\u00b7\u00d7\u00f7])\ ?~?\(?(?=\d)  # arithmetic with a number
        | \)?\ ?(?:<<|>>|[*+]|(?<!\ )[-/](?!\ )               # or with a name that starts no pair
            | [-/%&](?=\ ?~?\(?(?:sizeof|\w{1,80}[A-Z_]))     # after a blank, no plain word counts
          )\ ?~?\(?(?=[A-Za-z_][\w.>-]{0,80}(?![\w.>-]|\ ?[=:\[]|\ is\b))
    )*)""",
    re.ASCII | re.VERBOSE,
)
_GROUPED = r"\d{1,3}(?:,\d{3}){1,9}|\d{1,9}(?:['\u2019_]\d{1,9}){1,9}"
_WHOLE = re.compile(rf"([-+]?(?:0x[0-9a-f]{{1,30}}|{_GROUPED}|\d{{1,30}}))(?:\.0*|u?l{{0,2}})", re.ASCII)


def struct_of(struct: str | Struct, name: str | None = None) -> Struct:
    if isinstance(struct, Struct):
        return struct
    if not isinstance(struct, str):
        raise TilingError("struct", f"must be the text of a header, or a Struct, not {show(struct)}")
    if not isinstance(name, str | None):
        raise TilingError("struct_name", f"must be the name of a struct, not {show(name)}")
    return _parsed(struct, name)


# A sweep or a batch passes the same header again and again.
_parsed = lru_cache(maxsize=16)(Struct.parse)


def renames_of(names: Mapping[str, str] | None) -> tuple[tuple[str, str], ...]:
    pairs = tuple(mapping(names or {}, "names").items())
    for unusual, known in pairs:
        if not isinstance(known, str):
            raise TilingError("names", f"{show(unusual)} must map to a known field's name, not {show(known)}")
    return pairs


def number(value: object, name: str, argument: str = "fields") -> int:
    """A value as a program or a person writes it: 4096, 4096.0, "4,096", "4'096", "0x1000" or "4096u"."""
    if type(value) is int and value.bit_length() <= 100:
        return value
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}\.000", value.strip()):
        raise TilingError(argument, f"{name} is {show(value)}, which may mean thousands; write digits alone")
    if isinstance(value, str) and re.fullmatch(r"(?!0*\d$)0(?:\d{7}|\d{15})", value.strip()):
        reason = "which may be hex; put 0x before it, or drop the leading zeros"
        raise TilingError(argument, f"{name} is {show(value)}, {reason}")
    if not isinstance(value, int | list | dict) and (match := _WHOLE.fullmatch(str(value).strip().lower())):
        digits = re.sub("[,'\u2019_]", "", match[1])
        return int(digits, 16 if "x" in digits else 10)
    # Exponents are refused on purpose: a spreadsheet that shows 2.15E+09 has dropped digits.
    hint = "; write it out in plain digits" if isinstance(value, str) else ""
    raise TilingError(
        argument, f"{name} must be a whole number of at most 30 digits, not {show(value)}{hint}"
    )


def _leaves(fields: Mapping[str, object], path: str = "", depth: int = 0) -> Iterator[tuple[str, object]]:
    if depth > 32:
        raise TilingError("fields", "mappings are nested more than 32 deep")
    for name, value in fields.items():
        if type(value) is not int and isinstance(value, Mapping):
            yield from _leaves(value, f"{path}{name}.", depth + 1)
        else:
            yield f"{path}{name}", value


def _from_text(text: str) -> list[tuple[str, object]]:
    if len(text) > limits.HEADER_BYTES:
        raise TilingError(
            "fields", f"the text is longer than the limit of {limits.HEADER_BYTES:,} characters"
        )
    text = unicodedata.normalize("NFKC", without_colours(text)).lstrip("\ufeff").strip()
    if re.match(r'\{\s*"', text):
        try:
            # Pairs, not a dict: a key given twice must not lose a value silently.
            return list(_json_leaves(json.loads(text, object_pairs_hook=tuple)))
        except (ValueError, RecursionError) as error:
            raise TilingError("fields", f"not valid JSON: {error}") from None
    # A value does not run on over a line's end or a tab.
    return _PAIR.findall(re.sub(r"\s+", lambda blank: "\n" if blank[0].strip(" ") else " ", text))


def _json_leaves(pairs: tuple[tuple[str, object], ...]) -> Iterator[tuple[str, object]]:
    for name, value in pairs:
        yield from _json_leaves(value) if isinstance(value, tuple) else [(name, value)]


def pairs_of(fields: object, struct: Struct | None) -> list[tuple[str, object]]:
    """Every name and value given, in order. Fields of a nested struct are named `outer.inner`."""
    if isinstance(fields, Mapping):
        return list(_leaves(fields))
    if not isinstance(fields, str | bytes | bytearray | memoryview):
        accepted = "a mapping, a line of name=value pairs or, with `struct`, bytes or hex"
        raise TilingError("fields", f"must be {accepted}, not {show(fields)}")
    pairs = _from_text(fields) if isinstance(fields, str) else []
    if struct is None:
        if not pairs:
            reason = "found no name=value pairs; bytes, hex and int64 words need a `struct`"
            raise TilingError("fields", reason)
        return pairs
    # Pairs that name nothing of the struct or of a split are the label of a dump.
    given = {fold(name) for name, _ in pairs}
    launch = [(name, value) for name, value in pairs if KNOWN.get(fold(name)) in BLOCK_DIM]
    given -= {fold(name) for name, _ in launch}
    if given & {fold(path) for path, _ in scalars(struct)} or len(given & KNOWN.keys()) > 1:
        return pairs
    return [*_leaves(struct.unpack_tiling(fields)), *launch]


def tiling_of(
    pairs: list[tuple[str, object]], block_dim: int | None = None, renames: tuple[tuple[str, str], ...] = ()
) -> Tiling:
    given: dict[str, list[object]] = {}
    for name, value in pairs:
        given.setdefault(name, []).append(value)
    match = closest(tuple(given), renames)
    if not match.fits:
        raise not_known(match)
    guide = match.vocabulary is FORMER_AND_TAIL

    values, names = {}, {"block_dim": "block_dim"}
    for role, fields in match.found.items():
        if role == "block_dim":
            if block_dim is not None:
                continue
            # The launch value outranks a copy of it in the struct.
            fields = tuple(field for field in fields if field == "block_dim") or fields
        if len(fields) == 1 and len(only := given[fields[0]]) == 1:
            values[role], names[role] = number(only[0], fields[0]), fields[0]
            continue
        seen = {number(value, field): field for field in fields for value in given[field]}
        if len(seen) > 1:
            clash = " and ".join(f"{field} is {value:,}" for value, field in list(seen.items())[:2])
            raise TilingError("fields", f"{clash}; give one tiling, with one value for each field")
        values[role], names[role] = next(iter(seen)), fields[0]

    is_implied = block_dim is None and "block_dim" not in values
    if block_dim is not None:
        values["block_dim"] = number(block_dim, "block_dim", "block_dim")
    elif is_implied:
        if not guide:
            accepted = f"a field named one of {', '.join(BLOCK_DIM)}, or mapped to one with `names`"
            raise TilingError("block_dim", f"missing; pass the number of blocks launched, or give {accepted}")
        values["block_dim"] = values["big_cores"] + values["small_cores"]
    short = "" if match.vocabulary in SPELLED_OUT else match.vocabulary.name
    return Tiling(values, names, guide, is_implied, short)
