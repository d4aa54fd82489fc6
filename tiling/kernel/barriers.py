"""Adds the barriers and events that the vendor's compiler adds only when its auto-sync is on.

Those are the order of pipe V with itself, and of the scalar unit with every pipe, wherever two accesses to a
buffer include a write. The order among loads, vector instructions and stores is the program's own business.
An event stands directly before the access that needs it, or before the loop if only its first pass does.
"""

from dataclasses import replace

from tiling.kernel import hardware, rules
from tiling.kernel import program as ir

Event = tuple[ir.Pipe, ir.Pipe]  # the pipe that sets it, and the one that waits
# A buffer's name, and who has it: the name of a tensor, or QUEUED or FREE.
Place = tuple[str, str]
Access = tuple[Place, bool]  # True for a write
# For each event, the accesses of its first pipe that its second pipe does not know to have finished.
Pending = set[tuple[Event, Place, bool]]

QUEUED, FREE = "<queued>", "<free>"
_BARRIER: Event = ("V", "V")
_WAITERS: dict[ir.Pipe, tuple[ir.Pipe, ...]] = {
    "MTE2": ("S",),
    "V": ("S", "V"),
    "MTE3": ("S",),
    "S": ("MTE2", "V", "MTE3"),
}


def with_barriers(program: ir.Program, arch: int) -> ir.Program:
    """SyncAll waits for every pipe, so each phase starts with nothing pending."""
    placer = _Placer(arch)
    return replace(program, phases=tuple(placer.block(phase, set()) for phase in program.phases))


def _place(local: ir.Local) -> Place:
    return local.buffer.name, "" if local.buffer.position == "VECCALC" else local.name


def _accesses(statement: ir.Statement) -> tuple[ir.Pipe, list[Access]]:
    pipe: ir.Pipe = "S"
    refs: list[tuple[ir.Ref, bool]] = []
    match statement:
        case ir.Call():
            pipe, refs = "V", [(ref, not i) for i, ref in enumerate(rules.tensors_of(statement))]
        case ir.Copy():
            pipe, refs = "MTE2" if statement.loads else "MTE3", [(statement.ub, statement.loads)]
        case ir.GetValue(_, src):
            refs = [(src, False)]
        case ir.SetValue(dst, _):
            refs = [(dst, True)]
    return pipe, [(_place(rules.local_of(ref)), writes) for ref, writes in refs]


class _Placer:
    def __init__(self, arch: int) -> None:
        events = [(setter, waiter) for setter, waiters in _WAITERS.items() for waiter in waiters]
        # Arch 3510 orders its vector instructions in hardware.
        self.events = [event for event in events if event != _BARRIER or arch != 3510]
        self.has_flags = arch not in hardware.NO_FLAG_PAIRS
        self.loops: dict[int, ir.For] = {}  # by the id of the loop as it was written

    def block(self, block: ir.Block, pending: Pending) -> ir.Block:
        """The block with its events. `pending` is brought up to its end."""
        placed: list[ir.Statement] = []
        for statement in block:
            if isinstance(statement, ir.Stage):
                placed.append(replace(statement, body=self.block(statement.body, pending)))
            elif isinstance(statement, ir.If):
                other = set(pending)
                then, otherwise = self.block(statement.then, pending), self.block(statement.otherwise, other)
                placed.append(replace(statement, then=then, otherwise=otherwise))
                pending |= other
            else:
                step = self.loop(statement) if isinstance(statement, ir.For) else statement
                missing: set[Event] = set()
                self.follow((step,), set(pending), missing)
                for event in self.events:
                    if event in missing and any(each[0] == event for each in pending):
                        placed.append(ir.Sync(*event))
                        self.wait(event, pending)
                placed.append(step)
                self.follow((step,), pending, set())
        return tuple(placed)

    def loop(self, loop: ir.For) -> ir.For:
        """With the events that its passes need among themselves, whatever comes before it."""
        if id(loop) not in self.loops:
            carried: Pending = set()
            while True:
                pending = set(carried)
                body = self.block(loop.body, pending)
                if loop.independent or pending <= carried:
                    break
                carried |= pending
            self.loops[id(loop)] = replace(loop, body=body)
        return self.loops[id(loop)]

    def wait(self, event: Event, pending: Pending) -> None:
        """The scalar unit issues every instruction, so when it waits for a pipe, all later ones do."""
        setter, waiter = event
        if setter != waiter and not self.has_flags:  # it is printed as a barrier of all pipes
            pending.clear()
        pending -= {each for each in pending if each[0][0] == setter and waiter in ("S", each[0][1])}

    def follow(self, block: ir.Block, pending: Pending, missing: set[Event]) -> None:
        """Brings `pending` to the end of the block as it stands, and notes each event that it lacks."""
        for statement in block:
            match statement:
                case ir.Stage(_, body):
                    self.follow(body, pending, missing)
                case ir.If(_, then, otherwise):
                    other = set(pending)
                    self.follow(then, pending, missing)
                    self.follow(otherwise, other, missing)
                    pending |= other
                case ir.For(_, _, body, independent):
                    grows = True
                    while grows:
                        self.follow(body, after := set(pending), missing)
                        grows = not (independent or after <= pending)
                        pending |= after
                case ir.Sync(setter, waiter):
                    self.wait((setter, waiter), pending)
                case ir.QueueOp():
                    _hand_over(statement, pending)
                case _:
                    self.access(*_accesses(statement), pending, missing)

    def access(self, pipe: ir.Pipe, accesses: list[Access], pending: Pending, missing: set[Event]) -> None:
        for event in (event for event in self.events if event[1] == pipe):
            for place, writes in accesses:
                if (event, place, True) in pending or (writes and (event, place, False) in pending):
                    missing.add(event)
        pending.update((event, *access) for event in self.events if event[0] == pipe for access in accesses)


def _hand_over(step: ir.QueueOp, pending: Pending) -> None:
    """The accesses go with their buffer. Between two turns, a queue's own events order pipe V with itself."""
    queue, name = _place(step.local)
    giver, taker = {
        "AllocTensor": (FREE, name),
        "EnQue": (name, QUEUED),
        "DeQue": (QUEUED, name),
        "FreeTensor": (name, FREE),
    }[step.op]
    moved = {each for each in pending if each[1] == (queue, giver)}
    if giver != FREE:  # other buffers of the queue may still be free
        pending -= moved
    pending |= {
        (event, (queue, taker), writes) for event, _, writes in moved if (taker, event) != (FREE, _BARRIER)
    }
