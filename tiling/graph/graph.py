"""A typed expression over a kernel's inputs, in which equal subexpressions are one node."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from tiling.core import limits
from tiling.core.attrs import Attr, resolve_attrs
from tiling.core.dtypes import BOOL, FLOAT32, FLOATS, INT8, INT16, INT32, INT64, UINT8, DType
from tiling.core.errors import TilingError, Unsupported, show
from tiling.core.frozen import FrozenDict
from tiling.graph.folding import NUMBERS_ALONE
from tiling.graph.sizes import Dims, Size, Sizes, product
from tiling.kernel.arithmetic import rounded
from tiling.kernel.lanes import Operand

NUMBERS = (*FLOATS, INT8, UINT8, INT16, INT32, INT64)
ANY_COUNT = (1, limits.TENSORS)
Attrs = Mapping[str, Any]
Item = TypeVar("Item")


class Mistake(Exception):
    """An expression that has no meaning. The caller knows where it stands."""

    kind: type[TilingError] = TilingError  # what the caller raises for it


class OtherDtype(Mistake):
    """A function is not served for this dtype."""

    kind = Unsupported


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """`op` names a function, or is "input", "const", "param" or "size".

    A function that is defined by others keeps that definition as its `expansion`. The kernel follows the
    expansion, and the reference the function's own meaning. A `weak` node depends on no input; like a
    number, it takes the type of the tensor that it meets.
    """

    op: str
    args: tuple[Node, ...]
    dtype: DType
    shape: Dims
    attrs: FrozenDict
    expansion: Node | None = None
    weak: bool = False


# A plain number has no type until it meets a tensor.
Term = Node | int | float


@dataclass(frozen=True)
class Function:
    """All that the project knows of one function.

    `meaning(f, *operands, **attrs)` says what it computes, with the primitives of `f`. Given numbers it
    folds constants, and given arrays it is the reference. The kernel is written without it: either by
    `lower(code, *operands, **attrs)` as instructions, or by `expand(graph, *nodes, **attrs)` as other
    functions. `build` checks the operands and makes the node; by default it gives them one type.
    """

    name: str
    summary: str
    dtypes: tuple[DType, ...]
    meaning: Callable[..., Any]
    lower: Callable[..., Operand] | None = None
    expand: Callable[..., Term] | None = None
    build: Callable[[Graph, Function, Sequence[Term], Attrs], Term | list[Node]] | None = None
    inputs: tuple[int, int] = (1, 1)
    attrs: tuple[Attr, ...] = ()
    aliases: tuple[str, ...] = ()
    # How often `lower` rounds a float. That decides whether float16 can stay float16.
    rounds: Literal["never", "once", "often"] = "often"
    result: DType | None = None  # if it is not the operands' type
    unconverted: int = 0  # how many leading operands reach `lower` in whatever type they have
    pointwise: bool = True


class Graph:
    def __init__(self, functions: Mapping[str, Function], dtypes: Sequence[DType], sizes: Sizes) -> None:
        self.functions, self.sizes = functions, sizes
        self._known: dict[object, Node] = {}
        self.pointwise = True  # whether no function has named an axis
        self.inputs = [
            self.node("input", (), dtype, shape, index=index)
            for index, (dtype, shape) in enumerate(zip(dtypes, sizes.inputs, strict=True))
        ]
        self.params: dict[str, int | float] = {}  # a value is an int if it has met an integer tensor
        self.input_names: Sequence[str] = ()  # for a generated operator; x0, x1, ... if empty
        self.warnings: list[str] = []
        floats = {dtype for dtype in dtypes if dtype in FLOATS}
        # The type of a result that only numbers and conditions feed, such as where(x0 > 0, 1.0, -1.0).
        self._usual = floats.pop() if len(floats) == 1 else FLOAT32
        self._has_floats = any(dtype in FLOATS for dtype in dtypes)

    def node(
        self, op: str, args: Sequence[Node], dtype: DType, shape: Dims | None = None, **attrs: Any
    ) -> Node:
        """Without `shape`, the operands broadcast."""
        operands = list(map(id, args))
        if op in ("add", "mul", "and", "or", "xor"):
            operands.sort()
        key = op, *operands, dtype, shape, repr(attrs)  # by repr, since 0.0 and -0.0 are equal
        if key not in self._known:
            shape = self.broadcast(arg.shape for arg in args) if shape is None else shape
            function, expansion = self.functions.get(op), None
            self.pointwise &= function is None or function.pointwise
            if function and function.expand:
                expansion = self.typed(function.expand(self, *args, **attrs), dtype)
            weak = op != "input" and all(arg.weak for arg in args)
            self._known[key] = Node(op, tuple(args), dtype, shape, FrozenDict(attrs), expansion, weak)
        return self._known[key]

    def param(self, name: str, value: int | float) -> Node:
        """A number that the kernel reads from its tiling data."""
        self.params[name] = rounded(value, FLOAT32)
        return self.node("param", (), FLOAT32, (), name=name, value=value)

    def attributes(self, attrs: Attrs, names: Iterable[str]) -> Attrs:
        """With these numbers as parameters, so that a generated operator can take them at run time."""
        given = (name for name in names if attrs[name] is not None)
        finite = (name for name in given if math.isfinite(rounded(attrs[name], FLOAT32)))
        return {**attrs, **{name: self.param(name, attrs[name]) for name in finite}}

    def reshaped(self, x: Node, shape: Dims) -> Node:
        """An input's elements in the same order, under another shape."""
        assert x.op == "input"
        return self.node("input", (), x.dtype, shape, **x.attrs)

    def call(self, name: str, *terms: Term, **attrs: Any) -> Any:
        """A function by its name. The result is a term, or a list of nodes for `split`."""
        function = self.functions[name]
        return self.called(function, terms, resolve_attrs(name, function.attrs, attrs))

    def called(self, function: Function, terms: Sequence[Term], attrs: Attrs) -> Term | list[Node]:
        if function.build:
            return function.build(self, function, terms, attrs)
        return self.apply(function, terms, **attrs)

    def apply(self, function: Function, terms: Sequence[Term], **attrs: Any) -> Term:
        """A pointwise function of operands that are first brought to a common type."""
        if not any(isinstance(term, Node) for term in terms):
            return _fold(function, terms, attrs)
        dtype = self.common(terms, function.dtypes)
        if dtype.is_float and not any(map(is_tensor, terms)):
            dtype = FLOAT32
        args = [self.typed(term, dtype, function.rounds == "never") for term in terms]
        return self.node(function.name, args, function.result or dtype, **attrs)

    def common(self, terms: Sequence[Term], accepted: Sequence[DType]) -> DType:
        """Mixed floats become float32 and mixed integers the wider; a bool takes the type that it meets."""
        given = {term.dtype for term in terms if isinstance(term, Node) and is_tensor(term)}
        dtypes = given - {BOOL}
        if not dtypes:
            numbers = [term for term in terms if not is_tensor(term) and not isinstance(term, bool)]
            if BOOL in accepted and not numbers:
                return BOOL
            whole = not self._has_floats and INT32 in accepted and all(type(n) is int for n in numbers)
            usual = INT32 if whole else self._usual
            dtypes = {usual} if numbers and usual in accepted else given or {FLOAT32}
        for dtype in sorted(dtypes):
            if dtype not in accepted:
                raise OtherDtype(f"takes {', '.join(accepted)}, not {dtype}")
        if len({dtype.is_float for dtype in dtypes}) > 1:
            raise Mistake(f"cannot mix {' and '.join(sorted(dtypes))}; cast one to the other's type")
        if {INT8, UINT8} <= dtypes:
            dtypes = dtypes | {INT16}
        widest = max(dtypes, key=lambda dtype: dtype.itemsize)
        return FLOAT32 if widest.is_float and len(dtypes) > 1 else widest

    def typed(self, term: Term, dtype: DType, exact: bool = True) -> Node:
        """Arithmetic keeps a number in float32; whatever compares or returns it rounds it to the type."""
        if isinstance(term, Node):
            if term.dtype == dtype or (not is_tensor(term) and dtype.is_float and not exact):
                return term
            if not is_tensor(term) and dtype.is_int:
                term = self._whole_param(term, dtype)
            return self.node("cast", (term,), dtype, to=dtype, source=term.dtype)
        if dtype.is_float:
            return self.node("const", (), dtype, (), value=rounded(term, dtype if exact else FLOAT32))
        return self.node("const", (), dtype, (), value=_whole(term, dtype))

    def _whole_param(self, term: Node, dtype: DType) -> Node:
        if term.op != "param":
            raise Mistake(f"works on {dtype} here, but arithmetic on parameters alone is done in float32")
        name, value = term.attrs["name"], _whole(term.attrs["value"], dtype)
        self.params[name] = _whole(value, INT32)
        return self.node("param", (), INT32, (), name=name, value=value)

    def broadcast(self, shapes: Iterable[Dims]) -> Dims:
        distinct, value = list(dict.fromkeys(shapes)), self.sizes.shape
        rank = max(map(len, distinct))
        result: list[Size] = [1] * rank
        owners = [distinct[0]] * rank
        for shape in distinct:
            for axis, size in enumerate(shape, rank - len(shape)):
                if result[axis] == 1:
                    result[axis], owners[axis] = size, shape
                elif size != 1 and not self.sizes.equate(result[axis], size):
                    one, other = value((result[axis], size))
                    clash = f"axis {axis - rank} is {one:,} in one and {other:,} in the other"
                    raise TilingError(
                        "inputs", f"{value(owners[axis])} and {value(shape)} do not broadcast: {clash}"
                    )
        ones = [size == 1 for size in result]
        if all([size == 1 for size in (1,) * (rank - len(shape)) + shape] != ones for shape in distinct):
            self.check_limit(tuple(result), "they broadcast")
        return tuple(result)

    def check_limit(self, shape: Dims, how: str) -> None:
        if not self.sizes.holds(product(shape) <= limits.ELEMENTS):
            shown = show(self.sizes.shape(shape))
            raise TilingError("inputs", f"{how} to {shown}, above the limit of 2^48 elements")


