"""Sort32 and MrgSort, which put records of a score and an index in order."""

from types import SimpleNamespace

import numpy as np

from tiling.core.arrays import numpy_dtype
from tiling.kernel import rules
from tiling.kernel.hardware import Fault
from tiling.kernel.instructions import INSTRUCTIONS
from tiling.simulator.numpy.machine import Action, Issue
from tiling.simulator.numpy.vectors import overlap_faults


def prepare(issue: Issue) -> tuple[list[Fault], list[Action]]:
    call, (ub, unset), (target, *sources) = issue.call, issue.planes, issue.places
    count, runs = issue.values[0], rules.runs_of(call, *issue.values)
    about, repeats = SimpleNamespace(mode=call.mode, count=count, length=runs[0]), count // sum(runs)
    refs = rules.tensors_of(call)[1:]
    values = [ub[source].view(numpy_dtype(ref.dtype)) for source, ref in zip(sources, refs, strict=True)]

    def sort() -> None:
        ub[target].view(np.uint32)[:] = INSTRUCTIONS[call.name].meaning(np, about, *values)
        # One unwritten record leaves the order of its whole repeat in doubt.
        spoiled = np.any([unset[source].reshape(repeats, -1).any(axis=1) for source in sources], axis=0)
        unset[target].reshape(repeats, -1)[:] = 0xFF * spoiled[:, None]

    return overlap_faults(issue), [sort]
