"""Compiles a host function to Python, so that a new shape costs only its arithmetic."""

import sys
from collections.abc import Callable
from typing import Any

from tiling.core.frozen import FrozenDict
from tiling.core.shapes import Shape, TensorSpec
from tiling.flat.partition import Partition, Share
from tiling.kernel.expr import SYMBOLS, Expr, var
from tiling.plans import AnySize, Plan

_FORMS = {
    "/": "{} // {}",  # the split has no negative operand
    "&&": "{} and {}",
    "||": "{} or {}",
    "min": "{0} if {0} < {1} else {1}",
    "max": "{0} if {0} > {1} else {1}",
    "select": "{1} if {0} else {2}",
}


Resize = Callable[[Shape, int], Plan | None]


class Shortcuts(dict[tuple[Any, ...], Resize | None]):
    """By a request's arguments as given, but for its shape. One is compiled when a request comes again."""

    def learn(self, key: tuple[Any, ...], plan: Plan) -> None:
        if self.get(key) is None and is_alike(plan) and sum(map(sys.getsizeof, key)) < 10_000:
            if len(self) >= 1024:
                self.clear()
            self[key] = resizer(plan) if key in self else None


def is_alike(plan: Plan) -> bool:
    """Whether the plan's variant would also serve the same request at other sizes."""
    shapes = {tensor.shape for tensor in plan.inputs + plan.outputs}
    # With scalars there is no telling which inputs follow the shape.
    one_to_one = bool(plan.inputs) and len(plan.outputs) == len(shapes) == 1 and () not in shapes
    return one_to_one and isinstance(plan.variant, AnySize) and plan.strategy != "tuned"


def resizer(model: Plan) -> Resize:
    """A function from a shape and its element count to the plan; None where another variant serves it.

    It is the variant's own `solve`, run once on symbols and compiled, which takes away the cost of its
    calls. Only integers and the struct's field names enter the source.
    """
    variant, lines = model.variant, []
    assert isinstance(variant, AnySize)
    names: dict[int, tuple[str, Expr]] = {}  # holding an expression keeps its id its own
    known: dict[str, str] = {}

    def name(value: Any) -> str:
        if not isinstance(value, Expr):
            return str(int(value))
        if value.op == "var":
            return "elements"
        if id(value) not in names:
            code = _FORMS.get(value.op, f"{{}} {value.op} {{}}").format(*map(name, value.args))
            if code not in known:
                known[code] = f"v{len(known)}"
                lines.append(f"{known[code]} = {code}")
            names[id(value)] = known[code], value
        return names[id(value)][0]

    lines.append(f"if not {name(variant.serves(var('elements')))}: return None")
    split, values = variant.solve(SYMBOLS, var("elements"), model.settings.core_limit)
    shares = [f"new(Share, ({', '.join(map(name, share))}))" for share in (split.big, split.small)]
    partition = f"new(Partition, ({', '.join([*map(name, split[:3]), *shares])}))"
    fields = ", ".join(f"{field!r}: {name(value)}" for field, value in values.items())
    dtypes = list(dict.fromkeys(tensor.dtype for tensor in model.inputs + model.outputs))
    lines += [f"t{i} = new(TensorSpec, (shape, dtypes[{i}]))" for i in range(len(dtypes))]
    inputs, outputs = (
        "".join(f"t{dtypes.index(t.dtype)}, " for t in side) for side in (model.inputs, model.outputs)
    )
    lines.append(
        f"return Plan(settings, ({inputs}), ({outputs}), variant, {partition}, FrozenDict({{{fields}}}))"
    )

    scope: dict[str, Any] = {kind.__name__: kind for kind in (FrozenDict, Partition, Plan, Share, TensorSpec)}
    scope |= {"new": tuple.__new__, "settings": model.settings, "variant": variant, "dtypes": dtypes}
    exec("\n    ".join(["def resize(shape, elements):", *lines]), scope)
    resize: Resize = scope["resize"]
    return resize
