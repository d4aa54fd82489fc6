"""Transpose and Slice: a strided view of the input, copied box by box as elementwise operands are."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tiling.core import dtypes
from tiling.core.axes import axes_of, integers_attr
from tiling.core.errors import TilingError
from tiling.core.shapes import Shape, TensorSpec
from tiling.ops.elementwise import planning
from tiling.ops.elementwise.formula import Formula
from tiling.ops.elementwise.graph import Node
from tiling.ops.elementwise.views import View, Viewer, permutation
from tiling.ops.operator import Operator, Tensors
from tiling.plans import Plan, Settings


class Transposed(NamedTuple):
    perm: tuple[int, ...] | None

    def views(self, inputs: Sequence[TensorSpec]) -> list[View]:
        shape = inputs[0].shape
        return [View.dense(shape).permuted(permutation(self.perm, shape, "attrs.perm"))]

    def arrays(self, inputs: Sequence[Any]) -> list[Any]:
        return [inputs[0].transpose(self.perm)]


class Sliced(NamedTuple):
    starts: tuple[int, ...]
    ends: tuple[int, ...]
    axes: tuple[int, ...] | None
    steps: tuple[int, ...] | None

    def _slices(self, shape: Shape) -> list[slice]:
        count = len(self.starts)
        axes = range(count) if self.axes is None else self.axes
        steps = (1,) * count if self.steps is None else self.steps
        for name, values in (("ends", self.ends), ("axes", axes), ("steps", steps)):
            if len(values) != count:
                raise TilingError(
                    f"attrs.{name}", f"{list(values)} must be as long as starts, {list(self.starts)}"
                )
        if count > len(shape):
            reason = f"{list(self.starts)} has more values than the shape {list(shape)} has axes"
            raise TilingError("attrs.starts", reason)
        if 0 in steps:
            raise TilingError("attrs.steps", f"a step cannot be 0, as in {list(steps)}")
        slices = [slice(None)] * len(shape)
        for axis, start, end, step in zip(axes_of(axes, shape), self.starts, self.ends, steps, strict=True):
            # ONNX clamps a start before the front to 0 in both directions, Python only going forward.
            slices[axis] = slice(max(start, -shape[axis]), end, step)
        return slices

    def views(self, inputs: Sequence[TensorSpec]) -> list[View]:
        shape, strides, _ = View.dense(inputs[0].shape)
        taken = [range(size)[part] for size, part in zip(shape, self._slices(shape), strict=True)]
        steps = tuple(part.step * stride for part, stride in zip(taken, strides, strict=True))
        start = sum(part.start * stride for part, stride in zip(taken, strides, strict=True))
        return [View(tuple(map(len, taken)), steps, start)]

    def arrays(self, inputs: Sequence[Any]) -> list[Any]:
        index = *self._slices(inputs[0].shape), ...  # the ellipsis keeps a scalar an array
        return [inputs[0][index]]


def _moved(settings: Settings, inputs: Tensors, viewer: Viewer) -> Plan:
    dtype = inputs[0].dtype
    return planning.plan(settings, Formula((Node("input", (), dtype, 0),), (dtype,), viewer), inputs)


OPERATORS = (
    Operator(
        "transpose",
        "The axes in another order",
        lambda settings, inputs: _moved(settings, inputs, Transposed(**settings.attrs)),
        dtypes.ALL,
        attrs=(integers_attr("perm", "the input axis behind each output axis; reversed if not given"),),
        aliases=("TransposeD", "permute"),
    ),
    Operator(
        "slice",
        "A part of a tensor, with any steps",
        lambda settings, inputs: _moved(settings, inputs, Sliced(**settings.attrs)),
        dtypes.ALL,
        attrs=(
            integers_attr("starts", "the first index along each axis", required=True),
            integers_attr("ends", "the index to stop before", required=True),
            integers_attr("axes", "the axes sliced; the first ones if not given"),
            integers_attr("steps", "1 if not given; a negative one goes backwards"),
        ),
    ),
)
