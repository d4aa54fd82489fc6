"""Compiles a host function to Python, so that a new shape costs only its arithmetic."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tiling.core.dtypes import FLOAT32
from tiling.core.frozen import FrozenDict
from tiling.core.shapes import Shape, TensorSpec
from tiling.flat.partition import Partition, Share
from tiling.graph.graph import ordered
from tiling.kernel.arithmetic import rounded
from tiling.kernel.expr import SYMBOLS, Expr, var
from tiling.plans import AnySize, Plan, Variant

_FORMS = {
    "/": "{} // {}",  # a host function divides no negative number
    "&&": "{} and {}",
    "||": "{} or {}",
    "min": "{0} if {0} < {1} else {1}",
    "max": "{0} if {0} > {1} else {1}",
    "select": "{1} if {0} else {2}",
}
_VARIABLE = re.compile(r"(?<![\w'])v\d+\b")  # a field's name has a quote before it
_LONGEST_INLINED = 400  # characters, which keeps brackets far from the depth that Python parses
_NAMED = (FrozenDict, Partition, Plan, Share, TensorSpec, rounded)


class Function:
    """A Python function, written line by line. Only numbers, and names of our own, enter its source."""

    def __init__(self, parameters: str) -> None:
        self._lines, self._indent = [f"def host({parameters}):"], "    "
        self._known: dict[Expr, str] = {}
        self._scope: dict[str, Any] = {each.__name__: each for each in _NAMED} | {"new": tuple.__new__}

    def line(self, text: str) -> None:
        self._lines.append(self._indent + text)

    def constant(self, value: object) -> str:
        self._scope[name := f"c{len(self._scope)}"] = value
        return name

    def name(self, value: Any) -> str:
        """For a number, an expression or a tuple of them. What has not been worked out yet is, here."""
        if isinstance(value, tuple | list):
            return f"({''.join(self.name(item) + ', ' for item in value)})"
        if not isinstance(value, Expr):
            return self.constant(value) if isinstance(value, float) else str(int(value))
        if value.op == "var":
            return str(value.args[0])

        def operands(part: Expr) -> list[Expr]:
            return (
                [] if part in self._known else [x for x in part.args if isinstance(x, Expr) and x.op != "var"]
            )

        for part in () if value in self._known else ordered([value], operands):
            if part not in self._known:
                code = _FORMS.get(part.op, f"{{}} {part.op} {{}}").format(*map(self.name, part.args))
                self._known[part] = f"v{len(self._lines)}"
                self.line(f"{self._known[part]} = {code}")
        return self._known[value]

    @contextmanager
    def when(self, condition: str) -> Iterator[None]:
        self.line(f"if {condition}:")
        known, self._indent = dict(self._known), self._indent + "    "
        yield
        self._known, self._indent = known, self._indent[4:]

    def return_plan(self, head: str, variant: Variant, split: Partition, values: dict[str, Any]) -> None:
        """`head` is the code for the plan's settings, inputs and outputs."""
        shares = [f"new(Share, {self.name(share)})" for share in (split.big, split.small)]
        partition = f"new(Partition, ({', '.join([*map(self.name, split[:3]), *shares])}))"
        fields = []
        for member in variant.program.struct.fields:
            code = self.name(values[member.name])
            is_converted = member.type == "float" and isinstance(values[member.name], Expr)
            fields.append(
                f"{member.name!r}: "
                + (f"rounded({code}, {self.constant(FLOAT32)})" if is_converted else code)
            )
        self.line(
            f"return Plan({head}, {self.constant(variant)}, {partition}, FrozenDict({{{', '.join(fields)}}}))"
        )

    def tensors(self, shapes: Sequence[str], dtypes: Sequence[object]) -> str:
        specs = (f"new(TensorSpec, ({s}, {self.constant(t)})), " for s, t in zip(shapes, dtypes, strict=True))
        return f"({''.join(specs)})"

    def compiled(self) -> Callable[..., Plan | None]:
        exec("\n".join(_inlined(self._lines)), self._scope)
        host: Callable[..., Plan | None] = self._scope["host"]
        return host


def _inlined(lines: list[str]) -> Iterator[str]:
    """Moves a value that is used once to its use. That saves a store, and a select skips what it drops."""
    uses, waiting = Counter(_VARIABLE.findall("\n".join(lines))), dict[str, str]()
    for line in lines:
        line = _VARIABLE.sub(lambda found: waiting.pop(found[0], found[0]), line)
        name, _, code = line.lstrip().partition(" = ")
        if uses[name] == 2 and len(code) < _LONGEST_INLINED:
            waiting[name] = f"({code})"
        else:
            yield line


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
    """A function from a shape and its element count to the plan; None where another variant serves it."""
    variant, elements, function = model.variant, var("elements"), Function("shape, elements")
    assert isinstance(variant, AnySize)
    function.line(f"if not {function.name(variant.serves(elements))}: return None")
    dtypes = list(dict.fromkeys(tensor.dtype for tensor in model.inputs + model.outputs))
    for i, dtype in enumerate(dtypes):
        function.line(f"t{i} = new(TensorSpec, (shape, {function.constant(dtype)}))")
    sides = ("".join(f"t{dtypes.index(t.dtype)}, " for t in side) for side in (model.inputs, model.outputs))
    head = "{}, ({}), ({})".format(function.constant(model.settings), *sides)
    function.return_plan(head, variant, *variant.solve(SYMBOLS, elements, model.settings.core_limit))
    return function.compiled()
