"""A host function's arithmetic as C++ statements.

Its expressions share their parts so often that, as trees, they would be exponentially large. So a part
becomes a variable if the planner gave it a name, or if it is long and used twice.
"""

from collections import Counter
from collections.abc import Iterable, Mapping

from tiling.codegen.names import unused_name
from tiling.codegen.scalars import ATOM, PREFIX, Scalars, Text
from tiling.core import limits
from tiling.core.integers import Constant
from tiling.graph.graph import ordered
from tiling.kernel.expr import Expr, Scalar
from tiling.structs.keywords import KEYWORDS

SHORT, LONG = 36, 200  # characters: a shorter part is repeated, and a longer one is always set apart
_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_TAKEN = ("shapes", "chip", "attrs", "tiling")


def _is(value: Scalar, op: str) -> bool:
    return isinstance(value, Expr) and value.op == op


def _rounded_up(value: Expr) -> tuple[Scalar, Scalar] | None:
    """The operands of `ceil_div`, if it wrote this."""
    if value.op != "/" or not _is(value.args[0], "+"):
        return None
    (dividend, excess), divisor = value.args[0].args, value.args[1]
    return (dividend, divisor) if excess == divisor - 1 else None


def _factors(value: Scalar) -> list[Scalar]:
    factors = []
    while isinstance(value, Expr) and value.op == "*":
        value, last = value.args
        factors.append(last)
    return [value, *reversed(factors)]


class Arithmetic(Scalars):
    """Prints the values of one C++ function. `symbols` has the code for each size and figure of the chip."""

    minimum, maximum = "Min", "Max"

    def __init__(
        self, symbols: Mapping[Expr, str], names: Mapping[Expr, str], roots: Iterable[Scalar]
    ) -> None:
        self.constants: dict[str, int] = {}
        self._symbols, self._names = symbols, names
        self._lines: list[str] = []
        self._printed: dict[Expr, Text] = {}
        self._variables: set[str] = set()
        self._counts: Counter[str] = Counter()
        wanted = [root for root in roots if isinstance(root, Expr)]
        every = ordered(wanted, self._inner)
        self._uses = Counter(wanted) + Counter(part for whole in every for part in self._inner(whole))
        # A part without a name is called after the first named value that it is a part of.
        self._owners: dict[Expr, str] = {}
        for whole in reversed(every):
            for part in self._inner(whole):
                self._owners[part] = names.get(whole) or self._owners.get(whole, "")

    def declarations(self) -> list[str]:
        """Of the variables that were made since the last call."""
        lines, self._lines = self._lines, []
        return lines

    def leaf(self, value: Expr) -> Text:
        return Text(self._symbols[value], "int64_t")

    def literal(self, number: int | float, double: bool = False) -> Text:
        text = super().literal(number, double)
        if isinstance(number, Constant) and self.constants.setdefault(number.name, number) == number:
            return Text(number.name, "int64_t")
        return text

    def text(self, value: Scalar) -> Text:
        if not isinstance(value, Expr):
            return self.literal(value)
        if value not in self._printed:
            for part in ordered([value], lambda whole: () if whole in self._printed else self._inner(whole)):
                if part not in self._printed:
                    self._printed[part] = self._kept(part, self._spelled(part))
        return self._printed[value]

    def negation(self, condition: Scalar) -> Text:
        if isinstance(condition, Expr) and condition.op in _OPPOSITES and condition not in self._names:
            if condition.op == "==" and condition.args[1] is False:
                return self.condition(condition.args[0])
            if not self._call(condition):
                return self._binary(_OPPOSITES[condition.op], *map(self.text, condition.args))
        return Text(f"!{self.condition(condition).at(ATOM)}", "bool", PREFIX)

    def _call(self, value: Expr) -> tuple[str, list[Scalar]] | None:
        """The helper function that says the same, and its operands."""
        if operands := _rounded_up(value):
            return "CeilDiv", list(operands)
        quotient = value.args[0]
        if (
            value.op == "*"
            and _is(quotient, "/")
            and quotient.args[1] == value.args[1]
            and quotient not in self._names
        ):
            operands = _rounded_up(quotient)
            return ("RoundUp", list(operands)) if operands else ("RoundDown", list(quotient.args))
        if value.op == "<=" and value.args[1] == limits.ELEMENTS:  # the product itself may overflow
            return "IsInRange", _factors(value.args[0])
        return None

    def _inner(self, value: Expr) -> list[Expr]:
        call = self._call(value)
        return [part for part in (call[1] if call else value.args) if isinstance(part, Expr)]

    def _spelled(self, value: Expr) -> Text:
        if call := self._call(value):
            operands = ", ".join(map(self.code, call[1]))
            return (
                Text(f"IsInRange({{{operands}}})", "bool")
                if value.op == "<="
                else Text(f"{call[0]}({operands})", "int64_t")
            )
        if value.op == "==" and value.args[1] is False:
            return self.negation(value.args[0])
        return super().text(value)

    def _kept(self, value: Expr, text: Text) -> Text:
        is_shared = self._uses[value] > 1 and len(text.code) > SHORT
        if value not in self._names and not is_shared and len(text.code) <= LONG:
            return text
        owner = self._owners.get(value)
        stem = self._names.get(value) or (f"{owner}Part" if owner else "part")
        self._counts[stem] += 1
        name = unused_name(
            stem + str(self._counts[stem]) * (self._counts[stem] > 1), self._variables, _TAKEN, KEYWORDS
        )
        ctype = "bool" if text.ctype == "bool" else "int64_t"
        self._variables.add(name)
        self._lines.append(f"const {ctype} {name} = {text.code};")
        return Text(name, ctype)
