"""TQue and TQueBind: who holds each buffer, and the events that order the pipes."""

from collections.abc import Callable

from tiling.kernel.program import Pipe, QueueOp
from tiling.simulator.numpy.machine import PIPES, Core, Halt, Memory

# The pipe that fills a queue's buffers, and the one that empties them.
ROUTES: dict[str, tuple[Pipe, Pipe]] = {
    "VECIN": ("MTE2", "V"),
    "VECOUT": ("V", "MTE3"),
    "BIND": ("MTE2", "MTE3"),
}


def compile_queue_op(statement: QueueOp) -> Callable[[Core], None]:
    op, local, name = statement.op, statement.local, statement.local.buffer.name
    filler, emptier = (PIPES[pipe] for pipe in statement.route or ROUTES[local.buffer.position])

    def hold(core: Core, memory: Memory) -> None:
        if memory.event:
            core.wait_flag(memory.event)
        memory.state, memory.event, core.locals[local.name] = "held", None, memory

    def alloc(core: Core) -> None:
        queue = core.queue(name, op)
        for _ in queue.slots:
            memory = queue.slots[queue.turn % len(queue.slots)]
            queue.turn += 1
            if memory.state == "free":
                return hold(core, memory)
        core.fault("queue", op, name, f"no buffer of {name} is free, so the core would wait forever")
        raise Halt

    def enque(core: Core) -> None:
        queued, memory = core.queue(name, op).queued, core.memory_of(local, op)
        if queued:
            core.fault("queue", op, name, f"{name} has depth 1, and already holds a tensor")
        memory.state, memory.event = "queued", core.set_flag(filler, emptier)
        queued.append(memory)

    def deque(core: Core) -> None:
        if not (queued := core.queue(name, op).queued):
            core.fault("queue", op, name, f"{name} is empty")
            raise Halt
        hold(core, queued.popleft())

    def free(core: Core) -> None:
        memory = core.memory_of(local, op)
        memory.state, memory.event = "free", core.set_flag(emptier, filler)

    return {"AllocTensor": alloc, "EnQue": enque, "DeQue": deque, "FreeTensor": free}[op]
