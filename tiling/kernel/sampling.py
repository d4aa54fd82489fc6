"""Runs a program's scalar code at a few iterations of each loop, in time that does not grow with the tensors.

The caller says what happens at the other statements.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Generic, TypeVar

from tiling.kernel import expr
from tiling.kernel import program as ir
from tiling.kernel.evaluation import compiled

WHOLE = 8  # a loop up to this long is run whole, if it is sampled closely
RECURRENCE = 64  # the longest halving or doubling of a 64-bit number
GOLDEN = 0.6180339887498949  # its multiples fall in step with no period of the boxes


@dataclass(slots=True)
class Walk:
    """One core on its way through the program."""

    scope: dict[str, Any]
    draws: int = 0
    weight: float = 1  # how many executions the current one stands for


W = TypeVar("W", bound=Walk)


def samples(count: int, inner: int, draws: int) -> list[tuple[int, float]]:
    """Iterations and their weights: the first, the last, and one from each of `inner` stretches between."""
    if count <= (WHOLE if inner > 1 else 2):
        return [(i, 1) for i in range(count)]
    weight = (count - 2) / max(inner, 1)
    places = (1 + int((i + (draws + i) * GOLDEN % 1) * weight) for i in range(inner))
    return [(0, 1), *((min(place, count - 2), weight) for place in places), (count - 1, 1)]


def unstaged(block: ir.Block) -> Iterator[ir.Statement]:
    for statement in block:
        yield from unstaged(statement.body) if isinstance(statement, ir.Stage) else (statement,)


@dataclass(frozen=True)
class Sampler(Generic[W]):
    """`straight` gives the steps of a run of statements that has no loop, no branch and no `Let`.

    Between its ends, a loop is sampled at `inner` places if its iterations can differ, else at one at most.
    """

    straight: Callable[[Sequence[ir.Statement]], list[Callable[[W], None]]]
    inner: int

    def steps(self, block: ir.Block) -> list[Callable[[W], None]]:
        steps: list[Callable[[W], None]] = []
        for is_scalar, run in groupby(
            unstaged(block), lambda each: isinstance(each, ir.For | ir.If | ir.Let)
        ):
            statements = list(run)
            steps += map(self._scalar, statements) if is_scalar else self.straight(statements)
        return steps

    def _scalar(self, statement: ir.Statement) -> Callable[[W], None]:
        if isinstance(statement, ir.For):
            return self._loop(statement)
        if isinstance(statement, ir.If):
            test, yes, no = (
                compiled(statement.condition),
                *map(self.steps, (statement.then, statement.otherwise)),
            )

            def branch(walk: W) -> None:
                for step in yes if test(walk.scope) else no:
                    step(walk)

            return branch
        assert isinstance(statement, ir.Let)
        name, value_of = statement.name, compiled(statement.value)

        def let(walk: W) -> None:
            walk.scope[name] = value_of(walk.scope)

        return let

    def _loop(self, loop: ir.For) -> Callable[[W], None]:
        count_of, body, inside = compiled(loop.count), self.steps(loop.body), list(ir.walk(loop.body))
        lets = [statement for statement in inside if isinstance(statement, ir.Let)]
        carries = bool({let.name for let in lets} - {let.name for let in lets if let.declares})
        recurs = carries and not any(isinstance(statement, ir.Copy) for statement in inside)
        # With no scalar code to tell them apart, all iterations but the last are alike.
        branches = any(isinstance(statement, ir.If | ir.For) for statement in inside)
        varies = branches or any(e.op in ("/", "%") for let in lets for e in expr.walk(let.value))
        inner = self.inner if varies else min(self.inner, 1)

        def run(walk: W) -> None:
            count, outer, previous = count_of(walk.scope), walk.weight, -1
            whole = recurs and count <= RECURRENCE
            walk.draws += inner
            for index, weight in (
                [(i, 1.0) for i in range(count)] if whole else samples(count, inner, walk.draws)
            ):
                # What an iteration keeps from the one before, such as a table in UB, must be in place.
                skipped = [(index - 1, 0.0)] if carries and index > previous + 1 else []
                for walk.scope[loop.name], walk.weight in (*skipped, (index, outer * weight)):
                    for step in body:
                        step(walk)
                previous = index
            walk.weight = outer

        return run
