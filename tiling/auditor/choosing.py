"""Chooses the families of cases to audit: the dtypes, and the patterns of shapes that the operator serves."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tiling.auditor import patterns, values
from tiling.auditor.definition import AttrValue, Definition
from tiling.auditor.families import Family
from tiling.auditor.host.tilings import Answer, Crash, HostTiling, Refusal
from tiling.auditor.operator import Operator
from tiling.auditor.patterns import Doubt, Guesser, Pattern, Point
from tiling.auditor.trials import HALTING, Trials
from tiling.core.dtypes import DType
from tiling.core.errors import TilingError
from tiling.core.findings import Severity

_BATCH = 64
_OTHER_PATTERNS = 16  # that are run when the first one fails on a usual shape
# What inputs of the wrong shapes cause in GM, and all that they may cause.
_WRONG_SHAPE = ("past_end", "gap", "overlap", "uninitialized", "bad_count")
_MISFITS = (*_WRONG_SHAPE, "tile_overflow", "raised")
_GUESSED_VALUES = Doubt(
    "the values that the host reads were a guess, and may be invalid; give them in `inputs`"
)
_GUESSED_INDICES = Doubt(
    "the indices and their shapes were a guess, and may be invalid; give them in `inputs`"
)
_GUESSED_SHAPES = Doubt(
    "these shapes were a guess, which the folder's own aclnn interface may refuse or rearrange; "
    "give the pattern as `inputs`",
    _WRONG_SHAPE,
)
_PREFERRED = ("float16", "float32", "bfloat16", "int32")


def dtype_choices(definition: Definition, pattern: Pattern | None = None) -> list[tuple[DType, ...]]:
    """The inputs' dtypes, with the commonest first, and then those that bring a new dtype for some input."""
    count = len(definition.inputs)
    used = [i for i in range(count) if pattern is None or pattern.slots[i]]
    every = [each.dtypes[:count] for each in definition.signatures]
    choices = {
        tuple(each[i] for i in used): each for each in reversed(every) if not pattern or pattern.allows(each)
    }
    if not choices:
        accepted = "), (".join(dict.fromkeys(", ".join(each) for each in every))
        raise TilingError(
            "inputs", f"{definition.name} is not defined for those dtypes; accepted: ({accepted:.600})"
        )
    ordered = sorted(
        choices.values(),
        key=lambda each: ((*_PREFERRED, *each[:1]).index(each[0]) if each else 0, every.index(each)),
    )
    seen: set[tuple[int, DType]] = set()
    first: list[tuple[DType, ...]] = []
    later: list[tuple[DType, ...]] = []
    for each in ordered:
        (later if seen >= set(enumerate(each)) else first).append(each)
        seen |= set(enumerate(each))
    return first + later


def usual_point(family: Family) -> Point | None:
    """A point that the host accepts, or failing that one at which it crashes."""
    points = family.pattern.usual_points()
    family.ask(points)
    for kind in (HostTiling, Crash):
        for point in points:
            if isinstance(family.answers[point], kind):
                return point
    return None


