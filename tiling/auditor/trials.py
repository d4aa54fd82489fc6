"""Runs single cases for an audit: keeps its time, and says which of a run's findings count."""

import re
import time
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

from tiling.auditor import values
from tiling.auditor.families import Family
from tiling.auditor.host.tilings import Crash, HostTiling, Refusal
from tiling.auditor.kernel import Values
from tiling.auditor.operator import Operator
from tiling.auditor.patterns import Point
from tiling.auditor.values import Filling, NotComparable, Reference
from tiling.core.errors import TilingError
from tiling.core.findings import Finding
from tiling.simulator import KernelStopped, Simulation

# Above this, a case runs on addresses alone.
DATA_BYTES = 2**29
# A run's fixed cost in elements, and how many times the slowest rate so far counts as an endless loop.
_FIXED_COST, _HANG_FACTOR = 50_000, 30
_SHORTEST_LIMIT, _ADDRESSES_LIMIT, _LONGEST_LIMIT = 3.0, 8.0, 20.0
# These are about the whole launch, so the line that they happen to name does not tell causes apart.
_WITHOUT_PLACE = ("gap", "overlap", "ub_overflow", "block_dim", "mismatch")
# After any other error, wrong values are a consequence.
_LEAVE_VALUES = ("race", "state", "aliasing", "block_dim")
# A core stops at these, so what it then leaves unwritten is a consequence.
HALTING = ("ub_overflow", "queue", "tiling_key", "block_dim")
_SKIPPED = "CANN's aclnn interface skips a call whose outputs are all empty"
_REJECTED = "the kernel rejects these inputs itself, though its host accepts them"
_UNUSED = "an output may be left unused when an optional input is absent or its flag is off"
_INTERCEPTED = "the folder's own aclnn interface, which is not run here, may deal with an empty input itself"
_OUTPUT_FLAG = re.compile(r"(^|_)(out|outputs?|return)(_|$)", re.IGNORECASE)
_IDLE = "has long left GM alone"  # in the engine's message for a kernel that it has stopped


@dataclass
class Trial:
    """`findings` is by cause. `obstacle` says why the case could not be run."""

    findings: dict[Hashable, Finding] = field(default_factory=dict)
    obstacle: TilingError | None = None
    compared: bool = False
    comparison_skipped: bool = False
    timed_out: bool = False


def cause_of(finding: Finding) -> Hashable:
    if finding.code in _WITHOUT_PLACE:
        return finding.code, finding.severity
    return finding.code, finding.severity, finding.file, finding.line


def as_warning(finding: Finding, reason: str | None) -> Finding:
    if reason is None or finding.severity != "error":
        return finding
    return replace(finding, severity="warning", message=f"{finding.message}\n{reason}")


def _is_whole_gap(finding: Finding) -> bool:
    return finding.code == "gap" and bool(re.match(r"([\d,]+) of \1 ", finding.message))


def _causes(findings: Sequence[Finding]) -> list[Finding]:
    """Without those that only follow from another."""
    codes = {each.code for each in findings if each.severity == "error"}
    halted = bool(codes & {*HALTING})
    return [
        each
        for each in findings
        if not (halted and each.code in ("gap", "uninitialized"))
        and not (each.code == "uninitialized" and "unsupported" in codes)  # the engine skips such a call
    ]


