"""The sets of field names that `check` knows, and which of them a user's tiling follows."""

import difflib
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from tiling.core.errors import TilingError, Unsupported, nearest, show

# Each maps a role to its spelling, in the usual order of declaration.
SPELLING_A = {
    "small_elements": "smallCoreDataNum",
    "big_elements": "bigCoreDataNum",
    "big_loops": "finalBigTileNum",
    "small_loops": "finalSmallTileNum",
    "tile": "tileDataNum",
    "small_tail": "smallTailDataNum",
    "big_tail": "bigTailDataNum",
    "big_cores": "tailBlockNum",
}
SPELLING_B = {
    "small_elements": "smallCoreDataNum",
    "big_elements": "bigCoreDataNum",
    "tile": "ubPartDataNum",
    "small_tail": "smallCoreTailDataNum",
    "big_tail": "bigCoreTailDataNum",
    "small_loops": "smallCoreLoopNum",
    "big_loops": "bigCoreLoopNum",
    "big_cores": "tailBlockNum",
}
# The Ascend C guide counts whole tiles alone as loops, so an exact fit has a tail of 0.
GUIDE = {
    "big_cores": "formerNum",
    "big_elements": "formerLength",
    "big_loops": "formerTileNum",
    "big_tile": "formerTileLength",
    "big_tail": "formerLastTileLength",
    "small_cores": "tailNum",
    "small_elements": "tailLength",
    "small_loops": "tailTileNum",
    "small_tile": "tailTileLength",
    "small_tail": "tailLastTileLength",
}
BLOCK_DIM = ("block_dim", "numBlocks", "totalUsedCoreNum", "usedCoreNum")
UNUSED = "unused"  # what `names` calls a field that is no part of the split
_TOTAL = ("totalLength", "totalNum", "totalElements")

Renames = tuple[tuple[str, str], ...]


class Role(NamedTuple):
    spellings: tuple[str, ...]
    meaning: str


class Vocabulary(NamedTuple):
    """Fields that belong together, and what the kernel that reads them is taken to do."""

    name: str
    roles: Mapping[str, Role]
    assumes: str
    optional: tuple[str, ...] = ()

    def role(self, spelling: str | None) -> str | None:
        if spelling in BLOCK_DIM:
            return "block_dim"
        return next((name for name, role in self.roles.items() if spelling in role.spellings), None)


_MEANINGS = {
    "big_cores": "Cores with the larger share",
    "small_cores": "Cores with the smaller share",
    "tile": "Elements in a whole tile",
} | {
    f"{kind}_{role}": f"{meaning} a core with the {size} share"
    for kind, size in (("big", "larger"), ("small", "smaller"))
    for role, meaning in (
        ("elements", "Elements for"),
        ("loops", "Loops of"),
        ("tile", "Elements in a whole tile of"),
        ("tail", "Elements in the last pass of"),
    )
}
_SHARE = Role(
    ("blockLength", "blockFactor", "blockFormer", "perCoreElements", "perCoreLength", "perCoreDataNum"),
    "Elements for each core but the last",
)
_LAST: tuple[str, ...] = ("lastBlockLength", "tailBlockLength", "blockTail")
_LAST += ("lastCoreElements", "lastCoreLength", "lastCoreDataNum")
_TILE = Role(("tileLength", "ubFactor", "ubFormer", "tileDataNum"), _MEANINGS["tile"])

OPS_MATH = Vocabulary(
    "ops-math",
    {
        role: Role(tuple(dict.fromkeys((spelling, SPELLING_B[role]))), _MEANINGS[role])
        for role, spelling in SPELLING_A.items()
    },
    "Cores with the larger share come first, and a core's loops include its last pass.",
)
FORMER_AND_TAIL = Vocabulary(
    "guide",
    {role: Role((spelling,), _MEANINGS[role]) for role, spelling in GUIDE.items()},
    "Former cores come first. A core loops over whole tiles, and then makes its last pass unless that is 0.",
)
EQUAL_SHARES = Vocabulary(
    "equal shares",
    {
        "share": Role(("blockLength",), "Elements for each core"),
        "loops": Role(("tileNum",), "Whole tiles on each core"),
        "tile": Role(("tileLength",), _MEANINGS["tile"]),
        "tail": Role(("lastTileLength",), "Elements in the pass after the whole tiles, or 0"),
    },
    "Each core moves tileNum whole tiles, and then lastTileLength unless that is 0.",
)
COURSE = Vocabulary(
    "course",
    {
        "total": Role(_TOTAL, "Elements in the tensor"),
        "loops": Role(("tileNum",), "Tiles on each core, before each is divided among the buffers"),
    },
    "Each core takes totalLength / block_dim in tileNum x {buffering} equal passes; divisions round down.",
)
LAST_CORE = Vocabulary(
    "last core",
    {"share": _SHARE, "last": Role(_LAST, "Elements for the last core"), "tile": _TILE},
    "The last core has a length of its own. Each core cuts its last pass to what is left of its share.",
    optional=("tile",),
)
REMAINDER = Vocabulary(
    "remainder",
    {"total": COURSE.roles["total"], "share": _SHARE, "tile": _TILE},
    "Each core takes its share or, if less, what is left of the total, and cuts its last pass to fit.",
    optional=("tile",),
)
# The fields of the first two spell the whole split out. The kernels of the others work part of it out.
SPELLED_OUT = (OPS_MATH, FORMER_AND_TAIL)
VOCABULARIES = {each.name: each for each in (*SPELLED_OUT, EQUAL_SHARES, COURSE, LAST_CORE, REMAINDER)}


