"""Counts what a kernel does, by running its scalar code at a few iterations of each loop on a few cores.

The counts are exact for a flat split, and samples otherwise. The cost of counting does not grow with the
tensors. A scalar that the kernel reads from its data is taken to be 0.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import lru_cache
from itertools import groupby
from typing import Any

from tiling.kernel import expr, repeats
from tiling.kernel import program as ir
from tiling.kernel.expr import CORE, CORES, evaluator
from tiling.kernel.instructions import INSTRUCTIONS, REPEAT_BYTES
from tiling.ops.flat import FlatVariant
from tiling.plans import Plan, Variant

WHOLE = 8  # a loop up to this long is run whole
SAMPLES = 4  # from the inside of a longer one
RECURRENCE = 64  # the longest halving or doubling of a 64-bit number
GOLDEN = 0.6180339887498949  # its multiples fall in step with no period of the boxes


@dataclass(slots=True)
class Work:
    """The counts of one core in one phase, or a sum of those."""

    loads: float = 0
    stores: float = 0
    bursts_in: float = 0
    bursts_out: float = 0
    bytes_in: float = 0
    bytes_out: float = 0
    waits: float = 0  # for loads to arrive; those issued together are waited for once
    vector_instructions: float = 0
    vector_cycles: float = 0
    scalar_accesses: float = 0


# For each phase, some cores' work, each with the number of cores that it stands for.
Tally = list[list[tuple[float, Work]]]


@dataclass(slots=True)
class _Core:
    scope: dict[str, Any]
    work: Work
    draws: int
    weight: float = 1  # how many executions the current one stands for
    loading: bool = False


Step = Callable[[_Core], None]


def tally(plan: Plan) -> Tally:
    phases = _compiled(plan.variant)
    counted: Tally = [[] for _ in phases]
    for index, cores in _cores(plan):
        scope = {"tiling": plan.values, CORE.args[0]: index, CORES.args[0]: plan.block_dim}
        core = _Core(scope, Work(), index * SAMPLES)
        for steps, found in zip(phases, counted, strict=True):
            for step in steps:
                step(core)
            found.append((cores, core.work))
            core.work = Work()
    return counted


def total(counted: Tally) -> dict[str, int]:
    """Over all cores and phases."""
    shares = [share for phase in counted for share in phase]
    return {f.name: round(sum(n * getattr(work, f.name) for n, work in shares)) for f in fields(Work)}


def _cores(plan: Plan) -> Iterator[tuple[int, float]]:
    big, cores = min(int(plan.split.big_cores), plan.block_dim), plan.block_dim
    for first, count in ((0, big), (big, cores - big)):
        if count and isinstance(plan.variant, FlatVariant):
            yield first, count
        else:
            yield from ((first + i, weight) for i, weight in _samples(count, SAMPLES, 0))


def _samples(count: int, inner: int, draws: int) -> list[tuple[int, float]]:
    """Iterations and their weights: the first, the last, and one from each of `inner` stretches between."""
    if count <= (WHOLE if inner > 1 else 2):
        return [(i, 1) for i in range(count)]
    weight = (count - 2) / inner
    places = (1 + int((i + (draws + i) * GOLDEN % 1) * weight) for i in range(inner))
    return [(0, 1), *((min(place, count - 2), weight) for place in places), (count - 1, 1)]


@lru_cache(maxsize=256)
def _compiled(variant: Variant) -> list[list[Step]]:
    return [_block(phase, isinstance(variant, FlatVariant)) for phase in variant.program.phases]


def _flattened(block: ir.Block) -> Iterator[ir.Statement]:
    for statement in block:
        if isinstance(statement, ir.Stage):
            yield from _flattened(statement.body)
        elif not isinstance(statement, ir.Require | ir.Sync | ir.QueueOp) or _awaits_loads(statement):
            yield statement


def _awaits_loads(statement: ir.Statement) -> bool:
    if isinstance(statement, ir.QueueOp):
        return statement.op == "DeQue" and statement.local.buffer.position != "VECOUT"
    return isinstance(statement, ir.Sync) and statement.setter == "MTE2" != statement.waiter


def _block(block: ir.Block, flat: bool) -> list[Step]:
    steps = []
    for are_calls, run in groupby(_flattened(block), lambda statement: isinstance(statement, ir.Call)):
        if are_calls:
            calls = Counter(_pace(call) for call in run if isinstance(call, ir.Call))
            steps += [_calls(count, rate, times) for (count, rate), times in calls.items()]
        else:
            steps += [_statement(statement, flat) for statement in run]
    return steps


def _statement(statement: ir.Statement, flat: bool) -> Step:
    match statement:
        case ir.For():
            return _loop(statement, flat)
        case ir.Copy():
            return _copy(statement)
        case ir.Let(name, value):
            value_of = evaluator(value)

            def run(core: _Core) -> None:
                core.scope[name] = value_of(core.scope)

        case ir.If(condition, then, otherwise):
            test, yes, no = evaluator(condition), _block(then, flat), _block(otherwise, flat)

            def run(core: _Core) -> None:
                for step in yes if test(core.scope) else no:
                    step(core)

        case ir.GetValue() | ir.SetValue():

            def run(core: _Core) -> None:
                core.work.scalar_accesses += core.weight
                if isinstance(statement, ir.GetValue):
                    core.scope[statement.name] = 0

        case _:
            return _wait
    return run


def _wait(core: _Core) -> None:
    if core.loading:
        core.work.waits += core.weight
        core.loading = False


def _loop(loop: ir.For, flat: bool) -> Step:
    count_of, body, inside = evaluator(loop.count), _block(loop.body, flat), list(ir.walk(loop.body))
    lets = [statement for statement in inside if isinstance(statement, ir.Let)]
    carries = bool({let.name for let in lets} - {let.name for let in lets if let.declares})
    recurs = carries and not any(isinstance(statement, ir.Copy) for statement in inside)
    # With no scalar code to tell them apart, or in a flat split, all iterations but the last are alike.
    branches = any(isinstance(statement, ir.If | ir.For) for statement in inside)
    varies = branches or any(e.op in ("/", "%") for let in lets for e in expr.walk(let.value))
    inner = SAMPLES if varies and not flat else 1

    def run(core: _Core) -> None:
        count, outer, previous = count_of(core.scope), core.weight, -1
        whole = recurs and count <= RECURRENCE
        core.draws += inner
        for index, weight in (
            [(i, 1.0) for i in range(count)] if whole else _samples(count, inner, core.draws)
        ):
            # What an iteration keeps from the one before, such as a table in UB, must be in place.
            skipped = carries and index > previous + 1
            for core.scope[loop.name], core.weight in [(index - 1, 0.0)] * skipped + [
                (index, outer * weight)
            ]:
                for step in body:
                    step(core)
            previous = index
        core.weight = outer

    return run


def _copy(copy: ir.Copy) -> Step:
    count_of, rows_of, gap_of = map(evaluator, (copy.count, copy.rows, copy.gm_gap))
    itemsize, loads = copy.src.dtype.itemsize, copy.loads

    def run(core: _Core) -> None:
        scope, work, weight = core.scope, core.work, core.weight
        rows = rows_of(scope)
        bursts, size = rows if rows > 1 and gap_of(scope) else 1, rows * count_of(scope) * itemsize
        if loads:
            work.loads += weight
            work.bursts_in += weight * bursts
            work.bytes_in += weight * size
            core.loading = True
        else:
            work.stores += weight
            work.bursts_out += weight * bursts
            work.bytes_out += weight * size

    return run


def _pace(call: ir.Call) -> tuple[expr.Scalar, int]:
    """An amount of work, and how much of it is done in a cycle."""
    if call.repeat:
        return call.repeat.times * repeats.cycles(call), 1
    instruction = INSTRUCTIONS[call.name]
    widest = max(ref.dtype.itemsize for ref in (call.dst, *call.args) if isinstance(ref, ir.Ref))
    usual = REPEAT_BYTES // widest // (1 + ("pairs" in instruction.operands))
    return call.count, instruction.per_cycle or usual


def _calls(count: expr.Scalar, rate: int, times: int) -> Step:
    count_of = evaluator(count)

    def run(core: _Core) -> None:
        core.work.vector_instructions += core.weight * times
        core.work.vector_cycles += core.weight * times * -(-count_of(core.scope) // rate)

    return run
