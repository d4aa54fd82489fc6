"""Joining kernels into expressions, where the estimate says that it pays.

A trial plan costs far more than the rest of planning, so there are two rounds. The first needs no trial for
each node: it joins a kernel to the group that alone reads it, element for element, and then tries the group
as a whole. The second tries each group together with its first reader.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from tiling.workloads.models.expressions import can_fuse, request_for
from tiling.workloads.models.nodes import Refusal
from tiling.workloads.models.planners import Planner
from tiling.workloads.models.results import Kernel, Step
from tiling.workloads.models.steps import Readers, joined

GROUP_NODES = 128
# Each of these can double the loads behind it.
GROUP_MOVES, _MOVES = 16, ("slice", "split", "concat", "transpose", "pad", "tile")
GROUP_TRIALS = 8  # joins of the second round, each of which plans the whole group again


@dataclass(eq=False)
class _Group:
    """Kernels, by their places among the steps. The group runs where its last one did."""

    places: list[int]
    kernel: Kernel
    trials: int = 0


def fuse(steps: Sequence[Step], results: Collection[str], planner: Planner) -> list[Step]:
    """Steps that do the same work, and still write the `results` and what other steps read."""
    groups = dict.fromkeys(_Fusion(steps, results, planner).owners.values())
    return joined(steps, [(group.places, group.kernel) for group in groups])


class _Fusion:
    def __init__(self, steps: Sequence[Step], results: Collection[str], planner: Planner) -> None:
        self.planner, self.readers = planner, Readers(steps, results, planner.values)
        self.kernels = {
            i: step for i, step in enumerate(steps) if isinstance(step, Kernel) and can_fuse(step)
        }
        groups = [group for places in self._chains() for group in self._accepted(places)]
        self.owners = {place: group for group in groups for place in group.places}
        for group in sorted(groups, key=lambda group: -group.places[-1]):
            self._join_readers(group)

    def _is_small(self, places: Sequence[int]) -> bool:
        moves = sum(self.kernels[place].plan.op in _MOVES for place in places)
        return len(places) <= GROUP_NODES and moves <= GROUP_MOVES

    def _broadcasts(self, place: int, names: Collection[str]) -> bool:
        """Whether a kernel reads an element of these tensors many times. Fused, it may redo the work."""
        kernel, holder = self.kernels[place], self.readers.storage.holder
        read = (
            spec
            for name, spec in zip(kernel.inputs, kernel.plan.inputs, strict=True)
            if holder(name) in names
        )
        written = kernel.plan.outputs[0].elements
        return kernel.plan.op not in ("concat", "pad") and any(spec.elements < written for spec in read)

    def _chains(self) -> list[list[int]]:
        """The first round, from the last kernel back."""
        chains: list[list[int]] = []
        homes: dict[int, int] = {}
        for place, kernel in reversed(self.kernels.items()):
            readers = self.readers.of(*kernel.outputs)
            found = {homes.get(reader) for reader in readers}
            home = found.pop() if len(found) == 1 else None
            if (
                home is None
                or not self._is_small([place, *chains[home]])
                or any(self._broadcasts(reader, kernel.outputs) for reader in readers)
            ):
                home = len(chains)
                chains.append([])
            homes[place] = home
            chains[home].insert(0, place)
        return chains

    def _accepted(self, places: list[int]) -> Iterator[_Group]:
        """A chain that is refused, or is slower than its kernels, is halved."""
        parts = [self.kernels[place] for place in places]
        if kernel := (parts[0] if len(parts) == 1 else self._faster(places, parts)):
            yield _Group(places, kernel)
        else:
            yield from self._accepted(places[: len(places) // 2])
            yield from self._accepted(places[len(places) // 2 :])

    def _join_readers(self, first: _Group) -> None:
        """The second round. No earlier step reads a group, so it can wait until its first reader runs."""
        group, names = first, first.kernel.outputs
        while others := self._readers_of(group):
            reader, own = self.owners.get(min(others)), self.readers.of(*names) - {self.readers.end}
            if reader is None or not (places := own.intersection(reader.places)):
                return
            # To broadcast a value that others read from memory would only add work.
            shared = not own <= {*group.places, *reader.places}
            if shared and any(self._broadcasts(place, names) for place in places):
                return
            both, trials = sorted(group.places + reader.places), group.trials + reader.trials + 1
            if trials > GROUP_TRIALS or not self._is_small(both):
                return
            if (kernel := self._faster(both, [group.kernel, reader.kernel])) is None:
                return
            group = _Group(both, kernel, trials)
            self.owners |= dict.fromkeys(both, group)

    def _readers_of(self, group: _Group) -> set[int]:
        """The places at which the steps that read a group now run."""
        places = self.readers.of(*group.kernel.outputs).difference(group.places)
        return {self.owners[place].places[-1] if place in self.owners else place for place in places}

    def _faster(self, places: Sequence[int], parts: Sequence[Kernel]) -> Kernel | None:
        """One kernel for these places, if there is one that takes less time than the `parts`."""
        members, planner, readers = [self.kernels[place] for place in places], self.planner, self.readers
        outputs = [
            name
            for member in members
            for name in member.outputs
            if readers.of(name).difference(places) or not readers.of(*member.outputs)
        ]
        request = request_for(members, outputs, planner.values, readers.storage)
        try:
            plan = planner.plan(request)
        except Refusal:
            return None
        if plan.outputs != list(map(planner.values.spec, outputs)) or not request.inputs:
            return None
        if planner.time_us(plan) >= sum(planner.time_us(part.plan) for part in parts):
            return None
        return Kernel([], [], request.inputs, outputs, plan)
