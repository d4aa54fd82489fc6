"""TopK, ArgMax and ArgMin: the extreme elements along an axis, and their indices."""

from tiling.ops.topk.operators import OPERATORS

__all__ = ["OPERATORS"]
