"""Elementwise operators. Each is an expression graph; a single operator is the graph of one function."""

from tiling.ops.elementwise.operators import OPERATORS

__all__ = ["OPERATORS"]