def is_tensor(term: Term) -> bool:
    """Whether a term has a type of its own. A condition does, even one on parameters alone."""
    return isinstance(term, Node) and (not term.weak or term.dtype != FLOAT32)


def tensor(term: Term, accepted: Sequence[DType], role: str = "") -> Node:
    """An operand that must be a tensor of one of these types."""
    if not isinstance(term, Node):
        raise Mistake(f"takes a tensor{role}, not the number {term:g}")
    if term.dtype not in accepted:
        raise (Mistake if role else OtherDtype)(f"takes {', '.join(accepted)}{role}, not {term.dtype}")
    return term


def ordered(roots: Iterable[Item], operands: Callable[[Item], Iterable[Item]]) -> list[Item]:
    """All that the roots depend on, each after its operands. A long sum is too deep for recursion."""
    order: list[Item] = []
    seen: set[Item] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        item, ready = stack.pop()
        if ready:
            order.append(item)
        elif item not in seen:
            seen.add(item)
            stack.append((item, True))
            stack += [(operand, False) for operand in reversed(list(operands(item)))]
    return order


def _whole(number: int | float, dtype: DType) -> int:
    span = dtype.values
    if not span.start <= number < span.stop or number != int(number):
        raise Mistake(f"works on {dtype} here, which cannot hold {number}")
    return int(number)


def _fold(function: Function, numbers: Sequence[Term], attrs: Attrs) -> Term:
    if function.dtypes == (BOOL,) and not all(isinstance(number, bool) for number in numbers):
        raise Mistake("takes conditions, not numbers")
    try:
        result: int | float = function.meaning(NUMBERS_ALONE, *numbers, **attrs)
        if not math.isnan(result):
            return result
    except (ArithmeticError, ValueError):
        pass
    raise Mistake(f"has no value for {', '.join(f'{number:g}' for number in numbers)}")
