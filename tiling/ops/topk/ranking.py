"""What the kernels of TopK, ArgMax and ArgMin share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tiling.core.dtypes import FLOAT16, INT16, INT32, DType
from tiling.graph.sizes import Size
from tiling.kernel import hardware
from tiling.kernel.arithmetic import Arithmetic
from tiling.kernel.expr import field
from tiling.kernel.lanes import Value
from tiling.ops.steps import Stepped
from tiling.plans import Plan, Verdict
from tiling.schedule.grid import Axis

PARTS = Axis("part", field("partNum"), 1)  # of the axis, if cores share it
LARGEST_FLOAT32_BITS = 0x7F7FFFFF


class Task(NamedTuple):
    """The input as outer x length x inner. A line is what one (outer, inner) pair has along the axis."""

    dtype: DType
    outer: Size
    length: Size
    inner: Size
    largest: bool
    k: int = 1
    last: bool = False  # whether the last of equal elements wins
    values: bool = True  # whether the elements are an output, before their indices


def narrowed(code: Arithmetic, x: Value, dtype: DType) -> Value:
    """A float32 back in the type that it came from, infinities and NaN included."""
    narrow = code.convert(x, dtype)
    if dtype != FLOAT16 or code.k.platform.arch not in hardware.SATURATING:
        return narrow
    # The cast has made inf the largest number, whose bits are 1 less, and NaN 0, whose bits less 1 are a NaN.
    excess = code.binary("Max", code.binary("Sub", code.unary("Abs", x).view(INT32), LARGEST_FLOAT32_BITS), 0)
    special, kind = (code.binary("Min", excess, most) for most in (1, 2))
    change = code.binary("Sub", code.binary("Mul", special, 3), code.binary("Mul", kind, 2))
    return code.binary("Add", narrow.view(INT16), code.convert(change, INT16)).view(dtype)


class Ranking(Stepped):
    task: Task

    def verdicts(self, plan: Plan, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Verdict]:
        import numpy as np

        (x,), task, axis = inputs, self.task, plan.attrs["axis"]
        wide = x.astype(np.float64)
        places = np.indices(x.shape, sparse=True)[axis] * (-1 if task.last else 1)
        keys = np.broadcast_to(places, x.shape), -wide if task.largest else wide, ~np.isnan(wide)
        order = np.lexsort(keys, axis).take(np.arange(task.k), axis)
        indices = Verdict(order.reshape(outputs[-1].shape), order.reshape(outputs[-1].shape) != outputs[-1])
        if not task.values:
            return [indices]
        expected, values = np.take_along_axis(wide, order, axis), outputs[0].astype(np.float64)
        same = (expected == values) | (np.isnan(expected) & np.isnan(values))
        return [Verdict(expected.astype(x.dtype), ~same), indices]
