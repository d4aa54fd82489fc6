"""Operators that combine elements along axes: the four reductions, and Softmax."""

from tiling.ops.reduction import reduce, softmax

OPERATORS = (*reduce.OPERATORS, softmax.OPERATOR)
