"""A family of cases: one pattern with one choice of dtypes, and what the host has answered for its sizes."""

import math
from collections.abc import Iterable

from tiling.auditor.calls import Call
from tiling.auditor.definition import AttrValue
from tiling.auditor.host.tilings import Answer, Crash, Host, HostTiling
from tiling.auditor.patterns import Pattern, Point
from tiling.core.dtypes import DType

# A row costs a kernel about as much as this many elements, however short it is.
_ROW_ELEMENTS = 32


class Family:
    def __init__(
        self, host: Host, pattern: Pattern, dtypes: tuple[DType, ...], attrs: dict[str, AttrValue]
    ) -> None:
        self.host, self.pattern, self.dtypes, self.attrs = host, pattern, dtypes, attrs
        self.answers: dict[Point, Answer] = {}

    def with_pattern(self, pattern: Pattern) -> "Family":
        return Family(self.host, pattern, self.dtypes, self.attrs)

    def call(self, point: Point) -> Call:
        return self.host.call(self.pattern.tensors(point, self.dtypes), self.attrs)

    def ask(self, points: Iterable[Point]) -> None:
        if new := [point for point in dict.fromkeys(points) if point not in self.answers]:
            self.answers.update(zip(new, self.host.answers(list(map(self.call, new))), strict=True))

    def tiling(self, point: Point) -> HostTiling | None:
        self.ask([point])
        answer = self.answers[point]
        return answer if isinstance(answer, HostTiling) else None

    def usual_point(self) -> Point | None:
        """A point that the host accepts, or failing that one at which it crashes."""
        points = self.pattern.usual_points()
        self.ask(points)
        for kind in (HostTiling, Crash):
            for point in points:
                if isinstance(self.answers[point], kind):
                    return point
        return None

    def nbytes(self, point: Point) -> int:
        """Of all the inputs, and of the outputs once the host has been asked."""
        answer = self.answers.get(point)
        inputs = self.pattern.tensors(point, self.dtypes)
        outputs = answer.outputs if isinstance(answer, HostTiling) else []
        return sum(tensor.spec.nbytes for group in inputs for tensor in group) + sum(
            spec.nbytes for spec in outputs
        )

    def cost(self, point: Point) -> int:
        """Roughly how long the kernel takes, in elements."""
        answer = self.answers.get(point)
        outputs = [spec.elements for spec in answer.outputs] if isinstance(answer, HostTiling) else []
        return max([self.pattern.elements(point), *outputs]) + _ROW_ELEMENTS * math.prod(point[:-1])
