"""Runs the kernel to find which of the patterns that a host accepts are those that the operator serves."""

import itertools
from collections.abc import Iterator, Sequence

from tiling.auditor import patterns, values
from tiling.auditor.families import Family
from tiling.auditor.operator import Operator
from tiling.auditor.patterns import Doubt, Point
from tiling.auditor.trials import HALTING, Trials
from tiling.core.findings import Severity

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


class Refiner:
    def __init__(self, operator: Operator, trials: Trials) -> None:
        self._definition, self._has_own_interface = operator.definition, operator.has_own_interface
        self._trials = trials

    def doubt(self, family: Family) -> Doubt | None:
        """Why our guess, and not the operator, may be the cause of the family's findings."""
        if family.pattern.has_values:
            return _GUESSED_VALUES
        point = family.usual_point()
        has_indices = point is not None and values.has_indices(self._definition, family.call(point))
        if has_indices and self._fails(family, _MISFITS):
            return _GUESSED_INDICES
        # A host that sees only a count of elements serves any shape.
        if not self._has_own_interface or len(family.pattern.bounds) <= 1:
            return None
        is_rejected = self._fails(family, ["raised"], "warning")  # by an assert of the kernel
        return _GUESSED_SHAPES if is_rejected or self._fails(family, _WRONG_SHAPE) else None

    def fitting(self, family: Family, accepted: Iterator[Family]) -> Family:
        """This family or, if its kernel is not meant for it, another that a lenient host has accepted.

        Inputs that are all alike and have plain names are trusted, or a broadcast could hide their fault.
        """
        definition, pattern = self._definition, family.pattern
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
        others = itertools.islice(accepted, _OTHER_PATTERNS)
        sound = (each for each in others if not self._fails(each, (*_MISFITS, *HALTING)))
        return self._best(next(sound, family) if fails else family, sound)

    def refined(self, family: Family) -> list[Family]:
        """The patterns to audit. Many hosts never look at a weight's shape, so the kernel is asked about it.

        An input gets a smaller shape if the tiling stays the same and the kernel stays within it. Weights
        along the last axis that change the tiling are a second pattern.
        """
        point = family.usual_point()
        if point is None or not family.tiling(point):
            return [family]
        axes = tuple(family.pattern.bounds)
        alike = [
            i for i, group in enumerate(family.pattern.slots) if group and group[0] == patterns.Slot(axes)
        ]
        for index in alike[1:]:
            family = self._with_smaller_input(family, index, point)
        for weights in (alike[start:] for start in range(1, len(alike))):
            if weighted := self._with_weights(family, weights, point):
                if self._fails(family, ["mismatch"]):
                    return [weighted]
                flat = self._flattened(family, point)
                return [weighted, flat] if flat is family or self._are_weights(weights) else [flat, weighted]
        return [self._flattened(family, point)]

    def _are_weights(self, indices: Sequence[int]) -> bool:
        return all(patterns.is_weight(self._definition.inputs[i]) for i in indices)

    def _with_weights(self, family: Family, indices: Sequence[int], point: Point) -> Family | None:
        """Those inputs along the last axis, if that changes the tiling and seems to be served.

        Unless they are named as weights, they must run, and not all have been given smaller shapes already.
        """
        axes, are_named = tuple(family.pattern.bounds), self._are_weights(indices)
        are_settled = all(family.pattern.slots[i][0].shape != axes for i in indices)
        if len(axes) < 2 or (are_settled and not are_named):
            return None
        weighted = family.with_pattern(family.pattern.with_shape(indices, axes[-1:]))
        # A host that ignores the first input's rows has taken a "weight" for its main input.
        doubled = weighted.tiling((2 * point[0], *point[1:]))
        if weighted.tiling(point) in (None, family.tiling(point), doubled):
            return None
        return weighted if are_named or self._no_worse(weighted, family, point) else None

    def _with_smaller_input(self, family: Family, index: int, point: Point) -> Family:
        """That input gets the first shape that serves the kernel, unless a later one serves it better."""
        axes = tuple(family.pattern.bounds)
        shapes = dict.fromkeys([(1,), axes[-1:], axes[:-1] or (1,), axes[1:2] or (1,)])
        smaller = (
            family.with_pattern(family.pattern.with_shape([index], shape))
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
        """The first, unless it has a vector along the wrong axis and one of the others does not."""
        if not self._lacks_an_axis(first):
            return first
        return next((each for each in others if self._serves_better(each, first)), first)

    def _lacks_an_axis(self, family: Family) -> bool:
        """Whether the kernel runs past a tensor once the last size changes places with another.

        The last size is the largest at the usual point, so a vector of that length seems to serve any axis.
        """
        *others, last = family.usual_point() or (0,)
        swapped = ((*others[:i], last, *others[i + 1 :], size) for i, size in enumerate(others))
        return any(self._overruns(family, point) for point in swapped)

    def _serves_better(self, family: Family, other: Family) -> bool:
        """A bias that is read by row is a fault, unless the folder's own interface may rearrange the axes."""
        ours, theirs = (patterns.surprises(self._definition, each.pattern) for each in (family, other))
        return (ours <= theirs or self._has_own_interface) and not self._lacks_an_axis(family)

    def _fails(self, family: Family, codes: Sequence[str], severity: Severity = "error") -> bool:
        """Whether its usual case has one of these findings."""
        point = family.usual_point()
        findings = () if point is None else self._trials.run(family, point).findings.values()
        return any(each.severity == severity and each.code in codes for each in findings)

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
        flat = family.with_pattern(patterns.unbounded(family.pattern.with_shape(whole, ("n",)).slots))
        for rows, cols in (point, (3, 1001), (4000, 96)):
            a, b = family.tiling((rows, cols)), flat.tiling((rows * cols,))
            if (a and a.launch_figures()) != (b and b.launch_figures()):
                return family
        return flat