def fold(name: str) -> str:
    """Names match whatever their case, their underscores, or the struct in front of a dot."""
    return name.rpartition(".")[2].lower().replace("_", "").replace(" ", "")


KNOWN = {
    fold(spelling): spelling
    for spellings in (
        *(role.spellings for v in VOCABULARIES.values() for role in v.roles.values()),
        BLOCK_DIM,
    )
    for spelling in spellings
}


class Match(NamedTuple):
    """How a tiling's names fit a vocabulary."""

    vocabulary: Vocabulary
    spellings: Mapping[str, str | None]  # the known name that each field stands for
    found: dict[str, tuple[str, ...]]  # the fields that play each role
    missing: list[str]  # roles
    foreign: list[str]  # fields that belong to other vocabularies

    @property
    def known(self) -> int:
        return len(self.found.keys() - {"block_dim"})

    @property
    def fits(self) -> bool:
        """Fields of another vocabulary beside a short one suggest a kernel that reads them too."""
        return not self.missing and (self.vocabulary in SPELLED_OUT or not self.foreign)


def closest(fields: tuple[str, ...], renames: Renames, short: bool = True) -> Match:
    """The vocabulary that the names fit, or else come nearest to. Without `short`, one of `SPELLED_OUT`."""
    # A server must not keep megabytes of names for each request.
    small = len("".join(fields)) + sum(len(a) + len(b) for a, b in renames) < 4096
    return (_remembered if small else _closest)(fields, renames, short)


def _closest(fields: tuple[str, ...], renames: Renames, short: bool) -> Match:
    spellings = _spellings(fields, renames)
    known = {field: spelling for field, spelling in spellings.items() if spelling and spelling != UNUSED}
    matches = []
    for vocabulary in VOCABULARIES.values() if short else SPELLED_OUT:
        found: dict[str, list[str]] = {}
        foreign = []
        for field, spelling in known.items():
            if role := vocabulary.role(spelling):
                found.setdefault(role, []).append(field)
            elif spelling not in _TOTAL:  # many structs carry the total for no purpose of the split's
                foreign.append(field)
        missing = [role for role in vocabulary.roles if role not in (*found, *vocabulary.optional)]
        played = {role: tuple(players) for role, players in found.items()}
        matches.append(Match(vocabulary, spellings, played, missing, foreign))
    return max(matches, key=lambda match: (match.fits, match.known, match.fits or bool(match.missing)))


_remembered = lru_cache(maxsize=256)(_closest)


def _spellings(fields: tuple[str, ...], renames: Renames) -> dict[str, str | None]:
    folded = {field: fold(field) for field in fields}
    present, meant = set(folded.values()), {}
    for unusual, known in renames:
        if fold(known) not in KNOWN and fold(known) != UNUSED:
            raise TilingError("names", f"{show(known)} is no known field; {nearest(known, KNOWN.values())}")
        if fold(unusual) not in present:
            raise TilingError("names", f"the tiling has no field {show(unusual)}; {nearest(unusual, fields)}")
        meant[fold(unusual)] = KNOWN.get(fold(known), UNUSED)
    return {field: meant.get(name) or KNOWN.get(name) for field, name in folded.items()}


def what_is_missing(match: Match) -> str:
    spellings = [match.vocabulary.roles[role].spellings for role in match.missing]
    wanted = "; ".join(map(" or ".join, spellings))
    if not match.known:
        wanted += f"; or else the guide's {', '.join(GUIDE.values())}"
    reason = f"missing {wanted}. Map a name of your own to one of these with `names`"
    unknown = [field for field, spelling in match.spellings.items() if spelling is None]
    for field in unknown[:50]:
        if close := difflib.get_close_matches(field[:80], [s for group in spellings for s in group], 1, 0.8):
            return f"{reason}: is {show(field)} your {close[0]}?"
    return reason


def not_known(match: Match) -> Unsupported:
    """The refusal of a tiling that fits no vocabulary."""
    lines = [f"the fields {show(list(match.spellings))} are no tiling that `check` knows"]
    if match.missing:
        lines.append(what_is_missing(match))
    else:
        stray = f"{show(match.foreign[0])} is no part of the {match.vocabulary.name} tiling"
        lines.append(f'{stray}; if the kernel does not read it, map it to "{UNUSED}" with `names`')
    if not match.known:
        short = [v for v in VOCABULARIES.values() if v not in SPELLED_OUT]
        sets = ["{" + ", ".join(role.spellings[0] for role in v.roles.values()) + "}" for v in short]
        lines.append(f"it also knows {', '.join(sets)}; bytes, hex and int64 words need a `struct`")
    lines.append("for any other tiling, `ascend-tiling audit FOLDER` runs your own host and kernel code")
    return Unsupported("fields", "\n".join(lines))
