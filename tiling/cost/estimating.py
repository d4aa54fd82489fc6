"""`estimate`: a plan's kernel time, what bounds it, and how far to trust it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tiling.core.errors import TilingError, choice, known_keywords, show
from tiling.core.frozen import FrozenDict, thaw
from tiling.cost.calibration import GROUPS, Calibration, calibrations, group_for
from tiling.cost.model import price
from tiling.cost.work import tally, total
from tiling.plans import Plan

UNCALIBRATED_FACTOR = 3  # widens the range on both sides; a guess, since there is no error to measure


@dataclass(frozen=True)
class Estimate:
    """`parts_us` has each resource's own time, and `bound` names the largest. `work` is over all cores."""

    time_us: float
    low_us: float
    high_us: float
    bound: str
    calibrated: bool
    note: str
    l2: str
    parts_us: Mapping[str, float]
    work: Mapping[str, int]

    def to_dict(self) -> dict[str, Any]:
        return {name: thaw(value) for name, value in vars(self).items()}


@known_keywords
def estimate(plan: Plan, l2: str | None = "cold") -> Estimate:
    """The device time of one launch. With `l2="warm"` the inputs start in L2, as far as they fit."""
    if not isinstance(plan, Plan):
        raise TilingError("plan", f"must be the result of tiling.plan(), not {show(plan)}")
    l2 = "cold" if l2 is None else choice(l2, "l2", ("cold", "warm"))
    return estimate_with(calibrations()[group_for(plan.platform)], plan, l2)


def estimate_with(calibration: Calibration, plan: Plan, l2: str) -> Estimate:
    counted, group = tally(plan), group_for(plan.platform)
    time_us, parts = price(plan, counted, l2 == "warm", calibration.constants)
    lacking = [f"the {plan.platform.family} family"] * (plan.platform.family not in GROUPS)
    lacking += ["kernels other than flat elementwise ones"] * (not plan.variant.has_timings)
    if lacking:
        note = f"uncalibrated: there are no timings of {' or of '.join(lacking)}; "
        note += f"the constants are those of {group}, and the range is a guess"
    else:
        note = f"calibrated on {calibration.rows} published timings of {group} chips: "
        note += f"median error {calibration.median_error:.0%}, and 9 in 10 lie in the range"
    wider = UNCALIBRATED_FACTOR if lacking else 1
    low_us, high_us = time_us * calibration.low / wider, time_us * calibration.high * wider
    bound, work = max(parts, key=parts.__getitem__), FrozenDict(total(counted))
    return Estimate(time_us, low_us, high_us, bound, not lacking, note, l2, FrozenDict(parts), work)
