"""The NumPy engine: runs a program core by core, phase by phase, instruction by instruction."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np

from tiling.core.arrays import array_shape, numpy_dtype
from tiling.core.errors import TilingError
from tiling.kernel import hardware, rules
from tiling.kernel import program as ir
from tiling.kernel.evaluation import compiled
from tiling.kernel.expr import CORE, CORES
from tiling.kernel.sampling import unstaged
from tiling.simulator import traffic
from tiling.simulator.faults import Faults
from tiling.simulator.launch import POISON, Launch, Outcome
from tiling.simulator.numpy.calls import compile_call
from tiling.simulator.numpy.copies import compile_copy
from tiling.simulator.numpy.cube import compile_matmul
from tiling.simulator.numpy.machine import PIPES, Core, Counts, Halt, fresh_ub
from tiling.simulator.numpy.queues import compile_queue_op
from tiling.simulator.numpy.replays import replaying, stretches
from tiling.simulator.numpy.stores import Global, Log
from tiling.simulator.traffic import Region
from tiling.structs.layout import convert, int_range

TRACE_LINES = 100_000
Step = Callable[[Core], None]


def run(program: ir.Program, launch: Launch) -> Outcome:
    """The kernel learns its sizes from `launch.tiling_data` alone."""
    with np.errstate(all="ignore"):
        return _Run(program, launch).outcome()


class _Run:
    def __init__(self, program: ir.Program, launch: Launch) -> None:
        self.program, self.launch, self.faults = program, launch, Faults()
        self.deadline = time.monotonic() + (launch.time_limit or float("inf"))
        self.memory: list[Global] = []
        self.tensors: dict[ir.Tensor, list[Global]] = {}
        for tensor in program.tensors:
            for part in range(tensor.parts or 1):
                self.memory.append(self._global(tensor, part))
                self.tensors.setdefault(tensor, []).append(self.memory[-1])
        self.log, self.counts = Log(), Counts()
        self.trace: list[str] = []
        self.replays = launch.trace is None
        self.ub = fresh_ub(launch.platform)

    def _global(self, tensor: ir.Tensor, part: int) -> Global:
        launch, number = self.launch, len(self.memory)
        name = f"{tensor.name}[{part}]" if tensor.parts else tensor.name
        if tensor.role == "workspace":
            size = launch.workspace_bytes
            region = Region(name, tensor.role, size, tensor.dtype.itemsize)
            return Global(number, region, np.full(size, POISON, np.uint8), np.full(size, 0xFF, np.uint8))
        spec = (launch.input_specs if tensor.role == "input" else launch.output_specs)[tensor.index + part]
        region = Region(name, tensor.role, spec.nbytes, spec.dtype.itemsize)
        if tensor.role == "input":
            return Global(number, region, launch.inputs[tensor.index + part].reshape(-1).view(np.uint8))
        return Global(number, region, np.full(spec.nbytes, POISON, np.uint8))

    def outcome(self) -> Outcome:
        launch, program = self.launch, self.program
        phases = [self._block(phase, outermost=True) for phase in program.phases]
        for code, subject, text, *_ in rules.launch_faults(program, launch.block_dim, launch.platform):
            self.faults.add(code, "SyncAll", subject, text)
        fields = program.struct.unpack(launch.tiling_data)
        sized = list(hardware.allocations(program, fields, launch.platform.block_bytes))
        # A core is made when its turn comes and dropped after its last phase.
        cores: Any = (self._core(index, fields, sized) for index in range(launch.block_dim))
        for self.log.phase, phase in enumerate(phases):
            waiting = []
            for core in cores:
                core.enter_ub()
                with suppress(Halt):
                    _guarded(phase, core)
                    if phase is phases[-1]:
                        core.finish()
                    else:
                        core.knows = [core.time.copy() for _ in core.time]
                        waiting.append(core)
                self.log.end_phase(core)
                core.leave_ub(returns=core in waiting[-1:])
            cores = waiting

        memory = self.memory
        findings = traffic.findings(self.log.lasting(), [gm.region for gm in memory], launch.platform)
        findings += self.faults.findings()
        written = [gm.data for gm in memory if gm.region.role == "output"]
        outputs = [
            data.view(numpy_dtype(spec.dtype)).reshape(array_shape(spec))
            for data, spec in zip(written, launch.output_specs, strict=True)
        ]
        return Outcome(
            outputs, findings, traffic.statistics(self.log.moved()) | asdict(self.counts), self.trace
        )

    def _core(self, index: int, fields: dict[str, Any], sized: list[tuple[ir.Buffer, int]]) -> Core:
        scope = {"tiling": fields, CORE.args[0]: index, CORES.args[0]: self.launch.block_dim}
        core = Core(index, self.launch.platform, scope, self.faults, self.counts, self.ub)
        core.init_buffers(sized)
        if index == self.launch.trace:
            core.trace = self.trace
            for name, queue in core.queues.items():
                first = queue.slots[0]
                self.trace.append(f"InitBuffer {name}, {len(queue.slots)} x {first.size} B at {first.start}")
        return core

    def _block(self, block: ir.Block, outermost: bool) -> Step:
        steps: list[Step] = []
        for part, is_replayed in stretches(block) if self.replays else [(tuple(unstaged(block)), False)]:
            if is_replayed:
                self.replays = False  # its loops are part of its recording
                steps.append(replaying(part, self._block(part, outermost)))
                self.replays = True
            else:
                steps += [self._statement(statement, outermost) for statement in part]

        def run(core: Core) -> None:
            for step in steps:
                step(core)

        return run

    def _statement(self, statement: ir.Statement, outermost: bool) -> Step:
        platform = self.launch.platform
        if lacking := hardware.lacks(statement, platform):
            name = lacking.split()[0]
            return lambda core: core.fault("unsupported", name, lacking, f"{platform.name} has no {lacking}")
        match statement:
            case ir.Let():
                return _let(statement)
            case ir.Require(condition, code, text):
                holds = compiled(condition)
                return lambda core: (
                    None if holds(core.scope) else core.fault(code, "assert", text, text, elements=1)
                )
            case ir.For():
                return self._loop(statement, outermost)
            case ir.If(condition, then, otherwise):
                test, branches = compiled(condition), [self._block(b, outermost) for b in (otherwise, then)]
                return lambda core: branches[bool(test(core.scope))](core)
            case ir.QueueOp(op, local):
                return self._traced(f"{op} {local.name}, {local.buffer.name}", compile_queue_op(statement))
            case ir.Sync(setter, waiter) if setter in PIPES and waiter in PIPES:
                text = f"PipeBarrier {setter}" if setter == waiter else f"SetFlag, WaitFlag {setter}_{waiter}"
                pipes = PIPES[setter], PIPES[waiter]
                return self._traced(text, lambda core: core.wait_flag(core.set_flag(*pipes)))
            case ir.Copy(gm=ir.Ref(ir.Tensor() as tensor)):
                return compile_copy(statement, self.tensors[tensor], platform, self.log)
            case ir.Call():
                return compile_call(statement, platform)
            case ir.MatMul():
                return compile_matmul(statement, self.tensors, self.log, self._check_time)
            case ir.GetValue() | ir.SetValue():
                return _scalar_access(statement)
        return lambda core: None  # an event of the scalar unit

    def _traced(self, text: str, step: Step) -> Step:
        def run(core: Core) -> None:
            if core.trace is not None:
                core.trace.append(text)
            step(core)

        return step if self.launch.trace is None else run

    def _loop(self, loop: ir.For, outermost: bool) -> Step:
        count_of, body = compiled(loop.count), self._block(loop.body, outermost=False)

        def run(core: Core) -> None:
            count = count_of(core.scope)
            if count < 0:
                core.fault("bad_count", "for", loop.name, f"a loop runs {count:,} times")
            for core.scope[loop.name] in range(count):
                if outermost:
                    core.loop = core.scope[loop.name]
                if core.trace is not None:
                    self._trace_loop(core, loop.name)
                self._check_time()
                body(core)
            if outermost:
                core.loop = None

        return run

    def _check_time(self) -> None:
        if time.monotonic() > self.deadline:
            reason = f"the simulation was stopped after {self.launch.time_limit:g} s"
            raise TilingError("time_limit", f"{reason}; use a smaller shape or a larger tile")

    def _trace_loop(self, core: Core, name: str) -> None:
        if len(self.trace) < TRACE_LINES:
            self.trace.append(f"# {name} {core.scope[name]}")
        else:
            self.trace.append(f"# the trace ends here, past {TRACE_LINES:,} lines")
            core.trace = None


def _guarded(phase: Step, core: Core) -> None:
    """Overridden fields can make the kernel's own scalar code go wrong."""
    try:
        phase(core)
    except (ZeroDivisionError, IndexError) as error:
        core.report("scalar code", [rules.scalar_fault(error)])
        raise Halt from None


