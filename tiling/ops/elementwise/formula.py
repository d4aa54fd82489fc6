"""What an elementwise kernel computes, apart from sizes."""

from typing import NamedTuple

from tiling.core.dtypes import DType
from tiling.ops.elementwise.graph import Nodes
from tiling.ops.elementwise.views import Viewer


class Formula(NamedTuple):
    """The graph's leaves are operands: one for each input, then further views of some of them."""

    nodes: Nodes
    dtypes: tuple[DType, ...]  # of the kernel's inputs
    viewer: Viewer
    more: tuple[int, ...] = ()  # the input behind each further operand

    @property
    def sources(self) -> tuple[int, ...]:
        return (*range(len(self.dtypes)), *self.more)

    @property
    def operand_dtypes(self) -> list[DType]:
        return [self.dtypes[source] for source in self.sources]

    @property
    def names(self) -> list[str]:
        plain = [f"x{i}" for i in range(len(self.dtypes))]
        return plain + [f"x{source}View{i}" for i, source in enumerate(self.more)]

    @property
    def used(self) -> list[int]:
        return [node.value for node in self.nodes if node.op == "input"]
