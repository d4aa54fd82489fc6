"""The published timings of tests/vectors/timings.csv, each as the plan that comes nearest to its kernel."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import tiling

FILE = Path(__file__).parents[1] / "tests" / "vectors" / "timings.csv"
# Where a source names no exact chip, the one with its core count and clock.
CHIPS = {
    "A2": "Ascend910B1",
    "910": "Ascend910B3",
    "910B": "Ascend910B3",
    "950": "Ascend950PR_9589",
    "950PR": "Ascend950PR_9589",
}
Requests = Mapping[str, tuple[str, dict[str, Any]]]
_SAME = ("abs", "add", "exp", "gelu", "leaky_relu", "maximum", "mul", "relu", "sigmoid", "sqrt")
OPERATORS: Requests = {name: (name, {}) for name in _SAME} | {
    "add4": ("sum", {}),
    "clamp_max": ("min", {}),
    "gelu_tanh": ("gelu", {"approximate": "tanh"}),
    "hardtanh": ("clip", {"min": -1, "max": 1}),
}
# No operator here has these names, so they are never fitted to.
EXPRESSIONS: Requests = {
    "elu": ("fused", {"expr": "x0 if x0 > 0 else exp(x0) - 1"}),
    "lerp": ("fused", {"expr": "x0 + x2 * (x1 - x0)"}),
    "mish": ("fused", {"expr": "x0 * tanh(log(1 + exp(x0)))"}),
}
# Most chips lack instructions for these, so there is no telling how near our kernel comes to the timed one.
EMULATED = ("int8", "uint8", "int64")


class Timing(NamedTuple):
    row: dict[str, str]
    plan: tiling.Plan
    l2: str
    time_us: float
    pinned: bool  # the plan has the row's own cores and tile


def timings(requests: Requests = OPERATORS) -> list[Timing]:
    with FILE.open(encoding="utf-8", newline="") as file:
        asked = [(row, *requests[row["op"]]) for row in csv.DictReader(file) if row["op"] in requests]
    return [
        _timing(row, op, attrs)
        for row, op, attrs in asked
        if row["dtype"] in tiling.ops.get(op).dtypes and row["dtype"] not in EMULATED
    ]


def _timing(row: dict[str, str], op: str, attrs: dict[str, Any]) -> Timing:
    columns = {"cores": "cores", "tile": "tile_elements", "buffering": "buffers"}
    pins = {pin: int(row[column]) for pin, column in columns.items() if row[column]}
    request: dict[str, Any] = {
        "inputs": [{"shape": [int(row["elements"])], "dtype": row["dtype"]}] * int(row["inputs"]),
        "platform": CHIPS.get(row["soc"], f"Ascend{row['soc']}"),
        "attrs": attrs,
    }
    try:
        plan = tiling.plan(op, **request | pins)
    except tiling.TilingError:  # their tile is too large for our buffers
        del pins["tile"]
        plan = tiling.plan(op, **request | pins)
    l2 = "warm" if "l2=warm" in row["other_tuning"] else "cold"
    return Timing(row, plan, l2, float(row["time_us"]), {"cores", "tile"} <= set(pins))