def _let(let: ir.Let) -> Step:
    value_of, span = compiled(let.value), int_range(let.ctype) or ()

    def run(core: Core) -> None:
        value = value_of(core.scope)
        core.scope[let.name] = kept = (
            value if type(value) is int and value in span else convert(let.ctype, value)
        )
        if kept != value and isinstance(kept, int):
            text = f"{let.name} is {value:,}, which its {let.ctype} keeps as {kept:,}"
            core.fault("int_overflow", "assignment", let.name, text)

    return run


def _scalar_access(statement: ir.GetValue | ir.SetValue) -> Step:
    name, ref = (
        type(statement).__name__,
        statement.src if isinstance(statement, ir.GetValue) else statement.dst,
    )
    local, size, dtype, index_of = (
        rules.local_of(ref),
        ref.dtype.itemsize,
        numpy_dtype(ref.dtype),
        compiled(ref.offset),
    )
    value_of = compiled(statement.value if isinstance(statement, ir.SetValue) else 0)

    def run(core: Core) -> None:
        core.counts.scalar_accesses += 1
        memory, low = core.memory_of(local, name), index_of(core.scope) * size
        place = slice(memory.start + low, memory.start + low + size)
        if not 0 <= low <= memory.size - size:
            core.report(name, rules.span_faults(local, memory.size, rules.Span(low, low + size), size))
        if not core.holds(place):
            raise Halt
        element = core.ub[place].view(dtype)
        if isinstance(statement, ir.GetValue):
            core.scope[statement.name] = element.item()
            if any(core.unset[place].data):
                text = f"an element of {local.name} is read, but never written"
                core.fault("uninitialized", name, local.name, text)
        else:
            element[:], core.unset[place] = np.array(value_of(core.scope)).astype(dtype), 0
            least, most = memory.scalar_writes or (low, low)
            memory.scalar_writes = min(least, low), max(most, low + size)
        if core.trace is not None:
            core.trace.append(f"{name} {local.name}[{low // size}] = {element.item():g}")

    return run
