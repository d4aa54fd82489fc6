"""Chooses the families of cases to audit: the dtypes, and the patterns of shapes that the host accepts."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from tiling.auditor import patterns
from tiling.auditor.definition import AttrValue, Definition
from tiling.auditor.families import Family
from tiling.auditor.host.tilings import Answer, Crash, Host, HostTiling, Refusal
from tiling.auditor.patterns import Guesser, Pattern
from tiling.auditor.refining import Refiner
from tiling.core.dtypes import DType
from tiling.core.errors import TilingError

_BATCH = 64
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


def _accepts(answer: Answer) -> bool:
    return isinstance(answer, HostTiling) and bool(answer.block_dim) and not answer.read_past_rank


class PatternSearch:
    def __init__(self, host: Host, attrs: dict[str, AttrValue]) -> None:
        self._host, self._attrs = host, attrs
        self._refusal: Refusal | None = None

    def patterns(self, refiner: Refiner) -> list[Pattern]:
        """Those that the operator seems to serve, as tried in the first dtypes that the host accepts."""
        definition = self._host.definition
        found: list[Family] = []
        for with_optional in (True, False)[: 1 + any(each.optional for each in definition.inputs)]:
            guessers = patterns.guessers(definition, with_optional)
            for guesser, dtypes in itertools.product(guessers, dtype_choices(definition)[:3]):
                if first := self._first_accepted(dtypes, guesser):
                    found += refiner.refined(refiner.fitting(first, self._alternatives(first, guesser)))
                    break
        if not found:
            reason = f"{definition.name} refuses every pattern of shapes that was tried"
            example = f", the first because {self._refusal.reason}" if self._refusal else ""
            advice = "give the pattern as `inputs`, or other `attrs`"
            raise TilingError("inputs", f"{reason}{example}; {advice}")
        return [replace(each.pattern, doubt=refiner.doubt(each)) for each in found]

    def _alternatives(self, family: Family, guesser: Guesser) -> Iterator[Family]:
        """The patterns of its rank that the host accepts, with the least surprising first."""
        guesses = sorted(
            guesser(max(len(family.pattern.bounds), 1)),
            key=lambda each: patterns.surprises(self._host.definition, each),
        )
        for pattern, answer in self._asked(iter(guesses), family.dtypes, 0):
            if _accepts(answer):
                yield family.with_pattern(pattern)

    def _family(self, pattern: Pattern, dtypes: tuple[DType, ...]) -> Family:
        return Family(self._host, pattern, dtypes, self._attrs)

    def _first_accepted(self, dtypes: tuple[DType, ...], guesser: Guesser) -> Family | None:
        """A host that reads an axis which its input lacks is written for a higher rank."""
        fallbacks: dict[int, Pattern] = {}
        for pattern, answer in self._answers(dtypes, guesser):
            if isinstance(answer, Refusal):
                self._refusal = self._refusal or answer
            elif _accepts(answer):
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
