"""What the passes over a model's steps share: who reads each tensor, and how steps become one."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from tiling.workloads.models.results import Kernel, Step
from tiling.workloads.models.values import Values
from tiling.workloads.models.views import Storage


def step_reads(step: Step, values: Values) -> list[str]:
    """A ConstantOfShape's kernel has no input, but a simulation checks the shape that the node is given."""
    return (
        values.writers[step.outputs[0]].reads if isinstance(step, Kernel) and not step.inputs else step.inputs
    )


class Readers:
    """The places of the steps that read each tensor, also through views. Graph outputs are read last."""

    def __init__(self, steps: Sequence[Step], results: Collection[str], values: Values) -> None:
        self.storage, self.end = Storage(steps), len(steps)
        self._places: dict[str, set[int]] = defaultdict(set)
        for place, step in enumerate(steps):
            for name in () if Storage.follows(step) else step_reads(step, values):
                self._places[self.storage.holder(name)].add(place)
        for name in results:
            self._places[self.storage.holder(name)].add(self.end)

    def of(self, *names: str) -> set[int]:
        return set().union(*(self._places[name] for name in names))


def joined(steps: Sequence[Step], groups: Sequence[tuple[Sequence[int], Kernel]]) -> list[Step]:
    """The steps, with each kernel in place of the last of those at its places, and with all their nodes.

    A view of a tensor that is no longer written becomes part of the kernel. Other views wait for it.
    """
    storage, members = Storage(steps), [list(places) for places, _ in groups]
    owners = {
        name: i for i, places in enumerate(members) for place in places for name in steps[place].outputs
    }
    placed = [[step] for step in steps]
    waiting: list[list[Step]] = [[] for _ in groups]
    for place, step in enumerate(steps):
        if Storage.follows(step) and (holder := storage.holder(step.inputs[0])) in owners:
            places, kernel = groups[owner := owners[holder]]
            if holder not in kernel.outputs:
                members[owner].append(place)
            elif place < max(places):
                waiting[owner].append(placed[place].pop())
    for (places, kernel), own, views in zip(groups, members, waiting, strict=True):
        nodes, ops = [], []
        for place in sorted(own):
            step, placed[place] = steps[place], []
            nodes += step.nodes if isinstance(step, Kernel) else [step.node]
            ops += step.ops if isinstance(step, Kernel) else [step.op]
        placed[max(places)] = [replace(kernel, nodes=nodes, ops=ops), *views]
    return [step for each in placed for step in each]
