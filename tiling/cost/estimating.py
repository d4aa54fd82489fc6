"""`estimate`: a plan's kernel time, what bounds it, and how far to trust it."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from platform_profiles import Platform
from tiling.core.errors import TilingError, choice, known_keywords, show
from tiling.core.findings import plural
from tiling.core.frozen import FrozenDict, thaw
from tiling.core.integers import INTS
from tiling.cost.calibration import GROUPS, Calibration, calibrations, group_for
from tiling.cost.cube import total_work
from tiling.cost.model import Launched, pipe_times, price
from tiling.cost.work import Tally, Work, tally, total
from tiling.cube import rates
from tiling.cube.cycles import cycles
from tiling.cube.product import Cut, Product
from tiling.ops.matmul import CubeVariant
from tiling.plans import Plan, Workload

COSTLIEST_LINES = 10
FEWEST_TIMES = 20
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
    # For a kernel run from its source: the `file`, `line` and `time_us` of its costliest lines.
    lines: tuple[Mapping[str, Any], ...] = ()
    # For a model: a row for each distinct plan, the costliest first, and the nodes whose time is left out.
    kernels: tuple[Mapping[str, object], ...] = ()
    skipped: int | None = None

    def to_dict(self) -> dict[str, Any]:
        return {name: thaw(value) for name, value in vars(self).items() if value not in ((), None)}


class Estimable(ABC):
    """A checked tiling that has a time of its own."""

    @abstractmethod
    def estimated(self, l2: str) -> Estimate: ...


@known_keywords
def estimate(plan: Plan | Workload | Estimable, l2: str | None = "cold") -> Estimate:
    """The device time of one launch, or of all those of a model.

    With `l2="warm"` the inputs start in L2, as far as they fit.
    """
    if not isinstance(plan, Plan | Workload | Estimable):
        accepted = 'tiling.plan(), plan_model() or check(op="matmul")'
        raise TilingError("plan", f"must be the result of {accepted}, not {show(plan)}")
    l2 = "cold" if l2 is None else choice(l2, "l2", ("cold", "warm"))
    if isinstance(plan, Estimable):
        return plan.estimated(l2)
    if isinstance(plan, Workload):
        return _total(plan, l2)
    if isinstance(plan.variant, CubeVariant):
        return estimate_cut(plan.variant.product(plan), Cut.of(plan.values), plan.platform, l2)
    return estimate_with(calibrations()[group_for(plan.platform)], plan, l2)


def estimate_with(calibration: Calibration, plan: Plan, l2: str) -> Estimate:
    return _estimate(calibration, Launched.of(plan), tally(plan), l2, plan.variant.has_timings)


def estimate_cut(
    product: Product, cut: Cut, platform: Platform, l2: str = "cold", mdl: bool = True
) -> Estimate:
    """Of a matrix product, by the cost with which its host function chooses."""
    group = rates.GROUPS[platform.arch]
    fit, speeds = rates.calibrations()[group], rates.Rates.of(platform, product.form.dtype)
    spent = cycles(INTS, product, cut, speeds, mdl, l2 == "warm")
    parts = {name: count / speeds.mhz for name, count in spent._asdict().items()}
    time_us, has_enough = parts.pop("total"), platform.family in GROUPS and fit.rows >= FEWEST_TIMES
    is_calibrated = has_enough and str(product.form.dtype) in fit.dtypes
    note = f"fitted to {fit.rows} published times of products on {group} chips"
    if is_calibrated:
        note += f": median error {fit.median_error:.0%}, and 9 in 10 lie in the range"
    else:
        lack = f"none of {product.form.dtype}" if has_enough else "which are too few to measure an error by"
        note = f"uncalibrated: {note}, {lack}; the range is a guess"
    wider = 1 if is_calibrated else UNCALIBRATED_FACTOR
    low_us, high_us = time_us * fit.low / wider, time_us * fit.high * wider
    bound, work = max(parts, key=parts.__getitem__), FrozenDict(total_work(product, cut, mdl))
    return Estimate(time_us, low_us, high_us, bound, is_calibrated, note, l2, FrozenDict(parts), work)


def estimate_launch(
    launch: Launched, counted: Tally, by_line: Iterable[tuple[tuple[str, int], Work]]
) -> Estimate:
    """From the work that a run counted. A line's time is that of its pipes on an average core."""
    calibration, times = calibrations()[group_for(launch.platform)], dict[tuple[str, int], float]()
    k = calibration.constants
    for site, work in by_line:
        times[site] = (
            times.get(site, 0) + sum(pipe_times(work, launch.platform, k.hbm_wait_us, k)) / launch.block_dim
        )
    costliest = sorted(filter(times.get, times), key=times.__getitem__, reverse=True)[:COSTLIEST_LINES]
    lines = tuple(
        FrozenDict({"file": file, "line": line, "time_us": times[file, line]}) for file, line in costliest
    )
    return replace(_estimate(calibration, launch, counted, "cold", has_timings=False), lines=lines)


def _estimate(
    calibration: Calibration, plan: Launched, counted: Tally, l2: str, has_timings: bool
) -> Estimate:
    group = group_for(plan.platform)
    time_us, parts = price(plan, counted, l2 == "warm", calibration.constants)
    lacking = [f"the {plan.platform.family} family"] * (plan.platform.family not in GROUPS)
    lacking += ["kernels other than flat elementwise ones"] * (not has_timings)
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


def _total(model: Workload, l2: str) -> Estimate:
    launches, skipped = model.launches, model.left_out
    places: dict[Plan, list[int]] = {}
    for place, (_, plan) in enumerate(launches):
        places.setdefault(plan, []).append(place)
    each = {plan: estimate(plan, l2) for plan in places}
    counted = [(len(places[plan]), found) for plan, found in each.items()]
    time_us, low_us, high_us = (
        sum((count * getattr(found, name) for count, found in counted), 0.0)
        for name in ("time_us", "low_us", "high_us")
    )
    rows = [
        {
            "name": launches[where[0]][0],
            "op": plan.op,
            "indices": tuple(where),
            "launches": len(where),
            "each_us": each[plan].time_us,
            "time_us": len(where) * each[plan].time_us,
            "share": len(where) * each[plan].time_us / time_us,
            "bound": each[plan].bound,
        }
        for plan, where in sorted(places.items(), key=lambda item: -len(item[1]) * each[item[0]].time_us)
    ]
    guessed = sum(count for count, found in counted if not found.calibrated)
    note = f"the sum over {plural(len(launches), 'kernel')}, run one after another"
    note += f"; {guessed:,} of them are uncalibrated, so the range is a guess" * bool(guessed)
    note += f"; without the time of {plural(skipped, 'skipped node')}" * bool(skipped)
    bounds = _summed([(count, {found.bound: found.time_us}) for count, found in counted])
    return Estimate(
        time_us,
        low_us,
        high_us,
        max(bounds, key=bounds.__getitem__, default="launch"),
        bool(launches) and not guessed,
        note,
        l2,
        _summed([(count, found.parts_us) for count, found in counted]),
        _summed([(count, found.work) for count, found in counted]),
        kernels=tuple(map(FrozenDict, rows)),
        skipped=skipped,
    )


def _summed(counted: Sequence[tuple[int, Mapping[str, float]]]) -> FrozenDict:
    sums: Counter[str] = Counter()
    for count, figures in counted:
        sums.update({name: count * value for name, value in figures.items()})
    return FrozenDict(sums)
