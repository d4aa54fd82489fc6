"""Straight-line vector code over values that have no address yet.

Equal steps are made once. `Code.emit` drops those that the result does not need, orders the rest so that
few values are alive at a time, and lends each a temporary until its last use.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tiling.core.dtypes import UINT8, UINT16, DType
from tiling.core.integers import ceil_div, round_up
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Scalar
from tiling.kernel.instructions import INSTRUCTIONS, REPEAT_BYTES, has
from tiling.kernel.program import Ref


@dataclass(frozen=True)
class Value:
    """The result of a step, seen as `dtype`. `width` is its bits for each element: 1 for a compare mask."""

    step: int
    dtype: DType
    width: int

    @property
    def is_mask(self) -> bool:
        return self.width == 1

    def view(self, dtype: DType) -> "Value":
        return replace(self, dtype=dtype)


Operand = Value | Scalar


class Step(NamedTuple):
    name: str  # an instruction, or "" for a value that comes from outside
    result: Value
    args: tuple[Operand, ...]
    mode: str | None
    need: int  # about how many temporaries it takes to get here


class Temporaries:
    """The TBufs of one kernel, each as long as its tile, by width."""

    def __init__(self, k: Builder, tile: Scalar) -> None:
        self._k, self._tile = k, tile
        self._free: dict[int, list[Ref]] = {}
        self._made: Counter[str] = Counter()

    def take(self, width: int, dtype: DType) -> Ref:
        if free := self._free.get(width):
            return free.pop().view(dtype)
        kind, size = ("mask", self._tile // 8) if width == 1 else ("tmp", self._tile * (width // 8))
        self._made[kind] += 1
        return self._k.buffer(f"{kind}{self._made[kind] - 1}", size, dtype)

    def give_back(self, width: int, ref: Ref) -> None:
        self._free.setdefault(width, []).append(ref)


class Code:
    def __init__(self, arch: int) -> None:
        self.arch = arch
        self._steps: list[Step] = []
        self._known: dict[object, Value] = {}

    def has(self, name: str, dtype: DType, mode: str | None = None, result: DType | None = None) -> bool:
        return has(self.arch, name, dtype, mode, result)

    def given(self, dtype: DType) -> Value:
        """A value that `emit` will be told where to find, or how to fetch."""
        self._steps.append(Step("", Value(len(self._steps), dtype, 8 * dtype.itemsize), (), None, 1))
        return self._steps[-1].result

    def step(self, name: str, dtype: DType, *args: Operand, mode: str | None = None, width: int = 0) -> Value:
        # By repr, since 0.0 and -0.0 are equal.
        key = name, dtype, mode, width, tuple(arg if isinstance(arg, Value) else repr(arg) for arg in args)
        if key not in self._known:
            needs = sorted(
                (self._steps[arg.step].need for arg in args if isinstance(arg, Value)), reverse=True
            )
            need = max((need + place for place, need in enumerate(needs)), default=1)
            self._known[key] = result = Value(len(self._steps), dtype, width or 8 * dtype.itemsize)
            self._steps.append(Step(name, result, args, mode, need))
        return self._known[key]

    def compare(self, mode: str, a: Value, b: Operand) -> Value:
        if not isinstance(b, Value) and not self.has("Compares", a.dtype, mode):
            b = self.step("Duplicate", a.dtype, b)
        return self.step("Compare" if isinstance(b, Value) else "Compares", UINT8, a, b, mode=mode, width=1)

    def bitwise(self, name: str, *args: Value) -> Value:
        """Not, And or Or of values of any one width, as 16-bit words. `Or(x, x)` is a copy."""
        words = (arg.view(UINT16) for arg in args)
        return self.step(name, UINT16, *words, width=args[0].width).view(args[0].dtype)

    def schedule(self, result: Value) -> list[Step]:
        """The steps that `result` needs, the hungriest operand of each first."""
        order, seen, stack = [], set(), [(result.step, False)]
        while stack:
            index, ready = stack.pop()
            if ready:
                order.append(self._steps[index])
            elif index not in seen:
                seen.add(index)
                sources = [arg.step for arg in reversed(self._steps[index].args) if isinstance(arg, Value)]
                stack += [
                    (index, True),
                    *((i, False) for i in sorted(sources, key=lambda i: self._steps[i].need)),
                ]
        return order

    def emit(
        self,
        k: Builder,
        temporaries: Temporaries,
        result: Value,
        dst: Ref,
        count: Scalar,
        given: Mapping[Value, Ref | Callable[[Ref], None]],
    ) -> None:
        """Computes `count` elements of `result` into `dst`. A callable in `given` fills a temporary."""
        sources = {value.step: source for value, source in given.items()}
        if isinstance(sources.get(result.step), Ref):
            result = self.bitwise("Or", result, result)
        steps = self.schedule(result)
        last_use = {
            arg.step: i for i, step in enumerate(steps) for arg in step.args if isinstance(arg, Value)
        }
        homes = {index: source for index, source in sources.items() if isinstance(source, Ref)}
        lent: dict[int, int] = {}

        def release(position: int, step: Step) -> None:
            for arg in step.args:
                if isinstance(arg, Value) and last_use[arg.step] == position and arg.step in lent:
                    temporaries.give_back(lent.pop(arg.step), homes[arg.step])

        for position, step in enumerate(steps):
            value = step.result
            if value.step in homes:
                continue
            if step.name and INSTRUCTIONS[step.name].in_place:
                release(position, step)
            if step is steps[-1]:
                homes[value.step] = dst.view(value.dtype)
            else:
                homes[value.step], lent[value.step] = temporaries.take(value.width, value.dtype), value.width
            if step.name:
                args = [
                    homes[arg.step].view(arg.dtype) if isinstance(arg, Value) else arg for arg in step.args
                ]
                k.call(step.name, homes[value.step], *args, count=_count(step, count), mode=step.mode)
            elif callable(fetch := sources[value.step]):
                fetch(homes[value.step])
            release(position, step)


def _count(step: Step, elements: Scalar) -> Any:
    source = step.args[0]
    if INSTRUCTIONS[step.name].result == "bits" and isinstance(source, Value):
        return round_up(elements, REPEAT_BYTES // source.dtype.itemsize)
    width, word = step.result.width, 8 * step.result.dtype.itemsize
    return elements * (width // word) if width >= word else ceil_div(elements, word // width)
