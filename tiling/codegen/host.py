"""op_host/: an operator's definition, its shape inference and its tiling function."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tiling.codegen.entries import Branch, Entry, signature
from tiling.codegen.lines import plain, render, words
from tiling.codegen.names import unused_name, vendor_type
from tiling.codegen.scalars import ATOM, Scalars, Text
from tiling.core import limits
from tiling.core.dtypes import DType
from tiling.core.integers import Math
from tiling.core.shapes import TensorSpec
from tiling.kernel.expr import SYMBOLS, Expr, Scalar, var
from tiling.plans import AnySize, Plan


class Case(NamedTuple):
    """The inputs that a part of the tiling function serves, and its statements."""

    name: str
    about: str
    plan: Plan
    branch: Branch
    lead: int | None  # for any size: the input whose shape the output and every other whole input has
    inputs: list[str]
    body: list[str]

    @property
    def uses_cores(self) -> bool:
        return "cores" in words(self.body)


def ge_type(dtype: DType) -> str:
    return f"ge::{vendor_type(dtype)}"


def _braces(items: Iterable[Any]) -> str:
    return f"{{{', '.join(map(str, items))}}}"


class _Shared(Scalars):
    """Prints expressions that share their parts, which as trees would be exponentially large.

    A part becomes a variable if the planner gave it a name, or if it is used twice.
    """

    minimum, maximum = "std::min<int64_t>", "std::max<int64_t>"

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.math = Math(SYMBOLS.minimum, SYMBOLS.maximum, SYMBOLS.select, self.named)
        self._names: dict[int, tuple[str, Scalar]] = {}  # holding the value keeps its id its own
        self.hints: dict[int, str] = {}  # names for parts that turn out to be shared
        self._uses: Counter[int] = Counter()
        self._printed: dict[int, Text] = {}
        self._variables: dict[str, Text] = {}  # by their value's code, so equal parts are made once

    def named(self, name: str, value: Scalar) -> Scalar:
        self._names.setdefault(id(value), (name, value))
        return value

    def count(self, value: Scalar) -> None:
        if isinstance(value, Expr):
            self._uses[id(value)] += 1
            for part in value.args if self._uses[id(value)] == 1 else ():
                self.count(part)

    def leaf(self, value: Expr) -> Text:
        return Text(value.args[0], "int64_t")

    def text(self, value: Scalar) -> Text:
        if not isinstance(value, Expr) or value.op == "var":
            return super().text(value)
        if (key := id(value)) not in self._printed:
            text = super().text(value)
            if text.code not in self._variables and (key in self._names or self._uses[key] > 1):
                taken = [variable.code for variable in self._variables.values()]
                name = unused_name(
                    self._names[key][0] if key in self._names else self.hints.get(key, "part"), taken
                )
                ctype = "bool" if text.ctype == "bool" else "int64_t"
                self.lines.append(f"const {ctype} {name} = {text.code};")
                self._variables[text.code] = Text(name, ctype)
            self._printed[key] = self._variables.get(text.code, text)
        return self._printed[key]


def _solved(variant: AnySize) -> list[str]:
    """The planner's own arithmetic, run on symbols."""
    printer, elements = _Shared(), var("elements")
    split, values = variant.solve(printer.math, elements, var("cores"))
    lines = []
    if (serves := variant.serves(elements)) is not True:
        refusal = 'return Refuse("this size needs another kernel; generate one from a plan for it");'
        lines += [f"if (!{printer.condition(serves).at(ATOM)}) {{", f"    {refusal}", "}"]
    printer.hints = {id(value): name for name, value in values.items()}
    for value in (split.block_dim, *values.values()):
        printer.count(value)
    stores = [f"tiling->{name} = {printer.code(value)};" for name, value in values.items()]
    stores.append(f"context->SetBlockDim({printer.code(split.block_dim)});")
    return [*lines, *printer.lines, *stores]


def initializer(printer: Scalars, value: Any, ctype: Any) -> str:
    """A field's value in braces, without the zeros at the end of an array."""
    if not isinstance(value, Sequence):
        return printer.literal(
            float(value) if ctype in ("float", "double") else value, ctype == "double"
        ).code
    items = [initializer(printer, item, ctype) for item in value]
    while len(items) > 1 and items[-1] == "0":
        items.pop()
    return _braces(items)


