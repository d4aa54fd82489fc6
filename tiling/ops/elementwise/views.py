"""How a kernel sees an input: broadcast, transposed or sliced, all as strides over the output's axes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from tiling.core import limits
from tiling.core.axes import axes_of, axis_of
from tiling.core.errors import TilingError, show
from tiling.core.shapes import Shape, TensorSpec


class View(NamedTuple):
    """The element at an index lies `start` plus the index times `strides` into the tensor."""

    shape: Shape
    strides: tuple[int, ...]
    start: int = 0

    @staticmethod
    def dense(shape: Shape) -> "View":
        return View(shape, tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))))

    def permuted(self, perm: Sequence[int]) -> "View":
        return View(tuple(self.shape[a] for a in perm), tuple(self.strides[a] for a in perm), self.start)


class Viewer(Protocol):
    """Makes the operands of an expression from a kernel's inputs."""

    def __hash__(self) -> int: ...

    def views(self, inputs: Sequence[TensorSpec]) -> list[View]: ...

    def arrays(self, inputs: Sequence[Any]) -> list[Any]:
        """The same by NumPy's own means, for the reference."""


def permutation(perm: Sequence[int] | None, shape: Shape, argument: str) -> tuple[int, ...]:
    """With none given, the axes are reversed."""
    if perm is None:
        return tuple(reversed(range(len(shape))))
    if len(perm) != len(shape):
        raise TilingError(argument, f"the permutation {list(perm)} must name each axis of {list(shape)} once")
    return axes_of(perm, shape, argument)


class Operands(NamedTuple):
    """The inputs as they are, then some of them transposed.

    With `axis`, the inputs after the first are scalars, or 1-D along that axis of the first.
    """

    transposed: tuple[tuple[int, tuple[int, ...] | None], ...] = ()
    axis: int | None = None

    def _shapes(self, shapes: list[Shape]) -> list[Shape]:
        if self.axis is None:
            return shapes
        if all(math.prod(shape) == 1 for shape in shapes[1:]):
            return [shapes[0], *[()] * (len(shapes) - 1)]
        x, axis = shapes[0], axis_of(self.axis, shapes[0])
        for shape in shapes[1:]:
            if shape != (x[axis],):
                wanted = f"one element, or [{x[axis]}] for axis {self.axis} of {list(x)}"
                raise TilingError("inputs", f"a scale and its zero point have {wanted}, not {list(shape)}")
        return [x, *[(x[axis], *[1] * (len(x) - 1 - axis))] * (len(shapes) - 1)]

    def views(self, inputs: Sequence[TensorSpec]) -> list[View]:
        plain = list(map(View.dense, self._shapes([spec.shape for spec in inputs])))
        turned = [(plain[i], permutation(perm, plain[i].shape, "attrs.expr")) for i, perm in self.transposed]
        return plain + [view.permuted(perm) for view, perm in turned]

    def arrays(self, inputs: Sequence[Any]) -> list[Any]:
        shapes = self._shapes([x.shape for x in inputs])
        plain = [x.reshape(shape) for x, shape in zip(inputs, shapes, strict=True)]
        return plain + [plain[i].transpose(perm) for i, perm in self.transposed]


def broadcast(shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes))
    result, owners = [1] * rank, [shapes[0]] * rank
    for shape in shapes:
        for axis, size in enumerate(shape, rank - len(shape)):
            if size != 1 and result[axis] not in (1, size):
                clash = f"axis {axis - rank} is {result[axis]:,} in one and {size:,} in the other"
                raise TilingError(
                    "inputs", f"{list(owners[axis])} and {list(shape)} do not broadcast: {clash}"
                )
            if size != 1:
                result[axis], owners[axis] = size, shape
    if math.prod(result) > limits.ELEMENTS:
        raise TilingError("inputs", f"they broadcast to {show(result)}, above the limit of 2^48 elements")
    return tuple(result)


def merge(views: Sequence[View], output: Shape) -> tuple[View, ...]:
    """The views over the output's axes, without those of 1, and with neighbours joined where all allow it."""
    dims: list[int] = []
    columns: list[list[int]] = []
    for axis, size in enumerate(output, -len(output)):
        if size != 1:
            column = [
                v.strides[axis] if -axis <= len(v.shape) and v.shape[axis] == size else 0 for v in views
            ]
            if columns and columns[-1] == [stride * size for stride in column]:
                dims[-1], columns[-1] = dims[-1] * size, column
            else:
                dims.append(size)
                columns.append(column)
    if not dims:
        dims, columns = [1], [[1] * len(views)]
    return tuple(View(tuple(dims), tuple(c[i] for c in columns), view.start) for i, view in enumerate(views))
