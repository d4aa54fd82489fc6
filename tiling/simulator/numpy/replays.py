"""Records what a stretch of vector calls does, and replays that when it comes again with the same values.

Such a stretch is the compute step of a tile. A kernel runs it for hundreds of tiles that are alike, and all
its scalar code and checks would give the same each time.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from tiling.kernel import program as ir
from tiling.kernel import rules
from tiling.kernel.expr import Scalar, walk
from tiling.kernel.sampling import unstaged
from tiling.simulator.numpy.machine import Action, Core, Recording, V

REMEMBERED = 32  # recordings of one stretch
FEWEST_CALLS = 4  # that are worth replaying, outside a loop
Step = Callable[[Core], None]


class Replay(NamedTuple):
    calls: int
    actions: list[Action]
    hulls: list[tuple[ir.Local, bool, int, int]]  # of a tensor's writes, or of its reads
    variables: dict[str, Any]  # as the stretch leaves them


def stretches(block: ir.Block) -> Iterator[tuple[ir.Block, bool]]:
    """The block in parts, and for each whether to replay it."""
    for replayable, group in groupby(unstaged(block), _is_replayable):
        statements = tuple(group)
        calling = [i for i, each in enumerate(statements) if not isinstance(each, ir.Let)]
        inside = Counter(map(type, ir.walk(statements)))
        if replayable and inside[ir.Call] >= (1 if inside[ir.For] else FEWEST_CALLS):
            # The variables at either end tend to be addresses in GM, which never come again.
            first, end = calling[0], calling[-1] + 1
            yield from ((statements[:first], False), (statements[first:end], True), (statements[end:], False))
        else:
            yield statements, False


def _is_replayable(statement: ir.Statement) -> bool:
    """Gather is left out, since it looks for faults in its data."""
    return all(
        each.name != "Gather"
        if isinstance(each, ir.Call)
        else isinstance(each, ir.Let | ir.For | ir.If | ir.Stage)
        for each in ir.walk([statement])
    )


def replaying(stretch: ir.Block, run: Step) -> Step:
    inside = list(ir.walk(stretch))
    reads = sorted(_read_from_outside(stretch, set()))
    own = {each.name for each in inside if isinstance(each, ir.Let | ir.For)}
    tensors = {
        rules.local_of(ref) for each in inside if isinstance(each, ir.Call) for ref in rules.tensors_of(each)
    }
    queued = [local.name for local in tensors if local.buffer.position != "VECCALC"]
    known: dict[tuple[Any, ...], Replay] = {}

    def record(core: Core, key: tuple[Any, ...]) -> None:
        # Without their old values, it shows which variables this run sets.
        before = {name: core.scope.pop(name) for name in own if name in core.scope and name not in reads}
        core.recording = recording = Recording()
        calls = core.counts.vector_instructions
        run(core)
        variables = {name: core.scope[name] for name in own if name in core.scope}
        core.scope.update(before | variables)
        if core.recording is recording:
            if len(known) >= REMEMBERED:
                known.clear()
            hulls = [
                (local, writes, low, high) for (_, writes), (local, low, high) in recording.hulls.items()
            ]
            known[key] = Replay(core.counts.vector_instructions - calls, recording.actions, hulls, variables)
        core.recording = None

    def step(core: Core) -> None:
        held = map(core.locals.get, queued)
        # By its text, since 0.0 and -0.0 are equal.
        key = (
            repr([core.scope.get(name) for name in reads]),
            *[each and (each.key, each.state) for each in held],
        )
        if (replay := known.get(key)) is None:
            return record(core, key)
        uses = [(core.memory_of(hull[0], ""), *hull[1:]) for hull in replay.hulls]
        if any(core.rivals(memory, V, writes, low, high) for memory, writes, low, high in uses):
            return run(core)  # which names the call that races, if one does
        core.counts.vector_instructions += replay.calls
        core.time[V] += replay.calls
        for memory, writes, low, high in uses:
            core.touch(memory, V, writes, low, high, "")
        for action in replay.actions:
            action()
        core.scope.update(replay.variables)
        return None

    return step


def _read_from_outside(block: ir.Block, declared: set[str]) -> set[str]:
    """The variables that a block may read before it sets them. `declared` gains those that it surely sets."""
    found: set[str] = set()

    def read(values: Iterable[Scalar]) -> None:
        found.update(
            {each.args[0] for value in values for each in walk(value) if each.op == "var"} - declared
        )

    for statement in unstaged(block):
        match statement:
            case ir.Let(name, value):
                read([value])
                declared.add(name)
            case ir.For(name, count, body):
                read([count])
                found |= _read_from_outside(body, declared | {name})
            case ir.If(condition, then, otherwise):
                read([condition])
                found |= _read_from_outside(then, set(declared)) | _read_from_outside(
                    otherwise, set(declared)
                )
            case ir.Call(_, _, args):
                read(
                    [*rules.call_parameters(statement), *(arg for arg in args if not isinstance(arg, ir.Ref))]
                )
    return found
