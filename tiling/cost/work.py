"""Counts what a kernel does, by running its scalar code at a few iterations of each loop on a few cores.

The counts are exact for a flat split, and samples otherwise. The cost of counting does not grow with the
tensors. A scalar that the kernel reads from its data is taken to be 0.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import lru_cache

from tiling.kernel import expr, repeats
from tiling.kernel import program as ir
from tiling.kernel.evaluation import compiled, compiled_tuple
from tiling.kernel.expr import CORE, CORES
from tiling.kernel.instructions import INSTRUCTIONS, REPEAT_BYTES
from tiling.kernel.sampling import Sampler, Walk, samples
from tiling.ops.flat import FlatVariant
from tiling.plans import Plan, Variant

SAMPLES = 4  # from the inside of a long loop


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
class _Core(Walk):
    work: Work = field(default_factory=Work)
    loading: bool = False


Step = Callable[[_Core], None]


def tally(plan: Plan) -> Tally:
    phases = _compiled(plan.variant)
    counted: Tally = [[] for _ in phases]
    for index, cores in _cores(plan):
        scope = {"tiling": plan.values, CORE.args[0]: index, CORES.args[0]: plan.block_dim}
        core = _Core(scope, index * SAMPLES)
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
            yield from ((first + i, weight) for i, weight in samples(count, SAMPLES, 0))


@lru_cache(maxsize=256)
def _compiled(variant: Variant) -> list[list[Step]]:
    # In a flat split, all iterations but the last are alike.
    sampler = Sampler(_straight, 1 if isinstance(variant, FlatVariant) else SAMPLES)
    return [sampler.steps(phase) for phase in variant.program.phases]


def _awaits_loads(statement: ir.Statement) -> bool:
    if isinstance(statement, ir.QueueOp):
        return statement.op == "DeQue" and statement.local.buffer.position != "VECOUT"
    return isinstance(statement, ir.Sync) and statement.setter == "MTE2" != statement.waiter


def _straight(statements: Sequence[ir.Statement]) -> list[Step]:
    """Calls of the same length and rate are counted together, once what they read is in scope."""
    steps: list[Step] = []
    calls: Counter[tuple[expr.Scalar, int]] = Counter()
    for statement in (*statements, None):
        if statement is None or isinstance(statement, ir.GetValue):
            steps += [_calls(count, rate, times) for (count, rate), times in calls.items()]
            calls.clear()
        if isinstance(statement, ir.Call):
            calls[_pace(statement)] += 1
        elif isinstance(statement, ir.Copy):
            steps.append(_copy(statement))
        elif isinstance(statement, ir.GetValue | ir.SetValue):
            steps.append(_scalar_access(statement))
        elif statement and _awaits_loads(statement):
            steps.append(_wait)
    return steps


def _scalar_access(statement: ir.GetValue | ir.SetValue) -> Step:
    def run(core: _Core) -> None:
        core.work.scalar_accesses += core.weight
        if isinstance(statement, ir.GetValue):
            core.scope[statement.name] = 0

    return run


def _wait(core: _Core) -> None:
    if core.loading:
        core.work.waits += core.weight
        core.loading = False


def _copy(copy: ir.Copy) -> Step:
    extent_of = compiled_tuple((copy.count, copy.rows, copy.gm_gap))
    itemsize, loads = copy.src.dtype.itemsize, copy.loads

    def run(core: _Core) -> None:
        work, weight, (count, rows, gap) = core.work, core.weight, extent_of(core.scope)
        bursts, size = rows if rows > 1 and gap else 1, rows * count * itemsize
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
    count_of = compiled(count)

    def run(core: _Core) -> None:
        core.work.vector_instructions += core.weight * times
        core.work.vector_cycles += core.weight * times * -(-count_of(core.scope) // rate)

    return run
