"""Straight-line vector code over values that have no address yet.

Equal steps are made once. Emitting drops those that the results do not need, orders the rest so that few
values are alive at a time, and lends each a temporary until its last use.
"""

from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from tiling.core.dtypes import UINT8, UINT16, DType
from tiling.core.integers import ceil_div, round_up
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Scalar
from tiling.kernel.instructions import INSTRUCTIONS, REPEAT_BYTES, has
from tiling.kernel.program import Ref


class Layout(NamedTuple):
    """How a value of a tile lies in UB. Code over one run of lanes needs only the default.

    `axes` are the tile's axes along which the value varies. In the form "blocks" each element has a block
    to itself, in "repeats" each row has one repeat, and in "transposed" the rows are the inner axis.
    With `step`, the lanes are that many elements apart.
    """

    axes: frozenset[str] = frozenset()
    form: Literal["plain", "blocks", "repeats", "transposed"] = "plain"
    step: int = 1


@dataclass(frozen=True)
class Value:
    """The result of a step, seen as `dtype`. `width` is its bits for each element: 1 for a compare mask."""

    step: int
    dtype: DType
    width: int
    layout: Layout

    @property
    def is_mask(self) -> bool:
        return self.width == 1

    def view(self, dtype: DType) -> "Value":
        return replace(self, dtype=dtype)


Operand = Value | Scalar
# Where a value from outside is found: at an address, or in a queue's buffer for as long as a context lasts.
Source = Ref | Callable[[], AbstractContextManager[Ref]]


class Step(NamedTuple):
    name: str  # an instruction, the name of an action, or "" for a value that comes from outside
    result: Value
    args: tuple[Operand, ...]
    mode: str | None
    need: int  # about how many temporaries it takes to get here
    action: Callable[..., None] | None = None  # (dst, *args) writes a step that is more than one call


class Temporaries:
    """The TBufs of one kernel. One that is given back serves the next value of its size.

    `lanes` is the most that a value has, in code over one run of lanes.
    """

    def __init__(self, k: Builder, lanes: Scalar = 0) -> None:
        self._k, self.lanes = k, lanes
        self._free: dict[Scalar, list[Ref]] = {}
        self._made: Counter[str] = Counter()

    def new(self, name: str, size: Scalar, dtype: DType) -> Ref:
        self._made[name] += 1
        return self._k.buffer(f"{name}{self._made[name] - 1}", size, dtype)

    def take(self, name: str, size: Scalar, dtype: DType) -> Ref:
        return self._free[size].pop().view(dtype) if self._free.get(size) else self.new(name, size, dtype)

    def give_back(self, size: Scalar, ref: Ref) -> None:
        self._free.setdefault(size, []).append(ref)


class Code:
    def __init__(self, k: Builder) -> None:
        self.k = k
        self._capacity: Scalar = 0
        self._count: Scalar = 0
        self.steps: list[Step] = []
        self._known: dict[object, Value] = {}

    def has(self, name: str, dtype: DType, mode: str | None = None, result: DType | None = None) -> bool:
        return has(self.k.platform.arch, name, dtype, mode, result)

    # Building

    def given(self, dtype: DType, layout: Layout | None = None) -> Value:
        """A value that `emit` will be told where to find."""
        self.steps.append(
            Step("", Value(len(self.steps), dtype, 8 * dtype.itemsize, layout or Layout()), (), None, 1)
        )
        return self.steps[-1].result

    def step(self, name: str, dtype: DType, *args: Operand, mode: str | None = None, width: int = 0) -> Value:
        return self.record(name, dtype, args, Layout(), mode, width)

    def record(
        self,
        name: str,
        dtype: DType,
        args: Sequence[Operand],
        layout: Layout,
        mode: str | None = None,
        width: int = 0,
        action: Callable[..., None] | None = None,
    ) -> Value:
        # Numbers by repr, since 0.0 and -0.0 are equal.
        key = name, dtype, mode, width, layout, *(repr(x) if isinstance(x, int | float) else x for x in args)
        if key not in self._known:
            needs = sorted(
                (self.steps[arg.step].need for arg in args if isinstance(arg, Value)), reverse=True
            )
            need = max((need + place for place, need in enumerate(needs)), default=1)
            self._known[key] = result = Value(len(self.steps), dtype, width or 8 * dtype.itemsize, layout)
            self.steps.append(Step(name, result, tuple(args), mode, need, action))
        return self._known[key]

    def compare(self, mode: str, a: Value, b: Operand) -> Value:
        if not isinstance(b, Value) and not self.has("Compares", a.dtype, mode):
            b = self.step("Duplicate", a.dtype, b)
        return self.step("Compare" if isinstance(b, Value) else "Compares", UINT8, a, b, mode=mode, width=1)

    def bitwise(self, name: str, *args: Value) -> Value:
        """Not, And or Or of values of any one width, as 16-bit words."""
        words = (arg.view(UINT16) for arg in args)
        return self.step(name, UINT16, *words, width=args[0].width).view(args[0].dtype)

    def copy(self, x: Value) -> Value:
        """A new value, even if there is a copy already."""
        words = x.view(UINT16)
        result = replace(words, step=len(self.steps))
        self.steps.append(Step("Or", result, (words, words), None, self.steps[x.step].need))
        return result.view(x.dtype)

    # What a subclass with other layouts replaces

    def sources(self, step: Step) -> list[int]:
        """The steps whose results this one reads."""
        return [arg.step for arg in step.args if isinstance(arg, Value)]

    def size(self, value: Value) -> Scalar:
        """The bytes of a buffer for the value."""
        return self._capacity // 8 if value.is_mask else self._capacity * (value.width // 8)

    def name(self, value: Value) -> str:
        """For a new buffer that first holds the value."""
        return "mask" if value.is_mask else "tmp"

    def write(self, step: Step, dst: Ref, args: Sequence[Ref | Scalar]) -> None:
        self.k.call(step.name, dst, *args, count=count_of(step, self._count), mode=step.mode)

    def in_place(self, step: Step) -> bool:
        return INSTRUCTIONS[step.name].in_place

    # Emitting

    def schedule(self, results: Sequence[Value], known: Container[int] = ()) -> list[Step]:
        """The steps from the known ones to the results, the most demanding operand of each first."""
        order, seen, stack = [], set(), [(result.step, False) for result in reversed(results)]
        while stack:
            index, ready = stack.pop()
            if ready:
                order.append(self.steps[index])
            elif index not in seen:
                seen.add(index)
                sources = [] if index in known else self.sources(self.steps[index])[::-1]
                sources.sort(key=lambda source: self.steps[source].need)
                stack += [(index, True), *((source, False) for source in sources)]
        return order

    def emit(
        self, temporaries: Temporaries, result: Value, dst: Ref, count: Scalar, given: Mapping[Value, Ref]
    ) -> None:
        """Computes `count` elements of one result."""
        self._capacity, self._count = temporaries.lanes, count
        self.emit_all(temporaries, [(result, dst)], given)

    def emit_all(
        self,
        temporaries: Temporaries,
        results: Sequence[tuple[Value, Source | None]],
        given: Mapping[Value, Source | None],
    ) -> None:
        """Computes each result into its place. None is the place of a value that is a scalar variable."""
        sources = {value.step: source for value, source in given.items()}
        places: dict[int, Source | None] = {}
        roots = []
        for value, place in results:
            if place and (callable(place) or value.step in sources or value.step in places):
                value = self.copy(value)
            places[value.step] = place
            roots.append(value)
        _Emitter(self, temporaries, sources, places).run(self.schedule(roots, sources))


