"""Tiling keys. A key is decimal digits, few enough to survive JSON."""

from collections.abc import Sequence

from tiling.core.dtypes import ALL, DType
from tiling.graph.pointwise import CASTABLE

KEYED_INPUTS = 4
# The digits of the methods that only operators with a step of their own have.
GATHERED, SORTED, SORTED_ACROSS_CORES = 5, 6, 7
_OTHERS = [dtype for dtype in ALL if dtype not in CASTABLE]


def _digit(dtype: DType) -> int:
    return CASTABLE.index(dtype) + 1 if dtype in CASTABLE else 0


def tiling_key(kind: int, axes: int, inputs: Sequence[tuple[DType, int]], output: DType) -> int:
    """Two digits for the kind of kernel, and two for its merged axes; a flat kernel has 0 for both.

    Then for each of the first inputs its dtype and how it is read, and last the first output's dtype.
    """
    operands = "".join(f"{_digit(dtype)}{access}" for dtype, access in inputs[:KEYED_INPUTS])
    return int(f"{kind:02}{axes:02}{operands}{_digit(output)}")


def step_key(method: int, buffering: int, form: int, inputs: Sequence[DType], output: DType) -> int:
    """For an operator with a step of its own, whose `form` stands in the place of the merged axes.

    Its inputs are read in one way, so their second digit tells apart the dtypes whose first is 0. Where
    there is none, the output stands in.
    """
    operands = [(dtype, _OTHERS.index(dtype) + 1 if dtype in _OTHERS else 0) for dtype in inputs or [output]]
    return tiling_key(10 * method + buffering, form, operands, output)
