"""Our estimates against the measured times of the vendor's stock kernels."""

import json
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import tiling

FILE = Path(__file__).parents[1] / "tests" / "vectors" / "vendor-times.jsonl"
KERNELS = ("RmsNorm", "SwiGlu", "DynamicQuant")


def ratio(kernel: str) -> float:
    """The geometric mean over a kernel's rows."""
    ratios = []
    for row in map(json.loads, FILE.read_text(encoding="utf-8").splitlines()):
        if row["kernel"] == kernel:
            plan = tiling.plan(kernel, inputs=row["inputs"], attrs=row["attrs"], platform=row["platform"])
            ratios.append(tiling.estimate(plan).time_us / row["time_us"])
    return geometric_mean(ratios)


ROWS = [
    (f"{kernel}, our estimate over the vendor's measured time", partial(ratio, kernel), "<=", 0.9)
    for kernel in KERNELS
]
