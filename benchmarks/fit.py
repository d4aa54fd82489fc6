"""`make fit`: fits the cost model to the published timings, cross-validates it, and saves the constants."""

import json
from collections.abc import Callable, Sequence
from itertools import combinations
from statistics import mean, median
from typing import Any

import numpy as np

from benchmarks.timings import EXPRESSIONS, Timing, timings
from tiling.cost.calibration import FILE, Calibration, group_for
from tiling.cost.estimating import estimate_with
from tiling.cost.model import Constants, price
from tiling.cost.work import tally

# Round figures near what the sources state. A constant that the timings say little about stays near its own.
START = Constants(
    launch_us=1.2,
    launch_core_us=0.03,
    cold_start_us=0.5,
    hbm_wait_us=0.3,
    l2_wait_us=0.1,
    core_gb_s=150,
    hbm_gb_s=1500,
    l2_gb_s=5200,
    l2_share=0.7,
    exposed=0.3,
)
PULL = 0.15  # towards START: a constant off by a factor of e weighs as one timing off by 15%
OUTLIER = 0.3  # beyond this, an error weighs in proportion and no longer squared
FOLDS = 10
CLEARLY = 1.1  # two timings differ clearly if by more than the drift that their authors report


def fit(rows: Sequence[Timing]) -> Constants:
    """Damped Gauss-Newton on the logarithms of the constants and of the times."""
    counted = [tally(row.plan) for row in rows]
    measured, start = np.log([row.time_us for row in rows]), np.log(START)

    def errors(x: np.ndarray) -> np.ndarray:
        k = Constants(*np.exp(x).tolist())
        times = [price(r.plan, c, r.l2 == "warm", k)[0] for r, c in zip(rows, counted, strict=True)]
        return np.asarray(np.log(times) - measured)

    x, unit = start, np.eye(len(start))
    for _ in range(20):
        error = errors(x)
        slopes = np.stack([(errors(x + 1e-4 * step) - error) / 1e-4 for step in unit], 1)
        weighted = slopes.T / np.hypot(1, error / OUTLIER)
        gradient = weighted @ error + PULL**2 * (x - start)
        x = x - 0.7 * np.linalg.solve(weighted @ slopes + (PULL**2 + 0.02) * unit, gradient)
    return Constants(*(float(f"{value:.3g}") for value in np.exp(x)))


def estimates(constants: Constants, rows: Sequence[Timing]) -> np.ndarray:
    calibration = Calibration(constants, 0, 0, 0, 1, 1)
    return np.array([estimate_with(calibration, row.plan, row.l2).time_us for row in rows])


def held_out(rows: Sequence[Timing], key: Callable[[Timing], str]) -> np.ndarray:
    """Each row's estimate, by constants fitted without any row that has its key."""
    keys = sorted(set(map(key, rows)))
    folds, found = np.array([keys.index(key(row)) % FOLDS for row in rows]), np.zeros(len(rows))
    for fold in set(folds):
        constants = fit([rows[i] for i in np.flatnonzero(folds != fold)])
        found[folds == fold] = estimates(constants, [rows[i] for i in np.flatnonzero(folds == fold)])
    return found


def report(label: str, rows: Sequence[Timing], found: np.ndarray) -> list[float]:
    """Prints and returns the median and the 90th percentile of the relative error."""
    middle, p90 = np.percentile(abs(found / [row.time_us for row in rows] - 1), [50, 90])
    print(f"  {label:32}{len(rows):4} rows, median {middle:6.1%}, 90th percentile {p90:6.1%}")
    return [middle, p90]


def ranking(rows: Sequence[Timing], scores: Sequence[Any]) -> tuple[float, int]:
    """The clearly different pairs within a group: how many `scores` puts in order, and how many there are.

    A tie counts as half.
    """
    pinned = sorted(
        (row.time_us, row.row["group"], s) for row, s in zip(rows, scores, strict=True) if row.pinned
    )
    pairs = [(a[2], b[2]) for a, b in combinations(pinned, 2) if a[1] == b[1] and b[0] > CLEARLY * a[0]]
    return sum((fast < slow) + (fast == slow) / 2 for fast, slow in pairs), len(pairs)


def regret(rows: Sequence[Timing], scores: Sequence[Any]) -> tuple[float, int]:
    """How much slower than its group's fastest the lowest score's tiling is, on average; and the groups."""
    groups: dict[str, list[tuple[Any, float]]] = {}
    for row, score in zip(rows, scores, strict=True):
        if row.pinned:
            groups.setdefault(row.row["group"], []).append((score, row.time_us))
    ratios = [
        median(time for score, time in group if score == min(group)[0]) / min(time for _, time in group)
        for group in groups.values()
        if len(group) > 1
    ]
    return mean(ratios) - 1, len(ratios)


def plain_rule(row: Timing) -> tuple[int, int]:
    """Most cores, then biggest tile."""
    return -row.plan.block_dim, -row.plan.split.tile


def calibrate(group: str) -> Calibration:
    rows, unseen = (
        [row for row in found if group_for(row.plan.platform) == group]
        for found in (timings(), timings(EXPRESSIONS))
    )
    constants, by_group = fit(rows), held_out(rows, lambda row: row.row["group"])
    print(group, *(f"{name}={value:g}" for name, value in constants._asdict().items()))
    report("fitted to all", rows, estimates(constants, rows))
    errors = report("cross-validated by group", rows, by_group)
    report("cross-validated by operator", rows, held_out(rows, lambda row: row.plan.op))
    report("cross-validated by source", rows, held_out(rows, lambda row: row.row["source"].split(":")[0]))
    for op in sorted({row.row["op"] for row in unseen}):
        own = [row for row in unseen if row.row["op"] == op]
        report(f"never fitted: {op}", own, estimates(constants, own))
    for label, scores in (("estimate", by_group.tolist()), ("plain rule", list(map(plain_rule, rows)))):
        print("  pairs in order, by the {}: {:g} of {}".format(label, *ranking(rows, scores)))
        print("    its pick is {:.1%} slower than the fastest, over {} groups".format(*regret(rows, scores)))
    low, high = np.percentile([row.time_us for row in rows] / by_group, [5, 95])
    return Calibration(constants, len(rows), *(round(float(value), 3) for value in (*errors, low, high)))


def main() -> None:
    fitted = {group: calibrate(group) for group in ("A2/A3", "950")}
    saved = {group: c._asdict() | {"constants": c.constants._asdict()} for group, c in fitted.items()}
    FILE.write_text(json.dumps(saved, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
