"""Sort32 and MrgSort, which put records of a score and an index in order."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from platform_profiles import Platform
from tiling.kernel.expr import evaluator
from tiling.kernel.instructions import INSTRUCTIONS, MAX_REPEATS, MAX_RUN, SORT_RUN
from tiling.kernel.program import Call, Ref
from tiling.simulator.numpy.machine import Core
from tiling.simulator.numpy.vectors import Access, V, check_overlap, describe


def compile_sort(call: Call, platform: Platform) -> Callable[[Core], None]:
    name, entry = call.name, INSTRUCTIONS[call.name]
    dst = Access(call.dst, entry.result, name, writes=True)
    operands: list[Any] = [
        Access(arg, kind, name) if isinstance(arg, Ref) else evaluator(arg)
        for arg, kind in zip(call.args, entry.operands, strict=False)
    ]
    tensors, count_of = [each for each in operands if isinstance(each, Access)], evaluator(call.count)

    def run(core: Core) -> None:
        if core.trace is not None:
            core.trace.append(describe(call, [dst, *operands], core, count_of(core.scope)))
        count, length = count_of(core.scope), operands[1](core.scope) if call.mode else SORT_RUN
        runs = [length, count - length] if call.mode == "two" else [length] * (4 if call.mode else 1)
        if not _issues(core, name, count, runs):
            return
        core.time[V] += 1
        sizes = runs if call.mode == "two" else [count] * len(tensors)
        spans: list[Any] = [access.span(core, size) for access, size in zip(tensors, sizes, strict=True)]
        target = dst.span(core, count)
        if target is None or None in spans:
            return
        for span in spans:
            if span.start < target.stop and target.start < span.stop:
                check_overlap(core, name, entry.in_place, span, target)
        about = SimpleNamespace(mode=call.mode, count=count, length=length)
        values = [core.ub[span].view(access.dtype) for access, span in zip(tensors, spans, strict=True)]
        core.ub[target].view(np.uint32)[:] = entry.meaning(np, about, *values)
        # One unwritten record leaves the order of its whole repeat in doubt.
        repeats = count // sum(runs)
        spoiled = np.any([core.unset[span].reshape(repeats, -1).any(axis=1) for span in spans], axis=0)
        core.unset[target].reshape(repeats, -1)[:] = 0xFF * spoiled[:, None]

    return run


def _issues(core: Core, name: str, count: int, runs: list[int]) -> bool:
    """Whether `count` records are a number of repeats of these runs that the instruction takes."""
    if count <= 0 or min(runs) <= 0:
        core.fault("bad_count", name, "", f"{count:,} records in runs of {runs}")
    elif count % sum(runs):
        core.fault("misaligned", name, "", f"{count:,} records are no whole repeats of {sum(runs):,}")
    elif max(runs) > MAX_RUN or count // sum(runs) > MAX_REPEATS:
        limits = f"the limits are {MAX_REPEATS} repeats, and {MAX_RUN:,} records in a run"
        core.fault("instruction_limit", name, "", f"{count:,} records in runs of {runs}; {limits}")
    else:
        return True
    return False
