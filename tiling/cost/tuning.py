"""The strategy `tuned`: a descent over the pins that the user left free, from the `exact` plan."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from tiling.core.errors import TilingError
from tiling.core.partition import INTS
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
    plan: Plan


def tune(operator: Operator, settings: Settings, inputs: Tensors) -> Plan:
    """The result's settings hold the pins that won, so its generated host code splits as it does."""
    search = _Search(operator, settings._replace(strategy="exact"), inputs)
    start = None
    while search.best is not start:
        start = search.best
        if settings.tile is None:
            search.tiles(start.plan.settings)
        if settings.buffering is None:
            other = start.plan.settings._replace(tile=settings.tile, buffering=3 - start.plan.buffering)
            search.walk([other])
            if settings.tile is None:
                search.tiles(other)
        search.cores(settings.core_limit)
    return as_tuned(search.best.plan)


def as_tuned(plan: Plan) -> Plan:
    settings, inputs, outputs = plan.settings._replace(strategy="tuned"), plan.inputs, plan.outputs
    parts = plan.variant, plan.split, plan.values, plan.spelling
    return Plan(settings, tuple(inputs), tuple(outputs), *parts, plan.fields if plan.spelling else None)


class _Search:
    def __init__(self, operator: Operator, settings: Settings, inputs: Tensors) -> None:
        self.operator, self.inputs = operator, inputs
        self.constants = calibrations()[group_for(settings.platform)].constants
        self.exact = exact = operator.plan(settings, inputs)
        self.best = self._timed(exact)
        self.tried: dict[Settings, Trial | None] = {settings: self.best}
        self.most = STATEMENTS // sum(1 for _ in exact.variant.program.statements())

    def _timed(self, plan: Plan) -> Trial:
        return Trial(price(plan, tally(plan), False, self.constants)[0], plan)

    def _planned(self, settings: Settings) -> Plan:
        if not isinstance(self.exact.variant, AnySize):
            return self.operator.plan(settings, self.inputs)
        # A flat kernel is the same on any number of cores, so one cached variant serves them all.
        plan = self.operator.plan(settings._replace(cores=self.exact.settings.cores), self.inputs)
        assert isinstance(plan.variant, AnySize)
        solved = plan.variant.solve(INTS, plan.outputs[0].elements, settings.core_limit)
        settings = settings._replace(buffering=plan.buffering)
        return Plan(settings, self.inputs, tuple(plan.outputs), plan.variant, *solved)

    def _trial(self, settings: Settings) -> Trial | None:
        """None if the operator refuses these pins."""
        if settings not in self.tried and len(self.tried) < self.most:
            self.tried[settings] = None
            with suppress(TilingError):
                self.tried[settings] = self._timed(self._planned(settings))
        return self.tried.get(settings)

    def walk(self, steps: Iterable[Settings]) -> None:
        """Tries them in turn, for as long as they get faster."""
        lowest, stale = float("inf"), 0
        for settings in steps:
            trial, stale = self._trial(settings), stale + 1
            if trial and trial.time_us < lowest:
                lowest, stale = trial.time_us, 0
            if trial and trial.time_us < GAIN * self.best.time_us and self._sound(trial.plan):
                self.best = trial
            if stale == PATIENCE:
                return

    def _sound(self, plan: Plan) -> bool:
        return {finding.code for finding in plan.findings} <= {f.code for f in self.exact.findings}

    def tiles(self, settings: Settings) -> None:
        if (trial := self._trial(settings)) is None:
            return
        plan = trial.plan
        tile = plan.values.get("tileDataNum", plan.split.tile)
        # All tiles that hold a core's share are alike.
        share = max(plan.split.big.elements, plan.split.small.elements) if plan.variant.unit is None else tile
        self.walk(settings._replace(tile=rung) for rung in reversed(TILES) if rung < min(tile, share))
        if share >= tile:
            self.walk(settings._replace(tile=rung) for rung in [None, *TILES] if not rung or rung > tile)

    def cores(self, limit: int) -> None:
        """In long strides downwards, and then in ever shorter ones on both sides of the best."""
        settings, used = self.best.plan.settings, self.best.plan.block_dim
        self.walk(settings._replace(cores=used >> shift) for shift in range(1, used.bit_length()))
        for shift in range(2, used.bit_length()):
            near, stride = self.best.plan.block_dim, used >> shift
            self.walk(settings._replace(cores=n) for n in (near - stride, near + stride) if 1 <= n <= limit)
