"""The queues between GM and UB, and the calls that pass a buffer through one."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Literal, NamedTuple

from tiling.core.dtypes import DType
from tiling.kernel import hardware
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Scalar, maximum
from tiling.kernel.program import Buffer, Ref

Copier = Callable[[Ref], None]  # writes the copies between GM and a buffer


class Queue(NamedTuple):
    """One user's way through a queue. `name` is that of its LocalTensor."""

    k: Builder
    buffer: Buffer
    name: str
    dtype: DType

    @contextmanager
    def filled(self) -> Iterator[Ref]:
        """A free buffer, which joins the queue once it is written."""
        local = self.k.alloc(self.buffer, self.name, self.dtype)
        yield local
        self.k.enque(local)

    @contextmanager
    def taken(self) -> Iterator[Ref]:
        """The queue's oldest buffer, which is freed once it has been read."""
        local = self.k.deque(self.buffer, self.name, self.dtype)
        yield local
        self.k.free(local)

    def load(self, copy: Copier) -> None:
        with self.filled() as local:
            copy(local)

    def store(self, copy: Copier) -> None:
        with self.taken() as local:
            copy(local)

    @contextmanager
    def loaded(self, copy: Copier) -> Iterator[Ref]:
        self.load(copy)
        with self.taken() as local:
            yield local

    @contextmanager
    def stored(self, copy: Copier) -> Iterator[Ref]:
        with self.filled() as local:
            yield local
        self.store(copy)

    def copy_through(self, load: Copier, store: Copier) -> None:
        """One pass of a plain copy, through a bound queue."""
        with self.k.stage("CopyIn"):
            self._replace(name="xLocal").load(load)
        with self.k.stage("CopyOut"):
            self._replace(name="yLocal").store(store)


class Need(NamedTuple):
    tensor: str
    size: Scalar


def _slots(needs: Sequence[Need]) -> list[tuple[Scalar, int]]:
    """For each need its size, and how many of that size came before it."""
    seen: Counter[Scalar] = Counter()
    slots = []
    for need in needs:
        slots.append((need.size, seen[need.size]))
        seen[need.size] += 1
    return slots


class Queues:
    """The queues of one position. Passes that need the same size take turns at one queue.

    Each buffer takes an event id. Once those run short, the remaining tensors share one queue, as do those
    that are loaded only now and then.
    """

    def __init__(
        self,
        k: Builder,
        position: Literal["VECIN", "VECOUT"],
        buffering: int,
        passes: Sequence[Sequence[Need]],
        occasional: Sequence[Need] = (),
    ) -> None:
        stem, room = (
            "inQueue" if position == "VECIN" else "outQueue",
            hardware.queue_buffers(k.platform.arch) // buffering,
        )
        wanted: dict[tuple[Scalar, int], str] = {}
        for needs in passes:
            for slot, need in zip(_slots(needs), needs, strict=True):
                wanted.setdefault(slot, need.tensor)
        slots = list(wanted)
        own = slots if len(slots) <= room and not occasional else slots[: room - 1]
        self._own: dict[tuple[Scalar, int], Buffer] = {}
        names: Counter[str] = Counter()
        for slot in own:
            name = stem + wanted[slot][0].upper() + wanted[slot][1:]
            names[name] += 1
            self._own[slot] = k.queue(
                name + f"View{names[name]}" * (names[name] > 1), position, buffering, slot[0]
            )
        others = [size for size, _ in slots[len(own) :]]
        if sizes := dict.fromkeys([*others, *(need.size for need in occasional)]):
            self.shared = k.queue(stem, position, buffering if others else 1, reduce(maximum, sizes))

    def of(self, needs: Sequence[Need]) -> list[Buffer | None]:
        """For each need of one pass, its own queue if it has one."""
        return [self._own.get(slot) for slot in _slots(needs)]
