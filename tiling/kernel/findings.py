"""What is wrong with a launch of a program, worked out without data and without NumPy.

Buffers, fields and the launch are checked in full. Calls and copies are checked on the first and the last
core, at the first and the last iteration of each loop, where a kernel's tiles are largest and smallest. A
scalar that the kernel reads from its data is taken to be 0. Addresses in GM are not checked.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from platform_profiles import Platform
from tiling.core.errors import TilingError
from tiling.core.findings import Finding
from tiling.kernel import hardware, rules
from tiling.kernel import program as ir
from tiling.kernel.evaluation import compiled_tuple
from tiling.kernel.expr import CORE, CORES
from tiling.kernel.hardware import Fault
from tiling.kernel.sampling import Sampler, Walk


@dataclass(slots=True)
class _Walk(Walk):
    # Each statement that has run, with the values of its parameters.
    reached: dict[tuple[int, tuple[int, ...]], None] = field(default_factory=dict)


class Inspector:
    """Judges launches of one program on one chip. All that does not depend on the tiling is done once."""

    def __init__(self, program: ir.Program, platform: Platform) -> None:
        self.program, self.platform = program, platform
        self.allocate = hardware.allocator(program)
        self.lacking = hardware.missing(program, platform)
        self.statements: list[ir.Call | ir.Copy] = []
        sampler = Sampler(self._straight, inner=0)
        self.steps = [step for phase in program.phases for step in sampler.steps(phase)]

    def findings(self, fields: Mapping[str, Any], block_dim: int) -> list[Finding]:
        """One for each code, instruction and subject, as a simulation gives them."""
        first: dict[tuple[str, str | None, str], Finding] = {}
        for name, (code, subject, text, size, elements) in self._faults(fields, block_dim):
            finding = Finding(code, "error", text, bytes=size, elements=elements or None, instruction=name)
            first.setdefault((code, name, subject), finding)
        return list(first.values())

    def _faults(self, fields: Mapping[str, Any], block_dim: int) -> Iterator[tuple[str | None, Fault]]:
        program, platform = self.program, self.platform
        for lacking in self.lacking:
            yield lacking.split()[0], Fault("unsupported", lacking, f"{platform.name} has no {lacking}")
        try:
            program.struct.pack(dict(fields))
        except TilingError as error:
            yield None, Fault("int_overflow", "", str(error))
        for fault in rules.launch_faults(program, block_dim, platform):
            yield "SyncAll", fault
        sized = list(self.allocate(fields, platform.block_bytes))
        for fault in rules.buffer_faults(sized, platform):
            yield "InitBuffer", fault

        walk = _Walk({"tiling": fields, CORES.args[0]: block_dim})
        try:
            for walk.scope[CORE.args[0]] in sorted({0, block_dim - 1}) if block_dim > 0 else ():
                for step in self.steps:
                    step(walk)
        except (ZeroDivisionError, IndexError) as error:
            yield "scalar code", rules.scalar_fault(error)
        capacities = {buffer.name: size for buffer, size in sized}
        allocated = sum(buffer.count * size for buffer, size in sized)
        for number, values in walk.reached:
            statement = self.statements[number]
            for fault in self._statement_faults(statement, values, capacities, allocated):
                yield statement.name, fault

    def _statement_faults(
        self,
        statement: ir.Call | ir.Copy,
        values: Sequence[int],
        capacities: Mapping[str, int],
        allocated: int,
    ) -> Iterable[Fault]:
        platform = self.platform
        if isinstance(statement, ir.Copy):
            capacity = capacities.get(rules.local_of(statement.ub).buffer.name, 0)
            return rules.check_copy(statement, values, capacity, platform)[0]
        sizes = [capacities.get(rules.local_of(ref).buffer.name, 0) for ref in rules.tensors_of(statement)]
        faults, spans = rules.check_call(statement, values, sizes, platform)
        if spans:
            faults += rules.scratch_faults(statement, allocated, platform.arch)
        if spans and statement.name == "Gather":
            # Its offsets are data, so they are taken to span the source.
            faults += rules.reach_faults(statement, spans[1].high - spans[1].low - 1, platform.arch)
        return faults

    def _straight(self, statements: Sequence[ir.Statement]) -> list[Callable[[_Walk], None]]:
        steps = []
        for statement in statements:
            if isinstance(statement, ir.GetValue):
                steps.append(_reads_zero(statement.name))
            elif isinstance(statement, ir.Call | ir.Copy) and not hardware.lacks(statement, self.platform):
                steps.append(_records(len(self.statements), statement))
                self.statements.append(statement)
        return steps


def _reads_zero(name: str) -> Callable[[_Walk], None]:
    def step(walk: _Walk) -> None:
        walk.scope[name] = 0

    return step


def _records(number: int, statement: ir.Call | ir.Copy) -> Callable[[_Walk], None]:
    values_of = compiled_tuple(
        rules.copy_parameters(statement)
        if isinstance(statement, ir.Copy)
        else rules.call_parameters(statement)
    )

    def step(walk: _Walk) -> None:
        walk.reached[number, values_of(walk.scope)] = None

    return step
