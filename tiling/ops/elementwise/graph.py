"""A typed expression over a kernel's inputs, in which equal subexpressions are one node."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tiling.core.dtypes import BOOL, FLOAT32, FLOATS, INT16, INT32, DType
from tiling.kernel.arithmetic import rounded

MAX_TRANSPOSES = 16
NUMBERS = (*FLOATS, INT16, INT32)
COMPARISONS = ("equal", "less", "less_or_equal", "greater", "greater_or_equal")
# These return one of their operands or its negative, so they never round.
EXACT = ("neg", "abs", "relu", "max", "min", "where", *COMPARISONS)


class Node(NamedTuple):
    op: str
    args: tuple[int, ...]  # earlier nodes
    dtype: DType
    value: Any = None  # the index of an operand, a constant, or the attribute of leaky_relu, gelu or pow


# Each node comes after its operands, and the last is the result.
Nodes = tuple[Node, ...]


class Tensor(NamedTuple):
    node: int
    dtype: DType


# A plain number has no type until it meets a tensor.
Term = Tensor | int | float


class Mistake(Exception):
    """An expression that has no meaning. The caller knows where it stands."""


_FOLD: dict[str, Callable[..., Any]] = {
    "neg": operator.neg,
    "abs": abs,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "pow": math.pow,
    "max": max,
    "min": min,
    "exp": math.exp,
    "log": math.log,
    "sqrt": math.sqrt,
    "tanh": math.tanh,
    "erf": math.erf,
    "sigmoid": lambda x: (1 + math.tanh(x / 2)) / 2,
    "relu": lambda x: max(x, 0),
    "leaky_relu": lambda x, alpha: x if x >= 0 else alpha * x,
    "gelu": lambda x, form: (
        x
        / 2
        * (
            1
            + (
                math.erf(x / 2**0.5)
                if form == "none"
                else math.tanh((2 / math.pi) ** 0.5 * (x + 0.044715 * x**3))
            )
        )
    ),
    "equal": operator.eq,
    "less": operator.lt,
    "less_or_equal": operator.le,
    "greater": operator.gt,
    "greater_or_equal": operator.ge,
    "not": operator.not_,
    "and": lambda a, b: bool(a and b),
    "or": lambda a, b: bool(a or b),
    "xor": lambda a, b: bool(a) != bool(b),
}


class Graph:
    def __init__(self, inputs: Sequence[DType]) -> None:
        self._nodes: list[Node] = []
        self._known: dict[tuple[Any, ...], int] = {}
        self.inputs = [self.node("input", (), dtype, index) for index, dtype in enumerate(inputs)]
        self.transposed: list[tuple[int, tuple[int, ...] | None]] = []
        floats = {dtype for dtype in inputs if dtype in FLOATS}
        # The type of a result that only numbers and conditions feed, such as where(x0 > 0, 1.0, -1.0).
        self._usual = floats.pop() if len(floats) == 1 else FLOAT32
        self._has_floats = any(dtype in FLOATS for dtype in inputs)

    def node(self, op: str, args: Sequence[Tensor], dtype: DType, value: Any = None) -> Tensor:
        indices = [arg.node for arg in args]
        key = (
            op,
            *(sorted(indices) if op in ("add", "mul", "and", "or", "xor") else indices),
            dtype,
            repr(value),
        )
        if key not in self._known:
            self._known[key] = len(self._nodes)
            self._nodes.append(Node(op, tuple(indices), dtype, value))
        return Tensor(self._known[key], dtype)

    def transpose(self, term: Term, perm: tuple[int, ...] | None) -> Tensor:
        """A further operand, since a kernel transposes as it loads."""
        if not isinstance(term, Tensor) or term.node >= len(self.inputs):
            raise Mistake("applies to an input itself, such as x0; move it inside the other functions")
        if (term.node, perm) not in self.transposed:
            if len(self.transposed) == MAX_TRANSPOSES:
                raise Mistake(f"is used in more than the limit of {MAX_TRANSPOSES} ways")
            self.transposed.append((term.node, perm))
        return self.node("input", (), term.dtype, len(self.inputs) + self.transposed.index((term.node, perm)))

    def apply(self, op: str, terms: Sequence[Term], accepted: Sequence[DType], value: Any = None) -> Term:
        """One function of operands that are first brought to a common type."""
        if not any(isinstance(term, Tensor) for term in terms):
            return _fold(op, [*terms, *([] if value is None else [value])])
        dtype = self.common(terms, accepted)
        args = [self.typed(term, dtype, op in EXACT) for term in terms]
        return self.node(op, args, BOOL if op in COMPARISONS else dtype, value)

    def common(self, terms: Sequence[Term], accepted: Sequence[DType]) -> DType:
        """Mixed floats become float32 and mixed integers the wider; a bool takes the type that it meets."""
        given = {term.dtype for term in terms if isinstance(term, Tensor)}
        dtypes = given - {BOOL}
        if not dtypes:
            numbers = any(type(term) in (int, float) for term in terms)
            if BOOL in accepted and not numbers:
                return BOOL
            whole = not self._has_floats and INT32 in accepted and float not in map(type, terms)
            usual = INT32 if whole else self._usual
            dtypes = {usual} if numbers and usual in accepted else given
        for dtype in sorted(dtypes):
            if dtype not in accepted:
                raise Mistake(f"takes {', '.join(accepted)}, not {dtype}")
        if len({dtype.is_float for dtype in dtypes}) > 1:
            raise Mistake(f"cannot mix {' and '.join(sorted(dtypes))}; cast one to the other's type")
        widest = max(dtypes, key=lambda dtype: dtype.itemsize)
        return FLOAT32 if widest.is_float and len(dtypes) > 1 else widest

    def typed(self, term: Term, dtype: DType, exact: bool = True) -> Tensor:
        """Arithmetic keeps a constant in float32; whatever compares or returns it rounds it to the type."""
        if isinstance(term, Tensor):
            return term if term.dtype == dtype else self.node("cast", (term,), dtype)
        if dtype.is_float:
            return self.node("const", (), dtype, rounded(term, dtype if exact else FLOAT32))
        span = dtype.values
        if not span.start <= term < span.stop or term != int(term):
            raise Mistake(f"works on {dtype} here, which cannot hold {term}")
        return self.node("const", (), dtype, int(term))

    def finish(self, result: Term) -> Nodes:
        """The nodes that `result` depends on."""
        if not isinstance(result, Tensor):
            raise Mistake("the result is a constant; it must depend on an input, x0 or later")
        needed = {result.node}
        for index in range(result.node, -1, -1):
            if index in needed:
                needed.update(self._nodes[index].args)
        places = {index: place for place, index in enumerate(sorted(needed))}
        return tuple(
            self._nodes[i]._replace(args=tuple(places[arg] for arg in self._nodes[i].args)) for i in places
        )


def _fold(op: str, numbers: list[Any]) -> Term:
    if op in ("not", "and", "or", "xor") and not all(isinstance(number, bool) for number in numbers):
        raise Mistake("takes conditions, not numbers")
    try:
        result: int | float = _FOLD[op](*numbers)
        if not math.isnan(result):
            return result
    except (ArithmeticError, ValueError):
        pass
    raise Mistake(
        f"has no value for {', '.join(f'{number:g}' for number in numbers if not isinstance(number, str))}"
    )