class PatternSearch:
    def __init__(self, operator: Operator, attrs: dict[str, AttrValue], trials: Trials) -> None:
        self._host, self._has_own_interface = operator.host, operator.has_own_interface
        self._attrs, self._trials = attrs, trials
        self._refusal: Refusal | None = None

    def patterns(self) -> list[Pattern]:
        """Those that the operator seems to serve, as tried in the first dtypes that the host accepts."""
        definition = self._host.definition
        found: list[Family] = []
        for with_optional in (True, False)[: 1 + any(each.optional for each in definition.inputs)]:
            guessers = patterns.guessers(definition, with_optional)
            for guesser, dtypes in itertools.product(guessers, dtype_choices(definition)[:3]):
                if first := self._first_accepted(dtypes, guesser):
                    found += self._refined(self._fitting(first, guesser))
                    break
        if not found:
            reason = f"{definition.name} refuses every pattern of shapes that was tried"
            example = f", the first because {self._refusal.reason}" if self._refusal else ""
            advice = "give the pattern as `inputs`, or other `attrs`"
            raise TilingError("inputs", f"{reason}{example}; {advice}")
        return [replace(each.pattern, doubt=self._doubt(each)) for each in found]

    def _doubt(self, family: Family) -> Doubt | None:
        if family.pattern.has_values:
            return _GUESSED_VALUES
        point = usual_point(family)
        has_indices = point is not None and values.has_indices(self._host.definition, family.call(point))
        if has_indices and self._fails(family, _MISFITS):
            return _GUESSED_INDICES
        # A host that sees only a count of elements serves any shape.
        if not self._has_own_interface or len(family.pattern.bounds) <= 1:
            return None
        is_rejected = self._fails(family, ["raised"], "warning")  # by an assert of the kernel
        return _GUESSED_SHAPES if is_rejected or self._fails(family, _WRONG_SHAPE) else None

    def _fails(self, family: Family, codes: Sequence[str], severity: Severity = "error") -> bool:
        """Whether its usual case has one of these findings."""
        point = usual_point(family)
        findings = () if point is None else self._trials.run(family, point).findings.values()
        return any(each.severity == severity and each.code in codes for each in findings)

    def _fitting(self, family: Family, guesser: Guesser) -> Family:
        """A host that checks little accepts shapes that its kernel is not meant for, so others are tried.

        Inputs that are all alike and have plain names are trusted, or a broadcast could hide their fault.
        """
        definition, pattern = self._host.definition, family.pattern
        kinds = {
            (group[0].shape, dtype)
            for group, dtype in zip(pattern.slots, family.dtypes, strict=True)
            if group
        }
        if len(kinds) <= 1 and not patterns.surprises(definition, pattern):
            return family
        fails = self._fails(family, _MISFITS)
        if not fails and not self._lacks_an_axis(family):
            return family
        guesses = sorted(
            guesser(max(len(pattern.bounds), 1)),
            key=lambda each: patterns.surprises(definition, each),
        )
        accepted = (
            self._family(each, family.dtypes)
            for each, answer in self._asked(iter(guesses), family.dtypes, 0)
            if isinstance(answer, HostTiling) and answer.block_dim and not answer.read_past_rank
        )
        others = itertools.islice(accepted, _OTHER_PATTERNS)
        sound = (each for each in others if not self._fails(each, (*_MISFITS, *HALTING)))
        return self._best(next(sound, family) if fails else family, sound)

    def _family(self, pattern: Pattern, dtypes: tuple[DType, ...]) -> Family:
        return Family(self._host, pattern, dtypes, self._attrs)

    def _first_accepted(self, dtypes: tuple[DType, ...], guesser: Guesser) -> Family | None:
        """A host that reads an axis which its input lacks is written for a higher rank."""
        fallbacks: dict[int, Pattern] = {}
        for pattern, answer in self._answers(dtypes, guesser):
            if isinstance(answer, Refusal):
                self._refusal = self._refusal or answer
            elif isinstance(answer, HostTiling) and answer.block_dim and not answer.read_past_rank:
                return self._family(pattern, dtypes)
            else:
                fallbacks.setdefault(isinstance(answer, Crash) + answer.read_past_rank, pattern)
        return self._family(fallbacks[min(fallbacks)], dtypes) if fallbacks else None

    def _answers(self, dtypes: tuple[DType, ...], guesser: Guesser) -> Iterator[tuple[Pattern, Answer]]:
        definition = self._host.definition
        for attempt, rank in itertools.product(range(3), patterns.ranks_of(definition)):
            guesses = itertools.islice(guesser(rank), _BATCH if attempt else None)
            for pattern, answer in self._asked(guesses, dtypes, attempt):
                yield pattern, answer
                if isinstance(answer, Crash) and answer.hung:
                    return

    def _asked(
        self, guesses: Iterator[Pattern], dtypes: tuple[DType, ...], attempt: int
    ) -> Iterator[tuple[Pattern, Answer]]:
        """The host's answer for each pattern, at the usual point of that number."""
        while batch := list(itertools.islice(guesses, _BATCH)):
            points = [each.usual_points()[: attempt + 1][-1] for each in batch]
            calls = [self._family(each, dtypes).call(at) for each, at in zip(batch, points, strict=True)]
            yield from zip(batch, self._host.answers(calls), strict=True)

    def _refined(self, family: Family) -> list[Family]:
        """Many hosts never look at a weight's shape, so the kernel is asked which shapes it needs.

        An input gets a smaller shape if the tiling stays the same and the kernel stays within it. Weights
        along the last axis that change the tiling are a second pattern, if they run or are named as weights.
        """
        point = usual_point(family)
        if point is None or not (tiling := family.tiling(point)):
            return [family]
        axes = tuple(family.pattern.bounds)
        alike = [
            i for i, group in enumerate(family.pattern.slots) if group and group[0] == patterns.Slot(axes)
        ]
        for index in alike[1:]:
            family = self._with_smaller_input(family, index, point)
        for start in range(1, len(alike) * (len(axes) > 1)):
            weighted = self._family(family.pattern.with_shape(alike[start:], axes[-1:]), family.dtypes)
            are_named = all(patterns.is_weight(self._host.definition.inputs[i]) for i in alike[start:])
            # A host that ignores the first input's rows has taken a "weight" for its main input.
            follows_rows = weighted.tiling(point) != weighted.tiling((2 * point[0], *point[1:]))
            is_distinct = follows_rows and weighted.tiling(point) not in (None, tiling)
            if is_distinct and (are_named or self._no_worse(weighted, family, point)):
                if self._fails(family, ["mismatch"]):
                    return [weighted]
                flat = self._flattened(family, point)
                return [weighted, flat] if flat is family or are_named else [flat, weighted]
        return [self._flattened(family, point)]

    def _with_smaller_input(self, family: Family, index: int, point: Point) -> Family:
        """That input gets the first shape that serves the kernel, unless a later one serves it better."""
        axes = tuple(family.pattern.bounds)
        shapes = dict.fromkeys([(1,), axes[-1:], axes[:-1] or (1,), axes[1:2] or (1,)])
        smaller = (
            self._family(family.pattern.with_shape([index], shape), family.dtypes)
            for shape in itertools.takewhile(lambda shape: shape != axes, shapes)
        )
        fitting = (
            each
            for each in smaller
            if each.tiling(point) == family.tiling(point) and self._no_worse(each, family, point)
        )
        first = next(fitting, family)
        return family if first is family else self._best(first, fitting)

    def _best(self, first: Family, others: Iterator[Family]) -> Family:
        if not self._lacks_an_axis(first):
            return first
        return next((each for each in others if self._serves_better(each, first)), first)

    def _lacks_an_axis(self, family: Family) -> bool:
        """Whether the kernel runs past a tensor once the last size changes places with another.

        The last size is the largest at the usual point, so a vector of that length seems to serve any axis.
        """
        *others, last = usual_point(family) or (0,)
        swapped = ((*others[:i], last, *others[i + 1 :], size) for i, size in enumerate(others))
        return any(self._overruns(family, point) for point in swapped)

    def _serves_better(self, family: Family, other: Family) -> bool:
        """A bias that is read by row is a fault, unless the folder's own interface may rearrange the axes."""
        ours, theirs = (patterns.surprises(self._host.definition, each.pattern) for each in (family, other))
        return (ours <= theirs or self._has_own_interface) and not self._lacks_an_axis(family)

    def _overruns(self, family: Family, point: Point) -> bool:
        return any(each.code == "past_end" for each in self._trials.run(family, point).findings.values())

    def _no_worse(self, family: Family, other: Family, point: Point) -> bool:
        theirs = self._trials.run(other, point)
        if theirs.obstacle or self._fails(other, ("raised", *HALTING)):
            return False  # the kernel stops before it shows what it reads
        ours = self._trials.run(family, point)
        errors = {cause for cause, finding in ours.findings.items() if finding.severity == "error"}
        return (
            not (ours.obstacle or self._overruns(family, point) or errors - {*theirs.findings})
            and ours.compared >= theirs.compared
        )

    def _flattened(self, family: Family, point: Point) -> Family:
        """One axis is enough for a host that sees only the count of elements."""
        axes = tuple(family.pattern.bounds)
        shapes = [group[0].shape if group else () for group in family.pattern.slots]
        if (
            len(axes) != 2
            or {*shapes} - {axes, (1,), (), (patterns.LIST_LENGTH,)}
            or family.pattern.has_values
        ):
            return family
        whole = [i for i, shape in enumerate(shapes) if shape == axes]
        flat = self._family(patterns.unbounded(family.pattern.with_shape(whole, ("n",)).slots), family.dtypes)
        for rows, cols in (point, (3, 1001), (4000, 96)):
            a, b = family.tiling((rows, cols)), flat.tiling((rows * cols,))
            if (a and a.launch_figures()) != (b and b.launch_figures()):
                return family
        return flat
