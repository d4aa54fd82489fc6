"""One core: its UB, its buffers, and what its pipes know of each other's progress."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from platform_profiles import Platform
from tiling.kernel import rules
from tiling.kernel.hardware import Fault
from tiling.kernel.program import Buffer, Call, Local
from tiling.simulator.faults import Faults
from tiling.simulator.launch import POISON

MTE2, V, MTE3 = range(3)
# The scalar unit is not among them: the compiler orders it, or the barriers that the printer adds.
PIPES: dict[str, int] = {"MTE2": MTE2, "V": V, "MTE3": MTE3}
REMEMBERED = 512  # sets of addresses and parameters, for each call or copy of a program

Action = Callable[[], object]
# An event: the pipe that waits for it, and how far each pipe had come when it was set.
Event = tuple[int, list[int]]


class Halt(Exception):
    """This core cannot go on; the finding that says why has been recorded."""


class Issue(NamedTuple):
    """A call at known addresses in UB. Tensors are listed with the result first."""

    call: Call
    arch: int
    planes: Any
    values: Sequence[int]  # the count, and what follows it in `rules.call_parameters`
    places: list[slice]
    shared: list[bool]  # whether a tensor is in the result's buffer
    scalars: list[Any]
    met: list[Fault]  # where an action puts a fault that it finds in the data


@dataclass(slots=True)
class Recording:
    """The calls of a stretch so far: their actions, and the hull of each tensor's writes and of its reads."""

    actions: list[Action] = field(default_factory=list)
    hulls: dict[tuple[str, bool], tuple[Local, int, int]] = field(default_factory=dict)

    def add(self, tensors: Sequence[Local], spans: Sequence[rules.Span], actions: Sequence[Action]) -> None:
        self.actions += actions
        for number, (local, (low, high)) in enumerate(zip(tensors, spans, strict=False)):
            _, least, most = self.hulls.get((local.name, not number), (local, low, high))
            self.hulls[local.name, not number] = local, min(least, low), max(most, high)


@dataclass(slots=True)
class Counts:
    vector_instructions: int = 0
    scalar_accesses: int = 0


@dataclass(slots=True)
class Use:
    """All of one pipe's reads, or all its writes, of some memory: their hull, and the time of the latest."""

    pipe: int
    writes: bool
    low: int
    high: int
    time: int = 0


@dataclass(eq=False, slots=True)
class Memory:
    """A range that pipes share."""

    name: str
    start: int = 0
    size: int = 0
    state: str = "held"  # free, held or queued
    key: int = 0  # the same for this buffer on every core, and for no other
    event: Event | None = None
    loaded: tuple[int, int, int] = (0, 0, 0)  # the time and range of the last contiguous load
    uses: list[Use] = field(default_factory=list)
    scalar_writes: tuple[int, int] | None = None  # their hull

    def place(self, span: rules.Span) -> slice:
        return slice(self.start + span.low, self.start + span.high)


@dataclass
class Queue:
    slots: list[Memory]
    queued: deque[Memory] = field(default_factory=deque)
    turn: int = 0


def fresh_ub(platform: Platform) -> Any:
    """Two rows of bytes: the data, and a set bit for each bit of it that has never been written.

    A spare block at the end lets an operand's last block be seen whole.
    """
    return np.full((2, platform.ub_bytes + platform.block_bytes), POISON, np.uint8)


