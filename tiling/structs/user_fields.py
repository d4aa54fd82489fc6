"""The names that authors give to the numbers of a split, and how their kernels count the last pass."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from tiling.core.errors import TilingError, nearest, show
from tiling.structs.layout import Field, Struct

KINDS = ("big", "small")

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
_GUIDE_KINDS = {"big": "former", "small": "tail"}
BLOCK_DIM = ("block_dim", "numBlocks", "totalUsedCoreNum", "usedCoreNum")


def fold(name: str) -> str:
    """Names match whatever their case, their underscores, or the struct in front of a dot."""
    return name.rpartition(".")[2].lower().replace("_", "").replace(" ", "")


def int64_struct(name: str, spellings: Iterable[str]) -> Struct:
    return Struct(name, tuple(Field(spelling, "int64_t") for spelling in spellings))


@dataclass(frozen=True)
class Tiling:
    """The numbers of a split by role, with their author's name for each."""

    values: Mapping[str, int]
    names: Mapping[str, str]
    guide: bool = False

    def tile_role(self, kind: str) -> str:
        return f"{kind}_tile" if self.guide else "tile"

    def cores(self, kind: str) -> int:
        """How many of the launched cores are of this kind."""
        block_dim, big = self.values["block_dim"], self.values["big_cores"]
        if not 0 <= big <= block_dim:
            block_dim = max(block_dim, 0)
            big = min(max(big, 0), block_dim)
        return big if kind == "big" else block_dim - big

    def moved(self, kind: str) -> int:
        """The elements that one core of this kind is told to move."""
        loops, tail = self.values[f"{kind}_loops"], self.values[f"{kind}_tail"]
        tile = self.values[self.tile_role(kind)]
        if self.guide:
            return loops * tile + tail
        return (loops - 1) * tile + tail if loops > 0 else 0

    def a_core(self, kind: str) -> str:
        """One core of this kind, in the author's words."""
        if self.cores(kind) == self.values["block_dim"]:
            return "each core"
        return f"a {_GUIDE_KINDS[kind] if self.guide else kind} core"

    def says(self, role: str) -> str:
        return f"{self.names[role]} is {self.values[role]:,}"

    def changed(self, changes: Mapping[str, int]) -> "Tiling":
        return Tiling({**self.values, **changes}, self.names, self.guide)


def _by_spelling(*vocabularies: Mapping[str, str]) -> dict[str, str]:
    return {spelling: role for vocabulary in vocabularies for role, spelling in vocabulary.items()}


_OPS_MATH, _GUIDE = _by_spelling(SPELLING_A, SPELLING_B), _by_spelling(GUIDE)
_KNOWN = {fold(spelling): spelling for spelling in (*_OPS_MATH, *_GUIDE, *BLOCK_DIM)}


Renames = tuple[tuple[str, str], ...]
Recognised = tuple[dict[str, tuple[str, ...]], bool]


def recognise(fields: tuple[str, ...], renames: Renames, argument: str) -> Recognised:
    """Which of `fields` play each role, and whether they follow the guide. `block_dim` may have none."""
    # A server must not keep megabytes of names for each request.
    small = len("".join(fields)) + sum(len(a) + len(b) for a, b in renames) < 4096
    return (_remembered if small else _recognise)(fields, renames, argument)


def _recognise(fields: tuple[str, ...], renames: Renames, argument: str) -> Recognised:
    spellings = {field: _KNOWN.get(fold(field)) for field in fields}
    for unusual, known in renames:
        if fold(known) not in _KNOWN:
            raise TilingError("names", f"{show(known)} is no known field; {nearest(known, _KNOWN.values())}")
        meant = [field for field in fields if fold(field) == fold(unusual)]
        if not meant:
            raise TilingError("names", f"the tiling has no field {show(unusual)}; {nearest(unusual, fields)}")
        spellings |= dict.fromkeys(meant, _KNOWN[fold(known)])

    present = set(spellings.values())
    guide = len(present & _GUIDE.keys()) > len(present & _OPS_MATH.keys())
    vocabulary = _GUIDE if guide else _OPS_MATH
    found: dict[str, tuple[str, ...]] = {}
    for field, spelling in spellings.items():
        if role := "block_dim" if spelling in BLOCK_DIM else vocabulary.get(spelling or ""):
            found[role] = (*found.get(role, ()), field)

    missing = [role for role in dict.fromkeys(vocabulary.values()) if role not in found]
    if missing:
        unknown = [field for field, spelling in spellings.items() if spelling is None]
        raise TilingError(argument, _lacking(missing, vocabulary, unknown))
    return found, guide


_remembered = lru_cache(maxsize=256)(_recognise)


def _lacking(missing: list[str], vocabulary: Mapping[str, str], unknown: list[str]) -> str:
    spellings = [[s for s in vocabulary if vocabulary[s] == role] for role in missing]
    wanted = "; ".join(map(" or ".join, spellings))
    if vocabulary is _OPS_MATH and len(missing) == len(SPELLING_A):
        wanted += f"; or else the guide's {', '.join(_GUIDE)}"
    reason = f"missing {wanted}. Map a name of your own to one of these with `names`"
    for field in unknown[:50]:
        if close := difflib.get_close_matches(field[:80], [s for group in spellings for s in group], 1, 0.8):
            return f"{reason}: is {show(field)} your {close[0]}?"
    return reason
