"""The strategy `tuned`: a descent over the pins that the user left free, from the `exact` plan."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from tiling.core.errors import TilingError
from tiling.core.frozen import FrozenDict
from tiling.core.integers import INTS
from tiling.cost.calibration import calibrations, group_for
from tiling.cost.model import price
from tiling.cost.work import tally
from tiling.ops.operator import Operator, Tensors
from tiling.plans import AnySize, Plan, Settings

# The same rungs for every shape, so that the operators' cached variants serve again.
TILES = sorted(base << shift for base in (256, 384) for shift in range(10))
PATIENCE = 3  # steps in a row that gain nothing
GAIN = 0.999  # a plan must be this much faster, so that a tie keeps the exact plan
STATEMENTS = 20_000  # over all the programs tried, so that a huge expression is not built many times


class Trial(NamedTuple):
    time_us: float
    pins: Settings  # as asked for: the plan's own may have its attributes rewritten
    plan: Plan


def tune(operator: Operator, settings: Settings, inputs: Tensors) -> Plan:
    """The result's settings hold the pins that won, so its generated host code splits as it does."""
    settings = settings._replace(strategy="exact")
    if operator.is_tuned:
        return as_tuned(operator.plan(settings, inputs))
    search = _Search(operator, settings, inputs)
    exact, start = search.exact, None
    search.cores(exact)
    search.tiles(exact)
    if settings.buffering is None:
        for other in search.walk([exact.pins._replace(buffering=3 - exact.plan.buffering)]):
            search.tiles(other)
    while search.best is not start:
        start = search.best
        search.cores(search.best)
        search.nearby_cores()
        search.tiles(search.best)
    best = search.best.plan
    sound = search.best is exact or {f.code for f in best.findings} <= {f.code for f in exact.plan.findings}
    return as_tuned(best if sound else exact.plan)


def as_tuned(plan: Plan) -> Plan:
    settings, inputs, outputs = plan.settings._replace(strategy="tuned"), plan.inputs, plan.outputs
    parts = plan.variant, plan.split, plan.values, plan.spelling, FrozenDict(plan.fields)
    return Plan(settings, tuple(inputs), tuple(outputs), *parts)


class _Search:
    def __init__(self, operator: Operator, settings: Settings, inputs: Tensors) -> None:
        self.operator, self.settings, self.inputs = operator, settings, inputs
        self.constants = calibrations()[group_for(settings.platform)].constants
        plan = operator.plan(settings, inputs)
        self.best = self.exact = self._timed(settings._replace(buffering=plan.buffering), plan)
        self.tried: dict[Settings, Trial | None] = {self.exact.pins: self.exact}
        self.most = STATEMENTS // sum(1 for _ in plan.variant.program.statements())

    def _timed(self, pins: Settings, plan: Plan) -> Trial:
        return Trial(price(plan, tally(plan), False, self.constants)[0], pins, plan)

    def _planned(self, pins: Settings) -> Plan:
        if not isinstance(self.exact.plan.variant, AnySize):
            return self.operator.plan(pins, self.inputs)
        # A flat kernel is the same on any number of cores, so one cached variant serves them all.
        plan = self.operator.plan(pins._replace(cores=self.settings.cores), self.inputs)
        assert isinstance(plan.variant, AnySize)
        solved = plan.variant.solve(INTS, plan.outputs[0].elements, pins.core_limit)
        settings = plan.settings._replace(cores=pins.cores)
        return Plan(settings, self.inputs, tuple(plan.outputs), plan.variant, *solved)

    def walk(self, steps: Iterable[Settings]) -> list[Trial]:
        """Tries them in turn, for as long as they get faster. Returns those that the operator accepted."""
        found, lowest, stale = [], float("inf"), 0
        for pins in steps:
            if pins not in self.tried and len(self.tried) < self.most:
                self.tried[pins] = None
                with suppress(TilingError):
                    self.tried[pins] = self._timed(pins, self._planned(pins))
            stale += 1
            if trial := self.tried.get(pins):
                found.append(trial)
                if trial.time_us < lowest:
                    lowest, stale = trial.time_us, 0
                if trial.time_us < GAIN * self.best.time_us:
                    self.best = trial
            if stale == PATIENCE:
                break
        return found

    def tiles(self, start: Trial) -> None:
        """Downwards and upwards from a trial's tile, unless the user pinned it."""
        if self.settings.tile:
            return
        plan, split = start.plan, start.plan.split
        tile: int = plan.values.get("tileDataNum") or split.tile
        # All tiles that hold a core's share are alike.
        share = tile if plan.variant.unit else max(split.big.elements, split.small.elements)
        smaller = self.walk(start.pins._replace(tile=t) for t in reversed(TILES) if t < min(tile, share))
        if share >= tile:
            self.walk(start.pins._replace(tile=t) for t in (None, *TILES) if t is None or t > tile)
        # Some operators keep to one core until the tensor outgrows the tile, and then take them all.
        if smaller and smaller[0].plan.block_dim > 2 * plan.block_dim:
            self.cores(smaller[0])

    def cores(self, start: Trial) -> None:
        """Halves them."""
        used = start.plan.block_dim
        self.walk(start.pins._replace(cores=used >> shift) for shift in range(1, used.bit_length()))

    def nearby_cores(self) -> None:
        """In ever shorter strides on both sides of the best."""
        used, limit = self.best.plan.block_dim, self.settings.core_limit
        for shift in range(2, max(used.bit_length(), 3)):
            pins, near, stride = self.best.pins, self.best.plan.block_dim, max(used >> shift, 1)
            self.walk(pins._replace(cores=n) for n in (near - stride, near + stride) if 1 <= n <= limit)
