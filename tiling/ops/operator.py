"""What the registry knows of an operator: its name, inputs and attributes, and how to plan it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tiling.core.attrs import Attr, resolve_attrs
from tiling.core.dtypes import DType
from tiling.core.errors import TilingError
from tiling.core.findings import plural
from tiling.core.frozen import FrozenDict, thaw
from tiling.core.shapes import TensorSpec
from tiling.flat.convention import Convention
from tiling.plans import Plan, Settings

if TYPE_CHECKING:
    from tiling.ops.traced import Host

Tensors = tuple[TensorSpec, ...]


@dataclass(frozen=True)
class Operator:
    name: str
    summary: str
    plan: Callable[[Settings, Tensors], Plan]
    dtypes: tuple[DType, ...]  # of its data; a chip may lack some
    inputs: tuple[int, int] = (1, 1)  # fewest and most
    attrs: tuple[Attr, ...] = ()
    aliases: tuple[str, ...] = ()
    strategies: tuple[str, ...] = ("exact", "tuned")
    # The inputs that `shape` and `dtype` stand for, where that is not the fewest, all alike.
    shorthand: Callable[[TensorSpec, FrozenDict], Tensors] | None = None
    # For `check(op=...)`: the conventions of its kernel, given the tiling's other fields by folded name.
    convention: Callable[[Settings, TensorSpec, Mapping[str, Any]], Convention] | None = None
    # The host function of a generated project, if `plan` is not traced from one.
    write_host: Callable[["Host"], None] | None = None
    is_tuned: bool = False  # its host function chooses by the estimate itself, so `tuned` has nothing to add

    def resolve_attrs(self, given: Mapping[str, Any]) -> FrozenDict:
        return resolve_attrs(self.name, self.attrs, given)

    def check_count(self, count: int) -> None:
        fewest, most = self.inputs
        if not fewest <= count <= most:
            wanted = plural(most, "input") if fewest == most else f"{fewest} to {most:,} inputs"
            raise TilingError("inputs", f"{self.name} takes {wanted}, not {count:,}")

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "summary": self.summary,
            "aliases": list(self.aliases),
            "min_inputs": self.inputs[0],
            "max_inputs": self.inputs[1],
            "dtypes": thaw(self.dtypes),
            "attrs": [attr.to_dict() for attr in self.attrs],
            "strategies": list(self.strategies),
        }
