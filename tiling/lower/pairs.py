"""Two pieces that take turns along an output's last axis are stored together, in elements of twice the width.

By itself, each would take one burst for every element.
"""

from collections.abc import Sequence

from tiling.core.dtypes import INT16, INT32, INT64
from tiling.kernel.integers import Halves
from tiling.kernel.lanes import Operand, Value
from tiling.lower.code import TileCode
from tiling.lower.transfers import Access
from tiling.schedule.pieces import Store, Stride

_WIDER = {2: INT32, 4: INT64}  # by the itemsize


def pairs_of(code: TileCode, stores: Sequence[Store]) -> dict[int, int]:
    """For the number of each pair's first piece, that of its second."""
    numbers = {(store.view, store.sizes): number for number, store in enumerate(stores)}
    return {
        first: numbers[second]
        for (view, sizes), first in numbers.items()
        if view.start == 0
        and view.strides[-1] == (1, 2)
        and (second := (view._replace(start=1), sizes)) in numbers
        and stores[first].formula.dtype.itemsize in _WIDER
        and code.has("ShiftRight", INT32)
    }


def paired(code: TileCode, first: Operand, second: Operand, access: Access) -> tuple[Value, Access]:
    """`access` is the first piece's. An output is dense, so with a last stride of 2 all others are even."""
    dtype, axes = access.base.dtype, access.roles & code.tile.axes
    low, high = (code.expanded(code.convert(code.lanes(x, dtype), dtype), axes) for x in (first, second))
    if dtype.itemsize == 4:
        value = code.joined(Halves(low.view(INT32), high.view(INT32)))
    else:
        low, high = (code.convert(x.view(INT16), INT32) for x in (low, high))
        value = code.binary("Add", code.binary("Mul", high, 2**16), code.bottom(low))
    strides = {role: Stride(step, unit // 2) for role, (step, unit) in access.strides.items()}
    digits = {role: [d._replace(stride=d.stride // 2) for d in own] for role, own in access.digits.items()}
    return value, Access(access.base.view(_WIDER[dtype.itemsize]), strides, digits, access.rows_go_on)
