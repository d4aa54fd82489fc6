"""The host functions behind a project: those of its plans, and those that other shapes of their patterns get.

A traced host function holds under the conditions that it noted, such as that a slice is not empty. To find
the rest, each condition is broken in turn by changing a size, and the planner is asked about that shape.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice
from typing import cast

from tiling import ops
from tiling.core import limits
from tiling.core.errors import TilingError
from tiling.core.shapes import Shape, TensorSpec, shape_of
from tiling.graph.graph import ordered
from tiling.kernel.expr import Expr
from tiling.ops.compiled import Function
from tiling.ops.operator import Tensors
from tiling.ops.traced import CORES, CUBE_CORES, UB_BYTES, Candidate, Host
from tiling.plans import AnySize, Plan, Settings

MOST_TRACES = 12  # for one plan
MOST_QUESTIONS = 100  # to the planner, for one plan
MOST_TESTS = 400_000  # of a condition or a size, for one trace
MOST_REPAIRS = 32  # sizes that follow a changed one, so that equal sizes stay equal
_USUAL_SIZES = (2, 3, 4, 5, 8, 33, 64, 2**10, 2**13 + 1, 2**16, 2**20, 2**24, 2**33)

Place = tuple[int, int]  # an input and one of its axes


def parts(values: Sequence[object]) -> list[Expr]:
    """Every part of these expressions, each after its operands."""
    roots = [value for value in values if isinstance(value, Expr)]
    return ordered(roots, lambda part: [arg for arg in part.args if isinstance(arg, Expr)])


class Trace:
    """A host function, with inputs that it serves.

    With a `lead`, it serves any rank. It then sees each input as one run, as long as that input's, or as a
    single element.
    """

    def __init__(self, host: Host, inputs: Tensors, lead: int | None = None) -> None:
        self.host, self.inputs, self.lead = host, inputs, lead
        self.required, self.preferred = list(host.sizes.required), list(host.sizes.preferred)
        self.places: dict[Expr, Place] = {
            size: (index, axis)
            for index, dims in enumerate(host.sizes.inputs)
            for axis, size in enumerate(dims)
            if isinstance(size, Expr)
        }

    def chosen(self, plan: Plan) -> Candidate:
        """The candidate that stands for a plan's kernel."""
        alike = [each for each in self.host.candidates if each.variant.key == plan.tiling_key]
        return next((each for each in alike if each.variant is plan.variant), alike[0])

    def first_broken(self, shapes: Sequence[Shape]) -> tuple[int, tuple[int, ...]] | None:
        """The number of the first condition that fails, and both its sides if it is an equation."""
        return cast("tuple[int, tuple[int, ...]] | None", self._test(shapes))

    @cached_property
    def _test(self) -> Callable[[Sequence[Shape]], object]:
        function = Function("shapes")
        for figure in (CORES, UB_BYTES, CUBE_CORES):
            function.line(f"{function.name(figure)} = {self.host.sizes.value(figure)}")
        for size, (index, axis) in self.places.items():
            function.line(f"{function.name(size)} = shapes[{index}][{axis}]")
        for number, condition in enumerate(self.required + self.preferred):
            sides = function.name(condition.args if condition.op == "==" else ())
            function.line(f"if not {function.name(condition)}: return {number}, {sides}")
        return function.compiled()

    def serves(self, shapes: Sequence[Shape]) -> bool:
        """As the planner would, or where a size is 0 or 1 at least rightly. The ranks are known to agree."""
        sizes = [
            pair
            for both in zip(self.host.sizes.inputs, shapes, strict=True)
            for pair in zip(*both, strict=True)
        ]
        if any(own == 1 != size for own, size in sizes):
            return False
        broken = self.first_broken(shapes)
        return not broken or (
            broken[0] >= len(self.required) and any(own != 1 >= size for own, size in sizes)
        )


def trace_of(plan: Plan) -> Trace:
    settings, inputs, lead = _exact(plan.settings), tuple(plan.inputs), _lead(plan)
    if lead is not None:
        whole = inputs[lead].shape
        runs = tuple(TensorSpec((2,) if each.shape == whole else (), each.dtype) for each in inputs)
        return _trace(_host(settings, runs), runs, lead)
    return Trace(plan.variant.host, inputs)


_trace = lru_cache(maxsize=256)(Trace)


def _exact(settings: Settings) -> Settings:
    """A tuned plan's settings hold the pins that won."""
    return settings._replace(strategy="exact") if settings.strategy == "tuned" else settings


