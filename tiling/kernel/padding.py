"""How far a kernel reaches in its tensors on a chip whose copies move whole blocks."""

from collections.abc import Callable, Mapping, Sequence

from tiling.kernel import program as ir
from tiling.kernel.expr import CORE, CORES, evaluator
from tiling.kernel.sampling import Sampler, Walk


def ends(program: ir.Program, fields: Mapping[str, object], block_dim: int) -> dict[ir.Tensor, int]:
    """For each tensor, the byte after the last that is copied in the first or last turn of any loop."""
    found: dict[ir.Tensor, int] = {}

    def step_for(statement: ir.Statement) -> Callable[[Walk], None]:
        if isinstance(statement, ir.GetValue):
            return lambda walk: walk.scope.update({statement.name: 0})
        assert isinstance(statement, ir.Copy)
        gm = statement.src if statement.loads else statement.dst
        tensor, end = gm.base, evaluator((gm.offset + statement.count) * gm.dtype.itemsize)
        assert isinstance(tensor, ir.Tensor)
        return lambda walk: found.update({tensor: max(found.get(tensor, 0), end(walk.scope))})

    def straight(statements: Sequence[ir.Statement]) -> list[Callable[[Walk], None]]:
        return [step_for(each) for each in statements if isinstance(each, ir.Copy | ir.GetValue)]

    sampler = Sampler(straight, inner=0)
    steps = [step for phase in program.phases for step in sampler.steps(phase)]
    for core in range(block_dim):
        walk = Walk({"tiling": fields, CORE.args[0]: core, CORES.args[0]: block_dim})
        for step in steps:
            step(walk)
    return found
