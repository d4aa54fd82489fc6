"""Runs the cases of an audit in order, and keeps the smallest case of each cause."""

import itertools
import random
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

from platform_profiles import Platform
from tiling.auditor import values
from tiling.auditor.families import Family
from tiling.auditor.patterns import Point
from tiling.auditor.report import case_text
from tiling.auditor.shrinking import along_one_axis, shrink
from tiling.auditor.sizes import Survey
from tiling.auditor.trials import DATA_BYTES, Trial, Trials
from tiling.core.findings import Finding, plural

# An eighth more than 2^32 and 2^31, so that whole cores start beyond each.
HUGE_ELEMENTS = (2**32 + 2**29, 2**31 + 2**28)
_SMALLER_TRIED = 24  # of the planned cases, before a fault is shrunk by bisection
_SHRINKING_RUNS = 80
_WRONG_OUTPUT_SHAPE = ("gap", "past_end", "bad_count")  # what a wrong guess at it causes
_OVERTIME_SECONDS = 3  # for shrinking a fault that was found at the last moment


@dataclass
class Fault:
    finding: Finding
    family: Family
    point: Point

    @property
    def size(self) -> tuple[bool, int]:
        """An empty tensor counts as large, since a case that has data says more."""
        return not all(self.point), self.family.pattern.elements(self.point)


