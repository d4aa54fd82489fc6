"""Writes several kernels as one `fused` request. Like kernels give the same text, whatever their names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tiling.core.axes import axes_of
from tiling.core.dtypes import BFLOAT16, FLOAT16
from tiling.core.frozen import thaw
from tiling.core.shapes import Shape, TensorSpec
from tiling.graph.functions import FUNCTIONS
from tiling.graph.graph import NUMBERS
from tiling.graph.pointwise import POINTWISE
from tiling.plans import Plan
from tiling.workloads.models.requests import Request, one_number
from tiling.workloads.models.results import Kernel
from tiling.workloads.models.values import Values
from tiling.workloads.models.views import Storage

# A kernel keeps 16-bit floats in float32 from node to node. These see the value that the model's type holds,
# since the last bit of their operand can change their result by much more.
_SEE_ROUNDED = (
    *("cast", "quantize_linear", "floor", "ceil", "round", "sign"),
    *("equal", "not_equal", "less", "less_or_equal", "greater", "greater_or_equal"),
)


class _Value(NamedTuple):
    text: str
    shape: Shape  # in the expression, where a reduction keeps its axes


def can_fuse(kernel: Kernel) -> bool:
    plan = kernel.plan
    if any(not spec.elements for spec in plan.outputs + (plan.inputs if plan.op != "concat" else [])):
        return False
    if plan.op.endswith("quantize_linear"):  # inside an expression a scale has no axis
        return all(spec.elements == 1 for spec in plan.inputs[1:])
    return plan.op in FUNCTIONS or plan.op == "fused"


def request_for(group: Sequence[Kernel], outputs: Sequence[str], values: Values, storage: Storage) -> Request:
    """`outputs` are those of the kernels' that are to be written."""
    computed: dict[str, _Value] = {}
    inputs: dict[tuple[str, TensorSpec], tuple[str, str]] = {}  # the name here and in the model
    statements = []

    def operand(name: str, spec: TensorSpec, plan: Plan) -> str:
        holder = storage.holder(name)
        if holder not in computed:
            return inputs.setdefault((holder, spec), (f"x{len(inputs)}", name))[0]
        text = _in_shape(computed[holder], spec.shape)
        rounds = spec.dtype in (FLOAT16, BFLOAT16) and (plan.op in _SEE_ROUNDED or storage.is_cast(name))
        return f"cast({text}, {spec.dtype})" if rounds else text

    for kernel in group:
        plan, numbers = kernel.plan, _numbers(kernel, values)
        given = zip(kernel.inputs, plan.inputs, strict=True)
        operands = [numbers.get(name) or operand(name, spec, plan) for name, spec in given if spec.elements]
        text, shapes = _call(plan, operands)
        names = [f"v{len(computed) + i}" for i in range(len(shapes))]
        computed |= zip(kernel.outputs, map(_Value, names, shapes), strict=True)
        statements.append(f"{', '.join(names)}{',' * (plan.op == 'split' and len(names) == 1)} = {text}")
    statements.append(", ".join(_in_shape(computed[name], values.fixed_shape(name)) for name in outputs))
    names, specs = [name for _, name in inputs.values()], [spec for _, spec in inputs]
    return Request("fused", names, {"expr": "; ".join(statements)}, specs)


def _in_shape(value: _Value, shape: Shape) -> str:
    """Sizes that stay are written as 0, so that the kernel serves other batches and lengths too."""
    if value.shape == shape:
        return value.text
    kept = [0 if value.shape[: axis + 1] == shape[: axis + 1] else size for axis, size in enumerate(shape)]
    return f"reshape({value.text}, {kept})"


def _numbers(kernel: Kernel, values: Values) -> dict[str, str]:
    """The operands to write as numbers. A number has no type or rank, so another operand must give both."""
    if kernel.plan.op not in POINTWISE or kernel.plan.op.endswith("quantize_linear"):
        return {}
    specs: dict[str, TensorSpec] = dict(zip(kernel.inputs, kernel.plan.inputs, strict=True))
    ranks = {spec.dtype: len(spec.shape) for name, spec in specs.items() if not values.is_constant(name)}
    found = {
        name: one_number(values, name, ranks[spec.dtype])
        for name, spec in specs.items()
        if spec.dtype in ranks and spec.dtype in NUMBERS
    }
    # As an integer, a small number beside `max` or `sum` would be warned of as an axis.
    variadic = kernel.plan.op in ("sum", "mean", "max", "min")
    return {
        name: repr(float(number) if variadic and abs(number) <= 8 else number)
        for name, number in found.items()
        if number is not None
    }


def _call(plan: Plan, operands: list[str]) -> tuple[str, list[Shape]]:
    """The text for one kernel, and the shapes of its results."""
    attrs, shapes, x = thaw(plan.attrs), [spec.shape for spec in plan.outputs], plan.inputs[0].shape
    if plan.op == "fused":
        return re.sub(r"\bx(\d+)", lambda match: operands[int(match[1])], attrs["expr"]), shapes
    if plan.op == "slice":
        return f"{operands[0]}[{_slices(plan)}]", shapes
    if plan.op == "concat":
        return f"concat([{', '.join(operands)}], {attrs['axis']})", shapes
    if plan.op == "split":
        return f"split({operands[0]}, {[shape[attrs['axis']] for shape in shapes]}, {attrs['axis']})", shapes
    if "noop_with_empty_axes" in attrs:
        axes = axes_of(attrs["axes"] or (() if attrs["noop_with_empty_axes"] else range(len(x))), x)
        attrs = {"axes": list(axes)}
        shapes = [tuple(1 if axis in axes else size for axis, size in enumerate(x))]
    elif plan.op == "expand":
        attrs["shape"] = list(shapes[0])
    elif plan.op in POINTWISE:
        attrs.pop("axis", None)
    keywords = [f"{name}={value!r}" for name, value in attrs.items() if value is not None]
    return f"{plan.op}({', '.join(operands + keywords)})", shapes


def _slices(plan: Plan) -> str:
    attrs, shape = plan.attrs, plan.inputs[0].shape
    count, parts = len(attrs["starts"]), [":"] * len(shape)
    axes, steps = axes_of(attrs["axes"] or range(count), shape), attrs["steps"] or (1,) * count
    for axis, start, end, step in zip(axes, attrs["starts"], attrs["ends"], steps, strict=True):
        # ONNX clamps a start before the front to 0 in both directions, Python only going forward.
        first = 0 if start < -shape[axis] else start
        last = end if -shape[axis] <= end < shape[axis] or (end < 0) == (step > 0) else ""
        parts[axis] = f"{first}:{last}" + f":{step}" * (step != 1)
    return ", ".join(parts) or "..."