def _planned(plan: Plan, struct: str) -> list[str]:
    printer, fields = _Shared(), plan.struct.fields
    lines = [f"    /* {f.name} */ {initializer(printer, plan.values[f.name], f.type)}," for f in fields]
    lines = [f"static const {struct} planned = {{", *lines, "};", "*tiling = planned;"]
    if len(plan.variant.program.phases) > 1:
        refusal = f'return Refuse("SyncAll needs all {plan.block_dim} blocks to run at once");'
        lines = [f"if (cores < {plan.block_dim}) {{", f"    {refusal}", "}", *lines]
        lines.append(
            "context->SetScheduleMode(1); // batch mode, or SyncAll can deadlock with another stream"
        )
    return [*lines, f"context->SetBlockDim({plan.block_dim});"]


def _lead(plan: Plan) -> int | None:
    """An input of the output's shape, if all the others have that too, or are one element."""
    if not isinstance(plan.variant, AnySize) or plan.variant.serves(var("elements")) is False:
        return None
    output, shapes = plan.outputs[0], [spec.shape for spec in plan.inputs]
    alike = all(spec.shape == output.shape or spec.elements == 1 < output.elements for spec in plan.inputs)
    return shapes.index(output.shape) if alike and output.shape in shapes else None


def _tensor(spec: TensorSpec) -> str:
    return _braces((ge_type(spec.dtype), _braces(spec.shape)))


def _types(specs: Iterable[TensorSpec]) -> str:
    return _braces(ge_type(spec.dtype) for spec in specs)


def _cases(plans: Sequence[Plan], branches: Mapping[int, Branch]) -> list[Case]:
    cases: dict[tuple[Any, ...], Case] = {}
    for plan in plans:
        branch, lead = branches[plan.tiling_key], _lead(plan)
        if lead is None:
            inputs, about = list(map(_tensor, plan.inputs)), signature(plan, shapes=True)
        else:
            shape = plan.inputs[lead].shape
            inputs = [
                f"{{{ge_type(s.dtype)}, {'WHOLE' if s.shape == shape else 'SINGLE'}}}" for s in plan.inputs
            ]
            about = f"{signature(plan)}, for any shape"
        # The first case that fits is taken, and a tensor of one element is both whole and single.
        order = (lead is not None, sum("SINGLE" in each for each in inputs), branch.key, *inputs)
        if order not in cases:
            any_size = lead is not None and isinstance(plan.variant, AnySize) and plan.variant
            body = _solved(any_size) if any_size else _planned(plan, branch.struct)
            cases[order] = Case("", about, plan, branch, lead, inputs, body)
    return [cases[order]._replace(name=f"Case{number}") for number, order in enumerate(sorted(cases))]


def host_files(entry: Entry, plans: Sequence[Plan]) -> dict[str, str]:
    """`plans` have the same settings, and differ in their inputs."""
    cases, first = _cases(plans, {branch.key: branch for branch in entry.branches}), plans[0]
    arguments = [tensor for tensor in first.variant.program.tensors if tensor.role != "workspace"]
    # The definition lists, for each argument, its type in every combination that the operator takes.
    combinations = dict.fromkeys(
        tuple(
            (plan.inputs if tensor.role == "input" else plan.outputs)[tensor.index].dtype
            for tensor in plan.variant.program.tensors
            if tensor.role != "workspace"
        )
        for plan in (case.plan for case in cases)
    )
    values = {
        "entry": entry,
        "cases": cases,
        "arguments": zip(arguments, zip(*combinations, strict=True), strict=True),
        "typed": dict.fromkeys((_types(case.plan.inputs), _types(case.plan.outputs)) for case in cases),
        "platform": first.platform,
        "core_limit": first.settings.core_limit,
        "most_elements": limits.ELEMENTS,
        "ge_type": ge_type,
        "braces": _braces,
        "plain": plain,
    }
    return {
        f"op_host/{entry.name}{suffix}": render(f"op{suffix}", **values)
        for suffix in ("_def.cpp", "_infershape.cpp", "_tiling.cpp", "_cases.h")
    }