def _lead(plan: Plan) -> int | None:
    """An input of the outputs' shape, if all the others have that too, or are one element."""
    output, shapes = plan.outputs[0], [spec.shape for spec in plan.inputs]
    alike = all(spec.shape == output.shape or spec.elements == 1 < output.elements for spec in plan.inputs)
    alike &= all(spec.shape == output.shape for spec in plan.outputs)
    return (
        shapes.index(output.shape)
        if isinstance(plan.variant, AnySize) and alike and output.shape in shapes
        else None
    )


def _host(settings: Settings, inputs: Tensors) -> Host:
    operator = ops.get(settings.op)
    host: Host = (
        _written(settings, inputs) if operator.write_host else operator.plan(settings, inputs).variant.host
    )
    return host


@lru_cache(maxsize=256)
def _written(settings: Settings, inputs: Tensors) -> Host:
    host, write = Host(settings, inputs), ops.get(settings.op).write_host
    assert write
    write(host)
    return host


def other_traces(plan: Plan, first: Trace) -> list[Trace]:
    """Those that the planner takes for other shapes of the plan's ranks and pattern of ones."""
    if first.lead is not None:
        return []
    found, settings = [first], _exact(plan.settings)

    def unserved() -> Iterator[list[Shape]]:
        for trace in found:
            asked: list[int] = []
            for shapes in _changed(trace):
                broken = trace.first_broken(shapes)
                # Most shapes that break a condition are simply invalid, so each condition gets few tries.
                if broken and asked.count(broken[0]) < 6 and not any(each.serves(shapes) for each in found):
                    asked.append(broken[0])
                    yield shapes

    for shapes in islice(unserved(), MOST_QUESTIONS * 8 // max(len(plan.inputs), 8) + 1):
        with suppress(TilingError):
            inputs = tuple(TensorSpec(shape_of(s), t.dtype) for s, t in zip(shapes, plan.inputs, strict=True))
            host = _host(settings, inputs)
            if all(host is not each.host for each in found):
                found.append(Trace(host, inputs))
        if len(found) == MOST_TRACES:
            break
    return found[1:]


def _changed(trace: Trace) -> Iterator[list[Shape]]:
    """Shapes that differ from the trace's own in one size, and in those that have to follow it."""
    conditions, start = trace.required + trace.preferred, [spec.shape for spec in trace.inputs]
    pairs = [each for each in conditions if each.op == "==" and all(x in trace.places for x in each.args)]
    others = [each for each in conditions if each not in set(pairs)] if len(pairs) < 1000 else []
    involved = parts(others)
    numbers = {x for part in involved for x in part.args if isinstance(x, int) and 1 < x < limits.ELEMENTS}
    numbers |= {size for shape in start for size in shape}
    near = {n * factor + step for n in numbers for factor in (1, 2) for step in (-1, 0, 1, 2)}
    # A size of 0 or 1 comes last, since a trace for larger sizes may serve it too.
    sizes = [*sorted(size for size in near | {*_USUAL_SIZES} if size > 1), 1, 0]

    def changes() -> Iterator[list[Shape] | None]:
        for size in sizes:
            for symbol in (part for part in involved if part in trace.places):
                yield _repaired(trace, start, symbol, size)
        # Two sizes may have been equal by chance.
        for index, axis in (trace.places[symbol] for pair in pairs for symbol in pair.args):
            yield _with(start, (index, axis), max(start[index][axis] + 1, 2))

    return filter(None, islice(changes(), MOST_TESTS // (len(conditions) + len(trace.places) + 1) // 8))


def _with(shapes: Sequence[Shape], place: Place, size: int) -> list[Shape]:
    (index, axis), changed = place, list(shapes)
    changed[index] = (*shapes[index][:axis], size, *shapes[index][axis + 1 :])
    return changed


def _repaired(trace: Trace, start: Sequence[Shape], symbol: Expr, size: int) -> list[Shape] | None:
    """None if equal sizes cannot be kept so; with a 1 among them, that would be another broadcast."""
    shapes, fixed = _with(start, trace.places[symbol], size), {symbol}
    for _ in range(MOST_REPAIRS):
        number, sides = trace.first_broken(shapes) or (0, ())
        if not sides or number >= len(trace.required):
            return shapes
        left, right = trace.required[number].args
        free = [
            (x, value)
            for x, value in ((left, sides[1]), (right, sides[0]))
            if x in trace.places and x not in fixed
        ]
        if not free:
            return None if left in trace.places and right in trace.places else shapes
        shapes = _with(shapes, trace.places[free[0][0]], free[0][1])
        fixed.add(free[0][0])
    return None
