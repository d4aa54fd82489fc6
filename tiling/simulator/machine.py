"""One core: its UB, its buffers and queues, and what its pipes know of each other's progress."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from platform_profiles import Platform
from tiling.kernel import hardware
from tiling.kernel.program import Buffer, Local, Pipe, Program, QueueOp
from tiling.simulator.faults import Faults
from tiling.simulator.launch import POISON

PIPES: dict[str, int] = {"MTE2": 0, "V": 1, "MTE3": 2}
# The pipe that fills a queue's buffers, and the one that empties them.
ROUTES: dict[str, tuple[Pipe, Pipe]] = {
    "VECIN": ("MTE2", "V"),
    "VECOUT": ("V", "MTE3"),
    "BIND": ("MTE2", "MTE3"),
}

# An event: the pipe that waits for it, and how far each pipe had come when it was set.
Event = tuple[int, list[int]]


class Halt(Exception):
    """This core cannot go on; the finding that says why has been recorded."""


@dataclass(eq=False)
class Memory:
    """A range that pipes share. `uses` has the latest time and the hull of each pipe's reads and writes."""

    name: str
    start: int = 0
    size: int = 0
    state: str = "held"  # free, held or queued
    event: Event | None = None
    loaded: tuple[int, int, int] = (0, 0, 0)  # the time and range of the last contiguous load
    uses: dict[tuple[int, bool], tuple[int, int, int]] = field(default_factory=dict)


@dataclass
class Queue:
    slots: list[Memory]
    queued: deque[Memory] = field(default_factory=deque)
    turn: int = 0


class Core:
    def __init__(self, index: int, platform: Platform, scope: dict[str, Any], faults: Faults) -> None:
        self.index, self.platform, self.scope, self.faults = index, platform, scope, faults
        self.ub = np.full(platform.ub_bytes, POISON, np.uint8)
        self.unset = np.full(platform.ub_bytes, 0xFF, np.uint8)  # a set bit has never been written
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
        self.faults.add(code, instruction, subject, text, self.index, self.loop, **amounts)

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

    def set_flag(self, setter: str, waiter: str) -> Event:
        progress = self.knows[PIPES[setter]].copy()
        progress[PIPES[setter]] = self.time[PIPES[setter]]
        return PIPES[waiter], progress

    def wait_flag(self, event: Event | None) -> None:
        if event:
            self.knows[event[0]] = list(map(max, self.knows[event[0]], event[1]))

    def touch(self, memory: Memory, pipe: int, writes: bool, low: int, high: int, name: str) -> None:
        """Records an access by the instruction now on `pipe`, and reports one that nothing orders."""
        knows, key = self.knows[pipe], (pipe, writes)
        for (other, wrote), (time, start, end) in memory.uses.items():
            if other != pipe and (writes or wrote) and time > knows[other] and start < high and low < end:
                pipes = list(PIPES)
                text = f"{pipes[pipe]} {'writes' if writes else 'reads'} {memory.name}, which {pipes[other]} "
                text += f"{'writes' if wrote else 'reads'}, with no {pipes[other]}_{pipes[pipe]} event"
                self.fault("race", name, memory.name, text)
        if last := memory.uses.get(key):
            low, high = min(low, last[1]), max(high, last[2])
        memory.uses[key] = self.time[pipe], low, high

    # TQue

    def memory_of(self, local: Local, name: str) -> Memory:
        if local.buffer.position == "VECCALC":
            return self._queue(local.buffer, name).slots[0]
        memory = self.locals.get(local.name)
        if memory is None or memory.state != "held":
            self.fault(
                "queue", name, local.name, f"{local.name} is used while no buffer of its queue is held"
            )
        if memory is None:
            raise Halt
        return memory

    def _queue(self, buffer: Buffer, name: str) -> Queue:
        if buffer.name not in self.queues:
            self.fault("queue", name, buffer.name, f"{buffer.name} is used without InitBuffer")
            raise Halt
        return self.queues[buffer.name]

    def queue_op(self, statement: QueueOp) -> None:
        op, local = statement.op, statement.local
        queue, name = self._queue(local.buffer, op), local.buffer.name
        if local.buffer.position == "VECCALC":
            self.fault("queue", op, name, f"{name} is a TBuf, which has no {op}")
            return
        filler, emptier = statement.route or ROUTES[local.buffer.position]
        if op == "EnQue":
            memory = self.memory_of(local, op)
            if queue.queued:
                self.fault("queue", op, name, f"{name} has depth 1, and already holds a tensor")
            memory.state, memory.event = "queued", self.set_flag(filler, emptier)
            queue.queued.append(memory)
        elif op == "FreeTensor":
            memory = self.memory_of(local, op)
            memory.state, memory.event = "free", self.set_flag(emptier, filler)
        else:
            memory = self._next_free(queue, name) if op == "AllocTensor" else self._oldest(queue, name)
            self.wait_flag(memory.event)
            memory.state, memory.event, self.locals[local.name] = "held", None, memory

    def _next_free(self, queue: Queue, name: str) -> Memory:
        for _ in queue.slots:
            memory = queue.slots[queue.turn % len(queue.slots)]
            queue.turn += 1
            if memory.state == "free":
                return memory
        self.fault(
            "queue", "AllocTensor", name, f"no buffer of {name} is free, so the core would wait forever"
        )
        raise Halt

    def _oldest(self, queue: Queue, name: str) -> Memory:
        if not queue.queued:
            self.fault("queue", "DeQue", name, f"{name} is empty")
            raise Halt
        return queue.queued.popleft()

    # UB

    def address(
        self, local: Local, offset: int, size: int, name: str, pipe: int | None, writes: bool
    ) -> int | None:
        """Where `size` bytes at `offset` into a buffer lie in UB; None if they lie outside it.

        The scalar unit has no pipe here: it needs no alignment, and the compiler orders it.
        """
        memory = self.memory_of(local, name)
        if offset < 0 or offset + size > memory.size:
            excess = max(offset + size - memory.size, -offset)
            text = f"{size:,} B at offset {offset:,} do not fit {memory.name}, a buffer of {memory.size:,} B"
            self.fault("tile_overflow", name, memory.name, text, size=excess)
        if pipe is not None:
            if offset % self.platform.block_bytes:
                text = (
                    f"offset {offset:,} B into {memory.name} is not on a {self.platform.block_bytes} B block"
                )
                self.fault("misaligned", name, memory.name, text)
            self.touch(memory, pipe, writes, offset, offset + size, name)
        start = memory.start + offset
        return start if start >= 0 and start + size <= len(self.ub) else None
