"""A vector instruction as a step of a core.

A kernel makes the same few calls again and again. So a call is checked, and its views of UB are made, once
for each set of addresses and parameters; after that it costs little more than its NumPy functions.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from platform_profiles import Platform
from tiling.core.arrays import numpy_dtype
from tiling.kernel import hardware, rules
from tiling.kernel.evaluation import compiled, compiled_tuple
from tiling.kernel.expr import Expr
from tiling.kernel.hardware import Fault
from tiling.kernel.instructions import INSTRUCTIONS
from tiling.kernel.program import Call, Ref
from tiling.kernel.repeats import steps_of
from tiling.simulator.launch import POISON
from tiling.simulator.numpy import repeats, sorts, vectors
from tiling.simulator.numpy.machine import REMEMBERED, Action, Core, Issue, Memory, V

LONGEST_RECORDING = 2**16  # actions


class Prepared(NamedTuple):
    faults: list[Fault]
    spans: list[rules.Span]
    actions: list[Action]


def compile_call(call: Call, platform: Platform) -> Callable[[Core], None]:
    name, entry = call.name, INSTRUCTIONS[call.name]
    tensors = [rules.local_of(ref) for ref in rules.tensors_of(call)]
    values_of = compiled_tuple(rules.call_parameters(call))
    given = [] if entry.result == "records" else [arg for arg in call.args if not isinstance(arg, Ref)]
    # The actions hold these arrays, so a scalar that changes is written into its array.
    scalars = [np.array(0 if isinstance(arg, Expr) else arg).astype(numpy_dtype(call.dtype)) for arg in given]
    varying = [
        (cell, compiled(arg)) for cell, arg in zip(scalars, given, strict=True) if isinstance(arg, Expr)
    ]
    form = repeats if call.repeat else sorts if entry.result == "records" else vectors
    known: dict[tuple[Any, ...], Prepared] = {}
    met: list[Fault] = []  # by the actions, in the data

    def prepare(core: Core, values: Sequence[int], memories: Sequence[Memory]) -> Prepared:
        faults, spans = rules.check_call(call, values, [memory.size for memory in memories], platform)
        actions: list[Action] = []
        if spans and (clashes := list(rules.scratch_faults(call, core.allocated, platform.arch))):
            faults += clashes
            scratch = core.planes[:, hardware.SCRATCH_ADDRESS[platform.arch] :][:, : hardware.SCRATCH_BYTES]
            actions.append(partial(scratch.fill, POISON))
        places = [memory.place(span) for memory, span in zip(memories, spans, strict=False)]
        if places and all(map(core.holds, places)):
            # Two buffers meet only if one overflows, which has been reported.
            shared = [memory is memories[0] for memory in memories]
            issue = Issue(
                call, platform.arch, core.planes, values[len(tensors) :], places, shared, scalars, met
            )
            overlaps, work = form.prepare(issue)
            faults += overlaps
            actions += work
        return Prepared(faults, spans, actions)

    def run(core: Core) -> None:
        core.counts.vector_instructions += 1
        values = values_of(core.scope)
        if core.trace is not None:
            core.trace.append(_describe(call, values, core))
        memories = [core.memory_of(local, name) for local in tensors]
        key = values, *[memory.key for memory in memories]
        if (prepared := known.get(key)) is None:
            if len(known) >= REMEMBERED:
                known.clear()
            prepared = known[key] = prepare(core, values, memories)
        faults, spans, actions = prepared
        core.time[V] += 1
        writes = True
        for memory, (low, high) in zip(memories, spans, strict=False):
            core.touch(memory, V, writes, low, high, name)
            writes = False
        if varying:
            settings = [
                partial(cell.__setitem__, ..., np.array(value(core.scope))) for cell, value in varying
            ]
            actions = [*settings, *actions]
        for action in actions:
            action()
        if core.recording:
            core.recording.add(tensors, spans, actions)
            if len(core.recording.actions) > LONGEST_RECORDING:
                core.recording = None
        if faults or met:
            core.report(name, faults + met)
            met.clear()

    return run


def _describe(call: Call, values: Sequence[int], core: Core) -> str:
    rest = iter(values)
    dst, *sources = (
        f"{arg.base.name}[{next(rest)}]".removesuffix("[0]")
        if isinstance(arg, Ref)
        else f"{compiled(arg)(core.scope):g}"
        for arg in (call.dst, *call.args)
    )
    if call.repeat:
        mask, times, strides, block_strides = steps_of(list(rest))
        extent = f"{times} x {mask} x {call.dtype}, strides {strides}, block strides {block_strides}"
    else:
        extent = f"{next(rest)} x {call.dtype}" + (f", {call.mode}" if call.mode else "")
    return f"{call.name} {dst} <- {', '.join(sources)}, {extent}"