class _Emitter:
    def __init__(
        self,
        code: Code,
        temporaries: Temporaries,
        sources: Mapping[int, Source | None],
        places: Mapping[int, Source | None],
    ) -> None:
        self.code, self.temporaries, self.sources, self.places = code, temporaries, sources, places
        self.homes: dict[int, Ref] = {}
        self.lent: set[int] = set()
        # The queue that sources share lends one buffer at a time, to this value.
        self.holder: Value | None = None
        self.held = ExitStack()

    def run(self, steps: Sequence[Step]) -> None:
        computed = [step for step in steps if step.result.step not in self.sources]
        last_use = {source: step for step in computed for source in self.code.sources(step)}
        for step in steps:
            value = step.result
            if value.step in self.sources:
                self._find(value, self.sources[value.step])
                continue
            args = [self.homes[x.step].view(x.dtype) if isinstance(x, Value) else x for x in step.args]
            ending = [x for x in step.args if isinstance(x, Value) and last_use[x.step] is step]
            if self.code.in_place(step):
                self._give_back([x for x in ending if (x.layout, x.width) == (value.layout, value.width)])
            with ExitStack() as stack:
                self.code.write(step, self._place(value, stack), args)
            self._give_back(ending)
            if self.holder and any(x.step == self.holder.step for x in ending):
                self.holder = None
                self.held.close()

    def _take(self, value: Value) -> Ref:
        self.lent.add(value.step)
        return self.temporaries.take(self.code.name(value), self.code.size(value), value.dtype)

    def _give_back(self, values: Sequence[Value]) -> None:
        for value in values:
            if value.step in self.lent:
                self.lent.remove(value.step)
                self.temporaries.give_back(self.code.size(value), self.homes[value.step])

    def _find(self, value: Value, source: Source | None) -> None:
        if callable(source):
            if holder := self.holder:
                old, self.homes[holder.step] = self.homes[holder.step].view(UINT16), self._take(holder)
                copy = self.code.steps[self.code.copy(holder).step]
                self.code.write(copy, self.homes[holder.step].view(UINT16), [old, old])
                self.held.close()
            self.holder, source = value, self.held.enter_context(source())
        if source:
            self.homes[value.step] = source

    def _place(self, value: Value, stack: ExitStack) -> Any:
        """A scalar variable has no address."""
        if self.code.size(value) == 0:
            return None
        place = self.places.get(value.step) or self._take(value)
        self.homes[value.step] = (stack.enter_context(place()) if callable(place) else place).view(
            value.dtype
        )
        return self.homes[value.step]


def count_of(step: Step, elements: Scalar) -> Any:
    """The count of a call that covers this many elements of the step's value."""
    source = step.args[0]
    if INSTRUCTIONS[step.name].result == "bits" and isinstance(source, Value):
        return round_up(elements, REPEAT_BYTES // source.dtype.itemsize)
    width, word = step.result.width, 8 * step.result.dtype.itemsize
    return elements * (width // word) if width >= word else ceil_div(elements, word // width)
