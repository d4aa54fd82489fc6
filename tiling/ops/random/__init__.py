"""RandomUniform, RandomUniformLike and Dropout: an element's random bits depend on the seed and its index."""

from tiling.ops.random.operators import OPERATORS

__all__ = ["OPERATORS"]
