"""Deals whole units, such as rows or boxes, to big and small cores: the fields, and the kernel's loop."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from tiling.core.frozen import FrozenDict, freeze
from tiling.core.integers import INTS
from tiling.flat.partition import Partition, share, split
from tiling.kernel.builder import Builder
from tiling.kernel.expr import CORE, Expr, field, minimum, select
from tiling.structs.layout import Field, Struct


def deal(units: int, cores: int) -> Partition:
    """One unit to a loop, on at most `cores` cores. `owner` gives a unit's core and loop."""
    return split(INTS, units, 1, cores, 1, trim=False, fill_big=False)


def deal_among(units: int, cores: int) -> Partition:
    """As `deal`, for a launch whose `cores` are already settled: those left over take nothing."""
    small, big_cores = divmod(units, cores)
    return Partition(cores, big_cores, 1, share(INTS, small + 1, 1), share(INTS, small, 1))


class Shares(NamedTuple):
    """The names for one kind of unit. A kernel's second kind is not `first`, so that no name repeats."""

    unit: str
    first: bool = True

    @property
    def _title(self) -> str:
        return self.unit[0].upper() + self.unit[1:]

    @property
    def names(self) -> tuple[str, str, str]:
        """The fields: a small core's units, a big core's, and the number of big cores."""
        big_cores = "tailBlockNum" if self.first else f"{self.unit}TailBlockNum"
        return f"smallCore{self._title}Num", f"bigCore{self._title}Num", big_cores

    def fields(self, dealt: Partition) -> dict[str, int]:
        return dict(zip(self.names, (dealt.small.elements, dealt.big.elements, dealt.big_cores), strict=True))

    @contextmanager
    def loop(self, k: Builder, prefix: str = "") -> Iterator[Expr]:
        """The loop over this core's units. Yields the unit's number among those of all cores.

        `prefix` starts the names of its variables, for a second loop over the same units.
        """
        small, big, big_cores = map(field, self.names)
        prefix = prefix or ("" if self.first else self.unit)
        start, loops, loop = (
            prefix + name[0].upper() + name[1:] if prefix else name
            for name in (f"first{self._title}" if self.first else "start", "loops", "loop")
        )
        first = k.let(start, minimum(CORE, big_cores) * (big - small) + CORE * small)
        with k.loop(loop, k.let(loops, select(big_cores > CORE, big, small))) as turn:
            yield k.let(self.unit, first + turn)


def struct_of(name: str, lengths: Mapping[str, int]) -> Struct:
    """A struct of int64_t fields. A length of 0 is a scalar, any other an array."""
    return Struct(
        name, tuple(Field(key, "int64_t", (size,) if size else ()) for key, size in lengths.items())
    )


def fields_of(struct: Struct, values: Mapping[str, Any]) -> FrozenDict:
    """Those of `values` that the struct has, in its order."""
    fields: FrozenDict = freeze({member.name: values[member.name] for member in struct.fields})
    return fields