class Search:
    def __init__(
        self, trials: Trials, platform: Platform, seed: int, progress: Callable[[int], None]
    ) -> None:
        self._trials, self._platform, self._progress = trials, platform, progress
        self._rng = random.Random(seed)
        self._usual: dict[Family, Point] = {}
        self._surveys: dict[Family, Survey] = {}
        self._given_up: set[Family] = set()
        self._huge_obstacles = 0
        self._doubtful: dict[Hashable, set[Family]] = {}
        self.faults: dict[Hashable, Fault] = {}
        self.unchecked: list[str] = []

    def run(self, starts: Sequence[tuple[Family, Point]]) -> None:
        """Each family comes with a point that its host accepts."""
        self._usual = dict(starts)
        for number, (family, point) in enumerate(self._cases()):
            if number and self._trials.time_left <= 0:
                self._note_unfinished()
                break
            if family not in self._given_up:
                self.try_case(family, point)
            self._progress(len(self._trials.done))

    def try_case(self, family: Family, point: Point) -> None:
        trial = self._trials.run(family, point)
        is_huge = family.nbytes(point) > DATA_BYTES
        if trial.obstacle:
            self._huge_obstacles += is_huge
            what = ", ".join(family.dtypes)
            if is_huge or trial.obstacle.argument == "seconds":
                what = (
                    case_text(family.host.definition, family.call(point)) + ", on addresses alone" * is_huge
                )
            self.unchecked.append(f"{what}: {trial.obstacle.reason.splitlines()[0]}")
        for cause, finding in trial.findings.items():
            fault, known = Fault(finding, family, point), self.faults.get(cause)
            if (known and known.size <= fault.size) or self._is_doubtful(cause, fault):
                continue
            self.faults[cause] = fault
            if family in self._usual and all(point) and not (is_huge or trial.timed_out):
                self.faults[cause] = self._shrunk(cause, fault)
        if self._trials.timeouts[family] >= 2:
            self.unchecked.append(f"larger cases of {', '.join(family.dtypes)}, since two did not return")
            self._given_up.add(family)

    def _survey(self, family: Family) -> Survey:
        if family not in self._surveys:
            self._surveys[family] = Survey(family, self._platform, self._usual[family], self._rng)
        return self._surveys[family]

    def _cases(self) -> Iterator[tuple[Family, Point]]:
        """Every family gets a usual case and then its edges, before any gets more, the cheapest first."""
        yield from self._usual.items()
        for number, family in enumerate(self._usual):
            survey = self._survey(family)
            yield from ((family, point) for point in (*survey.tiers[0], *survey.empty_points()))
            if number == 0:
                yield from self._huge(survey, HUGE_ELEMENTS[:1])
        for tier in (1, 2):
            cases = [
                (family, point) for family, survey in self._surveys.items() for point in survey.tiers[tier]
            ]
            yield from sorted(cases, key=lambda case: case[0].cost(case[1]))
            if tier == 1:
                widths = {
                    family.dtypes[0].itemsize: survey for family, survey in reversed(self._surveys.items())
                }
                for survey in widths.values():
                    yield from self._huge(survey, HUGE_ELEMENTS)

    def _huge(self, survey: Survey, sizes: Sequence[int]) -> Iterator[tuple[Family, Point]]:
        family = survey.family
        for elements in sizes:
            if self._huge_obstacles >= 2 or (point := survey.huge_point(elements)) is None:
                continue
            family.ask([point])
            if family.nbytes(point) <= (self._platform.memory_bytes or 2**36):
                yield family, point

    def _is_doubtful(self, cause: Hashable, fault: Fault) -> bool:
        """Whether our guess at the operator's use may be the cause, and not the operator."""
        families, finding = self._doubtful.setdefault(cause, set()), fault.finding
        if fault.family not in families and (reason := self._doubt(cause, fault)):
            if not families:
                self.unchecked.append(f"{finding.code} ({finding.message.splitlines()[0]}), {reason}")
            families.add(fault.family)
        return fault.family in families

    def _doubt(self, cause: Hashable, fault: Fault) -> str | None:
        family, point, code = fault.family, fault.point, fault.finding.code
        if not (tiling := family.tiling(point)) or code == "mismatch":
            return None
        if not tiling.shapes_inferred and family in self._usual and code in _WRONG_OUTPUT_SHAPE:
            usual = self._trials.run(family, self._usual[family]).findings
            errors = {each.code for each in usual.values() if each.severity == "error"}
            if cause in usual or (
                errors & {*_WRONG_OUTPUT_SHAPE} and not family.host.definition.infers_shapes
            ):
                return "since the folder does not infer every output's shape, so the input's was taken"
        if not values.has_controls(family.call(point)) or family.nbytes(point) > DATA_BYTES:
            return None
        # A kernel that hangs takes seconds for each.
        fillings = values.OTHER_FILLINGS[
            : 1 if self._trials.run(family, point, compare=False).timed_out else None
        ]
        others = (self._trials.run(family, point, each, compare=False) for each in fillings)
        if any(cause not in other.findings for other in others):
            return "since it depends on the values of an integer or scalar input; give that input as an array"
        return None

    def _shrunk(self, cause: Hashable, fault: Fault) -> Fault:
        family, survey = fault.family, self._survey(fault.family)
        last_run = len(self._trials.done) + _SHRINKING_RUNS

        def trial(point: Point) -> Trial:
            spent = len(self._trials.done) >= last_run or self._trials.time_left < -_OVERTIME_SECONDS
            if spent and (family, point, "usual") not in self._trials.done:
                return Trial()
            return self._trials.run(family, point, compare=fault.finding.code == "mismatch")

        def fails(point: Point) -> bool:
            return cause in trial(point).findings

        least = survey.least()
        point = shrink(fault.point, least, survey.units, fails)
        others = (family.pattern.clipped(each) for each in along_one_axis(point, least, survey.units))
        if found := next((each for each in others if each != point and fails(each)), None):
            point = min(point, shrink(found, least, survey.units, fails), key=family.pattern.elements)
        # Bisection stops at the first smaller case that passes, so the planned cases are tried as well.
        elements, tiling = family.pattern.elements, family.tiling(point)
        smaller = {each for tier in survey.tiers for each in tier if elements(each) < elements(point)}
        alike = [
            each
            for each in smaller
            if (other := family.tiling(each)) is tiling
            or (other and tiling and other.tiling_key == tiling.tiling_key)
        ]
        if found := next(
            filter(fails, sorted(alike, key=lambda each: (elements(each), each))[:_SMALLER_TRIED]), None
        ):
            point = shrink(found, least, survey.units, fails)
        return Fault(trial(point).findings[cause], family, point)

    def _note_unfinished(self) -> None:
        planned = {
            (family, point, "usual")
            for family, survey in self._surveys.items()
            for point in itertools.chain(*survey.tiers)
        }
        left = plural(len(planned - {*self._trials.done}), "planned case")
        if waiting := [", ".join(family.dtypes) for family in self._usual if family not in self._surveys]:
            left += f", and the edges of ({'), ('.join(dict.fromkeys(waiting)):.300})"
        self.unchecked.append(f"{left}, since the time ran out; raise `seconds`")
