"""TopK: the k largest or smallest elements along an axis, and their indices."""

from tiling.ops.topk.variant import OPERATOR

OPERATORS = (OPERATOR,)