class Trials:
    def __init__(
        self, operator: Operator, reference: Reference, auto_sync: bool, seconds: float, seed: int
    ) -> None:
        self._operator, self._reference, self._auto_sync, self._seed = operator, reference, auto_sync, seed
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        self._slowest_rate, self._largest_cost = 0.0, 0  # of the runs that have finished
        self.done: dict[tuple[Family, Point, Filling], Trial] = {}
        self.timeouts: Counter[Family] = Counter()
        self.last_run: Simulation | None = None
        self.not_comparable: str | None = None
        self.keys: set[int] = set()
        self.launches = 0

    @property
    def time_left(self) -> float:
        return self._deadline - time.monotonic()

    def run(self, family: Family, point: Point, filling: Filling = "usual", compare: bool = True) -> Trial:
        known = self.done.get((family, point, filling))
        if known is None or (compare and known.comparison_skipped):
            family.ask([point])
            answer = family.answers[point]
            if isinstance(answer, Refusal):
                return Trial()
            if isinstance(answer, Crash):
                known = self._crash(answer, family, point)
            else:
                known = self._launch(answer, family, point, filling, compare)
            self.done[family, point, filling] = known
            self.timeouts[family] += known.timed_out
        return known

    def _crash(self, crash: Crash, family: Family, point: Point) -> Trial:
        if crash.hung and family.nbytes(point) > DATA_BYTES:
            return Trial(obstacle=TilingError("inputs", "the host takes more than 2 s"))
        return Trial({cause_of(crash.finding): crash.finding}, timed_out=crash.hung)

    def _launch(
        self, tiling: HostTiling, family: Family, point: Point, filling: Filling, compare: bool
    ) -> Trial:
        definition, call = self._operator.definition, tiling.call
        empty = bool(tiling.outputs) and not any(spec.elements for spec in tiling.outputs)
        if empty and not tiling.block_dim:
            return Trial()
        has_data = family.nbytes(point) <= DATA_BYTES
        arrays = values.input_arrays(definition, call, self._seed, filling) if has_data else []
        given: Values = arrays if has_data else [[tensor.spec for tensor in group] for group in call.inputs]
        try:
            self._build(tiling)
            self.last_run = self._timed(tiling, given, family.cost(point) + _FIXED_COST, has_data)
            found, trial = _causes(self.last_run.findings), Trial()
        except KernelStopped as stop:
            reason = _REJECTED if re.match("an assert fails|the kernel calls Trap", stop.reason) else None
            found, trial = [as_warning(stop.finding, reason)], Trial(timed_out=stop.argument == "time_limit")
            self.last_run = None
        except TilingError as error:
            return Trial(obstacle=error)

        self.launches += 1
        if all(finding.code != "tiling_key" for finding in found):
            self.keys.add(tiling.tiling_key)
        flags_off = [name for name, value in call.attrs.items() if value is False]
        has_options_off = not all(call.inputs) or any(map(_OUTPUT_FLAG.search, flags_off))
        if has_options_off and len(tiling.outputs) > len(unused := list(filter(_is_whole_gap, found))):
            found = [as_warning(finding, _UNUSED if finding in unused else None) for finding in found]
        sound = all(finding.severity != "error" or finding.code in _LEAVE_VALUES for finding in found)
        comparable = sound and has_data and all(point) and bool(self._reference.name and self.last_run)
        trial.comparison_skipped = comparable and not compare
        if comparable and compare and self.last_run:
            try:
                found += self._reference.mismatches(call, self._seed, arrays, self.last_run.outputs)
                trial.compared = True
            except NotComparable as reason:
                self.not_comparable = self.not_comparable or str(reason)
        if empty and not definition.launches_empty:
            found = [as_warning(finding, _SKIPPED) for finding in found]
        elif not all(point) and self._operator.has_own_interface:
            found = [as_warning(finding, _INTERCEPTED) for finding in found]
        for finding in found:
            trial.findings.setdefault(cause_of(finding), finding)
        return trial

    def _build(self, tiling: HostTiling) -> None:
        started = time.monotonic()
        try:
            self._operator.kernel.build(tiling)
        finally:
            self._deadline += time.monotonic() - started

    def _timed(self, tiling: HostTiling, given: Values, cost: int, has_data: bool) -> Simulation:
        """A kernel counts as stuck only if it has stopped touching GM, or is far slower than it has been."""
        # Cores run in turn, so one that polls the workspace with DataCopy waits for ever.
        may_poll = (
            tiling.block_dim > 1 and tiling.workspace_size > self._operator.platform.system_workspace_bytes
        )
        for limit, is_ample in self._time_limits(cost, has_data):
            started = time.monotonic()
            try:
                run = self._operator.kernel.launch(tiling, given, self._auto_sync, limit)
            except KernelStopped as stop:
                is_stuck = (is_ample and not may_poll) or (has_data and _IDLE in stop.reason)
                if stop.argument != "time_limit" or is_stuck:
                    raise
                continue
            if has_data:
                self._slowest_rate = max(self._slowest_rate, (time.monotonic() - started) / cost)
                self._largest_cost = max(self._largest_cost, cost)
            return run
        raise TilingError("seconds", "the kernel ran out of time")

    def _time_limits(self, cost: int, has_data: bool) -> list[tuple[float, bool]]:
        """Those to try, and whether each is so ample that only an endless loop reaches it."""
        if not has_data:
            return [(min(max(self._seconds / 5, _ADDRESSES_LIMIT), max(self.time_left, 1.0)), False)]
        if not self._largest_cost:
            return [(_LONGEST_LIMIT / 4 * cost / _FIXED_COST, True)]
        expected = self._slowest_rate * cost
        # Beyond the sizes that have run, the work may well grow with the square.
        ample = max(_HANG_FACTOR * expected * max(cost / self._largest_cost, 1), _SHORTEST_LIMIT)
        longest = min(ample, max(min(_LONGEST_LIMIT, self.time_left), _SHORTEST_LIMIT))
        first = max(2 * expected, _SHORTEST_LIMIT)
        return [(first, False)] * (2 * first < longest) + [(longest, longest == ample)]
