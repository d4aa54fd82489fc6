"""The numbers of a split by role, in their author's names, and how their kernels count the last pass."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from tiling.core.errors import TilingError
from tiling.structs.layout import Field, Struct
from tiling.structs.vocabularies import (
    FORMER_AND_TAIL,
    OPS_MATH,
    SPELLING_A,
    SPELLING_B,
    VOCABULARIES,
    Renames,
    Vocabulary,
    closest,
    fold,
    what_is_missing,
)

__all__ = ["KINDS", "SPELLING_A", "SPELLING_B", "Tiling", "fold", "int64_struct", "recognise"]

KINDS = ("big", "small")

_GUIDE_KINDS = {"big": "former", "small": "tail"}


def int64_struct(name: str, spellings: Iterable[str]) -> Struct:
    return Struct(name, tuple(Field(spelling, "int64_t") for spelling in spellings))


@dataclass(frozen=True)
class Tiling:
    """The numbers of a split by role, with their author's name for each."""

    values: Mapping[str, int]
    names: Mapping[str, str]
    guide: bool = False
    launch_is_implied: bool = False  # block_dim is the sum of the two counts of cores
    # The name of a vocabulary whose kernel works part of the split out. Its roles are its own, and the
    # methods that speak of kinds of core apply only to the split that is `derived` from it.
    short: str = ""
    derived: bool = False
    buffering: int = 2  # BUFFER_NUM, by which the course's kernel divides each tile

    @property
    def vocabulary(self) -> Vocabulary:
        return VOCABULARIES.get(self.short, FORMER_AND_TAIL if self.guide else OPS_MATH)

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
        if self.derived:
            return "each core but the last" if kind == "big" else "the last core"
        return f"a {_GUIDE_KINDS[kind] if self.guide else kind} core"

    def says(self, role: str) -> str:
        return f"{self.names[role]} is {self.values[role]:,}"

    def changed(self, changes: Mapping[str, int]) -> "Tiling":
        values = {**self.values, **changes}
        if self.launch_is_implied and "block_dim" not in changes:
            values["block_dim"] = values["big_cores"] + values["small_cores"]
        return replace(self, values=values)


def recognise(
    fields: tuple[str, ...], renames: Renames, argument: str
) -> tuple[dict[str, tuple[str, ...]], bool]:
    """Which of `fields` play each role of a whole split, and whether they follow the guide."""
    match = closest(fields, renames, short=False)
    if match.missing:
        raise TilingError(argument, what_is_missing(match))
    return match.found, match.vocabulary is FORMER_AND_TAIL
