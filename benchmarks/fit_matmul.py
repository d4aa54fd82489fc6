"""`make fit`, for products: fits the cube's cost model to published times, and saves the constants."""

import json
from collections.abc import Sequence
from math import exp, hypot, log
from pathlib import Path
from typing import NamedTuple

import numpy as np

import platform_profiles
from platform_profiles import Platform
from tiling.core.dtypes import dtype_of
from tiling.core.integers import INTS
from tiling.cube.choosing import choose
from tiling.cube.cycles import cycles
from tiling.cube.product import Cut, Form, Product
from tiling.cube.rates import FILE, GROUPS, Calibration, Constants, Rates

VECTORS = Path(__file__).parents[1] / "tests" / "vectors"
# The rates of the platform files and of the sample's pipe columns, and round guesses for the rest.
START = Constants(
    launch_us=3,
    hbm_gb_s=1400,
    hbm_exposed=0.125,
    transfer_bytes_per_cycle=150,
    burst_cycles=2.5,
    transfer_cycles=30,
    mmad_cycles=50,
)
PULL = 0.15  # towards START: a constant off by a factor of e weighs as one time off by 15%
OUTLIER = 0.15  # beyond this, an error weighs in proportion and no longer squared
# A stock kernel's tiling is not published, so ours stands in. The int8 one also scales its result.
WEIGHTS = {"MatMulV2": 2, "QuantBatchMatmulV3": 0.5}
KNOWN_WEIGHT = 4


class Timing(NamedTuple):
    name: str
    product: Product
    cut: Cut
    platform: Platform
    mdl: bool
    time_us: float
    weight: float


def timings() -> list[Timing]:
    def rows(name):
        return [json.loads(line) for line in (VECTORS / name).read_text().splitlines()]

    stock = [row for row in rows("vendor-times.jsonl") if row["kernel"] == "QuantBatchMatmulV3"]
    return [_timing(row) for row in (*rows("matmul-times.jsonl"), *stock)]


def _timing(row) -> Timing:
    (a, b), attrs, platform = row["inputs"], row["attrs"], platform_profiles.get(row["platform"])
    dtype, trans_b, (*batch, m, k) = dtype_of(a["dtype"]), bool(attrs.get("transB")), a["shape"]
    form = Form(dtype, dtype_of(attrs.get("output_dtype", dtype)), None, False, trans_b)
    product = Product(form, m, b["shape"][-1 - trans_b], k, *batch * 3)
    if "fields" in row:
        cut = Cut.of(row["fields"])
    else:
        cut = choose(INTS, product, platform, platform.cube_cores, Rates.of(platform, dtype, START))
    name = f"{row['kernel']} {m}x{product.n}x{k}"
    return Timing(
        name,
        product,
        cut,
        platform,
        row.get("template") != "norm",
        row["time_us"],
        WEIGHTS.get(row["kernel"], KNOWN_WEIGHT),
    )


def estimate(constants: Constants, row: Timing) -> float:
    rates = Rates.of(row.platform, row.product.form.dtype, constants)
    return cycles(INTS, row.product, row.cut, rates, row.mdl).total / rates.mhz


def fit(rows: Sequence[Timing]) -> Constants:
    """A compass search on the constants' logarithms, since the model's whole numbers leave it no slope."""

    def constants(x):
        return Constants(*(float(f"{start * exp(by):.3g}") for start, by in zip(START, x, strict=True)))

    def loss(x):
        errors = [log(estimate(constants(x), row) / row.time_us) for row in rows]
        weights = [row.weight for row in rows]
        misfit = sum(
            w * 2 * OUTLIER * (hypot(OUTLIER, e) - OUTLIER) for w, e in zip(weights, errors, strict=True)
        )
        return misfit + PULL**2 * sum(by**2 for by in x)

    best, step = np.zeros(len(START)), 0.4
    while step > 0.02:
        moves = [best + sign * step * axis for axis in np.eye(len(START)) for sign in (1, -1)]
        nearest = min([best, *moves], key=loss)
        best, step = nearest, step / 2 if nearest is best else step
    return constants(best)


def calibrate(group: str) -> Calibration:
    rows = [row for row in timings() if GROUPS[row.platform.arch] == group]
    constants = fit(rows)
    # Each is estimated by constants that were fitted without any time of the same name.
    without = {name: fit([row for row in rows if row.name != name]) for name in {row.name for row in rows}}
    held_out = np.array([estimate(without[row.name], row) for row in rows])
    measured = np.array([row.time_us for row in rows])
    print(group, *(f"{name}={value:g}" for name, value in constants._asdict().items()))
    for row, unseen in zip(rows, held_out, strict=True):
        fitted = estimate(constants, row)
        errors = f"{fitted / row.time_us - 1:+6.1%} fitted, {unseen / row.time_us - 1:+6.1%} held out"
        print(f"  {row.name:44}{row.time_us:12,.1f} us, estimated {fitted:12,.1f}: {errors}")
    figures = (
        *np.percentile(abs(held_out / measured - 1), [50, 90]),
        *np.percentile(measured / held_out, [5, 95]),
    )
    print("  held out: median error {:.1%}, 90th percentile {:.1%}".format(*figures))
    dtypes = sorted({str(row.product.form.dtype) for row in rows})
    return Calibration(constants, dtypes, len(rows), *(round(float(value), 3) for value in figures))


def main() -> None:
    fitted = {group: calibrate(group) for group in GROUPS.values()}
    saved = {group: c._asdict() | {"constants": c.constants._asdict()} for group, c in fitted.items()}
    FILE.write_text(json.dumps(saved, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