class Core:
    """The cores take turns on one UB, so that views of it serve them all."""

    def __init__(
        self, index: int, platform: Platform, scope: dict[str, Any], faults: Faults, counts: Counts, ub: Any
    ) -> None:
        self.index, self.platform, self.scope, self.faults = index, platform, scope, faults
        self.planes, (self.ub, self.unset) = ub, ub
        self.saved: list[tuple[slice, Any]] = []  # what it has written to UB, while other cores run
        self.counts = counts
        self.recording: Recording | None = None  # it is dropped at a fault
        self.allocated = 0
        self.queues: dict[str, Queue] = {}
        self.locals: dict[str, Memory] = {}
        self.shared: dict[str, Memory] = {}  # tensors that this core may both write and read
        self.time = [0, 0, 0]
        self.knows = [[0, 0, 0] for _ in PIPES]
        self.loop: int | None = None
        self.idle_copies = 0
        self.trace: list[str] | None = None

    def fault(self, code: str, instruction: str, subject: str, text: str, **amounts: Any) -> None:
        self.recording = None
        self.faults.add(code, instruction, subject, text, self.index, self.loop, **amounts)

    def report(self, instruction: str, faults: Iterable[Fault]) -> None:
        for code, subject, text, size, elements in faults:
            self.fault(code, instruction, subject, text, size=size, elements=elements)

    def holds(self, place: slice) -> bool:
        return bool(place.start >= 0 and place.stop <= self.platform.ub_bytes)

    def leave_ub(self, returns: bool) -> None:
        """Makes UB fresh for the next core. A core that returns keeps only what it has written."""
        spans = []
        for memory in (slot for queue in self.queues.values() for slot in queue.slots):
            hulls = [(use.low, use.high) for use in memory.uses if use.writes]
            if memory.scalar_writes:
                hulls.append(memory.scalar_writes)
            if hulls:
                lows, highs = zip(*hulls, strict=True)
                spans.append(slice(max(memory.start + min(lows), 0), max(memory.start + max(highs), 0)))
        self.saved = [(span, self.planes[:, span].copy()) for span in spans if returns]
        for span in spans:
            self.planes[:, span] = POISON

    def enter_ub(self) -> None:
        for span, contents in self.saved:
            self.planes[:, span] = contents

    # TPipe

    def init_buffers(self, sized: Sequence[tuple[Buffer, int]]) -> None:
        self.report("InitBuffer", rules.buffer_faults(sized, self.platform))
        slots = 0
        for buffer, wanted in sized:
            size, state = max(wanted, 0), "held" if buffer.position == "VECCALC" else "free"
            self.queues[buffer.name] = Queue(
                [
                    Memory(buffer.name, self.allocated + i * size, size, state, slots + i)
                    for i in range(buffer.count)
                ]
            )
            self.allocated += buffer.count * size
            slots += buffer.count

    def finish(self) -> None:
        self.loop = None
        for name, queue in self.queues.items():
            if queue.turn and any(slot.state != "free" for slot in queue.slots):
                self.fault("queue", "FreeTensor", name, f"a buffer of {name} is never freed")

    # Events

    def set_flag(self, setter: int, waiter: int) -> Event:
        progress = self.knows[setter].copy()
        progress[setter] = self.time[setter]
        return waiter, progress

    def wait_flag(self, event: Event) -> None:
        # Spelled out, since this runs six times in a pass.
        waiter, (a, b, c) = event
        x, y, z = self.knows[waiter]
        self.knows[waiter] = [a if a > x else x, b if b > y else y, c if c > z else z]

    def rivals(self, memory: Memory, pipe: int, writes: bool, low: int, high: int) -> list[Use]:
        """The other pipes' uses that clash with this access, and that nothing orders before it."""
        knows = self.knows[pipe]
        return [
            use
            for use in memory.uses
            if use.pipe != pipe and use.time > knows[use.pipe] and (writes or use.writes)
            if use.low < high and low < use.high
        ]

    def touch(self, memory: Memory, pipe: int, writes: bool, low: int, high: int, name: str) -> None:
        """Records an access by the instruction now on `pipe`, and reports one that nothing orders."""
        knows, own, unordered = self.knows[pipe], None, False
        for use in memory.uses:
            if use.pipe == pipe:
                own = use if use.writes == writes else own
            elif use.time > knows[use.pipe]:
                unordered = True
        for use in self.rivals(memory, pipe, writes, low, high) if unordered else ():
            this, other = (list(PIPES)[number] for number in (pipe, use.pipe))
            text = f"{this} {'writes' if writes else 'reads'} {memory.name}, which {other} "
            text += f"{'writes' if use.writes else 'reads'}, with no {other}_{this} event"
            self.fault("race", name, memory.name, text)
        if own is None:
            memory.uses.append(own := Use(pipe, writes, low, high))
        elif low < own.low or high > own.high:
            own.low, own.high = min(low, own.low), max(high, own.high)
        own.time = self.time[pipe]

    # UB

    def memory_of(self, local: Local, name: str) -> Memory:
        memory = self.locals.get(local.name)
        if memory is not None and memory.state == "held":
            return memory
        if local.buffer.position == "VECCALC":
            return self.locals.setdefault(local.name, self.queue(local.buffer.name, name).slots[0])
        self.fault("queue", name, local.name, f"{local.name} is used while no buffer of its queue is held")
        if memory is None:
            raise Halt
        return memory

    def queue(self, buffer: str, name: str) -> Queue:
        if buffer not in self.queues:
            self.fault("queue", name, buffer, f"{buffer} is used without InitBuffer")
            raise Halt
        return self.queues[buffer]
