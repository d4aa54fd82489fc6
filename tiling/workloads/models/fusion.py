"""Joining elementwise kernels, and the transposes that feed them, into expressions."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

from tiling.core import limits
from tiling.core.shapes import TensorSpec
from tiling.graph.graph import NUMBERS
from tiling.graph.pointwise import POINTWISE
from tiling.plans import Plan
from tiling.workloads.models.nodes import Refusal
from tiling.workloads.models.requests import Request, one_number
from tiling.workloads.models.results import Kernel
from tiling.workloads.models.values import Values

GROUP_NODES = 128  # Python's parser stops at 200 nested brackets

Planner = Callable[[Request], Plan]


def can_fuse(kernel: Kernel) -> bool:
    """Inside an expression a scale has no axis, so it must be one element."""
    plan = kernel.plan
    if plan.op.endswith("quantize_linear"):
        return all(spec.elements == 1 for spec in plan.inputs[1:])
    return plan.op in POINTWISE or plan.op in ("transpose", "fused")


def fuse(
    kernels: Sequence[Kernel], needed: Collection[str], values: Values, plan: Planner, most: int = GROUP_NODES
) -> Iterator[Kernel]:
    """Kernels for the same work, which still write all that is `needed`. A refused group is halved."""
    for group in _groups(kernels, needed, most):
        if len(group) == 1:
            yield group[0]
            continue
        try:
            yield _fused(group, values, plan)
        except Refusal:
            yield from fuse(group, group[-1].outputs, values, plan, (len(group) + 1) // 2)


def _groups(kernels: Sequence[Kernel], needed: Collection[str], most: int) -> list[list[Kernel]]:
    """From the last kernel back, each joins the group that holds all the readers of its output.

    So a group has one result, and can run where its last kernel did.
    """
    groups: list[list[Kernel]] = []
    readers: dict[str, set[int | None]] = defaultdict(set)
    for kernel in reversed(kernels):
        (output,) = kernel.outputs
        place = readers[output].pop() if len(readers[output]) == 1 and output not in needed else None
        if place is None or len(groups[place]) == most:
            place = len(groups)
            groups.append([])
        groups[place].append(kernel)
        for name in kernel.inputs:
            # A kernel transposes as it loads, so what a transpose reads has to be in memory.
            readers[name].add(None if kernel.plan.op == "transpose" else place)
    return [group[::-1] for group in reversed(groups)]


def _fused(group: Sequence[Kernel], values: Values, plan: Planner) -> Kernel:
    texts: dict[str, str] = {}
    inputs: list[str] = []
    for kernel in group:
        operands, numbers = [], _numbers(kernel, values)
        for name in kernel.inputs:
            if name not in numbers and name not in texts:
                texts[name] = f"x{len(inputs)}"
                inputs.append(name)
            operands.append(numbers.get(name) or texts[name])
        text = texts[kernel.outputs[0]] = _call(kernel.plan, operands)
        if len(text) > limits.EXPRESSION_CHARS:
            raise Refusal("the expression is too long")
    planned = plan(Request("fused", inputs, {"expr": text}))
    if planned.outputs != group[-1].plan.outputs:
        raise Refusal("the expression has another type than its last node")
    nodes, ops = [kernel.nodes[0] for kernel in group], [kernel.ops[0] for kernel in group]
    return Kernel(nodes, ops, inputs, group[-1].outputs, planned)


def _numbers(kernel: Kernel, values: Values) -> dict[str, str]:
    """The operands to write as numbers. A number has no type or rank, so another operand must give both."""
    if kernel.plan.op in ("fused", "quantize_linear", "dequantize_linear"):
        return {}
    specs: dict[str, TensorSpec] = dict(zip(kernel.inputs, kernel.plan.inputs, strict=True))
    ranks = {spec.dtype: len(spec.shape) for name, spec in specs.items() if not values.is_constant(name)}
    found = {
        name: one_number(values, name, ranks[spec.dtype])
        for name, spec in specs.items()
        if spec.dtype in ranks and spec.dtype in NUMBERS
    }
    return {name: repr(number) for name, number in found.items() if number is not None}


def _call(plan: Plan, operands: list[str]) -> str:
    if plan.op == "fused":
        return re.sub(r"\bx(\d+)", lambda match: operands[int(match[1])], plan.attrs["expr"])
    attrs = [
        f"{name}={value!r}" for name, value in plan.attrs.items() if value is not None and name != "axis"
    ]
    return f"{plan.op}({', '.join(operands + attrs)})"
