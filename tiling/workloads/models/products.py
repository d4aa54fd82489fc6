"""Folds into each matrix product what the cube unit does itself: a transpose, an Expand and a bias."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

from tiling.core.shapes import Shape, TensorSpec
from tiling.plans import Plan
from tiling.workloads.models.nodes import Refusal
from tiling.workloads.models.planners import Planner
from tiling.workloads.models.requests import Request, as_bias
from tiling.workloads.models.results import Kernel, Step
from tiling.workloads.models.steps import Readers, joined

_FLAGS = ("transA", "transB")
Fold = tuple[int, Request, list[str]]  # the place of another kernel, and the request and outputs for both


def fold(steps: Sequence[Step], results: Collection[str], planner: Planner) -> list[Step]:
    folder = _Folder(steps, results, planner)
    return joined(steps, list(map(folder.folded, folder.products())))


class _Folder:
    def __init__(self, steps: Sequence[Step], results: Collection[str], planner: Planner) -> None:
        self.planner, self.readers = planner, Readers(steps, results, planner.values)
        self.kernels = {place: step for place, step in enumerate(steps) if isinstance(step, Kernel)}
        self.writers = {name: place for place, step in enumerate(steps) for name in step.outputs}

    def products(self) -> Iterator[int]:
        for place, kernel in self.kernels.items():
            if kernel.plan.op == "matmul" and all(len(spec.shape) > 1 for spec in kernel.plan.inputs[:2]):
                yield place

    def folded(self, place: int) -> tuple[list[int], Kernel]:
        """Each fold is kept if the planner takes it, and the estimate says that it pays."""
        places, kernel, time_us = [place], self.kernels[place], self.planner.time_us
        rules: list[Callable[[Kernel, Sequence[int]], Fold | None]] = [
            *(partial(rule, side) for rule in (self._transposed, self._repeated) for side in (0, 1)),
            self._biased,
        ]
        for rule in rules:
            if found := rule(kernel, places):
                other, request, outputs = found
                try:
                    plan = self.planner.plan(request)
                except Refusal:
                    continue
                if time_us(plan) < time_us(kernel.plan) + time_us(self.kernels[other].plan):
                    places.append(other)
                    kernel = replace(kernel, inputs=request.inputs, outputs=outputs, plan=plan)
        return places, kernel

    def _source(self, kernel: Kernel, side: int, places: Sequence[int], op: str) -> int | None:
        """The place of a kernel of this operator that writes an operand, and for nothing else."""
        holders = list(map(self.readers.storage.holder, kernel.inputs))
        place = self.writers.get(holders[side], -1)
        is_alone = holders.count(holders[side]) == 1 and self.readers.of(holders[side]) <= set(places)
        return place if is_alone and place in self.kernels and self.kernels[place].plan.op == op else None

    def _transposed(self, side: int, kernel: Kernel, places: Sequence[int]) -> Fold | None:
        if (place := self._source(kernel, side, places, "transpose")) is None:
            return None
        source, (*batch, rows, columns) = self.kernels[place], kernel.plan.inputs[side].shape
        if _swapped(source.plan) != (columns, rows):
            return None
        request = _request(kernel, {side: (*batch, columns, rows)})
        request.inputs[side] = source.inputs[0]
        request.attrs[_FLAGS[side]] ^= 1
        return place, request, kernel.outputs

    def _repeated(self, side: int, kernel: Kernel, places: Sequence[int]) -> Fold | None:
        """Whole matrices that an Expand repeats, as grouped-query attention does its keys and values."""
        if (place := self._source(kernel, side, places, "expand")) is None:
            return None
        source, (own, other) = self.kernels[place], (kernel.plan.inputs[i].shape for i in (side, 1 - side))
        before, after = source.plan.inputs[0].shape, source.plan.outputs[0].shape
        if not before[-2:] == after[-2:] == own[-2:] or own[:-2] != other[:-2]:
            return None
        request = _request(kernel, {side: before, 1 - side: (*after[:-2], *other[-2:])})
        request.inputs[side] = source.inputs[0]
        return place, request, kernel.outputs

    def _biased(self, kernel: Kernel, places: Sequence[int]) -> Fold | None:
        """A bias is a constant or an input. A computed row is left to the vector kernel that it can join."""
        storage, (result,), readers = self.readers.storage, kernel.outputs, self.readers.of(*kernel.outputs)
        if len(kernel.inputs) > 2 or len(readers) != 1 or (place := readers.pop()) not in self.kernels:
            return None
        add, shape = self.kernels[place], kernel.plan.outputs[0].shape
        holders = list(map(storage.holder, add.inputs))
        if add.plan.op != "add" or holders.count(result) != 1:
            return None
        own = holders.index(result)
        bias, row = add.inputs[1 - own], add.plan.inputs[1 - own]
        is_row = row.shape[-1:] == add.plan.inputs[own].shape[-1:] == shape[-1:] == (row.elements,)
        if not is_row or holders[1 - own] in self.writers or storage.is_cast(add.inputs[own]):
            return None
        request, values = _request(kernel, {}), self.planner.values
        bias = as_bias(values, bias)
        request.inputs.append(bias)
        request.seen_as = [*kernel.plan.inputs, TensorSpec(shape[-1:], values.spec(bias).dtype)]
        return place, request, add.outputs


def _request(kernel: Kernel, shapes: dict[int, Shape]) -> Request:
    specs = [spec._replace(shape=shapes.get(i, spec.shape)) for i, spec in enumerate(kernel.plan.inputs)]
    return Request("matmul", list(kernel.inputs), {flag: kernel.plan.attrs[flag] for flag in _FLAGS}, specs)


def _swapped(transpose: Plan) -> tuple[int, int] | None:
    """The rows and columns of the input's matrices, if a transpose does no more than turn each over."""
    shape, perm = transpose.inputs[0].shape, transpose.attrs["perm"]
    axes = [axis for axis in perm or range(len(shape))[::-1] if shape[axis] != 1]
    old = sorted(axes)
    first = next((i for i, axis in enumerate(axes) if axis != old[i]), 0)
    middle = old.index(axes[first]) if axes else 0
    if axes != old[:first] + old[middle:] + old[first:middle]:
        return None
    rows, columns = (math.prod(shape[axis] for axis in part) for part in (old[first:middle], old[middle:]))
    return rows, columns
