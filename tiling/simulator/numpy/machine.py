"""One core: its UB, its buffers, and what its pipes know of each other's progress."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from platform_profiles import Platform
from tiling.kernel import hardware
from tiling.kernel.program import Local, Program
from tiling.simulator.faults import Faults
from tiling.simulator.launch import POISON

PIPES: dict[str, int] = {"MTE2": 0, "V": 1, "MTE3": 2}

# An event: the pipe that waits for it, and how far each pipe had come when it was set.
Event = tuple[int, list[int]]


class Halt(Exception):
    """This core cannot go on; the finding that says why has been recorded."""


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
    event: Event | None = None
    loaded: tuple[int, int, int] = (0, 0, 0)  # the time and range of the last contiguous load
    uses: list[Use] = field(default_factory=list)
    scalar_writes: tuple[int, int] | None = None  # their hull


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
        self, index: int, platform: Platform, scope: dict[str, Any], faults: Faults, ub: Any
    ) -> None:
        self.index, self.platform, self.scope, self.faults = index, platform, scope, faults
        self.planes, (self.ub, self.unset) = ub, ub
        self.saved: list[tuple[slice, Any]] = []  # what it has written to UB, while other cores run
        self.faulted = False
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
        self.faulted = True
        self.faults.add(code, instruction, subject, text, self.index, self.loop, **amounts)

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

    def init_buffers(self, program: Program) -> None:
        taken = dict.fromkeys(("VECIN", "VECOUT", "BIND", "VECCALC"), 0)
        for buffer, size in hardware.allocations(program, self.scope["tiling"], self.platform.block_bytes):
            if size <= 0:
                self.fault("bad_count", "InitBuffer", buffer.name, f"{buffer.name} is given {size:,} B")
            size = max(size, 0)
            state = "held" if buffer.position == "VECCALC" else "free"
            slots = [Memory(buffer.name, self.allocated + i * size, size, state) for i in range(buffer.count)]
            self.queues[buffer.name] = Queue(slots)
            self.allocated += buffer.count * size
            taken[buffer.position] += buffer.count
        if (excess := self.allocated - self.platform.ub_bytes) > 0:
            text = f"the buffers take {self.allocated:,} B, and UB has {self.platform.ub_bytes:,} B"
            self.fault("ub_overflow", "InitBuffer", "", text, size=excess)
        if (total := sum(taken.values())) > hardware.MAX_BUFFERS:
            self.fault(
                "queue", "InitBuffer", "", f"{total} buffers; a kernel has at most {hardware.MAX_BUFFERS}"
            )
        most = hardware.queue_buffers(self.platform.arch)
        for position in ("VECIN", "VECOUT"):
            if (count := taken[position] + taken["BIND"]) > most:
                text = f"the {position} queues have {count} buffers, and share {most} event ids"
                self.fault("queue", "InitBuffer", position, text)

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

    def touch(self, memory: Memory, pipe: int, writes: bool, low: int, high: int, name: str) -> None:
        """Records an access by the instruction now on `pipe`, and reports one that nothing orders."""
        knows, own = self.knows[pipe], None
        for use in memory.uses:
            if use.pipe == pipe:
                own = use if use.writes == writes else own
            elif use.time > knows[use.pipe] and (writes or use.writes) and use.low < high and low < use.high:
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

    def address(
        self, local: Local, offset: int, size: int, name: str, pipe: int | None, writes: bool, unit: int = 0
    ) -> int | None:
        """Where `size` bytes at `offset` into a buffer lie in UB; None if they lie outside it.

        The scalar unit has no pipe here: it needs no alignment, and the compiler orders it. A pipe's
        address is a multiple of `unit` bytes, by default of a block.
        """
        memory = self.memory_of(local, name)
        if offset < 0 or offset + size > memory.size:
            excess = max(offset + size - memory.size, -offset)
            text = f"{size:,} B at offset {offset:,} do not fit {memory.name}, a buffer of {memory.size:,} B"
            self.fault("tile_overflow", name, memory.name, text, size=excess)
        if pipe is not None:
            if offset % (unit := unit or self.platform.block_bytes):
                text = f"offset {offset:,} B into {memory.name} is not on a {unit} B block"
                self.fault("misaligned", name, memory.name, text)
            self.touch(memory, pipe, writes, offset, offset + size, name)
        elif writes:
            low, high = memory.scalar_writes or (offset, offset)
            memory.scalar_writes = min(low, offset), max(high, offset + size)
        start = memory.start + offset
        return start if 0 <= start <= self.platform.ub_bytes - size else None
