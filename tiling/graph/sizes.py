"""The sizes of a request as symbols, so that one kernel and one host function serve many shapes."""

import math
from collections.abc import Sequence

from tiling.core.shapes import Shape
from tiling.kernel.expr import Expr, Scalar, equal, substitute, var, walk

Size = Expr | int
Dims = tuple[Size, ...]


def product(sizes: Sequence[Size]) -> Size:
    return math.prod(sizes)


class Sizes:
    """A size of 1 is the number 1, and any other is a symbol.

    Code that has to decide by a size asks here. It is answered for the request at hand, and the answer is
    noted as a condition under which the resulting kernel serves another request.
    """

    def __init__(self, shapes: Sequence[Shape]) -> None:
        self._values: dict[Expr, Scalar] = {}
        self._same: dict[Expr, Size] = {}
        self._canonical: dict[Expr, Scalar] = {}
        # The kernel is right only where the required conditions hold. Where a preferred one fails it is
        # still right, but the planner would write a simpler one.
        self.required: dict[Expr, None] = {}
        self.preferred: dict[Expr, None] = {}
        self.derived_ones: list[bool] = []  # for each derived size in turn, whether it came to 1
        self.inputs: list[Dims] = [
            tuple(1 if size == 1 else self.symbol(f"x{i}Dim{axis}", size) for axis, size in enumerate(shape))
            for i, shape in enumerate(shapes)
        ]

    def symbol(self, name: str, value: int) -> Expr:
        self._values[var(name)] = value
        return var(name)

    def value(self, size: Scalar) -> int:
        """In the request at hand."""
        return int(substitute(size, self._values.__getitem__, self._values))

    def shape(self, dims: Dims) -> list[int]:
        return list(map(self.value, dims))

    def holds(self, condition: Expr | bool) -> bool:
        answer = bool(self.value(condition))
        if isinstance(condition, Expr):
            self.required[condition if answer else equal(condition, False)] = None
        return answer

    def derived(self, size: Size) -> Size:
        """A size that is worked out from others, such as the length of a slice."""
        self.derived_ones.append(self.equate(size, 1))
        return 1 if self.derived_ones[-1] else size

    def equate(self, a: Size, b: Size) -> bool:
        """Whether two sizes are equal. If so, `canonical` gives one expression for both from now on."""
        a, b = self.canonical(a), self.canonical(b)
        if self.value(a) != self.value(b):
            if isinstance(differ := equal(equal(a, b), False), Expr):
                self.preferred[differ] = None
            return False
        if a != b:
            self.required[equal(a, b)] = None
            simple, other = sorted((a, b), key=lambda size: sum(1 for _ in walk(size)))
            assert isinstance(other, Expr)
            self._same[other] = simple
            self._canonical.clear()
        return True

    def alike(self, a: Dims, b: Dims) -> bool:
        """`equate` for whole shapes."""
        pairs = list(zip(a, b, strict=True))
        differing = [pair for pair in pairs if self.value(pair[0]) != self.value(pair[1])]
        return all(self.equate(*pair) for pair in differing or pairs)

    def canonical(self, size: Size) -> Size:
        def swap(part: Expr) -> Size:
            return self.canonical(self._same[part]) if part in self._same else part

        same: Size = substitute(size, swap, self._canonical)
        return same
