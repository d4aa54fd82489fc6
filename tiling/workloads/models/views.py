"""Nodes that launch nothing, because their output is the bytes of another tensor."""

import math
from collections.abc import Collection, Iterable

from tiling.workloads.models.nodes import Node, Refusal
from tiling.workloads.models.requests import is_training
from tiling.workloads.models.results import Step, View
from tiling.workloads.models.values import Values

_RESHAPES = ("Reshape", "Squeeze", "Unsqueeze", "Flatten")
_CASTS = ("Cast", "CastLike")


def view_of(node: Node, values: Values, read: Collection[str], results: Collection[str]) -> View | None:
    """`read` has the tensors that anything reads, and `results` the graph's outputs."""
    if node.op == "Concat" and node.writes[0] not in results:
        filled = [name for name in node.reads if 0 not in values.fixed_shape(name)]
        return View(node.name, node.listed_op, filled, node.writes) if len(filled) == 1 else None
    if not _keeps_the_bytes(node, values, read, results):
        return None
    inputs = node.reads if node.writes[0] in values.assumed else node.reads[:1]
    return View(node.name, node.listed_op, inputs, node.writes[:1])


def _keeps_the_bytes(node: Node, values: Values, read: Collection[str], results: Collection[str]) -> bool:
    if node.op == "Dropout":
        first, *mask = node.proto.output
        return bool(first) and not any(name in read for name in mask) and not is_training(node, values)
    if node.op == "Identity":
        return node.writes[0] not in results
    if node.op in _CASTS:
        dtype = values.dtype_name(node.input(0))
        return dtype is not None and dtype == values.dtype_name(node.writes[0])
    if node.op not in (*_RESHAPES, "Transpose", "Expand", "Tile", "Slice"):
        return False
    before, after = values.fixed_shape(node.input(0)), values.fixed_shape(node.writes[0])
    if node.op == "Transpose":
        moved = [axis for axis in node.attrs().get("perm", range(len(before))[::-1]) if before[axis] != 1]
        return moved == sorted(moved)
    if node.op in _RESHAPES:
        if math.prod(before) != math.prod(after):
            raise Refusal(f"{list(before)} does not have as many elements as {list(after)}")
        return True
    if math.prod(before) != math.prod(after) or node.writes[0] in results:
        return False
    return not node.input(4) or ((steps := values.known(node.input(4))) is not None and all(steps > 0))


class Storage:
    """Which tensor holds the bytes of each view."""

    def __init__(self, steps: Iterable[Step] = ()) -> None:
        self._holders: dict[str, str] = {}
        self._cast: set[str] = set()
        for step in steps:
            self.add(step)

    def add(self, step: Step) -> None:
        if self.follows(step):
            (source,), (name,) = step.inputs, step.outputs
            self._holders[name] = self.holder(source)
            if (isinstance(step, View) and step.op in _CASTS) or source in self._cast:
                self._cast.add(name)

    @staticmethod
    def follows(step: Step) -> bool:
        """A view whose shape is given at run time counts as a tensor of its own, since a run checks it."""
        return isinstance(step, View) and len(step.inputs) == 1

    def holder(self, name: str) -> str:
        return self._holders.get(name, name)

    def is_cast(self, name: str) -> bool:
        """Whether a cast to the same type lies between a view and its holder."""
        return name in self._cast
