"""What the operators that bring a step of their own share: a variant over a grid, and its candidate."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from platform_profiles import Platform
from tiling.core.integers import Math, Number
from tiling.kernel import hardware
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Scalar, evaluate, field, select
from tiling.kernel.program import Program
from tiling.ops.refusals import check_chip
from tiling.ops.traced import Candidate, Host
from tiling.plans import Plan, Variant
from tiling.schedule.fields import Fields
from tiling.schedule.fit import Fit
from tiling.schedule.grid import Axis, Grid, deal, locate
from tiling.schedule.summary import summary

TILE = field("tileDataNum")
# A copy, or a contiguous piece of one, that is shorter than this spends most of its time on starting.
SHORT_COPY_BYTES, SHORT_BURST_BYTES = 2048, 128


def axis_named(name: str) -> Axis:
    return Axis(name, field(f"{name}Num"), field(f"tile{name.title()}Num"))


def most_rows(m: Math, platform: Platform, pitch_bytes: Number) -> Number:
    """How many rows one copy can take, if they lie this far apart in GM."""
    reach = hardware.copy_limits(platform, padded=True).gm_gap_bytes
    return m.select(pitch_bytes <= reach, hardware.MAX_ROWS, 1)


def root(m: Math, number: Number) -> Number:
    """About the square root of 1 to 4,095: a power of two, and one step of Newton's method."""
    number = m.named("squared", number)
    guess = m.named("rootGuess", reduce(lambda low, i: m.select(number >= 4**i, 2**i, low), range(1, 6), 1))
    closer = m.named("root", (guess + number // guess) // 2)
    return m.select(closer * closer > number, closer - 1, closer)


def pitch_of(rows: Scalar, pitch: Scalar, count: Scalar) -> Number:
    """Rows too far apart for the gap field are copied singly, and then with no gap."""
    return select(rows > 1, pitch, count)


class Stepped(Variant):
    """A subclass writes its kernel with `k` and calls `finish`. The host then gives the fields their values.

    Cores share the tiles of `grid`. `axes` are those of the first output, the last one fastest.
    """

    unit = "tiles"
    grid: Grid
    axes: Sequence[Axis]
    reduction: str | None = None  # as in `schedule`

    def __init__(self, host: Host, buffering: int, *own_fields: Scalar) -> None:
        self.settings, self.buffering = host.settings, buffering
        self.k = Builder(host.settings.platform)
        sizes = [size for axis in self.grid.axes for size in (axis.size, axis.tile)]
        names = (each.args[0] for each in (TILE, *sizes, *own_fields) if not isinstance(each, int | float))
        self.fields = Fields([*self.grid.share_fields, *names])

    def finish(self, key: int, units: Mapping[str, int]) -> None:
        """`units` are those of the fields that size the buffers."""
        name, platform = self.settings.op.title().replace("_", ""), self.settings.platform
        self.key, self._program = key, self.k.program(name, self.fields.struct(f"{name}TilingData"))
        check_chip(self._program, platform, self.settings.op)
        self.fit = Fit(self._program, platform, units)

    @property
    def program(self) -> Program:
        return self._program

    def candidate(
        self, m: Math, cores: Number, fits: Number, cycles: Number = 0, **values: Number
    ) -> Candidate:
        """With the grid's tiles dealt to at most so many cores."""
        fields = self.fields
        fields.values |= {name: m.named(name, value) for name, value in values.items()}
        tiles = m.named("tiles", self.grid.tiles(fields.on_host))
        split = deal(m, tiles, m.named("blockDim", m.maximum(m.minimum(cores, tiles), 1)))
        return Candidate(self, split, fields.values | self.grid.shares(split), fits, cycles)

    def index_of(self, plan: Plan, index: int) -> dict[str, int]:
        """Where an element of the first output lies along each axis."""
        found = {}
        for axis in reversed(self.axes):
            index, found[axis.name] = divmod(index, evaluate(axis.size, plan.values))
        return found

    def locate(self, plan: Plan, index: int) -> tuple[int, int, int] | None:
        at = self.index_of(plan, index)
        return locate(self.grid, plan.block_dim, self.axes, lambda x: evaluate(x, plan.values), at)

    def swept(self) -> Sequence[Axis]:
        """The axes that the kernel goes along, in the tensors' order."""
        return self.axes

    def schedule(self, plan: Plan) -> dict[str, Any]:
        axes = [Axis(name, *(evaluate(x, plan.values) for x in figures)) for name, *figures in self.swept()]
        dealt = [axis.name for axis in self.grid.axes]
        return summary(axes, dealt, plan.split) | {"reduction": self.reduction}
