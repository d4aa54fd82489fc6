"""Operators that only move or place data: Concat, Split, Gather, GatherND, Shape and ConstantOfShape."""

from tiling.ops.movement import concat, constants, gather

OPERATORS = (*concat.OPERATORS, *gather.OPERATORS, *constants.OPERATORS)
