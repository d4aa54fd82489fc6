"""Operators that only move or place data: Concat, Split, Gather, Shape and ConstantOfShape."""

from tiling.ops.movement import concat, constants, gather

OPERATORS = (*concat.OPERATORS, gather.OPERATOR, *constants.OPERATORS)
