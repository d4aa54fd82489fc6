"""Rows of a table, chosen by a tensor of indices. A kernel fetches them as it loads."""

from tiling.core import dtypes
from tiling.core.errors import TilingError, Unsupported
from tiling.graph.graph import Function, Graph, Node

LOOKUP = Function(
    "lookup",
    "Rows of a table",
    dtypes.ALL,
    lambda f, table, indices: f.take(table, indices),
    rounds="never",
    pointwise=False,
)


def looked_up(g: Graph, table: Node, indices: Node, role: str) -> Node:
    """`indices` ends in an axis of size 1 for each axis of a row. A negative index counts from the end."""
    if table.op != "input" or indices.op != "input":
        raise Unsupported("attrs.expr", f"{role} and the tables that it indexes must be inputs, not computed")
    if not g.sizes.holds(table.shape[0] > 0):
        raise TilingError("inputs", f"the table that {role} indexes has no rows")
    return g.node("lookup", (table, indices), table.dtype, g.broadcast([table.shape[1:], indices.shape]))
